"""Detaching, attaching, rewinding and managing a batch in the app."""

from contextlib import closing

from benchmarks.detached_runs import GATED_SOLVER, write_gated_instances
from benchmarks.harness import make_race_job
from engine.app.connection import attach_run, start_run
from engine.runtime.resources import get_allowed_cpus
from engine.solvers.portfolio_files import choose_portfolio
from tests.ui.test_screens import get_screen_text, wait_until
from tui.app import SolvetopApp
from tui.feeds import LiveFeed
from tui.widgets.instance_list import InstanceList


async def test_a_batch_is_detached_then_attached_and_managed_from_the_home_screen(
    sessions, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    paths, portfolio = write_gated_instances(tmp_path, 3), choose_portfolio(None, [GATED_SOLVER])
    job = make_race_job(sessions, *paths[:2], portfolio=portfolio, cpus=get_allowed_cpus()[:1])
    with closing(start_run(job)) as run:
        async with SolvetopApp(LiveFeed(run)).run_test() as pilot:
            await wait_until(pilot, lambda: run.state.running)
            await pilot.press("q", "d")
    assert run.is_detached
    try:
        async with SolvetopApp(sessions).run_test(size=(120, 30)) as pilot:

            async def press_and_expect(keys, expected):
                await pilot.press(*keys)
                await wait_until(pilot, lambda: expected in get_screen_text(pilot.app))

            await press_and_expect([], "running 0%")
            await press_and_expect(["enter"], "0 of 2 decided")
            await press_and_expect("P", "paused: P continues")
            await press_and_expect(["A", *"*2.txt", "enter"], "0 of 3 decided")
            pilot.app.screen.query_one(InstanceList).focus()
            await press_and_expect(["end", "f"], "moved to the front")
            await press_and_expect(["left"], "rewound")
            assert not pilot.app.screen.is_live
            await press_and_expect("l", "paused: P continues")
            await pilot.press("S", *"true", "enter")
            await press_and_expect("P", "3 of 3 decided")
    finally:
        attach_run(run.session).stop()
