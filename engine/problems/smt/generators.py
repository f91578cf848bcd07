"""Generated SMT-LIB scripts. Each function yields the commands before `check-sat`."""

import random
from collections.abc import Callable, Iterator
from itertools import combinations, pairwise


def generate_job_shop(job_count: int, machine_count: int, makespan: int, seed: int) -> Iterator[str]:
    """Each job visits every machine in an order of its own, and all must end by `makespan`."""
    rng = random.Random(seed)
    ends: dict[str, str] = {}
    yield "(set-logic QF_LIA)"
    for job in range(job_count):
        starts = [f"s{job}_{machine}" for machine in rng.sample(range(machine_count), machine_count)]
        ends |= {start: f"(+ {start} {rng.randint(1, 99)})" for start in starts}
        yield from (f"(declare-const {start} Int)" for start in starts)
        yield f"(assert (and (<= 0 {starts[0]}) (<= {ends[starts[-1]]} {makespan})))"
        yield from (f"(assert (<= {ends[first]} {second}))" for first, second in pairwise(starts))
    for machine in range(machine_count):
        for first, second in combinations((f"s{job}_{machine}" for job in range(job_count)), 2):
            yield f"(assert (or (<= {ends[first]} {second}) (<= {ends[second]} {first})))"


def generate_factoring(bit_count: int, seed: int) -> Iterator[str]:
    """Split a random odd number into two factors of `bit_count` bits."""
    product = random.Random(seed).randrange(4**bit_count // 8, 4**bit_count // 4) | 1
    yield "(set-logic QF_BV)"
    yield from (f"(declare-const {name} (_ BitVec {bit_count}))" for name in "xy")
    factors = " ".join(f"((_ zero_extend {bit_count}) {name})" for name in "xy")
    yield f"(assert (= (bvmul {factors}) (_ bv{product} {2 * bit_count})))"


GENERATORS: dict[str, Callable[..., Iterator[str]]] = {
    "jobshop": generate_job_shop,
    "factors": generate_factoring,
}
