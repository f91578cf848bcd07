import pytest

from engine.protocol.enums import Status
from engine.protocol.events.bench import BenchSolver, Cell, CellMeasured
from engine.protocol.jobs import ExpectedAnswer
from engine.state.answers import check_expected_answer, find_conflict

SAT, UNSAT, OPTIMAL, FEASIBLE = Status.SAT, Status.UNSAT, Status.OPTIMAL, Status.FEASIBLE


@pytest.mark.parametrize(
    ("answer", "expected", "is_wrong"),
    [
        ({"status": SAT}, ExpectedAnswer(UNSAT), True),
        ({"status": UNSAT}, ExpectedAnswer(SAT, 5), True),
        ({"status": Status.TIMEOUT}, ExpectedAnswer(UNSAT), False),
        ({"status": SAT}, ExpectedAnswer(SAT, 5), False),
        ({"status": FEASIBLE, "objective": 6}, ExpectedAnswer(SAT, 5), False),
        ({"status": FEASIBLE, "objective": 4}, ExpectedAnswer(SAT, 5), True),
        ({"status": FEASIBLE, "objective": 4, "sense": "maximise"}, ExpectedAnswer(SAT, 5), False),
        ({"status": OPTIMAL, "objective": 4}, ExpectedAnswer(SAT, 5, is_proved=False), False),
        ({"status": OPTIMAL, "objective": 6}, ExpectedAnswer(SAT, 5, is_proved=False), True),
        ({"status": OPTIMAL, "objective": 5.01, "tolerance": 0.02}, ExpectedAnswer(SAT, 5), False),
        ({"status": OPTIMAL, "objective": 5.04}, ExpectedAnswer(SAT, 5.0, 0.05), False),
        ({"status": OPTIMAL, "objective": 2**63 + 1}, ExpectedAnswer(SAT, 2**63), True),
        ({"status": OPTIMAL, "objective": 2**63 + 1}, ExpectedAnswer(SAT, 2**63 + 1), False),
        ({"status": OPTIMAL, "objective": 5}, ExpectedAnswer(Status.UNBOUNDED), True),
    ],
)
def test_expected_answers(answer, expected, is_wrong):
    assert bool(check_expected_answer(CellMeasured(Cell(0, 0, 1), **answer), expected)) is is_wrong


@pytest.mark.parametrize(
    ("answers", "wrong", "disputed"),
    [
        ([{"status": SAT}, {"status": Status.TIMEOUT}, {"status": SAT}], [], []),
        ([{"status": SAT}, {"status": Status.TIMEOUT}, {"status": UNSAT}], [], [0, 2]),
        ([{"status": UNSAT}, {"status": SAT}, {"status": SAT, "verified": True}], [0], []),
        ([{"status": OPTIMAL, "objective": 5}, {"status": FEASIBLE, "objective": 6}], [], []),
        ([{"status": OPTIMAL, "objective": 5}, {"status": FEASIBLE, "objective": 4}], [], [0, 1]),
        ([{"status": OPTIMAL, "objective": value, "verified": True} for value in (5, 4)], [0], []),
        ([{"status": OPTIMAL, "objective": value, "tolerance": 0.1} for value in (5, 5.05)], [], []),
        ([{"status": Status.SOLVED, "signature": text} for text in ("sat sat", "sat unsat")], [], [0, 1]),
        ([{"status": SAT}, {"status": UNSAT, "wrong": "sat is expected"}], [1], []),
    ],
)
def test_conflicts(answers, wrong, disputed):
    runs = [CellMeasured(Cell(0, solver, 1), **answer) for solver, answer in enumerate(answers)]
    conflict = find_conflict(runs, list(map(BenchSolver, "abc")))
    assert bool(conflict) == bool(wrong or disputed)
    if conflict:
        assert [cell.solver for cell in conflict.wrong] == wrong
        assert [cell.solver for cell in conflict.disputed] == disputed
