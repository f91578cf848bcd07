"""The progress of a run in words, for the header, the headless output and the session lists."""

from engine.state.run import Progress
from engine.storage.directory import SessionSummary
from tui.formatting import format_duration


def describe_time_left(progress: Progress) -> str:
    if progress.left_s is None:
        return ""
    text = f"about {_format_estimate(progress.left_s)} left"
    if not progress.left_interval_s:
        return text
    low, high = map(_format_estimate, progress.left_interval_s)
    return text if low == high else f"{text} ({low.removesuffix(high[-1])}-{high})"


def describe_session_status(summary: SessionSummary) -> str:
    if not summary.progress:
        return summary.status
    return f"{'paused' if summary.is_paused else 'running'} {min(int(100 * summary.progress.fraction), 99)}%"


def describe_session(summary: SessionSummary) -> str:
    time_left = describe_time_left(summary.progress).removeprefix("about ") if summary.progress else ""
    return f"{summary.title}, {time_left}" if time_left else summary.title


def _format_estimate(seconds: float) -> str:
    return format_duration(max(round(seconds), 1))
