"""Cross products of terms with the refinements of a structure, and the paper's cache of them.

A refinement is a stem times a factor. The cross products of a term with one stem times every factor are
a row of one matrix product, and depend only on term times stem. So where T1*T2 = T3*T4, one row serves both.
"""

import itertools
from collections.abc import Callable, Sequence

import numpy as np

from symciper.algebra.terms import Atom, Term
from symciper.arrays import Floats
from symciper.fitting.columns import Columns

CACHE_BYTES = 128 << 20

Request = tuple[Term, list[Term]]  # one term, and the others to multiply it by


def block_products(columns: Columns, factors: Sequence[Term], requests: list[Request], stems: list[Term]) -> Floats:
    """Return a row of sums over a block for each requested product, and then for each stem's square."""
    across = columns.stack(factors)
    weighted = columns.back(columns.mix(across))
    rows = [columns.stack(others) @ (weighted * columns.term(one)).T for one, others in requests]
    return np.vstack([*rows, np.square(columns.stack(stems)) @ (weighted * across).T])


class CrossProducts:
    """The cache. ``compute`` sums `block_products` over all rows."""

    def __init__(self, width: int, compute: Callable[[list[Request], list[Term]], Floats]) -> None:
        self._compute = compute
        self._values = np.empty((256, width))
        self._rows: dict[int, int] = {}
        self._squares: dict[Term, Floats] = {}
        self._keys: dict[Term, int] = {}
        self._places: dict[Atom, int] = {}

    def __len__(self) -> int:
        return len(self._rows)

    def load(self, wanted: Sequence[tuple[Sequence[Term], Sequence[Term]]]) -> None:
        """Compute, in one pass, whatever is lacking for some pairs of terms and stems."""
        if len(self._rows) * (self._values[0].nbytes + 150) > CACHE_BYTES:
            self._rows, self._squares = {}, {}
        stems_of: dict[Term, dict[int, Term]] = {}
        for terms, stems in wanted:
            keyed = {self._key(stem): stem for stem in stems}
            for term in terms:
                stems_of.setdefault(term, {}).update(keyed)
        lacking: dict[int, tuple[Term, Term]] = {}
        by_term: dict[Term, list[int]] = {}
        for term, keyed in stems_of.items():
            key = self._key(term)
            new = {
                key + k: (term, stem)
                for k, stem in keyed.items()
                if key + k not in self._rows and key + k not in lacking
            }
            lacking.update(new)
            # A new term lacks nearly every stem, and an old one only the few stems that are new.
            for product, (_, stem) in new.items():
                by_term.setdefault(term if 2 * len(new) > len(keyed) else stem, []).append(product)
        requests = [(one, [_other(lacking[product], one) for product in products]) for one, products in by_term.items()]
        stems = [stem for stem in dict.fromkeys(s for _, stems in wanted for s in stems) if stem not in self._squares]
        if requests or stems:
            values = self._compute(requests, stems)
            self._store(list(itertools.chain.from_iterable(by_term.values())), values[: len(lacking)])
            self._squares.update(zip(stems, values[len(lacking) :], strict=True))

    def cross(self, terms: Sequence[Term], stems: Sequence[Term]) -> Floats:
        """Return the loaded cross products of each term with every stem times every factor."""
        rows, keys = self._rows, [self._keys[stem] for stem in stems]
        found = [rows[key + other] for key in map(self._keys.__getitem__, terms) for other in keys]
        return self._values[found].reshape(len(terms), -1)

    def squares(self, stems: Sequence[Term]) -> Floats:
        return np.concatenate([self._squares[stem] for stem in stems])

    def _key(self, term: Term) -> int:
        """Pack a term's exponents into one integer, so that multiplying terms is adding keys."""
        key = self._keys.get(term)
        if key is None:
            places = self._places
            key = sum(int(2 * power) << places.setdefault(atom, 10 * len(places)) for atom, power in term)
            self._keys[term] = key
        return key

    def _store(self, keys: list[int], values: Floats) -> None:
        start, end = len(self._rows), len(self._rows) + len(keys)
        if end > len(self._values):
            self._values = np.concatenate([self._values[:start], np.empty((end, self._values.shape[1]))])
        self._values[start:end] = values
        self._rows.update(zip(keys, range(start, end), strict=True))


def _other(pair: tuple[Term, Term], one: Term) -> Term:
    return pair[1] if pair[0] == one else pair[0]
