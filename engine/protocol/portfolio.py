"""The solvers of a race, as a job records them."""

import re
from collections.abc import Callable

from msgspec import Struct, field

from engine.protocol.values import Number, Sense

Parameter = str | int | float | bool
# `{{word}}` is a literal, and a shell's `${word}` is left alone.
_PLACEHOLDER = re.compile(r"\{(\{\w+\})\}|(?<!\$)\{(\w+)\}")


class SolverCommand(Struct, frozen=True, omit_defaults=True):
    """An external solver. docs/solvers.md describes the fields."""

    name: str = field(name="name")
    arguments: list[str] = field(name="arguments")
    """The program, with its full path, and its arguments with their placeholders still in them."""
    family: str = field(name="family")
    """The same for all the solvers of one grid."""
    preset: str = field(name="preset", default="none")
    parameters: dict[str, Parameter] = field(name="parameters", default={})
    env: dict[str, str] = field(name="env", default={})
    cwd: str | None = field(name="cwd", default=None)
    threads: int = field(name="threads", default=1)
    memory: int | None = field(name="memory", default=None)
    progress: str | None = field(name="progress", default=None)
    objective: str | None = field(name="objective", default=None)
    success: str | None = field(name="success", default=None)
    success_codes: list[int] | None = field(name="success_codes", default=None)
    formats: list[str] | None = field(name="formats", default=None)

    def uses_placeholder(self, name: str) -> bool:
        """A parameter of that name hides a built-in placeholder."""
        texts = (*self.arguments, *self.env.values())
        return name not in self.parameters and any(name in find_placeholders(text) for text in texts)


class Portfolio(Struct, frozen=True, omit_defaults=True):
    builtin: list[str] = field(name="builtin", default=[])
    """Names of built-in solvers, or of built-in portfolios."""
    commands: list[SolverCommand] = field(name="commands", default=[])
    features: list[str] = field(name="features", default=[])
    """A command that prints an instance's features."""
    directory: str | None = field(name="folder", default=None)
    """The working directory of that command."""
    goal: Sense = field(name="goal", default="minimise")
    """For instances that do not state their objective sense."""
    target: Number | None = field(name="target", default=None)


def find_placeholders(text: str) -> list[str]:
    return [match[2] for match in _PLACEHOLDER.finditer(text) if match[2]]


def fill_placeholders(text: str, get_value: Callable[[str], Parameter]) -> str:
    """Substitute in one pass, so that braces in a value are not expanded."""
    return _PLACEHOLDER.sub(lambda match: match[1] or format_parameter(get_value(match[2])), text)


def format_parameter(value: Parameter) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)
