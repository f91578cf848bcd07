"""Reconstructs the state of a session at any time."""

import math
from pathlib import Path

from engine.protocol.events import TimedEvent
from engine.protocol.events.bench import CellMeasured
from engine.protocol.events.race import InstanceEnded, OverrideApplied
from engine.protocol.events.search import IncumbentUpdated, PriorityChanged, RoundStarted, SearchFinished
from engine.state import RunState, create_state
from engine.storage.session import open_session

_MILESTONES = (
    InstanceEnded,
    CellMeasured,
    OverrideApplied,
    IncumbentUpdated,
    PriorityChanged,
    RoundStarted,
    SearchFinished,
)
_MIN_EVENTS_TO_SKIP = 500


class Player:
    def __init__(self, path: Path) -> None:
        self.path, self.position, self.duration = path, 0.0, -1.0
        self.milestones: list[float] = []
        self.applied_count = 0
        with open_session(path) as session:
            self.state = create_state(session.kind)
        self.refresh_timeline()

    def seek(self, position: float) -> list[TimedEvent]:
        """Return the events that were applied."""
        self.position = min(max(position, 0.0), self.duration)
        with open_session(self.path) as session:
            count = session.count_events_until(self.position)
            if count < self.applied_count:
                self.state, self.applied_count = create_state(session.kind), 0
            if count > self.applied_count + _MIN_EVENTS_TO_SKIP:
                self.applied_count, self.state = session.read_keyframe(self.applied_count, count) or (
                    self.applied_count,
                    self.state,
                )
            events, self.applied_count = session.read_events(self.applied_count, count), count
            for event in events:
                self.state.apply(event)
        return events

    def refresh_timeline(self) -> None:
        """Pick up new events of a session that is still being written."""
        with open_session(self.path) as session:
            if (duration := session.read_duration()) != self.duration:
                self.duration, self.milestones = duration, session.read_times(_MILESTONES)


def read_final_state(path: Path) -> RunState:
    """Return the state after the last event that is saved."""
    (player := Player(path)).seek(math.inf)
    return player.state
