"""Compares answers with the expected ones, and the answers of separate runs with each other.

Objectives are compared as costs, which are minimised. Only a checked solution refutes another run.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from engine.protocol.enums import Status
from engine.protocol.events.bench import BenchSolver, Cell, CellMeasured
from engine.protocol.events.race import Result
from engine.protocol.jobs import ExpectedAnswer
from engine.protocol.values import Number, format_number, get_sign

_UNKNOWN_COST = 1e300
"""Of a solution without an objective, which contradicts only a claim that there is none."""


class Conflict(NamedTuple):
    """The wrong and the contradictory answers for one instance."""

    description: str
    wrong: dict[Cell, str]
    """Why each wrong answer is wrong."""
    disputed: list[Cell]
    """Answers that contradict each other, of which none is known to be wrong."""


def check_expected_answer(answer: Result | CellMeasured, expected: ExpectedAnswer | None) -> str | None:
    """Return why `answer` contradicts `expected`, if it does."""
    if expected is None:
        return None
    if expected.status is Status.UNSAT:
        is_wrong = _get_upper_bound(answer) < math.inf
    elif expected.status is Status.UNBOUNDED:
        is_wrong = answer.status in (Status.UNSAT, Status.OPTIMAL)
    elif expected.objective is None or answer.status is Status.UNSAT:
        is_wrong = answer.status is Status.UNSAT
    else:
        cost = get_sign(answer.sense or "minimise") * expected.objective
        is_too_good = _get_upper_bound(answer) - cost < -(answer.tolerance + expected.rounding_error)
        is_wrong = _get_lower_bound(answer) - cost > expected.rounding_error
        is_wrong |= is_too_good and expected.is_proved
    if not is_wrong:
        return None
    value = expected.status if expected.objective is None else format_number(expected.objective)
    return f"it answered {_describe_answer(answer)}, but {value} is expected"


def find_conflicts(runs: Iterable[CellMeasured], solvers: Sequence[BenchSolver]) -> dict[int, Conflict]:
    """Return the conflicts by instance index."""
    runs_by_instance = defaultdict(list)
    for run in runs:
        runs_by_instance[run.cell.instance].append(run)
    return {
        instance: conflict
        for instance, instance_runs in sorted(runs_by_instance.items())
        if (conflict := find_conflict(instance_runs, solvers))
    }


def find_conflict(runs: Sequence[CellMeasured], solvers: Sequence[BenchSolver]) -> Conflict | None:
    """`runs` are those of one instance."""

    def describe_run(run: CellMeasured) -> str:
        return f"{solvers[run.cell.solver].name} answered {_describe_answer(run)}"

    wrong = {run.cell: run.wrong for run in runs if run.wrong}
    trusted = [run for run in runs if not run.wrong] if wrong else runs
    disputed = _find_contradictory_runs(trusted)
    if witness := min((run for run in disputed if run.verified), key=_get_upper_bound, default=None):
        for run in disputed:
            if _get_lower_bound(run) > _get_upper_bound(witness):
                wrong[run.cell] = f"it answered {_describe_answer(run)}, but {describe_run(witness)}"
        disputed = _find_contradictory_runs([run for run in trusted if run.cell not in wrong])
    sentences = list(
        dict.fromkeys(f"{solvers[cell.solver].name} is wrong: {cause}" for cell, cause in wrong.items())
    )
    if disputed:
        sentences.append(f"solvers disagree: {', '.join(dict.fromkeys(map(describe_run, disputed)))}")
    return Conflict("; ".join(sentences), wrong, [run.cell for run in disputed]) if sentences else None


def _find_contradictory_runs(runs: Sequence[CellMeasured]) -> list[CellMeasured]:
    if len({run.signature for run in runs if run.signature}) > 1:
        return [run for run in runs if run.signature]
    upper_bounds, lower_bounds = list(map(_get_upper_bound, runs)), list(map(_get_lower_bound, runs))
    min_upper, max_lower = min(upper_bounds, default=math.inf), max(lower_bounds, default=-math.inf)
    if max_lower <= min_upper:
        return []
    return [
        run
        for run, upper, lower in zip(runs, upper_bounds, lower_bounds, strict=True)
        if lower > min_upper or upper < max_lower
    ]


def _get_upper_bound(answer: Result | CellMeasured) -> Number:
    """Return the cost of the solution that `answer` claims, or inf."""
    if answer.objective is not None:
        return get_sign(answer.sense or "minimise") * answer.objective
    return _UPPER_BOUNDS.get(answer.status, math.inf)


def _get_lower_bound(answer: Result | CellMeasured) -> Number:
    """Return the cost below which `answer` claims that there is no solution."""
    if answer.objective is not None and answer.status is Status.OPTIMAL:
        return _get_upper_bound(answer) - answer.tolerance
    return _LOWER_BOUNDS.get(answer.status, -math.inf)


_UPPER_BOUNDS = {Status.SAT: _UNKNOWN_COST, Status.OPTIMAL: _UNKNOWN_COST, Status.UNBOUNDED: -math.inf}
_LOWER_BOUNDS = {Status.UNSAT: math.inf}


def _describe_answer(answer: Result | CellMeasured) -> str:
    objective = "" if answer.objective is None else f" {format_number(answer.objective)}"
    return f"{answer.signature or answer.status}{objective}" + (" (checked)" if answer.verified else "")
