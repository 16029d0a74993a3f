"""The sweep correlates a fit's residuals with every monomial up to some degree.

It finds a term such as ``x*y*z`` even if none of its factors helps alone, so that no chain of refinements leads to it.

A monomial is a sorted choice of ``degree`` *bases*. Base 0 is the constant 1, so lower degrees are covered too, and the
other bases are the atoms. The sums are laid out by *prefix*, which is the choice of all but the last two bases. Each
prefix has a square matrix for those two, which is one matrix product.
"""

import itertools
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from symciper.algebra.equation import Equation
from symciper.algebra.terms import ONE, Atom, Term, build_term, power
from symciper.arrays import Array, Floats
from symciper.fitting.columns import DesignColumns
from symciper.fitting.linearization import Linearization
from symciper.fitting.settings import FITTING_SETTINGS


class Monomials(NamedTuple):
    """All monomials up to a degree in some standardised atoms.

    Standardising keeps a monomial's parts of lower degree from drowning it.
    """

    atoms: Sequence[Atom]
    means: Floats
    deviations: Floats
    degree: int


def choose_degree(atom_count: int, rows: float, cheap_monomials: int) -> int:
    """Return the highest degree that is worth sweeping. Up to ``cheap_monomials`` are swept whatever the rows."""
    highest = 1
    for degree in range(2, FITTING_SETTINGS.sweep_max_degree + 1):
        monomial_count = math.comb(atom_count + degree, degree)
        is_affordable = degree <= 3 and rows * monomial_count <= FITTING_SETTINGS.sweep_work
        if monomial_count <= cheap_monomials or is_affordable:
            highest = degree
    return highest


def sweep_block(columns: DesignColumns, equation: Equation, monomials: Monomials, rms_residual: float) -> Floats:
    """Return two rows: each monomial's cross product with the standardised residuals, and its sum of squares.

    The sums only rank the monomials, so they are taken in single precision.
    """
    linearization = Linearization(columns, equation)
    atom_values = columns.stack([power(atom) for atom in monomials.atoms])
    bases = np.vstack([columns.evaluate_term(ONE), (atom_values - monomials.means) / monomials.deviations])

    residuals = (
        linearization.apply_gain(columns.whiten_transposed(linearization.compute_weighted_residuals())) / rms_residual
    )
    cross = _sum_monomials(residuals.astype(np.float32), bases.astype(np.float32), monomials.degree)

    root_weights = columns.evaluate_term(ONE) if columns.root_weights is None else columns.root_weights
    weights = np.square(linearization.apply_gain(root_weights), dtype=np.float32)
    squares = _sum_monomials(weights, np.square(bases, dtype=np.float32), monomials.degree)
    return np.array([cross, squares], dtype=float)


def _sum_monomials(weights: Array, bases: Array, degree: int) -> Array:
    """Return the weighted sum of every product of so many bases, in the layout of the module's docstring."""
    return np.concatenate([matrix.ravel() for matrix in _generate_matrices(weights, bases, degree)])


def _generate_matrices(weights: Array, bases: Array, degree: int) -> Iterator[Array]:
    if degree == 2:
        yield (bases * weights) @ bases.T
    else:
        for index, base in enumerate(bases):
            yield from _generate_matrices(weights * base, bases[index:], degree - 1)


def find_strongest(sums: Floats, monomials: Monomials, margin: float) -> list[Term]:
    """Return the monomials that explain more of the residuals than noise is likely to, the strongest first.

    The ``sums`` are those of `sweep_block`, and ``margin`` is added to the threshold of the squared t statistics.
    """
    cross, squares = sums
    strengths = np.nan_to_num(cross**2 / squares, posinf=0)
    threshold = FITTING_SETTINGS.sweep_threshold * math.log(len(strengths)) + margin
    cells = np.flatnonzero(strengths > threshold)
    cells = cells[np.argsort(-strengths[cells], kind="stable")]
    cells = cells[: 2 * FITTING_SETTINGS.sweep_results]  # The matrices are symmetric, so most monomials occur twice.
    distinct_terms = list(dict.fromkeys(_decode_cells(cells.tolist(), monomials)))
    return distinct_terms[: FITTING_SETTINGS.sweep_results]


def _decode_cells(cells: list[int], monomials: Monomials) -> Iterator[Term]:
    """Yield the monomial at each of some indices of the sums."""
    base_count = len(monomials.atoms) + 1
    prefixes = list(itertools.combinations_with_replacement(range(base_count), monomials.degree - 2))
    # A prefix's matrix covers the bases from the prefix's last one on.
    first_bases = [max(prefix, default=0) for prefix in prefixes]
    matrix_starts = np.cumsum([0] + [(base_count - first) ** 2 for first in first_bases])
    for cell in cells:
        matrix = int(np.searchsorted(matrix_starts, cell, side="right")) - 1
        first = first_bases[matrix]
        row, column = divmod(cell - int(matrix_starts[matrix]), base_count - first)
        bases = (*prefixes[matrix], first + row, first + column)
        exponents = Counter(monomials.atoms[base - 1] for base in bases if base > 0)
        yield build_term(dict(exponents))
