import math
from contextlib import closing

import arff
import yaml

from benchmarks.harness import make_race_job
from benchmarks.synthetic import make_runs, write_bench_session
from engine.protocol.enums import EndReason, Status
from engine.protocol.events import TimedEvent
from engine.protocol.events.base import RunStarted
from engine.protocol.events.race import (
    AlgorithmRun,
    BatchStarted,
    InstanceEnded,
    RaceRecord,
    Result,
    SolverInfo,
)
from engine.storage.aslib_export import write_scenario
from engine.storage.measurements import read_measurements
from engine.storage.session import SessionWriter


def export_table(session, name):
    write_scenario(read_measurements(session), session.parent / "scenario")
    return arff.loads((session.parent / "scenario" / f"{name}.arff").read_text("ascii"))


def test_a_race_exports_its_last_attempt_and_no_loser_as_a_timeout(sessions):
    def make_record(*runs):
        return RaceRecord(0, "sat", {}, [AlgorithmRun(name, [], cpu, reason) for name, cpu, reason in runs])

    events = [
        RunStarted(make_race_job(sessions, "/a.cnf", timeout=10)),
        BatchStarted(["/a.cnf"], [SolverInfo(name, "") for name in "xyz"]),
        make_record(("x", 5, EndReason.REQUEUED)),
        InstanceEnded(0, Result("/a.cnf", Status.UNSAT, 7, {"x": 7, "y": 0.007, "z": 0}, "x")),
        make_record(("x", 2, EndReason.WON), ("y", 0.007, EndReason.LOST)),
    ]
    with closing(SessionWriter(sessions, "race")) as writer:
        writer.append([TimedEvent(0.0, event) for event in events])
    assert export_table(writer.path, "algorithm_runs")["data"] == [
        ["/a.cnf", 1, "x", 2, "ok"],
        ["/a.cnf", 1, "y", 0.007, "other"],
        ["/a.cnf", 1, "z", 0, "other"],
    ]
    assert "censored: 2 runs" in (sessions / "scenario" / "readme.txt").read_text()


def test_missing_features_are_not_ok_and_names_are_ascii(sessions):
    features = [{"size": 1.0, "ratio": 2.0}, {"size": 3.0, "ratio": None}]
    runs = make_runs([[1], [math.inf], [2]], 10)
    session = write_bench_session(sessions, ["/é, 'x'.cnf", "/b", "/c"], ["a b"], runs, 10, features)
    table = export_table(session, "feature_runstatus")
    assert table["relation"] == "FEATURE_RUNSTATUS_scenario"
    assert table["data"] == [
        ["/%C3%A9, %27x%27.cnf", 1, "ok", "ok"],
        ["/b", 1, "ok", "other"],
        ["/c", 1, "other", "other"],
    ]
    assert export_table(session, "algorithm_runs")["data"][1] == ["/b", 1, "a b", 10, "timeout"]
    description = yaml.safe_load((sessions / "scenario" / "description.txt").read_text())
    assert description["feature_steps"] == {
        "step_1": {"provides": ["size"]},
        "step_2": {"provides": ["ratio"]},
    }
    assert (description["algorithm_cutoff_time"], description["algorithms_stochastic"]) == (10, ["a b"])
