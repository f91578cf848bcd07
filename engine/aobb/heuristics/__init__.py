"""Mini-bucket bounds, and primal heuristics."""
