"""Kink pairs: a falling and a rising kink that share one breakpoint, as those of ``|x - 12|`` do.

A freed kink has a parameter of its own, so two freed kinks would drift apart. The kinks of a pair therefore stay fixed
in the structure, and their one breakpoint is moved in this module, by Gauss-Newton steps with a line search.
"""

from collections.abc import Iterable, Mapping

import numpy as np

from symciper.algebra.equation import Equation
from symciper.algebra.pieces import Breakpoint, is_fixed_break, is_test, list_breakpoints, replace_atoms
from symciper.algebra.shapes.breaks import ABOVE, BELOW, FALLING, RISING
from symciper.algebra.terms import Atom, Structure, Term, build_structure, multiply, power
from symciper.arrays import Floats
from symciper.fitting import linear
from symciper.fitting.columns import DesignColumns
from symciper.fitting.least_squares import invert_factor
from symciper.fitting.linearization import Linearization
from symciper.fitting.model_class import Fit
from symciper.fitting.problem import Problem
from symciper.piecewise.settings import PIECEWISE_SETTINGS


def find_kinks(terms: Iterable[Term], shape: str) -> list[Breakpoint]:
    """Return the fixed breakpoints of the kinks of one shape."""
    return list_breakpoints(terms, lambda atom: is_fixed_break(atom) and atom.shape == shape)


def find_kink_pairs(terms: Structure) -> list[Breakpoint]:
    """Return the breakpoints that have both kinks and no step. A breakpoint with a step moves with that step."""
    with_both_kinks = set(find_kinks(terms, RISING)) & set(find_kinks(terms, FALLING))
    return sorted(with_both_kinks - set(list_breakpoints(terms, is_test)))


def move_kinks(terms: Structure, moves: Mapping[Breakpoint, float]) -> Structure:
    """Return some terms with the kinks of some breakpoints at new positions."""
    replacements = {}
    for (column, position), new_position in moves.items():
        for shape in (RISING, FALLING):
            kink = Atom(column, shape, parameters=(position,))
            replacements[kink] = kink._replace(parameters=(new_position,))
    return build_structure(replace_atoms(term, replacements) for term in terms)


def fit_kink_pairs(problem: Problem, fit: Fit, tolerance: float) -> Fit:
    """Move a fit's kink pairs until a step promises less than the share ``tolerance`` of the loss."""
    for _ in range(PIECEWISE_SETTINGS.max_paired_kink_steps):
        pairs = find_kink_pairs(fit.terms)
        linearized = _linearize(problem, fit.equation) if pairs else None
        if linearized is None:
            break
        inverse, rotated_residuals = linearized
        # The breakpoints are the last parameters, so the last entries belong to them.
        promised_gain = np.square(rotated_residuals[-len(pairs) :]).sum()
        if promised_gain <= tolerance * fit.loss + problem.round_off:
            break
        steps = (inverse @ rotated_residuals)[-len(pairs) :]
        better = _search_line(problem, fit, dict(zip(pairs, steps.tolist(), strict=True)))
        if better is None:
            break
        fit = better
    return fit


def estimate_kink_pair_uncertainty(problem: Problem, fit: Fit) -> tuple[Floats, dict[Breakpoint, float]] | None:
    """Return the uncertainty of a fit under noise of unit size, counting its kink pairs' breakpoints as parameters.

    The result is a square root of the covariance of the fit's own parameters, and the standard error of each such
    breakpoint. It is None if there is no pair, or if the rows do not determine the parameters.
    """
    pairs = find_kink_pairs(fit.terms)
    if not pairs or fit.free_indices is not None:
        return None
    linearized = _linearize(problem, fit.equation)
    if linearized is None:
        return None
    inverse, _ = linearized
    count = len(fit.equation.parameters)
    errors = linear.compute_norms(inverse[count:].T).tolist()
    return linear.factor_matrix(inverse[:count].T).T, dict(zip(pairs, errors, strict=True))


def _search_line(problem: Problem, fit: Fit, steps: dict[Breakpoint, float]) -> Fit | None:
    """Return the first fit with a lower loss, for ever shorter shares of the breakpoints' steps."""
    for length in PIECEWISE_SETTINGS.step_lengths:
        moves = {(column, position): position + length * step for (column, position), step in steps.items()}
        for moved in problem.fit([move_kinks(fit.terms, moves)], [fit.equation])[0]:
            if moved.has_constant == fit.has_constant and moved.loss < fit.loss:
                return moved
    return None


def _linearize(problem: Problem, equation: Equation) -> tuple[Floats, Floats] | None:
    """Return R⁻¹ and Qᵀ·residuals, or None if R is singular.

    QR is the Jacobian by the equation's parameters and then by the breakpoints of its kink pairs.
    """
    factor = problem.reduce(_factorize_block, linear.merge_factors, equation)
    if not np.isfinite(factor).all():
        return None
    size = factor.shape[1] - 1
    inverse = invert_factor(factor[:size, :size])
    return None if inverse is None else (inverse, factor[:size, -1])


def _factorize_block(columns: DesignColumns, equation: Equation) -> Floats:
    linearization = Linearization(columns, equation)
    pairs = find_kink_pairs(equation.terms)
    by_breakpoints = [linearization.apply_gain(_differentiate(columns, equation, pair)) for pair in pairs]
    jacobian = columns.whiten(np.vstack([linearization.compute_jacobian(), *by_breakpoints]))
    return linear.factor_columns(np.vstack([jacobian, linearization.compute_weighted_residuals()]))


def _differentiate(columns: DesignColumns, equation: Equation, pair: Breakpoint) -> Floats:
    """Return the derivative of an equation's sum by a pair's breakpoint c. That of max(x - c, 0) is -[x > c]."""
    column, position = pair
    derivative = np.zeros(columns.sample_count)
    for kink_shape, step_shape, sign in ((RISING, ABOVE, -1), (FALLING, BELOW, 1)):
        kink = Atom(column, kink_shape, parameters=(position,))
        step = columns.evaluate_term(power(kink._replace(shape=step_shape)))
        for coefficient, term in equation.summands:
            exponent = dict(term).get(kink, 0)
            if exponent:
                derivative += (
                    sign * exponent * coefficient * step * columns.evaluate_term(multiply(term, power(kink), -1))
                )
    return derivative
