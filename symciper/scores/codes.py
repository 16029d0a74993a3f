"""Computes the code lengths, in bits, of integers, of structures, and of a classifier's mistakes.

A structure's *size* is its number of terms, and its *length* is the sum of their degrees.
"""

import functools
import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from symciper.arrays import Floats

_NORMALISER = math.log2(2.865064)  # Rissanen's constant, with which the probabilities of all integers add up to 1


def compute_universal_bits(integers: ArrayLike) -> Floats:
    """Return the length of Rissanen's universal code for each integer, which is the paper's UIC.

    It is 1 for zero, and otherwise 1 + log 2.865 + log x + log log x + ..., for as long as the terms are positive.

    >>> compute_universal_bits([0, 1, 16]).round(2).tolist()
    [1.0, 2.52, 9.52]
    """
    values = np.abs(np.asarray(integers, dtype=float))
    bits = np.where(values > 0, 1 + _NORMALISER, 1.0)
    while (values > 1).any():
        values = np.log2(np.maximum(values, 1))
        bits += values
    return bits


def exception_bits(rows: float, wrong: float) -> float:
    """Return the code length of a classification's mistakes: how many of some rows are wrong, and which.

    Parameters
    ----------
    rows, wrong
        The number of rows, and of those that are not in the class that was predicted.

    Returns
    -------
    float
        ``log(rows + 1) + log C(rows, wrong)``, in bits.

    Examples
    --------
    >>> round(exception_bits(8, 2), 2)  # log 9 + log 28
    7.98
    """
    return (math.lgamma(rows + 2) - math.lgamma(wrong + 1) - math.lgamma(rows - wrong + 1)) / math.log(2)


def compute_structure_bits(degrees: Sequence[int], group_size: int) -> float:
    """Return the code length of a structure, which is one of ``group_size`` structures with these degrees."""
    return _compute_degree_bits(len(degrees), sum(degrees)) + math.log2(max(group_size, 1))


def compute_size_bits(sizes: ArrayLike, lengths: ArrayLike) -> Floats:
    """Return the part of a structure's code that gives its size and its length.

    Each term has a degree of at least 1, so only the length beyond the size is coded. Neither number is negative, so
    the universal code's two sign bits are saved.
    """
    return compute_universal_bits(np.add(sizes, 1)) + compute_universal_bits(np.subtract(lengths, sizes) + 1) - 2


@functools.lru_cache(maxsize=65536)
def _compute_degree_bits(size: int, length: int) -> float:
    """Return `compute_size_bits` for one structure, plus the bits that say how its length is split into degrees."""
    size_bits = _compute_integer_bits(size + 1) + _compute_integer_bits(length - size + 1) - 2
    return size_bits + math.log2(count_partitions(length, size))


@functools.lru_cache(maxsize=4096)
def _compute_integer_bits(integer: int) -> float:
    return float(compute_universal_bits(integer))


def count_partitions(length: int, size: int) -> float:
    """Count the ways to write a length as a sum of ``size`` positive degrees, whatever their order.

    >>> count_partitions(7, 3)
    4.0
    """
    excess = length - size  # Taking 1 from each degree leaves a partition of this into at most `size` parts.
    limit = 1 << max(excess, 32).bit_length()  # With a power of two, many lengths share one cached table.
    return float(_tabulate_partitions(size, limit)[excess])


@functools.lru_cache(maxsize=512)
def _tabulate_partitions(max_parts: int, limit: int) -> Floats:
    """Count the partitions of each integer below ``limit`` into at most ``max_parts`` parts.

    There are as many partitions into parts of at most that size. Allowing one more size of part is the recurrence
    ``counts[n] += counts[n - part]``, which is a cumulative sum down the columns of a matrix of that width.
    """
    counts = np.zeros(2 * limit)  # The second half leaves room for the matrix's last row.
    counts[0] = 1
    for part in range(1, min(max_parts, limit) + 1):
        matrix = counts[: math.ceil(limit / part) * part].reshape(-1, part)
        np.cumsum(matrix, axis=0, out=matrix)
    return counts[:limit]
