"""Driving detached runs, for benchmarks and tests."""

import json
import random
import signal
import socket
import struct
import subprocess
import time
from contextlib import closing
from pathlib import Path

import psutil

from benchmarks.common import SOLVETOP, run_solvetop
from benchmarks.harness import TIMEOUT, wait_until
from engine.app.additions import create_add_commands
from engine.app.connection import attach_run
from engine.protocol.commands import MoveInstance, OverrideSolver, SetCores, SetPaused
from engine.runtime.unix_sockets import connect_socket
from engine.storage.locks import read_run_address

GATED_SOLVER = "sh -c 'until test -s \"$0\"; do sleep 0.02; done' {instance}"
"""It succeeds once its instance is not empty."""


def start_detached_run(session_directory, *arguments):
    (row,), _ = run_solvetop(*arguments, "--detach", sessions=session_directory)
    return Path(row["session"])


def write_gated_instances(directory, count):
    paths = [directory / f"gate-{number}.txt" for number in range(count)]
    for path in paths:
        path.touch()
    return paths


def wait_for_state(session, condition):
    def is_met():
        run.poll()
        assert condition(run.state) or not run.state.ended, run.state.ended
        return condition(run.state)

    with closing(attach_run(session)) as run:
        wait_until(is_met)
    return run.state


def find_run_processes(session):
    """Return the server, the watchdog, the engine, and then the rest. It needs Linux."""
    with connect_socket(read_run_address(session).socket_path) as connection:
        credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
    server = psutil.Process(struct.unpack("iII", credentials)[0])
    return [server, *server.children(recursive=True)]


def run_random_sequence(directory, seed, step_count=12):
    """Attach, detach, steer, stop and kill clients of a batch at random.

    Return its instances, and the instances with an answer according to each client that stayed to the end.
    """
    rng, paths = random.Random(seed), write_gated_instances(directory, 8)
    added_count, clients = 5, []
    arguments = "--solver", GATED_SOLVER, "--solver", "sh -c 'sleep 999'", "--cores", 1, "--policy", "uniform"
    session = start_detached_run(directory / "sessions", "race", *paths[1:added_count], paths[0], *arguments)

    def start_client():
        command = [SOLVETOP, "attach", session, "--json"]
        clients.append(psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL))

    start_client()
    # paths[0] has no answer until the end, so that the batch outlasts the sequence.
    for path in rng.choices(paths[1:], k=step_count):
        path.write_text("open")
        action = rng.choice(["attach", "attach", "signal", "signal", "steer", "steer", "add"])
        if action == "attach":
            start_client()
        elif action == "signal" and clients:
            client = rng.choice(clients)
            number = rng.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGTERM, signal.SIGSTOP])
            client.send_signal(number)
            if number != signal.SIGSTOP:
                client.send_signal(signal.SIGCONT)
                clients.remove(client)
                client.communicate()
        else:
            with closing(attach_run(session)) as run:
                if action == "add" and added_count < len(paths):
                    run.apply_command(*create_add_commands(run.job, [str(paths[added_count])]))
                    added_count += 1
                else:
                    run.send(_choose_command(rng, added_count))
        time.sleep(rng.uniform(0, 0.1))
    start_client()
    with closing(attach_run(session)) as run:
        run.apply_command(SetPaused(False))
        run.send(OverrideSolver(0, 0, "auto"))
    for path in paths:
        path.write_text("open")
    wait_for_state(session, lambda state: state.ended)
    reported = []
    for client in clients:
        client.resume()
        rows = list(map(json.loads, client.communicate(timeout=TIMEOUT)[0].splitlines()))
        answers = sorted(row["instance"] for row in rows if row["status"] == "solved")
        reported.append(answers if client.returncode == 0 else None)
    return sorted(map(str, paths[:added_count])), reported


def _choose_command(rng, instance_count):
    instance = rng.randrange(instance_count)
    return rng.choice(
        [
            OverrideSolver(
                instance, rng.randrange(2), rng.choice(["raise", "lower", "pause", "drop", "auto"])
            ),
            MoveInstance(instance, rng.random() < 0.5),
            SetPaused(rng.random() < 0.5),
            SetCores(1),
        ]
    )
