"""The columns of terms on one block of rows: lambdified, cached, and weighted."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from symciper.algebra import shapes
from symciper.algebra.terms import COMPOUND, ONE, TARGET, Atom, Term
from symciper.arrays import Floats
from symciper.data.block import Block

CACHE_BYTES = 64 << 20


@dataclass(frozen=True)
class Recipe:
    """How a problem turns any block into columns. It is small enough to send with every task.

    Attributes
    ----------
    scales
        What each atom is divided by, so that no product overflows. They are powers of 4, so no digit is lost.
    relative
        Whether a row's error bar is the size of its target.
    typical_error
        The geometric mean of the error bars. Weights are taken relative to it, which puts the Jacobian of
        the weighting into the residual sum of squares.
    """

    scales: dict[Atom, float] = field(default_factory=dict)
    relative: bool = False
    typical_error: float = 1.0

    def scale(self, term: Term) -> float:
        """Return what a term's column was divided by."""
        return float(math.prod(np.float64(self.scales.get(atom, 1.0)) ** exponent for atom, exponent in term))

    def error_bars(self, block: Block) -> Floats | None:
        return np.abs(block.target) if self.relative else block.sigma


class Columns:
    """Terms evaluated on a block.

    A term's column has a value for each *sample*. `mix` takes columns to the *rows* of the least-squares
    problem, by weights or by windows, and `back` is its transpose.
    """

    def __init__(self, block: Block, recipe: Recipe) -> None:
        self.block, self.recipe = block, recipe
        self.samples = block.inputs.shape[1]
        self._cache: dict[Term | Atom, Floats] = {}
        self.window_squares: dict[tuple[Term, ...], dict[Term, Floats]] = {}  # by factors and stem: parents share them
        self._room = max(64, CACHE_BYTES // (8 * max(self.samples, 1)))
        self.root = None if block.counts is None else np.sqrt(block.counts)
        if (bars := recipe.error_bars(block)) is not None:
            self.root = recipe.typical_error / bars * (1.0 if self.root is None else self.root)

    @functools.cached_property
    def target(self) -> Floats:
        """The target's rows."""
        return self.block.target if self.root is None else self.block.target * self.root

    def mix(self, columns: Floats) -> Floats:
        if self.block.windows is not None:
            columns = (self.block.windows @ columns.T).T
        return columns if self.root is None else columns * self.root

    def back(self, rows: Floats) -> Floats:
        rows = rows if self.root is None else rows * self.root
        return rows if self.block.windows is None else (self.block.windows.T @ rows.T).T

    def stack(self, terms: Sequence[Term]) -> Floats:
        """Return the terms' columns, one under another."""
        return np.array([self.term(term) for term in terms]).reshape(len(terms), self.samples)

    def term(self, term: Term) -> Floats:
        values = self._cache.get(term)
        if values is None:
            values = self._keep(term, self._product(term, [self.atom(atom) for atom, _ in term]))
        return values

    def atom(self, atom: Atom) -> Floats:
        values = self._cache.get(atom)
        if values is None:
            scale = self.recipe.scales.get(atom, 1.0)
            values = self._keep(atom, self.unscaled(atom) if scale == 1 else self.unscaled(atom) * (1 / scale))
        return values

    def unscaled(self, atom: Atom) -> Floats:
        if atom.column == COMPOUND:
            return shapes.compiled(atom.shape, len(atom.operands), len(atom.numbers))(*self.arguments(atom))
        if atom == TARGET:
            return self.block.target
        values: Floats = self.block.inputs[atom.column]
        if atom.shape == "level":
            return np.asarray(values == atom.numbers[0], dtype=float)
        return values - atom.numbers[0] if atom.numbers else values

    def arguments(self, atom: Atom) -> list[Floats | float]:
        """Return what a compound atom's shape is called with."""
        operands = [self._product(term, [self.unscaled(inner) for inner, _ in term]) for term in atom.operands]
        return [*operands, *atom.numbers]

    def _product(self, term: Term, bases: list[Floats]) -> Floats:
        if term == ONE:
            return np.ones(self.samples)
        exponents = [exponent for _, exponent in term]
        order = sorted(range(len(term)), key=exponents.__getitem__)  # so that a*b^2 and a^2*b share a function
        return shapes.monomial(tuple([exponents[i] for i in order]))(*[bases[i] for i in order])

    def _keep(self, key: Term | Atom, values: Floats) -> Floats:
        if len(self._cache) >= self._room:
            self._cache.clear()
        self._cache[key] = values
        return values
