"""ASlib scenarios (Bischl and others): every solver's recorded time on every instance."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import arff
import numpy as np
import yaml
from numpy.typing import NDArray

from engine.problems.files import read_text
from engine.protocol.errors import InputError


@dataclass(frozen=True)
class Scenario:
    """Instances that no solver solves are excluded."""

    name: str
    cutoff: float
    solvers: list[str]
    instances: list[str]
    times: NDArray[np.float64]
    """(instances, solvers); inf where it did not solve within the cutoff."""
    features: list[dict[str, float]]

    def compute_par10(self, times: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return the mean over instances."""
        mean: NDArray[np.float64] = np.where(times <= self.cutoff, times, 10 * self.cutoff).mean(axis=0)
        return mean


def read_scenario(directory: Path) -> Scenario:
    """Of repeated runs, the first counts. Features are optional."""
    cutoff = _read_cutoff(directory / "description.txt")
    runs: dict[str, dict[str, float]] = {}
    path = directory / "algorithm_runs.arff"
    names, rows = _read_table(path)
    if len(names) < 5 or names[-1].lower() != "runstatus":
        raise InputError(f"{path}: expected instance_id, repetition, algorithm, a run time and runstatus")
    for instance, _, solver, time, *rest in rows:
        is_solved = str(rest[-1]).strip() == "ok" and isinstance(time, int | float) and 0 <= time <= cutoff
        runs.setdefault(str(instance), {}).setdefault(str(solver), time if is_solved else math.inf)
    solvers = sorted({solver for times in runs.values() for solver in times})
    instances = [instance for instance, times in runs.items() if min(times.values()) < math.inf]
    if not instances:
        raise InputError(f"{path}: no instance is solved within the cutoff")
    path = directory / "feature_values.arff"
    names, rows = _read_table(path) if path.exists() else ([], [])
    values = {
        str(row[0]): [value if isinstance(value, int | float) else math.nan for value in row[2:]]
        for row in reversed(rows)
    }
    features = [
        dict(zip(names[2:], values.get(instance, [math.nan] * len(names)), strict=False))
        for instance in instances
    ]
    times = np.array([[runs[instance].get(solver, math.inf) for solver in solvers] for instance in instances])
    return Scenario(directory.name, cutoff, solvers, instances, times, features)


def _read_cutoff(path: Path) -> float:
    try:
        description = yaml.safe_load(read_text(path))
        cutoff, performance_type = (
            float(description["algorithm_cutoff_time"]),
            description["performance_type"],
        )
    except (yaml.YAMLError, TypeError, KeyError, ValueError) as error:
        raise InputError(f"{path}: needs algorithm_cutoff_time and performance_type ({error})") from error
    if (
        performance_type[0] if isinstance(performance_type, list) and performance_type else performance_type
    ) != "runtime" or not 0 < cutoff < math.inf:
        raise InputError(f"{path}: only scenarios of run times with a cutoff can be simulated")
    return cutoff


def _read_table(path: Path) -> tuple[list[str], list[list[Any]]]:
    try:
        table = arff.loads(read_text(path))
    except (arff.ArffException, ValueError) as error:
        raise InputError(f"{path}: {error}") from error
    return [name for name, _ in table["attributes"]], table["data"]
