import csv
import io
import math
import os
import resource
import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.harness import (
    UNSOLVABLE_TRAP,
    make_race_job,
    make_shell_solver,
    make_solve_job,
    observe_run,
    run_to_end,
    wait_until,
)
from engine.problems.sat.generators import generate_pigeonhole, generate_random_3sat
from engine.protocol.commands import OverrideSolver
from engine.protocol.events.race import PolicyUpdated, RaceRecord, UsageSampled
from engine.protocol.portfolio import Portfolio
from engine.state import create_state
from engine.storage import keyframes, player
from engine.storage.directory import find_example_sessions
from engine.storage.history import load_recent_records
from engine.storage.player import Player
from engine.storage.session import FORMAT_VERSION, SessionWriter, open_session
from tests.support.running import LONG_SEARCH, SOLVETOP, run_json, run_solvetop, write_cnf

RECORDED = sorted((Path(__file__).parents[2] / "sessions").glob("*.solvetop"))


def read_final_state(path):
    (played := Player(path)).seek(math.inf)
    return played.state


def test_a_replay_ends_in_the_state_of_the_live_run(sessions):
    with observe_run(make_race_job(sessions, "trap:2x10", UNSOLVABLE_TRAP, timeout=1.5)) as race:
        race.wait_until(lambda: race.get_events(UsageSampled))
        race.run.send(OverrideSolver(1, 3, "raise"))
        race.wait_for_end()
    for live in (race, run_to_end(make_solve_job(sessions, **LONG_SEARCH, timeout=1.5))):
        assert read_final_state(live.run.session) == live.state


def test_a_running_session_can_be_followed(sessions):
    with observe_run(make_race_job(sessions, UNSOLVABLE_TRAP)) as live:
        live.wait_until(lambda: live.get_events(UsageSampled))
        follower = Player(live.run.session)
        follower.seek(math.inf)
        assert follower.state.running
    follower.refresh_timeline()
    follower.seek(math.inf)
    assert follower.state.ended.outcome == "interrupted"


@pytest.mark.parametrize("path", RECORDED, ids=lambda path: path.stem)
def test_seeking_gives_the_state_that_playing_does(path, tmp_path, monkeypatch):
    """Over every example, and so over every format version that was ever released."""
    monkeypatch.setattr(keyframes, "_MIN_BYTES_BETWEEN", 5000)
    monkeypatch.setattr(player, "_MIN_EVENTS_TO_SKIP", 5)
    with open_session(path) as session:
        kind, records = session.kind, session.read_events()
    with closing(SessionWriter(tmp_path, kind)) as writer:
        writer.append(records)
    with open_session(writer.path) as session:
        assert session.read_keyframe(0, len(records))
    seekers = Player(path), Player(writer.path)

    @settings(max_examples=30)
    @given(st.floats(0, 1.1))
    def check(part):
        state = create_state(kind)
        for record in records:
            if record.time <= part * records[-1].time:
                state.apply(record)
        for seeker in seekers:
            seeker.seek(part * records[-1].time)
            assert seeker.state == state

    check()
    assert read_final_state(path).ended.outcome == "finished"


def test_an_example_of_each_kind_ships():
    assert {Path(path).name for path in find_example_sessions()} == {path.name for path in RECORDED}
    assert {read_final_state(path).job.__struct_config__.tag for path in RECORDED} == {
        "race",
        "solve",
        "simulate",
    }


def test_a_killed_batch_keeps_its_answers_and_resumes(tmp_path):
    for number in range(6):
        write_cnf(tmp_path / f"{number}.cnf", generate_pigeonhole(8, number))
    with subprocess.Popen([SOLVETOP, "race", tmp_path, "--jobs", "1"], stdout=subprocess.PIPE) as run:
        run.stdout.readline()
        run.kill()
    wait_until(lambda: run_json("sessions", "list")[0]["status"] == "killed")
    saved_results = run_json("sessions", "show")
    assert 1 <= len(saved_results) < 6
    original = (tmp_path / "5.cnf").read_text()
    (tmp_path / "5.cnf").write_text(original + "1 0\n")
    refused = run_solvetop("resume")
    assert (refused.returncode, "5.cnf has changed" in refused.stderr) == (2, True)
    (tmp_path / "5.cnf").write_text(original)
    results = run_json("resume")
    assert [result["status"] for result in results] == ["unsat"] * 6
    assert results[0]["cpu_s"] == saved_results[0]["cpu_s"]
    assert "nothing is left" in run_solvetop("resume").stderr


def test_resume_asks_before_it_runs_a_stored_command(sessions, tmp_path):
    marker = tmp_path / "ran"
    run_to_end(
        make_race_job(
            sessions, __file__, portfolio=Portfolio([], [make_shell_solver("x", f"touch {marker}; exit 1")])
        )
    )
    marker.unlink()
    for command in (["sessions", "show"], ["sessions", "export"], ["replay"], ["race", "trap:2x3"]):
        assert run_solvetop(*command).returncode == 0
    name = run_json("sessions", "list", Path(__file__).name)[0]["session"]
    completed = run_solvetop("resume", name, stdin=subprocess.DEVNULL)
    assert (completed.returncode, f"touch {marker}" in completed.stderr, marker.exists()) == (2, True, False)
    run_solvetop("resume", name, "--yes")
    assert marker.exists()


def test_history_counts_a_copy_once_and_omits_a_deleted_session(sessions):
    session = Path(run_json("race", "trap:2x3")[0]["session"])
    shutil.copy(session, sessions / "copy.solvetop")
    assert len(load_recent_records(sessions, RaceRecord, 9, print)) == 1
    assert run_solvetop("sessions", "rm", "copy", stdin=subprocess.DEVNULL).returncode == 2
    run_json("sessions", "rm", "copy", session.stem, "--yes")
    assert load_recent_records(sessions, RaceRecord, 9, print) == []


def test_demos_keep_their_own_history(sessions):
    run_solvetop("demo", "--timeout", 0.05)
    assert load_recent_records(sessions, RaceRecord, 9, print) == []
    assert load_recent_records(sessions / "demo", RaceRecord, 9, print)


def test_a_damaged_or_newer_session_is_named_and_stops_nothing(sessions):
    good = Path(run_json("race", "trap:2x3")[0]["session"])
    (sessions / "cut.solvetop").write_bytes(good.read_bytes()[:20000])
    (sessions / "text.solvetop").write_text("hello")
    with closing(sqlite3.connect(shutil.copy(good, sessions / "newer.solvetop"))) as database:
        database.execute(f"PRAGMA user_version = {FORMAT_VERSION + 1}")
    for command in (["sessions", "list"], ["race", "trap:2x4"]):
        completed = run_solvetop(*command)
        assert completed.returncode == 0
        assert all(text in completed.stderr for text in ("cut.solvetop", "text.solvetop", "newer solvetop"))
    assert run_solvetop("replay", "newer").returncode == 2


def test_four_runs_at_once_lose_nothing(sessions):
    runs = [
        subprocess.Popen([SOLVETOP, "race", "trap:2x5", "trap:2x6"], stdout=subprocess.DEVNULL)
        for _ in range(4)
    ]
    assert [run.wait() for run in runs] == [0] * 4
    assert run_to_end(make_race_job(sessions, "trap:2x7")).get_events(PolicyUpdated)[0].race_count == 8


def test_answers_arrive_when_nothing_can_be_saved(tmp_path):
    (tmp_path / "file").touch()
    traps = [f"trap:2x{blocks}" for blocks in range(2, 22)]
    run_solvetop("race", traps[0])

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    for completed in (
        run_solvetop("race", *traps, "--sessions", tmp_path / "file" / "x"),
        run_solvetop("race", *traps, preexec_fn=limit_file_size),
    ):
        assert (completed.returncode, completed.stdout.count("solved")) == (0, 20)
        assert "not being saved" in completed.stderr


def test_exports(tmp_path):
    write_cnf(tmp_path / "f.cnf", generate_random_3sat(10, 20, 1))
    (tmp_path / "p.toml").write_text('[[solver]]\nname = "=1+1"\ncommand = ["sh", "-c", "exit 10"]')
    run_solvetop("race", tmp_path / "f.cnf", "--portfolio", tmp_path / "p.toml")
    (row,) = csv.DictReader(io.StringIO(run_solvetop("sessions", "export").stdout))
    assert (row["status"], row["winner"]) == ("sat", "'=1+1")
    # The winner waits until the loser has started, so that every race has a censored run.
    instances = [tmp_path / f"{number}.txt" for number in range(3)]
    for path in instances:
        path.touch()
    loser = "sh -c 'i=0; while [ $i -lt 9999 ]; do i=$((i+1)); done; touch $0.started; sleep 99' {instance}"
    winner = "sh -c 'until [ -e $0.started ]; do sleep 0.02; done' {instance}"
    results = run_json("race", *instances, "--solver", loser, "--solver", winner)
    assert run_json("sessions", "export") == results
    assert (
        run_solvetop("sessions", "export", "--format", "aslib", "--output", tmp_path / "scenario").returncode
        == 0
    )
    runs = (tmp_path / "scenario/algorithm_runs.arff").read_text()
    assert [runs.count(f",{status}{os.linesep}") for status in ("ok", "other")] == [3, 3]
    assert run_json("simulate", tmp_path / "scenario")[0]["instances"] == 3
