"""Running the installed command from a test."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.harness import TIMEOUT, has_exited  # noqa: F401

SOLVETOP = str(Path(sys.executable).with_name("solvetop"))
LONG_SEARCH = {"model": "grid:22x50@1", "ibound": 7}


def run_solvetop(*arguments, **options):
    command = [SOLVETOP, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT, **options)


def run_json(*arguments, status=0, **options):
    completed = run_solvetop(*arguments, "--json", **options)
    assert status in (None, completed.returncode), completed.stderr
    return [json.loads(line) for line in completed.stdout.splitlines()]


def requires_programs(*programs):
    return pytest.mark.skipif(not all(map(shutil.which, programs)), reason=f"needs {' and '.join(programs)}")


def write_cnf(path, cnf):
    lines = [" ".join(map(str, (*clause, 0))) for clause in cnf.iter_clauses()]
    path.write_text(f"p cnf {cnf.variable_count} {len(lines)}\n" + "\n".join(lines) + "\n")
    return path
