"""Mini-bucket elimination with moment matching.

A variable's bucket is split into mini-buckets small enough to eliminate it from each on its own.
That gives a lower bound. Before it, costs are shifted between the mini-buckets until they agree on
the variables that they share, which tightens the bound and changes no total.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from engine.aobb.config import DEFAULT_CONFIG, SearchConfig
from engine.aobb.ordering.pseudotree import ROOT, PseudoTree
from engine.aobb.preprocessing.factors import Factor, Scope, merge_scopes, min_sum


class MiniBucketLimit(NamedTuple):
    """The size limit of one mini-bucket. A factor that exceeds it gets its own mini-bucket."""

    entries: float
    variables: float = math.inf


@dataclass
class MiniBucket:
    variables: set[int]
    entries: int
    members: list[int] = field(default_factory=list)
    """Indices into `MiniBucketPlan.scopes`, largest table first."""
    message: int = 0


@dataclass(frozen=True)
class MiniBucketPlan:
    buckets: list[list[MiniBucket]]
    scopes: list[set[int]]
    """The scopes of the factors, then those of the messages in elimination order."""
    factor_count: int
    work: int
    """Total entries of the mini-buckets, which determines the construction time."""
    stored_entries: int
    """Total entries of the messages, which determines the memory use."""

    @property
    def ibound(self) -> int:
        return max((len(minibucket.variables) for bucket in self.buckets for minibucket in bucket), default=0)

    @property
    def is_exact(self) -> bool:
        return all(len(bucket) <= 1 for bucket in self.buckets)


@dataclass(frozen=True)
class MiniBucketTables:
    """An assignment costs `bound` plus, for each variable, its `incoming` minus its `outgoing` tables.

    That difference is the variable's residual, and is never negative.
    """

    bound: float
    incoming: list[list[Factor]]
    outgoing: list[list[Factor]]
    is_searched: list[bool]
    """Whether a bucket in the variable's subtree was split. Elsewhere a residual of 0 always exists."""


def plan_minibuckets(tree: PseudoTree, factors: Sequence[Scope], limit: MiniBucketLimit) -> MiniBucketPlan:
    scopes = list(map(set, factors))
    sizes = [math.prod(map(tree.domains.__getitem__, scope)) for scope in factors]
    bucket_members: list[list[int]] = [[] for _ in tree.domains]
    for index, scope in enumerate(factors):
        bucket_members[scope[-1]].append(index)
    buckets: list[list[MiniBucket]] = [[] for _ in tree.domains]
    work = 0
    for variable in range(len(tree.domains) - 1, ROOT, -1):
        for index in sorted(bucket_members[variable], key=sizes.__getitem__, reverse=True):
            _assign_minibucket(scopes[index], buckets[variable], tree.domains, limit).members.append(index)
        for minibucket in buckets[variable]:
            minibucket.message = len(scopes)
            scopes.append(minibucket.variables - {variable})
            sizes.append(minibucket.entries // tree.domains[variable])
            bucket_members[max(scopes[-1], default=ROOT)].append(minibucket.message)
            work += minibucket.entries
    return MiniBucketPlan(buckets, scopes, len(factors), work, sum(sizes[len(factors) :]))


def _assign_minibucket(
    scope: set[int], minibuckets: list[MiniBucket], domains: list[int], limit: MiniBucketLimit
) -> MiniBucket:
    """Add `scope` to the mini-bucket that grows least, or to a new one, and return that mini-bucket."""
    target, min_growth = None, 0
    for minibucket in minibuckets:
        added = scope - minibucket.variables
        if not added:
            return minibucket
        growth = math.prod(map(domains.__getitem__, added))
        fits = (
            minibucket.entries * growth <= limit.entries
            and len(minibucket.variables) + len(added) <= limit.variables
        )
        if fits and (target is None or growth < min_growth):
            target, min_growth = minibucket, growth
    if target is None:
        minibuckets.append(target := MiniBucket(set(), 1))
        min_growth = math.prod(map(domains.__getitem__, scope))
    target.variables |= scope
    target.entries *= min_growth
    return target


def build_minibucket_tables(
    tree: PseudoTree,
    factors: Sequence[Factor],
    plan: MiniBucketPlan,
    core_count: int,
    on_progress: Callable[[int], None],
    config: SearchConfig = DEFAULT_CONFIG,
) -> MiniBucketTables:
    """`on_progress` receives the completed amount of `plan.work`, and may raise to cancel."""
    incoming: list[list[Factor]] = [[] for _ in tree.domains]
    outgoing: list[list[Factor]] = [[] for _ in tree.domains]
    is_searched = [len(bucket) > 1 for bucket in plan.buckets]
    tables = list(factors)
    completed_work = 0
    for variable in range(len(tree.domains) - 1, ROOT, -1):
        minibuckets = plan.buckets[variable]
        groups = [
            _merge_small_factors([tables[index] for index in minibucket.members], config.max_merged_entries)
            for minibucket in minibuckets
        ]
        incoming[variable] = [factor for group in groups for factor in group]
        for minibucket, group in zip(
            minibuckets,
            _match_moments(groups, minibuckets, tree.domains, core_count, config.max_matched_entries),
            strict=True,
        ):
            message = min_sum(group, tuple(sorted(minibucket.variables))[:-1], core_count)
            outgoing[variable].append(message)
            tables.append(message)
            on_progress(completed_work := completed_work + minibucket.entries)
        is_searched[tree.parents[variable]] |= is_searched[variable]
    bound = math.fsum(float(costs) for scope, costs in tables if not scope)
    is_searched[ROOT] = True
    return MiniBucketTables(bound, incoming, outgoing, is_searched)


def _merge_small_factors(largest_first: list[Factor], max_entries: int) -> list[Factor]:
    """Sum the smallest factors into one, to save lookups during construction and search."""
    sizes: dict[int, int] = {}
    merged_count = 0
    for scope, costs in reversed(largest_first):
        sizes.update(zip(scope, costs.shape, strict=True))
        if math.prod(sizes.values()) > max_entries:
            break
        merged_count += 1
    if merged_count < 2:
        return largest_first
    merged = largest_first[-merged_count:]
    return [*largest_first[:-merged_count], min_sum(merged, merge_scopes(scope for scope, _ in merged))]


def _match_moments(
    groups: list[list[Factor]],
    minibuckets: list[MiniBucket],
    domains: list[int],
    core_count: int,
    max_entries: int,
) -> list[list[Factor]]:
    """Give each group one more factor, so that all have the same minima over their shared variables."""
    if len(groups) < 2:
        return groups
    shared = tuple(sorted(set.intersection(*(minibucket.variables for minibucket in minibuckets))))
    while len(shared) > 1 and math.prod(domains[variable] for variable in shared) > max_entries:
        shared = shared[1:]
    min_marginals = [min_sum(group, shared, core_count).costs for group in groups]
    mean = np.mean(min_marginals, axis=0)
    shifts = [np.subtract(mean, marginal, out=mean.copy(), where=mean < np.inf) for marginal in min_marginals]
    return [[*group, Factor(shared, shift)] for group, shift in zip(groups, shifts, strict=True)]
