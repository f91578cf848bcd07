"""What solvetop adds to external solvers: the time to a first answer, and the cost of reading solutions.

python -m benchmarks.overhead
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.common import SOLVETOP, report_figure, run_solvetop, warm_caches

REPETITIONS = 15
VARIABLE_COUNT, SOLUTION_COUNT, SOLUTIONS_PER_SECOND = 100_000, 200, 50
TINY_FILES = {
    "a.cnf": ("p cnf 2 1\n1 2 0\n", "cadical", "minisat"),
    "a.smt2": ("(set-logic QF_UF)(assert false)(check-sat)\n", "z3", "cvc5"),
    "a.lp": ("Minimize\n x\nSubject To\n c: x >= 2\nEnd\n", "cbc", "glpsol"),
}
STREAMING_SOLVER = f"""
import sys, time
literals = [str(-variable) for variable in range(1, {VARIABLE_COUNT} + 1)]
style, is_json = sys.argv[1], sys.argv[1] == "JSON lines"
if style == "one v line":
    text = "v " + " ".join(literals) + "\\n"
elif style == "many v lines":
    text = "".join("v " + " ".join(literals[i : i + 10]) + "\\n" for i in range(0, len(literals), 10))
elif is_json:
    text = '"solution": [' + ", ".join(literals) + "]}}\\n"
else:
    text = "v " + "0" * len(literals) + "\\n"
start = time.perf_counter()
for cost in range({SOLUTION_COUNT}, 0, -1):
    deadline = time.process_time() + 1 / {SOLUTIONS_PER_SECOND}
    while time.process_time() < deadline:
        pass
    sys.stdout.write(f'{{{{"objective": {{cost}}, ' if is_json else f"o {{cost}}\\n")
    sys.stdout.write(text)
    sys.stdout.flush()
open(sys.argv[2], "w").write(str(time.perf_counter() - start))
"""


def measure_first_answer(instance: Path, solvers: list[str]) -> float:
    options = [word for solver in solvers for word in ("--solver", solver)]
    with tempfile.TemporaryDirectory() as sessions:
        command = [SOLVETOP, "race", instance, *options, "--json", "--sessions", sessions]
        start_time = time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
            assert json.loads(process.stdout.readline())["winner"]
            return time.perf_counter() - start_time


def measure_slowdown(directory: Path, style: str) -> float:
    """Return the solver's wall time on one core of a race, over its time when it prints to /dev/null."""
    script, instance, seconds = (directory / name for name in ("solver.py", "a.wcnf", "seconds"))
    script.write_text(STREAMING_SOLVER)
    instance.write_text(f"p wcnf {VARIABLE_COUNT} 1 9\n1 {VARIABLE_COUNT} 0\n")
    subprocess.run([sys.executable, script, style, seconds], stdout=subprocess.DEVNULL, check=True)
    seconds_alone = float(seconds.read_text())
    solver = f"{sys.executable} {script} '{style}' {seconds}"
    (result,), _ = run_solvetop("race", instance, "--solver", solver, "--cores", 1)
    assert result["verified"]
    return float(seconds.read_text()) / seconds_alone


def main() -> None:
    warm_caches()
    with tempfile.TemporaryDirectory() as directory:
        for name, (text, *solvers) in TINY_FILES.items():
            (instance := Path(directory, name)).write_text(text)
            seconds = statistics.median(measure_first_answer(instance, solvers) for _ in range(REPETITIONS))
            report_figure(
                f"first answer of {' and '.join(solvers)}", f"{seconds:.2f} s", "0.3 s", seconds <= 0.3
            )
        for style in ("0/1 string", "one v line", "many v lines", "JSON lines"):
            slowdown = measure_slowdown(Path(directory), style)
            report_figure(f"slowdown by solutions as {style}", f"{slowdown:.2f}x", "1.5x", slowdown < 1.5)


if __name__ == "__main__":
    main()
