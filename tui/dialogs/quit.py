"""The choice between stopping a live run and leaving it going."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.screen import ModalScreen
from textual.widgets import Button, Label


class QuitDialog(ModalScreen[str]):
    """Its result is "stop", "detach" or "cancel"."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("y", "dismiss('stop')", "Stop"),
        Binding("d", "dismiss('detach')", "Detach"),
        Binding("q", "choose_default", "Quit"),
        Binding("n,escape", "dismiss('cancel')", "Cancel"),
    ]

    def __init__(self, is_owner: bool) -> None:
        """The default stops a run that this app started, and detaches from any other."""
        super().__init__()
        self._default = "stop" if is_owner else "detach"

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog"):
            yield Label("Stop this run? The results so far are saved.")
            yield Label("A detached run goes on; `solvetop attach` returns to it.")
            yield Horizontal(
                Button("Stop (y)", "error", id="stop", compact=True),
                Button("Detach (d)", "primary", id="detach", compact=True),
                Button("Cancel (n)", id="cancel", compact=True),
            )

    def on_mount(self) -> None:
        self.query_one(f"#{self._default}").focus()

    def action_choose_default(self) -> None:
        self.dismiss(self._default)

    def on_button_pressed(self, event: Button.Pressed) -> None:
        self.dismiss(event.button.id)
