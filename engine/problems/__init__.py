"""Readers, generators, features and answer checkers."""
