"""Codes for integers and for structures, in bits."""

import functools
import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from symciper.arrays import Floats

_NORMALISER = math.log2(2.865064)


def universal(integers: ArrayLike) -> Floats:
    """Return the paper's UIC: 1 for zero, and otherwise 1 + log 2.865 + log x + log log x + ...

    >>> universal([0, 1, 16]).round(2).tolist()
    [1.0, 2.52, 9.52]
    """
    values = np.abs(np.asarray(integers, dtype=float))
    bits = np.where(values > 0, 1 + _NORMALISER, 1.0)
    while (values > 1).any():
        values = np.log2(np.maximum(values, 1))
        bits += values
    return bits


def partitions(length: int, size: int) -> float:
    """Count the ways to split a length into ``size`` degrees, in any order.

    >>> partitions(7, 3)
    4.0
    """
    return float(_partitions(size, 1 << max(length - size, 32).bit_length())[length - size])


def exception_bits(rows: float, wrong: float) -> float:
    """Return the code for the errors of a classification: how many of some rows are wrong, and which.

    Parameters
    ----------
    rows, wrong
        The number of rows, and of those that are not in the class that was predicted.

    Examples
    --------
    >>> round(exception_bits(8, 2), 2)  # log 9 + log 28
    7.98
    """
    return (math.lgamma(rows + 2) - math.lgamma(wrong + 1) - math.lgamma(rows - wrong + 1)) / math.log(2)


def size_bits(sizes: ArrayLike, lengths: ArrayLike) -> Floats:
    """Return the code for a size and a length. Only the length beyond the size is news."""
    return universal(np.add(sizes, 1)) + universal(np.subtract(lengths, sizes) + 1) - 2


def structure_bits(degrees: Sequence[int], group_size: int) -> float:
    """Return the code for a structure: its size and length, its degrees, and which of its group it is."""
    return _shape_bits(len(degrees), sum(degrees)) + math.log2(max(group_size, 1))


@functools.lru_cache(maxsize=65536)
def _shape_bits(size: int, length: int) -> float:
    return _whole_bits(size + 1) + _whole_bits(length - size + 1) - 2 + math.log2(partitions(length, size))


@functools.lru_cache(maxsize=4096)
def _whole_bits(integer: int) -> float:
    return float(universal(integer))


@functools.lru_cache(maxsize=512)
def _partitions(parts: int, top: int) -> Floats:
    """Count the partitions of each number below ``top`` into at most ``parts`` parts."""
    counts = np.zeros(2 * top)
    counts[0] = 1
    for part in range(1, min(parts, top) + 1):
        rows = counts[: math.ceil(top / part) * part].reshape(-1, part)
        np.cumsum(rows, axis=0, out=rows)
    return counts[:top]
