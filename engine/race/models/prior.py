"""What a fresh install knows: run times that were measured on public instances, with the instances' features.

`python -m benchmarks.prior` writes prior.json. Its rows enter a runtime matrix before the user's own races.
"""

import hashlib
import os
import time
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import msgspec

from engine.protocol.enums import EndReason
from engine.protocol.errors import InputError
from engine.protocol.events.race import AlgorithmRun, RaceRecord
from engine.solvers.base import Solver

SHIPPED_PRIOR_PATH = Path(__file__).with_suffix(".json")
_CALIBRATION_REPETITIONS, _CALIBRATION_SIZE = 5, 2000


class PriorTable(msgspec.Struct):
    feature_names: list[str]
    solver_keys: list[str]
    """Values of `Solver.prior_key`."""
    rows: list[tuple[list[float | None], list[float]]]
    """Features, and each solver's CPU seconds: negated if it did not finish, and 0 if it did not run."""


class Prior(msgspec.Struct):
    calibration_seconds: float = 1.0
    """`measure_calibration_seconds` on the machine that measured the rows."""
    tables: dict[str, PriorTable] = {}
    """By problem kind."""

    def create_records(
        self, kind: str, feature_names: Sequence[str], solvers: Sequence[Solver]
    ) -> list[RaceRecord]:
        """Return the rows as races of `solvers` on this machine."""
        table = self.tables.get(kind)
        if not table or table.feature_names != list(feature_names):
            return []
        known = [solver for solver in solvers if solver.prior_key in table.solver_keys]
        columns = [table.solver_keys.index(solver.prior_key) for solver in known]
        scale = measure_calibration_seconds() / self.calibration_seconds if known else 1.0
        return [
            RaceRecord(
                0,
                kind,
                dict(zip(feature_names, features, strict=True)),
                [
                    _create_run(solver, scale * times[column])
                    for solver, column in zip(known, columns, strict=True)
                    if times[column]
                ],
            )
            for features, times in table.rows
        ]


def load_prior() -> Prior:
    """SOLVETOP_PRIOR names another file, or is empty for none."""
    if not (path := os.environ.get("SOLVETOP_PRIOR", SHIPPED_PRIOR_PATH)):
        return Prior()
    try:
        return msgspec.json.decode(Path(path).read_bytes(), type=Prior)
    except (OSError, msgspec.DecodeError) as error:
        raise InputError(f"SOLVETOP_PRIOR: {path} is not a readable prior ({error})") from error


@cache
def measure_calibration_seconds() -> float:
    """Time a fixed sort, whose branches and memory accesses resemble a solver's more than arithmetic does."""
    values = memoryview(hashlib.shake_128().digest(2 * _CALIBRATION_SIZE)).cast("H").tolist()
    durations = []
    for repetition in range(_CALIBRATION_REPETITIONS):
        # Another order each time, or the branch predictor would learn it.
        shuffled = [value * (2 * repetition + 1) % 2**16 for value in values]
        start = time.process_time()
        shuffled.sort()
        durations.append(time.process_time() - start)
    return max(min(durations), 1e-6)


def _create_run(solver: Solver, seconds: float) -> AlgorithmRun:
    reason = EndReason.WON if seconds > 0 else EndReason.TIMEOUT
    return AlgorithmRun(solver.name, [], abs(seconds), reason, solver.definition)
