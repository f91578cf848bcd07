"""Benchmark sessions with given or generated results, for benchmarks and tests. No solver runs."""

import math
import random
from contextlib import closing

from engine.protocol.enums import EndReason, Status
from engine.protocol.events import TimedEvent
from engine.protocol.events.base import RunEnded, RunStarted
from engine.protocol.events.bench import (
    BenchSolver,
    BenchStarted,
    Cell,
    CellDetails,
    CellMeasured,
    InstanceDescribed,
)
from engine.protocol.jobs import BenchJob
from engine.storage.session import SessionWriter


def make_run(cell, seconds, timeout, status=Status.UNSAT, **fields):
    if seconds > timeout:
        return CellMeasured(cell, Status.TIMEOUT, timeout, timeout, end_reason=EndReason.TIMEOUT)
    return CellMeasured(cell, status, seconds, seconds, end_reason=EndReason.WON, **fields)


def make_runs(times, timeout):
    """`times` has one row for each instance and one column for each solver."""
    return [
        make_run(Cell(instance, solver, 1), seconds, timeout)
        for instance, row in enumerate(times)
        for solver, seconds in enumerate(row)
    ]


def write_bench_session(directory, instances, solvers, runs, timeout, features=()):
    """Return the session's path. `solvers` are names or `BenchSolver`s."""
    solvers = [BenchSolver(solver) if isinstance(solver, str) else solver for solver in solvers]
    repetition_count = max(run.cell.repetition for run in runs)
    job = BenchJob(
        instances=instances,
        cpus=[0],
        memory=2**30,
        sessions=str(directory),
        timeout=timeout,
        repetition_count=repetition_count,
    )
    events = [RunStarted(job), BenchStarted(instances, solvers, repetition_count)]
    events += [InstanceDescribed(index, "sat", values) for index, values in enumerate(features)]
    records, time = [TimedEvent(0.0, event) for event in events], 0.0
    for run in runs:
        time += run.wall_s
        curve = [(run.cpu_s * step / 4, 100.0 / step) for step in range(1, 5)]
        details = CellDetails(run.cell, "violations", curve, f"c solver {run.cell.solver}\ns {run.status}\n")
        records += [TimedEvent(time, details), TimedEvent(time, run)]
    with closing(SessionWriter(directory, "bench")) as writer:
        writer.append([*records, TimedEvent(time, RunEnded("finished"))])
    return writer.path


def generate_grid(row_count, column_count, instance_count, timeout, seed=0):
    """Return the arguments of `write_bench_session` for a grid whose best point depends on a feature."""
    generator = random.Random(seed)
    points = [(row, column) for row in range(row_count) for column in range(column_count)]
    solvers = [
        BenchSolver(f"tool a={row} b={2**column}", "", "tool", {"a": row, "b": 2**column})
        for row, column in points
    ]
    features = [
        {"size": round(generator.gauss(0, 1.5), 4), "density": round(generator.random(), 4)}
        for _ in range(instance_count)
    ]
    times = [
        [
            round(timeout / 30 * math.exp(values["size"] + 3 * distance + generator.gauss(0, 0.7)), 3)
            for row, column in points
            for distance in [abs(row / row_count - values["density"]) + column / column_count / 3]
        ]
        for values in features
    ]
    instances = [f"/data/family-{index % 5}/formula-{index}.cnf" for index in range(instance_count)]
    return {
        "instances": instances,
        "solvers": solvers,
        "runs": make_runs(times, timeout),
        "timeout": timeout,
        "features": features,
    }
