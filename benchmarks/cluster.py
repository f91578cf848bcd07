"""Two one-core Dask workers on loopback against a local run on two cores, and what coordinating costs.

python -m benchmarks.cluster DATA
"""

import sys
import tempfile
import time
from pathlib import Path

import psutil

from benchmarks.common import report_figure, warm_caches
from benchmarks.frontier import write_order
from benchmarks.harness import DaskCluster, ObservedRun, make_race_job, make_solve_job, observe_run
from engine.problems.instances import expand_arguments
from engine.protocol.events.race import InstanceStarted
from engine.protocol.events.search import SubproblemStarted
from engine.protocol.jobs import Job


def time_job(job: Job, first: type) -> tuple[ObservedRun, float, float]:
    """Also its wall time, and the CPU time of our two processes from the `first` such event on."""
    start_time, own_process, cpu = time.perf_counter(), psutil.Process(), []
    with observe_run(job) as live:
        engine = live.get_processes()[0]
        while not live.state.ended:
            live.events += [event for _, event in live.update(0.5)]
            if (cpu or live.all(first)) and engine.is_running():
                cpu.append(sum(engine.cpu_times()[:2]) + sum(own_process.cpu_times()[:2]))
            time.sleep(0.05)
    return live, time.perf_counter() - start_time, cpu[-1] - cpu[0]


def main() -> None:
    data = Path(sys.argv[1]).absolute()
    warm_caches()
    with tempfile.TemporaryDirectory() as temporary:
        directory, model = Path(temporary), data / "models/grid/90-38-5.uai"
        write_order(model, directory / "order")
        dask, formulas = DaskCluster(directory), expand_arguments([str(data / "satlib/mixed")]).instances
        dask.add_worker()
        dask.add_worker()
        time.sleep(3)
        jobs = {
            "search": (
                lambda **fields: make_solve_job(
                    model=model, ibound=4, order=str(directory / "order"), **fields
                ),
                SubproblemStarted,
            ),
            "satlib/mixed": (
                lambda **fields: make_race_job(fields.pop("sessions"), *formulas, timeout=30, **fields),
                InstanceStarted,
            ),
        }
        for name, (job, unit) in jobs.items():
            _, local, _ = time_job(job(sessions=tempfile.mkdtemp(dir=directory)), unit)
            scheduler = sum(dask.scheduler.cpu_times()[:2])
            live, wall, cpu = time_job(
                job(sessions=tempfile.mkdtemp(dir=directory), cluster=dask.scheduler_file), unit
            )
            scheduler, tasks = sum(dask.scheduler.cpu_times()[:2]) - scheduler, len(live.get_events(unit))
            report_figure(
                name,
                f"{wall:.1f} s against {local:.1f} s, {wall / local:.2f}x",
                "1.25x",
                wall <= 1.25 * local,
            )
            client_ms, scheduler_ms, seconds = 1000 * cpu / tasks, 1000 * scheduler / tasks, 2 * wall / tasks
            print(
                f"  a {seconds:.2f} s task costs us {client_ms:.1f} ms, the scheduler {scheduler_ms:.1f} ms"
            )
            print(f"  an event costs us {1000 * cpu / len(live.events):.2f} ms")
            print(
                f"  400 cores stay busy on tasks of {0.4 * max(client_ms, scheduler_ms):.1f} s "
                "or more (estimate)"
            )
        dask.close()


if __name__ == "__main__":
    main()
