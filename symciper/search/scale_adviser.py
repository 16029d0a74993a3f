"""The adviser that finds functions with a fitted scale, such as exp(-k·t), which no listed factor can bring."""

import contextlib
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from symciper.algebra.language import Scaled
from symciper.algebra.links import IDENTITY
from symciper.algebra.refinement import Refiner
from symciper.algebra.terms import ONE, Structure, Term, blank, compound, in_denominator, is_fitted, multiply, power
from symciper.arrays import Floats
from symciper.fitting import scan
from symciper.fitting.form import Fit, fitted_atoms
from symciper.fitting.problem import Problem
from symciper.fitting.relax import Relaxation
from symciper.fitting.tangent import Point, Tangent
from symciper.search.law_sample import LawSample

SCANS = 2  # for each number of terms and of functions, with a denominator and without
RESCANS = 4  # for each number of terms
PROPOSED = 10  # trials for each parent
FREED = 3  # of those, how many may then change their operands


@dataclass
class Scans:
    """The scans made so far. Searches under one link and one kind of noise share them, or they would repeat them."""

    plain: Counter[tuple[int, int, bool]] = field(default_factory=Counter)
    stripped: defaultdict[int, set[object]] = field(default_factory=lambda: defaultdict(set))


class ScaleAdviser:
    """Scans for the functions that a parent lacks, relaxes the likeliest, and proposes them with round exponents."""

    def __init__(self, sample: LawSample, families: Sequence[Scaled], scans: Scans) -> None:
        self.sample, self.families, self.columns, self.logs = sample, families, sample.columns, sample.logs
        self.scans = scans

    def __call__(self, problem: Problem, refiner: Refiner, parent: Fit) -> Iterator[Structure]:
        point = problem.point(parent)
        kind = len(parent.terms), len(parent.fitted_atoms), any(map(in_denominator, parent.terms))
        self.scans.plain[kind] += 1
        bar = 1.3 * parent.rss * len(self.columns.target) / len(problem.sample.target)
        with contextlib.suppress(np.linalg.LinAlgError):
            trials = list(self._rescanned(point))
            if len(parent.fitted_atoms) <= 1 and self.scans.plain[kind] <= SCANS:
                trials += self._scanned(point)
            trials = sorted((trial.descend(4) for trial in trials), key=lambda trial: trial.state.rss)
            for rank, trial in enumerate(trial for trial in trials[:PROPOSED] if trial.state.rss < bar):
                problem.check()
                yield from self.sample.rounded(trial.descend(6))
                if rank < FREED:
                    trial.held = False
                    yield from self.sample.rounded(trial.descend())

    def _scanned(self, point: Point) -> Iterator[Relaxation]:
        """Give a function to one of the strongest terms or to all, or to a copy of one."""
        tangent = Tangent(self.columns, point)
        shares = _shares(tangent)
        strongest = sorted(point.terms, key=lambda term: -float(np.square(self.columns.mix(shares[term])).sum()))[:2]
        groups = [[term] for term in strongest] + [list(point.terms)] * (len(point.terms) > 1)
        for group in groups if self.sample.pointwise else ():
            yield from self._multiplied(point, group, shares, self.columns.block.target - tangent.value)
        basis = np.linalg.qr(np.nan_to_num(self.columns.mix(tangent.jacobian())).T)[0]
        residual = tangent.residual() - basis @ (basis.T @ tangent.residual())
        for term in (*strongest, ONE):
            yield from self._joined(point, term, tangent.gained(tangent.term(term)), basis, residual)

    def _rescanned(self, point: Point) -> Iterator[Relaxation]:
        """Strip a term of its powers and fitted functions, which may be mimics, and scan for what it then lacks."""
        if len(point.terms) < 2 and point.link == IDENTITY:
            point = Point(point.terms or (ONE,), np.ones(1), None)
        elif len(point.terms) not in (2, 3):
            return
        if not self.sample.pointwise or any(map(in_denominator, point.terms)):
            return
        seen = self.scans.stripped[len(point.terms)]
        for place, term in enumerate(point.terms):
            bare = tuple(factor for factor in self.logs.split(term)[1] if not is_fitted(factor[0]))
            others = point.terms[:place] + point.terms[place + 1 :]
            key = bare, tuple(map(blank, others)), point.intercept is None
            suspect = not others or (fitted_atoms((term,)) and not fitted_atoms(others) and bare not in others)
            if suspect and key not in seen and len(seen) < RESCANS:
                seen.add(key)
                yield from self._in_place_of(point, place, bare)

    def _in_place_of(self, point: Point, place: int, bare: Term) -> Iterator[Relaxation]:
        tangent = Tangent(self.columns, point)
        shares, values = _shares(tangent), tangent.gained(self.columns.term(bare))
        wanted = shares.pop(point.terms[place]) + self.columns.block.target - tangent.value
        coefficients = point.coefficients.copy()
        coefficients[place] = np.sign(values) @ wanted / np.abs(values).sum()
        start = point._replace(terms=(*point.terms[:place], bare, *point.terms[place + 1 :]), coefficients=coefficients)
        share = coefficients[place] * values
        return self._multiplied(start, [bare], shares | {bare: share}, wanted - share)

    def _multiplied(
        self, point: Point, group: list[Term], shares: dict[Term | None, Floats], miss: Floats
    ) -> Iterator[Relaxation]:
        """Yield the equation with a group of its terms times one function."""
        share, differences = np.sum([shares[term] for term in group], axis=0), self.sample.differences
        beside = np.array([shares[term] / share for term in shares if term != group[0]]).reshape(-1, len(share))
        others = [power(atom) for atom in self.sample.variables if atom not in self.logs.atoms][:4]
        others += [multiply(pair, pair) for pair in differences if len(differences) <= 6]
        weights = self.columns.mix(np.abs(share + miss))
        finds = scan.multipliers(self.logs, self.families, others, 1 + miss / share, weights, beside)
        for find in finds[: 10 if len(point.terms) == 1 else 6]:
            if find.left < 1 - 12 / len(miss):
                new = {term: multiply(term, find.factor) for term in group}
                scales = np.array([find.coefficient if term in new else 1 for term in point.terms])
                terms = tuple(new.get(term, term) for term in point.terms)
                start = point._replace(terms=terms, coefficients=scales * point.coefficients)
                yield Relaxation(self.logs, start, dict.fromkeys(new.values(), find.bend), held=True)

    def _joined(
        self, point: Point, term: Term, carrier: Floats, basis: Floats, residual: Floats
    ) -> Iterator[Relaxation]:
        """Yield the equation with one more term: ``term`` times a wave, or times an exponential."""
        for factor in (*self._waves(carrier, residual), *self._exponential(carrier, basis, residual)):
            row = self.columns.mix(self.columns.term(factor) * carrier)
            spare = row - basis @ (basis.T @ row)
            if (spare @ residual) ** 2 > 16 * (spare @ spare) * (residual @ residual) / len(residual):
                coefficients = np.append(point.coefficients, spare @ residual / (spare @ spare))
                start = point._replace(terms=(*point.terms, multiply(term, factor)), coefficients=coefficients)
                yield Relaxation(self.logs, start, held=True)

    def _waves(self, carrier: Floats, residual: Floats) -> Iterator[Term]:
        pulled = self.columns.back(residual) * carrier
        operands = scan.wave_operands(self.sample.variables, self.logs.atoms, self.sample.differences)
        for _, operand, frequency in scan.waves(self.logs, operands, pulled)[:2]:
            angle = frequency * scan.operand_values(self.logs, operand)
            phase = math.atan2(pulled @ np.cos(angle), pulled @ np.sin(angle))
            for family in (family for family in self.families if not family.signs):
                numbers = [frequency, phase] if "k1" in family.shape else [frequency]
                yield power(compound(family.shape, operand, numbers=numbers))

    def _exponential(self, carrier: Floats, basis: Floats, residual: Floats) -> list[Term]:
        operands = [power(atom) for atom in self.sample.variables[:6]]
        if self.sample.pointwise:
            weights = self.columns.mix(carrier)
            ratio = np.nan_to_num(residual / weights, posinf=0, neginf=0)
            operands = [*scan.curved_operands(self.logs, ratio, np.abs(weights)), *operands]
        growing = [family for family in self.families if family.shape == "exp(k0*u0)"]
        finds = scan.addends(self.logs, growing, list(dict.fromkeys(operands)), carrier, basis, residual)
        return [find.factor for find in sorted(finds, key=lambda find: find.left)[:1]]


def _shares(tangent: Tangent) -> dict[Term | None, Floats]:
    """Return what each term adds to the prediction, and under None what a constant of 1 would."""
    point = tangent.point
    shares: dict[Term | None, Floats] = {
        term: value * tangent.gained(tangent.term(term))
        for term, value in zip(point.terms, point.coefficients, strict=True)
    }
    return shares if point.intercept is None else shares | {None: tangent.gained(tangent.term(ONE))}
