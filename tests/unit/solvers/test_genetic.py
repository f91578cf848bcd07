import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from engine.problems.sat.formula import Cnf
from engine.solvers.builtin.genetic import GeneticAlgorithm

VARIABLE_COUNT, POPULATION_SIZE = 70, 8
literals = st.integers(-VARIABLE_COUNT, VARIABLE_COUNT).filter(bool)


@given(st.lists(st.lists(literals, max_size=4), max_size=20), st.integers(0, 200), st.integers(0, 99))
def test_gap_equals_the_unsatisfied_clause_count(irregular_clauses, triple_count, seed):
    """Variables and clauses span several words. The empty clause makes the formula unsatisfiable."""
    rng = np.random.default_rng(seed)
    triples = rng.integers(1, VARIABLE_COUNT + 1, (triple_count, 3)) * rng.choice([-1, 1], (triple_count, 3))
    clauses = [*triples.tolist(), *irregular_clauses, []]
    formula = Cnf.from_terminated(
        VARIABLE_COUNT, np.array([literal for clause in clauses for literal in (*clause, 0)])
    )
    algorithm = GeneticAlgorithm(formula, seed, size=POPULATION_SIZE, mutation=0.7, one_point=False)
    message, gaps = algorithm.evolve(POPULATION_SIZE), []
    for genome in algorithm._population.genomes[0]:
        true_literals = set(formula.decode_bits(np.unpackbits(genome.view(np.uint8), bitorder="little")))
        gaps.append(sum(true_literals.isdisjoint(clause) for clause in clauses))
    assert (message.best, message.value) == (min(gaps), np.mean(gaps))
