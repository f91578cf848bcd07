"""Predicting the size of subproblems and the remaining work."""
