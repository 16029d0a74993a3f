"""An equation's value and derivatives on a block: the linear problem that it looks like from close by."""

import functools
from collections.abc import Sequence

import numpy as np

from symciper.algebra.equation import Equation
from symciper.algebra.links import IDENTITY
from symciper.algebra.terms import ONE, Atom, Term, in_denominator
from symciper.arrays import Floats
from symciper.data.block import Block
from symciper.fitting.columns import Columns, Recipe, multiplied


class Tangent:
    """An equation evaluated on a block's samples, with its own numbers or with others in their places.

    Attributes
    ----------
    divisor
        1 + Q, or None without a denominator.
    total
        P / (1 + Q).
    value
        The prediction.
    """

    def __init__(self, columns: Columns, equation: Equation, numbers: Floats | None = None) -> None:
        self.columns, self.equation = columns, equation
        self.numbers = equation.numbers if numbers is None else numbers.tolist()
        self._calls: dict[Atom, tuple[list[Floats | float], Floats]] = {}
        self._terms = [self._product(term[in_denominator(term) :]) for term in equation.terms]
        self.total, self.divisor = np.full(columns.samples, float(sum(self.numbers[: equation.outer.start]))), None
        for term, coefficient, values in zip(equation.terms, self.numbers[equation.outer], self._terms, strict=True):
            if in_denominator(term):
                self.divisor = (1.0 if self.divisor is None else self.divisor) + coefficient * values
            else:
                self.total += coefficient * values
        if self.divisor is not None:
            self.total /= self.divisor
        self.value = self.total if equation.link == IDENTITY else equation.link.inverse.value(self.total)

    @functools.cached_property
    def _bent(self) -> tuple[Floats, Floats] | None:
        noise = self.columns.recipe.noise
        return noise.errors(self.columns.block.target, self.value) if noise.bends else None

    @property
    def errors(self) -> Floats:
        """The errors of the samples, which have to be the rows too."""
        return self._bent[0] if self._bent else self.columns.block.target - self.value

    def residual(self) -> Floats:
        """Return the weighted errors of the rows."""
        return self.columns.mix(self._bent[0]) if self._bent else self.columns.target - self.columns.mix(self.value)

    def deviance(self) -> float | None:
        """Return the misfit, unless that is the residual's sum of squares."""
        costs, root = self.columns.recipe.noise.costs(self.columns.block.target, self.value), self.columns.root
        return None if costs is None else float(costs.sum() if root is None else (costs * root) @ root)

    @functools.cached_property
    def gain(self) -> Floats | None:
        """How fast the errors fall as P rises, or None where that is 1."""
        gain = self._bent[1] if self._bent else None
        if self.equation.link != IDENTITY:
            gain = self.equation.link.slope(self.total) * (1.0 if gain is None else gain)
        return gain if self.divisor is None else (1.0 if gain is None else gain) / self.divisor

    def gained(self, change: Floats) -> Floats:
        """Return the fall in the errors that a change in P is worth."""
        return change if self.gain is None else change * self.gain

    def term(self, term: Term) -> Floats:
        """Return the change in P that a term's coefficient is worth. For a term of Q it is -P/(1+Q) times it."""
        return -self.total * self.columns.term(term[1:]) if in_denominator(term) else self.columns.term(term)

    def stack(self, terms: Sequence[Term]) -> Floats:
        return np.array([self.term(term) for term in terms]).reshape(len(terms), self.columns.samples)

    def jacobian(self, constant: bool = False) -> Floats:
        """Return the derivatives by the equation's numbers and, first, by a ``constant`` that it may lack."""
        equation, extra = self.equation, int(constant and self.equation.intercept is None)
        all_rows = np.zeros((extra + len(self.numbers), self.columns.samples))
        all_rows[: extra + equation.outer.start] = 1
        rows = all_rows[extra:]
        for place, (term, values) in enumerate(zip(equation.terms, self._terms, strict=True), equation.outer.start):
            below = in_denominator(term)
            rows[place] = -self.total * values if below else values
            if equation.inner:
                self._pull(term[below:], self.numbers[place] * (-self.total if below else 1.0), rows)
        if equation.inner:
            rows[np.isnan(rows)] = 0  # such as that of x^k by k, where x is 0
        return self.gained(all_rows)

    def _product(self, term: Term, scaled: bool = True) -> Floats:
        fixed = tuple(factor for factor in term if factor[0] not in self.equation.inner)
        values = self.columns.term(fixed) if scaled else self.columns.operand(fixed)
        if len(fixed) == len(term):
            return values
        moving = [factor for factor in term if factor[0] in self.equation.inner]
        product = multiplied([self._call(atom)[1] for atom, _ in moving], [exponent for _, exponent in moving])
        return product if fixed == ONE else values * product

    def _call(self, atom: Atom) -> tuple[list[Floats | float], Floats]:
        """Return what a fitted atom's shape is called with, and its value."""
        if atom not in self._calls:
            operands = [self._product(operand, scaled=False) for operand in atom.operands]
            arguments = [*operands, *np.array(self.numbers[self.equation.inner[atom]])]
            self._calls[atom] = arguments, atom.shape.value(*arguments)
        return self._calls[atom]

    def _pull(self, term: Term, worth: Floats | float, rows: Floats, scaled: bool = True) -> None:
        """Add the derivatives by the numbers inside a term to their rows, given what a change in it is worth."""
        for place, (atom, exponent) in enumerate(term):
            if atom in self.equation.inner:
                lowered = (*term[:place], *[(atom, exponent - 1)] * (exponent != 1), *term[place + 1 :])
                by_atom, (arguments, _) = worth * exponent * self._product(lowered, scaled), self._call(atom)
                for row, slope in zip(rows[self.equation.inner[atom]], atom.shape.by_numbers(*arguments), strict=True):
                    row += by_atom * slope
                if any(inner in self.equation.inner for operand in atom.operands for inner, _ in operand):
                    for operand, slope in zip(atom.operands, atom.shape.by_operands(*arguments), strict=True):
                        self._pull(operand, by_atom * slope, rows, scaled=False)

    def cross(self, rows: Floats, stems: Sequence[Term], factors: Sequence[Term]) -> Floats:
        """Return the cross products of some rows with the derivative by each stem times each factor."""
        down, across, pulled = self.stack(stems), self.stack(factors), self.gained(self.columns.back(rows))
        if len(stems) < len(factors):
            return np.array([((down * row) @ across.T).ravel() for row in pulled])
        return np.array([(down @ (across * row).T).ravel() for row in pulled])

    def squares(self, stems: Sequence[Term], factors: Sequence[Term]) -> Floats:
        """Return the sums of squares of the same derivatives."""
        across = self.stack(factors)
        if self.columns.operator is not None:
            shared = self.gain is None and not any(map(in_denominator, (*stems, *factors)))
            known = self.columns.window_squares.setdefault(tuple(factors), {}) if shared else {}
            for stem in (stem for stem in stems if stem not in known):
                known[stem] = np.square(self.columns.mix(across * self.gained(self.term(stem)))).sum(axis=1)
            return np.concatenate([known[stem] for stem in stems])
        down = self.gained(self.stack(stems))
        return np.ravel(np.square(self.columns.mix(down)) @ np.square(across).T)


def evaluated(equation: Equation, inputs: Floats) -> Tangent:
    """Evaluate an equation in the user's units. Where it is undefined its value is not finite."""
    with np.errstate(all="ignore"):
        return Tangent(Columns(Block(inputs, np.zeros(inputs.shape[1])), Recipe()), equation)
