"""The standard streams: results go to stdout, and progress and prompts to stderr."""

import os
import sys
from contextlib import suppress

import click
import msgspec

from engine.protocol.errors import InputError, RunError
from tui.escaping import escape_lines, escape_text


def print_stderr(text: str) -> None:
    with suppress(OSError):
        print(escape_lines(text), file=sys.stderr, flush=True)


def write_stdout(text: str | bytes) -> None:
    try:
        sys.stdout.buffer.write(
            text if isinstance(text, bytes) else text.encode(sys.stdout.encoding, "backslashreplace")
        )
        sys.stdout.flush()
    except OSError as error:
        # Redirect stdout, or the interpreter's flush at exit would fail again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise RunError(f"cannot write to standard output: {error.strerror}") from error


def print_line(text: str) -> None:
    write_stdout(escape_text(text) + "\n")


def print_json(value: object, **extra_fields: object) -> None:
    write_stdout(msgspec.json.encode(msgspec.to_builtins(value) | extra_fields) + b"\n")


def require_confirmation(details: str, question: str) -> None:
    """Print `details`, and exit with status 1 unless the user confirms `question`."""
    print_stderr(details)
    if not sys.stdin.isatty():
        raise InputError("standard input is not a terminal; pass --yes to confirm")
    if not click.confirm(question, err=True):
        sys.exit(1)
