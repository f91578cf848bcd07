"""Speed-ups on many cores, simulated from the measured node counts of subproblems. It takes 100 minutes.

python -m benchmarks.schedule DATA [NAME]...

Each subproblem has a cache of its own and starts from the optimum, with min-fill and mini-buckets as in
the talk, and a cluster's order. The simulation omits table construction, communication and the
splitting of stragglers.
"""

import heapq
import statistics
import sys
import time
from dataclasses import dataclass
from operator import attrgetter
from pathlib import Path

from benchmarks.common import report_figure
from benchmarks.searches import ProofSearch, build_proof_search
from engine.aobb.estimation.complexity import ComplexityModel
from engine.aobb.heuristics.minibuckets import MiniBucketLimit
from engine.aobb.parallel.dispatch import get_dispatch_key
from engine.aobb.parallel.frontier import OrNode
from engine.protocol.events.search import FrontierExpanded

CORES, SUBPROBLEM_COUNT, MIN_NODES = (10, 20, 50, 100, 200, 400), 450, 10**9
# Each is lowered until the search has MIN_NODES.
IBOUNDS = {
    "pedigree/pedigree41.uai": 13,
    "pedigree/pedigree51.uai": 22,
    "pedigree/pedigree13.uai": 16,
    "pedigree/pedigree31.uai": 12,
    "pedigree/pedigree19.uai": 12,
    "pedigree/pedigree7.uai": 11,
    "pedigree/pedigree34.uai": 10,
    "pedigree/pedigree9.uai": 10,
    "pedigree/pedigree44.uai": 8,
    "grid/75-25-5.uai": 9,
    "ising/grid20x20.f10.uai": 8,
}
_get_path, _get_prediction = attrgetter("path"), attrgetter("predicted")


@dataclass(eq=False)
class SimulatedTask:
    """A subproblem. `cost` is its time in nodes: to split it if it has children, and otherwise to search
    it.
    """

    predicted: float
    cost: float
    children: "list[SimulatedTask] | None" = None


def flatten_tasks(tasks: list[SimulatedTask]) -> list[SimulatedTask]:
    return [candidate for task in tasks for candidate in (task, *flatten_tasks(task.children or []))]


def measure_tasks(search: ProofSearch, by_depth: bool, nodes_per_second: float) -> list[SimulatedTask]:
    """Return the initial queue: the root, or a whole fixed-depth frontier, whose splitting is not charged."""
    events, model = [], ComplexityModel([], has_private_cache=True)
    start_time = time.process_time()
    splitter = search.build_frontier(model, SUBPROBLEM_COUNT, by_depth, events.append)
    expansions = [event.nodes for event in events if isinstance(event, FrontierExpanded)]
    split_cost = (time.process_time() - start_time) * nodes_per_second / len(expansions)
    predicted = {
        node.id: node.prediction.log_nodes for nodes in expansions for node in nodes if node.prediction
    }

    def build_task(node: OrNode) -> SimulatedTask:
        if node.id in splitter.waiting:
            record = search.measure_subproblem(splitter, splitter.waiting[node.id], cache_bytes=2**25)
            return SimulatedTask(0.0 if by_depth else predicted[node.id], record.node_count)
        child_nodes = [
            child for branch in node.branches for child in branch.children if child.id in predicted
        ]
        return SimulatedTask(predicted[node.id], split_cost, [build_task(child) for child in child_nodes])

    if by_depth:
        return [
            build_task(node)
            for node in sorted((subproblem.node for subproblem in splitter.waiting.values()), key=_get_path)
        ]
    return [build_task(splitter.frontier.root)]


def simulate_makespan(tasks: list[SimulatedTask], cores: int, split_time: float = 1.0) -> float:
    """Simulate the dispatcher. One process splits, for an idle core or else the largest subproblem."""
    waiting, free_at, now = list(tasks), [0.0] * cores, 0.0
    while waiting:
        large = [candidate for candidate in waiting if candidate.children is not None]
        if large and now < free_at[0]:
            waiting.remove(task := max(large, key=_get_prediction))
            waiting, now = waiting + task.children, now + split_time * task.cost
            continue
        now = max(now, free_at[0])
        task = min(
            waiting,
            key=lambda candidate: get_dispatch_key(candidate.predicted, candidate.children is not None),
        )
        while task.children:
            waiting.remove(task)
            waiting, now = waiting + task.children, now + split_time * task.cost
            task = max(task.children, key=_get_prediction)
        waiting.remove(task)
        heapq.heapreplace(free_at, now + task.cost)
    return max(free_at)


def measure_speed_ups(path: Path, ibound: int) -> list[float]:
    """Return the speed-ups on 100 cores of the predicted frontier and of the fixed-depth one."""
    search, start_time = (
        build_proof_search(path, MiniBucketLimit(2**25, ibound), 0, 2**29),
        time.process_time(),
    )
    nodes, seconds = search.count_nodes(), time.process_time() - start_time
    if nodes < MIN_NODES:
        return measure_speed_ups(path, ibound - 1)
    print(f"{path.stem} at i-bound {ibound}: {nodes / 1e9:.2f} G nodes")
    speed_ups = []
    for label, by_depth in (("predicted", False), ("fixed depth", True)):
        tasks = measure_tasks(search, by_depth, nodes / seconds)
        costs = [candidate.cost for candidate in flatten_tasks(tasks) if candidate.children is None]
        splitting = sum(
            candidate.cost for candidate in flatten_tasks(tasks) if candidate.children is not None
        )
        print(
            f"  {label:<12}",
            *(f"{nodes / simulate_makespan(tasks, cores):6.1f}" for cores in CORES),
            f" work {sum(costs) / nodes:.2f}x, largest {max(costs) / nodes:.1%},",
            f"splitting {splitting / nodes:.1%}",
            flush=True,
        )
        speed_ups.append(nodes / simulate_makespan(tasks, 100))
        if not by_depth:
            print(
                f"  {'split free':<12}",
                *(f"{nodes / simulate_makespan(tasks, cores, 0.0):6.1f}" for cores in CORES),
            )
    return speed_ups


def main() -> None:
    print(f"  {'cores':<12}", *(f"{cores:6}" for cores in CORES))
    results = {
        name: measure_speed_ups(Path(sys.argv[1], "models", name), ibound)
        for name, ibound in IBOUNDS.items()
        if Path(name).stem in sys.argv[2:] or not sys.argv[2:]
    }
    if pedigrees := [speed_ups for name, speed_ups in results.items() if name.startswith("pedigree")]:
        median = statistics.median(predicted for predicted, _ in pedigrees)
        gain = statistics.median(predicted / by_depth for predicted, by_depth in pedigrees)
        report_figure("pedigrees at 100 cores, simulated", f"{median:.0f}x", "over 72x", median > 72)
        report_figure("median gain over fixed depth", f"{gain:.2f}x", "1.5x", gain >= 1.5)
        fixed = statistics.median(by_depth for _, by_depth in pedigrees)
        print(f"The median of fixed depth is {fixed:.0f}x.")


if __name__ == "__main__":
    main()
