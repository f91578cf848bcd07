"""The answers of real solver programs, through the command line."""

import gzip
import json
import os
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from engine.problems.sat.generators import generate_pigeonhole, generate_random_3sat
from tests.support.running import requires_programs, run_json, run_solvetop, write_cnf

RC2 = f"{sys.executable} {Path(sys.executable).with_name('rc2.py')}"
SMT_HEADER = "(set-logic QF_LIA)(declare-const n Int)(assert (> n 7))"
SMT_SCRIPTS = {
    "unsat.smt2": (f"{SMT_HEADER}(assert (< n 0))(check-sat)", "unsat"),
    "bom.smt2": (f"\ufeff{SMT_HEADER}\r\n(check-sat)\r\n", "sat"),
    "late-error.smt2": (f"{SMT_HEADER}(check-sat)(get-unsat-core)", "sat"),
    "early-error.smt2": (f"{SMT_HEADER}(assert (< missing 0))(check-sat)", "error"),
    "incremental.smt2": (f"{SMT_HEADER}(check-sat)(assert (< n 0))(check-sat)", "solved"),
}
MPS = """NAME          OFFSET
{sense}ROWS
 N  cost
 L  cap
COLUMNS
    M         'MARKER'                 'INTORG'
    u         cost      2              cap       2
    M         'MARKER'                 'INTEND'
RHS
    R         cap       7              cost      10
BOUNDS
 UP B         u         9
ENDATA
"""
MIP_MODELS = {
    "pack.lp": ("Maximize\n z: 6 v + 5 o\nSubject To\n c: 3 v + 2 o <= 4\nBinary\n v\nGeneral\n o\nEnd\n",
     ("optimal", 10, {"o": 2})),
    "real.lp": ("Minimize\n z: p + 3 q\nSubject To\n c: 2 p + q >= 1\nEnd\n", ("optimal", 0.5, {"p": 0.5})),
    "offset.mps": (MPS.format(sense=""), ("optimal", -10, {})),
    "parity.lp": ("Minimize\n z: p\nSubject To\n c: 2 p + 2 q = 1\nBinary\n p q\nEnd\n",
     ("unsat", None, None)),
    "ray.lp": ("Maximize\n z: p + q\nSubject To\n c: p - q <= 1\nEnd\n", ("unbounded", None, None)),
    "page.mps": ("<html>Moved</html>\n", ("error", None, None)),
}  # fmt: skip


def race_files(directory, files, *options):
    """Return the result of each file, by name."""
    for name, text in files.items():
        (directory / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    results = run_json("race", *files, *options, status=None, cwd=directory)
    return {Path(result["instance"]).name: result for result in results}


def get_answer(result):
    return result["status"], result["objective"], result["solution"]


def make_program_params(*commands):
    return [
        pytest.param(command, "--solver", marks=requires_programs(command.split()[0])) for command in commands
    ]


def make_package_params(**packages):
    """Return a built-in solver for each keyword, skipped unless its package is installed."""
    return [
        pytest.param(
            name, "--portfolio", marks=pytest.mark.skipif(not find_spec(package), reason=f"needs {package}")
        )
        for name, package in packages.items()
    ]


@pytest.mark.parametrize(
    ("solver", "option"),
    make_program_params("z3", "cvc5", "yices-smt2", "bitwuzla")
    + make_package_params(z3="z3", cvc5="cvc5", bitwuzla="bitwuzla"),
)
def test_smt_solvers(tmp_path, solver, option):
    files = {name: text for name, (text, _) in SMT_SCRIPTS.items()}
    if solver == "bitwuzla":
        files = {"unsat.smt2": "(set-logic QF_BV)(assert false)(check-sat)"}
    results = race_files(tmp_path, files, option, solver, "--output", "out")
    assert {name: result["status"] for name, result in results.items()} == {
        name: SMT_SCRIPTS[name][1] for name in files
    }
    assert (tmp_path / "out/unsat.smt2.sol").read_text() == "unsat\n"
    assert solver == "bitwuzla" or "missing" in results["early-error.smt2"]["reason"]


@pytest.mark.parametrize(
    ("solver", "option"),
    make_program_params("cbc {instance} solve", "glpsol", "highs", "scip")
    + make_package_params(highs="highspy", scip="pyscipopt"),
)
def test_mip_solvers(tmp_path, solver, option):
    files = {name: text for name, (text, _) in MIP_MODELS.items()}
    results = race_files(tmp_path, files, option, solver, "--output", "out")
    assert {name: get_answer(results[name]) for name in files} == {
        name: answer for name, (_, answer) in MIP_MODELS.items()
    }
    assert (tmp_path / "out/pack.lp.sol").read_text() == "=obj= 10\no 2\n"


@requires_programs("cbc")
def test_cbc_maximises_an_mps_file_or_has_no_answer(tmp_path):
    files = {"max.mps.gz": gzip.compress(MPS.format(sense="OBJSENSE\n    MAX\n").encode())}
    assert get_answer(race_files(tmp_path, files, "--solver", "cbc")["max.mps.gz"]) == (
        "optimal",
        -4,
        {"u": 3},
    )
    wrapped = race_files(tmp_path, files, "--solver", "timeout 60 cbc {instance} solve")["max.mps.gz"]
    assert wrapped["status"] not in ("optimal", "solved")
    assert "OBJSENSE" in wrapped["reason"]


@requires_programs("minizinc")
def test_minizinc(tmp_path):
    files = {
        "area.mzn": "var 1..9: w; var 1..9: h; constraint 2*w + h <= 12;"
        'solve maximize w * h; output ["done"];',
        "none.mzn": "var 1..2: w; constraint w > 2; solve satisfy;",
    }
    results = race_files(tmp_path, files, "--solver", "minizinc --solver gecode", "--output", "out")
    assert get_answer(results["area.mzn"]) == ("optimal", 18, {"w": 3, "h": 6})
    assert results["none.mzn"]["status"] == "unsat"
    assert (
        tmp_path / "out/area.mzn.sol"
    ).read_text() == "w = 3;\nh = 6;\n_objective = 18;\n----------\n==========\n"


@requires_programs("clasp")
@pytest.mark.parametrize("solver", ["clasp", "clasp --verbose=0"])
def test_clasp(tmp_path, solver):
    files = {
        "a.opb": "* #variable= 2 #constraint= 1\nmin: +4 x1 +7 x2 ;\n+1 x1 +1 x2 >= 1 ;\n",
        "a.wcnf": "h 1 2 0\n4 -1 0\n7 -2 0\n",
    }
    results = race_files(tmp_path, files, "--solver", solver, "--output", "out")
    assert [get_answer(result) for result in results.values()] == [("optimal", 4, [1, -2])] * 2
    assert (tmp_path / "out/a.opb.sol").read_text() == "o 4\ns OPTIMUM FOUND\nv x1 -x2\n"
    assert (tmp_path / "out/a.wcnf.sol").read_text() == "o 4\ns OPTIMUM FOUND\nv 10\n"


@requires_programs("clingo", "depqbf", "cryptominisat5", "cadical")
def test_each_solver_gets_only_the_formats_that_it_reads(tmp_path):
    files = {
        "a.lp": "{p; q}. :- not p, not q. #minimize{3: p; 2: q}.\n",
        "a.qdimacs": "p cnf 2 2\ne 1 0\na 2 0\n1 2 0\n1 -2 0\n",
        "xor.cnf": "p cnf 2 3\nx1 2 0\n-1 0\n-2 0\n",
    }
    solvers = [
        part for name in ("cadical", "clingo", "depqbf", "cryptominisat5") for part in ("--solver", name)
    ]
    results = race_files(tmp_path, files, *solvers)
    assert {name: (*get_answer(result), list(result["cpu_s"])) for name, result in results.items()} == {
        "a.lp": ("optimal", 2, ["q"], ["clingo"]),
        "a.qdimacs": ("sat", None, [1], ["depqbf"]),
        "xor.cnf": ("unsat", None, None, ["cryptominisat5"]),
    }


@requires_programs("toulbar2")
def test_toulbar2(tmp_path):
    files = {
        "max.cfn": '{"problem": {"name": "m", "mustbe": ">-9.0"}, "variables": {"a": 3},'
        '"functions": {"f": {"scope": ["a"], "costs": [1.0, 4.5, 2.0]}}}\n',
        "m.uai": "MARKOV\n1\n2\n1\n1 0\n2\n1 10\n",
    }
    results = race_files(tmp_path, files, "--solver", "toulbar2 -seed={seed}")
    assert [get_answer(results[name]) for name in files] == [("optimal", 4.5, [1]), ("optimal", 1, [1])]
    hard = write_cnf(tmp_path / "hard.cnf", generate_random_3sat(400, 1650, 1))
    assert run_json("race", hard, "--solver", "toulbar2 -bt=10", status=1)[0]["status"] == "unknown"


def test_a_maxsat_solver_on_a_formula_and_on_large_weights(tmp_path):
    files = {"a.cnf": "p cnf 1 2\n1 0\n-1 0\n", "a.wcnf": f"h 1 0\n{2**63 - 1} -1 0\n"}
    results = race_files(tmp_path, files, "--solver", f"{RC2} -vv")
    assert [get_answer(results[name]) for name in files] == [
        ("unsat", None, None),
        ("optimal", 2**63 - 1, [1]),
    ]


def test_giving_up_never_wins_and_success_is_not_satisfiability(tmp_path):
    unknown_solver, successful_solver = (
        ("--solver", "sh -c 'echo unknown'"),
        ("--solver", "sh -c 'sleep 0.5'"),
    )
    assert race_files(tmp_path, {"a.txt": ""}, *unknown_solver)["a.txt"]["status"] == "unknown"
    result = race_files(tmp_path, {"a.txt": ""}, *unknown_solver, *successful_solver, "--output", "out")[
        "a.txt"
    ]
    assert (result["status"], "sleep" in result["winner"]) == ("solved", True)
    assert (tmp_path / "out/a.txt.sol").read_text() == "c solved\n"
    assert (
        race_files(tmp_path, {"a.smt2": "(check-sat)"}, *successful_solver)["a.smt2"]["status"] == "unknown"
    )


def test_an_answer_that_contradicts_the_stated_status_is_reported(tmp_path):
    (path := tmp_path / "a.smt2").write_text("(set-info :status sat)(assert false)(check-sat)")
    completed = run_solvetop("race", path, "--solver", "sh -c 'echo unsat'")
    assert "a.smt2 states sat, but sh answered unsat" in completed.stderr


def test_one_solvers_bound_proves_the_solution_of_another(tmp_path):
    solvers = {"finder": "echo v 10; sleep 99", "prover": """echo '{"bound": 3}'; sleep 99"""}
    tables = (
        f'[[solver]]\nname = "{name}"\ncommand = {json.dumps(["sh", "-c", script])}'
        for name, script in solvers.items()
    )
    (tmp_path / "p.toml").write_text("\n".join(tables))
    result = race_files(tmp_path, {"a.wcnf": "h 1 2 0\n3 -1 0\n5 -2 0\n"}, "--portfolio", "p.toml")["a.wcnf"]
    assert (*get_answer(result), result["winner"], result["solution_by"]) == (
        "optimal",
        3,
        [1, -2],
        "prover",
        "finder",
    )


def test_a_missing_extra_is_named_with_its_install_command(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "import sys\nsys.modules.update(z3=None, cvc5=None, bitwuzla=None)"
    )
    (tmp_path / "a.smt2").write_text("(check-sat)")
    env = os.environ | {"PYTHONPATH": str(tmp_path), "PATH": ""}
    for arguments in (["race", tmp_path / "a.smt2"], ["race", "trap:2x2", "--portfolio", "z3"]):
        completed = run_solvetop(*arguments, env=env)
        assert (completed.returncode, "pip install '.[smt]'" in completed.stderr) == (2, True)
    listings = {listing["kind"]: listing for listing in run_json("solvers", env=env)}
    assert (listings["smt"]["solvers"], listings["smt"]["install"]) == ([], "pip install '.[smt]'")
    assert "highs" in listings["mip"]["solvers"]


def test_gap_sets_when_a_mip_solution_counts_as_optimal(data):
    (result,) = run_json("race", data / "mip/mas74.mps.gz", "--portfolio", "highs", "--gap", 0.5)
    assert (result["status"], result["verified"]) == ("optimal", True)
    assert result["bound"] <= 11801.19 < result["objective"] <= 2 * result["bound"]


def test_a_truncated_formula_needs_the_option_that_its_message_names(tmp_path):
    files = {"cut.cnf": "p cnf 2 3\n1 2 0\n-1 0\n"}
    assert "--allow-truncated" in race_files(tmp_path, files)["cut.cnf"]["reason"]
    assert race_files(tmp_path, files, "--allow-truncated")["cut.cnf"]["solution"] == [-1, 2]


def test_every_file_of_a_directory_is_raced_or_named(tmp_path):
    root = tmp_path / "in"
    for name, formula in (("a", generate_pigeonhole(2, 0)), ("b", generate_random_3sat(5, 5, 0))):
        (root / name).mkdir(parents=True)
        write_cnf(root / name / "top.cnf", formula)
    (root / "other.opb").write_text("+1 x1 >= 1 ;\n")
    (root / "notes.txt").write_text("")
    completed = run_solvetop("race", root, "--output", tmp_path / "out")
    statuses = dict(line.split()[:2] for line in completed.stdout.splitlines())
    assert statuses == {"a/top.cnf": "unsat", "b/top.cnf": "sat", "other.opb": "skipped"}
    assert (completed.returncode, "notes.txt" in completed.stderr, "2 of 3 decided" in completed.stderr) == (
        1,
        True,
        True,
    )
    assert (tmp_path / "out/a/top.cnf.sol").read_text() == "s UNSATISFIABLE\n"
    (tmp_path / "p.toml").write_text('[[solver]]\ncommand = "true"\nformats = ["txt"]\n')
    results = run_json("race", root, "--portfolio", tmp_path / "p.toml", status=1)
    assert [Path(result["instance"]).name for result in results if result["status"] != "skipped"] == [
        "notes.txt"
    ]


@pytest.mark.parametrize(
    ("outputs", "expected"),
    [
        (["unsat", "unsat"], "unsat"),
        (["unsat", "sat"], "error"),
        (["unsat", "unknown"], "unknown"),
    ],
)
def test_confirm(tmp_path, outputs, expected):
    tables = [
        f'[[solver]]\nname = "{name}"\ncommand = {json.dumps(["sh", "-c", f"echo {text}"])}'
        for name, text in zip(("one", "two"), outputs, strict=True)
    ]
    (tmp_path / "p.toml").write_text("\n".join(tables))
    result = race_files(tmp_path, {"a.smt2": "(check-sat)"}, "--portfolio", "p.toml", "--confirm")["a.smt2"]
    assert result["status"] == expected
    if expected == "unsat":
        assert {result["winner"], result["confirmed_by"]} == {"one", "two"}
    else:
        assert all(name in result["reason"] for name in ("one", "two"))


def test_confirm_needs_no_second_solver_for_a_checked_solution_and_waits_for_no_local_search(tmp_path):
    write_cnf(tmp_path / "sat.cnf", generate_random_3sat(5, 5, 0))
    write_cnf(tmp_path / "unsat.cnf", generate_pigeonhole(3, 0))
    (tmp_path / "p.toml").write_text('[[solver]]\nbuiltin = "minisat"\n[[solver]]\nbuiltin = "walksat"')
    results = race_files(tmp_path, {}, "sat.cnf", "unsat.cnf", "--portfolio", "p.toml", "--confirm")
    assert {name: result["status"] for name, result in results.items()} == {
        "sat.cnf": "sat",
        "unsat.cnf": "unknown",
    }
