"""The form for a new run, opened from the home screen."""

from collections.abc import Iterable
from pathlib import Path
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Grid, Horizontal, Vertical
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import Button, DirectoryTree, Input, Label, Static

from engine.app.job_selection import create_job_for_path
from engine.protocol.errors import InputError
from engine.protocol.jobs import Job
from tui.escaping import escape_text


class FilePicker(DirectoryTree):
    ICON_FILE, ICON_NODE, ICON_NODE_EXPANDED = "  ", "▸ ", "▾ "

    def filter_paths(self, paths: Iterable[Path]) -> Iterable[Path]:
        return [path for path in paths if not path.name.startswith(".")]

    def process_label(self, label: str | Text) -> Text:
        return Text(escape_text(str(label)))


class NewRunDialog(ModalScreen[Job]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "dismiss", "Cancel"),
        Binding("backspace", "open_parent", "Parent directory"),
    ]

    def __init__(self, session_directory: Path) -> None:
        super().__init__()
        self._session_directory = session_directory
        self._path_input = Input(placeholder="a file or directory, or trap:4x12", compact=True)
        self._solver_input = Input(placeholder="optional: cadical {instance}", compact=True)
        self._portfolio_input = Input(placeholder="optional: ga, or FILE.toml", compact=True)
        self._timeout_input = Input(placeholder="optional: seconds per instance", type="number", compact=True)

    def compose(self) -> ComposeResult:
        fields = {
            "instances": self._path_input,
            "solver": self._solver_input,
            "portfolio": self._portfolio_input,
            "timeout": self._timeout_input,
        }
        with Vertical(classes="dialog") as dialog:
            dialog.border_title, dialog.border_subtitle = (
                "new run",
                "Enter select, Backspace parent, Tab next field, Esc close",
            )
            yield FilePicker(Path.cwd())
            yield Grid(*(widget for name, field in fields.items() for widget in (Label(name), field)))
            yield Static(id="error")
            yield Horizontal(Button("Start", "primary", compact=True))

    def action_open_parent(self) -> None:
        picker = self.query_one(FilePicker)
        picker.path = Path(picker.path).parent

    def on_directory_tree_directory_selected(self, event: DirectoryTree.DirectorySelected) -> None:
        self._path_input.value = str(event.path)

    def on_directory_tree_file_selected(self, event: DirectoryTree.FileSelected) -> None:
        self._path_input.value = str(event.path)
        self._path_input.focus()

    def on_input_submitted(self) -> None:
        self.on_button_pressed()

    def on_button_pressed(self) -> None:
        try:
            self.dismiss(self._create_job())
        except InputError as error:
            self.query_one("#error", Static).update(Content(escape_text(str(error))))

    def _create_job(self) -> Job:
        if not (path := self._path_input.value.strip()):
            raise InputError("Select a file or a directory first.")
        try:
            timeout = float(self._timeout_input.value) if self._timeout_input.value else None
        except ValueError as error:
            raise InputError("The timeout must be a number of seconds.") from error
        solver, portfolio = (
            self._solver_input.value.strip() or None,
            self._portfolio_input.value.strip() or None,
        )
        return create_job_for_path(
            Path(path).expanduser(), solver, portfolio, self._session_directory, timeout
        )
