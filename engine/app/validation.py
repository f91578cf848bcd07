"""Checks a client's command against the state of the run, before the engine gets it."""

import math

from engine.problems.registry import parse_generated_name
from engine.protocol.commands import (
    AddInstances,
    AddSolvers,
    BatchCommand,
    Command,
    MoveInstance,
    OverrideSolver,
    OverrideSubproblems,
    RetryInstance,
    SetCores,
    ShowOutput,
    SkipInstance,
)
from engine.protocol.errors import InputError
from engine.protocol.jobs import RaceJob
from engine.solvers.added_commands import check_command
from engine.solvers.portfolio_files import MAX_SOLVERS
from engine.state import BenchState, RaceState, RunState, SearchState

_MAX_CORES = 100_000


def validate_command(command: Command, state: RunState) -> None:
    """Raise InputError if the run cannot apply `command`."""
    if isinstance(command, BatchCommand):
        _validate_batch_command(command, _require_batch(state))
    match command:
        case ShowOutput() if isinstance(state, BenchState):
            pass
        case OverrideSolver(instance, solver) | ShowOutput(instance, solver):
            _check_index("instance", instance, len(_require_batch(state).instances))
            _check_index("solver", solver, len(_require_batch(state).solvers))
        case SkipInstance(instance):
            _check_index("instance", instance, len(_require_batch(state).instances))
        case OverrideSubproblems() if not isinstance(state, SearchState):
            raise InputError("this run is not a search, so it has no subproblems")


def _validate_batch_command(command: BatchCommand, state: RaceState) -> None:
    if not isinstance(state.job, RaceJob):
        raise InputError("a simulation cannot be changed")
    match command:
        case MoveInstance(instance):
            _check_index("instance", instance, len(state.instances))
        case RetryInstance(instance, timeout):
            _check_index("instance", instance, len(state.instances))
            if timeout is not None and not 0 < timeout < math.inf:
                raise InputError(f"the timeout {timeout:g} is not a number of seconds above 0")
        case SetCores(count) if not 1 <= count <= _MAX_CORES:
            raise InputError(f"{count} cores: give a number from 1 to {_MAX_CORES:,}")
        case AddInstances([]) | AddSolvers([]):
            raise InputError("there is nothing to add")
        case AddInstances(instances):
            for name in instances:
                if "\0" in name or not (name.startswith("/") or parse_generated_name(name)):
                    raise InputError(f"{name!r} is neither an absolute path nor a generated instance")
        case AddSolvers(commands):
            if len(state.solvers) + len(commands) > MAX_SOLVERS:
                raise InputError(f"the limit is {MAX_SOLVERS:,} solvers")
            for solver_command in commands:
                check_command(solver_command)


def _require_batch(state: RunState) -> RaceState:
    if not isinstance(state, RaceState):
        raise InputError("this run is not a batch of races")
    return state


def _check_index(noun: str, index: int, count: int) -> None:
    if not 0 <= index < count:
        raise InputError(f"no {noun} has the index {index}; there are {count}")
