import os
import subprocess
import sys
import time

from benchmarks.harness import TIMEOUT
from engine.race.config import PolicyConfig
from engine.race.models.fitter import ModelFitter
from tests.unit.race.factories import make_record

RECORD = make_record("a", a=1)
LIVE_SCRIPT = """
import os, sys
from pathlib import Path
import engine.runtime.environment
from engine.protocol.events.race import ProgressSample
from engine.race.config import PolicyConfig
from engine.race.models.hazard_learner import HazardLearner
from engine.runtime.channel import EventChannel
from engine.runtime.processes import ProcessManager
from tests.unit.race.factories import make_record, make_solvers

processes = ProcessManager(EventChannel(os.pipe()[0], os.open(os.devnull, os.O_WRONLY)), Path())
learner = HazardLearner(make_solvers("ab"), processes, PolicyConfig(fit_start_delay=0))
samples = [ProgressSample(cpu, cpu / 4) for cpu in range(3)]
learner.reset([make_record("ab"[x % 2], samples, x, a=3, b=3) for x in range(8)])
matrix = learner.get_matrix("file", {"x": 0})
assert learner.poll_models(matrix) is None
while not (models := learner.poll_models(matrix)):
    processes.channel.wait(1)
processes.close()
assert models.forest and models.curve_regressions.keys() == {"a", "b"}
assert "sklearn" not in sys.modules
"""


def create_fitter(processes, max_records=100):
    """The model is the number of records and the id of the process that fitted it."""
    return ModelFitter(
        lambda records: (len(records), os.getpid()), tuple[int, int], max_records, processes, PolicyConfig()
    )


def wait_for_fit(fitter, processes, fitted_count):
    deadline = time.monotonic() + TIMEOUT
    while fitter.fitted_count != fitted_count:
        assert time.monotonic() < deadline
        processes.channel.wait(0.05)


def test_inline_fits_follow_each_early_record_then_geometric_intervals():
    fitter, fitted_counts = create_fitter(None), set()
    for _ in range(100):
        fitter.add_record(RECORD)
        fitted_counts.add(fitter.fitted_count)
    assert fitted_counts >= set(range(1, 11))
    assert len([count for count in fitted_counts if count > 50]) < 10


def test_child_process_fits_the_most_recent_records(process_manager):
    fitter = create_fitter(process_manager, max_records=4)
    fitter.reset([RECORD] * 2)
    assert fitter.fitted_count == 0
    fitter.start()
    for _ in range(3):
        fitter.add_record(RECORD)
    wait_for_fit(fitter, process_manager, 5)
    assert fitter.model[0] == 4
    assert fitter.model[1] != os.getpid()
    fitter.reset([RECORD])
    fitter.start(TIMEOUT)
    assert (fitter.fitted_count, fitter.model[0]) == (1, 1)


def test_failed_fit_emits_one_warning_and_keeps_the_model(process_manager, monkeypatch):
    events = []
    monkeypatch.setattr(process_manager.channel, "emit", events.append)
    fitter = ModelFitter(lambda records: 1 // (1 - len(records)), int, 10, process_manager, PolicyConfig())
    for _ in range(2):
        fitter.add_record(RECORD)
        fitter.start(TIMEOUT)
    (warning,) = events
    assert "ZeroDivisionError" in repr(warning)
    assert fitter.model == 1


def test_live_engine_gets_fitted_models_without_importing_scikit_learn(request):
    subprocess.run(
        [sys.executable, "-c", LIVE_SCRIPT], check=True, timeout=TIMEOUT, cwd=request.config.rootpath
    )
