import pytest

from engine.app.job_selection import create_job_for_path
from engine.protocol.jobs import RaceJob, SolveJob


@pytest.mark.parametrize(
    ("name", "solver", "portfolio", "expected_type"),
    [
        ("model.uai", None, None, SolveJob),
        ("model.erg.gz", None, None, SolveJob),
        ("model.uai", "cat {instance}", None, RaceJob),
        ("model.uai", None, "gibbs", RaceJob),
        ("formula.cnf", None, None, RaceJob),
    ],
)
def test_job_type_depends_on_format_and_solvers(tmp_path, sessions, name, solver, portfolio, expected_type):
    (path := tmp_path / name).touch()
    job = create_job_for_path(path, solver, portfolio, sessions, timeout=5)
    assert (type(job), job.timeout) == (expected_type, 5)
