import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from engine.runtime.channel import EventChannel
from engine.runtime.processes import ProcessManager

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def sessions(tmp_path, monkeypatch):
    """No test touches the user's own sessions."""
    directory = tmp_path / "sessions"
    monkeypatch.setenv("SOLVETOP_SESSIONS", str(directory))
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    return directory


@pytest.fixture
def data():
    directory = Path(os.environ.get("SOLVETOP_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not directory.is_dir():
        pytest.skip("no benchmark data; set SOLVETOP_DATA")
    return directory


@pytest.fixture
def process_manager(tmp_path):
    """A ProcessManager in the test's own process, to avoid starting hundreds of engines."""
    command_fd, command_write_fd = os.pipe()
    event_fd = os.open(os.devnull, os.O_WRONLY)
    manager = ProcessManager(EventChannel(command_fd, event_fd), tmp_path)
    yield manager
    manager.close()
    for fd in (command_fd, command_write_fd, event_fd):
        os.close(fd)
