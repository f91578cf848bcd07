"""Fitting the complexity model to saved sessions in a child, so the search never waits for scikit-learn."""

import os
from collections.abc import Sequence

import msgspec

from engine.aobb.config import DEFAULT_CONFIG, SearchConfig
from engine.aobb.estimation.complexity import ComplexityModel
from engine.protocol.events.base import WarningIssued
from engine.protocol.events.search import SubproblemRecord
from engine.runtime.processes import ChildProcess, ParentConnection, ProcessManager


def start_history_fit(
    model: ComplexityModel,
    history: Sequence[SubproblemRecord],
    process_manager: ProcessManager,
    config: SearchConfig = DEFAULT_CONFIG,
) -> ChildProcess | None:
    """Start a child that corrects `model` when it finishes, or return None if no record applies."""
    if not (records := model.select_records(history)):
        return None

    def send_correction(parent: ParentConnection) -> None:
        os.nice(config.history_fit_niceness)
        parent.send(model.fit_correction(records))

    def on_message(line: bytes) -> None:
        model.apply_correction(msgspec.json.decode(line, type=list[float]))

    def on_exit(cause: str | None) -> None:
        if cause:
            text = f"Fitting the complexity model to saved sessions failed ({cause}); using the prior."
            process_manager.channel.emit(WarningIssued(text))

    return process_manager.start(send_correction, on_message, on_exit)
