"""The simple generational genetic algorithm of Gagliolo and Schmidhuber's experiments.

Genomes are bit-packed. Fitness is stored as the gap to the optimum, so 0 is a solution.
"""

import math
from typing import NamedTuple

import numpy as np

from engine.jit.arrays import Array
from engine.jit.compilation import inline_kernel, kernel
from engine.jit.intrinsics import count_ones
from engine.jit.rng import create_rng_state, draw_below, draw_fraction, draw_word
from engine.problems.sat.formula import Cnf
from engine.problems.trap.problem import Trap
from engine.protocol.enums import EndReason
from engine.solvers.base import ProgressThrottle, SolverContext, SolverMessage

_ONE = np.uint64(1)
_PROGRESS = np.dtype(
    [(name, np.int64) for name in ("generation", "child_index", "best", "gap_sum", "last_gap_sum")]
)
_RUNNING, _SOLVED, _CONVERGED = range(3)
_EMPTY_FORMULA = Cnf.from_terminated(0, np.empty(0, np.int32))


class _FitnessFunction(NamedTuple):
    """A trap function if `block_bits` is above 0, and otherwise a formula."""

    length: int
    block_bits: int
    clause_count: int
    block_ends: Array
    """The end offset in `variables` and `masks` of each block of 64 clauses, which are evaluated together."""
    variables: Array
    masks: Array
    """(entries, 2): for each value of the variable, the bit mask of the block's clauses that it satisfies."""


class _Population(NamedTuple):
    genomes: Array
    """(2, size, words): generations alternate between the two buffers."""
    gaps: Array
    progress: Array
    rng_state: Array
    mutation_rate: float
    one_point: bool


class GeneticAlgorithm:
    def __init__(
        self, problem: Cnf | Trap, seed: int, *, size: int, mutation: float, one_point: bool
    ) -> None:
        """`mutation` is the expected number of flipped bits in a child."""
        self._problem, self._size, length = problem, size, max(problem.solution_length, 1)
        if isinstance(problem, Cnf):
            self._fitness = _FitnessFunction(length, 0, *_pack_clauses(problem))
        else:
            self._fitness = _FitnessFunction(length, problem.block_bits, *_pack_clauses(_EMPTY_FORMULA))
        self._population = _Population(
            np.empty((2, size, (length + 63) // 64), np.uint64),
            np.empty((2, size), np.int32),
            np.array([(0, 0, 2**62, 0, 0)], _PROGRESS),
            create_rng_state(seed),
            mutation / length,
            one_point,
        )

    @property
    def evaluations(self) -> int:
        generation, child_index, *_ = self._population.progress[0].tolist()
        return int(generation * self._size + child_index)

    def evolve(self, evaluations: int) -> SolverMessage:
        """Run up to `evaluations` fitness evaluations. End with GAVE_UP if the population has converged."""
        outcome = _evolve_population(self._population, self._fitness, evaluations)
        generation, child_index, best, gap_sum, last_gap_sum = self._population.progress[0].tolist()
        if outcome == _SOLVED:
            bits = np.unpackbits(
                self._population.genomes[generation % 2, child_index].view(np.uint8), bitorder="little"
            )
            return SolverMessage(
                best=0, status=self._problem.feasible_status, solution=self._problem.decode_bits(bits)
            )
        mean_gap = last_gap_sum / self._size if generation else gap_sum / child_index
        return SolverMessage(
            value=mean_gap, best=best, ended=EndReason.GAVE_UP if outcome == _CONVERGED else None
        )


def run_genetic(context: SolverContext, *, size: int, mutation: float, one_point: bool) -> None:
    assert isinstance(context.problem, Cnf | Trap)
    algorithm = GeneticAlgorithm(
        context.problem, context.seed, size=size, mutation=mutation, one_point=one_point
    )
    throttle, message = ProgressThrottle(context.send, first_batch_size=16), SolverMessage()
    while not (message.status or message.ended):
        throttle.report(message := algorithm.evolve(throttle.batch_size))


def _pack_clauses(cnf: Cnf) -> tuple[int, Array, Array, Array]:
    blocks, bits = np.divmod(np.repeat(np.arange(cnf.clause_count), np.diff(cnf.starts)), 64)
    keys, key_indices = np.unique(blocks << 32 | np.abs(cnf.literals) - 1, return_inverse=True)
    masks = np.zeros((len(keys), 2), np.uint64)
    np.bitwise_or.at(masks, (key_indices, (cnf.literals > 0).astype(int)), _ONE << bits.astype(np.uint64))
    block_ends = np.searchsorted(keys >> 32, np.arange((cnf.clause_count + 63) // 64), side="right")
    return cnf.clause_count, block_ends.astype(np.uint64), (keys & 0xFFFFFFFF).astype(np.uint64), masks


@kernel
def _evolve_population(population: _Population, fitness: _FitnessFunction, evaluation_count: int) -> int:
    """After _SOLVED, the genome at `child_index` in the current generation is the solution."""
    progress, size = population.progress[0], population.genomes.shape[1]
    for _ in range(evaluation_count):
        buffer = progress.generation % 2
        child = population.genomes[buffer, progress.child_index]
        if progress.generation == 0:
            _randomise_genome(child, fitness.length, population.rng_state)
        else:
            _apply_crossover(population, 1 - buffer, fitness.length, child)
            _mutate_genome(child, fitness.length, population.mutation_rate, population.rng_state)
        gap = _compute_trap_gap(child, fitness) if fitness.block_bits else _count_unsatisfied(child, fitness)
        if gap == 0:
            return _SOLVED
        population.gaps[buffer, progress.child_index] = gap
        progress.best = min(progress.best, gap)
        progress.gap_sum += gap
        progress.child_index += 1
        if progress.child_index == size:
            progress.last_gap_sum, progress.gap_sum, progress.child_index = progress.gap_sum, 0, 0
            progress.generation += 1
            if population.mutation_rate == 0 and _are_all_equal(population.genomes[buffer]):
                return _CONVERGED
    return _RUNNING


@inline_kernel
def _randomise_genome(genome: Array, length: int, rng_state: Array) -> None:
    for word in range(len(genome)):
        genome[word] = draw_word(rng_state) & _make_low_mask(length - 64 * word)


@inline_kernel
def _select_by_tournament(gaps: Array, rng_state: Array) -> int:
    first, second = draw_below(rng_state, len(gaps)), draw_below(rng_state, len(gaps))
    return first if gaps[first] <= gaps[second] else second


@inline_kernel
def _apply_crossover(population: _Population, buffer: int, length: int, child: Array) -> None:
    gaps, rng_state = population.gaps[buffer], population.rng_state
    first_parent = population.genomes[buffer, _select_by_tournament(gaps, rng_state)]
    second_parent = population.genomes[buffer, _select_by_tournament(gaps, rng_state)]
    crossover_point = draw_below(rng_state, length)
    for word in range(len(child)):
        mask = _make_low_mask(crossover_point - 64 * word) if population.one_point else draw_word(rng_state)
        child[word] = (first_parent[word] & mask) | (second_parent[word] & ~mask)


@inline_kernel
def _mutate_genome(genome: Array, length: int, rate: float, rng_state: Array) -> None:
    """Flip each bit with probability `rate`, by sampling the geometric distances between flips."""
    position = -1
    while rate > 0:
        position += 1 + int(math.log(draw_fraction(rng_state)) / math.log1p(-rate))
        if position >= length:
            break
        genome[position >> 6] ^= _ONE << np.uint64(position & 63)


@inline_kernel
def _compute_trap_gap(genome: Array, fitness: _FitnessFunction) -> int:
    gap, mask = 0, _make_low_mask(fitness.block_bits)
    for start in range(0, fitness.length, fitness.block_bits):
        word, shift = start >> 6, start & 63
        block = genome[word] >> np.uint64(shift)
        if shift + fitness.block_bits > 64:
            block |= genome[word + 1] << np.uint64(64 - shift)
        one_count = count_ones(block & mask)
        gap += 0 if one_count == fitness.block_bits else one_count + 1
    return gap


@inline_kernel
def _count_unsatisfied(genome: Array, fitness: _FitnessFunction) -> int:
    gap, start = fitness.clause_count, np.uint64(0)
    for block in range(len(fitness.block_ends)):
        satisfied, end = np.uint64(0), fitness.block_ends[block]
        for index in range(start, end):
            variable = fitness.variables[index]
            bit = genome[variable >> np.uint64(6)] >> (variable & np.uint64(63)) & _ONE
            satisfied |= fitness.masks[index, bit]
        gap, start = gap - count_ones(satisfied), end
    return gap


@inline_kernel
def _are_all_equal(genomes: Array) -> bool:
    for index in range(1, len(genomes)):
        for word in range(genomes.shape[1]):
            if genomes[index, word] != genomes[0, word]:
                return False
    return True


@inline_kernel
def _make_low_mask(count: int) -> np.uint64:
    if count >= 64:
        return ~np.uint64(0)
    return (_ONE << np.uint64(max(count, 0))) - _ONE
