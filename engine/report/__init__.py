"""Compares solvers by the measurements of any sessions."""
