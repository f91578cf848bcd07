"""Answer set programs, as source or ground. A solution is a list of atoms."""

from pathlib import Path

from engine.problems.base import Problem, ProblemKind, ReadOptions, find_number_after
from engine.problems.file_problem import FileProblem, prepare_plain_file
from engine.problems.files import get_suffix
from engine.protocol.enums import Status
from engine.protocol.events.race import Result
from engine.protocol.values import Number, format_number

_STATUS_LINES = {
    Status.SAT: "SATISFIABLE",
    Status.FEASIBLE: "SATISFIABLE",
    Status.UNSAT: "UNSATISFIABLE",
    Status.OPTIMAL: "OPTIMUM FOUND",
}


class AspProblem(FileProblem):
    kind = "asp"


class AspKind(ProblemKind):
    name = "asp"
    formats = {"asp": (".asp", ".lp"), "aspif": (".aspif", ".smodels")}
    output_convention = "asp"

    def read(self, path: Path, format_name: str, options: ReadOptions) -> Problem:
        """The grounder turns #maximize into minimisation, so the sense is fixed."""
        path = prepare_plain_file(path, get_suffix(path), options)
        return AspProblem(path=path, format=format_name, sense="minimise", byte_count=path.stat().st_size)

    def format_result(self, result: Result) -> str:
        lines = [] if result.solution is None else ["Answer: 1", " ".join(map(str, result.solution))]
        if result.objective is not None:
            lines.append(f"Optimization: {format_number(result.objective)}")
        return "\n".join([*lines, _STATUS_LINES.get(result.status, f"% {result.status}")]) + "\n"

    def read_saved_objective(self, solution_path: Path, instance: str) -> Number | None:
        return find_number_after("Optimization: ", solution_path)
