"""An order of the same width for workers that cannot share a cache.

Subproblems differ in the variables at the top of the tree. Below the depth at which those leave the
contexts, all subproblems repeat the same work. The variables in the most and largest contexts therefore go
on top. Maximum cardinality search of the triangulated graph achieves that without adding an edge.
"""

import heapq
import math

from engine.aobb.ordering.pseudotree import ROOT, PseudoTree


def reorder_for_private_caches(tree: PseudoTree) -> list[int]:
    """Return an elimination order of the model's variables."""
    neighbours: list[set[int]] = [set(context) for context in tree.contexts]
    weights = [0] * len(neighbours)
    for variable, context in enumerate(tree.contexts):
        entries = math.prod(tree.domains[member] for member in (*context, variable))
        weights[variable] += entries
        for ancestor in context:
            neighbours[ancestor].add(variable)
            weights[ancestor] += entries
    visited_neighbour_counts, visited = [0] * len(neighbours), {ROOT: None}
    queue = sorted((0, -weight, variable) for variable, weight in enumerate(weights))
    while queue:
        *_, variable = heapq.heappop(queue)
        if variable not in visited:
            visited[variable] = None
            for other in neighbours[variable]:
                visited_neighbour_counts[other] += 1
                heapq.heappush(queue, (-visited_neighbour_counts[other], -weights[other], other))
    return [tree.model_variables[variable] for variable in reversed(visited) if variable != ROOT]
