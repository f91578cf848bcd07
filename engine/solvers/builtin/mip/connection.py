"""A MIP solver's messages to and from its race, in terms of the linear model's columns."""

import math
import time
from typing import Any

import numpy as np

from engine.problems.linear import LinearModel
from engine.protocol.enums import Status
from engine.solvers.base import SolverContext, SolverMessage

_BOUND_INTERVAL = 0.1
_BOUND_ROUNDING = 1e-6


class RaceConnection:
    """With an integer objective it claims no optimum: the race ends when its bound meets a checked cost."""

    def __init__(self, context: SolverContext) -> None:
        model = context.problem.get_linear_model()
        assert model
        self.model: LinearModel = model
        self._context, self._next_bound_time = context, 0.0

    def receive_solution(self) -> Any:
        """Return the column values of another solver's better solution, or None."""
        shared = self._context.receive()
        return self._context.problem.encode_columns(shared.solution, self.model) if shared else None

    def send_solution(self, values: Any) -> None:
        self._context.send(SolverMessage(solution=self._context.problem.decode_columns(np.asarray(values))))

    def send_bound(self, bound: float, is_final: bool = False) -> None:
        if abs(bound) < 1e20 and (is_final or time.process_time() >= self._next_bound_time):
            self._next_bound_time = time.process_time() + _BOUND_INTERVAL
            if self.model.has_integer_objective:
                bound = math.ceil(bound - _BOUND_ROUNDING * (1 + abs(bound)))
            self._context.send(SolverMessage(bound=bound))

    def send_status(self, status: Status | None) -> None:
        if not (status is Status.OPTIMAL and self.model.has_integer_objective):
            self._context.send(SolverMessage(status=status))
