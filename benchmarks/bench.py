"""`solvetop bench` and `report`: the accuracy of CPU times, throughput, and a matrix of 250,000 runs.

python -m benchmarks.bench DATA [accuracy|throughput|scale]
"""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.common import SOLVETOP, read_csv, report_figure, run_bench, run_solvetop, warm_caches
from benchmarks.screens import start_app
from benchmarks.synthetic import generate_grid, write_bench_session

TIMEOUT = 60
PRESETS = {"cadical": "cadical", "minisat": "minisat", "cryptominisat5": "cryptominisat"}
_LEFT, _RIGHT = b"\x1b[D", b"\x1b[C"
_TIMELINE_CLICK = b"\x1b[<0;146;47M\x1b[<0;146;47m"


def select_formulas(data: Path, min_seconds: float, max_seconds: float) -> list[Path]:
    """Select by the times in `answers.csv`."""
    return [
        data / "competition" / row["file"]
        for row in read_csv(data / "competition" / "answers.csv")
        if all(
            row[column][:1].isdigit() and min_seconds <= float(row[column]) <= max_seconds
            for column in ("minisat_s", "cadical_s")
        )
    ]


def is_within_tolerance(seconds: float, reference: float) -> bool:
    return abs(seconds - reference) <= max(0.03 * reference, 0.02)


def measure_accuracy(data: Path) -> None:
    """`time` runs inside the benchmark, so both measure one execution, and the machine's drift cancels."""
    formulas, pairs = select_formulas(data, 0, 3)[::3], []
    with tempfile.TemporaryDirectory() as directory:
        portfolio, log = Path(directory, "timed.toml"), Path(directory, "times")
        for program, preset in PRESETS.items():
            command = [
                "/usr/bin/time",
                "-q",
                "-f",
                "%U %S",
                "-ao",
                str(log),
                shutil.which(program),
                "{instance}",
            ]
            portfolio.write_text(f"[[solver]]\ncommand = {json.dumps(command)}\npreset = '{preset}'\n")
            for formula in formulas:
                log.write_text("")
                [run] = run_bench([formula], "--portfolio", portfolio, "--timeout", 15)
                if log.read_text():
                    pairs.append((run["cpu_s"], sum(map(float, log.read_text().split()))))
    differences = [1000 * (seconds - reference) for seconds, reference in pairs]
    count = sum(is_within_tolerance(*pair) for pair in pairs)
    report_figure(
        f"CPU time against /usr/bin/time, runs of up to {max(pairs)[0]:.1f} s",
        f"{count} of {len(pairs)} agree; {min(differences):+.0f} to {max(differences):+.0f} ms, "
        f"median {statistics.median(differences):+.0f} ms; "
        f"{len(formulas) * len(PRESETS) - len(pairs)} others were stopped before `time` printed",
        "all within 3% or 20 ms",
        count == len(pairs),
    )


def measure_throughput(data: Path) -> None:
    """The whole process is timed. Two-core runs precede and follow the one-core run, to cancel drift."""
    options = [*select_formulas(data, 0.1, 1.5), "--solver", "cadical", "--solver", "minisat", "--repeat", 5]
    seconds = []
    for core_count in (2, 1, 2):
        runs, wall_seconds = run_solvetop("bench", *options, "--timeout", TIMEOUT, "--cores", core_count)
        seconds.append(wall_seconds)
        cpu = sum(run["cpu_s"] for run in runs)
        print(
            f"  {len(runs)} runs on {core_count} cores: {wall_seconds:.1f} s, {cpu:.1f} s of CPU", flush=True
        )
    ratio = seconds[1] / statistics.mean(seconds[::2])
    report_figure("throughput of two cores over one", f"{ratio:.2f}x", "1.9x", ratio >= 1.9)


def measure_scale() -> None:
    with tempfile.TemporaryDirectory() as directory:
        session = write_bench_session(Path(directory), **generate_grid(5, 10, 5000, TIMEOUT))
        start_time = time.perf_counter()
        command = [SOLVETOP, "report", session, "--output", Path(directory, "report.html")]
        subprocess.run(command, check=True, capture_output=True)
        seconds = time.perf_counter() - start_time
        report_figure("a report on 50 solvers by 5,000 instances", f"{seconds:.1f} s", "10 s", seconds <= 10)
        with start_app("replay", session, "--speed", 20) as terminal:
            terminal.read_until("▸".encode(), 30)
            terminal.read_until(None, 1)
            # Seek to 90%. The replay then goes on adding runs, as a live benchmark would.
            os.write(terminal.fd, _TIMELINE_CLICK)
            # The header then counts about 225,000 runs.
            if not terminal.read_until(b"  22", 30):
                sys.exit("the replay did not seek")
            terminal.read_until(None, 3)
            for name, keys in (("rows", {}), ("solvers", {"keys": (_RIGHT, _LEFT)})):
                latency = terminal.measure_key_latency(**keys)
                report_figure(
                    f"a key press across {name}", f"{1000 * latency:.0f} ms", "100 ms", latency <= 0.1
                )


def main() -> None:
    data, parts = Path(sys.argv[1]).absolute(), sys.argv[2:] or ["accuracy", "throughput", "scale"]
    warm_caches()
    if "accuracy" in parts:
        measure_accuracy(data)
    if "throughput" in parts:
        measure_throughput(data)
    if "scale" in parts:
        measure_scale()


if __name__ == "__main__":
    main()
