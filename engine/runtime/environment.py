"""Import this before numpy. The engine forks, so its libraries must not start threads."""

import os

USER_ENVIRONMENT = dict(os.environ)
"""For external solvers."""
os.environ.update(dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"), "1"))
