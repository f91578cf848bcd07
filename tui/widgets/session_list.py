"""The saved sessions."""

from collections.abc import Callable
from pathlib import Path

from engine.storage.directory import SessionSummary
from tui.colours import HIGHLIGHT, MUTED, SUCCESS
from tui.escaping import escape_text
from tui.formatting import format_duration
from tui.progress import describe_session, describe_session_status
from tui.widgets.row_list import RowList
from tui.widgets.spans import Span

_TAGS_BY_DIRECTORY = {"demo": "  demo", "solvetop_examples": "  example"}


class SessionList(RowList):
    has_header = True
    empty_text = "No sessions yet. Press r or s for a demo, or n for a new run."

    def __init__(self) -> None:
        super().__init__("sessions")
        self._summaries: dict[int, SessionSummary] = {}
        self._keys_by_path: dict[str, int] = {}
        self.border_subtitle = "/ filter, d delete"

    @property
    def selected_path(self) -> Path | None:
        return None if self.selected_key is None else Path(self._summaries[self.selected_key].session)

    def show_sessions(self, summaries: list[SessionSummary]) -> None:
        """Running sessions come first. A session keeps its key, and so the cursor."""
        keys = [
            self._keys_by_path.setdefault(summary.session, len(self._keys_by_path)) for summary in summaries
        ]
        self._summaries = dict(zip(keys, summaries, strict=True))
        self.set_keys(sorted(self._summaries, key=lambda key: self._summaries[key].status != "running"))

    def refresh_running(self, summarise: Callable[[list[Path]], list[SessionSummary]]) -> None:
        running = [summary for summary in self._summaries.values() if summary.status == "running"]
        for summary in summarise([Path(summary.session) for summary in running]):
            self._summaries[self._keys_by_path[summary.session]] = summary
        if running:
            self.show_sessions(list(self._summaries.values()))

    def format_header(self) -> str:
        return f"{'started':<18}{'kind':<9}{'status':<12}{'time':>6}  instances"

    def format_row(self, key: int) -> list[Span]:
        summary = self._summaries[key]
        return [
            (escape_text(f"{summary.started[:16].replace('T', ' '):<18}{summary.kind:<9}"), ""),
            (
                f"{describe_session_status(summary):<12}",
                SUCCESS if summary.status == "finished" else HIGHLIGHT,
            ),
            (f"{format_duration(summary.wall_s):>6}  {escape_text(describe_session(summary))}", ""),
            (_TAGS_BY_DIRECTORY.get(Path(summary.session).parent.name, ""), MUTED),
        ]
