"""The placeholders `{incumbent}` and `{objective}`, which give a command the other solvers' best solution."""

import math

from engine.problems.registry import get_kind_of_format
from engine.protocol.enums import Status
from engine.protocol.events.race import Result
from engine.protocol.portfolio import Parameter, SolverCommand, find_placeholders
from engine.protocol.values import Number, get_sign
from engine.solvers.base import SolverContext


class IncumbentFile:
    """In the format of `--output`. It is empty until there is a solution, and is replaced atomically."""

    def __init__(self, command: SolverCommand, context: SolverContext) -> None:
        self._command, self._context = command, context
        self._path = context.log_path.with_suffix(".incumbent.sol")
        self._is_used, self._uses_objective = map(command.uses_placeholder, ("incumbent", "objective"))
        self._objective: Number | None = None
        if self._is_used or self._uses_objective:
            self._path.write_text("")
            self._receive()

    def update(self) -> None:
        if self._is_used:
            self._receive()

    def select_arguments(self) -> list[str]:
        """Leave out an option such as `-ub={objective}` while there is no objective."""
        return [
            argument
            for argument in self._command.arguments
            if not (self._uses_objective and self._objective is None)
            or not (argument.startswith("-") and "objective" in find_placeholders(argument))
        ]

    def get_placeholder_values(self) -> dict[str, Parameter]:
        worst = get_sign(self._context.problem.sense or self._context.goal) * math.inf
        return {
            "incumbent": str(self._path),
            "objective": worst if self._objective is None else self._objective,
        }

    def _receive(self) -> None:
        if shared := self._context.receive():
            self._objective = shared.objective
            result = Result("", Status.FEASIBLE, objective=shared.objective, solution=shared.solution)
            temporary_path = self._path.with_suffix(".tmp")
            temporary_path.write_text(get_kind_of_format(self._context.problem.format).format_result(result))
            temporary_path.replace(self._path)
