"""Reducers from a run's events to the state that the screens draw."""

from engine.protocol.jobs import JobKind
from engine.state.bench import BenchState
from engine.state.race import RaceState
from engine.state.run import RunState
from engine.state.search import SearchState

__all__ = ["BenchState", "RaceState", "RunState", "SearchState", "create_state"]


def create_state(kind: JobKind) -> RunState:
    return SearchState() if kind == "solve" else BenchState() if kind == "bench" else RaceState()
