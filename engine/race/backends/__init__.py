"""Where solvers run: as real processes, or on a virtual clock."""
