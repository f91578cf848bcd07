"""The app in a real pseudo-terminal of 160x48: its CPU use and its key press latency.

python -m benchmarks.screens DATA
"""

import os
import random
import select
import statistics
import sys
import tempfile
import termios
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil

from benchmarks.common import SOLVETOP, report_figure, warm_caches
from benchmarks.harness import UNSOLVABLE_TRAP

_UP, _DOWN, _CURSOR = b"\x1b[A", b"\x1b[B", "▸".encode()


class Terminal:
    def __init__(self, fd: int, process: psutil.Popen) -> None:
        self.fd, self.process = fd, process

    def read_until(self, expected: bytes | None, timeout: float) -> bool:
        deadline, received = time.perf_counter() + timeout, b""
        while (remaining := deadline - time.perf_counter()) > 0:
            if select.select([self.fd], [], [], remaining)[0]:
                received = received[-100:] + os.read(self.fd, 2**16)
                if expected and expected in received:
                    return True
        return False

    def measure_key_latency(self, keys: tuple[bytes, bytes] = (_DOWN, _UP)) -> float:
        """Return the 95th percentile of 100 key presses at random intervals, in seconds."""
        latencies = []
        for press_index in range(100):
            self.read_until(None, random.uniform(0.05, 0.2))
            start_time = time.perf_counter()
            os.write(self.fd, keys[press_index % 10 >= 5])
            self.read_until(_CURSOR, 2)
            latencies.append(time.perf_counter() - start_time)
        return statistics.quantiles(latencies, n=20)[-1]


@contextmanager
def start_app(*arguments: object) -> Iterator[Terminal]:
    master_fd, slave_fd = os.openpty()
    termios.tcsetwinsize(slave_fd, (48, 160))
    with tempfile.TemporaryDirectory() as directory:
        command = [SOLVETOP, *map(str, arguments), "--sessions", directory]
        env = os.environ | {"TERM": "xterm-256color", "COLORTERM": "truecolor"}
        terminal = Terminal(
            master_fd, psutil.Popen(command, stdin=slave_fd, stdout=slave_fd, stderr=slave_fd, env=env)
        )
        yield terminal
        os.write(master_fd, b"\x03")
        while terminal.process.poll() is None:
            terminal.read_until(None, 0.1)


def main() -> None:
    warm_caches()
    with start_app("race", "trap:3x10", UNSOLVABLE_TRAP, "--portfolio", "ga", "--jobs", 1) as terminal:
        terminal.read_until(None, 6)
        # The app, and the run's server, watchdog and engine.
        processes = terminal.process, *terminal.process.children(recursive=True)[:3]
        initial_cpu_times = [sum(process.cpu_times()[:2]) for process in processes]
        terminal.read_until(None, 15)
        app_load, *run_loads = (
            (sum(process.cpu_times()[:2]) - initial_cpu) / 15
            for process, initial_cpu in zip(processes, initial_cpu_times, strict=True)
        )
        engine_load = sum(run_loads)
        report_figure(
            "76 solvers: CPU",
            f"{app_load:.1%} of a core, and {engine_load:.1%} for the server and the engine",
            "10% in all",
            app_load + engine_load <= 0.1,
        )
        latency = terminal.measure_key_latency()
        report_figure("76 solvers: key press", f"{1000 * latency:.0f} ms", "50 ms", latency <= 0.05)
    with start_app(
        "solve", Path(sys.argv[1]) / "models/pedigree/pedigree31.uai", "--ibound", 5, "--frontier", 10_000
    ) as terminal:
        terminal.read_until(None, 35)
        latency = terminal.measure_key_latency()
        report_figure("10,000 subproblems: key press", f"{1000 * latency:.0f} ms", "100 ms", latency <= 0.1)


if __name__ == "__main__":
    main()
