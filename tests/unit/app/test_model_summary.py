import pytest

from engine.app.model_summary import estimate_solve_probability
from engine.protocol.enums import EndReason
from engine.protocol.events.race import AlgorithmRun


@pytest.mark.parametrize(
    ("winning_times", "censored_times", "expected"),
    [
        ([], [], []),
        ([], [1, 2], [(2, 0)]),
        ([0], [], [(0, 1), (0, 1)]),
        ([1, 3], [2, 4], [(1, 1 / 4), (3, 5 / 8), (4, 5 / 8)]),
        # A run that is censored at a winning time is still in the risk set.
        ([1, 1, 2], [1], [(1, 1 / 2), (2, 1), (2, 1)]),
    ],
)
def test_kaplan_meier_estimate(winning_times, censored_times, expected):
    runs = [AlgorithmRun("solver", [], time, EndReason.WON) for time in winning_times]
    runs += [AlgorithmRun("solver", [], time, EndReason.LOST) for time in censored_times]
    assert estimate_solve_probability(runs) == [pytest.approx(point) for point in expected]
