"""How well subproblems' sizes are predicted on fixed-depth frontiers, as in Otten and Dechter's talk.

python -m benchmarks.prediction DATA
"""

import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.linear_model import Lasso
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.common import report_figure
from benchmarks.searches import TRAINING_IBOUNDS, build_proof_search
from engine.aobb.estimation.complexity import ComplexityModel
from engine.aobb.estimation.feature_names import FEATURE_NAMES, PUBLISHED_FEATURE_COUNT
from engine.aobb.heuristics.minibuckets import MiniBucketLimit

# For mini-buckets alone, without cost shifting.
IBOUNDS = {
    "pedigree/pedigree7.uai": 14,
    "pedigree/pedigree31.uai": 10,
    "pedigree/pedigree41.uai": 12,
    "pedigree/pedigree44.uai": 9,
    "pedigree/pedigree34.uai": 9,
    "grid/75-22-5.uai": 7,
    "grid/75-25-5.uai": 10,
    "grid/50-20-5.uai": 6,
    "ising/grid20x20.f10.uai": 9,
}
SUBPROBLEM_COUNT, MAX_NODES = 100, 5e6


class FrontierSample(NamedTuple):
    name: str
    features: np.ndarray
    log_nodes: np.ndarray


def measure_frontier(models: Path, name: str, ibound: int) -> FrontierSample:
    """Measure subproblems with private caches, except those solved by a probe or above MAX_NODES."""
    search, records = build_proof_search(models / name, MiniBucketLimit(2**22, ibound), 1e7, 2**23), []
    splitter = search.build_frontier(ComplexityModel([]), SUBPROBLEM_COUNT, by_depth=True)
    while subproblem := splitter.pop_next():
        records.append(search.measure_subproblem(splitter, subproblem, MAX_NODES))
    uncensored = [record for record in records if not record.is_censored]
    print(f"{name}: {len(uncensored)} of {len(records)} subproblems", flush=True)
    return FrontierSample(
        name,
        np.array([record.features for record in uncensored]),
        np.log10([record.node_count for record in uncensored]),
    )


def score_lasso(
    frontiers: Sequence[FrontierSample],
    select_training: Callable[[FrontierSample], list[FrontierSample]],
    columns: list[int],
) -> np.ndarray:
    """Return the medians over instances of MSE, training error and PCC, on every second subproblem."""
    rows = []
    for frontier in frontiers:
        if training := select_training(frontier):
            inputs, targets = (
                np.vstack([sample.features for sample in training])[:, columns],
                np.hstack([sample.log_nodes for sample in training]),
            )
            model = make_pipeline(StandardScaler(), Lasso(0.02, max_iter=20_000)).fit(inputs, targets)
            predicted, actual = model.predict(frontier.features[1::2, columns]), frontier.log_nodes[1::2]
            rows.append(
                [
                    np.mean((predicted - actual) ** 2),
                    np.mean((model.predict(inputs) - targets) ** 2),
                    np.corrcoef(predicted, actual)[0, 1],
                ]
            )
    return np.nanmedian(rows, axis=0)


def main() -> None:
    frontiers = [
        measure_frontier(Path(sys.argv[1]) / "models", name, ibound) for name, ibound in IBOUNDS.items()
    ]
    frontiers = [sample for sample in frontiers if len(sample.log_nodes) >= 10]
    levels: dict[str, Callable[[FrontierSample], list[FrontierSample]]] = {
        "this instance": lambda target: [FrontierSample("", target.features[::2], target.log_nodes[::2])],
        "this class": lambda target: [
            sample
            for sample in frontiers
            if sample is not target and Path(sample.name).parent == Path(target.name).parent
        ],
        "all classes": lambda target: [sample for sample in frontiers if sample is not target],
        "an unseen class": lambda target: [
            sample for sample in frontiers if Path(sample.name).parent != Path(target.name).parent
        ],
    }
    all_columns = list(range(len(FEATURE_NAMES)))
    print(
        f"{'Lasso trained on':<18}MSE, training error and PCC with the talk's 34 features; with all of ours"
    )
    for level, select_training in levels.items():
        print(
            f"{level:<18}",
            *(
                score_lasso(frontiers, select_training, columns).round(2)
                for columns in (all_columns[:PUBLISHED_FEATURE_COUNT], all_columns)
            ),
        )
    inputs = StandardScaler().fit_transform(np.vstack([sample.features for sample in frontiers]))
    selected = np.flatnonzero(
        Lasso(0.02, max_iter=20_000).fit(inputs, np.hstack([sample.log_nodes for sample in frontiers])).coef_
    ).tolist()
    baseline_error = score_lasso(frontiers, levels["all classes"], selected)[1]
    costs = {
        FEATURE_NAMES[omitted]: score_lasso(
            frontiers, levels["all classes"], [index for index in selected if index != omitted]
        )[1]
        - baseline_error
        for omitted in selected
    }
    print(
        "cost of omission:",
        ", ".join(
            f"{name} {100 * cost / max(costs.values()):.0f}"
            for name, cost in sorted(costs.items(), key=lambda item: -item[1])
        ),
    )
    prior, unseen = (
        ComplexityModel([], has_private_cache=True),
        [sample for sample in frontiers if sample.name not in TRAINING_IBOUNDS],
    )
    correlations = [
        np.corrcoef([prior.predict(row).log_nodes for row in sample.features], sample.log_nodes)[0, 1]
        for sample in unseen
    ]
    median = np.median(correlations)
    report_figure(
        "the shipped prior, on models it has not seen",
        f"PCC {median:.2f}, of {np.round(correlations, 2)}",
        "0.85",
        median >= 0.85,
    )


if __name__ == "__main__":
    main()
