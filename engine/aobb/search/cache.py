"""The context cache: a fixed-size, set-associative table that all workers share without locks.

An entry is a context's full key and a cost, written together in one instruction. The cost's six lowest bits
store whether it is exact or a lower bound, and the work that it took. A full bucket evicts the entry that
took the least work.
"""

import mmap

import numpy as np

from engine.jit.arrays import Array
from engine.jit.compilation import inline_kernel
from engine.jit.intrinsics import load_pair, store_pair

_ENTRY_BYTES, _WAYS = 16, 4
_BUCKET_BYTES = _ENTRY_BYTES * _WAYS
_EXACT_BIT, _WORK_MASK, _FLAGS_MASK = 1, 0b111110, 0b111111


def create_cache(size_bytes: int) -> Array:
    """Allocate at most `size_bytes`, shared with processes that are forked later."""
    bucket_count = min(max(size_bytes // _BUCKET_BYTES, 1), 2**32 - 1)
    return np.frombuffer(mmap.mmap(-1, bucket_count * _BUCKET_BYTES), np.int64).reshape(bucket_count, -1)


@inline_kernel
def get_bucket_address(cache: Array, key: int) -> int:
    """Return the address of the bucket for `key`."""
    mixed = np.uint64(key) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(32))) * np.uint64(0xBF58476D1CE4E5B9)
    index = ((mixed >> np.uint64(32)) * np.uint64(len(cache))) >> np.uint64(32)
    return int(np.int64(cache.ctypes.data) + np.int64(index) * _BUCKET_BYTES)


@inline_kernel
def read_entry(bucket: int, key: int) -> tuple[float, bool]:
    """Return the cost of `key`, and whether it is exact. A miss returns the lower bound 0."""
    for way in range(_WAYS):
        stored_key, packed = load_pair(bucket + way * _ENTRY_BYTES)
        if stored_key == key:
            return np.int64(packed & ~_FLAGS_MASK).view(np.float64), bool(packed & _EXACT_BIT)
    return 0.0, False


@inline_kernel
def write_entry(bucket: int, key: int, cost: float, is_exact: bool, node_count: int) -> None:
    victim, min_work = 0, _WORK_MASK + 1
    for way in range(_WAYS):
        stored_key, packed = load_pair(bucket + way * _ENTRY_BYTES)
        if stored_key == key:
            victim = way
            break
        if packed & _WORK_MASK < min_work:
            victim, min_work = way, packed & _WORK_MASK
    work = min(
        int(np.float64(node_count).view(np.int64) >> 52) - 1022, _WORK_MASK >> 1
    )  # its binary exponent
    # Clearing low bits rounds the cost down, so a lower bound stays one.
    packed = np.float64(max(cost, 0.0)).view(np.int64) & ~_FLAGS_MASK | work << 1 | is_exact
    store_pair(bucket + victim * _ENTRY_BYTES, key, packed)
