"""The figures of a finished batch, shared by the headless output and the summary widget."""

from engine.protocol.events.race import SimulationScored
from engine.state import RaceState
from tui.formatting import format_duration

_MIN_REPORTED_SPEEDUP = 1.1


def get_par10_rows(score: SimulationScored) -> list[tuple[str, float]]:
    """Return the name and mean PAR10 of the simulated policy and of each baseline."""
    return [
        (f"--policy {score.policy}", score.par10),
        ("oracle", score.oracle),
        ("single best solver", score.single_best),
        ("equal shares", score.equal_shares),
    ]


def describe_decided_count(state: RaceState) -> str:
    return f"{state.decided_count} of {len(state.instances)} decided in {format_duration(state.time)}"


def describe_cpu_saving(state: RaceState) -> str | None:
    actual, baseline = state.cpu_spent, state.cpu_with_equal_shares
    if actual < 1 or baseline < _MIN_REPORTED_SPEEDUP * actual:
        return None
    saving = format_duration(baseline - actual)
    return f"{saving} of CPU saved: {baseline / actual:.1f}x faster than equal shares (estimate)"
