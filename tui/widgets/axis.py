"""A linear or logarithmic chart axis."""

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple


class Axis(NamedTuple):
    low: float
    high: float
    format_label: Callable[[float], str]
    is_log: bool = False

    @classmethod
    def from_values(
        cls, values: Iterable[float], format_label: Callable[[float], str], is_log: bool = False
    ) -> "Axis":
        values = list(values)
        low, high = min(values), max(values)
        if is_log:
            return cls(low, max(high, 3 * low), format_label, is_log)
        return cls(low, high, format_label) if high - low > 1e-6 else cls(low - 0.5, high + 0.5, format_label)

    def normalise_value(self, value: float) -> float:
        """Map `value` to [0, 1], clamping it to the axis."""
        value = min(max(value, self.low), self.high)
        if self.is_log:
            return math.log(value / self.low) / math.log(self.high / self.low)
        return (value - self.low) / (self.high - self.low)

    def compute_ticks(self, max_count: int) -> list[float]:
        """Return 2 to `max_count` round values, or the axis limits if there is no such set."""
        tick_sets = self._list_log_tick_sets() if self.is_log else self._list_linear_tick_sets(max_count)
        in_range = ([tick for tick in ticks if self.low <= tick <= self.high] for ticks in tick_sets)
        return next((ticks for ticks in in_range if 2 <= len(ticks) <= max_count), [self.low, self.high])

    def _list_log_tick_sets(self) -> list[list[float]]:
        exponents = range(math.floor(math.log10(self.low)), math.ceil(math.log10(self.high)) + 1)
        dense = [
            [mantissa * 10.0**exponent for exponent in exponents for mantissa in mantissas]
            for mantissas in ((1, 2, 5), (1, 3))
        ]
        sparse = [
            [10.0**exponent for exponent in exponents if exponent % stride == 0] for stride in (1, 2, 3)
        ]
        return dense + sparse

    def _list_linear_tick_sets(self, max_count: int) -> list[list[float]]:
        exponent = math.floor(math.log10((self.high - self.low) / max(max_count, 1)))
        return [
            [step * index for index in range(math.ceil(self.low / step), math.floor(self.high / step) + 1)]
            for step in (mantissa * 10.0**exponent for mantissa in (1, 2, 5, 10, 20))
        ]
