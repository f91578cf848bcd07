from contextlib import closing
from pathlib import Path

import pytest

from engine.app.connection import attach_run
from tests.support.running import run_json


@pytest.fixture
def start_detached():
    """Yield a function that starts a run with `--detach` and returns its session, and stop the runs."""
    started = []

    def start_run(*arguments):
        (row,) = run_json(*arguments, "--detach")
        started.append(Path(row["session"]))
        return started[-1]

    yield start_run
    for session in filter(Path.exists, started):
        with closing(attach_run(session)) as run:
            run.stop()
