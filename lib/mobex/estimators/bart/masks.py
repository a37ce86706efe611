"""Sets of rows as bit masks: a tree's node is the set of rows that reach it."""

import mmap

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


def seldom_touched(shape: tuple[int, ...]) -> np.ndarray:
    """Empty masks that take memory only where written. NumPy would ask for 2 MB at a time."""
    pages = mmap.mmap(-1, int(np.prod(shape)) * 8, access=mmap.ACCESS_COPY)
    return np.frombuffer(pages, np.uint64).reshape(shape)


def padded(values: np.ndarray, dtype: DTypeLike) -> np.ndarray:
    """A copy whose last axis is filled with zeros up to a whole number of tiles."""
    *others, rows = values.shape
    copy = aligned_zeros((*others, rows + -rows % simd.TILE), dtype)
    copy[..., :rows] = values
    return copy


def in_lanes(values: np.ndarray) -> np.ndarray:
    """Padded bytes, with each tile's rows in the order that a mask's bits have for `simd`."""
    *others, _ = values.shape
    tiles = padded(values, np.uint8).reshape(*others, -1, simd.VECTORS, simd.LANES)
    return padded(tiles.mT.reshape(*others, -1), np.uint8)


def packed(flags: np.ndarray) -> np.ndarray:
    return np.packbits(flags, bitorder="little").view(np.uint64)


@helper
def divide(
    rows: np.ndarray, bins: np.ndarray, cut: int, left: np.ndarray, right: np.ndarray
) -> int:
    """Write the rows whose bin is at most `cut` to `left`, and the others to `right`.

    Returns how many went left.
    """
    count = 0
    for word in range(rows.size):
        both = rows[word]
        going_left = both & simd.at_most(bins, word * simd.WORD, np.uint8(cut))
        left[word], right[word] = going_left, both ^ going_left
        count += simd.count_bits(going_left)
    return count


@helper
def copy(source: np.ndarray, target: np.ndarray) -> None:
    for word in range(source.size):
        target[word] = source[word]
