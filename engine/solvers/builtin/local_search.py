"""WalkSAT (Selman, Kautz and Cohen) and probSAT (Balint and Schöning).

Both flip a variable of a random unsatisfied clause, selected by its break count: the number of
clauses that only this variable satisfies. Neither can prove that a formula is unsatisfiable.
"""

from typing import NamedTuple

import numpy as np

from engine.jit.arrays import Array
from engine.jit.compilation import inline_kernel, kernel
from engine.jit.rng import create_rng_state, draw_below, draw_fraction
from engine.problems.sat.formula import Cnf
from engine.protocol.enums import Status
from engine.solvers.base import ProgressThrottle, Send, SolverContext, SolverMessage

_MAX_BREAK = 63
_CLAUSE = np.dtype([("true_count", np.uint32), ("critical_variable", np.uint32), ("position", np.uint32)])


class _Formula(NamedTuple):
    """A literal is 2 * variable, plus 1 if negated. No clause has a variable twice."""

    literals: Array
    starts: Array
    occurrences: Array
    """Clauses, grouped by literal."""
    occurrence_starts: Array


class _SearchState(NamedTuple):
    values: Array
    break_counts: Array
    clauses: Array
    """Per clause: the number of true literals, the XOR of their variables (the critical variable if there
    is one true literal), and the clause's index in `unsatisfied`."""
    unsatisfied: Array
    unsatisfied_counts: Array
    """The current number of unsatisfied clauses, and its minimum so far."""
    rng_state: Array


def run_walksat(context: SolverContext, *, noise: float) -> None:
    assert isinstance(context.problem, Cnf)
    _run_search(context.problem, context.seed, context.send, noise, np.empty(0))


def run_probsat(context: SolverContext) -> None:
    """Use the published weights for uniform random formulas with the mean clause length of the problem."""
    problem, seed, send, *_ = context
    assert isinstance(problem, Cnf)
    length = round(len(problem.literals) / problem.max_violation_count)
    break_counts = np.arange(_MAX_BREAK + 1.0)
    base = {4: 3.0, 5: 3.7, 6: 5.1}.get(length, 5.4)
    _run_search(
        problem, seed, send, 0.0, (0.9 + break_counts) ** -2.06 if length <= 3 else base**-break_counts
    )


def _run_search(cnf: Cnf, seed: int, send: Send, noise: float, weights: Array) -> None:
    if not np.diff(cnf.starts).all():
        return
    formula = _build_formula(cnf)
    clause_count = len(formula.starts) - 1
    state = _SearchState(
        np.zeros(cnf.variable_count, np.uint8),
        np.zeros(cnf.variable_count, np.uint32),
        np.zeros(clause_count, _CLAUSE),
        np.zeros(clause_count, np.uint32),
        np.zeros(2, np.uint32),
        create_rng_state(seed),
    )
    _initialise_state(formula, state)
    throttle = ProgressThrottle(send, first_batch_size=200)
    while not _flip_until_solved(formula, state, noise, weights, throttle.batch_size):
        throttle.report(
            SolverMessage(value=int(state.unsatisfied_counts[1]), best=int(state.unsatisfied_counts[1]))
        )
    send(SolverMessage(best=0, status=Status.SAT, solution=cnf.decode_bits(state.values)))


def _build_formula(cnf: Cnf) -> _Formula:
    """Index `cnf` by literal, without duplicate literals and tautological clauses."""
    clause_indices = np.repeat(np.arange(cnf.clause_count), np.diff(cnf.starts))
    keys = np.sort(clause_indices << 32 | 2 * (np.abs(cnf.literals) - 1) + (cnf.literals < 0))
    is_kept = np.ones(cnf.clause_count, bool)
    is_kept[keys[1:][(keys[1:] ^ keys[:-1]) == 1] >> 32] = False
    keys = keys[(np.diff(keys, prepend=-1) != 0) & is_kept[keys >> 32]]
    clause_indices, literals = (np.cumsum(is_kept) - 1)[keys >> 32], keys & 0xFFFFFFFF
    starts = np.searchsorted(clause_indices, np.arange(is_kept.sum() + 1))
    occurrences = np.sort(literals << 32 | clause_indices) & 0xFFFFFFFF
    occurrence_starts = np.concatenate(
        [[0], np.bincount(literals, minlength=2 * cnf.variable_count).cumsum()]
    )
    return _Formula(
        *(array.astype(np.uint32) for array in (literals, starts, occurrences, occurrence_starts))
    )


@kernel
def _initialise_state(formula: _Formula, state: _SearchState) -> None:
    for variable in range(len(state.values)):
        state.values[variable] = draw_below(state.rng_state, 2)
    for index in range(len(state.clauses)):
        clause = state.clauses[index]
        for offset in range(formula.starts[index], formula.starts[index + 1]):
            variable = formula.literals[offset] >> 1
            if state.values[variable] != formula.literals[offset] & 1:
                clause.true_count += 1
                clause.critical_variable ^= variable
        if clause.true_count == 0:
            _mark_unsatisfied(state, index)
        elif clause.true_count == 1:
            state.break_counts[clause.critical_variable] += 1
    state.unsatisfied_counts[1] = state.unsatisfied_counts[0]


@kernel
def _flip_until_solved(
    formula: _Formula, state: _SearchState, noise: float, weights: Array, max_flips: int
) -> bool:
    """Return whether it is solved. Use probSAT if `weights`, by break count, is non-empty, else WalkSAT."""
    for _ in range(max_flips):
        if state.unsatisfied_counts[0] == 0:
            return True
        clause = state.unsatisfied[draw_below(state.rng_state, state.unsatisfied_counts[0])]
        literals = formula.literals[formula.starts[clause] : formula.starts[clause + 1]]
        _flip_to_true(
            formula,
            state,
            _select_weighted_literal(state, literals, weights)
            if len(weights)
            else _select_greedy_literal(state, literals, noise),
        )
        state.unsatisfied_counts[1] = min(state.unsatisfied_counts[1], state.unsatisfied_counts[0])
    return bool(state.unsatisfied_counts[0] == 0)


@inline_kernel
def _select_greedy_literal(state: _SearchState, literals: Array, noise: float) -> np.uint32:
    selected: np.uint32 = literals[0]
    min_break_count, tie_count = state.break_counts[selected >> 1], 1
    for offset in range(1, len(literals)):
        break_count = state.break_counts[literals[offset] >> 1]
        tie_count = 1 if break_count < min_break_count else tie_count + (break_count == min_break_count)
        if break_count < min_break_count or (
            break_count == min_break_count and draw_below(state.rng_state, tie_count) == 0
        ):
            selected, min_break_count = literals[offset], break_count
    if min_break_count > 0 and draw_fraction(state.rng_state) < noise:
        selected = literals[draw_below(state.rng_state, len(literals))]
    return selected


@inline_kernel
def _select_weighted_literal(state: _SearchState, literals: Array, weights: Array) -> np.uint32:
    total = 0.0
    for offset in range(len(literals)):
        total += weights[min(state.break_counts[literals[offset] >> 1], _MAX_BREAK)]
    remaining, offset = total * draw_fraction(state.rng_state), 0
    while offset < len(literals) - 1:
        remaining -= weights[min(state.break_counts[literals[offset] >> 1], _MAX_BREAK)]
        if remaining <= 0:
            break
        offset += 1
    selected: np.uint32 = literals[offset]
    return selected


@inline_kernel
def _flip_to_true(formula: _Formula, state: _SearchState, literal: np.uint32) -> None:
    variable, negated = np.uint32(literal >> 1), np.uint32(literal ^ 1)
    state.values[variable] ^= 1
    for offset in range(formula.occurrence_starts[literal], formula.occurrence_starts[literal + 1]):
        clause = state.clauses[formula.occurrences[np.uint64(offset)]]
        if clause.true_count == 0:
            state.unsatisfied_counts[0] -= 1
            moved_clause = state.unsatisfied[clause.position] = state.unsatisfied[state.unsatisfied_counts[0]]
            state.clauses[moved_clause].position = clause.position
            state.break_counts[variable] += 1
        elif clause.true_count == 1:
            state.break_counts[clause.critical_variable] -= 1
        clause.true_count += 1
        clause.critical_variable ^= variable
    for offset in range(formula.occurrence_starts[negated], formula.occurrence_starts[negated + 1]):
        index = formula.occurrences[np.uint64(offset)]
        clause = state.clauses[index]
        clause.true_count -= 1
        clause.critical_variable ^= variable
        if clause.true_count == 0:
            _mark_unsatisfied(state, index)
            state.break_counts[variable] -= 1
        elif clause.true_count == 1:
            state.break_counts[clause.critical_variable] += 1


@inline_kernel
def _mark_unsatisfied(state: _SearchState, index: int) -> None:
    state.clauses[index].position = state.unsatisfied_counts[0]
    state.unsatisfied[state.unsatisfied_counts[0]] = index
    state.unsatisfied_counts[0] += 1
