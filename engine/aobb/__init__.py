"""Exact MPE by parallel AND/OR branch and bound."""
