"""Sets of rows as bit masks: a tree's node is the set of rows that reach it."""

import numpy as np
from numpy.typing import DTypeLike

from mobex.estimators.bart import simd
from mobex.estimators.compiled import helper

CACHE_LINE = 64


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    """Zeros that start on a cache line, so that no vector load straddles two."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    buffer = np.zeros(size + CACHE_LINE, np.uint8)
    start = -buffer.ctypes.data % CACHE_LINE
    return buffer[start : start + size].view(dtype).reshape(shape)


def padded(values: np.ndarray, dtype: DTypeLike) -> np.ndarray:
    """A copy whose last axis is filled with zeros up to a whole number of tiles."""
    *others, rows = values.shape
    copy = aligned_zeros((*others, rows + -rows % simd.TILE), dtype)
    copy[..., :rows] = values
    return copy


def every_row(rows: int) -> np.ndarray:
    """The mask of a tree's root: all rows, and none of the padding."""
    return np.packbits(padded(np.ones(rows), np.uint8), bitorder="little").view(np.uint64)


@helper
def select_left(parent: np.ndarray, bins: np.ndarray, cut: int, left: np.ndarray) -> int:
    """Write the parent's rows whose bin is at most `cut` to `left`, and count them."""
    count = 0
    for word in range(parent.size):
        left[word] = parent[word] & simd.at_most(bins, word * simd.WORD, np.uint8(cut))
        count += simd.count_bits(left[word])
    return count


@helper
def remove(rows: np.ndarray, part: np.ndarray) -> None:
    """Take the rows of `part` out of `rows`."""
    for word in range(rows.size):
        rows[word] &= ~part[word]


@helper
def copy(source: np.ndarray, target: np.ndarray) -> None:
    for word in range(source.size):
        target[word] = source[word]
