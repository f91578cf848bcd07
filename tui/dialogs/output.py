"""Text that is polled periodically, such as a solver's output. It is never parsed as markup."""

from collections.abc import Callable
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import Static

from tui.escaping import escape_text

_MAX_LINE_LENGTH = 500


class OutputDialog(ModalScreen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,q,o", "dismiss", "Close")]

    def __init__(self, title: str, read_text: Callable[[], str]) -> None:
        super().__init__()
        self._title, self._read_text, self._text = title, read_text, Static(markup=False)

    def compose(self) -> ComposeResult:
        with VerticalScroll(classes="dialog") as dialog:
            dialog.border_title, dialog.border_subtitle = Content(escape_text(self._title)), "Esc closes"
            yield self._text

    def on_mount(self) -> None:
        self._update_text()
        self.set_timer(0.15, self._update_text)
        self.set_interval(1.0, self._update_text)

    def _update_text(self) -> None:
        lines = [escape_text(line.expandtabs()[:_MAX_LINE_LENGTH]) for line in self._read_text().splitlines()]
        self._text.update(Content("\n".join(lines) or "No output."))
        # Anchor only on overflow, since anchoring bottom-aligns a text that is shorter than the view.
        if not (scroll := self.query_one(VerticalScroll)).is_anchored and len(lines) > scroll.size.height > 0:
            scroll.anchor()
