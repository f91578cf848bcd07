"""External SMT and MIP solvers against the known answers.

python -m benchmarks.external DATA
"""

import sys
from collections import Counter
from pathlib import Path

from benchmarks.common import read_csv, report_figure, run_solvetop

TIMEOUT = 5
SOLVERS = {"smt": ("z3", "cvc5"), "mip": ("cbc {instance} solve", "glpsol")}
RELATIVE_TOLERANCE = 1e-4


def is_contradiction(result: dict, expected: dict[str, str]) -> bool:
    if "answer" in expected:
        return {result["status"], expected["answer"]} == {"sat", "unsat"}
    if result["objective"] is None:
        return result["status"] in ("unsat", "unbounded", "optimal", "solved")
    optimum = float(expected["objective"])
    excess, tolerance = result["objective"] - optimum, RELATIVE_TOLERANCE * abs(optimum) + 1e-6
    has_invalid_bound = result["bound"] is not None and result["bound"] > optimum + tolerance
    return excess < -tolerance or has_invalid_bound or (result["status"] == "optimal" and excess > tolerance)


def main() -> None:
    for name, solvers in SOLVERS.items():
        directory = Path(sys.argv[1]) / name
        expected = {row["file"]: row for row in read_csv(directory / "answers.csv")}
        for solver in solvers:
            results, _ = run_solvetop("race", directory, "--solver", solver, "--timeout", TIMEOUT)
            by_name = {Path(result["instance"]).name: result for result in results}
            wrong = [file for file, row in expected.items() if is_contradiction(by_name[file], row)]
            statuses = dict(Counter(result["status"] for result in results))
            report_figure(f"{solver}: {statuses}; contradictions", str(wrong or 0), "0", not wrong)
            for result in results:
                if result["status"] == "error":
                    print(f"  {Path(result['instance']).name}: {result['reason']}")


if __name__ == "__main__":
    main()
