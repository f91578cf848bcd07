"""The signals that end a run."""

import signal


def get_stop_signals() -> list[signal.Signals]:
    """Omit SIGHUP if it is ignored, as under nohup."""
    return [signal.SIGTERM, *([] if signal.getsignal(signal.SIGHUP) is signal.SIG_IGN else [signal.SIGHUP])]
