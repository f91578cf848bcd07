"""Process control: how well shares hold, and what the engine costs.

python -m benchmarks.processes DATA
"""

import sys
import tempfile
import time
from pathlib import Path

from benchmarks.common import read_csv, report_figure, run_solvetop, warm_caches
from benchmarks.harness import UNSOLVABLE_TRAP, make_race_job, make_shell_solver, observe_run
from engine.protocol.commands import OverrideSolver
from engine.protocol.events.race import OverrideApplied
from engine.protocol.portfolio import Portfolio
from engine.runtime.resources import get_allowed_cpus

SECONDS = 10


def measure_shares(label: str, instance: str, portfolio: Portfolio, cores: int, points: float) -> None:
    with tempfile.TemporaryDirectory() as directory:
        job = make_race_job(
            directory,
            instance,
            portfolio=portfolio,
            cpus=get_allowed_cpus()[:cores],
            memory=2**33,
            policy="uniform",
        )
        with observe_run(job) as live:
            live.wait_until(lambda: live.state.time > 2 and live.state.running)
            race, delays = live.state.running[0], []
            alive = [index for index, runner in race.runs.items() if "mut" in live.state.solvers[index].name]
            first, second, third = (alive or list(race.runs))[:3]
            for solver, action in [(first, "raise")] * (4 if alive else 1) + [
                (second, "raise"),
                (third, "lower"),
            ]:
                start_time, seen = time.perf_counter(), len(live.get_events(OverrideApplied))
                live.run.send(OverrideSolver(0, solver, action))
                live.wait_until(lambda seen=seen: len(live.get_events(OverrideApplied)) > seen)
                delays.append(time.perf_counter() - start_time)
            engine, since = live.get_processes()[0], live.state.time
            live.wait_until(lambda: live.state.time > since + 0.5)
            before, spent, since = (
                {index: run.cpu for index, run in race.runs.items()},
                sum(engine.cpu_times()[:2]),
                live.state.time,
            )
            live.wait_until(lambda: live.state.time > since + SECONDS)
            load = (sum(engine.cpu_times()[:2]) - spent) / (live.state.time - since)
            used = {index: run.cpu - before[index] for index, run in race.runs.items()}
            worst = 100 * max(
                abs(used[index] / sum(used.values()) - run.target) for index, run in race.runs.items()
            )
    label = f"{label}, {cores} core"
    report_figure(f"{label}: furthest from its share", f"{worst:.2f} points", str(points), worst <= points)
    report_figure(f"{label}: slowest override", f"{1000 * max(delays):.0f} ms", "200 ms", max(delays) <= 0.2)
    report_figure(f"{label}: engine", f"{load:.1%} of a core", "2%", load <= 0.02)


def main() -> None:
    directory = Path(sys.argv[1]).absolute() / "satlib"
    warm_caches()
    busy_loops = Portfolio(
        [], [make_shell_solver(f"spin {number}", "while :; do :; done") for number in range(8)]
    )
    for cores in (1, 2):
        measure_shares("8 external solvers", __file__, busy_loops, cores, 2)
    measure_shares("76 genetic algorithms", UNSOLVABLE_TRAP, Portfolio(["ga"]), 2, 5)

    results, _ = run_solvetop("race", directory / "small", "--cores", 1)
    added = sum(result["wall_s"] - result["cpu_s"][result["winner"]] for result in results) / len(results)
    report_figure(
        "time beyond the winner's, per file of satlib/small", f"{1000 * added:.0f} ms", "50 ms", added <= 0.05
    )

    rows = [
        row
        for row in read_csv(directory / "answers.csv")
        if row["file"].startswith(("small/", "mixed/uuf225"))
    ]
    answers = {str(directory / row["file"]): row["answer"] for row in rows}
    results, wall = run_solvetop(
        "race", *answers, "--solver", "cadical {instance}", "--solver", "minisat {instance}"
    )
    right = sum(
        (result["status"], result["verified"]) == (answers[result["instance"]], result["status"] == "sat")
        for result in results
    )
    report_figure(
        "cadical and minisat",
        f"{right} of {len(answers)} right in {wall:.0f} s",
        "all",
        right == len(answers),
    )


if __name__ == "__main__":
    main()
