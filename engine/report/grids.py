"""Families of solvers that vary in exactly two parameters."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from engine.protocol.events.bench import BenchSolver
from engine.protocol.portfolio import format_parameter


class Grid(NamedTuple):
    family: str
    row_parameter: str
    column_parameter: str
    row_values: list[str]
    column_values: list[str]
    solvers: dict[tuple[int, int], int]
    """The index of the solver at each row and column."""


def find_grids(solvers: Sequence[BenchSolver]) -> list[Grid]:
    parameters_by_family: dict[str, dict[int, dict[str, str]]] = defaultdict(dict)
    for index, solver in enumerate(solvers):
        parameters = {name: format_parameter(value) for name, value in solver.parameters.items()}
        parameters_by_family[solver.family][index] = parameters
    grids = []
    for family, members in parameters_by_family.items():
        names = dict.fromkeys(name for parameters in members.values() for name in parameters)
        values = {
            name: list(dict.fromkeys(item.get(name, "") for item in members.values())) for name in names
        }
        if len(varying := [name for name in names if len(values[name]) > 1]) == 2:
            row, column = varying
            positions = {
                (values[row].index(item.get(row, "")), values[column].index(item.get(column, ""))): index
                for index, item in members.items()
            }
            grids.append(Grid(family, row, column, values[row], values[column], positions))
    return grids
