"""Locating and listing the directory of sessions."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

import platformdirs
from msgspec import Struct
from msgspec.structs import replace

from engine.protocol.errors import InputError
from engine.protocol.events.base import RunEnded, RunStarted
from engine.protocol.events.batch import BatchExtended
from engine.protocol.jobs import JobKind, get_job_title
from engine.state.run import Progress
from engine.storage.locks import get_lock_path, is_session_running
from engine.storage.player import read_final_state
from engine.storage.session import SUFFIX, open_session

Warn = Callable[[str], None]


class SessionSummary(Struct, frozen=True):
    session: str
    kind: JobKind
    started: str
    status: str
    title: str
    wall_s: float
    progress: Progress | None = None
    """Only while it runs."""
    is_paused: bool = False

    @property
    def search_text(self) -> str:
        """The text that a filter searches."""
        return f"{Path(self.session).stem} {self.started} {self.kind} {self.status} {self.title}"


def get_default_directory() -> Path:
    return platformdirs.user_data_path("solvetop") / "sessions"


def get_demo_directory(directory: Path) -> Path:
    """Demos learn from each other, and from nothing else."""
    return directory / "demo"


def get_simulation_directory(directory: Path) -> Path:
    return directory / "simulated"


def find_example_sessions() -> list[Path]:
    """Return the sessions that ship with the package."""
    spec = find_spec("solvetop_examples")
    return find_sessions(*map(Path, spec.submodule_search_locations or [])) if spec else []


def find_all_sessions(directory: Path) -> list[Path]:
    return find_sessions(directory, get_demo_directory(directory), get_simulation_directory(directory))


def find_sessions(*directories: Path) -> list[Path]:
    """Return the latest first."""
    paths_by_time = []
    for path in (path for directory in directories for path in directory.glob(f"*{SUFFIX}")):
        with suppress(OSError):
            paths_by_time.append((path.stat().st_mtime, path))
    return [path for _, path in sorted(paths_by_time, reverse=True)]


def summarise_session(path: Path) -> SessionSummary:
    with open_session(path) as session:
        status, title = "running" if is_session_running(path) else "killed", ""
        for event in (*session.read_latest(RunStarted, 1), *session.read_latest(RunEnded, 1)):
            if isinstance(event, RunStarted):
                title = get_job_title(event.job)
            elif isinstance(event, RunEnded):
                status = event.outcome
        summary = SessionSummary(
            str(path), session.kind, session.started, status, title, session.read_duration()
        )
        if status != "running" and not session.read_latest(BatchExtended, 1):
            return summary
    state = read_final_state(path)
    summary = replace(summary, title=get_job_title(state.job) if state.job else title)
    return (
        replace(summary, progress=state.progress, is_paused=state.is_paused)
        if status == "running"
        else summary
    )


def list_sessions(paths: Iterable[Path], warn: Warn) -> list[SessionSummary]:
    summaries = []
    for path in paths:
        try:
            summaries.append(summarise_session(path))
        except InputError as error:
            warn(str(error))
    return summaries


def find_session(directory: Path, name: Path | None) -> Path:
    """Resolve a path or a name in `directory`. Without `name`, return the latest session."""
    if name is None:
        paths = find_all_sessions(directory)
        if not paths:
            raise InputError(f"no sessions in {directory} yet; try `solvetop demo`")
        return paths[0]
    locations = [
        name,
        directory / name,
        get_demo_directory(directory) / name,
        get_simulation_directory(directory) / name,
    ]
    locations += [path for path in find_example_sessions() if path.stem == str(name)]
    candidates = (path for location in locations for path in (location, Path(f"{location}{SUFFIX}")))
    return next((path for path in candidates if path.is_file()), name)


def find_running_session(directory: Path, name: Path | None) -> Path:
    """Like `find_session`, but without `name`, prefer the running session that started last."""
    running = [] if name else list(filter(is_session_running, find_all_sessions(directory)))
    return max(running, key=lambda path: path.name) if running else find_session(directory, name)


def check_deletable(path: Path) -> Path:
    """Check only the name, so that a damaged session can be deleted."""
    if not path.is_file() or path.suffix != SUFFIX:
        raise InputError(f"{path}: no such session")
    if path in find_example_sessions():
        raise InputError(f"{path.stem} is an example that comes with solvetop")
    if is_session_running(path):
        raise InputError(f"{path.stem} is still running; end it first with `solvetop stop`")
    return path


def delete_session(path: Path) -> None:
    try:
        check_deletable(path).unlink()
        Path(f"{path}-journal").unlink(missing_ok=True)
        get_lock_path(path).unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
