"""The correction of the complexity model from saved sessions."""

import os
import subprocess
import sys

import numpy as np
import pytest

from engine.aobb.config import SearchConfig
from engine.aobb.estimation.complexity import ComplexityModel
from engine.aobb.estimation.feature_names import FEATURE_NAMES
from engine.aobb.estimation.history_fit import start_history_fit
from engine.protocol.events.base import WarningIssued
from engine.protocol.events.search import SubproblemRecord

FEATURE_INDEX = FEATURE_NAMES.index("sampled paths")


def generate_history(record_count=200):
    """Return records whose node counts depend on one feature, far more than the prior predicts."""
    records = []
    for value in np.linspace(4, 12, record_count).tolist():
        features = [1.0] * len(FEATURE_NAMES)
        features[FEATURE_INDEX] = value
        records.append(SubproblemRecord(features, round(10 ** (3 + value / 2)), False))
    return records


def compute_max_error(model, records):
    return max(
        abs(model.predict(record.features).log_nodes - np.log10(record.node_count)) for record in records
    )


def wait_for_exit(process_manager, child):
    while child.is_alive:
        process_manager.channel.wait(1.0)


def test_history_changes_only_the_weight_of_the_informative_feature():
    history = generate_history()
    prior, model = ComplexityModel([]), ComplexityModel(history)
    assert [name for name in FEATURE_NAMES if model.weights[name] != prior.weights[name]] == ["sampled paths"]
    assert compute_max_error(model, history) < 0.3 < 1 < compute_max_error(prior, history)


def test_prior_serves_until_the_background_fit_arrives(process_manager):
    history, model = generate_history(), ComplexityModel([])
    expected = ComplexityModel(history).weights
    child = start_history_fit(model, history, process_manager, SearchConfig(history_fit_niceness=0))
    assert model.weights == ComplexityModel([]).weights
    wait_for_exit(process_manager, child)
    assert model.weights == pytest.approx(expected)


def test_late_correction_gives_the_same_weights_as_an_early_one():
    history = generate_history()
    early, late = ComplexityModel(history), ComplexityModel([])
    for record in history[::10]:
        early.add_record(record)
        late.add_record(record)
    late.apply_correction(late.fit_correction(history))
    assert late.weights == pytest.approx(early.weights, abs=1e-9)


def test_no_process_starts_without_applicable_records(process_manager):
    assert start_history_fit(ComplexityModel([]), [], process_manager) is None
    assert (
        start_history_fit(ComplexityModel([], has_private_cache=True), generate_history(), process_manager)
        is None
    )


def test_failed_fit_warns_and_keeps_the_prior(process_manager, monkeypatch):
    events, model = [], ComplexityModel([])
    monkeypatch.setattr(process_manager.channel, "emit", events.append)
    monkeypatch.setattr(model, "fit_correction", lambda _: os._exit(3))
    wait_for_exit(process_manager, start_history_fit(model, generate_history(), process_manager))
    assert [type(event) for event in events] == [WarningIssued]
    assert model.weights == ComplexityModel([]).weights


def test_search_modules_do_not_import_scikit_learn():
    code = "import sys, engine.app.solve; sys.exit('sklearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
