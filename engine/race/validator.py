"""Decides whether solvers' claims about one instance stand. What can be checked is checked first.

Objectives are compared as costs, which are minimised. Only a checked solution can refute a claim.
"""

import math
from dataclasses import dataclass, field

from engine.problems.base import InvalidSolution, Problem
from engine.protocol.enums import Status
from engine.protocol.events.race import InstanceBounds, Result
from engine.protocol.values import Number, Sense, Solution, format_number, get_sign
from engine.solvers.base import SolverMessage

INFEASIBLE_COST = 1e300
"""The lower bound that a claim of unsatisfiability amounts to."""


@dataclass(frozen=True)
class Candidate:
    """A solution, or an objective that came without one."""

    solver: str
    objective: Number | None
    solution: Solution | None = None
    is_checked: bool = False


@dataclass(frozen=True)
class Answer:
    solver: str
    status: Status
    objective: Number | None = None
    signature: str = ""

    def __str__(self) -> str:
        value = self.signature or ("" if self.objective is None else format_number(self.objective))
        return f"{self.solver} answered {self.status}" + (f" ({value})" if value else "")


@dataclass(frozen=True)
class Verdict:
    status: Status
    winner: str | None = None
    candidate: Candidate | None = None
    confirmed_by: str | None = None
    reason: str | None = None


@dataclass
class _SolverReports:
    last_objective: Number | None = None
    last_solution: Candidate | None = None
    best: Candidate | None = None
    bound: Number | None = None


@dataclass
class ResultValidator:
    problem: Problem
    goal: Sense = "minimise"
    target: Number | None = None
    needs_confirmation: bool = False
    known_cost: Number = math.inf
    """The least cost of a solution that an earlier race checked."""
    shares_solutions: bool = True
    """Whether one solver's bound may prove the solution of another."""
    rejections: dict[str, str] = field(default_factory=dict, init=False)
    """By solver, why its output no longer counts."""
    answers: dict[str, Answer] = field(default_factory=dict, init=False)
    """By solver, the claims that nothing has refuted."""

    def __post_init__(self) -> None:
        self.sense = self.problem.sense or self.goal
        self.sign = get_sign(self.sense)
        self._reports: dict[str, _SolverReports] = {}
        self._best_checked: Candidate | None = None
        self._saved: Candidate | None = None
        self._saved_bound: Number | None = None

    def restore(self, saved: Result) -> None:
        """Start from the result of an earlier attempt. Its solution is checked again."""
        solver, solution = saved.winner or "", saved.solution
        self._saved_bound = saved.bound
        if not (
            self.problem.is_checkable
            and solution is not None
            and isinstance(solution, self.problem.solution_type)
        ):
            self._saved = Candidate(solver, saved.objective, solution) if saved.winner else None
            return
        try:
            self._best_checked = self._check(solver, solution)
        except InvalidSolution:
            self._saved_bound = None

    def submit(self, solver: str, message: SolverMessage) -> Verdict | None:
        """Take one message, and return the verdict if the instance is now decided."""
        if solver not in self.rejections and solver not in self.answers:
            reports = self._reports.setdefault(solver, _SolverReports())
            try:
                self._record_values(solver, reports, message)
            except InvalidSolution as error:
                self.rejections[solver] = f"its solution is invalid: {error}"
            else:
                self._record_answer(solver, reports, message)
        self._answer_by_bounds()
        self._reject_refuted_answers()
        return self._decide()

    def get_incumbent(self) -> Candidate | None:
        """Return the best checked solution or, failing that, the best that a solver has reported."""
        if self._best_checked:
            return self._best_checked
        candidates = [self._saved, *(reports.best for reports in self._get_trusted_reports())]
        return min(
            (candidate for candidate in candidates if candidate and candidate.objective is not None),
            key=lambda candidate: (self._get_cost(candidate), candidate.solution is None),
            default=None,
        )

    def get_best_objective(self, solver: str) -> Number | None:
        """Return the best objective of `solver`, for its learning curve."""
        reports = self._reports.get(solver) or _SolverReports()
        objectives = [reports.last_objective, reports.best.objective if reports.best else None]
        return min(
            (value for value in objectives if value is not None),
            key=lambda value: self.sign * value,
            default=None,
        )

    def get_bound(self) -> Number | None:
        """Return the best dual bound that the incumbent does not contradict."""
        bounds = [self._saved_bound, *(reports.bound for reports in self._get_trusted_reports())]
        for answer in self.answers.values():
            own_bound = self._reports[answer.solver].bound
            if answer.status is Status.OPTIMAL and not self._is_within_gap(own_bound, answer.objective):
                bounds.append(answer.objective)
        limit = self._get_cost(self.get_incumbent())
        costs = [self.sign * bound for bound in bounds if bound is not None]
        costs = [min(cost, limit) for cost in costs if not self._is_below(limit, cost)]
        return self.sign * max(costs) if costs else None

    def get_instance_bounds(self, digest: str, verdict: Verdict) -> InstanceBounds:
        claimed: Number | None = INFEASIBLE_COST if verdict.status is Status.UNSAT else None
        if verdict.status is Status.OPTIMAL and (cost := self._get_cost(verdict.candidate)) < math.inf:
            claimed = cost - self.problem.get_tolerance(cost)
        return InstanceBounds(
            digest, self._get_cost(self._best_checked) if self._best_checked else None, claimed
        )

    def _get_trusted_reports(self) -> list[_SolverReports]:
        return [reports for solver, reports in self._reports.items() if solver not in self.rejections]

    def _get_cost(self, candidate: Candidate | None) -> Number:
        return self.sign * (candidate.objective or 0) if candidate else math.inf

    def _is_below(self, cost: Number, other: Number) -> bool:
        return cost < other - self.problem.get_tolerance(other)

    def _check(self, solver: str, solution: Solution) -> Candidate:
        solution, objective = self.problem.check_solution(solution)
        return Candidate(solver, objective, solution, is_checked=True)

    def _record_values(self, solver: str, reports: _SolverReports, message: SolverMessage) -> None:
        problem, candidate = self.problem, None
        is_decision = problem.has_objective is False
        objective = message.objective if problem.uses_reported_objective and not is_decision else None
        if objective is not None:
            reports.last_objective, candidate = objective, Candidate(solver, objective)
        if message.bound is not None and not is_decision:
            reports.bound = message.bound
        if message.solution is not None and isinstance(message.solution, problem.solution_type):
            reports.last_solution = candidate = Candidate(
                solver, objective, message.solution, message.is_checked
            )
            if problem.is_checkable:
                try:
                    reports.last_solution = candidate = self._check(solver, message.solution)
                except InvalidSolution:
                    # Before its answer, a solver of a decision problem may show infeasible assignments.
                    if not is_decision:
                        raise
        last = reports.last_solution
        claims_solution = is_decision and message.status not in (None, Status.UNSAT)
        if claims_solution and problem.is_checkable and last and not last.is_checked:
            self._check(solver, last.solution or [])
        if candidate and (candidate.objective is not None or candidate.is_checked):
            self._keep_if_better(reports, candidate)

    def _keep_if_better(self, reports: _SolverReports, candidate: Candidate) -> None:
        """A complete solution outranks an objective whose solution may never come."""

        def get_rank(item: Candidate) -> tuple[bool, Number]:
            return item.solution is None, self._get_cost(item)

        if reports.best is None or get_rank(candidate) <= get_rank(reports.best):
            reports.best = candidate
        if candidate.is_checked and self._get_cost(candidate) < self._get_cost(self._best_checked):
            self._best_checked = candidate

    def _record_answer(self, solver: str, reports: _SolverReports, message: SolverMessage) -> None:
        status, objective, problem = message.status, reports.last_objective, self.problem
        if objective is None and reports.last_solution:
            objective = reports.last_solution.objective
        if problem.has_objective is False:
            status = Status.SAT if status is Status.OPTIMAL else status
        elif status is Status.SAT and (problem.has_objective or objective is not None):
            status = None
        elif status is Status.OPTIMAL and objective is None and problem.is_checkable:
            self.rejections[solver] = "it claimed an optimum, and gave neither a solution nor an objective"
            return
        best = reports.best
        is_final = best and not best.is_checked and (best.solution is not None or message.ended)
        if status is None and best and is_final and self._meets_target(best):
            status, objective = Status.SOLVED, best.objective
        if status:
            has_value = status in (Status.OPTIMAL, Status.SOLVED)
            self.answers[solver] = Answer(solver, status, objective if has_value else None, message.signature)

    def _answer_by_bounds(self) -> None:
        """A solver whose bound meets any solver's checked solution has proved that solution optimal."""
        if not (checked := self._best_checked) or checked.objective is None:
            return
        for solver, reports in self._reports.items():
            has_solution = self.shares_solutions or self.get_best_objective(solver) == checked.objective
            if (
                solver not in self.rejections
                and has_solution
                and self._is_within_gap(reports.bound, checked.objective)
            ):
                self.answers.setdefault(solver, Answer(solver, Status.OPTIMAL, checked.objective))

    def _is_within_gap(self, bound: Number | None, objective: Number | None) -> bool:
        if bound is None or objective is None:
            return False
        return abs(bound - objective) <= self.problem.get_gap_tolerance(objective)

    def _meets_target(self, candidate: Candidate) -> bool:
        if self.target is None or candidate.objective is None:
            return False
        return self._get_cost(candidate) <= self.sign * self.target

    def _reject_refuted_answers(self) -> None:
        best_cost = min(self.known_cost, self._get_cost(self._best_checked))
        finder = (
            self._best_checked.solver
            if self._best_checked and best_cost < self.known_cost
            else "an earlier race"
        )
        for answer in list(self.answers.values()):
            if answer.status is Status.UNSAT and best_cost < math.inf:
                cause = f"it answered unsat, but {finder} found a solution"
            elif answer.status is Status.OPTIMAL and self._is_below(
                best_cost, self.sign * (answer.objective or 0)
            ):
                cause = (
                    f"it answered optimal at {answer.objective}, but {finder} found {self.sign * best_cost}"
                )
            else:
                continue
            self.rejections[answer.solver] = cause
            del self.answers[answer.solver]

    def _decide(self) -> Verdict | None:
        checked, answers = self._best_checked, list(self.answers.values())
        if checked and self.problem.has_objective is False:
            return Verdict(self.problem.feasible_status, checked.solver, checked)
        if self.needs_confirmation and len(answers) > 1 and not self._agree(answers[0], answers[-1]):
            return Verdict(Status.ERROR, reason=f"solvers disagree: {answers[0]}, and {answers[-1]}")
        if len(answers) > self.needs_confirmation:
            for answer in filter(self._has_witness, answers):
                other = next((other.solver for other in answers if other is not answer), None)
                confirmed_by = other if self.needs_confirmation else None
                return Verdict(answer.status, answer.solver, self._get_witness(answer), confirmed_by)
        if checked and self._meets_target(checked):
            return Verdict(Status.SOLVED, checked.solver, checked)
        return None

    def _agree(self, first: Answer, second: Answer) -> bool:
        if first.signature != second.signature:
            return False
        if Status.SOLVED in (first.status, second.status):
            return Status.UNSAT not in (first.status, second.status)
        if first.objective is None or second.objective is None:
            return first.status is second.status
        low, high = sorted((first.objective, second.objective))
        return not self._is_below(low, high)

    def _has_witness(self, answer: Answer) -> bool:
        """An optimum below every checked solution is only a bound, until a solution attains it."""
        if not self._best_checked or answer.objective is None:
            return True
        if answer.status is Status.SOLVED:
            return self.target is None or self._meets_target(self._best_checked)
        return not self._is_below(self.sign * answer.objective, self._get_cost(self._best_checked))

    def _get_witness(self, answer: Answer) -> Candidate | None:
        if answer.status in (Status.UNSAT, Status.UNBOUNDED) and self.problem.query_count is None:
            return None
        if self._best_checked:
            return self._best_checked
        reports = self._reports[answer.solver]
        for candidate in (reports.last_solution, reports.best):
            if candidate and candidate.objective == answer.objective:
                return candidate
        return Candidate(answer.solver, answer.objective)
