"""The sweep: a residual against every monomial of some degree, to find a term that nothing leads to."""

import itertools
import math
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from symciper.algebra.equation import Equation
from symciper.algebra.terms import ONE, Atom, Term, power, term_of
from symciper.arrays import Array, Floats
from symciper.fitting.columns import DesignColumns
from symciper.fitting.linearization import Linearization
from symciper.fitting.settings import FITTING_SETTINGS


def reach(atoms: int, rows: float, small: int) -> int:
    """Return the highest degree that is worth sweeping."""
    degree = max([1, *(d for d in range(2, 7) if math.comb(atoms + d, d) <= small)])
    return max([degree, *(d for d in (2, 3) if rows * math.comb(atoms + d, d) <= FITTING_SETTINGS.sweep_work)])


def block_sweep(
    columns: DesignColumns,
    equation: Equation,
    atoms: Sequence[Atom],
    middle: Floats,
    spread: Floats,
    degree: int,
    unit: float,
) -> Floats:
    """Return each monomial's cross product with the residual, and with itself.

    Monomials are taken in standardised atoms, which keeps their lower-order parts from drowning them, and
    in single precision, as they only rank. The constant is atom 0, so lower degrees are covered too.
    """
    linearization = Linearization(columns, equation)
    values = np.vstack([columns.term(ONE), (columns.stack([power(atom) for atom in atoms]) - middle) / spread])
    pulled = (linearization.gained(columns.whiten_transposed(linearization.weighted_residuals())) / unit).astype(
        np.float32
    )
    weights = np.square(
        linearization.gained(columns.term(ONE) if columns.root_weights is None else columns.root_weights),
        dtype=np.float32,
    )
    sums = []
    for start, bases in ((pulled, values.astype(np.float32)), (weights, np.square(values, dtype=np.float32))):
        blocks = _blocks(start, bases, degree)
        sums.append(np.concatenate([block.ravel() for block in blocks]))
    return np.array(sums, dtype=float)


def _blocks(head: Array, bases: Array, degree: int) -> Iterator[Array]:
    """Yield the sums of a head times all products of so many bases, in square blocks for the last two."""
    if degree == 2:
        yield (bases * head) @ bases.T
    else:
        for first, base in enumerate(bases):
            yield from _blocks(head * base, bases[first:], degree - 1)


def strongest(sums: Floats, atoms: Sequence[Atom], degree: int, margin: float) -> list[Term]:
    """Return the monomials that explain more of a residual of unit variance than chance is likely to."""
    strength = np.nan_to_num(sums[0] ** 2 / sums[1], posinf=0)
    strong = np.flatnonzero(strength > 1.5 * math.log(len(strength)) + margin)
    heads = list(itertools.combinations_with_replacement(range(len(atoms) + 1), degree - 2))
    starts = np.cumsum([0, *((len(atoms) + 1 - max(head, default=0)) ** 2 for head in heads)])
    found: dict[Term, None] = {}
    for cell in strong[np.argsort(-strength[strong], kind="stable")][: 2 * FITTING_SETTINGS.sweep_results].tolist():
        block = int(np.searchsorted(starts, cell, side="right")) - 1
        first = max(heads[block], default=0)
        tail = (first + place for place in divmod(cell - int(starts[block]), len(atoms) + 1 - first))
        found[term_of(dict(Counter(atoms[index - 1] for index in (*heads[block], *tail) if index)))] = None
    return list(found)[: FITTING_SETTINGS.sweep_results]
