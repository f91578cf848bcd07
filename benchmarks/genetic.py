"""Gagliolo and Schmidhuber's experiment: 76 real genetic algorithms, with fitness evaluations as the clock.

python -m benchmarks.genetic DATA [traps|formulas]
"""

import math
import statistics
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from benchmarks.common import report_figure
from engine.problems.registry import load_problem
from engine.problems.trap import TRAP_SUITE
from engine.protocol.enums import EndReason
from engine.protocol.events.race import RaceRecord
from engine.race.backends.base import PollTiming, ReceivedMessage
from engine.race.backends.virtual import RecordedPool, VirtualBackend
from engine.race.policies import load_policy
from engine.race.policies.base import Policy
from engine.race.simulation import create_virtual_batch
from engine.race.solver_run import SolverRun
from engine.solvers.builtin.genetic import GeneticAlgorithm
from engine.solvers.registry import create_genetic_algorithms

SOLVERS = create_genetic_algorithms(("trap", "cnf"))
EVALUATIONS_PER_SECOND = 50_000
TEST_FORMULAS = (
    "uf20-010",
    "uf50-03",
    "uf50-014",
    "uf75-010",
    "uf50-017",
    "uf50-04",
    "uf50-08",
    "uf75-05",
    "uf50-012",
)


class GeneticPool(RecordedPool):
    def __init__(self, problem: object, seed: int, shows_curves: bool) -> None:
        super().__init__([math.inf] * len(SOLVERS))
        self._problem, self._seed, self._shows_curves = problem, seed, shows_curves
        self._populations: dict[int, GeneticAlgorithm] = {}

    def advance(self, seconds: float) -> float:
        for solver in self._running:
            if solver not in self._populations:
                self._populations[solver] = GeneticAlgorithm(
                    self._problem, hash((self._seed, solver)), **SOLVERS[solver].parameters
                )
            message = self._populations[solver].evolve(max(round(seconds * EVALUATIONS_PER_SECOND), 1))
            if not self._shows_curves:
                message.value = message.best = None
            self._messages.append(ReceivedMessage(solver, message))
            if message.status or message.ended:
                seconds = max(
                    self._populations[solver].evaluations / EVALUATIONS_PER_SECOND - self._cpu_times[solver],
                    1e-6,
                )
            self._cpu_times[solver] += seconds
        return seconds


def run_races(
    names: Sequence[str], policy: Policy, cap: float, seed: int, shows_curves: bool = True
) -> list[float]:
    """Return the evaluations spent on each of `names`, or `cap` if it was not solved."""

    def load_instance(index: int) -> tuple:
        problem = load_problem(names[index])
        return problem, GeneticPool(problem, hash((seed, index)), shows_curves)

    backend = VirtualBackend(load_instance)
    backend.timing = PollTiming(
        slice_fraction=0.004, max_slice=math.inf, max_hold=math.inf, measure_fraction=2.0
    )
    batch = create_virtual_batch(
        SOLVERS, policy, backend, names, cap / EVALUATIONS_PER_SECOND, lambda _: None
    )
    batch.run(list)
    return [
        result.wall_s * EVALUATIONS_PER_SECOND if result.winner else cap for result in batch.results.values()
    ]


def run_all_solvers(name: str, cap: int) -> RaceRecord:
    """Run every solver until it ends or reaches `cap`: the training data of a static portfolio."""
    problem, runs = load_problem(name), []
    for index, solver in enumerate(SOLVERS):
        algorithm = GeneticAlgorithm(problem, index, **solver.parameters)
        message = algorithm.evolve(cap)
        run = SolverRun(index, solver, None, cpu=(algorithm.evaluations + 1) / EVALUATIONS_PER_SECOND)
        runs.append(run.to_record(EndReason.WON if message.status else EndReason.TIMEOUT, []))
    return RaceRecord(0, problem.kind, problem.compute_features(), runs)


def run_experiment(
    training: list[str], test: list[str], cap: int, static_cap: int, seeds: range, sort_training: bool
) -> None:
    records = {name: run_all_solvers(name, static_cap) for name in training}
    if sort_training:
        training.sort(
            key=lambda name: min(
                (run.cpu for run in records[name].runs if run.reason is EndReason.WON), default=math.inf
            )
        )
    print(
        f"Millions of evaluations to train and test. Caps: {cap / 1e6:g} a race, {static_cap / 1e6:g} a run."
    )
    totals = {}
    for label, name, curves in [
        ("default", "index", True),
        ("curves hidden", "index", False),
        ("rank rule", "rank", True),
    ]:
        runs = [
            run_races(training + test, load_policy(name, SOLVERS, None), cap, seed, curves) for seed in seeds
        ]
        totals[label] = statistics.mean(map(sum, runs))
        _print_row(
            label,
            statistics.mean(sum(costs[: len(training)]) for costs in runs),
            [costs[len(training) :] for costs in runs],
            cap,
        )
    training_cost = (
        sum(run.cpu for record in records.values() for run in record.runs) * EVALUATIONS_PER_SECOND
    )
    for size in (1, 2, 4):
        policy = load_policy(f"static:{size}", SOLVERS, None)
        policy.reset(list(records.values()))
        # Without its learners, the policy is not updated during the test.
        policy = replace(policy, learners=())
        _print_row(
            f"static {size}", training_cost, [run_races(test, policy, cap, seed) for seed in seeds], cap
        )
    saved_fraction = 1 - totals["default"] / totals["curves hidden"]
    report_figure("time that learning curves save", f"{saved_fraction:.0%}", "20%", saved_fraction >= 0.2)


def _print_row(label: str, training: float, tests: list[list[float]], cap: int) -> None:
    unsolved = sum(cost >= cap for costs in tests for cost in costs)
    mean = statistics.mean(map(sum, tests))
    print(
        f"{label:<16}{training / 1e6:10.1f}{mean / 1e6:10.1f}  {unsolved}/{sum(map(len, tests))} unsolved",
        flush=True,
    )


def main() -> None:
    parts = sys.argv[2:] or ["traps", "formulas"]
    if "traps" in parts:
        run_experiment(
            TRAP_SUITE[:18],
            TRAP_SUITE[18:],
            cap=10**7,
            static_cap=10**6,
            seeds=range(20),
            sort_training=False,
        )
    if "formulas" in parts:
        files = {
            path.name.split(".")[0]: str(path) for path in sorted(Path(sys.argv[1], "satlib/small").iterdir())
        }
        test = [files.pop(name) for name in TEST_FORMULAS]
        run_experiment(
            list(files.values()), test, cap=10**7, static_cap=200_000, seeds=range(10), sort_training=True
        )


if __name__ == "__main__":
    main()
