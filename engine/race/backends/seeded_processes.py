"""The processes of one solver on one instance: one that reports, and any copies with other seeds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from engine.runtime.processes import ChildProcess
from engine.solvers.base import Send, SolverMessage


@dataclass(eq=False)
class SolverProcess:
    child: ChildProcess
    seed: int
    log_path: Path
    cores: Sequence[int]
    withheld: list[SolverMessage] = field(default_factory=list)
    """A copy's latest solution."""


class SeededProcesses:
    """A copy is silent until it answers, and then replaces the reporting process."""

    def __init__(
        self, launch: Callable[[Sequence[int], Send], SolverProcess], send: Send, threads: int
    ) -> None:
        """`launch` starts a process with a new seed on some cores, and passes on its messages."""
        self._launch, self._send, self._threads = launch, send, threads
        self.processes: list[SolverProcess] = []
        """The first reports."""
        self._earlier_seeds: list[int] = []
        self._earlier_cpu_time = 0.0

    @property
    def seeds(self) -> list[int]:
        return self._earlier_seeds + [process.seed for process in reversed(self.processes)]

    def run(self, cores: Sequence[int]) -> None:
        """Suspend the processes for which `cores` do not suffice."""
        groups = [cores[start : start + self._threads] for start in range(0, len(cores), self._threads)]
        for group in groups[len(self.processes) :]:
            self._add_process(group)
        for index, process in enumerate(self.processes):
            if index < len(groups) and groups[index] != process.cores and process.child.is_alive:
                process.cores = groups[index]
                process.child.tree.pin(process.cores)
            process.child.set_suspended(index >= len(groups))

    def get_cpu_time(self) -> float:
        return self._earlier_cpu_time + sum(process.child.get_cpu_time() for process in self.processes)

    def kill(self) -> None:
        for process in self.processes:
            process.child.kill()

    def restart(self) -> None:
        self.kill()
        self._earlier_seeds, self._earlier_cpu_time = self.seeds, self.get_cpu_time()
        for process in self.processes:
            process.log_path.unlink(missing_ok=True)
        self.processes = []

    def _add_process(self, cores: Sequence[int]) -> None:
        process = self._launch(cores, lambda message: self._receive(process, message))
        self.processes.append(process)

    def _receive(self, process: SolverProcess, message: SolverMessage) -> None:
        if process is self.processes[0]:
            self._send(message)
        elif message.status:
            self.processes.remove(process)
            self.kill()
            self.processes.insert(0, process)
            for item in (*process.withheld, message):
                self._send(item)
        elif message.solution is not None:
            process.withheld = [message]
