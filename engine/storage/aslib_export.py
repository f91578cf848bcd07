"""Writes measurements as an ASlib scenario, in the format of github.com/coseal/aslib-spec."""

import math
import string
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

import arff
import yaml

from engine.protocol.errors import InputError
from engine.protocol.events.bench import Cell
from engine.state.answers import find_conflicts
from engine.state.outcomes import Outcome, get_outcome
from engine.storage.measurements import Measurements

_KEY_ATTRIBUTES = [("instance_id", "STRING"), ("repetition", "NUMERIC")]
_RUN_STATUSES = ["ok", "timeout", "memout", "not_applicable", "crash", "other"]
_FEATURE_STATUSES = ["ok", "timeout", "memout", "presolved", "crash", "other"]
_STATUSES_BY_OUTCOME = {
    Outcome.SOLVED: "ok",
    Outcome.TIMEOUT: "timeout",
    Outcome.MEMOUT: "memout",
    Outcome.NOT_APPLICABLE: "not_applicable",
    Outcome.ERROR: "crash",
}
"""Any other outcome has the status `other`."""
_README = """\
Exported by solvetop, which also computed the features. Runtimes are CPU seconds{simulated}.
The cutoff was enforced on wall time, and a run with the status `timeout` has it as its runtime.

A run with the status `crash` exited with an error, or its instance could not be read.
A run with the status `other` has the CPU time that it got, and is one of these:
{other_counts}
A censored run was stopped in a race, or never started there. Its runtime is only a lower bound.

A feature is missing where it is undefined, belongs to another kind of problem, or the instance was not read.
Its step then has the status `other`. Features that are missing together form one step.

Characters outside ASCII in names are percent-encoded. The algorithms were:
{algorithms}
"""


def write_scenario(measurements: Measurements, directory: Path) -> None:
    instances = sorted({run.cell.instance for run in measurements.runs})
    if not instances:
        raise InputError("there are no runs here to export as an ASlib scenario")
    names = {instance: _encode_name(measurements.instances[instance]) for instance in instances}
    solvers = [_encode_name(solver.name) for solver in measurements.solvers]
    runs = _list_runs(measurements, instances)
    values_by_feature = _collect_features(measurements, instances)
    steps = _group_into_steps(values_by_feature)
    tables: dict[str, tuple[list[Any], list[list[Any]]]] = {
        "algorithm_runs": (
            [("algorithm", "STRING"), ("runtime", "NUMERIC"), ("runstatus", _RUN_STATUSES)],
            [
                [names[cell.instance], cell.repetition, solvers[cell.solver], seconds, _get_status(outcome)]
                for cell, outcome, seconds in runs
            ],
        ),
        "feature_values": (
            [(feature, "NUMERIC") for feature in values_by_feature],
            [
                [name, 1, *(values[row] for values in values_by_feature.values())]
                for row, name in enumerate(names.values())
            ],
        ),
        "feature_runstatus": (
            [(step, _FEATURE_STATUSES) for step in steps],
            [
                [name, 1]
                + ["other" if values_by_feature[step[0]][row] is None else "ok" for step in steps.values()]
                for row, name in enumerate(names.values())
            ],
        ),
    }
    scenario_id = _encode_name(directory.absolute().name)
    directory.mkdir(parents=True, exist_ok=True)
    description = _make_description(scenario_id, measurements, solvers, steps)
    (directory / "description.txt").write_text(yaml.safe_dump(description, sort_keys=False))
    (directory / "readme.txt").write_text(_format_readme(measurements, [outcome for _, outcome, _ in runs]))
    for name, (attributes, rows) in tables.items():
        relation = f"{name.upper()}_{scenario_id}"
        table = {"relation": relation, "attributes": _KEY_ATTRIBUTES + attributes, "data": rows}
        (directory / f"{name}.arff").write_text(arff.dumps(table))


def _get_status(outcome: Outcome) -> str:
    return _STATUSES_BY_OUTCOME.get(outcome, "other")


def _encode_name(name: str) -> str:
    return quote(name, safe=" " + string.punctuation.translate(str.maketrans("", "", "%\"'\\")))


def _list_runs(measurements: Measurements, instances: Sequence[int]) -> list[tuple[Cell, Outcome, float]]:
    """The format needs a solver to have the same repetitions on every instance."""
    conflicts = find_conflicts(measurements.runs, measurements.solvers)
    wrong = {cell for conflict in conflicts.values() for cell in conflict.wrong}
    cutoff, repetition_counts = measurements.cutoff, [1] * len(measurements.solvers)
    results = {}
    for run in measurements.runs:
        outcome = Outcome.WRONG if run.cell in wrong else get_outcome(run)
        results[run.cell] = outcome, cutoff if outcome is Outcome.TIMEOUT else run.cpu_s
        repetition_counts[run.cell.solver] = max(repetition_counts[run.cell.solver], run.cell.repetition)
    cells = (
        Cell(instance, solver, repetition + 1)
        for instance in instances
        for solver, count in enumerate(repetition_counts)
        for repetition in range(count)
    )
    return [(cell, *results.get(cell, (Outcome.MISSING, 0.0))) for cell in cells]


def _collect_features(measurements: Measurements, instances: Sequence[int]) -> dict[str, list[float | None]]:
    """Return each feature's values, in the order of `instances`."""
    values_by_feature: dict[str, list[float | None]] = defaultdict(lambda: [None] * len(instances))
    for row, instance in enumerate(instances):
        if description := measurements.descriptions.get(instance):
            for name, value in description.features.items():
                values_by_feature[name][row] = value
    return {_encode_name(name): values for name, values in values_by_feature.items()}


def _group_into_steps(values_by_feature: dict[str, list[float | None]]) -> dict[str, list[str]]:
    """A step either provides all of its features or none."""
    groups = defaultdict(list)
    for name, values in values_by_feature.items():
        groups[tuple(value is None for value in values)].append(name)
    return {f"step_{number}": features for number, features in enumerate(groups.values(), 1)}


def _make_description(
    scenario_id: str, measurements: Measurements, solvers: list[str], steps: dict[str, list[str]]
) -> dict[str, Any]:
    """Published scenarios have `metainfo_algorithms` in place of the specification's two lists."""
    cutoff = measurements.cutoff
    return {
        "scenario_id": scenario_id,
        "performance_measures": ["runtime"],
        "maximize": [False],
        "performance_type": ["runtime"],
        "algorithm_cutoff_time": int(cutoff) if cutoff == math.floor(cutoff) else cutoff,
        **dict.fromkeys(("algorithm_cutoff_memory", "features_cutoff_time", "features_cutoff_memory"), "?"),
        "algorithms_deterministic": [],
        "algorithms_stochastic": solvers,
        "metainfo_algorithms": {
            name: {"configuration": _encode_name(solver.description), "deterministic": False}
            for name, solver in zip(solvers, measurements.solvers, strict=True)
        },
        "number_of_feature_steps": len(steps),
        "feature_steps": {step: {"provides": features} for step, features in steps.items()},
        "default_steps": list(steps),
        "features_deterministic": [feature for features in steps.values() for feature in features],
        "features_stochastic": [],
    }


def _format_readme(measurements: Measurements, outcomes: list[Outcome]) -> str:
    return _README.format(
        simulated=" of a simulation" if measurements.is_simulated else "",
        other_counts="\n".join(
            f"- {outcome.label}: {outcomes.count(outcome)} runs"
            for outcome in Outcome
            if outcome not in _STATUSES_BY_OUTCOME
        ),
        algorithms="\n".join(
            f"- {_encode_name(solver.name)}: {_encode_name(solver.description)}"
            for solver in measurements.solvers
        ),
    )
