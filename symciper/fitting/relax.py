"""Relaxation: let an equation's exponents vary continuously, fit them, and round them again.

The derivative of a term t by the exponent of x is t·log x, so a few damped Gauss-Newton steps move every
exponent at once. This only proposes structures, so it works on a part of the sample.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from symciper.algebra import shapes
from symciper.algebra.language import ROOTS
from symciper.algebra.links import IDENTITY
from symciper.algebra.terms import ONE, Atom, Term, atoms_in, in_denominator, is_fitted, multiply
from symciper.arrays import Floats
from symciper.fitting.columns import Columns
from symciper.fitting.tangent import Point

MAX_STEPS = 20
PRIOR = 3.0  # exponents that the rows say nothing about are taken to be of this size

_ROOT_OF = {shape: denominator for denominator, shape in ROOTS.items()}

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
            inner = atom.operands[0][0][0] if atom.shape in (shapes.FITTED_POWER, *_ROOT_OF) else atom
            if inner not in self.atoms:
                rest.append((atom, exponent))
            else:
                share = 1 if inner == atom else atom.numbers[0] if atom.numbers else 1 / _ROOT_OF[atom.shape]
                exponents[self.atoms.index(inner)] += exponent * share
        return exponents, tuple(rest)

    def monomial(self, exponents: Floats) -> Floats:
        return np.asarray(np.exp(exponents @ self.values))

    def size(self, exponents: Floats) -> float:
        """Return what a product of the variables is, as a multiple of `monomial`."""
        return float(np.exp(exponents @ self.means) * np.prod(self.signs ** np.round(exponents)))


class State(NamedTuple):
    numbers: Floats
    residual: Floats
    jacobian: Callable[[], Floats]

    @property
    def rss(self) -> float:
        rss = float(self.residual @ self.residual)
        return rss if math.isfinite(rss) else math.inf


class Relaxation:
    """An equation whose terms, and whose scaled atoms' operands, are products of any real powers.

    Its numbers are the constant, the coefficients, the scaled atoms' own numbers, and then a row of
    exponents for each term and each scaled atom.

    Attributes
    ----------
    held
        Whether the operands' exponents stay as they are. Free, they can trade against the terms' so nearly
        that none is fixed well enough to round.
    """

    def __init__(self, logs: Logs, point: Point, bends: dict[Term, Floats] | None = None, held: bool = False) -> None:
        self.logs, self.point, self.held, columns = logs, point, held, logs.columns
        exponents, self.rests = map(list, zip(*map(logs.split, point.terms), strict=True))
        self.scaled = [atom for atom in atoms_in(self.rests) if is_fitted(atom)]
        self.powers = np.array([[dict(rest).get(atom, 0) for atom in self.scaled] for rest in self.rests])
        self.below = np.array([in_denominator(term) for term in point.terms])
        fixed = [
            tuple(f for f in rest[int(low) :] if f[0] not in self.scaled)
            for rest, low in zip(self.rests, self.below, strict=True)
        ]
        self.fixed = columns.stack(fixed)
        coefficients = [
            value * logs.size(row) * columns.recipe.scale(rest) / columns.recipe.scale(term)
            for value, row, rest, term in zip(point.coefficients, exponents, fixed, point.terms, strict=True)
        ]
        exponents = [row + (bends or {}).get(term, 0) for row, term in zip(exponents, point.terms, strict=True)]
        self.inner, self.inner_values, own = [], [], []
        for atom in self.scaled:
            row, rest = logs.split(atom.operands[0])
            exponents.append(row)
            self.inner.append(rest)
            self.inner_values.append(columns.term(rest) * columns.recipe.scale(rest))
            own += [atom.numbers[0] * logs.size(row), *atom.numbers[1:]]
        self.first_exponent = 1 + len(coefficients) + len(own)
        self.state = self._at(np.array([point.intercept or 0.0, *coefficients, *own, *np.ravel(exponents)]))

    def descend(self, steps: int = MAX_STEPS) -> "Relaxation":
        """Take Levenberg-Marquardt steps while they pay."""
        damping, rows = 1e-4, len(self.state.residual)
        while steps > 0 and self.state.rss < math.inf:
            curvature, gradient, sizes = self._normal_equations()
            before = self.state.rss
            while steps > 0 and self.state.rss == before:
                step = np.linalg.solve(curvature + damping * np.eye(len(sizes)), gradient) / sizes
                leap = np.abs(step[self.first_exponent :]).max(initial=0)
                trial = self._at(self.state.numbers + step / max(leap, 1))
                steps -= 1
                if trial.rss < before:
                    self.state, damping = trial, max(damping / 10, 1e-12)
                else:
                    damping *= 30
                    steps *= damping < 100
            if (before - self.state.rss) * rows < max(0.5, 2e-3 * rows) * before:
                break
        return self

    def rounded(self, roundings: Sequence[Rounding]) -> Iterator[list[Term]]:
        """Yield the terms under each way of rounding exponents.

        The best determined is rounded first, and the other numbers then move to make up for it.
        """
        if not 0 < self.state.rss < math.inf:
            return
        curvature, _, sizes = self._normal_equations()
        variance = self.state.rss / len(self.state.residual)
        start = np.linalg.inv(curvature + 1e-13 * np.eye(len(sizes))) * variance / np.outer(sizes, sizes)
        width = len(self.logs.atoms)
        for rounding in roundings:
            numbers, covariance = self.state.numbers.copy(), start.copy()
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

    def _normal_equations(self) -> tuple[Floats, Floats, Floats]:
        jacobian = self.state.jacobian()
        curvature = jacobian @ jacobian.T
        if not np.isfinite(curvature).all():
            jacobian[~(np.abs(jacobian) < 1e150)] = 0
            curvature = jacobian @ jacobian.T
        places = np.arange(self.first_exponent, len(curvature))
        curvature[places, places] += self.state.rss / len(self.state.residual) / PRIOR**2
        if self.held:
            places = places[len(self.rests) * len(self.logs.atoms) :]
            curvature[places, places] *= 1e12
        sizes = np.sqrt(np.diag(curvature))
        sizes[sizes == 0] = 1
        return (
            curvature / np.outer(sizes, sizes),
            jacobian @ self.state.residual / sizes,
            sizes,
        )

    def _at(self, numbers: Floats) -> State:
        size, columns, link = len(self.rests), self.logs.columns, self.point.link
        coefficients, own = numbers[1 : 1 + size], iter(numbers[1 + size :].tolist())
        monomials = self.logs.monomial(numbers[self.first_exponent :].reshape(size + len(self.scaled), -1))
        terms, calls = monomials[:size] * self.fixed, []
        for index, atom in enumerate(self.scaled):
            arguments = [monomials[size + index] * self.inner_values[index], *(next(own) for _ in atom.numbers)]
            values = shapes.compiled(atom.shape, 1, len(atom.numbers))(*arguments)
            calls.append((arguments, values))
            for row in np.flatnonzero(self.powers[:, index]).tolist():
                terms[row] *= shapes.monomial((float(self.powers[row, index]),))(values)
        total, divisor = numbers[0] + (coefficients * ~self.below) @ terms, None
        if self.below.any():
            divisor = 1 + (coefficients * self.below) @ terms
            total /= divisor
            terms[self.below] *= -total
        pole = total if link.name == "1/y" else divisor
        sound = pole is None or pole.min() * pole.max() > 0
        residual = columns.target - columns.mix(link.invert(total) if sound else total * np.nan)

        def jacobian() -> Floats:
            shares, by_numbers = coefficients[:, None] * terms, []
            moving = [shares]
            for index, (atom, (arguments, values)) in enumerate(zip(self.scaled, calls, strict=True)):
                by_atom = self.powers[:, index] @ shares / values
                slopes = [
                    shapes.compiled(atom.shape, 1, len(atom.numbers), by=f"k{i}") for i in range(len(atom.numbers))
                ]
                by_numbers += [by_atom * slope(*arguments) for slope in slopes]
                moving.append(by_numbers[-len(slopes)][None] * arguments[1])
            by_exponents = (np.vstack(moving)[:, None] * self.logs.values).reshape(-1, columns.samples)
            constant = np.full(columns.samples, float(self.point.intercept is not None))
            rows = np.vstack([constant, terms, *by_numbers, by_exponents])
            if link != IDENTITY or divisor is not None:
                rows *= link.slope(total) / (1 if divisor is None else divisor)
            return columns.mix(rows)

        return State(numbers, residual, jacobian)
