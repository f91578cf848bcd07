"""`solvetop simulate`."""

from pathlib import Path

from engine.protocol.commands import Command
from engine.protocol.events import Event
from engine.protocol.events.base import PhaseChanged
from engine.protocol.jobs import SimulateJob
from engine.race.policies import load_policy
from engine.race.simulation import create_recorded_solvers, score_simulation, simulate
from engine.runtime.channel import EventChannel
from engine.storage.aslib import read_scenario


def run_simulation(job: SimulateJob, channel: EventChannel) -> None:
    channel.virtual_time = 0.0
    channel.emit(PhaseChanged("reading the scenario"))
    scenario = read_scenario(Path(job.scenario))
    policy = load_policy(job.policy, create_recorded_solvers(scenario), None)
    policy.reset([])
    channel.emit(PhaseChanged())

    def emit(time: float, event: Event) -> None:
        channel.virtual_time = time
        channel.emit(event)

    def take_commands() -> list[Command]:
        channel.wait(0)
        return channel.take_commands()

    times = simulate(scenario, policy, job.seed, emit, take_commands)
    if not channel.is_quitting:
        channel.emit(score_simulation(scenario, job.policy, times))
