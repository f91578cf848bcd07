"""Running kernels in parallel threads, which is possible because they release the GIL."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")


def run_in_threads(function: Callable[[Item], object], items: Sequence[Item]) -> None:
    """Call `function` on all `items` concurrently. All threads are joined, since the engine forks later."""
    if len(items) == 1:
        function(items[0])
        return
    with ThreadPoolExecutor(len(items)) as pool:
        list(pool.map(function, items))
