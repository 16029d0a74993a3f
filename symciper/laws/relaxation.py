"""Continuous relaxation: let the exponents of an equation's variables be real numbers, fit them, and round them.

Each product t of the equation is multiplied by |x|^s for every variable x. The *shift* s is the change of that
variable's exponent, and the derivative by it is t·log|x|. A few steps of the solver so move every exponent at once, in
the terms and inside their functions. This only proposes structures, so it works on a part of the sample.
"""

import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from symciper.algebra import nested_sums
from symciper.algebra.equation import Equation
from symciper.algebra.nested_sums import Sum
from symciper.algebra.notation import Notation
from symciper.algebra.terms import ONE, Atom, Term, is_fitted, multiply
from symciper.arrays import Floats
from symciper.fitting.columns import DesignColumns
from symciper.fitting.compiled import CompiledEquation
from symciper.fitting.solver import Iterate, Solver
from symciper.laws.settings import LAW_SETTINGS

LARGEST_EXPONENT = 20.0
MIN_VARIANCE = 1e-18  # of an exponent: one with no more is fixed already

# Takes a variable, its fitted exponent, that exponent's variance, and the parity that it must keep, if any.
# Returns the exponent to use, and the variable to that power.
Rounding = Callable[[Atom, float, float, int | None], tuple[float, Term]]


class LogVariables:
    """The logarithms of the magnitudes of some variables that are never 0, on some rows.

    Attributes
    ----------
    values, means
        For each variable, log|x| less its mean, and that mean.
    changes_sign, signs
        For each variable, whether it has both signs, and its sign. That is 1 if it has both.
    """

    def __init__(self, columns: DesignColumns, atoms: Sequence[Atom]) -> None:
        self.columns = columns
        self.atoms = list(atoms)
        values = np.array([columns.evaluate_unscaled(atom) for atom in atoms]).reshape(len(atoms), columns.sample_count)
        self.changes_sign = (values.min(axis=1) < 0) & (values.max(axis=1) > 0)
        self.signs = np.where(self.changes_sign, 1, np.sign(values[:, 0]))
        logs = np.log(np.abs(values))
        self.means = logs.mean(axis=1)
        self.values = logs - self.means[:, None]

    def split_term(self, term: Term) -> tuple[Floats, Term]:
        """Return the exponents of the variables in a term, roots and fitted powers included, and its other factors."""
        exponents = np.zeros(len(self.atoms))
        other_factors = []
        for atom, exponent in term:
            real_exponent = atom.shape.get_exponent(atom.parameters)
            base = ((atom, 1),) if real_exponent is None else atom.operands[0]
            if len(base) == 1 and base[0][0] in self.atoms:
                variable, base_exponent = base[0]
                multiple = 1.0 if real_exponent is None else float(real_exponent)
                exponents[self.atoms.index(variable)] += exponent * base_exponent * multiple
            else:
                other_factors.append((atom, exponent))
        return exponents, tuple(other_factors)

    def compute_scale(self, exponents: Floats) -> float:
        """Return the constant c for which the product of the variables' powers is ``c * exp(exponents @ values)``."""
        return float(np.exp(exponents @ self.means) * np.prod(self.signs ** np.round(exponents)))


class Relaxation:
    """A sum whose terms, and the operands in them that have a fitted scale, are each multiplied by real powers.

    Parameters
    ----------
    law
        The sum, in the user's units.
    shifts
        The shifts that some of its terms start with.
    frees_constant
        Whether the intercept is a term like any other, whose exponents start at 0.

    Attributes
    ----------
    parameters
        The equation's parameters, and then a row of shifts for each relaxed product.
    loss
        The loss at those parameters, which is infinite until they have been fitted.
    """

    def __init__(
        self,
        logs: LogVariables,
        notation: Notation,
        law: Sum,
        shifts: Mapping[Term, Floats] | None = None,
        frees_constant: bool = False,
    ) -> None:
        self._logs = logs
        shifts = shifts or {}
        frees_constant = frees_constant or ONE in shifts
        terms = []
        coefficients = []
        initial_shifts = []
        for term, coefficient in law.items():
            if term or frees_constant:
                rest, exponents = self._take_out_real_powers(term)
                terms.append(rest)
                coefficients.append(
                    coefficient * logs.compute_scale(exponents) * logs.columns.scaling.compute_scale(rest)
                )
                initial_shifts.append(exponents + shifts.get(term, 0))
        intercept = None if frees_constant else law.get(ONE)
        self._equation = Equation(notation, tuple(terms), tuple(coefficients), intercept)
        self._compiled = CompiledEquation(logs.columns, self._equation)

        # Indices among the compiled products: all terms, and the operands whose scale a parameter can absorb.
        self._relaxed = list(self._compiled.terms)
        for call in self._compiled.calls:
            for index, operand in enumerate(call.operands):
                if nested_sums.find_operand_scale(call.atom.shape, index) and self._compiled.products[operand].fixed:
                    self._relaxed.append(operand)
                    initial_shifts.append(np.zeros(len(logs.atoms)))

        self._first_shift = len(self._equation.parameters)
        self.parameters = np.concatenate([self._equation.parameters, *initial_shifts])
        self.loss = math.inf
        self._solution: Iterate | None = None
        self._free = np.empty(0, int)

    def fit(self, steps: int = LAW_SETTINGS.relaxing_steps, fixes_operands: bool = False) -> "Relaxation":
        """Fit the parameters and the exponents, and return this relaxation.

        With ``fixes_operands``, the exponents inside functions stay. They can trade against those of the terms so
        nearly that none is determined well enough to round.
        """
        free_count = len(self.parameters)
        if fixes_operands:
            operand_count = len(self._relaxed) - len(self._compiled.terms)
            free_count -= operand_count * len(self._logs.atoms)
        self._free = np.arange(free_count)
        linear_count = self._equation.coefficient_slice.stop
        max_changes = np.where(np.arange(len(self.parameters)) < self._first_shift, np.inf, 1.0)
        tolerance = max(
            LAW_SETTINGS.relaxing_tolerance_rows / self._logs.columns.sample_count, LAW_SETTINGS.min_relaxing_tolerance
        )
        solver = Solver(self._free[:linear_count], self._free[linear_count:], steps, tolerance, max_changes=max_changes)
        self._solution = solver.solve(self._compute_factor, self.parameters)
        if self._solution is not None:
            self.parameters = self._solution.parameters
            self.loss = self._solution.loss
        return self

    def linearize(self, parameters: Floats | None = None) -> Floats:
        """Return the weighted Jacobian, with a row for each parameter, and below it the weighted residuals."""
        if parameters is None:
            parameters = self.parameters
        columns = self._logs.columns
        logs = self._logs.values
        multipliers = np.exp(self._get_shifts(parameters) @ logs)
        fixed_factors = list(self._compiled.fixed)
        for product, multiplier in zip(self._relaxed, multipliers, strict=True):
            fixed_factors[product] = fixed_factors[product] * multiplier
        values = self._compiled.evaluate(parameters, fixed_factors)
        predicted = self._compiled.compute_sum(parameters, values, columns.sample_count)

        rows = np.empty((len(parameters) + 1, columns.sample_count))
        adjoints = self._compiled.differentiate(parameters, values, rows[: self._first_shift], by_products=True)
        shift_rows = rows[self._first_shift : -1].reshape(len(self._relaxed), len(logs), columns.sample_count)
        for product, product_rows in zip(self._relaxed, shift_rows, strict=True):
            np.multiply(adjoints[product] * values.products[product], logs, out=product_rows)
        rows[-1] = columns.block.target - predicted
        return columns.whiten(rows)

    def round_exponents(self, rounding: Rounding) -> Sum:
        """Return the sum with its exponents rounded, or an empty sum if it could not be fitted.

        The best determined exponent is rounded first. The other parameters then move to make up for it, as the mean of
        a normal distribution does when it is conditioned on one coordinate.
        """
        if self._solution is None or not 0 < self.loss < math.inf:
            return {}
        logs = self._logs
        parameters = self.parameters.copy()
        covariance = self._estimate_covariance(self._solution)
        splits = [logs.split_term(self._compiled.products[product].fixed) for product in self._relaxed]
        old_exponents = [exponents for exponents, _ in splits]
        new_products = [other_factors for _, other_factors in splits]

        for shift_index in np.argsort(np.diag(covariance)[self._first_shift :]).tolist():
            index = self._first_shift + shift_index
            product, variable = divmod(shift_index, len(logs.atoms))
            old_exponent = float(old_exponents[product][variable])
            exponent = max(-LARGEST_EXPONENT, min(LARGEST_EXPONENT, old_exponent + float(parameters[index])))
            variance = max(float(covariance[index, index]), MIN_VARIANCE)
            # A shift multiplies by a power of |x|, which is a power of x only if it is even.
            parity = round(old_exponent) % 2 if logs.changes_sign[variable] else None
            rounded, factor = rounding(logs.atoms[variable], exponent, variance, parity)
            if factor:
                new_products[product] = multiply(new_products[product], factor)

            is_fixed = not any(is_fitted(atom) for atom, _ in factor)
            is_near = (rounded - exponent) ** 2 < LAW_SETTINGS.trusted_rounding**2 * variance
            if is_fixed and variance > MIN_VARIANCE and is_near:
                responses = covariance[:, index] / variance
                parameters += responses * (rounded - exponent)
                covariance -= np.outer(responses, covariance[index])
            parameters[index] = rounded - old_exponent
        return self._write_sum(parameters, dict(zip(self._relaxed, new_products, strict=True)))

    def _get_shifts(self, parameters: Floats) -> Floats:
        """Return the shifts, with a row for each relaxed product and a column for each variable."""
        return parameters[self._first_shift :].reshape(len(self._relaxed), len(self._logs.atoms))

    def _estimate_covariance(self, solution: Iterate) -> Floats:
        """Return the covariance of all parameters, with zeros for those that were not fitted."""
        free_count = len(self._free)
        root = np.linalg.inv(solution.factor[:free_count, self._free])
        covariance = np.zeros((len(self.parameters), len(self.parameters)))
        covariance[:free_count, :free_count] = root @ root.T * self.loss / self._logs.columns.sample_count
        return covariance

    def _take_out_real_powers(self, term: Term) -> tuple[Term, Floats]:
        """Return a term without its roots and fitted powers of variables, and the exponents that those have."""
        real_powers = tuple(
            (atom, exponent) for atom, exponent in term if atom.shape.get_exponent(atom.parameters) is not None
        )
        exponents, of_other_bases = self._logs.split_term(real_powers)
        rest = tuple(factor for factor in term if factor not in real_powers or factor in of_other_bases)
        return rest, exponents

    def _write_sum(self, parameters: Floats, fixed_factors: dict[int, Term]) -> Sum:
        """Return the sum with other parameters, and with other fixed factors in the relaxed products."""
        scales = dict(zip(self._relaxed, map(self._logs.compute_scale, self._get_shifts(parameters)), strict=True))
        atoms: list[Atom] = []  # one for each call, the innermost first

        def write_product(index: int) -> Term:
            product = self._compiled.products[index]
            powers = tuple((atoms[call], exponent) for call, exponent in product.powers)
            return multiply(fixed_factors.get(index, product.fixed), powers)

        for call in self._compiled.calls:
            atom_parameters = parameters[call.parameter_slice].tolist()
            for index, operand in enumerate(call.operands):
                absorber = nested_sums.find_operand_scale(call.atom.shape, index)
                if absorber is not None and operand in scales:
                    atom_parameters[absorber.parameter_index] /= scales[operand] ** absorber.exponent
            operands = tuple(map(write_product, call.operands))
            atoms.append(call.atom._replace(operands=operands, parameters=tuple(atom_parameters)))

        summands = []
        if self._equation.intercept is not None:
            summands.append(({ONE: 1.0}, float(parameters[0])))
        coefficients = parameters[self._equation.coefficient_slice]
        for index, term, coefficient in zip(self._compiled.terms, self._equation.terms, coefficients, strict=True):
            in_user_units = float(coefficient) / scales[index] / self._logs.columns.scaling.compute_scale(term)
            summands.append(({write_product(index): 1.0}, in_user_units))
        return nested_sums.normalize(nested_sums.add_sums(summands))

    def _compute_factor(self, parameters: Floats) -> Floats | None:
        """Return the triangular factor that the solver asks for, or None if the loss overflows.

        It is the Cholesky factor of the Gram matrix. That loses twice the digits of QR, which a proposal can spare.
        """
        rows = self.linearize(parameters)
        gram = rows @ rows.T
        if not gram[-1, -1] < 1e300:
            return None
        if not np.isfinite(gram).all():
            rows[~(np.abs(rows) < 1e150)] = 0
            gram = rows @ rows.T
        shifts = np.arange(self._first_shift, len(parameters))
        gram[shifts, shifts] += gram[-1, -1] / rows.shape[1] / LAW_SETTINGS.exponent_prior**2  # a ridge
        sizes = np.sqrt(np.diag(gram)) + 1e-150
        correlations = gram / np.outer(sizes, sizes) + 1e-13 * np.eye(len(sizes))
        return np.asarray(np.linalg.cholesky(correlations).T * sizes)
