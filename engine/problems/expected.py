"""`--expected`: a CSV file of known answers."""

import csv
import io
import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from decimal import Decimal
from itertools import dropwhile
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from engine.problems.files import read_text, strip_compression_suffix
from engine.protocol.enums import Status
from engine.protocol.errors import InputError
from engine.protocol.jobs import ExpectedAnswer
from engine.protocol.values import parse_number

_DELIMITERS = ",;\t|"
_INSTANCE_HEADERS = ("instance", "file", "filename", "path", "name", "model", "benchmark", "problem")
_ANSWER_HEADERS = ("answer", "expected", "status", "result")
_OBJECTIVE_HEADERS = ("objective", "optimum", "cost", "log10")
_STATUSES = {
    **dict.fromkeys(("sat", "satisfiable", "feasible", "optimal"), Status.SAT),
    **dict.fromkeys(("unsat", "unsatisfiable", "infeasible"), Status.UNSAT),
    "unbounded": Status.UNBOUNDED,
}
_UNKNOWN_VALUES = ("", "unknown", "open", "timeout", "?", "-", "na", "n/a", "nan", "null", "none")
_BOOLEANS = dict.fromkeys(("yes", "y", "true", "1"), True) | dict.fromkeys(
    ("no", "n", "false", "0", ""), False
)


class _Columns(NamedTuple):
    instance: int
    values: list[int]
    """Each holds a status or an objective."""
    proved: int | None = None


def read_expected_answers(path: Path, instances: Sequence[str]) -> dict[str, ExpectedAnswer]:
    """Return the answers that `path` gives for `instances`. Rows for other instances are ignored."""
    instances_by_name = _index_instances(instances)
    answers: dict[str, ExpectedAnswer] = {}
    row_count = match_count = 0
    for line_number, name, values, proved in _read_rows(path):
        try:
            answer, matches = _parse_answer(values, proved), _match_name(name, path, instances_by_name)
            row_count, match_count = row_count + 1, match_count + len(matches)
            for instance in matches:
                if answer and answers.setdefault(instance, answer) != answer:
                    raise InputError(f"an earlier line has another answer for {name}")
        except InputError as error:
            raise InputError(f"{path}, line {line_number}: {error}") from error
    if not match_count:
        raise InputError(f"{path}: none of its {row_count:,} rows names an instance of this run")
    return answers


def _read_rows(path: Path) -> Iterator[tuple[int, str, list[str], str]]:
    """Yield each row's line number, instance name, values and `proved` value."""
    text = read_text(path)
    try:
        tables = {delimiter: _split_table(text, delimiter) for delimiter in _DELIMITERS}
    except csv.Error as error:
        raise InputError(f"{path}: {error}") from error
    # The delimiter is the one with which the table starts earliest.
    if not (starts := {delimiter: rows[0][0] for delimiter, rows in tables.items() if rows}):
        raise InputError(f"{path}: expected a header with `instance`, and `answer` or `objective`")
    rows = tables[delimiter := min(starts, key=starts.__getitem__)]
    first_row = rows[0][1]
    header_columns = None if _is_headerless_row(first_row) else _parse_header(first_row)
    columns = header_columns or _Columns(0, [1])
    for line_number, row in rows:
        if any(row[len(first_row) :]):
            raise InputError(f"{path}, line {line_number}: too many values; quote any {delimiter!r}")
        if not (header_columns and row == first_row):
            row = row + [""] * len(first_row)
            proved = "yes" if columns.proved is None else row[columns.proved]
            yield line_number, row[columns.instance], [row[index] for index in columns.values], proved


def _split_table(text: str, delimiter: str) -> list[tuple[int, list[str]]]:
    """Return the numbered rows, without titles, comments and empty rows."""
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    rows = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
    rows = [(number, row) for number, row in rows if any(row) and not row[0].startswith("#")]
    return list(dropwhile(lambda item: not (_is_headerless_row(item[1]) or _parse_header(item[1])), rows))


def _parse_header(row: Sequence[str]) -> _Columns | None:
    """A header matches by any of its words, as `best_log10` does, unless another matches as a whole."""
    names = [cell.lower() for cell in row]

    def find_column(candidates: Collection[str]) -> int | None:
        exact = (names.index(name) for name in candidates if name in names)
        partial = (
            index for index, name in enumerate(names) if set(re.split(r"[\s_]", name)) & set(candidates)
        )
        return next(exact, next(partial, None))

    instance = find_column(_INSTANCE_HEADERS) or 0
    values = [find_column(_ANSWER_HEADERS), find_column(_OBJECTIVE_HEADERS)]
    indices = [index for index in values if index is not None and index != instance]
    return (
        _Columns(instance, indices, names.index("proved") if "proved" in names else None) if indices else None
    )


def _is_headerless_row(row: Sequence[str]) -> bool:
    return len(row) == 2 and (row[1].lower() in _STATUSES or parse_number(row[1]) is not None)


def _parse_answer(values: Sequence[str], proved: str) -> ExpectedAnswer | None:
    status, objective, rounding_error = None, None, 0.0
    if (is_proved := _BOOLEANS.get(proved.lower())) is None:
        raise InputError(f"proved is {proved!r}; write yes or no")
    for value in map(str.lower, values):
        if value in _STATUSES:
            status, is_proved = _STATUSES[value], is_proved and value != "feasible"
        elif (number := parse_number(value)) is not None:
            objective = number
            if isinstance(number, float):
                rounding_error = 0.5 * 10.0 ** min(int(Decimal(value).as_tuple().exponent), 300)
        elif value not in _UNKNOWN_VALUES:
            raise InputError(f"{value!r} is not sat, unsat, unbounded, unknown or a number such as -1234.5")
    if status in (Status.UNSAT, Status.UNBOUNDED) or objective is None:
        return ExpectedAnswer(status) if status else None
    return ExpectedAnswer(Status.SAT, objective, rounding_error, is_proved)


def _index_instances(instances: Sequence[str]) -> dict[str, list[str]]:
    """Index each instance by its file name without a compression suffix, and without any suffix."""
    index = defaultdict(list)
    for instance in instances:
        plain_path = strip_compression_suffix(Path(instance))
        for name in {plain_path.name, plain_path.stem}:
            index[name].append(instance)
    return index


def _match_name(name: str, csv_path: Path, instances_by_name: dict[str, list[str]]) -> list[str]:
    """`name` is a path from the directory of `csv_path`, or the end of an instance's path."""
    if not name:
        raise InputError("the instance's name is empty")
    path = Path(PurePosixPath(name.replace("\\", "/")))
    candidates = instances_by_name.get(strip_compression_suffix(path).name if path.name else "", [])
    directory = os.path.realpath(csv_path.parent / path.parent)
    matches = [instance for instance in candidates if os.path.realpath(Path(instance).parent) == directory]
    if not matches:
        ending = path.parent.parts
        matches = [
            item for item in candidates if not ending or Path(item).parent.parts[-len(ending) :] == ending
        ]
    matches = [instance for instance in matches if Path(instance).name == path.name] or matches
    if len(matches) > 1:
        raise InputError(f"{name} may be {matches[0]} or {matches[1]}; write more of its path")
    return matches
