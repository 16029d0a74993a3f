"""The proposer that finds functions with a fitted scale, such as exp(-k·t), which no listed factor can bring."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from symciper import budgets
from symciper.algebra.equation import Equation
from symciper.algebra.language import shapes_in
from symciper.algebra.links import IDENTITY
from symciper.algebra.terms import ONE, Structure, Term, blank, compound, fitted_atoms, is_fitted, multiply, power
from symciper.arrays import Floats
from symciper.fitting import scan
from symciper.fitting.form import Fit
from symciper.fitting.relax import Relaxation
from symciper.fitting.tangent import Tangent
from symciper.search.proposers.setting import Setting, adviser


@adviser(lambda setting: setting.laws and setting.laws.scaled and setting.sample.variables)
def scaled(setting: Setting, parent: Fit) -> Iterator[Structure]:
    """Scan for the functions that a parent lacks, relax the likeliest, and propose them with round exponents."""
    scanner, equation, sample = _Scanner(setting), parent.equation, setting.sample
    trials = list(scanner.rescanned(equation))
    if len(equation.inner) <= 1 and scanner.affords(
        budgets.SCANS, len(parent.terms), len(equation.inner), not equation.denominator
    ):
        trials += scanner.scanned(equation)
    bar = 1.3 * parent.misfit * len(sample.columns.target) / len(setting.problem.sample.target)
    trials = sorted((trial.descend(3, held=True) for trial in trials), key=lambda trial: trial.misfit)
    for rank, trial in enumerate(trial for trial in trials[: budgets.RELAXED_TRIALS] if trial.misfit < bar):
        yield from sample.rounded(trial.descend(6, held=True))
        if rank < budgets.FREED_TRIALS:
            yield from sample.rounded(trial.descend())


class _Scanner:
    def __init__(self, setting: Setting) -> None:
        self.setting, self.sample, self.columns, self.logs = (
            setting,
            setting.sample,
            setting.sample.columns,
            setting.sample.logs,
        )
        self.families = shapes_in(setting.laws.scaled if setting.laws else (), scaled=True)

    def affords(self, budget: int, *what: object) -> bool:
        """Searches under one link and one noise share their budgets, or they would repeat each other's scans."""
        return self.setting.affords(budget, _Scanner, self.setting.problem.form.link, self.columns.recipe.noise, *what)

    def scanned(self, equation: Equation) -> Iterator[Relaxation]:
        """Give a function to one of the strongest terms or to all, or to a copy of one."""
        tangent = Tangent(self.columns, equation)
        shares = _shares(tangent)
        strongest = sorted(equation.terms, key=lambda term: -float(np.square(self.columns.mix(shares[term])).sum()))[:2]
        groups = [[term] for term in strongest] + [list(equation.terms)] * (len(equation.terms) > 1)
        for group in groups:
            yield from self._multiplied(equation, group, shares, tangent.errors)
        basis = np.linalg.qr(np.nan_to_num(self.columns.mix(tangent.jacobian())).T)[0]
        residual = tangent.residual() - basis @ (basis.T @ tangent.residual())
        for term in (*strongest, ONE):
            yield from self._joined(equation, term, tangent.gained(tangent.term(term)), basis, residual)

    def rescanned(self, equation: Equation) -> Iterator[Relaxation]:
        """Strip a term of its powers and fitted functions, which may be mimics, and scan for what it then lacks."""
        if len(equation.terms) < 2 and equation.link == IDENTITY:
            equation = Equation(equation.notation, equation.terms or (ONE,), (1.0,), None)
        elif len(equation.terms) not in (2, 3):
            return
        if equation.denominator:
            return
        for place, term in enumerate(equation.terms):
            bare = tuple(factor for factor in self.logs.split(term)[1] if not is_fitted(factor[0]))
            others = equation.terms[:place] + equation.terms[place + 1 :]
            key = bare, tuple(map(blank, (*others, *_operands(term)))), equation.intercept is None
            suspect = not others or (fitted_atoms((term,)) and not fitted_atoms(others) and bare not in others)
            if suspect and self.affords(1, key) and self.affords(budgets.RESCANS, len(equation.terms)):
                yield from self._in_place_of(equation, place, bare)

    def _in_place_of(self, equation: Equation, place: int, bare: Term) -> Iterator[Relaxation]:
        tangent = Tangent(self.columns, equation)
        shares, values = _shares(tangent), tangent.gained(self.columns.term(bare))
        wanted = shares.pop(equation.terms[place]) + tangent.errors
        coefficients = list(equation.coefficients)
        coefficients[place] = np.sign(values) @ wanted / np.abs(values).sum()
        start = replace(
            equation,
            terms=(*equation.terms[:place], bare, *equation.terms[place + 1 :]),
            coefficients=tuple(coefficients),
        )
        share = coefficients[place] * values
        return self._multiplied(start, [bare], shares | {bare: share}, wanted - share, _operands(equation.terms[place]))

    def _multiplied(
        self,
        equation: Equation,
        group: list[Term],
        shares: dict[Term | None, Floats],
        miss: Floats,
        known: Structure = (),
    ) -> Iterator[Relaxation]:
        """Yield the equation with a group of its terms times one function."""
        share, differences = np.sum([shares[term] for term in group], axis=0), self.sample.differences
        beside = np.array([shares[term] / share for term in shares if term != group[0]]).reshape(-1, len(share))
        others = [power(atom) for atom in self.sample.variables if atom not in self.logs.atoms][:4]
        others += [multiply(pair, pair) for pair in differences if len(differences) <= 6]
        others += [multiply(ONE, operand, exponent) for operand in known for exponent in (1, 2)]
        weights = self.columns.mix(np.abs(share + miss))
        finds = scan.multipliers(self.logs, self.families, others, 1 + miss / share, weights, beside)
        for find in finds[: 10 if len(equation.terms) == 1 else 6]:
            if find.left < 1 - 12 / len(miss):
                new = {term: multiply(term, find.factor) for term in group}
                scales = np.array([find.coefficient if term in new else 1 for term in equation.terms])
                terms = tuple(new.get(term, term) for term in equation.terms)
                start = replace(equation, terms=terms, coefficients=tuple(scales * equation.coefficients))
                yield Relaxation(self.logs, start, dict.fromkeys(new.values(), find.bend))

    def _joined(
        self, equation: Equation, term: Term, carrier: Floats, basis: Floats, residual: Floats
    ) -> Iterator[Relaxation]:
        """Yield the equation with one more term: ``term`` times a wave, or times an exponential."""
        for factor in (*self._waves(carrier, residual), *self._exponential(carrier, basis, residual)):
            row = self.columns.mix(self.columns.term(factor) * carrier)
            spare = row - basis @ (basis.T @ row)
            if (spare @ residual) ** 2 > 16 * (spare @ spare) * (residual @ residual) / len(residual):
                coefficients = np.append(equation.coefficients, spare @ residual / (spare @ spare))
                start = replace(
                    equation, terms=(*equation.terms, multiply(term, factor)), coefficients=tuple(coefficients)
                )
                yield Relaxation(self.logs, start)

    def _waves(self, carrier: Floats, residual: Floats) -> Iterator[Term]:
        pulled = self.columns.back(residual) * carrier
        operands = scan.wave_operands(self.sample.variables, self.logs.atoms, self.sample.differences)
        for _, operand, frequency in scan.waves(self.logs, operands, pulled)[:2]:
            angle = frequency * self.columns.operand(operand)
            phase = math.atan2(pulled @ np.cos(angle), pulled @ np.sin(angle))
            for family in (family for family in self.families if family.periodic):
                yield power(compound(family, operand, numbers=[frequency, phase][: len(family.numbers)]))

    def _exponential(self, carrier: Floats, basis: Floats, residual: Floats) -> list[Term]:
        operands = [power(atom) for atom in self.sample.variables[:6]]
        weights = self.columns.mix(carrier)
        ratio = np.nan_to_num(residual / weights, posinf=0, neginf=0)
        operands = [*scan.curved_operands(self.logs, ratio, np.abs(weights)), *operands]
        growing = [family for family in self.families if family.grows]
        finds = scan.addends(self.logs, growing, list(dict.fromkeys(operands)), carrier, basis, residual)
        return [find.factor for find in sorted(finds, key=lambda find: find.left)[:1]]


def _operands(term: Term) -> Structure:
    """Return what a term's fitted atoms are functions of: a mimic often has the right operand."""
    return tuple(atom.operands[0] for atom in fitted_atoms((term,)))


def _shares(tangent: Tangent) -> dict[Term | None, Floats]:
    """Return what each term adds to the prediction, and under None what a constant of 1 would."""
    equation = tangent.equation
    shares: dict[Term | None, Floats] = {
        term: value * tangent.gained(tangent.term(term))
        for term, value in zip(equation.terms, equation.coefficients, strict=True)
    }
    return shares if equation.intercept is None else shares | {None: tangent.gained(tangent.term(ONE))}
