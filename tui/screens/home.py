"""The home screen: saved sessions, new runs and the demos."""

from functools import partial
from pathlib import Path
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.message import Message
from textual.screen import Screen
from textual.widgets import Footer, Static

from engine.app.connection import attach_run, start_run
from engine.app.demos import create_demo_job
from engine.protocol.errors import InputError
from engine.protocol.jobs import Job, JobKind
from engine.storage.directory import (
    delete_session,
    find_all_sessions,
    find_example_sessions,
    list_sessions,
)
from engine.storage.export import export_sessions
from engine.storage.locks import is_session_running
from tui.colours import MUTED
from tui.dialogs.confirm import ConfirmDialog
from tui.dialogs.new_run import NewRunDialog
from tui.dialogs.prompt import PromptDialog
from tui.escaping import escape_text
from tui.feeds import Feed, LiveFeed, ReplayFeed
from tui.job_descriptions import describe_previous_demos
from tui.notifications import report_input_errors, show_warning
from tui.screens.model_summary import ModelSummaryScreen
from tui.widgets.session_list import SessionList
from tui.widgets.spans import join_spans

_REFRESH_INTERVAL = 2.0


class HomeScreen(Screen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "open_session", "Open", tooltip="Attach to a running session, or replay another"),
        Binding("n", "open_new_run", "New"),
        Binding("r", "start_demo('race')", "Race demo"),
        Binding("s", "start_demo('solve')", "Search demo"),
        Binding("l", "show_models", "Models"),
        Binding(
            "e",
            "export_session",
            "Export",
            tooltip="Write the session's results as CSV, JSON or an ASlib scenario",
        ),
        Binding("d,delete", "delete_session", "Delete", show=False),
        Binding("q", "app.quit", "Quit"),
    ]

    class FeedSelected(Message):
        def __init__(self, feed: Feed, startup_message: str | None = None) -> None:
            super().__init__()
            self.feed, self.startup_message = feed, startup_message

    def __init__(self, session_directory: Path) -> None:
        super().__init__()
        self._session_directory, self._session_list = session_directory, SessionList()

    def compose(self) -> ComposeResult:
        yield Static(
            join_spans(
                [(" solvetop ", "bold reverse"), ("  " + escape_text(str(self._session_directory)), MUTED)]
            ),
            id="header",
        )
        yield self._session_list
        yield Footer(compact=True, show_command_palette=False)

    def on_mount(self) -> None:
        self.set_interval(_REFRESH_INTERVAL, self._refresh_running)

    def _refresh_running(self) -> None:
        if self.is_active:
            self._session_list.refresh_running(lambda paths: list_sessions(paths, lambda _: None))

    def on_screen_resume(self) -> None:
        self._reload_sessions()

    def _reload_sessions(self) -> None:
        paths = [*find_all_sessions(self._session_directory), *find_example_sessions()]
        self._session_list.show_sessions(list_sessions(paths, partial(show_warning, self)))

    def action_open_session(self) -> None:
        if path := self._session_list.selected_path:
            with report_input_errors(self):
                self.post_message(self.FeedSelected(self._open_feed(path)))

    def _open_feed(self, path: Path) -> Feed:
        """A run of another user or on another host can only be watched."""
        if is_session_running(path):
            with report_input_errors(self):
                return LiveFeed(attach_run(path))
        return ReplayFeed(path)

    def action_start_demo(self, kind: JobKind) -> None:
        job = create_demo_job(kind, sessions=self._session_directory)
        self._start_job(job, describe_previous_demos(job))

    def action_open_new_run(self) -> None:
        self.app.push_screen(NewRunDialog(self._session_directory), self._start_job)

    def action_show_models(self) -> None:
        self.app.push_screen(ModelSummaryScreen(self._session_directory))

    def action_delete_session(self) -> None:
        def delete_if_confirmed(is_confirmed: bool | None) -> None:
            if is_confirmed and path:
                with report_input_errors(self):
                    delete_session(path)
                self._reload_sessions()

        if path := self._session_list.selected_path:
            self.app.push_screen(
                ConfirmDialog(f"Delete {escape_text(path.stem)}?\nThe models will no longer learn from it."),
                delete_if_confirmed,
            )

    def action_export_session(self) -> None:
        def export_to_path(name: str | None) -> None:
            if name and path:
                output = Path(name).expanduser().absolute()
                with report_input_errors(self):
                    if output.exists():
                        raise InputError(f"{output} already exists")
                    export_sessions(
                        [path], {".csv": "csv", ".json": "json"}.get(output.suffix.lower(), "aslib"), output
                    )
                    self.notify(escape_text(f"Wrote {output}"), markup=False)

        if path := self._session_list.selected_path:
            self.app.push_screen(
                PromptDialog("Export to a .csv, a .json, or an ASlib directory", f"{path.stem}.csv"),
                export_to_path,
            )

    def _start_job(self, job: Job | None, startup_message: str | None = None) -> None:
        if job:
            self.post_message(self.FeedSelected(LiveFeed(start_run(job)), startup_message))
