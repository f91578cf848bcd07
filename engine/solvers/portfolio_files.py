"""From `--portfolio` and `--solver` to a checked portfolio. Errors are raised before any solver starts."""

import math
import os
import re
import shlex
import shutil
import tomllib
from collections import Counter
from itertools import product
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from engine.protocol.errors import InputError, make_unknown_name_error
from engine.protocol.portfolio import (
    Parameter,
    Portfolio,
    SolverCommand,
    fill_placeholders,
    find_placeholders,
    format_parameter,
)
from engine.protocol.sizes import parse_size
from engine.protocol.values import Number, Sense
from engine.solvers.external.presets import PRESETS, detect_preset

MAX_SOLVERS = 1000
_BUILTIN_PLACEHOLDERS = ("instance", "seed", "result", "threads", "incumbent", "objective")
_Table = TypeVar("_Table", bound=Struct)


class _SolverTable(Struct):
    builtin: str | None = None
    name: str | None = None
    command: list[str] | str = []
    preset: str | None = None
    parameters: dict[str, Parameter] = {}
    grid: dict[str, Annotated[list[Parameter], Meta(min_length=1)]] = {}
    env: dict[str, Parameter] = {}
    cwd: str | None = None
    threads: Annotated[int, Meta(ge=1)] = 1
    memory: str | None = None
    progress: str | None = None
    objective: str | None = None
    success: str | None = None
    success_codes: list[int] | None = None
    formats: Annotated[list[str], Meta(min_length=1)] | None = None


class _PortfolioFile(Struct):
    solver: list[dict[str, Any]] = []
    features: list[str] | str = []
    goal: Sense = "minimise"
    target: Number | None = None


def choose_portfolio(portfolio_name: str | None, command_lines: list[str]) -> Portfolio:
    """`command_lines` are added to the named portfolio. Without one, they are the whole portfolio."""
    if portfolio_name and (portfolio_name.lower().endswith(".toml") or Path(portfolio_name).is_file()):
        portfolio = _read_portfolio_file(Path(portfolio_name))
    else:
        portfolio = Portfolio([portfolio_name or "default"] if portfolio_name or not command_lines else [])
    commands = list(portfolio.commands)
    for line in command_lines:
        try:
            commands += _expand_grid(_SolverTable(command=line), Path.cwd())
        except InputError as error:
            raise InputError(f"--solver {line!r}: {error}") from error
    if len(commands) > MAX_SOLVERS:
        raise InputError(f"{len(commands):,} solvers; the limit is {MAX_SOLVERS:,}")
    return replace(portfolio, commands=_make_names_unique(commands))


def _read_portfolio_file(path: Path) -> Portfolio:
    location = str(path)
    try:
        file = _convert_table(tomllib.loads(path.read_text("utf-8-sig")), _PortfolioFile)
        directory, builtin, commands = path.absolute().parent, [], []
        features = _parse_command(file.features, directory, ["instance"]) if file.features else []
        if not file.solver:
            raise InputError("it has no [[solver]] table")
        if file.target is not None and not math.isfinite(file.target):
            raise InputError("target must be a finite number")
        for number, table in enumerate(file.solver, 1):
            location = f"{path}, solver {number}"
            solver = _convert_table(table, _SolverTable)
            if solver.builtin is None:
                commands += _expand_grid(solver, directory)
            elif len(table) > 1:
                raise InputError("a built-in solver takes no other key")
            else:
                builtin.append(solver.builtin)
    except OSError as error:
        raise InputError(f"{location}: {error.strerror}") from error
    except (InputError, ValueError) as error:
        raise InputError(f"{location}: {error}") from error
    return Portfolio(builtin, commands, features, str(directory), file.goal, file.target)


def _convert_table(table: dict[str, Any], type_: type[_Table]) -> _Table:
    for key in table.keys() - set(type_.__struct_fields__):
        raise make_unknown_name_error("unknown key", key, type_.__struct_fields__)
    try:
        return msgspec.convert(table, type_)
    except msgspec.ValidationError as error:
        raise InputError(str(error).replace("`$.", "`")) from error


def _expand_grid(solver: _SolverTable, directory: Path) -> list[SolverCommand]:
    """Return one command for each point of the grid. Relative paths start from `directory`."""
    if (count := math.prod(map(len, solver.grid.values()))) > MAX_SOLVERS:
        raise InputError(f"its grid has {count:,} points; the limit is {MAX_SOLVERS:,}")
    parameter_names = [*solver.parameters, *solver.grid]
    env = {name: format_parameter(value) for name, value in solver.env.items()}
    cwd = directory / Path(solver.cwd or "").expanduser()
    if not cwd.is_dir():
        raise InputError(f"cwd: no directory {cwd}")
    arguments = _parse_command(
        solver.command, cwd, [*_BUILTIN_PLACEHOLDERS, *parameter_names], env.get("PATH")
    )
    _check_placeholders(list(env.values()), [*_BUILTIN_PLACEHOLDERS, *parameter_names])
    _check_placeholders([solver.name or ""], parameter_names)
    used = {name for text in (*arguments, *env.values()) for name in find_placeholders(text)}
    for name in solver.grid.keys() - used:
        raise InputError(f"grid.{name} is not used: put {{{name}}} in the command")
    preset = solver.preset or detect_preset(Path(arguments[0]).name)
    if preset not in PRESETS:
        raise make_unknown_name_error("unknown preset", preset, PRESETS)
    for key in ("progress", "objective", "success"):
        _check_pattern(key, getattr(solver, key))
    family = solver.name or _get_default_name(arguments)
    template = SolverCommand(
        family, arguments, family, preset, {}, env, str(cwd), solver.threads,
        None if solver.memory is None else parse_size(solver.memory, "memory"),
        solver.progress, solver.objective, solver.success, solver.success_codes,
        solver.formats and [name.lower().removeprefix(".") for name in solver.formats],
    )  # fmt: skip
    commands = []
    for point in product(*solver.grid.values()):
        grid_values = dict(zip(solver.grid, point, strict=True))
        parameters = solver.parameters | grid_values
        unnamed = [f"{key}={{{key}}}" for key in grid_values if key not in find_placeholders(family)]
        name = fill_placeholders(" ".join([family, *unnamed]), parameters.__getitem__)
        commands.append(replace(template, name=name, parameters=parameters))
    return commands


def _parse_command(
    command: list[str] | str, directory: Path, names: list[str], search_path: str | None = None
) -> list[str]:
    try:
        arguments = shlex.split(command) if isinstance(command, str) else list(command)
    except ValueError as error:
        raise InputError(str(error).lower()) from error
    if not arguments:
        raise InputError("give a command, or the name of a builtin")
    for operator in {"|", "<", ">", ">>", "2>&1", "&&"}.intersection(arguments):
        raise InputError(f"no shell runs the command, so {operator!r} would do nothing; put it in a script")
    _check_placeholders(arguments, names)
    program = str(directory / Path(arguments[0]).expanduser()) if os.sep in arguments[0] else arguments[0]
    if not (program_path := shutil.which(program, path=search_path)):
        raise InputError(
            f"{program} is {'not executable' if Path(program).is_file() else 'not installed, or not on PATH'}"
        )
    takes_instance = any("instance" in find_placeholders(argument) for argument in arguments)
    return [str(Path(program_path).absolute()), *arguments[1:], *([] if takes_instance else ["{instance}"])]


def _check_placeholders(texts: list[str], names: list[str]) -> None:
    for name in {name for text in texts for name in find_placeholders(text)}.difference(names):
        raise make_unknown_name_error("unknown placeholder (double the braces to keep them)", name, names)


def _check_pattern(key: str, pattern: str | None) -> None:
    try:
        if pattern is not None and re.compile(pattern).groups < (key != "success"):
            raise InputError(f"{key}: put (parentheses) around the number in the pattern")
    except re.error as error:
        raise InputError(f"{key}: not a regular expression ({error})") from error


def _get_default_name(arguments: list[str]) -> str:
    """Prefer a script's name to its interpreter's."""
    scripts = (
        argument
        for argument in arguments[1:3]
        if argument.endswith((".py", ".sh", ".jar", ".pl", ".jl", ".R"))
    )
    return Path(next(scripts, arguments[0])).name.replace("{", "").replace("}", "")


def _make_names_unique(commands: list[SolverCommand]) -> list[SolverCommand]:
    """Append the arguments that solvers with one name do not share, and then a number if needed."""
    name_counts = Counter(command.name for command in commands)
    renamed: dict[str, SolverCommand] = {}
    for command in commands:
        name = command.name
        if name_counts[name] > 1:
            shared = set.intersection(*(set(other.arguments) for other in commands if other.name == name))
            name = " ".join([name, *(argument for argument in command.arguments if argument not in shared)])
        candidates = (name, *(f"{name} #{number}" for number in range(2, len(renamed) + 3)))
        name = next(candidate for candidate in candidates if candidate not in renamed)
        renamed[name] = replace(command, name=name)
    return list(renamed.values())
