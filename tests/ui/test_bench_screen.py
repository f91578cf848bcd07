"""The screen of a benchmark. Snapshots replay a generated session."""

from contextlib import closing

import pytest
from msgspec.structs import asdict, replace

from benchmarks.harness import make_race_job, make_shell_solver
from benchmarks.synthetic import generate_grid, write_bench_session
from engine.app.connection import start_run
from engine.protocol.enums import Status
from engine.protocol.jobs import BenchJob
from engine.protocol.portfolio import Portfolio
from tests.ui.test_screens import SIZES, get_screen_text, wait_for_redraw, wait_until
from tui.app import SolvetopApp
from tui.feeds import LiveFeed, ReplayFeed


@pytest.fixture
def replay(sessions):
    grid = generate_grid(3, 3, 40, timeout=60)
    grid["runs"][21] = replace(grid["runs"][21], wrong="it answered unsat, but sat is expected")
    grid["runs"][181] = replace(grid["runs"][181], status=Status.SAT)
    feed = ReplayFeed(write_bench_session(sessions, **grid))
    feed.is_playing = False
    feed.seek(0.7 * feed.player.duration)
    return feed


@pytest.mark.parametrize(
    ("size", "keys"),
    [(SIZES[0], keys) for keys in ("", "s n n", "g right", "right enter", "question_mark")]
    + [(SIZES[1], "right")],
    ids=["cactus", "scatter", "heat-map", "details", "help", "200x60"],
)
def test_bench_screens(snap_compare, replay, size, keys):
    async def press_keys(pilot):
        await wait_for_redraw(pilot)
        await pilot.press(*keys.split())
        await wait_for_redraw(pilot)

    assert snap_compare(SolvetopApp(replay), terminal_size=size, run_before=press_keys)


async def test_seeking_back_removes_runs(replay):
    async with (app := SolvetopApp(replay)).run_test() as pilot:
        await wait_until(pilot, lambda: "2 conflicts" in get_screen_text(app))
        await pilot.press("end")
        replay.seek(0)
        await wait_until(pilot, lambda: " 0/360 runs" in get_screen_text(app))
        assert "conflict" not in get_screen_text(app)


async def test_enter_shows_the_output_of_a_finished_and_of_a_running_cell(sessions, tmp_path):
    (formula := tmp_path / "a.cnf").write_text("p cnf 1 1\n1 0\n")
    solvers = [
        make_shell_solver("quick", "echo '[b]ended'"),
        make_shell_solver("slow", "echo waiting; sleep 99"),
    ]
    job = make_race_job(sessions, formula, portfolio=Portfolio(commands=solvers), timeout=99)
    with closing(start_run(BenchJob(**asdict(job)))) as run:
        async with (app := SolvetopApp(LiveFeed(run))).run_test() as pilot:
            await wait_until(pilot, lambda: "gave up" in get_screen_text(app) and "◐" in get_screen_text(app))
            await pilot.press("enter")
            await wait_until(pilot, lambda: "[b]ended" in get_screen_text(app))
            await pilot.press("escape", "right", "enter")
            await wait_until(pilot, lambda: "waiting" in get_screen_text(app))
