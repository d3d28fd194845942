"""Chance that goes by a row's position alone, and so is the same however rows are batched."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from leastwrong.moments.moments import Array, Indices

SAMPLED_RUN = 8  # neighbours share cache lines, and show whether misses follow one another


def scrambled(values: NDArray[Any]) -> NDArray[np.uint64]:
    """The SplitMix64 mixing function."""
    bits: NDArray[np.uint64] = (values.astype(np.uint64) + np.uint64(1)) * np.uint64(
        0x9E3779B97F4A7C15
    )
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    bits ^= bits >> np.uint64(31)
    return bits


def chances(positions: Indices, seed: int) -> Array:
    """A number from 0 to 1 for each row, the same however the rows are batched."""
    return scrambled(positions.astype(np.uint64) + scrambled(np.array([seed]))) / 2.0**64


def sampled(start: int, size: int, stride: int) -> Indices:
    """The sampled positions among these rows: one in `stride`, in short runs at hashed places."""
    stretch = stride * SAMPLED_RUN
    stretches = np.arange(start // stretch, -(-(start + size) // stretch))
    places = (scrambled(stretches) % np.uint64(stride)).astype(np.int64)
    firsts = stretches * stretch + places * SAMPLED_RUN
    positions = (firsts[:, None] + np.arange(SAMPLED_RUN)).ravel()
    return positions[(positions >= start) & (positions < start + size)]
