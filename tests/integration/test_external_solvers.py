"""External solvers: what they print, and the files that describe them."""

import os
import sys
from pathlib import Path

import pytest

from benchmarks.harness import make_race_job, make_shell_solver, run_to_end
from engine.problems.mpe.generators import generate_grid_network
from engine.problems.sat.generators import generate_pigeonhole, generate_random_3sat
from engine.protocol.errors import InputError
from engine.protocol.events.base import WarningIssued
from engine.protocol.events.race import RaceRecord, SolverEnded, SolverOutput, UsageSampled
from engine.protocol.portfolio import Portfolio
from engine.race.history import History
from engine.solvers.portfolio_files import choose_portfolio
from engine.storage.history import load_recent_records
from tests.support.models import solve_by_enumeration, write_uai
from tests.support.running import requires_programs, run_json, write_cnf

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.mark.parametrize(
    "program",
    [
        pytest.param(program, marks=requires_programs(program))
        for program in ("cadical", "kissat", "minisat", "cryptominisat5", "clasp", "toulbar2")
    ],
)
def test_presets_with_the_real_programs_and_special_file_names(tmp_path, sessions, program):
    sat = write_cnf(tmp_path / "a b;$(x).cnf", generate_random_3sat(30, 100, 1))
    sat.write_text("\ufeff" + sat.read_text().replace("\n", "\r\n") + "%\n0\n")
    unsat = write_cnf(tmp_path / "-v.cnf", generate_pigeonhole(7, 1))
    live = run_to_end(make_race_job(sessions, sat, unsat, portfolio=choose_portfolio(None, [program])))
    assert [(result.status, result.verified) for _, result in sorted(live.state.results.items())] == [
        ("sat", True),
        ("unsat", False),
    ]
    assert len(live.get_events(SolverOutput)) == 2
    has_curve = any(reading.curve for event in live.get_events(UsageSampled) for reading in event.usages)
    assert has_curve or program == "toulbar2"


@requires_programs("toulbar2")
def test_toulbar2_on_a_model_with_evidence(tmp_path):
    model = generate_grid_network(4, 30, 1)
    (tmp_path / "m.uai.evid").write_text("1 15 1")
    (result,) = run_json("race", write_uai(tmp_path / "m.uai", model), "--solver", "toulbar2 {instance}")
    assert (result["status"], result["verified"]) == ("optimal", True)
    assert abs(result["objective"] - solve_by_enumeration(model, {15: 1})) < 1e-5


@requires_programs("cadical", "minisat")
def test_the_sat_example(tmp_path):
    (result,) = run_json(
        "race", write_cnf(tmp_path / "f.cnf", generate_pigeonhole(6, 1)), "--portfolio", EXAMPLES / "sat.toml"
    )
    assert result["status"] == "unsat"
    assert list(result["cpu_s"]) == ["probsat", "cadical-sat", "cadical-unsat", "minisat"]


def test_the_script_example():
    numbers = EXAMPLES / "numbers.txt"
    (result,) = run_json("race", numbers, "--portfolio", EXAMPLES / "partition.toml")
    assert (result["status"], result["objective"], len(result["cpu_s"])) == ("solved", 0, 6)
    assert (
        sum(
            side * int(number)
            for side, number in zip(result["solution"], numbers.read_text().split(), strict=True)
        )
        == 0
    )


def test_other_numbers_in_json_lines_become_state(sessions):
    solver = make_shell_solver("talker", """echo '{"progress": 5, "depth": 7}'; while :; do :; done""")
    (record,) = run_to_end(
        make_race_job(sessions, __file__, portfolio=Portfolio([], [solver]), timeout=1.5)
    ).get_events(RaceRecord)
    assert record.runs[0].samples[-1].state == {"depth": 7}


def test_a_wrong_answer_is_rejected_and_the_race_goes_on(sessions):
    wrong_solver = make_shell_solver("liar", "echo s SATISFIABLE; echo v 1 0; exit 10")
    slow = make_shell_solver("slow", "sleep 1; exit 20")
    live = run_to_end(make_race_job(sessions, "pigeons:3", portfolio=Portfolio([], [wrong_solver, slow])))
    assert live.state.results[0].winner == "slow"
    assert [(event.solver, event.reason) for event in live.get_events(SolverEnded)] == [(0, "wrong_answer")]
    assert "liar is disqualified" in live.get_events(WarningIssued)[0].text


def test_a_claim_that_is_later_disproved_leaves_the_history(sessions):
    def run_race(portfolio):
        return run_to_end(make_race_job(sessions, "random:20x40", portfolio=portfolio))

    wrong_portfolio = Portfolio([], [make_shell_solver("hasty", "exit 20")])
    assert run_race(wrong_portfolio).state.results[0].status == "unsat"
    assert "earlier answer of hasty" in run_race(Portfolio(["minisat"])).get_events(WarningIssued)[0].text
    records = History(load_recent_records(sessions, RaceRecord, 9, print)).records
    assert [run.solver for record in records for run in record.runs] == ["minisat"]
    assert run_race(wrong_portfolio).get_events(SolverEnded)[0].reason == "wrong_answer"


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({}, ("feasible", "low", 3)),
        ({"goal": "maximise"}, ("feasible", "high", 9)),
        ({"target": 4}, ("solved", "low", 3)),
    ],
)
def test_optimisation(sessions, fields, expected):
    commands = [
        make_shell_solver("low", "echo o 5; echo o 3; sleep 99"),
        make_shell_solver("high", "echo o 9; sleep 99"),
    ]
    result = run_to_end(
        make_race_job(sessions, __file__, portfolio=Portfolio([], commands, **fields), timeout=1.5)
    ).state.results[0]
    assert (result.status, result.winner, result.objective) == expected


def test_environment_directory_features_and_a_name_inside_a_shell_command(tmp_path, sessions):
    (instance := tmp_path / "x;touch hacked;.txt").write_text("content")
    (tmp_path / "p.toml").write_text(f"""
        features = ["{sys.executable}", "-c", "print(3, 4.5)"]
        [[solver]]
        command = ["sh", "-c", "cat {{instance}}; echo $A {{b}} $OMP_NUM_THREADS; pwd"]
        env = {{ A = 1 }}
        parameters = {{ b = true }}
    """)
    environment = {name: value for name, value in os.environ.items() if name != "OMP_NUM_THREADS"}
    run_json(
        "race", instance, "--portfolio", tmp_path / "p.toml", "--output", tmp_path / "out", env=environment
    )
    assert (tmp_path / "out" / f"{instance.name}.out").read_text() == f"content1 true\n{tmp_path}\n"
    assert not (tmp_path / "hacked").exists()
    assert list(load_recent_records(sessions, RaceRecord, 1, print)[0].features.values()) == [3, 4.5]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[[solver]]\ncomand = "sh"', "solver 1: unknown key 'comand'; did you mean 'command'"),
        ("[[solvers]]", "did you mean 'solver'"),
        ('[[solver]]\ncommand = "sh {instnace}"', "did you mean 'instance'"),
        ('[[solver]]\ncommand = "no-such-program"', "no-such-program is not installed"),
        ('[[solver]]\ncommand = "sh"\nthreads = "two"', "Expected `int`, got `str` - at `threads`"),
        ('[[solver]]\ncommand = "sh"\ngrid = { a = [1, 2] }', "grid.a is not used"),
        ('[[solver]]\ncommand = "sh"\nprogress = "("', "progress: not a regular expression"),
        ('[[solver]]\ncommand = "sh"\nmemory = "2"', "memory 2: write a size"),
        ('[[solver]]\ncommand = "sh < {instance}"', "no shell"),
        ("[[solver]\n", "line 1"),
        ("", r"no \[\[solver\]\]"),
    ],
)
def test_an_error_in_a_portfolio_is_named(tmp_path, text, message):
    (path := tmp_path / "p.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        choose_portfolio(str(path), [])


def test_duplicate_solver_names_are_made_unique():
    commands = choose_portfolio(None, ["sh -a", "sh -b", "sh -b"]).commands
    assert [command.name for command in commands] == ["sh -a", "sh -b", "sh -b #2"]
