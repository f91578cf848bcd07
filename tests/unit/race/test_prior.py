"""The prior: which solvers it applies to, its scaling, and its weight against a history."""

import msgspec
import pytest

from engine.problems.registry import PROBLEM_KINDS, load_problem
from engine.protocol.errors import InputError
from engine.race.config import PolicyConfig
from engine.race.models.prior import Prior, PriorTable, load_prior, measure_calibration_seconds
from engine.solvers.portfolio_files import choose_portfolio
from engine.solvers.registry import PORTFOLIOS, load_solvers
from tests.unit.race.factories import make_record, make_solvers
from tests.unit.race.test_index_policy import compute_weights

SOLVERS = [*make_solvers("a", prior_key="first"), *make_solvers("b", prior_key="second")]


def make_prior(slowdown=1.0):
    table = PriorTable(["x"], ["first", "second"], [([0.0], [1.0, -5.0])] * 30)
    return Prior(measure_calibration_seconds() / slowdown, {"file": table})


def test_a_short_history_outweighs_the_prior():
    config = PolicyConfig(prior=make_prior(), exploration_min_wins=99)
    assert compute_weights([], SOLVERS, {}, config=config)[0] > 0.9
    assert compute_weights([make_record("b", a=3, b=1)] * 15, SOLVERS, {}, config=config)[1] > 0.8


def test_times_are_scaled_by_the_speed_of_the_machine():
    record = make_prior(slowdown=3).create_records("file", ["x"], SOLVERS)[0]
    assert [(run.solver, round(run.cpu, 6), run.reason) for run in record.runs] == [
        ("a", 3, "won"),
        ("b", 15, "timeout"),
    ]


def test_other_features_get_no_prior():
    assert make_prior().create_records("file", ["y"], SOLVERS) == []


@pytest.mark.parametrize(
    ("command", "key"),
    [
        ("minisat {instance}", "minisat"),
        ("minisat -rnd-seed={seed} {instance}", "minisat"),
        ("minisat -no-luby {instance}", ""),
    ],
)
def test_a_program_shares_the_prior_only_with_default_settings(tmp_path, command, key):
    (tmp_path / "minisat").write_text("#!/bin/sh\n")
    (tmp_path / "minisat").chmod(0o755)
    (solver,) = load_solvers(choose_portfolio(None, [f"{tmp_path}/{command}"]), {"cnf"})
    assert solver.prior_key == key


@pytest.mark.parametrize("example", ["random:9x9", "maxcut:4x4", "knapsack:5x2", "factors:3"])
def test_the_shipped_prior_matches_the_features_of_each_kind(monkeypatch, example):
    monkeypatch.delenv("SOLVETOP_PRIOR", raising=False)
    problem = load_problem(example)
    table = load_prior().tables[problem.kind]
    assert problem.kind in PROBLEM_KINDS
    assert table.feature_names == list(problem.compute_features())
    assert {
        solver.prior_key
        for solver in PORTFOLIOS["default"]
        if solver.accepts(problem) and not solver.definition
    } <= set(table.solver_keys)


def test_the_environment_names_another_prior_or_none(monkeypatch, tmp_path):
    (path := tmp_path / "prior.json").write_bytes(msgspec.json.encode(make_prior()))
    monkeypatch.setenv("SOLVETOP_PRIOR", str(path))
    assert load_prior() == make_prior()
    path.write_text("[]")
    with pytest.raises(InputError, match="not a readable prior"):
        load_prior()
    monkeypatch.setenv("SOLVETOP_PRIOR", "")
    assert not load_prior().tables
