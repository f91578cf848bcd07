"""Upgrades events of earlier session formats as they are read. The files themselves are never changed.

To change the format, append to MIGRATIONS a table from event tag to a function that edits the event's body.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import msgspec

Body = dict[str, Any]
Migration = Mapping[str, Callable[[Body], None]]

_V1_END_REASONS = {
    "gave up": "gave_up",
    "wrong answer": "wrong_answer",
    "over its memory limit": "memory_limit",
    "out of time": "timeout",
    "set aside": "requeued",
}
_V1_OBJECTIVE_TOLERANCE = 1e-4


def _upgrade_v1_end_reason(body: Body) -> None:
    reason, _, detail = str(body["reason"]).partition(": ")
    body["reason"], body["detail"] = _V1_END_REASONS.get(reason, reason), detail


def _upgrade_v1_race_record(body: Body) -> None:
    for run in body["trials"]:
        _upgrade_v1_end_reason(run)
    if (claimed := body.get("finding", {}).get("claimed")) is not None:
        body["finding"]["claimed"] = claimed - _V1_OBJECTIVE_TOLERANCE - 1e-9 * abs(claimed)


def _upgrade_v1_result(body: Body) -> None:
    result = body["result"]
    if result["status"] == "timeout" and result.get("reason") in ("skipped", "interrupted"):
        result["status"] = result["reason"]


def _upgrade_v1_command(body: Body) -> None:
    command = body.copy()
    body.clear()
    body.update(type="CommandReceived", command=command)


_V1_COMMAND_TAGS = ("Quit", "Suspend", "Continue", "ShowOutput", "Override", "Skip", "SteerSubproblems")
MIGRATIONS: Sequence[Migration] = (
    {
        "SolverEnded": _upgrade_v1_end_reason,
        "RaceLesson": _upgrade_v1_race_record,
        "InstanceEnded": _upgrade_v1_result,
        **dict.fromkeys(_V1_COMMAND_TAGS, _upgrade_v1_command),
    },
)
"""Entry i leads from format i + 1 to format i + 2."""
FORMAT_VERSION = len(MIGRATIONS) + 1


def migrate_event(
    tag: str, body: str, version: int, migrations: Sequence[Migration] = MIGRATIONS
) -> str | bytes:
    """Return the JSON `body` of an event of format `version` in the current format."""
    pending = migrations[version - 1 :]
    if not any(tag in migration for migration in pending):
        return body
    fields = msgspec.json.decode(body, type=Body)
    for migration in pending:
        if upgrade := migration.get(fields["type"]):
            upgrade(fields)
    return msgspec.json.encode(fields)
