"""Evaluates terms on one block of rows, as the cached and weighted columns of a design matrix.

An array of several columns holds them one under another: its shape is (columns, samples), which is the transpose of
the textbook's design matrix.
"""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import sympy

from symciper.algebra.groups import look_up_parameters
from symciper.algebra.pieces import is_fixed_break
from symciper.algebra.terms import COMPOUND, ONE, TARGET, Atom, Term
from symciper.arrays import Array, Floats
from symciper.data.block import Block
from symciper.noise.likelihood import Noise
from symciper.noise.normal import ABSOLUTE

CACHE_BYTES = 64 << 20  # for the columns of one block
MIN_CACHED_COLUMNS = 64


@dataclass(frozen=True)
class ColumnScaling:
    """How a problem scales and weights the columns of any block. It is small enough to send with every Dask task.

    Attributes
    ----------
    scales
        What each atom is divided by, so that no product overflows. The scales are powers of 4, so no digit is lost.
    noise
        The noise model, which gives the weights of the rows.
    typical_error
        The geometric mean of the error bars. Weights are taken relative to it, so that the Jacobian determinant of
        the weighting is 1 and needs no term of its own in the likelihood.
    """

    scales: dict[Atom, float] = field(default_factory=dict)
    noise: Noise = ABSOLUTE
    typical_error: float = 1.0

    def compute_scale(self, term: Term) -> float:
        """Return what a term's column was divided by."""
        return float(math.prod(np.float64(self.scales.get(atom, 1.0)) ** exponent for atom, exponent in term))


class DesignColumns:
    """The columns of terms on one block.

    A term's column has a value for each *sample* of the block. `whiten` takes such columns to the *rows* of the
    least-squares problem. Mostly a row is a sample times its weight, but an ``operator`` may combine several samples
    into one row.

    Attributes
    ----------
    sample_count
        The number of samples.
    operator
        A matrix from samples to rows, or None for the identity. It is the block's windows in dynamics, and otherwise
        comes from the noise model, as for serial correlation.
    root_weights
        The square root of each row's weight, or None if all weights are 1.
    operator_squares
        A cache for `Linearization.compute_squares`, by factors and then by stem. Parents share most of their stems.
    compiled_equations
        A cache for `CompiledEquation.get_or_compile`.
    """

    def __init__(self, block: Block, scaling: ColumnScaling) -> None:
        self.block = block
        self.scaling = scaling
        self.sample_count = block.inputs.shape[1]
        self.operator = scaling.noise.build_whitening_matrix(block) if block.windows is None else block.windows
        self.root_weights = _compute_root_weights(block, scaling)
        self.operator_squares: dict[tuple[Term, ...], dict[Term, Floats]] = {}
        self.compiled_equations: dict[object, Any] = {}
        # The keys are an atom or a term for scaled values, and (None, term) for values in the user's units.
        self._cache: dict[object, Floats] = {}
        self._capacity = max(MIN_CACHED_COLUMNS, CACHE_BYTES // (8 * max(self.sample_count, 1)))
        self._sort_orders: dict[int, Array] = {}

    @functools.cached_property
    def target(self) -> Floats:
        """The whitened target. A block with windows already has one value for each window."""
        if self.block.windows is None:
            return self.whiten(self.block.target)
        return self.block.target

    @property
    def rough(self) -> "DesignColumns":
        """The same columns under the simpler noise model that is used for proposals and starting values."""
        if self.scaling.noise.approximation is self.scaling.noise:
            return self
        return self._rough_copy

    @functools.cached_property
    def _rough_copy(self) -> "DesignColumns":
        copy = DesignColumns(self.block, replace(self.scaling, noise=self.scaling.noise.approximation))
        # Values at the samples do not depend on the noise model, so their caches are shared.
        copy._cache = self._cache  # noqa: SLF001
        copy.compiled_equations = self.compiled_equations
        return copy

    def whiten(self, columns: Floats) -> Floats:
        """Take values at the samples to rows, whose noise is independent and of one size."""
        if self.operator is not None:
            columns = (self.operator @ columns.T).T
        if self.root_weights is not None:
            columns = columns * self.root_weights
        return columns

    def whiten_transposed(self, rows: Floats) -> Floats:
        """Apply the transpose of `whiten`, so that ``whiten(c) @ r == c @ whiten_transposed(r)``."""
        if self.root_weights is not None:
            rows = rows * self.root_weights
        if self.operator is not None:
            rows = (self.operator.T @ rows.T).T
        return rows

    def argsort(self, column: int) -> Array:
        """Return the indices that sort the samples by one input."""
        if column not in self._sort_orders:
            self._sort_orders[column] = np.argsort(self.block.inputs[column], kind="stable")
        return self._sort_orders[column]

    def stack(self, terms: Sequence[Term]) -> Floats:
        """Return the scaled columns of some terms, one under another."""
        cached = zip(terms, map(self._cache.get, terms), strict=True)  # This saves a call for each cached term.
        columns = [self.evaluate_term(term) if values is None else values for term, values in cached]
        return np.array(columns).reshape(len(terms), self.sample_count)

    def evaluate_term(self, term: Term) -> Floats:
        """Return a term's values, as a product of scaled atoms."""
        values = self._cache.get(term)
        if values is None:
            values = self._multiply(term, [self.evaluate_atom(atom) for atom, _ in term])
            self._store(term, values)
        return values

    def evaluate_operand(self, term: Term) -> Floats:
        """Return a term's values in the user's units, which is how a function takes its operands."""
        key = (None, term)
        values = self._cache.get(key)
        if values is None:
            values = self._multiply(term, [self.evaluate_unscaled(atom) for atom, _ in term])
            self._store(key, values)
        return values

    def evaluate_atom(self, atom: Atom) -> Floats:
        """Return an atom's values, divided by its scale."""
        values = self._cache.get(atom)
        if values is None:
            values = self.evaluate_unscaled(atom)
            scale = self.scaling.scales.get(atom, 1.0)
            if scale != 1:
                values = values * (1 / scale)
            self._store(atom, values)
        return values

    def evaluate_unscaled(self, atom: Atom) -> Floats:
        """Return an atom's values in the user's units."""
        if atom.column == COMPOUND:
            result = atom.shape.value(*self.evaluate_arguments(atom))
            return result if atom.operands else np.full(self.block.inputs.shape[1], result)
        if atom == TARGET:
            return self.block.target
        values: Floats = self.block.inputs[atom.column]
        if is_fixed_break(atom):
            return atom.shape.value(values, *atom.parameters)
        if atom.level is not None:
            return np.asarray(values == atom.level, dtype=float)
        if atom.centre:
            return values - atom.centre
        return values

    def evaluate_arguments(self, atom: Atom) -> list[Any]:
        """Return what a compound atom's shape takes: the values of its operands, and then its parameters."""
        return [*map(self.evaluate_operand, atom.operands), *look_up_parameters(atom.parameters, self.block.inputs)]

    def _multiply(self, term: Term, bases: list[Floats]) -> Floats:
        if term == ONE:
            return np.ones(self.sample_count)
        return multiply_powers(bases, [exponent for _, exponent in term])

    def _store(self, key: object, values: Floats) -> None:
        if len(self._cache) >= self._capacity:
            self._cache.clear()
        self._cache[key] = values


def build_columns_at(points: Floats, scaling: ColumnScaling) -> DesignColumns:
    """Return the columns at some points that have no target."""
    return DesignColumns(Block(points, np.zeros(points.shape[1])), scaling)


def _compute_root_weights(block: Block, scaling: ColumnScaling) -> Floats | None:
    """Combine the rows' counts and error bars into the square roots of their weights."""
    root_counts = None if block.counts is None else np.sqrt(block.counts)
    error_bars = scaling.noise.compute_error_bars(block)
    if error_bars is None:
        return root_counts
    if root_counts is None:
        return scaling.typical_error / error_bars
    return np.asarray(scaling.typical_error / error_bars * root_counts)


def multiply_powers(bases: Sequence[Floats], exponents: Sequence[float]) -> Floats:
    """Return the product of each base to the power of its exponent.

    >>> multiply_powers([3.0, 5.0], [2, 1])
    45.0
    """
    if len(bases) > 2:  # A function for every long product would take longer to compile than it ever runs.
        return multiply_powers(bases[:2], exponents[:2]) * multiply_powers(bases[2:], exponents[2:])
    order = sorted(range(len(bases)), key=exponents.__getitem__)  # Then a*b^2 and a^2*b share a function.
    monomial = _compile_monomial(tuple([exponents[index] for index in order]))
    return monomial(*[bases[index] for index in order])


@functools.lru_cache(maxsize=4096)
def _compile_monomial(exponents: tuple[float, ...]) -> Callable[..., Floats]:
    """Lambdify a monomial as repeated products, since NumPy multiplies ten times faster than it raises to a power."""
    bases = sympy.symbols(f"u:{len(exponents)}")
    factors: list[sympy.Expr] = []
    for base, exponent in zip(bases, exponents, strict=True):
        whole, fraction = divmod(abs(exponent), 1)
        parts = [base] * int(whole)
        if fraction:
            parts.append(base ** sympy.Rational(fraction))
        if exponent < 0:
            parts = [sympy.Pow(part, -1, evaluate=False) for part in parts]
        factors += parts
    # Given NumPy's name instead of the module, SymPy would import every part of NumPy.
    function: Callable[..., Floats] = sympy.lambdify(bases, sympy.Mul(*factors, evaluate=False), np, docstring_limit=0)
    return function
