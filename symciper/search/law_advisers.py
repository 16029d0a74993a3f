"""Advisers for laws, whose terms are too many and too far apart for single moves to find."""

import contextlib
import functools
import math
from collections import Counter
from collections.abc import Iterable, Iterator
from fractions import Fraction

import numpy as np

from symciper.algebra import shapes
from symciper.algebra.alphabet import Alphabet, Powers
from symciper.algebra.language import ROOTS, Language
from symciper.algebra.refinement import Refiner
from symciper.algebra.terms import (
    COMPOUND,
    ONE,
    Atom,
    Structure,
    Term,
    compound,
    in_denominator,
    is_fitted,
    multiply,
    power,
    structure_of,
)
from symciper.arrays import Floats
from symciper.fitting import scan
from symciper.fitting.columns import Columns
from symciper.fitting.form import Fit, fitted_atoms
from symciper.fitting.problem import Problem
from symciper.fitting.relax import Logs, Relaxation
from symciper.fitting.tangent import Point, Tangent

ROWS = 1000
MAX_VARIABLES = 16  # whose exponents are relaxed at once
MAX_RELAXED = 6
SCANS = 2  # for each number of terms and of functions


class LawAdvisers:
    """The advisers of one search. Each method with an adviser's signature is one."""

    def __init__(self, problem: Problem, language: Language) -> None:
        self.alphabet, self.language, self.link = problem.form.alphabet, language, problem.form.link
        block = problem.table.sample
        self.columns = (
            problem.sample if len(block) <= ROWS or block.windows is not None else Columns(block[:ROWS], problem.recipe)
        )
        self.variables = [atom for atom in self.alphabet.letters if not atom.shape and 0 <= atom.column < COMPOUND]
        low, high = problem.table.low, problem.table.high
        self.variables = [atom for atom in self.variables if low[atom.column] < high[atom.column]]  # not G or c
        signed = [atom for atom in self.variables if low[atom.column] > 0 or high[atom.column] < 0]
        self.logs = Logs(self.columns, signed[:MAX_VARIABLES])
        self.differences = [power(atom) for atom in self.alphabet.letters if atom.shape == shapes.DIFFERENCE]
        self._scans: Counter[tuple[int, int]] = Counter()
        self.roundings = [functools.partial(_rounded, self.alphabet, finest) for finest in (1, 2)]

    def relaxed(self, problem: Problem, refiner: Refiner, parent: Fit) -> Iterator[Structure]:
        """Move all exponents at once. A constant is also tried as a term whose exponents are all zero."""
        if len(parent.terms) > MAX_RELAXED or not self.logs.atoms:
            return
        if parent.terms:
            yield from self._settled(problem.point(parent))
        if not parent.terms:
            yield from self._power_law()
        elif parent.intercept and len(parent.terms) < MAX_RELAXED // 2:
            yield from self._settled(
                Point((*parent.terms, ONE), np.append(parent.coefficients, parent.intercept), None, self.link)
            )

    def unrounded(self, problem: Problem, refiner: Refiner, parent: Fit) -> Iterator[Structure]:
        """Keep the exponents that are plainly not round."""
        if (
            self.language.fitted_exponents
            and self.logs.atoms
            and 0 < len(parent.terms) <= 2
            and not parent.fitted_atoms
        ):
            relaxation = Relaxation(self.logs, problem.point(parent)).descend()
            yield from self._legal(
                relaxation.rounded([functools.partial(_rounded, self.alphabet, f) for f in (10, math.inf)])
            )

    def common_factor(self, problem: Problem, refiner: Refiner, parent: Fit) -> Iterator[Structure]:
        """Multiply every term of the numerator, and its constant, by one factor."""
        above = [term for term in parent.terms if not in_denominator(term)] + [ONE] * (parent.intercept is not None)
        factors = [factor for factor in self.alphabet.factors if not in_denominator(factor)]
        if len(above) < 2 or not factors:
            return
        tangent = Tangent(self.columns, problem.point(parent))
        carrier = self._gain(tangent) * tangent.total * (1 if tangent.divisor is None else tangent.divisor)
        wanted, rows = (
            tangent.residual() + self.columns.mix(carrier),
            self.columns.mix(self.columns.stack(factors) * carrier),
        )
        gains = np.nan_to_num((rows @ wanted) ** 2 / np.einsum("ij,ij->i", rows, rows), posinf=0)
        if wanted @ wanted - gains.max() < 1.5 * tangent.residual() @ tangent.residual():
            below = [term for term in parent.terms if in_denominator(term)]
            yield from self._legal([[*below, *(multiply(term, factors[gains.argmax()]) for term in above)]])

    def simplified(self, problem: Problem, refiner: Refiner, parent: Fit) -> Iterator[Structure]:
        """Take a function away, or put its operand in its place, as when a sine stands in for its angle."""
        for atom in (atom for atom in parent.fitted_atoms if atom.shape != shapes.FITTED_POWER):
            for stand_in in (ONE, atom.operands[0]):
                yield from self._legal([[_swapped(term, atom, stand_in) for term in parent.terms]])

    def scaled(self, problem: Problem, refiner: Refiner, parent: Fit) -> Iterator[Structure]:
        """Give one of the strongest terms a function with a fitted scale, as a factor or in a new term."""
        kind = len(parent.terms), len(parent.fitted_atoms)
        self._scans[kind] += 1
        if not self.language.scaled or not self.variables or kind[1] > 1 or self._scans[kind] > SCANS:
            return
        point = problem.point(parent)
        tangent = Tangent(self.columns, point)
        gain, residual = self._gain(tangent), tangent.residual()
        shares = {
            term: value * tangent.term(term) * gain for term, value in zip(point.terms, point.coefficients, strict=True)
        }
        strongest = sorted(shares, key=lambda term: -float(np.square(self.columns.mix(shares[term])).sum()))[:2]
        basis = np.linalg.qr(np.nan_to_num(self.columns.mix(tangent.jacobian())).T)[0]
        residual = residual - basis @ (basis.T @ residual)
        trials: list[Relaxation] = []
        for term in strongest if self.columns.block.windows is None else ():
            trials += self._multiplied(point, term, shares[term], self.columns.block.target - tangent.value)
        for term in (*strongest, ONE):
            trials += self._joined(point, term, tangent.term(term) * gain, basis, residual)
        trials = sorted((trial.descend(4) for trial in trials), key=lambda trial: trial.state.rss)
        chance = 1 - 12 / len(residual)
        for trial in trials[:5]:
            if trial.state.rss < chance * parent.rss * len(residual) / len(problem.sample.target) * 1.1:
                yield from self._legal(trial.descend().rounded(self.roundings))

    def _multiplied(self, point: Point, term: Term, share: Floats, miss: Floats) -> Iterator[Relaxation]:
        weights = self.columns.mix(np.abs(share + miss))
        others = [power(atom) for atom in self.variables if atom not in self.logs.atoms][:4]
        others += [multiply(pair, pair) for pair in self.differences if len(self.differences) <= 6]
        finds = scan.multipliers(self.logs, self.language._scaled, others, 1 + miss / share, weights)
        kinds = {
            (find.factor[0][0].shape, find.factor[0][1]): find for find in sorted(finds, key=lambda find: -find.left)
        }
        for find in sorted(kinds.values(), key=lambda find: find.left)[: 6 if len(point.terms) == 1 else 2]:
            if find.left < 1 - 12 / len(miss):
                place, new = point.terms.index(term), multiply(term, find.factor)
                coefficients = point.coefficients.copy()
                coefficients[place] *= find.coefficient
                terms = (*point.terms[:place], new, *point.terms[place + 1 :])
                yield Relaxation(self.logs, Point(terms, coefficients, point.intercept, self.link), {new: find.bend})

    def _joined(
        self, point: Point, term: Term, carrier: Floats, basis: Floats, residual: Floats
    ) -> Iterator[Relaxation]:
        """Yield the equation with one more term: ``term`` times a wave, or times an exponential."""
        pulled = self.columns.back(residual) * carrier
        families, factors = self.language._scaled, []
        operands = scan.wave_operands(self.variables, self.logs.atoms, self.differences)
        for _, operand, frequency in scan.waves(self.logs, operands, pulled)[:2]:
            angle = frequency * scan.operand_values(self.logs, operand)
            phase = math.atan2(pulled @ np.cos(angle), pulled @ np.sin(angle))
            for family in (family for family in families if not family.signs):
                numbers = [frequency, phase] if "k1" in family.shape else [frequency]
                factors.append(power(compound(family.shape, operand, numbers=numbers)))
        if self.columns.block.windows is None:
            ratio = np.nan_to_num(residual / self.columns.mix(carrier), posinf=0, neginf=0)
            operands = scan.curved_operands(self.logs, ratio, np.abs(self.columns.mix(carrier)))
        else:
            operands = []
        operands += [power(atom) for atom in self.variables[:6]]
        growing = [family for family in families if family.shape == "exp(k0*u0)"]
        finds = scan.addends(self.logs, growing, list(dict.fromkeys(operands)), carrier, basis, residual)
        factors += [find.factor for find in sorted(finds, key=lambda find: find.left)[:1]]
        for factor in factors:
            row = self.columns.mix(self.columns.term(factor) * carrier)
            spare = row - basis @ (basis.T @ row)
            if (spare @ residual) ** 2 > 16 * (spare @ spare) * (residual @ residual) / len(residual):
                coefficients = np.append(point.coefficients, spare @ residual / (spare @ spare))
                yield Relaxation(
                    self.logs, Point((*point.terms, multiply(term, factor)), coefficients, point.intercept, self.link)
                )

    def _power_law(self) -> Iterator[Structure]:
        """Start from the slopes of a straight line in logarithms."""
        if self.columns.block.windows is not None:
            return
        total = self.link.apply(self.columns.block.target)
        sign = 1.0 if np.nanmedian(total) > 0 else -1.0
        size = np.abs(self.columns.block.target)
        weights = np.where(
            (sign * total > 0) & np.isfinite(total), self.columns.mix(np.minimum(size, np.quantile(size, 0.9))), 0
        )
        design = np.vstack([np.ones(len(total)), self.logs.values]) * weights
        fitted = np.linalg.lstsq(design.T, np.log(np.where(weights, sign * total, 1)) * weights, rcond=None)[0]
        yield from self._settled(Point((ONE,), sign * np.exp(fitted[:1]), None, self.link), {ONE: fitted[1:]})

    def _settled(self, point: Point, bends: dict[Term, Floats] | None = None) -> Iterator[Structure]:
        with contextlib.suppress(np.linalg.LinAlgError):
            yield from self._legal(Relaxation(self.logs, point, bends).descend().rounded(self.roundings))

    def _legal(self, equations: Iterable[list[Term]]) -> Iterator[Structure]:
        for terms in equations:
            # A function whose operand has rounded to 1 is only a number.
            terms = [tuple(f for f in term if not is_fitted(f[0]) or f[0].operands[0]) for term in terms]
            if all(map(self._bends, fitted_atoms(tuple(terms)))):
                yield structure_of(filter(self.alphabet.allows, terms))

    def _bends(self, atom: Atom) -> bool:
        """Whether a function's argument varies enough for it to differ from a straight line."""
        if atom.shape == shapes.FITTED_POWER:
            return True
        span = float(np.ptp(atom.numbers[0] * scan.operand_values(self.logs, atom.operands[0])))
        return span > (0.5 if atom.shape.startswith(("sin", "cos(")) else 0.02)

    def _gain(self, tangent: Tangent) -> Floats:
        gain = tangent.gain()
        return np.ones(self.columns.samples) * (1 if gain is None else gain)


def _rounded(alphabet: Alphabet, finest: float, atom: Atom, exponent: float, variance: float) -> tuple[float, Term]:
    """Choose the exponent with the shortest code, given a fitted one. ``finest`` is the largest denominator."""
    powers: Powers = alphabet.letters[atom]
    choices = [(exponent**2 / variance / 2, 0.0, ONE)]
    for denominator in (d for d in (1, 2, *ROOTS) if d <= finest):
        for numerator in {math.floor(exponent * denominator), math.ceil(exponent * denominator)}:
            value = numerator / denominator
            factor = (
                power(atom, value) if denominator <= 2 else power(compound(ROOTS[denominator], power(atom)), numerator)
            )
            if Fraction(numerator, denominator).denominator == denominator and alphabet.allows(factor):
                nats = 2 + abs(value) + 2 * math.log(denominator)
                choices.append(((exponent - value) ** 2 / variance / 2 + nats, value, factor))
    if finest == math.inf and powers.halves:
        free = power(compound(shapes.FITTED_POWER, power(atom), numbers=[exponent]))
        choices.append((8 - math.log(variance) / 2, exponent, free))
    _, value, factor = min(choices)
    return value, factor


def _swapped(term: Term, atom: Atom, stand_in: Term) -> Term:
    return multiply(tuple(factor for factor in term if factor[0] != atom), stand_in, dict(term).get(atom, 0))
