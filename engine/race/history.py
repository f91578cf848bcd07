"""The race records that policies learn from, excluding those whose answers have been refuted."""

import math
from collections import defaultdict
from collections.abc import Iterable

from engine.protocol.events.race import RaceRecord
from engine.storage.history import MAX_RACE_RECORDS


class History:
    def __init__(self, records: Iterable[RaceRecord] = ()) -> None:
        self.records: list[RaceRecord] = []
        self._checked_costs: dict[str, float] = {}
        self._claims: dict[str, list[RaceRecord]] = defaultdict(list)
        for record in records:
            self.add(record)

    def get_checked_cost(self, digest: str) -> float:
        """Return the lowest cost of a checked solution of the instance with `digest`, or inf."""
        return self._checked_costs.get(digest, math.inf)

    def add(self, record: RaceRecord) -> list[RaceRecord]:
        """Add `record`, then remove and return the records whose claimed cost a checked solution refutes."""
        self.records.append(record)
        del self.records[:-MAX_RACE_RECORDS]
        digest, checked_cost = record.bounds.digest, record.bounds.checked_cost
        if not digest:
            return []
        if checked_cost is not None:
            self._checked_costs[digest] = min(checked_cost, self.get_checked_cost(digest))
        claims = self._claims[digest] + [record] * (record.bounds.claimed_cost is not None)
        refuted = [
            claim for claim in claims if self.get_checked_cost(digest) < (claim.bounds.claimed_cost or 0)
        ]
        self._claims[digest] = [claim for claim in claims if claim not in refuted]
        if refuted:
            self.records = [stored for stored in self.records if stored not in refuted]
        return refuted
