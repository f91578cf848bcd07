"""Warnings in the corner of the app."""

from collections.abc import Iterator
from contextlib import contextmanager

from textual.widget import Widget

from engine.protocol.errors import InputError
from tui.escaping import escape_text


def show_warning(widget: Widget, text: str) -> None:
    widget.notify(escape_text(text), severity="warning", markup=False)


@contextmanager
def report_input_errors(widget: Widget) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        show_warning(widget, str(error))
