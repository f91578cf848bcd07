"""Random numbers for kernels (SplitMix64). The state is an array of one uint64."""

import numpy as np

from engine.jit.arrays import Array
from engine.jit.compilation import inline_kernel


def create_rng_state(seed: int) -> Array:
    return np.array([seed % 2**64], np.uint64)


@inline_kernel
def mix_bits(word: np.uint64) -> np.uint64:
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return word ^ (word >> np.uint64(31))


@inline_kernel
def draw_word(state: Array) -> np.uint64:
    state[0] += np.uint64(0x9E3779B97F4A7C15)
    return mix_bits(state[0])


@inline_kernel
def draw_below(state: Array, limit: int) -> int:
    """Return a uniform integer in [0, `limit`), where `limit` is at most 2^32."""
    return int(np.int64(((draw_word(state) >> np.uint64(32)) * np.uint64(limit)) >> np.uint64(32)))


@inline_kernel
def draw_fraction(state: Array) -> float:
    """Return a uniform float in (0, 1]."""
    return (float(draw_word(state) >> np.uint64(11)) + 1.0) / 2.0**53
