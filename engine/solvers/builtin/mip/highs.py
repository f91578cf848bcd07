"""HiGHS, through highspy."""

from typing import Any

import highspy
import numpy as np

from engine.protocol.enums import Status
from engine.solvers.base import SolverContext
from engine.solvers.builtin.mip.connection import RaceConnection

_STATUS = highspy.HighsModelStatus
_SUB_MIP_HEURISTICS = ("rins", "rens", "root_reduced_cost")


def run_highs(context: SolverContext, uses_sub_mips: bool = True) -> None:
    race = RaceConnection(context)
    model, highs = race.model, race.model.create_highs()
    options = {
        "threads": context.thread_count,
        "parallel": "on" if context.thread_count > 1 else "off",
        "random_seed": context.seed % 2**30,
        "mip_rel_gap": model.relative_gap,
        **{f"mip_heuristic_run_{name}": uses_sub_mips for name in _SUB_MIP_HEURISTICS},
    }
    for name, value in options.items():
        highs.setOptionValue(name, value)

    def take_shared_solution(event: Any) -> None:
        if (values := race.receive_solution()) is not None:
            event.data_in.setSolution(values)

    highs.cbMipImprovingSolution.subscribe(lambda event: race.send_solution(event.data_out.mip_solution))
    highs.cbMipInterrupt.subscribe(lambda event: race.send_bound(event.data_out.mip_dual_bound))
    highs.cbMipUserSolution.subscribe(take_shared_solution)
    highs.run()
    status = highs.getModelStatus()
    if status in (_STATUS.kOptimal, _STATUS.kModelEmpty):
        race.send_solution(highs.getSolution().col_value)
        if model.is_integer.any():
            race.send_bound(highs.getInfo().mip_dual_bound, is_final=True)
        race.send_status(Status.OPTIMAL)
    elif status in (_STATUS.kUnbounded, _STATUS.kUnboundedOrInfeasible):
        race.send_status(_decide_unboundedness(highs, len(model.costs)))
    elif status == _STATUS.kInfeasible:
        race.send_status(Status.UNSAT)


def _decide_unboundedness(highs: Any, column_count: int) -> Status | None:
    """Without its objective the model is bounded, so a second solve decides whether it is feasible."""
    highs.clearCallbacks()
    highs.changeColsCost(column_count, np.arange(column_count, dtype=np.int32), np.zeros(column_count))
    highs.run()
    return {_STATUS.kOptimal: Status.UNBOUNDED, _STATUS.kInfeasible: Status.UNSAT}.get(highs.getModelStatus())
