"""Cross products of terms with the refinements of a structure, and the paper's cache of them.

A refinement is a stem times a factor. The cross products of a term with one stem times every factor are
a row of one matrix product, and depend only on term times stem. So where T1*T2 = T3*T4, one row serves both.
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
SLICE_CELLS = 1 << 16

Request = tuple[Term, list[Term]]  # one term, and the others to multiply it by


class Family(NamedTuple):
    """The places of some stems, each of which is the head times a factor. With no factors, the head is the stem."""

    head: Term
    rows: list[int]
    factors: list[int]


def block_products(
    columns: DesignColumns, factors: Sequence[Term], requests: list[Request], stems: list[Term]
) -> Floats:
    """Return a row of sums over a block for each requested product, and then for each stem's square."""
    across = columns.stack(factors)
    weighted = columns.whiten_transposed(columns.whiten(across))
    rows = [np.empty((0, len(factors)))]
    for one, others in requests:
        right = (weighted * columns.term(one)).T
        rows += [left @ right for left in _stack_slices(columns, others, len(factors))]
    if stems:
        right = (weighted * across).T
        rows += [np.square(left) @ right for left in _stack_slices(columns, stems, len(factors))]
    return np.vstack(rows)


def _stack_slices(columns: DesignColumns, terms: Sequence[Term], fewest: int) -> Iterator[Floats]:
    """Yield the terms' columns a few at a time, so that they are still in the processor's cache when they are read."""
    count = max(SLICE_CELLS // max(columns.samples, 1), 2 * fewest, 1)
    for start in range(0, len(terms), count):
        yield columns.stack(terms[start : start + count])


def families(stems: Sequence[Term], factors: Sequence[Term]) -> list[Family]:
    """Group the stems that are one head times different factors, so that their columns come from one product."""
    places = {factor: place for place, factor in enumerate(factors)}
    found: dict[tuple[Term, bool], Family] = {}
    for row, stem in enumerate(stems):
        head, place = stem, None
        if stem and stem[-1][1] >= 1 and (place := places.get(power(stem[-1][0]))) is not None:
            atom, exponent = stem[-1]
            head = stem[:-1] if exponent == 1 else (*stem[:-1], (atom, exponent - 1))
        family = found.setdefault((head, place is None), Family(head, [], []))
        family.rows.append(row)
        family.factors.extend([] if place is None else [place])
    return list(found.values())


def residual_products(linearization: Linearization, stems: Sequence[Family], factors: Sequence[Term]) -> Floats:
    """Return `Linearization.cross` of the residual. The stems' columns are never all at hand, and so stay in cache."""
    plain = linearization.columns.stack(factors)
    across = (
        plain * linearization.gained(linearization.columns.whiten_transposed(linearization.weighted_residuals()))
    ).T
    sums = np.empty((sum(len(family.rows) for family in stems), len(factors)))
    for family in stems:
        down = plain[family.factors] if family.factors else np.ones((1, len(across)))
        down *= linearization.columns.term(family.head)
        sums[family.rows] = down @ across
    return sums.ravel()


class CrossProducts:
    """The cache. ``compute`` sums `block_products` over all rows."""

    def __init__(self, width: int, compute: Callable[[list[Request], list[Term]], Floats]) -> None:
        self._width, self._compute = width, compute
        self._clear()

    def _clear(self) -> None:
        self._values = np.empty((256, self._width))
        self._rows: dict[int, int] = {}  # from a product's key to its row of values
        self._terms, self._stems = _Register(), _Register()
        self._table = np.full((64, 256), -1, dtype=np.int32)  # the same rows, by term and stem
        self._squares = np.empty((0, self._width))
        self._places: dict[Atom, int] = {}

    def __len__(self) -> int:
        return len(self._rows)

    def look_up(self, wanted: Sequence[tuple[Sequence[Term], Sequence[Term]]]) -> Iterator[tuple[Floats, Floats]]:
        """For each list of terms and of stems, yield the terms' cross products with every stem times every
        factor, and those products' own squares. Whatever is lacking is computed first, in one pass."""
        if self._values.nbytes + self._table.nbytes + 100 * len(self._rows) > CACHE_BYTES:
            self._clear()
        places = [
            (self._terms.places(terms, self._key), self._stems.places(stems, self._key)) for terms, stems in wanted
        ]
        needs = len(self._terms.items), len(self._stems.items)
        if any(need > has for need, has in zip(needs, self._table.shape, strict=True)):
            padding = [(0, need if need > has else 0) for need, has in zip(needs, self._table.shape, strict=True)]
            self._table = np.pad(self._table, padding, constant_values=-1)
        known, requests = len(self._rows), self._lacking(places)
        stems = self._stems.items[len(self._squares) :]
        if requests or stems:
            try:
                self._store(self._compute(requests, stems), known)
            except BaseException:
                self._clear()  # an abandoned pass leaves rows that were promised and never filled
                raise
        for terms, stems_at in places:
            rows = self._table.take(terms, axis=0).take(stems_at, axis=1)
            yield self._values.take(rows, axis=0).reshape(len(terms), -1), self._squares[stems_at].ravel()

    def _lacking(self, places: list[tuple[Array, Array]]) -> list[Request]:
        """Give a row to each product that has none, and return what to compute, in the order of those rows."""
        requests: list[Request] = []
        for terms, stems in places:
            lacks = self._table.take(terms, axis=0).take(stems, axis=1) < 0
            if not lacks.any():
                continue
            # A new term lacks nearly every stem, and an old one only the few stems that are new.
            is_new = 2 * lacks.sum(axis=1) > len(stems)
            for term in terms[is_new].tolist():
                self._table[term, stems] = self._claimed(self._terms, term, self._stems, stems, requests)
            for stem in stems[lacks[~is_new].any(axis=0)].tolist():
                self._table[terms, stem] = self._claimed(self._stems, stem, self._terms, terms, requests)
        return requests

    def _claimed(
        self, ones: "_Register", one: int, others: "_Register", places: Array, requests: list[Request]
    ) -> list[int]:
        """Return the rows of one term's products with some others, and request those that had none."""
        own, rows, at = ones.keys[one], self._rows, places.tolist()
        keys = [own + others.keys[place] for place in at]
        if new := {key: others.items[place] for key, place in zip(keys, at, strict=True) if key not in rows}:
            rows.update(zip(new, itertools.count(len(rows))))
            requests.append((ones.items[one], list(new.values())))
        return list(map(rows.__getitem__, keys))

    def _store(self, values: Floats, start: int) -> None:
        end = len(self._rows)
        if end > len(self._values):
            self._values = np.concatenate([self._values[:start], np.empty((end, self._width))])
        self._values[start:end] = values[: end - start]
        self._squares = np.concatenate([self._squares, values[end - start :]])

    def _key(self, term: Term) -> int:
        """Pack a term's exponents into one integer, so that multiplying terms is adding keys."""
        return sum(int(2 * power) << self._places.setdefault(atom, 10 * len(self._places)) for atom, power in term)


class _Register:
    """Terms, numbered as they come, with their keys."""

    def __init__(self) -> None:
        self.items: list[Term] = []
        self.keys: list[int] = []
        self._places: dict[Term, int] = {}
        self._start: Sequence[Term] = ()

    def places(self, terms: Sequence[Term], key: Callable[[Term], int]) -> Array:
        # Lists of stems all begin with the pool, and comparing the very same terms is quicker than finding them.
        same = len(self._start) if terms[: len(self._start)] == self._start else 0
        found = list(map(self._places.get, terms[same:]))
        for index in [index for index, place in enumerate(found) if place is None]:
            found[index] = self._places[terms[same + index]] = len(self.items)
            self.items.append(terms[same + index])
            self.keys.append(key(terms[same + index]))
        self._start = self._start or terms
        return np.concatenate([np.arange(same), np.array(found, dtype=int)])
