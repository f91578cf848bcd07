"""The solvers that need no other program."""
