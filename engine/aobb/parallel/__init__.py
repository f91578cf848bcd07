"""The frontier of subproblems, and the workers that solve them."""
