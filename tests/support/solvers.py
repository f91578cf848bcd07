"""Running one solver in a forked process, as a race does."""

import time

import msgspec

from engine.race.validator import ResultValidator
from engine.solvers.base import SolverContext, SolverMessage


def run_solver(solver, problem, processes, directory, stop_objective=None):
    """Return the validator, its verdict and the messages.

    An incomplete solver is stopped at its first solution, or at one with `stop_objective` if that is given.
    """
    path = problem.prepare_file(directory, "a", solver.dialect) if solver.needs_file else directory
    validator, verdicts, messages, exits = ResultValidator(problem), [], [], []

    def handle_line(line):
        messages.append(msgspec.json.decode(line, type=SolverMessage))
        verdicts.append(validator.submit(solver.name, messages[-1]))

    def is_finished():
        incumbent = None if solver.is_complete else validator.get_incumbent()
        has_ended = exits or any(verdicts) or (messages and messages[-1].ended)
        return has_ended or (incumbent and stop_objective in (None, incumbent.objective))

    def run(parent):
        solver.run(SolverContext(problem, 1, parent.send, instance_path=path, log_path=directory / "log"))

    child, deadline = processes.start(run, handle_line, exits.append), time.monotonic() + 60
    while not is_finished():
        assert time.monotonic() < deadline
        processes.channel.wait(0.05)
    child.kill()
    assert exits in ([], [None])
    return validator, next(filter(None, verdicts), None), messages
