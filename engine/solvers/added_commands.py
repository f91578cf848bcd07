"""External solvers that join a portfolio after its run has started."""

from collections.abc import Iterable, Sequence
from itertools import count

from msgspec.structs import replace

from engine.protocol.errors import InputError, make_unknown_name_error
from engine.protocol.portfolio import SolverCommand
from engine.solvers.external.presets import PRESETS


def rename_commands(commands: Sequence[SolverCommand], used_names: Iterable[str]) -> list[SolverCommand]:
    """Append a number to each name that is in `used_names`."""
    names, renamed = set(used_names), []
    for command in commands:
        candidates = (command.name if number == 1 else f"{command.name} #{number}" for number in count(1))
        names.add(name := next(candidate for candidate in candidates if candidate not in names))
        renamed.append(replace(command, name=name))
    return renamed


def check_command(command: SolverCommand) -> None:
    """Raise InputError for what would fail in the engine, and not only in the solver's own process."""
    if not (command.name and command.arguments):
        raise InputError("a solver needs a name and a program")
    if command.preset not in PRESETS:
        raise make_unknown_name_error("unknown preset", command.preset, PRESETS)
    if command.threads < 1:
        raise InputError(f"{command.name}: threads must be at least 1")
