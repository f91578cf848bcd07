"""The sources of a screen's state: a live run, or a replay."""

import time
from collections.abc import Callable
from pathlib import Path

from engine.app.connection import RunConnection
from engine.protocol.errors import InputError
from engine.protocol.events import TimedEvent
from engine.state import RunState
from engine.storage.player import Player

_READ_INTERVAL = 0.5


class LiveFeed:
    def __init__(self, run: RunConnection) -> None:
        self.run = run
        self.replay: ReplayFeed | None = None
        """Set while the user looks at an earlier moment of the run."""

    @property
    def state(self) -> RunState:
        return self.replay.state if self.replay else self.run.state

    def update(self, timeout: float = 0) -> list[TimedEvent]:
        records = self.run.poll(timeout)
        return self.replay.update() if self.replay else records

    def rewind(self) -> "ReplayFeed":
        """Show a replay of the session, starting at the present moment."""
        assert self.run.session
        self.replay = ReplayFeed(self.run.session)
        self.replay.seek(self.replay.player.duration)
        return self.replay


class ReplayFeed:
    def __init__(self, path: Path, speed: float = 1.0, clock: Callable[[], float] = time.monotonic) -> None:
        self.player = Player(path)
        self.speed, self.is_playing = speed, True
        self._clock = clock
        self._last_update_time: float | None = None
        self._last_read_time = clock()
        self._error: InputError | None = None

    @property
    def state(self) -> RunState:
        return self.player.state

    def seek(self, position: float) -> None:
        """If the session file is unreadable, the next `update` raises the error."""
        try:
            self.player.seek(position)
        except InputError as error:
            self._error = error

    def update(self) -> list[TimedEvent]:
        if self._error:
            raise self._error
        now, player = self._clock(), self.player
        elapsed = (
            now - self._last_update_time if self.is_playing and self._last_update_time is not None else 0.0
        )
        self._last_update_time = now
        if (
            not self.state.ended
            and player.position >= player.duration
            and now > self._last_read_time + _READ_INTERVAL
        ):
            self._last_read_time = now
            player.refresh_timeline()
        is_unchanged = self.state.ended or (not elapsed and self.state.job)
        return [] if is_unchanged else player.seek(player.position + elapsed * self.speed)


Feed = LiveFeed | ReplayFeed
