"""Capture the README's screenshots from the example sessions, or record new examples.

python -m benchmarks.record_examples [pictures]
python -m benchmarks.record_examples record NEW_DIRECTORY

The files in sessions/ are fixtures of released formats, so `record` refuses an existing directory.
"""

import asyncio
import os
import sys
import tempfile
from contextlib import chdir, closing
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from engine.app.client import LiveRun
from engine.app.demos import create_demo_job
from engine.protocol.jobs import Job, SimulateJob, get_job_kind
from tui.app import SolvetopApp
from tui.feeds import LiveFeed, ReplayFeed

ROOT = Path(__file__).absolute().parents[1]


def record_session(job: Job) -> Path:
    with closing(LiveRun(job)) as run:
        feed = LiveFeed(run)
        while not feed.state.ended:
            feed.update(1.0)
    assert run.session
    return run.session


def write_scenario(directory: Path) -> None:
    """Write a synthetic ASlib scenario, in which one feature determines the fastest of three solvers."""
    directory.mkdir()
    rng, runs, features = np.random.default_rng(0), [], []
    for instance, size in enumerate(rng.random(40)):
        features.append(f"i{instance},1,{size:.3f}")
        for solver_index, solver in enumerate(("small", "medium", "large")):
            time = np.exp(rng.normal(1.5 + 7 * abs(size - solver_index / 2), 0.5))
            runs.append(f"i{instance},1,{solver},{min(time, 300):.1f},{'ok' if time < 300 else 'timeout'}")
    (directory / "description.txt").write_text("algorithm_cutoff_time: 300\nperformance_type: [runtime]\n")
    key = "@relation r\n@attribute instance_id string\n@attribute repetition numeric\n"
    columns = "@attribute algorithm string\n@attribute runtime numeric\n@attribute runstatus {ok,timeout}\n"
    (directory / "algorithm_runs.arff").write_text(f"{key}{columns}@data\n" + "\n".join(runs))
    (directory / "feature_values.arff").write_text(
        f"{key}@attribute size numeric\n@data\n" + "\n".join(features)
    )


async def capture_screenshot(name: str) -> None:
    replay = ReplayFeed(ROOT / "sessions" / f"{name}.solvetop")
    replay.is_playing = False
    # For the race, just before the ninth answer, where the curves are long.
    replay.seek(replay.player.milestones[8] - 0.02 if name == "race" else 0.6 * replay.player.duration)
    async with SolvetopApp(replay).run_test(size=(130, 36)) as pilot:
        await pilot.pause(1)
        (ROOT / "docs" / f"{name}.svg").write_text(pilot.app.export_screenshot(simplify=True))


def record_examples(output_directory: Path) -> None:
    if output_directory.exists():
        sys.exit(f"{output_directory} already exists; recordings are never overwritten")
    output_directory.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as directory, chdir(directory):
        write_scenario(Path("synthetic"))
        # Relative paths, so that no recording names the temporary directory.
        demos = [
            replace(create_demo_job(kind, Path(directory)), sessions="sessions") for kind in ("race", "solve")
        ]
        simulation = SimulateJob(scenario="synthetic", cpus=[0], memory=0, sessions="sessions")
        for job in (*demos, simulation):
            (output_directory / f"{get_job_kind(job)}.solvetop").write_bytes(record_session(job).read_bytes())


def main() -> None:
    match sys.argv[1:]:
        case [] | ["pictures"]:
            os.environ.pop("NO_COLOR", None)
            for name in ("race", "solve"):
                asyncio.run(capture_screenshot(name))
        case ["record", output_directory]:
            record_examples(Path(output_directory).absolute())
        case _:
            sys.exit(__doc__)


if __name__ == "__main__":
    main()
