"""Computes and caches the cross products of a parent's terms with the candidate terms of its refinements.

A candidate is a *stem* times a *factor*, and all stems share the alphabet's one list of factors. (Here a factor is a
term to multiply by, and not a triangular factor.) The cross products of a term with one stem times every factor are
one row of a matrix product, and depend only on ``term * stem``. So if T1*T2 = T3*T4, one cached row serves both pairs.
This is the cache of the paper that the search follows.
"""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from symciper.algebra.terms import Atom, Term, power
from symciper.arrays import Array, Floats
from symciper.fitting.columns import DesignColumns
from symciper.fitting.linearization import Linearization

CACHE_BYTES = 128 << 20
DICT_ENTRY_BYTES = 100  # roughly, for one entry of a dict of integers
SLICE_CELLS = 1 << 16  # So many values stay in the processor's cache.
EXPONENT_BITS = 10  # for each atom in a term's key

ProductRequest = tuple[Term, list[Term]]  # one term, and the others to multiply it by


class StemFamily(NamedTuple):
    """Some stems that are one term, the head, times different factors.

    Attributes
    ----------
    stem_indices, factor_indices
        The index of each stem, and of its factor. If there are no factors, the stem is the head itself.
    """

    head: Term
    stem_indices: list[int]
    factor_indices: list[int]


def compute_block_products(
    columns: DesignColumns, factors: Sequence[Term], requests: list[ProductRequest], stems: list[Term]
) -> Floats:
    """Return weighted sums over a block, with a column for each factor.

    There is a row of ``term * other * factor`` for each requested pair, and then a row of ``(stem * factor)**2`` for
    each stem.
    """
    factor_values = columns.stack(factors)
    weighted_factors = columns.whiten_transposed(columns.whiten(factor_values))
    sums = [np.empty((0, len(factors)))]
    for term, others in requests:
        right = (weighted_factors * columns.evaluate_term(term)).T
        sums += [left @ right for left in _stack_in_slices(columns, others, len(factors))]
    if stems:
        right = (weighted_factors * factor_values).T
        sums += [np.square(left) @ right for left in _stack_in_slices(columns, stems, len(factors))]
    return np.vstack(sums)


def _stack_in_slices(columns: DesignColumns, terms: Sequence[Term], factor_count: int) -> Iterator[Floats]:
    """Yield the terms' columns a few at a time, so that they are still in the processor's cache when they are read."""
    count = max(SLICE_CELLS // max(columns.sample_count, 1), 2 * factor_count, 1)
    for start in range(0, len(terms), count):
        yield columns.stack(terms[start : start + count])


def group_stems(stems: Sequence[Term], factors: Sequence[Term]) -> list[StemFamily]:
    """Group the stems that are one head times different factors, so that their columns come from one product."""
    factor_indices = {factor: index for index, factor in enumerate(factors)}
    groups: dict[tuple[Term, bool], StemFamily] = {}
    for stem_index, stem in enumerate(stems):
        head, factor_index = _split_off_factor(stem, factor_indices)
        family = groups.setdefault((head, factor_index is None), StemFamily(head, [], []))
        family.stem_indices.append(stem_index)
        if factor_index is not None:
            family.factor_indices.append(factor_index)
    return list(groups.values())


def _split_off_factor(stem: Term, factor_indices: dict[Term, int]) -> tuple[Term, int | None]:
    """Divide a stem by its last atom if that is a factor. Return the quotient, and the factor's index or None."""
    if not stem:
        return stem, None
    atom, exponent = stem[-1]
    factor_index = factor_indices.get(power(atom)) if exponent >= 1 else None
    if factor_index is None:
        return stem, None
    if exponent == 1:
        return stem[:-1], factor_index
    return (*stem[:-1], (atom, exponent - 1)), factor_index


def compute_residual_products(
    linearization: Linearization, stems: Sequence[StemFamily], factors: Sequence[Term]
) -> Floats:
    """Return the cross products of an equation's residuals with each stem times each factor.

    The result is that of `Linearization.compute_cross_products`. But only one family's columns exist at a time, so
    they stay in the processor's cache.
    """
    columns = linearization.columns
    factor_values = columns.stack(factors)
    sample_weights = linearization.apply_gain(columns.whiten_transposed(linearization.compute_weighted_residuals()))
    right = (factor_values * sample_weights).T
    stem_count = sum(len(family.stem_indices) for family in stems)
    sums = np.empty((stem_count, len(factors)))
    for family in stems:
        stem_values = factor_values[family.factor_indices] if family.factor_indices else np.ones((1, len(right)))
        stem_values *= columns.evaluate_term(family.head)
        sums[family.stem_indices] = stem_values @ right
    return sums.ravel()


class _TermIndex:
    """Numbers terms in the order in which they are first seen, and keeps the key of each."""

    def __init__(self) -> None:
        self.terms: list[Term] = []
        self.keys: list[int] = []
        self._indices: dict[Term, int] = {}
        self._first_list: Sequence[Term] = ()

    def register(self, terms: Sequence[Term], compute_key: Callable[[Term], int]) -> Array:
        """Return the index of each term. New terms get the next indices."""
        # Lists of stems all begin with the same pool of terms, and comparing those is quicker than looking them up.
        prefix_length = len(self._first_list)
        if terms[:prefix_length] != self._first_list:
            prefix_length = 0
        rest = terms[prefix_length:]
        indices = list(map(self._indices.get, rest))
        for position, index in enumerate(indices):
            if index is None:
                indices[position] = self._add(rest[position], compute_key)
        if not self._first_list:
            self._first_list = terms
        return np.concatenate([np.arange(prefix_length), np.array(indices, dtype=int)])

    def _add(self, term: Term, compute_key: Callable[[Term], int]) -> int:
        index = len(self.terms)
        self._indices[term] = index
        self.terms.append(term)
        self.keys.append(compute_key(term))
        return index


class CrossProductCache:
    """The cache of cross products. It is emptied when it outgrows `CACHE_BYTES`.

    Parameters
    ----------
    factor_count
        The number of factors, which is the length of each cached row.
    compute
        A function that sums `compute_block_products` over the rows, given its requests and stems.
    """

    def __init__(self, factor_count: int, compute: Callable[[list[ProductRequest], list[Term]], Floats]) -> None:
        self._factor_count = factor_count
        self._compute = compute
        self._clear()

    def _clear(self) -> None:
        self._terms = _TermIndex()
        self._stems = _TermIndex()
        self._values = np.empty((256, self._factor_count))  # a row for each distinct term * stem, and spare rows
        self._row_by_key: dict[int, int] = {}
        self._row_by_pair = np.full((64, 256), -1, dtype=np.int32)  # the same rows by term and stem, or -1
        self._squares = np.empty((0, self._factor_count))  # a row for each stem
        self._bit_offsets: dict[Atom, int] = {}

    def look_up(self, wanted: Sequence[tuple[Sequence[Term], Sequence[Term]]]) -> Iterator[tuple[Floats, Floats]]:
        """Yield two arrays for each pair of a list of terms and a list of stems.

        The first has a row for each term, with its cross products with every stem times every factor. The second has
        those candidates' sums of squares. Whatever the cache lacks is computed first, in one pass.
        """
        size = self._values.nbytes + self._row_by_pair.nbytes + DICT_ENTRY_BYTES * len(self._row_by_key)
        if size > CACHE_BYTES:
            self._clear()
        index_pairs = []
        for terms, stems in wanted:
            term_indices = self._terms.register(terms, self._compute_key)
            stem_indices = self._stems.register(stems, self._compute_key)
            index_pairs.append((term_indices, stem_indices))
        self._grow_pair_table()
        self._fill(index_pairs)

        for term_indices, stem_indices in index_pairs:
            rows = self._get_rows(term_indices, stem_indices)
            cross = self._values.take(rows, axis=0).reshape(len(term_indices), -1)
            yield cross, self._squares[stem_indices].ravel()

    def _compute_key(self, term: Term) -> int:
        """Pack twice a term's exponents into one integer, so that the key of a product is the sum of the keys."""
        key = 0
        for atom, exponent in term:
            offset = self._bit_offsets.setdefault(atom, EXPONENT_BITS * len(self._bit_offsets))
            key += int(2 * exponent) << offset
        return key

    def _get_rows(self, term_indices: Array, stem_indices: Array) -> Array:
        return self._row_by_pair.take(term_indices, axis=0).take(stem_indices, axis=1)

    def _grow_pair_table(self) -> None:
        """Make room for all registered terms and stems. An axis that is too short is at least doubled."""
        term_count = len(self._terms.terms)
        stem_count = len(self._stems.terms)
        height, width = self._row_by_pair.shape
        extra_height = term_count if term_count > height else 0
        extra_width = stem_count if stem_count > width else 0
        if extra_height or extra_width:
            self._row_by_pair = np.pad(self._row_by_pair, [(0, extra_height), (0, extra_width)], constant_values=-1)

    def _fill(self, index_pairs: list[tuple[Array, Array]]) -> None:
        """Compute and store the missing cross products, and the squares of the new stems."""
        first_new_row = len(self._row_by_key)
        requests = self._reserve_missing(index_pairs)
        new_stems = self._stems.terms[len(self._squares) :]
        if not requests and not new_stems:
            return
        try:
            self._store(self._compute(requests, new_stems), first_new_row)
        except BaseException:
            self._clear()  # An abandoned pass leaves rows that were reserved and never filled.
            raise

    def _reserve_missing(self, index_pairs: list[tuple[Array, Array]]) -> list[ProductRequest]:
        """Give a row to each product that has none, and return what to compute, in the order of those rows."""
        requests: list[ProductRequest] = []
        for terms, stems in index_pairs:
            is_missing = self._get_rows(terms, stems) < 0
            if not is_missing.any():
                continue
            # A new term lacks nearly every stem, and an old one only the few stems that are new. So one request is
            # made for each new term, and one for each new stem.
            is_new_term = 2 * is_missing.sum(axis=1) > len(stems)
            is_new_stem = is_missing[~is_new_term].any(axis=0)
            for term in terms[is_new_term].tolist():
                self._row_by_pair[term, stems] = self._reserve_rows(self._terms, term, self._stems, stems, requests)
            for stem in stems[is_new_stem].tolist():
                self._row_by_pair[terms, stem] = self._reserve_rows(self._stems, stem, self._terms, terms, requests)
        return requests

    def _reserve_rows(
        self, left: _TermIndex, left_index: int, right: _TermIndex, right_indices: Array, requests: list[ProductRequest]
    ) -> list[int]:
        """Return the rows of one term's products with some others. Add a request for the products that had no row."""
        row_by_key = self._row_by_key
        left_key = left.keys[left_index]
        indices = right_indices.tolist()
        keys = [left_key + right.keys[index] for index in indices]
        missing = {key: right.terms[index] for key, index in zip(keys, indices, strict=True) if key not in row_by_key}
        if missing:
            row_by_key.update(zip(missing, itertools.count(len(row_by_key))))
            requests.append((left.terms[left_index], list(missing.values())))
        return list(map(row_by_key.__getitem__, keys))

    def _store(self, sums: Floats, first_new_row: int) -> None:
        """Store the result of a pass, which has the new cross products and then the new squares."""
        row_count = len(self._row_by_key)
        new_count = row_count - first_new_row
        if row_count > len(self._values):
            self._values = np.concatenate([self._values[:first_new_row], np.empty((row_count, self._factor_count))])
        self._values[first_new_row:row_count] = sums[:new_count]
        self._squares = np.concatenate([self._squares, sums[new_count:]])
