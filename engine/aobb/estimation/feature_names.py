"""The names of a subproblem's features: Otten and Dechter's 34, then this project's."""

_STATISTICS = ("min", "max", "mean", "median", "spread")
FEATURE_NAMES = (
    "variables",
    *(f"{statistic} domain" for statistic in _STATISTICS),
    "depth of root",
    *(f"{statistic} leaf depth" for statistic in _STATISTICS),
    "leaves",
    *(f"{statistic} width" for statistic in _STATISTICS),
    *(f"{statistic} width below root" for statistic in _STATISTICS),
    "lower bound",
    "upper bound",
    "gap between bounds",
    "probe: pruned",
    "probe: dead ends",
    "probe: leaves",
    "probe: terminal depth",
    "probe: node depth",
    "probe: branching",
    "i-bound",
    "width over i-bound",
    "sampled paths",
    "sampled nodes, alone",
    "sampled nodes, shared",
    "sampled variables",
    "probe: part done",
    "probe: open depth",
)
PUBLISHED_FEATURE_COUNT = 34
PRIVATE_NODES_INDEX, SHARED_NODES_INDEX = (
    FEATURE_NAMES.index("sampled nodes, alone"),
    FEATURE_NAMES.index("sampled nodes, shared"),
)
