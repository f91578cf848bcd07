"""Writes the shipped prior from the runs that `runtimes` recorded, and priors that leave families out.

python -m benchmarks.prior RESULTS_DIRECTORY
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

import msgspec

from benchmarks.common import SOLVETOP
from benchmarks.runtimes import CNF_SETS, FIELD_SETS, has_records, load_records
from engine.protocol.enums import EndReason
from engine.protocol.events.race import RaceRecord
from engine.race.models.prior import SHIPPED_PRIOR_PATH, Prior, PriorTable, measure_calibration_seconds

_FAMILY_ALIASES = {"uuf": "uf", "f": "uf", "wcsp": "spot", "heizmann": "ultimateautomiz", "cut": "bromberger"}
"""Names that come from one generator or application."""


def get_family(file_name: str) -> str:
    """Return the first word of the name, after an SMT-LIB logic."""
    name = file_name.split("-", 1)[1] if ".smt2" in file_name else file_name
    word = re.findall("[a-z]+", name.lower())[0]
    return _FAMILY_ALIASES.get(word, word)


def split_families(file_names: Iterable[str]) -> list[list[str]]:
    """Return two folds of about equal size that share no family."""
    families, folds = defaultdict(list), [[], []]
    for name in sorted(file_names):
        families[get_family(name)].append(name)
    for names in sorted(families.values(), key=len, reverse=True):
        min(folds, key=len).extend(names)
    return folds


def create_prior(results_directory: Path, held_out_files: Collection[str] = ()) -> Prior:
    """Leave out the families of `held_out_files`."""
    families, records_by_kind = set(map(get_family, held_out_files)), defaultdict(list)
    for set_name in filter(lambda name: has_records(results_directory, name), (*CNF_SETS, *FIELD_SETS)):
        for name, record in sorted(load_records(results_directory, set_name).items()):
            if get_family(name) not in families:
                records_by_kind[record.kind].append(record)
    tables = {kind: _create_table(records) for kind, records in records_by_kind.items()}
    return Prior(float(f"{measure_calibration_seconds():.3g}"), tables)


def race_held_out(
    directory: Path,
    file_names: Sequence[str],
    results_directory: Path,
    cores: Sequence[int],
    *options: object,
    held_out: Collection[str],
    sessions: Path | None = None,
) -> dict[str, dict]:
    """Race with a prior that lacks the families of `held_out`. The whole program is held to `cores`."""
    with tempfile.TemporaryDirectory() as scratch:
        prior_path = Path(scratch) / "prior.json"
        prior_path.write_bytes(msgspec.json.encode(create_prior(results_directory, held_out)))
        # Without a PATH no installed program joins the portfolio.
        command = [
            "taskset", "-c", ",".join(map(str, cores)), "env", "PATH=", SOLVETOP, "race",
            *(directory / name for name in file_names), *options, "--jobs", 1, "--json",
            "--sessions", sessions or scratch,
        ]  # fmt: skip
        env = os.environ | {"SOLVETOP_PRIOR": str(prior_path)}
        output = subprocess.run(list(map(str, command)), capture_output=True, text=True, env=env)
    if not (results := [json.loads(line) | {"solution": None} for line in output.stdout.splitlines()]):
        sys.exit(output.stderr)
    return {Path(result["instance"]).name: result for result in results}


def _create_table(records: list[RaceRecord]) -> PriorTable:
    keys, rows = sorted({run.solver for record in records for run in record.runs}), []
    for record in records:
        times = {run.solver: run.cpu if run.reason is EndReason.WON else -run.cpu for run in record.runs}
        features = [value and round(value, 2) for value in record.features.values()]
        rows.append((features, [float(f"{times.get(key, 0):.2g}") for key in keys]))
    return PriorTable(list(records[0].features), keys, rows)


if __name__ == "__main__":
    text = msgspec.json.encode(create_prior(Path(sys.argv[1]))).decode()
    SHIPPED_PRIOR_PATH.write_text(text.replace(",[[", ",\n[[").replace('},"', '},\n"') + "\n")
