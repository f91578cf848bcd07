"""What a run counts as, in tables, figures and exports."""

from enum import IntEnum

from engine.protocol.enums import DECIDED, EndReason, Status
from engine.protocol.events.bench import CellMeasured


class Outcome(IntEnum):
    MISSING = 0
    NOT_APPLICABLE = 1
    CENSORED = 2
    """It was stopped before its timeout, or shared that time with other solvers."""
    SOLVED = 3
    TIMEOUT = 4
    MEMOUT = 5
    GAVE_UP = 6
    ERROR = 7
    WRONG = 8

    @property
    def label(self) -> str:
        return self.name.lower().replace("_", " ")


_OUTCOMES_BY_STATUS = {
    **dict.fromkeys(DECIDED, Outcome.SOLVED),
    Status.SKIPPED: Outcome.NOT_APPLICABLE,
    Status.INTERRUPTED: Outcome.CENSORED,
    Status.TIMEOUT: Outcome.TIMEOUT,
}
_OUTCOMES_BY_END_REASON: dict[EndReason | None, Outcome] = {
    EndReason.TIMEOUT: Outcome.TIMEOUT,
    EndReason.MEMORY_LIMIT: Outcome.MEMOUT,
    EndReason.EVICTED: Outcome.MEMOUT,
    EndReason.GAVE_UP: Outcome.GAVE_UP,
    EndReason.ANSWERED: Outcome.GAVE_UP,
}


def get_outcome(run: CellMeasured) -> Outcome:
    """`find_conflict` may show that more runs are wrong."""
    if run.wrong:
        return Outcome.WRONG
    return _OUTCOMES_BY_STATUS.get(run.status) or _OUTCOMES_BY_END_REASON.get(run.end_reason, Outcome.ERROR)
