"""The keys that manage a live batch: its queue, its solvers and its cores."""

import os
import shlex
from collections.abc import Callable, Sequence
from glob import glob
from typing import ClassVar

from textual.binding import Binding, BindingType

from engine.app.additions import create_add_commands
from engine.protocol.commands import Command, MoveInstance, RetryInstance, SetCores
from engine.protocol.errors import InputError
from engine.protocol.values import parse_number
from engine.state import RaceState
from tui.dialogs.prompt import PromptDialog
from tui.notifications import report_input_errors
from tui.screens.run import RunScreen
from tui.widgets.instance_list import InstanceList

BATCH_ACTIONS = ("add_instances", "add_solver", "move_instance", "retry_instance", "set_cores")


class BatchScreen(RunScreen):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("A", "add_instances", "Add instances", show=False),
        Binding("S", "add_solver", "Add a solver", show=False),
        Binding("C", "set_cores", "Change the number of cores", show=False),
        Binding("f", "move_instance(True)", "Move the instance to the front", show=False),
        Binding("b", "move_instance(False)", "Move the instance to the back", show=False),
        Binding("r", "retry_instance", "Retry the instance with a longer timeout", show=False),
    ]

    @property
    def state(self) -> RaceState:
        assert isinstance(self.feed.state, RaceState)
        return self.feed.state

    def action_add_instances(self) -> None:
        self._prompt_for_commands(
            "Add files, directories or patterns",
            "",
            lambda text: create_add_commands(self.state.job, paths=_split_paths(text)),
        )

    def action_add_solver(self) -> None:
        self._prompt_for_commands(
            "Add a solver, as in: PROGRAM {instance}",
            "",
            lambda text: create_add_commands(self.state.job, command_lines=[text]),
        )

    def action_set_cores(self) -> None:
        def create_commands(text: str) -> list[Command]:
            if not isinstance(count := parse_number(text), int):
                raise InputError(f"{text}: give a whole number of cores")
            return [SetCores(count)]

        self._prompt_for_commands("Number of cores", str(len(self.state.cores)), create_commands)

    def action_move_instance(self, is_to_front: bool) -> None:
        if (index := self.query_one(InstanceList).selected_key) is not None:
            self.send_command(MoveInstance(index, is_to_front))

    def action_retry_instance(self) -> None:
        def create_commands(text: str) -> list[Command]:
            if (seconds := parse_number(text)) is None:
                raise InputError(f"{text}: give a number of seconds")
            assert index is not None
            return [RetryInstance(index, seconds)]

        index, state = self.query_one(InstanceList).selected_key, self.state
        if index is None or not state.job:
            return
        if index in state.results and (timeout := state.timeouts.get(index, state.job.timeout)):
            self._prompt_for_commands(
                "Retry with this timeout, in seconds", f"{2 * timeout:g}", create_commands
            )
        else:
            self.send_command(RetryInstance(index))

    def _prompt_for_commands(
        self, label: str, default: str, create_commands: Callable[[str], Sequence[Command]]
    ) -> None:
        def send_commands(text: str | None) -> None:
            with report_input_errors(self):
                commands = create_commands(text.strip()) if text and text.strip() else ()
                if commands and not self.is_live:
                    raise InputError("the run has ended")
                for command in commands:
                    self.send_command(command)

        self.app.push_screen(PromptDialog(label, default), send_commands)


def _split_paths(text: str) -> list[str]:
    """Split and expand `text` as a shell would, unless all of it names a file."""
    try:
        words = [text] if os.path.lexists(text) else shlex.split(text)
    except ValueError as error:
        raise InputError(f"{text}: {str(error).lower()}") from error
    patterns = map(os.path.expanduser, words)
    return [path for pattern in patterns for path in sorted(glob(pattern)) or [pattern]]  # noqa: PTH207
