"""The options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from engine.protocol.jobs import DEFAULT_GAP
from engine.race.policies import POLICY_NAMES

Function = TypeVar("Function", bound=Callable[..., Any])
PATH = click.Path(path_type=Path)


def _combine_options(*options: Callable[[Any], Any]) -> Callable[[Function], Function]:
    def decorate(function: Function) -> Function:
        for option in reversed(options):
            function = option(function)
        return function

    return decorate


def _inherit_from_parent(context: click.Context, parameter: click.Parameter, value: Any) -> Any:
    """Apply an option that precedes a subcommand to that subcommand."""
    name = parameter.name or ""
    is_given = context.get_parameter_source(name) == click.core.ParameterSource.COMMANDLINE
    return value if is_given or not context.parent else context.parent.params.get(name) or value


sessions = click.option(
    "--sessions",
    type=PATH,
    envvar="SOLVETOP_SESSIONS",
    metavar="DIR",
    callback=_inherit_from_parent,
    help="The session directory (default: $SOLVETOP_SESSIONS, or your data directory).",
)
as_json = click.option(
    "--json", "as_json", is_flag=True, callback=_inherit_from_parent, help="Print one JSON object per line."
)
seed = click.option("--seed", type=click.IntRange(0, 2**32), default=0, metavar="N", help="The random seed.")
policy = click.option(
    "--policy",
    default="index",
    metavar="NAME",
    shell_complete=click.Choice(POLICY_NAMES).shell_complete,
    help=f"One of {', '.join(POLICY_NAMES)} (default: index). static takes any number.",
)
headless = click.option("--headless", is_flag=True, help="Text output, without the app; implied in a pipe.")
detach = click.option(
    "--detach", is_flag=True, help="Start in the background, print the session, and return."
)
resources = _combine_options(
    click.option("--cores", type=click.IntRange(1), metavar="N", help="Cores to use (default: all allowed)."),
    click.option("--cpus", metavar="LIST", help="Which cores, as in 2,3 or 0-7."),
    click.option("--timeout", type=float, metavar="S", help="Wall seconds per instance."),
    click.option("--memory", metavar="SIZE", help="As in 500M or 8G (default: half of what is free)."),
    click.option(
        "--cluster", metavar="ADDRESS", help="A Dask scheduler: tcp://HOST:PORT, its file, or local."
    ),
)
solver = click.option(
    "--solver", multiple=True, metavar="'CMD {instance}'", help="An external solver. May be repeated."
)
instances_and_solvers = _combine_options(
    click.argument("paths", nargs=-1, required=True, type=click.Path(), metavar="PATH..."),
    solver,
    click.option(
        "--portfolio",
        type=click.Path(),
        metavar="NAME|FILE",
        help="default, ga, a built-in solver, or a TOML file.",
    ),
    click.option("--shuffle", is_flag=True, help="Take the instances in random order."),
    click.option(
        "--allow-truncated", is_flag=True, help="Solve a formula with fewer clauses than its header states."
    ),
)
expected = click.option(
    "--expected", type=PATH, metavar="FILE.csv", help="Known answers. A wrong one makes the exit status 1."
)
answers = _combine_options(
    click.option(
        "--maximise", is_flag=True, help="Higher objectives are better, unless the file specifies a sense."
    ),
    click.option(
        "--gap",
        type=float,
        default=DEFAULT_GAP,
        metavar="X",
        help="The relative gap that counts as optimal for a MIP (default: 1e-4).",
    ),
    click.option("--target", metavar="X", help="An objective value that counts as an answer."),
    expected,
)
output = _combine_options(headless, as_json, sessions)
run = _combine_options(resources, seed, output)
