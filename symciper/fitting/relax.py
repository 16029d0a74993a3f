"""Relaxation: let an equation's exponents vary continuously, fit them, and round them again.

The derivative of a term t by the exponent of x is t·log x, so a few steps of the solver move every
exponent at once. This only proposes structures, so it works on a part of the sample.
"""

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from symciper import budgets
from symciper.algebra.equation import Equation
from symciper.algebra.links import IDENTITY
from symciper.algebra.terms import ONE, Atom, Term, atoms_in, in_denominator, is_fitted, multiply
from symciper.arrays import Floats
from symciper.fitting.columns import Columns, multiplied
from symciper.fitting.linear import upper
from symciper.fitting.solver import Solver

PRIOR = 3.0  # exponents that the rows say nothing about are taken to be of this size

Rounding = Callable[[Atom, float, float], tuple[float, Term]]


class Logs:
    """The centred logarithms of the variables that keep one sign, on some rows."""

    def __init__(self, columns: Columns, atoms: Sequence[Atom]) -> None:
        self.columns, self.atoms = columns, list(atoms)
        values = np.array([columns.unscaled(atom) for atom in atoms]).reshape(len(atoms), columns.samples)
        self.signs, logs = np.sign(values[:, 0]), np.log(np.abs(values))
        self.means = logs.mean(axis=1)
        self.values = logs - self.means[:, None]

    def split(self, term: Term) -> tuple[Floats, Term]:
        """Return the exponents of the variables in a term, and its other factors."""
        exponents, rest = np.zeros(len(self.atoms)), []
        for atom, exponent in term:
            share = atom.shape.exponent(atom.numbers)
            inner = atom if share is None else atom.operands[0][0][0]
            if inner in self.atoms:
                exponents[self.atoms.index(inner)] += exponent * float(1 if share is None else share)
            else:
                rest.append((atom, exponent))
        return exponents, tuple(rest)

    def monomial(self, exponents: Floats) -> Floats:
        return np.asarray(np.exp(exponents @ self.values))

    def size(self, exponents: Floats) -> float:
        """Return what a product of the variables is, as a multiple of `monomial`."""
        return float(np.exp(exponents @ self.means) * np.prod(self.signs ** np.round(exponents)))


class Relaxation:
    """An equation whose terms, and whose scaled atoms' operands, are products of any real powers.

    Its numbers are the constant, the coefficients, the scaled atoms' own numbers, and then a row of
    exponents for each term and each scaled atom.
    """

    def __init__(self, logs: Logs, equation: Equation, bends: dict[Term, Floats] | None = None) -> None:
        self.logs, self.equation, columns = logs, equation, logs.columns
        exponents, self.rests = map(list, zip(*map(logs.split, equation.terms), strict=True))
        self.scaled = [atom for atom in atoms_in(self.rests) if is_fitted(atom)]
        self.powers = np.array([[dict(rest).get(atom, 0) for atom in self.scaled] for rest in self.rests])
        self.below = np.array([in_denominator(term) for term in equation.terms])
        fixed = [
            tuple(f for f in rest[int(low) :] if f[0] not in self.scaled)
            for rest, low in zip(self.rests, self.below, strict=True)
        ]
        self.fixed = columns.stack(fixed)
        coefficients = [
            value * logs.size(row) * columns.recipe.scale(rest) / columns.recipe.scale(term)
            for value, row, rest, term in zip(equation.coefficients, exponents, fixed, equation.terms, strict=True)
        ]
        exponents = [row + (bends or {}).get(term, 0) for row, term in zip(exponents, equation.terms, strict=True)]
        self.inner, self.inner_values, own = [], [], []
        for atom in self.scaled:
            row, rest = logs.split(atom.operands[0])
            exponents.append(row)
            self.inner.append(rest)
            self.inner_values.append(columns.operand(rest))
            own += [atom.numbers[0] * logs.size(row), *atom.numbers[1:]]
        self.first_exponent = 1 + len(coefficients) + len(own)
        self.numbers = np.array([equation.intercept or 0.0, *coefficients, *own, *np.ravel(exponents)])
        self.misfit, self._free = math.inf, np.empty(0, int)
        self._factor: Floats = np.empty((0, 0))

    def descend(self, steps: int = budgets.RELAXING_STEPS, held: bool = False) -> "Relaxation":
        """Fit the numbers and, unless they are ``held``, the operands' exponents too.

        Those can trade against the terms' so nearly that none is fixed well enough to round.
        """
        end = len(self.numbers) - held * len(self.scaled) * len(self.logs.atoms)
        self._free = free = np.arange(self.equation.intercept is None, end)
        linear = np.isin(free, np.flatnonzero([True, *~self.below])) & (self.equation.link == IDENTITY)
        leaps = np.where(np.arange(len(self.numbers)) < self.first_exponent, np.inf, 1.0)
        solver = Solver(free[linear], free[~linear], steps, max(0.5 / len(self.logs.columns.target), 2e-3), leaps=leaps)
        if found := solver.solve(self._factor_at, self.numbers):
            self.numbers, self._factor, self.misfit = found.numbers, found.factor, found.misfit
        return self

    def rounded(self, roundings: Sequence[Rounding]) -> Iterator[list[Term]]:
        """Yield the terms under each way of rounding exponents.

        The best determined is rounded first, and the other numbers then move to make up for it.
        """
        if not 0 < self.misfit < math.inf:
            return
        start, design = np.zeros((len(self.numbers),) * 2), self._factor[:, self._free]
        root = np.linalg.inv(upper(design))
        start[np.ix_(self._free, self._free)] = root @ root.T * self.misfit / len(self.logs.columns.target)
        width = len(self.logs.atoms)
        for rounding in roundings:
            numbers, covariance = self.numbers.copy(), start.copy()
            factors: list[Term] = [ONE] * (len(self.rests) + len(self.scaled))
            for place in (self.first_exponent + np.argsort(np.diag(start)[self.first_exponent :])).tolist():
                row, column = divmod(place - self.first_exponent, width)
                doubt = max(float(covariance[place, place]), 1e-18)
                value, factor = rounding(self.logs.atoms[column], max(-20.0, min(20.0, float(numbers[place]))), doubt)
                factors[row] = multiply(factors[row], factor)
                # A shift of many standard errors is past where the derivatives can be trusted.
                if (value - numbers[place]) ** 2 < 25 * doubt and not any(is_fitted(atom) for atom, _ in factor):
                    shares = covariance[:, place] / doubt
                    numbers += shares * (value - numbers[place])
                    covariance -= np.outer(shares, covariance[place])
            yield self._terms(numbers, factors)

    def _terms(self, numbers: Floats, factors: list[Term]) -> list[Term]:
        own, atoms = iter(numbers[1 + len(self.rests) :].tolist()), {}
        for atom, rest, factor in zip(self.scaled, self.inner, factors[len(self.rests) :], strict=True):
            scale, *others = (next(own) for _ in atom.numbers)
            scale /= self.logs.size(self.logs.split(factor)[0]) or math.inf
            atoms[atom] = atom._replace(operands=(multiply(rest, factor),), numbers=(scale, *others))
        return [
            multiply(factor, tuple((atoms.get(atom, atom), exponent) for atom, exponent in rest))
            for rest, factor in zip(self.rests, factors, strict=False)
        ]

    def _factor_at(self, numbers: Floats) -> Floats | None:
        if numbers is self.numbers and self.misfit < math.inf:
            return self._factor
        if (rows := self._rows_at(numbers)) is None:
            return None
        products = rows @ rows.T  # squaring loses digits, which a proposal can spare
        if not np.isfinite(products).all():
            rows[~(np.abs(rows) < 1e150)] = 0
            products = rows @ rows.T
        places = np.arange(self.first_exponent, len(numbers))
        products[places, places] += products[-1, -1] / rows.shape[1] / PRIOR**2
        sizes = np.sqrt(np.diag(products)) + 1e-150
        return np.asarray(np.linalg.cholesky(products / np.outer(sizes, sizes) + 1e-13 * np.eye(len(sizes))).T * sizes)

    def _rows_at(self, numbers: Floats) -> Floats | None:
        """Return the derivatives by the numbers and then the errors, unless those are undefined."""
        size, columns, link = len(self.rests), self.logs.columns, self.equation.link
        coefficients, own = numbers[1 : 1 + size], iter(numbers[1 + size :])
        monomials = self.logs.monomial(numbers[self.first_exponent :].reshape(size + len(self.scaled), -1))
        terms, calls = monomials[:size] * self.fixed, []
        for index, atom in enumerate(self.scaled):
            arguments = [monomials[size + index] * self.inner_values[index], *(next(own) for _ in atom.numbers)]
            values = atom.shape.value(*arguments)
            calls.append((arguments, values))
            for row in np.flatnonzero(self.powers[:, index]).tolist():
                terms[row] *= multiplied([values], [float(self.powers[row, index])])
        total, divisor = numbers[0] + (coefficients * ~self.below) @ terms, None
        if self.below.any():
            divisor = 1 + (coefficients * self.below) @ terms
            total /= divisor
            terms[self.below] *= -total
        pole, residual = total if link.divides else divisor, columns.target - columns.mix(link.inverse.value(total))
        if not (residual @ residual < 1e300 and (pole is None or pole.min() * pole.max() > 0)):
            return None
        shares = coefficients[:, None] * terms
        moving, by_numbers = [shares], []
        for powers, atom, (arguments, values) in zip(self.powers.T, self.scaled, calls, strict=True):
            by_atom = powers @ shares / values
            by_numbers += [by_atom * slope for slope in atom.shape.by_numbers(*arguments)]
            moving.append(by_numbers[-len(atom.numbers)][None] * arguments[1])
        by_exponents = (np.vstack(moving)[:, None] * self.logs.values).reshape(-1, columns.samples)
        rows = np.vstack([np.ones(columns.samples), terms, *by_numbers, by_exponents])
        if link != IDENTITY or divisor is not None:
            rows *= link.slope(total) / (1 if divisor is None else divisor)
        return np.vstack([columns.mix(rows), residual])
