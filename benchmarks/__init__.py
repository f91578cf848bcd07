"""Measurements and the script that fits the prior. docs/benchmarks.md has the commands."""

import engine.runtime.environment  # noqa: F401 (one thread, as in the engine)
