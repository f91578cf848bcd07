"""Checks the results of a batch against `--expected`, as they are emitted."""

from collections.abc import Mapping
from pathlib import Path

from msgspec.structs import replace

from engine.protocol.events import Emit, Event
from engine.protocol.events.base import WarningIssued
from engine.protocol.events.race import InstanceEnded, RaceRecord
from engine.protocol.jobs import ExpectedAnswer
from engine.state.answers import check_expected_answer


class ExpectedAnswerChecker:
    def __init__(self, expected: Mapping[str, ExpectedAnswer], emit: Emit) -> None:
        self._expected, self._emit = expected, emit
        self._wrong_indices: set[int] = set()

    def emit(self, event: Event) -> None:
        """Mark a wrong result, and withhold its record, so that later runs do not learn from it."""
        if isinstance(event, InstanceEnded):
            result = event.result
            if cause := check_expected_answer(result, self._expected.get(result.instance)):
                self._wrong_indices.add(event.instance)
                self._emit(
                    WarningIssued(f"On {Path(result.instance).name}, {result.winner} is wrong: {cause}.")
                )
                event = replace(event, result=replace(result, wrong=cause))
        if not (isinstance(event, RaceRecord) and event.instance in self._wrong_indices):
            self._emit(event)
