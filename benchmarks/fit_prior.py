"""Fit the complexity model's priors: each a Lasso over the subproblems of real searches.

python -m benchmarks.fit_prior DATA
"""

import json
import sys
from pathlib import Path

import numpy as np
from sklearn.linear_model import LassoCV
from sklearn.model_selection import LeaveOneGroupOut

from benchmarks.searches import TRAINING_IBOUNDS, build_proof_search, run_search
from engine.aobb.estimation.complexity import MAX_Z_SCORES, PRIOR_FILE, ComplexityModel
from engine.aobb.estimation.feature_names import FEATURE_NAMES
from engine.aobb.heuristics.minibuckets import MiniBucketLimit
from engine.protocol.events.search import SubproblemRecord

RECORDS_PER_SEARCH, RECORDS_PER_FRONTIER, MAX_NODES = 100, 15, 2e7


def collect_shared_cache_records(model: Path, ibound: int) -> list[SubproblemRecord]:
    records = []
    for options in (
        [],
        ["--ibound", ibound, "--frontier", 150],
        ["--ibound", ibound],
        ["--ibound", ibound, "--split", "depth", "--frontier", 100],
    ):
        events = run_search(model, "--timeout", 5, "--cores", 1, *options)
        batch = [
            event for _, event in events if isinstance(event, SubproblemRecord) and not event.is_censored
        ]
        records += batch[:: len(batch) // RECORDS_PER_SEARCH + 1]
    print(f"{model.name}: {len(records)} subproblems", flush=True)
    return records


def collect_private_cache_records(model: Path) -> list[SubproblemRecord]:
    """Measure subproblems with private caches, lowering the i-bound until over a fifth are censored."""
    records: list[SubproblemRecord] = []
    for ibound in range(18, 2, -3):
        search, batch = build_proof_search(model, MiniBucketLimit(2**22, ibound), 1e7, 2**23), []
        for size, by_depth in ((30, True), (300, False)):
            splitter = search.build_frontier(ComplexityModel([], has_private_cache=True), size, by_depth)
            waiting = list(splitter.waiting.values())
            for subproblem in waiting[:: len(waiting) // RECORDS_PER_FRONTIER + 1]:
                batch.append(search.measure_subproblem(splitter, subproblem, MAX_NODES))
        records += [record for record in batch if not record.is_censored]
        if sum(record.is_censored for record in batch) > len(batch) / 5:
            break
    return records


def fit_prior(by_model: dict[str, list[SubproblemRecord]], baseline: str) -> str:
    """Return the prior as JSON. The Lasso fits the residual of the feature `baseline`, and so shrinks
    toward it.
    """
    rows = [(name, record) for name, records in by_model.items() for record in records]
    features = np.array([record.features for _, record in rows])
    log_nodes = np.log10([record.node_count for _, record in rows])
    centres, scales = features.mean(axis=0), np.maximum(features.std(axis=0), 1e-3)
    inputs = ((features - centres) / scales).clip(-MAX_Z_SCORES, MAX_Z_SCORES)
    folds = list(LeaveOneGroupOut().split(inputs, groups=[name for name, _ in rows]))
    baseline_weights = np.where(np.array(FEATURE_NAMES) == baseline, scales, 0.0)
    lasso = LassoCV(cv=folds, max_iter=20_000).fit(inputs, log_nodes - inputs @ baseline_weights)
    weights = baseline_weights + lasso.coef_
    error = lasso.mse_path_.mean(axis=1).min()
    print(f"MSE of log10 nodes on a held-out model: {error:.2f}; variance {log_nodes.var():.2f}")
    for index in np.argsort(-np.abs(weights))[: np.count_nonzero(weights)]:
        print(f"{weights[index]:+.2f}  {FEATURE_NAMES[index]}")
    prior = {"centres": centres, "scales": scales, "weights": weights, "intercept": lasso.intercept_}
    lines = (f'  "{name}": {json.dumps(np.round(value, 4).tolist())}' for name, value in prior.items())
    return "{\n" + ",\n".join(lines) + "\n }"


def main() -> None:
    models = Path(sys.argv[1]) / "models"
    shared_records = {
        name: collect_shared_cache_records(models / name, ibound) for name, ibound in TRAINING_IBOUNDS.items()
    }
    private_records = {
        name: collect_private_cache_records(models / name)
        for name in TRAINING_IBOUNDS
        if not name.startswith("open/")
    }
    shared, private = (
        fit_prior(shared_records, "sampled nodes, shared"),
        fit_prior(private_records, "sampled nodes, alone"),
    )
    PRIOR_FILE.write_text(f'{{\n "shared_cache": {shared},\n "private_cache": {private}\n}}\n')


if __name__ == "__main__":
    main()
