"""The engine on a cluster's worker: it races what it is assigned, one instance at a time."""

from msgspec.structs import replace

from engine.app.race import create_context
from engine.protocol.commands import ShowOutput
from engine.protocol.errors import InputError
from engine.protocol.events.cluster import RaceFinished
from engine.protocol.host_commands import ApplyOverride, StartRace, StopRace
from engine.protocol.jobs import HostJob
from engine.race.context import BatchContext, RaceRequest
from engine.race.executor import LocalExecutor
from engine.race.history import History
from engine.runtime.processes import ProcessManager
from engine.runtime.resources import choose_cpus, get_allowed_cpus, get_default_memory
from engine.solvers.builtin.warmup import preload_solvers
from engine.solvers.registry import load_solvers


def run_host(host_job: HostJob, processes: ProcessManager) -> None:
    channel = processes.channel
    job = replace(
        host_job.race, cpus=choose_cpus(1, None), memory=get_default_memory() // len(get_allowed_cpus())
    )
    available = {solver.name: solver for solver in load_solvers(job.portfolio, host_job.formats)}
    if missing := [name for name in host_job.solver_names if name not in available]:
        raise InputError(
            f"a worker lacks {', '.join(missing)}; install that there, or choose another --portfolio"
        )
    solvers = [available[name] for name in host_job.solver_names]
    preload_solvers(solvers)
    context = create_context(job, solvers, processes)
    executor = LocalExecutor(context, job.cpus, max_races=1)
    while not channel.is_quitting:
        for outcome in executor.poll(queue_length=0, may_wait=True):
            channel.emit(RaceFinished(outcome.result, outcome.record, outcome.is_requeued))
        for command in channel.take_commands():
            match command:
                case StartRace(index, path, label, number, count):
                    _update_context(context, command)
                    executor.start(
                        RaceRequest(
                            index,
                            path,
                            label,
                            command.saved_result,
                            number,
                            count,
                            solo=command.solo,
                            timeout=command.timeout,
                        ),
                        queue_length=0,
                    )
                case StopRace(index, reason):
                    executor.stop(index, reason)
                case ShowOutput(index, solver):
                    executor.show_output(index, solver)
                case ApplyOverride(override):
                    executor.apply_override(override)


def _update_context(context: BatchContext, command: StartRace) -> None:
    if command.replaces_history:
        context.history = History(command.records)
        context.policy.reset(context.history.records)
    else:
        for record in command.records:
            context.history.add(record)
            context.policy.update(record)
    for override in command.overrides:
        context.overrides.apply(override)
