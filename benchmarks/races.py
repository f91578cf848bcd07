"""Live races of the default portfolio against each built-in solver alone, with all overhead counted.

python -m benchmarks.races DATA [mixed|generated|parallel]
"""

import random
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks.common import get_solve_time, read_csv, report_figure, run_bench, run_solvetop, warm_caches
from engine.problems.sat.generators import generate_random_3sat
from engine.protocol.portfolio import Portfolio
from engine.solvers.registry import load_solvers

TIMEOUT, SEEDS = 30, (0, 1, 2)
CUTOFF_FACTOR = 1.25
"""A baseline is stopped once its time exceeds the target ratio by this factor."""
SOLVERS = {solver.name: solver for solver in load_solvers(Portfolio(["default", "cadical"]), {"cnf"})}
_STANDALONE_SCRIPT = "import sys; from pysat.solvers import Solver; from pathlib import Path; from engine.problems.base import ReadOptions; from engine.problems.sat.dimacs import read_cnf; Solver(name=sys.argv[1], bootstrap_with=read_cnf(Path(sys.argv[2]), ReadOptions()).iter_clauses()).solve()"  # noqa: E501


def time_race(answers: dict[str, str], *options: object, sessions: Path | None = None) -> float:
    results, wall_seconds = run_solvetop(
        "race", *answers, "--timeout", TIMEOUT, "--shuffle", *options, sessions=sessions
    )
    if wrong_results := [
        result for result in results if result["status"] not in (answers[result["instance"]], "timeout")
    ]:
        sys.exit(f"wrong answers: {wrong_results}")
    timeouts = sum(result["status"] == "timeout" for result in results)
    print(" ", *options, f": {wall_seconds:.1f} s, {timeouts} timeouts", flush=True)
    return wall_seconds


def time_solver(name: str, paths: list[str], timeout: float) -> list[float]:
    """Return the solver's wall times, excluding parsing and start-up, with inf for a timeout."""
    return list(map(get_solve_time, run_bench(paths, "--portfolio", name, "--timeout", timeout)))


def measure_baselines(
    answers: dict[str, str], max_total: float
) -> tuple[dict[str, tuple[float, str]], dict[str, float]]:
    """Return each file's best time and solver, and each solver's total, censored at `max_total`."""
    fastest, totals = {}, dict.fromkeys(SOLVERS, 0.0)
    for path in random.Random(0).sample(list(answers), len(answers)):
        fastest[path] = (TIMEOUT, next(iter(SOLVERS)))
        for name in sorted(SOLVERS, key=lambda key: "CDCL" in SOLVERS[key].description):
            is_counted = totals[name] < max_total
            cannot_solve = answers[path] == "unsat" and "CDCL" not in SOLVERS[name].description
            limit = max(min(max_total - totals[name], TIMEOUT), min(fastest[path][0], 5), 0.001)
            elapsed = TIMEOUT if cannot_solve else time_solver(name, [path], limit)[0]
            fastest[path] = min(fastest[path], (elapsed, name))
            totals[name] += min(elapsed, TIMEOUT if cannot_solve else limit) * is_counted
    summaries = (f"{name} {'over ' * (total >= max_total)}{total:.0f} s" for name, total in totals.items())
    print("  alone:", ", ".join(summaries), flush=True)
    return fastest, totals


def time_solvers(solvers: dict[str, str]) -> float:
    """Return the total wall time of `solvers`, which maps each file to a solver's name."""
    return sum(
        min(seconds, TIMEOUT)
        for name in set(solvers.values())
        for seconds in time_solver(name, [path for path in solvers if solvers[path] == name], TIMEOUT)
    )


def compare_with_baselines(
    answers: dict[str, str], factor: float, equal_seeds: tuple[int, ...] = SEEDS
) -> dict[str, str]:
    """Return each file's fastest solver. A close baseline is interleaved, since machine speed drifts."""
    max_total = CUTOFF_FACTOR * factor * time_race(answers, "--cores", 1, "--seed", len(SEEDS))
    fastest, totals = measure_baselines(answers, max_total)
    oracle, best = sum(seconds for seconds, _ in fastest.values()), min(totals, key=totals.__getitem__)
    race_times, single_times = [], []
    for seed in SEEDS:
        race_times.append(time_race(answers, "--cores", 1, "--seed", seed))
        if totals[best] < max_total:
            single_times.append(time_solvers(dict.fromkeys(answers, best)))
            print(f"  {best} alone: {single_times[-1]:.1f} s", flush=True)
    race_time, single = statistics.mean(race_times), statistics.mean(single_times or [totals[best]])
    uniform_time = statistics.mean(
        time_race(answers, "--cores", 1, "--seed", seed, "--policy", "uniform") for seed in equal_seeds
    )
    report_figure(
        "against the best single solver",
        f"{race_time:.1f} s, {'' if single_times else 'over '}{single / race_time:.2f}x faster",
        f"{factor}x",
        single >= factor * race_time,
    )
    report_figure(
        "against equal shares",
        f"{uniform_time / race_time:.2f}x faster",
        f"{factor}x",
        uniform_time >= factor * race_time,
    )
    report_figure(
        "over the oracle", f"{race_time / oracle:.2f}x its {oracle:.1f} s", "2x", race_time <= 2 * oracle
    )
    return {path: name for path, (_, name) in fastest.items()}


def compare_with_history(answers: dict[str, str], fastest: dict[str, str]) -> None:
    """Race half of the files after the other half. The oracle is timed again after each seed."""
    ratios = []
    for seed in SEEDS:
        paths = random.Random(seed).sample(list(answers), len(answers))
        with tempfile.TemporaryDirectory() as sessions:
            for half in (paths[::2], paths[1::2]):
                wall_seconds = time_race(
                    {path: answers[path] for path in half},
                    "--cores",
                    1,
                    "--seed",
                    seed,
                    sessions=Path(sessions),
                )
        oracle = time_solvers({path: fastest[path] for path in half})
        print(f"  the oracle on that half: {oracle:.1f} s", flush=True)
        ratios.append(wall_seconds / oracle)
    report_figure(
        "over the oracle, with history",
        f"{statistics.mean(ratios):.2f}x",
        "1.4x",
        statistics.mean(ratios) <= 1.4,
    )


def generate_formulas(directory: Path, count_per_answer: int = 75) -> dict[str, str]:
    """Write random 3-SAT formulas of one size at the threshold, so that no feature predicts the answer."""
    from pysat.solvers import Solver

    answers: dict[str, str] = {}
    for seed in range(100 * count_per_answer):
        formula = generate_random_3sat(225, 960, seed)
        answer = "sat" if Solver(name="minisat22", bootstrap_with=formula.iter_clauses()).solve() else "unsat"
        if list(answers.values()).count(answer) < count_per_answer:
            answers[str(formula.prepare_file(directory, str(seed)))] = answer
        if len(answers) == 2 * count_per_answer:
            break
    return answers


def compare_with_parallel(answers: dict[str, str]) -> None:
    race_time = statistics.mean(time_race(answers, "--cores", 2, "--seed", seed) for seed in SEEDS)
    time_race(answers, "--cores", 2, "--jobs", 1)
    times = {}
    for name in ("kissat404", "cadical195", "minisat22"):
        command = [
            "parallel",
            "-q",
            "-j2",
            "--timeout",
            str(TIMEOUT),
            sys.executable,
            "-c",
            _STANDALONE_SCRIPT,
            name,
            ":::",
            *answers,
        ]
        start_time = time.perf_counter()
        run = subprocess.Popen(command, start_new_session=True, stderr=subprocess.DEVNULL)
        try:
            run.wait(CUTOFF_FACTOR * 2 * race_time)
        except subprocess.TimeoutExpired:
            # GNU parallel's jobs have process groups of their own.
            for process in (*psutil.Process(run.pid).children(recursive=True), run):
                with suppress(psutil.NoSuchProcess):
                    process.kill()
        times[name] = time.perf_counter() - start_time
    ratio = min(times.values()) / race_time
    report_figure(
        "throughput against GNU parallel",
        f"{race_time:.1f} s, {'over ' * (ratio >= CUTOFF_FACTOR * 2)}{ratio:.2f}x",
        "2x",
        ratio >= 2,
    )


def main() -> None:
    directory, parts = (
        Path(sys.argv[1]).absolute() / "satlib",
        sys.argv[2:] or ["mixed", "generated", "parallel"],
    )
    mixed = {
        str(directory / row["file"]): row["answer"]
        for row in read_csv(directory / "answers.csv")
        if row["file"].startswith("mixed")
    }
    warm_caches()
    if "mixed" in parts:
        compare_with_history(mixed, compare_with_baselines(mixed, 2))
    if "generated" in parts:
        with tempfile.TemporaryDirectory() as temporary:
            compare_with_baselines(generate_formulas(Path(temporary)), 1, SEEDS[:1])
    if "parallel" in parts:
        compare_with_parallel(mixed)


if __name__ == "__main__":
    main()
