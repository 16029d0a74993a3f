"""Advisers for laws, whose terms are too many and too far apart for single moves to find."""

import contextlib
import math
from collections import Counter
from collections.abc import Iterator

import numpy as np

from symciper.algebra import shapes
from symciper.algebra.language import Language
from symciper.algebra.refinement import Refiner
from symciper.algebra.terms import ONE, TARGET, Atom, Structure, Term, compound, in_denominator, multiply, power
from symciper.arrays import Floats
from symciper.fitting.form import Fit
from symciper.fitting.problem import Problem
from symciper.fitting.relax import Relaxation
from symciper.fitting.tangent import Point, Tangent
from symciper.search.advisers import Adviser, weeded
from symciper.search.law_sample import LawSample
from symciper.search.scale_adviser import ScaleAdviser, Scans

MAX_RELAXED = 6  # terms
MAX_PAIRED = 250  # factors
PAIRINGS = 2  # for each number of terms
SHORT = 3  # terms


def law_advisers(problem: Problem, language: Language, scans: Scans) -> tuple[Adviser, ...]:
    sample = LawSample(problem)
    own = _Advisers(sample)
    return (
        weeded,
        own.relaxed,
        own.common_factor,
        own.paired,
        own.differenced,
        *([own.saturating] if language.ratios else []),
        own.unshifted,
        *([ScaleAdviser(sample, language._scaled, scans)] if language.scaled and sample.variables else []),
        own.simplified,
        *([own.unrounded] if language.fitted_exponents else []),
    )


class _Advisers:
    """The advisers of one search. Each method with an adviser's signature is one."""

    def __init__(self, sample: LawSample) -> None:
        self.sample = sample
        self.factors = [factor for factor in sample.alphabet.factors if not in_denominator(factor)]
        self._pairings: Counter[int] = Counter()

    def relaxed(self, problem: Problem, refiner: Refiner, parent: Fit) -> Iterator[Structure]:
        """Move all exponents at once. A constant is also tried as a term whose exponents are all zero."""
        if len(parent.terms) > MAX_RELAXED or not self.sample.logs.atoms:
            return
        if parent.terms:
            yield from self._settled(problem.point(parent))
        elif self.sample.pointwise:
            yield from self._power_law()
        if parent.intercept and 0 < len(parent.terms) < SHORT:
            coefficients = np.append(parent.coefficients, parent.intercept)
            yield from self._settled(Point((*parent.terms, ONE), coefficients, None, self.sample.link))

    def unrounded(self, problem: Problem, refiner: Refiner, parent: Fit) -> Iterator[Structure]:
        """Keep the exponents that are plainly not round."""
        if self.sample.logs.atoms and 0 < len(parent.terms) < SHORT and not parent.fitted_atoms:
            relaxation = Relaxation(self.sample.logs, problem.point(parent)).descend()
            yield from self.sample.rounded(relaxation, (10, math.inf))

    def common_factor(self, problem: Problem, refiner: Refiner, parent: Fit) -> Iterator[Structure]:
        """Multiply every term of the numerator, and its constant, by one factor."""
        above = [term for term in parent.terms if not in_denominator(term)] + [ONE] * (parent.intercept is not None)
        if len(above) < 2 or not self.factors:
            return
        columns = self.sample.columns
        tangent = Tangent(columns, problem.point(parent))
        carrier = tangent.gained(tangent.total) * (1 if tangent.divisor is None else tangent.divisor)
        wanted, rows = tangent.residual() + columns.mix(carrier), columns.mix(columns.stack(self.factors) * carrier)
        gains = np.nan_to_num((rows @ wanted) ** 2 / np.einsum("ij,ij->i", rows, rows), posinf=0)
        if wanted @ wanted - gains.max() < 1.5 * tangent.residual() @ tangent.residual():
            below = [term for term in parent.terms if in_denominator(term)]
            yield from self.sample.legal([[*below, *(multiply(term, self.factors[gains.argmax()]) for term in above)]])

    def paired(self, problem: Problem, refiner: Refiner, parent: Fit) -> Iterator[Structure]:
        """Add a term that is two factors away, as in (a - b)(c - d), where neither would pay alone."""
        size, columns = len(parent.terms), self.sample.columns
        self._pairings[size] += 1
        factors = [factor for factor in self.factors if abs(factor[0][1]) == 1][:MAX_PAIRED]
        if self._pairings[size] > PAIRINGS or size > SHORT or not factors or not self.sample.pointwise:
            return
        tangent, rows = Tangent(columns, problem.point(parent)), columns.stack(factors)
        residual, squares = tangent.residual(), np.square(rows)
        for stem in (ONE, *parent.terms[:2]):
            carrier = columns.mix(tangent.gained(tangent.term(stem)))
            gains = ((rows * carrier * residual) @ rows.T) ** 2 / ((squares * carrier**2) @ squares.T)
            first, second = np.unravel_index(np.nan_to_num(gains, posinf=0).argmax(), gains.shape)
            if gains[first, second] > 0.2 * residual @ residual:
                term = multiply(stem, multiply(factors[first], factors[second]))
                yield from self.sample.legal([[*parent.terms, term]])

    def differenced(self, problem: Problem, refiner: Refiner, parent: Fit) -> Iterator[Structure]:
        """Put a - b in the place of high powers of a and 1/b, which stand in for it over a narrow range."""
        for term in parent.terms if len(parent.terms) <= SHORT else ():
            for pair in self.sample.differences:
                a, b = (operand[0][0] for operand in pair[0][0].operands)
                if dict(term).get(a, 0) * dict(term).get(b, 0) < -4:
                    new = multiply(tuple(factor for factor in term if factor[0] not in (a, b)), pair)
                    yield from self.sample.legal([[new if old == term else old for old in parent.terms]])

    def saturating(self, problem: Problem, refiner: Refiner, parent: Fit) -> Iterator[Structure]:
        """Start from a line over a line in one variable. Either half alone is a poor fit."""
        for atom in self.sample.variables if not parent.terms else ():
            yield from self.sample.legal([[power(atom), multiply(power(TARGET), power(atom))]])

    def simplified(self, problem: Problem, refiner: Refiner, parent: Fit) -> Iterator[Structure]:
        """Take a function away, or put its operand in its place, as when a sine stands in for its angle."""
        for atom in (atom for atom in parent.fitted_atoms if atom.shape != shapes.FITTED_POWER):
            for stand_in in (ONE, atom.operands[0]):
                yield from self.sample.legal([_swapped(parent.terms, atom, stand_in)])

    def unshifted(self, problem: Problem, refiner: Refiner, parent: Fit) -> Iterator[Structure]:
        """Drop a function's phase or shift. It made the function easier to find, but may be no part of the law."""
        for atom in parent.fitted_atoms:
            if "k1" in atom.shape and self.sample.alphabet.allows(plain := power(_unshifted(atom))):
                yield from self.sample.legal([_swapped(parent.terms, atom, plain)])

    def _power_law(self) -> Iterator[Structure]:
        """Start from the slopes of a straight line in logarithms."""
        columns, link = self.sample.columns, self.sample.link
        total = link.apply(columns.block.target)
        sign = 1.0 if np.nanmedian(total) > 0 else -1.0
        size = np.abs(columns.block.target)
        weights = np.where(
            (sign * total > 0) & np.isfinite(total), columns.mix(np.minimum(size, np.quantile(size, 0.9))), 0
        )
        design = np.vstack([np.ones(len(total)), self.sample.logs.values]) * weights
        fitted = np.linalg.lstsq(design.T, np.log(np.where(weights, sign * total, 1)) * weights, rcond=None)[0]
        yield from self._settled(Point((ONE,), sign * np.exp(fitted[:1]), None, link), {ONE: fitted[1:]})

    def _settled(self, point: Point, bends: dict[Term, Floats] | None = None) -> Iterator[Structure]:
        with contextlib.suppress(np.linalg.LinAlgError):
            yield from self.sample.rounded(Relaxation(self.sample.logs, point, bends).descend())


def _unshifted(atom: Atom) -> Atom:
    (operand,), (scale, shift) = atom.operands, atom.numbers
    if atom.shape == shapes.BELL:
        return compound("exp(k0*u0)", multiply(operand, operand), numbers=[-scale * scale])
    if atom.shape == shapes.PHASED and abs(math.tan(shift)) > 1:
        return compound("cos(k0*u0)", operand, numbers=[scale])
    return compound(atom.shape.replace(" + k1", ""), operand, numbers=[scale])


def _swapped(terms: Structure, atom: Atom, stand_in: Term) -> list[Term]:
    return [
        multiply(tuple(factor for factor in term if factor[0] != atom), stand_in, dict(term).get(atom, 0))
        for term in terms
    ]
