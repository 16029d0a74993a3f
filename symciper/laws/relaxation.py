"""Continuous relaxation: let the exponents of an equation's variables be real numbers, fit them, and round them.

The derivative of a product t by the exponent of x is t·log|x|, so a few steps of the solver move every exponent at
once, in the terms and inside their functions. This only proposes structures, so it works on a part of the sample.
"""

import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from symciper.algebra import nests
from symciper.algebra.equation import Equation
from symciper.algebra.nests import Sum
from symciper.algebra.notation import Notation
from symciper.algebra.terms import ONE, Atom, Term, is_fitted, multiply
from symciper.arrays import Floats
from symciper.fitting.columns import DesignColumns
from symciper.fitting.compiled import CompiledEquation
from symciper.fitting.solver import Iterate, Solver
from symciper.laws.settings import LAW_SETTINGS

PRIOR = 3.0  # exponents that the rows say nothing about are taken to move by about so much
LARGEST_EXPONENT = 20.0
TRUSTED_SHIFT = 5.0  # standard errors: a rounding that moves further is past where the derivatives hold

# Takes a variable, its fitted exponent, the variance of that, and the parity that it must keep, if any.
# Returns the exponent to use, and the factor that has it.
Rounding = Callable[[Atom, float, float, int | None], tuple[float, Term]]


class Logs:
    """The centred logarithms of the sizes of some variables that are never 0, on some rows."""

    def __init__(self, columns: DesignColumns, atoms: Sequence[Atom]) -> None:
        self.columns = columns
        self.atoms = list(atoms)
        values = np.array([columns.unscaled(atom) for atom in atoms]).reshape(len(atoms), columns.samples)
        self.changes_sign = (values.min(axis=1) < 0) & (values.max(axis=1) > 0)
        self.signs = np.where(self.changes_sign, 1, np.sign(values[:, 0]))
        logs = np.log(np.abs(values))
        self.means = logs.mean(axis=1)
        self.values = logs - self.means[:, None]

    def split(self, term: Term) -> tuple[Floats, Term]:
        """Return the exponents of the variables in a term, roots and fitted powers included, and its other factors."""
        exponents, rest = np.zeros(len(self.atoms)), []
        for atom, exponent in term:
            share = atom.shape.exponent(atom.parameters)
            base = ((atom, 1),) if share is None else atom.operands[0]
            if len(base) == 1 and base[0][0] in self.atoms:
                exponents[self.atoms.index(base[0][0])] += exponent * base[0][1] * float(1 if share is None else share)
            else:
                rest.append((atom, exponent))
        return exponents, tuple(rest)

    def size(self, shifts: Floats) -> float:
        """Return what a product of powers of the variables is, as a multiple of ``exp(shifts @ values)``."""
        return float(np.exp(shifts @ self.means) * np.prod(self.signs ** np.round(shifts)))


class Relaxation:
    """A sum whose terms, and the operands in them that have a scale, are each multiplied by real powers.

    Its vector holds the equation's numbers, and then a row of shifts of the exponents for each such product.

    Parameters
    ----------
    top
        The sum, in the user's units.
    shifts
        Those that some of its terms start with.
    frees_constant
        Whether the constant is a term like any other, whose exponents start at 0.
    """

    def __init__(
        self,
        logs: Logs,
        notation: Notation,
        top: Sum,
        shifts: Mapping[Term, Floats] | None = None,
        frees_constant: bool = False,
    ) -> None:
        self.logs = logs
        columns = logs.columns
        terms, coefficients, starts = [], [], []
        frees_constant = frees_constant or ONE in (shifts or {})
        for term, coefficient in top.items():
            if term or frees_constant:
                whole, start = self._take_out_real_powers(term)
                terms.append(whole)
                coefficients.append(coefficient * logs.size(start) * columns.scaling.scale(whole))
                starts.append(start + (shifts or {}).get(term, 0))
        intercept = None if frees_constant else top.get(ONE)
        self.equation = Equation(notation, tuple(terms), tuple(coefficients), intercept)
        self.program = CompiledEquation(columns, self.equation)
        self.relaxed = list(self.program.terms)
        for call in self.program.calls:
            for place, operand in enumerate(call.operands):
                if nests.scale_of_operand(call.atom.shape, place) and self.program.products[operand].fixed:
                    self.relaxed.append(operand)
                    starts.append(np.zeros(len(logs.atoms)))
        self.first_shift = len(self.equation.parameters)
        self.numbers = np.concatenate([self.equation.parameters, *starts])
        self.misfit = math.inf
        self._found: Iterate | None = None
        self._free = np.empty(0, int)

    def descend(self, steps: int = LAW_SETTINGS.relaxing_steps, holds_operands: bool = False) -> "Relaxation":
        """Fit the numbers and the exponents, but those of operands only if they are not held.

        Those can trade against the terms' so nearly that none is fixed well enough to round.
        """
        held = (len(self.relaxed) - len(self.program.terms)) * len(self.logs.atoms) if holds_operands else 0
        self._free = np.arange(len(self.numbers) - held)
        linear = self.equation.coefficient_slice.stop
        leaps = np.where(np.arange(len(self.numbers)) < self.first_shift, np.inf, 1.0)
        share = max(0.5 / self.logs.columns.samples, 2e-3)
        solver = Solver(self._free[:linear], self._free[linear:], steps, share, leaps=leaps)
        self._found = solver.solve(self._factor_at, self.numbers)
        if self._found:
            self.numbers, self.misfit = self._found.parameters, self._found.loss
        return self

    def rows(self, numbers: Floats | None = None) -> Floats:
        """Return the weighted derivatives by all the numbers and, last, the weighted errors."""
        numbers = self.numbers if numbers is None else numbers
        columns, program, logs = self.logs.columns, self.program, self.logs.values
        multipliers = np.exp(numbers[self.first_shift :].reshape(len(self.relaxed), len(logs)) @ logs)
        fixed = list(program.fixed)
        for product, multiplier in zip(self.relaxed, multipliers, strict=True):
            fixed[product] = fixed[product] * multiplier
        values = program.evaluate(numbers, fixed)
        total = program.total(numbers, values, columns.samples)
        rows = np.empty((len(numbers) + 1, columns.samples))
        adjoints = program.differentiate(numbers, values, rows[: self.first_shift], by_products=True)
        by_shifts = rows[self.first_shift : -1].reshape(len(self.relaxed), len(logs), columns.samples)
        for product, own in zip(self.relaxed, by_shifts, strict=True):
            np.multiply(adjoints[product] * values.products[product], logs, out=own)
        rows[-1] = columns.block.target - total
        return columns.whiten(rows)

    def round_exponents(self, rounding: Rounding) -> Sum:
        """Return the sum with its exponents rounded, or an empty one if it could not be fitted.

        The best determined is rounded first, and the other numbers then move to make up for it.
        """
        if self._found is None or not 0 < self.misfit < math.inf:
            return {}
        logs, numbers = self.logs, self.numbers.copy()
        root = np.linalg.inv(self._found.factor[: len(self._free), self._free])
        covariance = np.zeros((len(numbers), len(numbers)))
        covariance[: len(root), : len(root)] = root @ root.T * self.misfit / logs.columns.samples
        splits = [logs.split(self.program.products[product].fixed) for product in self.relaxed]
        terms = [rest for _, rest in splits]
        for place in (self.first_shift + np.argsort(np.diag(covariance)[self.first_shift :])).tolist():
            row, column = divmod(place - self.first_shift, len(logs.atoms))
            start = float(splits[row][0][column])
            exponent = max(-LARGEST_EXPONENT, min(LARGEST_EXPONENT, start + float(numbers[place])))
            variance = max(float(covariance[place, place]), 1e-18)
            parity = round(start) % 2 if logs.changes_sign[column] else None
            rounded, factor = rounding(logs.atoms[column], exponent, variance, parity)
            if factor:
                terms[row] = multiply(terms[row], factor)
            is_exact = not any(is_fitted(atom) for atom, _ in factor)
            if is_exact and variance > 1e-18 and (rounded - exponent) ** 2 < TRUSTED_SHIFT**2 * variance:
                shares = covariance[:, place] / variance
                numbers += shares * (rounded - exponent)
                covariance -= np.outer(shares, covariance[place])
            numbers[place] = rounded - start
        return self._spell(numbers, dict(zip(self.relaxed, terms, strict=True)))

    def _take_out_real_powers(self, term: Term) -> tuple[Term, Floats]:
        """Return a term without its roots and fitted powers of variables, and the exponents that those have."""
        real = tuple(factor for factor in term if factor[0].shape.exponent(factor[0].parameters) is not None)
        exponents, others = self.logs.split(real)
        return tuple(factor for factor in term if factor not in real or factor in others), exponents

    def _spell(self, numbers: Floats, fixed: dict[int, Term]) -> Sum:
        """Return the sum with other numbers, and other fixed factors in the relaxed products."""
        shifts = numbers[self.first_shift :].reshape(len(self.relaxed), len(self.logs.atoms))
        sizes = dict(zip(self.relaxed, map(self.logs.size, shifts), strict=True))
        atoms: list[Atom] = []

        def term_of(index: int) -> Term:
            product = self.program.products[index]
            powers = tuple((atoms[call], exponent) for call, exponent in product.powers)
            return multiply(fixed.get(index, product.fixed), powers)

        for call in self.program.calls:
            own = numbers[call.numbers].tolist()
            for place, operand in enumerate(call.operands):
                scale = nests.scale_of_operand(call.atom.shape, place)
                if scale and operand in sizes:
                    own[scale.place] /= sizes[operand] ** scale.exponent
            atoms.append(call.atom._replace(operands=tuple(map(term_of, call.operands)), parameters=tuple(own)))
        summands = [] if self.equation.intercept is None else [({ONE: 1.0}, float(numbers[0]))]
        for index, term, value in zip(
            self.program.terms, self.equation.terms, numbers[self.equation.coefficient_slice], strict=True
        ):
            summands.append(
                ({term_of(index): 1.0}, float(value) / sizes[index] / self.logs.columns.scaling.scale(term))
            )
        return nests.normalize(nests.add_sums(summands))

    def _factor_at(self, numbers: Floats) -> Floats | None:
        rows = self.rows(numbers)
        products = rows @ rows.T  # squaring loses digits, which a proposal can spare
        if not products[-1, -1] < 1e300:
            return None
        if not np.isfinite(products).all():
            rows[~(np.abs(rows) < 1e150)] = 0
            products = rows @ rows.T
        shifts = np.arange(self.first_shift, len(numbers))
        products[shifts, shifts] += products[-1, -1] / rows.shape[1] / PRIOR**2
        sizes = np.sqrt(np.diag(products)) + 1e-150
        return np.asarray(np.linalg.cholesky(products / np.outer(sizes, sizes) + 1e-13 * np.eye(len(sizes))).T * sizes)
