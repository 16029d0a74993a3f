"""An equation's value and derivatives on a block: the linear problem that it looks like from close by.

An equation is ``link⁻¹(P / (1 + Q))``, where the terms that have the target as a factor make up Q.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from symciper.algebra import shapes
from symciper.algebra.links import IDENTITY, Link
from symciper.algebra.terms import ONE, Atom, Structure, Term, in_denominator
from symciper.arrays import Floats
from symciper.fitting.columns import Columns
from symciper.fitting.form import fitted_atoms


class Point(NamedTuple):
    """An equation with all its numbers."""

    terms: Structure
    coefficients: Floats
    intercept: float | None
    link: Link = IDENTITY


class Tangent:
    """An equation evaluated on a block's samples.

    Attributes
    ----------
    divisor
        1 + Q, or None without a denominator.
    total
        P / (1 + Q).
    value
        The prediction.
    """

    def __init__(self, columns: Columns, point: Point) -> None:
        self.columns, self.point = columns, point
        self.total, self.divisor = np.full(columns.samples, point.intercept or 0.0), None
        for term, coefficient in zip(point.terms, point.coefficients.tolist(), strict=True):
            if in_denominator(term):
                self.divisor = (1.0 if self.divisor is None else self.divisor) + coefficient * columns.term(term[1:])
            else:
                self.total += coefficient * columns.term(term)
        if self.divisor is not None:
            self.total /= self.divisor
        self.value = self.total if point.link == IDENTITY else point.link.invert(self.total)

    def residual(self) -> Floats:
        """Return the weighted errors of the rows."""
        return self.columns.target - self.columns.mix(self.value)

    def gain(self) -> Floats | None:
        """Return the derivative of the prediction by P, or None where it is 1."""
        slope = None if self.point.link == IDENTITY else self.point.link.slope(self.total)
        return slope if self.divisor is None else (1.0 if slope is None else slope) / self.divisor

    def gained(self, change: Floats) -> Floats:
        """Return the change in the prediction that a change in P is worth."""
        gain = self.gain()
        return change if gain is None else change * gain

    def term(self, term: Term) -> Floats:
        """Return the change in P that a term's coefficient is worth. For a term of Q it is -P/(1+Q) times it."""
        return -self.total * self.columns.term(term[1:]) if in_denominator(term) else self.columns.term(term)

    def stack(self, terms: Sequence[Term]) -> Floats:
        return np.array([self.term(term) for term in terms]).reshape(len(terms), self.columns.samples)

    def jacobian(self) -> Floats:
        """Return the derivatives of the prediction by the constant, the coefficients and the fitted numbers."""
        rows = [self.term(term) for term in (ONE, *self.point.terms)]
        for atom in fitted_atoms(self.point.terms):
            by_atom, arguments = self.by_atom(atom), self.columns.arguments(atom)
            for index in range(len(atom.numbers)):
                slope = shapes.compiled(atom.shape, len(atom.operands), len(atom.numbers), by=f"k{index}")
                rows.append(by_atom * slope(*arguments))
        return self.gained(np.array(rows))

    def by_atom(self, atom: Atom) -> Floats:
        """Return the change in P that a change in an atom's value is worth."""
        change = np.zeros(self.columns.samples)
        for term, coefficient in zip(self.point.terms, self.point.coefficients.tolist(), strict=True):
            for place, (factor, exponent) in enumerate(term):
                if factor == atom:
                    lowered = ((atom, exponent - 1),) if exponent != 1 else ()
                    change += coefficient * exponent * self.term(term[:place] + lowered + term[place + 1 :])
        return change

    def cross(self, rows: Floats, stems: Sequence[Term], factors: Sequence[Term]) -> Floats:
        """Return the cross products of some rows with the derivative by each stem times each factor."""
        down, across, pulled = self.stack(stems), self.stack(factors), self.gained(self.columns.back(rows))
        if len(stems) < len(factors):
            return np.array([((down * row) @ across.T).ravel() for row in pulled])
        return np.array([(down @ (across * row).T).ravel() for row in pulled])

    def squares(self, stems: Sequence[Term], factors: Sequence[Term]) -> Floats:
        """Return the sums of squares of the same derivatives."""
        across = self.stack(factors)
        if self.columns.block.windows is not None:  # which allow no link or ratio, and so no gain
            known = self.columns.window_squares.setdefault(tuple(factors), {})
            for stem in (stem for stem in stems if stem not in known):
                known[stem] = np.square(self.columns.mix(across * self.term(stem))).sum(axis=1)
            return np.concatenate([known[stem] for stem in stems])
        down = self.gained(self.stack(stems))
        return np.ravel(np.square(self.columns.mix(down)) @ np.square(across).T)
