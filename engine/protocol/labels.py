"""Short names for instances."""

import os
from collections import Counter
from collections.abc import Sequence


def make_labels(paths: Sequence[str]) -> list[str]:
    """Return each path's file name, with as many parent directories as it takes to tell it apart."""
    components = [os.path.normpath(os.sep + path).lstrip(os.sep).split(os.sep) for path in paths]  # noqa: PTH206
    labels, ambiguous = [parts[-1] for parts in components], list(range(len(paths)))
    for depth in range(2, max(map(len, components), default=0) + 1):
        counts = Counter(labels[index] for index in ambiguous)
        ambiguous = [index for index in ambiguous if counts[labels[index]] > 1]
        for index in ambiguous:
            labels[index] = "/".join(components[index][-depth:])
    return labels
