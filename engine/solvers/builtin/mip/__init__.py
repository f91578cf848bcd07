"""MIP solvers, for any problem that has a linear model."""
