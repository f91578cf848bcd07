"""Everything that can happen in a run. This is also the session format: see docs/sessions.md."""

from collections.abc import Callable
from typing import NamedTuple

from engine.protocol.events.base import Event

__all__ = ["Emit", "Event", "TimedEvent"]

Emit = Callable[[Event], None]


class TimedEvent(NamedTuple):
    time: float
    """Seconds since the run began."""
    event: Event
