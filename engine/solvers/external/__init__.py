"""Solvers that are programs: supervising them, and parsing their output."""
