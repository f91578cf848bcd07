"""Sessions: killed runs, large files, large directories and long histories.

python -m benchmarks.sessions [KILLS]
"""

import math
import random
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import msgspec

from benchmarks.common import SOLVETOP, report_figure, run_solvetop, warm_caches
from engine.problems.generic import GenericProblem
from engine.problems.sat.generators import generate_pigeonhole
from engine.protocol.enums import EndReason
from engine.protocol.events import Event, TimedEvent
from engine.protocol.events.race import (
    AlgorithmRun,
    BatchStarted,
    InstanceStarted,
    ProgressSample,
    RaceRecord,
    ResourceUsage,
    SolverInfo,
    UsageSampled,
)
from engine.protocol.portfolio import Portfolio
from engine.race.backends.base import PollTiming
from engine.race.backends.virtual import RecordedPool, VirtualBackend
from engine.race.policies import load_policy
from engine.race.simulation import create_virtual_batch
from engine.solvers.registry import create_genetic_algorithms, load_solvers
from engine.storage.directory import find_example_sessions
from engine.storage.player import Player
from engine.storage.session import SessionWriter


def write_session(directory: Path, records: list[TimedEvent]) -> Path:
    with closing(SessionWriter(directory, "race")) as writer:
        writer.append(records)
    return writer.path


def measure_killed_runs(directory: Path, count: int) -> None:
    files, recovered_count = (
        [generate_pigeonhole(7, seed).prepare_file(directory, str(seed)) for seed in range(12)],
        0,
    )
    for index in range(count):
        sessions = directory / f"killed-{index}"
        with subprocess.Popen(
            [SOLVETOP, "race", *files, "--json", "--sessions", sessions], stdout=subprocess.PIPE
        ) as run:
            while not list(sessions.glob("*.solvetop")):
                time.sleep(0.001)
            time.sleep(random.Random(index).uniform(0, 1))
            run.kill()
            reported = [msgspec.json.decode(line) for line in run.stdout if line.endswith(b"\n")]
        (listed,), _ = run_solvetop("sessions", "list", sessions=sessions)
        Player(Path(listed["session"])).seek(math.inf)
        resumed = {row["instance"]: row for row in run_solvetop("resume", sessions=sessions)[0]}
        recovered_count += len(resumed) == len(files) and all(
            resumed[row["instance"]]["cpu_s"] == row["cpu_s"] for row in reported
        )
    report_figure(
        "killed runs that list, replay and resume with every answer",
        f"{recovered_count} of {count}",
        "all",
        recovered_count == count,
    )


def measure_large_session(directory: Path) -> None:
    solvers, rng = range(4), random.Random(0)
    records = [
        TimedEvent(0, BatchStarted(["x"], [SolverInfo(str(solver), "") for solver in solvers])),
        TimedEvent(0, InstanceStarted(0, "", "", list(solvers))),
    ]
    records += [
        TimedEvent(
            step / 2,
            UsageSampled(0, step / 2, [ResourceUsage(solver, step / 8, 1000, 0) for solver in solvers]),
        )
        for step in range(10**6)
    ]
    path = write_session(directory, records)
    del records
    start_time = time.perf_counter()
    player, max_seek_seconds = Player(path), 0.0
    open_seconds = time.perf_counter() - start_time
    for _ in range(50):
        start_time = time.perf_counter()
        player.seek(rng.uniform(0, player.duration))
        max_seek_seconds = max(max_seek_seconds, time.perf_counter() - start_time)
    report_figure("a million events: opening", f"{1000 * open_seconds:.0f} ms", "1 s", open_seconds < 1)
    report_figure(
        "a million events: slowest of 50 seeks",
        f"{1000 * max_seek_seconds:.0f} ms",
        "200 ms",
        max_seek_seconds < 0.2,
    )


def measure_hour_long_race(directory: Path) -> None:
    """On a virtual clock, with the polling intervals of a live race, with forecasts from one earlier race."""
    solvers, records = create_genetic_algorithms(("file",)), []
    backend = VirtualBackend(
        lambda index: (
            GenericProblem(path=Path(), format="file"),
            RecordedPool([math.inf if index else 1.0] * len(solvers)),
        )
    )
    backend.timing = PollTiming()

    def emit(event: Event) -> None:
        records.append(TimedEvent(backend.now(), event))

    emit(BatchStarted(["x", "y"], [SolverInfo(solver.name, solver.description) for solver in solvers]))
    create_virtual_batch(solvers, load_policy("index", solvers, None), backend, "xy", 3600, emit).run(list)
    player, sizes = Player(write_session(directory, records)), []
    for fraction in (0.25, 0.99):
        player.seek(fraction * player.duration)
        sizes.append(len(msgspec.msgpack.encode(player.state)) >> 10)
    megabytes = player.path.stat().st_size / 1e6
    report_figure("a simulated hour of 76 solvers", f"{megabytes:.1f} MB", "20 MB", megabytes < 20)
    report_figure(
        "its state after a quarter and at the end",
        f"{sizes[0]} and {sizes[1]} KiB",
        "no growth",
        sizes[1] < 1.5 * sizes[0],
    )


def measure_listing(directory: Path) -> None:
    directory.mkdir()
    for index in range(1000):
        shutil.copy(find_example_sessions()[0], directory / f"{index}.solvetop")
    listed, wall_seconds = run_solvetop("sessions", "list", sessions=directory)
    report_figure(f"listing {len(listed)} sessions", f"{wall_seconds:.2f} s", "1 s", wall_seconds < 1)


def measure_long_history(directory: Path) -> None:
    names, rng = [solver.name for solver in load_solvers(Portfolio(["default"]), {"cnf"})], random.Random(0)
    formula, samples = (
        generate_pigeonhole(3, 0),
        [ProgressSample(0.01 * 2**step * bool(step), step / 10) for step in range(8)],
    )
    for _ in range(100):
        records = []
        for _ in range(100):
            features, winner = (
                {name: rng.random() for name in formula.compute_features()},
                rng.choice(names),
            )
            runs = [
                AlgorithmRun(
                    name, samples, 2 + rng.random(), EndReason.WON if name == winner else EndReason.LOST
                )
                for name in names
            ]
            records.append(TimedEvent(0, RaceRecord(0, "cnf", features, runs)))
        write_session(directory, records)
    files = [generate_pigeonhole(3, seed).prepare_file(directory, str(seed)) for seed in range(41)]
    _, first_answer_seconds = run_solvetop("race", files[0], "--cores", 1, sessions=directory)
    (_, batch_seconds), (_, baseline_batch_seconds) = (
        run_solvetop("race", *files, "--cores", 1, sessions=sessions) for sessions in (directory, None)
    )
    report_figure(
        "first answer after 10,000 past races",
        f"{first_answer_seconds:.2f} s",
        "2 s",
        first_answer_seconds < 2,
    )
    _, baseline_seconds = run_solvetop("race", files[0], "--cores", 1)
    overhead = ((batch_seconds - first_answer_seconds) - (baseline_batch_seconds - baseline_seconds)) / 40
    print(f"that history adds {1000 * overhead:.0f} ms to each further race")


def main() -> None:
    warm_caches()
    with tempfile.TemporaryDirectory() as temporary:
        for measure in (measure_large_session, measure_hour_long_race, measure_listing, measure_long_history):
            measure(Path(temporary, measure.__name__))
        measure_killed_runs(Path(temporary), int(sys.argv[1]) if sys.argv[1:] else 100)


if __name__ == "__main__":
    main()
