"""The solvers that can enter a race."""
