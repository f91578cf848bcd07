"""A new problem kind and its solver take one module, and no change to the engine."""

import os
from pathlib import Path

from tests.support.running import run_json, run_solvetop


def test_a_toy_kind_is_raced_checked_saved_and_replayed(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import tests.support.toy_kind")
    (instance := tmp_path / "a.roots").write_text("x 2.25\ny 4\n")
    env = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, (tmp_path, Path(__file__).parents[2])))}

    (rejected,) = run_json("race", instance, "--portfolio", "wrong", env=env, status=1)
    assert (rejected["status"], "x is not a root of 2.25" in rejected["reason"]) == ("error", True)

    (result,) = run_json("race", instance, "--output", tmp_path / "out", env=env)
    expected = {
        "status": "optimal",
        "solution": {"x": -1.5, "y": -2.0},
        "objective": -3.5,
        "bound": -3.5,
        "verified": True,
    }
    assert {key: result[key] for key in expected} == expected
    assert (tmp_path / "out/a.roots.sol").read_text() == "x = -1.5\ny = -2.0\n"

    # The session is complete in itself, so it opens without the module.
    assert run_json("sessions", "show") == [result]
    replayed = run_solvetop("replay").stdout.split()
    assert (replayed[:2], replayed[-2:]) == (["a.roots", "optimal"], ["exact", "-3.5"])
