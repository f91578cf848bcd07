"""A problem kind and a solver that the engine does not know: find a real square root of each named number."""

import math
from dataclasses import dataclass

from engine.problems.base import CheckedSolution, InvalidSolution, Problem, ProblemKind
from engine.problems.registry import register_kind
from engine.protocol.enums import Status
from engine.solvers.base import Solver, SolverMessage
from engine.solvers.registry import register_solver


@dataclass
class RootsProblem(Problem):
    """The objective is the sum of the roots, which the negative ones minimise."""

    kind = format = "roots"
    solution_type = dict
    description = "square roots"
    has_objective = is_checkable = True
    sense = "minimise"

    squares: dict

    def compute_features(self):
        return {"count": len(self.squares)}

    def prepare_file(self, directory, stem, dialect=""):
        (path := directory / f"{stem}.roots").write_text(
            "".join(f"{name} {square}\n" for name, square in self.squares.items())
        )
        return path

    def check_solution(self, solution):
        for name, square in self.squares.items():
            if not math.isclose(solution.get(name, 0) ** 2, square):
                raise InvalidSolution(f"{name} is not a root of {square}")
        return CheckedSolution(solution, sum(solution.values()))


class RootsKind(ProblemKind):
    name = "roots"
    formats = {"roots": (".roots",)}

    def read(self, path, format_name, options):
        return RootsProblem(
            {name: float(square) for name, square in map(str.split, path.read_text().splitlines())}
        )

    def format_result(self, result):
        return "".join(f"{name} = {root}\n" for name, root in result.solution.items())


def solve_exactly(context):
    roots = {name: -math.sqrt(square) for name, square in context.problem.squares.items()}
    context.send(SolverMessage(solution=roots, status=Status.OPTIMAL))


def solve_wrongly(context):
    context.send(SolverMessage(solution=dict.fromkeys(context.problem.squares, -99.0), status=Status.OPTIMAL))


register_kind(RootsKind())
register_solver(Solver("exact", "math.sqrt", solve_exactly, "exact", ("roots",)))
register_solver(Solver("wrong", "a constant", solve_wrongly, "wrong", ("roots",)), is_default=False)
