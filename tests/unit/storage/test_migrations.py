import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from engine.protocol.commands import OverrideSolver
from engine.protocol.enums import EndReason, Status
from engine.protocol.events.base import CommandReceived
from engine.protocol.events.race import AlgorithmRun, InstanceEnded, RaceRecord, Result, SolverEnded
from engine.storage.migrations import migrate_event
from engine.storage.session import open_session

RECORDING = Path(__file__).parents[3] / "sessions/race.solvetop"
FORMAT_1_REASONS = {
    "won": EndReason.WON,
    "lost": EndReason.LOST,
    "gave up": EndReason.GAVE_UP,
    "wrong answer": EndReason.WRONG_ANSWER,
    "over its memory limit": EndReason.MEMORY_LIMIT,
    "evicted": EndReason.EVICTED,
    "dropped": EndReason.DROPPED,
    "out of time": EndReason.TIMEOUT,
    "skipped": EndReason.SKIPPED,
    "interrupted": EndReason.INTERRUPTED,
    "set aside": EndReason.REQUEUED,
    "crashed: ValueError: x": EndReason.CRASHED,
}


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (
            {"type": "Override", "instance": 1, "solver": 2, "action": "drop"},
            CommandReceived(OverrideSolver(1, 2, "drop")),
        ),
        (
            {"type": "SolverEnded", "instance": 1, "solver": 2, "reason": "crashed: exit status 3"},
            SolverEnded(1, 2, EndReason.CRASHED, "exit status 3"),
        ),
        (
            {
                "type": "InstanceEnded",
                "instance": 1,
                "result": {"instance": "a", "status": "timeout", "reason": "skipped"},
            },
            InstanceEnded(1, Result("a", Status.SKIPPED, reason="skipped")),
        ),
        (
            {
                "type": "RaceLesson",
                "instance": 1,
                "problem": "cnf",
                "features": {},
                "trials": [
                    {"solver": "a", "samples": [], "cpu": 1, "reason": text} for text in FORMAT_1_REASONS
                ],
            },
            RaceRecord(
                1, "cnf", {}, [AlgorithmRun("a", [], 1, reason) for reason in FORMAT_1_REASONS.values()]
            ),
        ),
    ],
)
def test_format_1_events_are_upgraded_and_the_file_is_not(tmp_path, body, expected):
    path = Path(shutil.copy(RECORDING, tmp_path))
    with closing(sqlite3.connect(path)) as database, database:
        assert database.execute("PRAGMA user_version").fetchone() == (1,)
        database.execute(
            "INSERT INTO events (time, type, body) VALUES (1e6, ?, ?)", (body["type"], json.dumps(body))
        )
    content = path.read_bytes()
    with open_session(path) as session:
        assert session.read_events()[-1].event == expected
    assert path.read_bytes() == content


def test_migrations_apply_in_order_from_the_version_of_the_file():
    migrations = [
        {"A": lambda body: body.update(type="B", count=body.pop("n"))},
        {"B": lambda body: body.update(count=2 * body["count"])},
    ]
    assert json.loads(migrate_event("A", '{"type": "A", "n": 3}', 1, migrations)) == {"type": "B", "count": 6}
    assert json.loads(migrate_event("B", '{"type": "B", "count": 3}', 2, migrations))["count"] == 6
    assert migrate_event("B", '{"type": "B", "count": 3}', 3, migrations) == '{"type": "B", "count": 3}'
