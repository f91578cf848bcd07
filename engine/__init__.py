"""Runs solvers and reports what happens as events. Knows nothing of screens."""
