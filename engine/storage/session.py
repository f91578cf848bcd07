"""One run in one SQLite file. docs/sessions.md describes the format."""

import os
import secrets
import sqlite3
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import datetime
from pathlib import Path
from typing import TypeVar

import msgspec

from engine.protocol.codec import decode_event, get_tag
from engine.protocol.errors import InputError
from engine.protocol.events import Event, TimedEvent
from engine.protocol.jobs import JobKind
from engine.state import RunState, create_state
from engine.storage.keyframes import STATE_VERSION, KeyframeRecorder, decode_state
from engine.storage.locks import SessionLock
from engine.storage.migrations import FORMAT_VERSION, migrate_event

EventType = TypeVar("EventType", bound=Event)
SUFFIX = ".solvetop"
_APPLICATION_ID = int.from_bytes(b"SVTP")
_BUSY_TIMEOUT, _FLUSH_TIMEOUT = 2.0, 3600.0
_RESULT_TAGS = ("InstanceEnded", "CellMeasured")
_SCHEMA = f"""
    PRAGMA page_size = 16384;
    BEGIN;
    PRAGMA application_id = {_APPLICATION_ID};
    PRAGMA user_version = {FORMAT_VERSION};
    CREATE TABLE session (id TEXT NOT NULL, kind TEXT NOT NULL, started TEXT NOT NULL);
    CREATE TABLE events (id INTEGER PRIMARY KEY, time REAL NOT NULL, type TEXT NOT NULL, body TEXT NOT NULL);
    CREATE INDEX events_by_type ON events (type, time);
    CREATE TABLE keyframes (event INTEGER PRIMARY KEY, version INTEGER NOT NULL, state BLOB NOT NULL);
"""


class SessionWriter:
    """Raises OSError or sqlite3.Error where the file cannot be written."""

    def __init__(self, directory: Path, kind: JobKind, socket_path: Path | None = None) -> None:
        started = datetime.now().astimezone()
        directory.mkdir(parents=True, exist_ok=True)
        self.path = directory / f"{started:%Y%m%d-%H%M%S}-{kind}-{secrets.token_hex(3)}{SUFFIX}"
        # Under its real name the file always has its tables, even if this process is killed.
        temporary_path = self.path.with_suffix(".new")
        self._lock = SessionLock(self.path, socket_path)
        try:
            with closing(sqlite3.connect(temporary_path)) as database:
                database.executescript(_SCHEMA)
                database.execute(
                    "INSERT INTO session VALUES (?, ?, ?)",
                    (secrets.token_hex(16), kind, started.isoformat("T", "seconds")),
                )
                database.commit()
            temporary_path.rename(self.path)
        except BaseException:
            self._lock.release()
            raise
        finally:
            temporary_path.unlink(missing_ok=True)
        self._database = sqlite3.connect(self.path, timeout=_BUSY_TIMEOUT)
        self._keyframes = KeyframeRecorder(kind)
        self._pending_rows: list[tuple[float, str, str]] = []
        self._pending_keyframes: list[tuple[int, bytes]] = []

    def append(self, events: Sequence[TimedEvent]) -> None:
        """While a reader that is stopped holds the file's lock, `events` wait for a later call."""
        rows = [(time, get_tag(type(event)), msgspec.json.encode(event).decode()) for time, event in events]
        self._pending_rows += rows
        self._pending_keyframes += self._keyframes.record_events(events, [len(body) for *_, body in rows])
        try:
            self._commit_pending(0 if len(self._pending_rows) > len(rows) else _BUSY_TIMEOUT)
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise

    def flush(self) -> None:
        if self._pending_rows:
            self._commit_pending(_FLUSH_TIMEOUT)

    def _commit_pending(self, timeout: float) -> None:
        database = self._database
        database.execute(f"PRAGMA busy_timeout = {round(timeout * 1000)}")
        with database:
            database.executemany("INSERT INTO events (time, type, body) VALUES (?, ?, ?)", self._pending_rows)
            database.executemany(
                f"INSERT INTO keyframes VALUES (?, {STATE_VERSION}, ?)", self._pending_keyframes
            )
        self._pending_rows, self._pending_keyframes = [], []

    def close(self) -> None:
        self._database.close()
        self._lock.release()


class SessionReader:
    def __init__(self, database: sqlite3.Connection, version: int) -> None:
        self._database, self._version = database, version
        self.kind: JobKind
        self.started: str
        self.id: str
        row = database.execute("SELECT id, kind, started FROM session").fetchone()
        self.id, self.kind, self.started = msgspec.convert(row, tuple[str, JobKind, str])

    def read_events(self, after: int = 0, up_to: int = 2**62) -> list[TimedEvent]:
        """Events are numbered from 1."""
        query = "SELECT time, type, body FROM events WHERE id > ? AND id <= ? ORDER BY id"
        return self._query_events(query, after, up_to)

    def read_results(self, after: int, up_to: int) -> list[TimedEvent]:
        """Like `read_events`, but only those that are lines of a headless run's output."""
        query = (
            "SELECT time, type, body FROM events INDEXED BY events_by_type "
            "WHERE type IN (?, ?) AND id > ? AND id <= ? ORDER BY id"
        )
        return self._query_events(query, *_RESULT_TAGS, after, up_to)

    def _query_events(self, query: str, *parameters: object) -> list[TimedEvent]:
        return [
            TimedEvent(time, decode_event(migrate_event(tag, body, self._version)))
            for time, tag, body in self._database.execute(query, parameters).fetchall()
        ]

    def count_events_until(self, time: float) -> int:
        """Return the number of events up to `time`. Times never decrease, so IDs can be bisected."""
        last = self._database.execute("SELECT max(id) FROM events").fetchone()[0] or 0
        query = "SELECT time FROM events WHERE id = ?"
        return bisect_right(
            range(1, last + 1), time, key=lambda id_: self._database.execute(query, (id_,)).fetchone()[0]
        )

    def read_keyframe(self, after: int, up_to: int) -> tuple[int, RunState] | None:
        """Return the last saved state between these events, with the number of the event that it follows."""
        query = "SELECT max(event), state FROM keyframes WHERE event > ? AND event <= ? AND version = ?"
        row = self._database.execute(query, (after, up_to, STATE_VERSION)).fetchone()
        state = row[1] and decode_state(row[1], type(create_state(self.kind)))
        return (row[0], state) if state else None

    def read_times(self, types: Iterable[type[Event]]) -> list[float]:
        query = "SELECT time FROM events WHERE type = ?"
        return sorted(
            time
            for event_type in types
            for (time,) in self._database.execute(query, (get_tag(event_type),)).fetchall()
        )

    def read_latest(self, event_type: type[EventType], limit: int = -1) -> list[EventType]:
        """Return the last events of one type, the latest first."""
        query = "SELECT body FROM events WHERE type = ? ORDER BY time DESC, id DESC LIMIT ?"
        decoder = msgspec.json.Decoder(event_type)
        return [
            decoder.decode(migrate_event(get_tag(event_type), body, self._version))
            for (body,) in self._database.execute(query, (get_tag(event_type), limit)).fetchall()
        ]

    def read_backwards(self, event_type: type[EventType], time: float) -> Iterator[EventType]:
        """Yield the events of one type up to `time`, the latest first."""
        query = "SELECT body FROM events WHERE type = ? AND time <= ? ORDER BY time DESC, id DESC"
        for (body,) in self._database.execute(query, (get_tag(event_type), time)):
            yield msgspec.json.decode(
                migrate_event(get_tag(event_type), body, self._version), type=event_type
            )

    def read_last_per_instance(self, event_type: type[EventType]) -> list[EventType]:
        """`event_type` has the field `instance`."""
        query = (
            "SELECT max(id), body FROM events WHERE type = ? "
            "GROUP BY json_extract(body, '$.instance') ORDER BY 1"
        )
        return [
            msgspec.json.decode(migrate_event(get_tag(event_type), body, self._version), type=event_type)
            for _, body in self._database.execute(query, (get_tag(event_type),)).fetchall()
        ]

    def read_duration(self) -> float:
        last = self._database.execute("SELECT time FROM events ORDER BY id DESC LIMIT 1").fetchone()
        return float(last[0]) if last else 0.0


@contextmanager
def open_session(path: Path) -> Iterator[SessionReader]:
    """Whatever is wrong with the file, here or in a later read, becomes an InputError that names it."""
    if not path.is_file():
        raise InputError(f"{path}: no such session")
    # Write access, where there is any, lets SQLite undo the half-written end of a killed run.
    mode = "rw" if os.access(path, os.W_OK) else "ro"
    try:
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode={mode}", uri=True)) as database:
            if database.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION_ID:
                raise InputError(f"{path}: not a solvetop session")
            version = database.execute("PRAGMA user_version").fetchone()[0]
            if version > FORMAT_VERSION:
                raise InputError(f"{path}: saved by a newer solvetop (format {version}); upgrade to open it")
            # A session may come from anyone: nothing in its schema gets to run.
            database.execute("PRAGMA trusted_schema = OFF")
            if database.execute("SELECT 1 FROM sqlite_master WHERE type IN ('view', 'trigger')").fetchone():
                raise InputError(f"{path}: not a solvetop session")
            yield SessionReader(database, version)
    except (
        sqlite3.Error,
        msgspec.MsgspecError,
        TypeError,
        AttributeError,
        LookupError,
        UnicodeError,
    ) as error:
        raise InputError(f"{path}: not a readable session ({error})") from error
