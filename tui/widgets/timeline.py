"""A replay's position, speed and milestones. A click seeks.

Textual's ProgressBar supports neither markers nor seeking.
"""

from bisect import bisect_left
from itertools import pairwise

from rich.text import Text
from textual import events
from textual.widget import Widget

from tui.colours import HIGHLIGHT, MUTED
from tui.feeds import ReplayFeed
from tui.formatting import format_duration
from tui.widgets.spans import join_spans

_LABEL_WIDTH = 24


class Timeline(Widget):
    def __init__(self, replay: ReplayFeed | None) -> None:
        super().__init__()
        self.show_replay(replay)

    def show_replay(self, replay: ReplayFeed | None) -> None:
        self._replay, self.display = replay, replay is not None

    @property
    def _track_width(self) -> int:
        return max(self.size.width - _LABEL_WIDTH - 1, 2)

    def render(self) -> Text:
        if not (replay := self._replay):
            return Text()
        player = replay.player
        columns_per_second = (self._track_width - 1) / max(player.duration, 1e-6)
        starts = [
            bisect_left(player.milestones, column, key=lambda time: int(time * columns_per_second))
            for column in range(self._track_width + 1)
        ]
        position_column = int(player.position * columns_per_second)
        track = "".join("┿" if start < end else "━" for start, end in pairwise(starts))
        times = f"{format_duration(player.position)}/{format_duration(player.duration)}"
        label = f" {'▶' if replay.is_playing else '‖'} {replay.speed:.3g}x  {times}"
        return join_spans(
            [
                (f"{label:<{_LABEL_WIDTH}}", "bold"),
                (track[:position_column] + "●", HIGHLIGHT),
                (track[position_column + 1 :], MUTED),
            ]
        )

    def on_click(self, event: events.Click) -> None:
        if replay := self._replay:
            replay.seek(replay.player.duration * (event.x - _LABEL_WIDTH) / (self._track_width - 1))
