"""The columns of terms on one block of rows: lambdified, cached, and weighted."""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import sympy

from symciper.algebra.pieces import is_held
from symciper.algebra.terms import COMPOUND, ONE, TARGET, Atom, Term
from symciper.arrays import Array, Floats
from symciper.data.block import Block
from symciper.noise.likelihood import Noise
from symciper.noise.normal import ABSOLUTE

CACHE_BYTES = 64 << 20


@dataclass(frozen=True)
class ColumnScaling:
    """How a problem turns any block into columns. It is small enough to send with every task.

    Attributes
    ----------
    scales
        What each atom is divided by, so that no product overflows. They are powers of 4, so no digit is lost.
    typical_error
        The geometric mean of the error bars. Weights are taken relative to it, which puts the Jacobian of
        the weighting into the misfit.
    """

    scales: dict[Atom, float] = field(default_factory=dict)
    noise: Noise = ABSOLUTE
    typical_error: float = 1.0

    def scale(self, term: Term) -> float:
        """Return what a term's column was divided by."""
        return float(math.prod(np.float64(self.scales.get(atom, 1.0)) ** exponent for atom, exponent in term))


class DesignColumns:
    """Terms evaluated on a block.

    A term's column has a value for each *sample*. `mix` takes columns to the *rows* of the least-squares
    problem, by weights and by an ``operator``: the block's windows, or the noise's own, and `back` is its transpose.
    """

    def __init__(self, block: Block, scaling: ColumnScaling) -> None:
        self.block, self.scaling = block, scaling
        self.samples = block.inputs.shape[1]
        self._cache: dict[object, Floats] = {}
        self._orders: dict[int, Array] = {}
        self.window_squares: dict[tuple[Term, ...], dict[Term, Floats]] = {}  # by factors and stem: parents share them
        self.programs: dict[object, Any] = {}  # compiled equations
        self._room = max(64, CACHE_BYTES // (8 * max(self.samples, 1)))
        self.operator = scaling.noise.operator(block) if block.windows is None else block.windows
        self.root_weights = None if block.counts is None else np.sqrt(block.counts)
        if (bars := scaling.noise.error_bars(block)) is not None:
            self.root_weights = scaling.typical_error / bars * (1.0 if self.root_weights is None else self.root_weights)

    @functools.cached_property
    def target(self) -> Floats:
        """The target's rows."""
        return self.whiten(self.block.target) if self.block.windows is None else self.block.target

    @functools.cached_property
    def _rough(self) -> "DesignColumns":
        other = DesignColumns(self.block, replace(self.scaling, noise=self.scaling.noise.rough))
        other._cache = self._cache  # noqa: SLF001
        other.programs = self.programs
        return other

    @property
    def rough(self) -> "DesignColumns":
        """The same columns, under the simpler noise that proposals and starts go by."""
        return self if self.scaling.noise.rough is self.scaling.noise else self._rough

    def whiten(self, columns: Floats) -> Floats:
        if self.operator is not None:
            columns = (self.operator @ columns.T).T
        return columns if self.root_weights is None else columns * self.root_weights

    def whiten_transposed(self, rows: Floats) -> Floats:
        rows = rows if self.root_weights is None else rows * self.root_weights
        return rows if self.operator is None else (self.operator.T @ rows.T).T

    def order(self, column: int) -> Array:
        """Return the samples in the order of an input."""
        if column not in self._orders:
            self._orders[column] = np.argsort(self.block.inputs[column], kind="stable")
        return self._orders[column]

    def stack(self, terms: Sequence[Term]) -> Floats:
        """Return the terms' columns, one under another."""
        known = zip(terms, map(self._cache.get, terms), strict=True)
        columns = [self.term(term) if values is None else values for term, values in known]
        return np.array(columns).reshape(len(terms), self.samples)

    def term(self, term: Term) -> Floats:
        values = self._cache.get(term)
        if values is None:
            values = self._keep(term, self._product(term, [self.atom(atom) for atom, _ in term]))
        return values

    def operand(self, term: Term) -> Floats:
        """Return a term's values in the user's units."""
        values = self._cache.get((None, term))
        if values is None:
            values = self._keep((None, term), self._product(term, [self.unscaled(atom) for atom, _ in term]))
        return values

    def atom(self, atom: Atom) -> Floats:
        values = self._cache.get(atom)
        if values is None:
            scale = self.scaling.scales.get(atom, 1.0)
            values = self._keep(atom, self.unscaled(atom) if scale == 1 else self.unscaled(atom) * (1 / scale))
        return values

    def unscaled(self, atom: Atom) -> Floats:
        if atom.column == COMPOUND:
            return atom.shape.value(*map(self.operand, atom.operands), *atom.parameters)
        if atom == TARGET:
            return self.block.target
        values: Floats = self.block.inputs[atom.column]
        if is_held(atom):
            return atom.shape.value(values, *atom.parameters)
        if atom.level is not None:
            return np.asarray(values == atom.level, dtype=float)
        return values - atom.centre if atom.centre else values

    def _product(self, term: Term, bases: list[Floats]) -> Floats:
        return np.ones(self.samples) if term == ONE else multiplied(bases, [exponent for _, exponent in term])

    def _keep(self, key: object, values: Floats) -> Floats:
        if len(self._cache) >= self._room:
            self._cache.clear()
        self._cache[key] = values
        return values


def multiplied(bases: Sequence[Floats], exponents: Sequence[float]) -> Floats:
    """Return the product of some powers.

    >>> multiplied([3.0, 5.0], [2, 1])
    45.0
    """
    if len(bases) > 2:  # a function for every long product would take longer to make than it ever runs
        return multiplied(bases[:2], exponents[:2]) * multiplied(bases[2:], exponents[2:])
    order = sorted(range(len(bases)), key=exponents.__getitem__)  # so that a*b^2 and a^2*b share a function
    return _monomial(tuple([exponents[i] for i in order]))(*[bases[i] for i in order])


@functools.lru_cache(maxsize=4096)
def _monomial(exponents: tuple[float, ...]) -> Callable[..., Floats]:
    factors: list[sympy.Expr] = []
    bases = sympy.symbols(f"u:{len(exponents)}")
    for base, exponent in zip(bases, exponents, strict=True):
        # NumPy multiplies ten times faster than it raises to a power.
        whole, half = divmod(abs(exponent), 1)
        parts = [base] * int(whole) + [base ** sympy.Rational(half)] * bool(half)
        factors += parts if exponent > 0 else [sympy.Pow(part, -1, evaluate=False) for part in parts]
    # Given NumPy's name and not the module, SymPy would import every part of it.
    function: Callable[..., Floats] = sympy.lambdify(bases, sympy.Mul(*factors, evaluate=False), np, docstring_limit=0)
    return function


def columns_at(points: Floats, scaling: ColumnScaling) -> DesignColumns:
    return DesignColumns(Block(points, np.zeros(points.shape[1])), scaling)
