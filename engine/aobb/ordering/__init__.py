"""Elimination orders and pseudo trees."""
