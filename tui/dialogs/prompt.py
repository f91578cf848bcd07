"""A one-line text input."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.screen import ModalScreen
from textual.widgets import Input, Label


class PromptDialog(ModalScreen[str]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss", "Cancel")]

    def __init__(self, label: str, default: str) -> None:
        super().__init__()
        self._label, self._default = label, default

    def compose(self) -> ComposeResult:
        yield Vertical(Label(self._label), Input(self._default, compact=True), classes="dialog")

    def on_input_submitted(self, event: Input.Submitted) -> None:
        self.dismiss(event.value)
