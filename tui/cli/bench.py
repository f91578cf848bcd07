"""`solvetop bench`."""

from typing import Any

import click

from tui.cli import options


@click.command("bench")
@options.instances_and_solvers
@click.option(
    "--repeat",
    type=click.IntRange(1, 1000),
    default=1,
    metavar="N",
    help="Runs of each solver on each instance, each with another {seed}.",
)
@click.option(
    "--reuse",
    type=options.PATH,
    metavar="SESSION",
    help="Take over the runs of an earlier benchmark, and run only the missing ones.",
)
@options.answers
@options.detach
@options.run
def bench_command(detach: bool, headless: bool, as_json: bool, **fields: Any) -> None:
    """Run every solver on every instance until --timeout, one run per core.

    A PATH is as for race. `solvetop report` compares the results.
    """
    from engine.app.bench_jobs import create_bench_job
    from tui.cli.launch import launch_job
    from tui.job_descriptions import describe_expected_answers

    job = create_bench_job(**fields)
    launch_job(job, headless, as_json, None, describe_expected_answers(job, fields["expected"]), detach)
