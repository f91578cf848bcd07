"""Checking an SMT solver's model against its script."""

import pytest

from engine.problems.base import InvalidSolution
from engine.problems.smt.model_check import check_model

pytest.importorskip("z3")
X_IS_3 = "sat\n((define-fun x () Int 3))"
DECLARATION = "(set-logic ALL)(declare-const x Int) ; (assert false)\n"


@pytest.mark.parametrize(
    ("commands", "responses", "expected"),
    [
        ("(assert (> x 2))(check-sat)(assert false)", X_IS_3, True),
        ("(assert (> x 3))(check-sat)", X_IS_3, InvalidSolution),
        ("(assert (! (> |x| 2) :named a))(check-sat)", "sat\n(model (define-fun |x| () Int 3))", True),
        (
            "(declare-fun f (Int) Int)(define-fun g () Int (f x))(assert (= g 4))(check-sat)",
            "sat\n((define-fun g () Int 4) (define-fun x () Int 3) (define-fun f ((y Int)) Int (+ y 2)))",
            InvalidSolution,
        ),
        ("(declare-const y Int)(assert (> x y))(check-sat)", X_IS_3, False),
        ("(assert (= (div x 0) 7))(check-sat)", X_IS_3, False),
        ("(push)(assert (> x 3))(pop)(check-sat)", X_IS_3, False),
        ("(declare-const p Bool)(check-sat-assuming (p))", X_IS_3, False),
        ("(assert (> x 3))(check-sat)", "sat\n((x 3))", False),
        ("(assert (> x 3))(check-sat)", "sat\n((define-fun x () Int nonsense))", False),
    ],
)
def test_a_model_is_accepted_refuted_or_left_unchecked(commands, responses, expected):
    if expected is InvalidSolution:
        with pytest.raises(InvalidSolution):
            check_model(DECLARATION + commands, responses)
    else:
        assert check_model(DECLARATION + commands, responses) is expected
