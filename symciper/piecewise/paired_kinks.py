"""Kink pairs: a falling and a rising kink that share one breakpoint, as those of ``|x - 12|`` do.

A freed kink has a parameter of its own, so two freed kinks would drift apart. The kinks of a pair therefore stay fixed
in the structure, and their one breakpoint is moved in this module, by Gauss-Newton steps with a line search.
"""

from collections.abc import Iterable, Mapping

import numpy as np

from symciper.algebra.equation import Equation
from symciper.algebra.pieces import Place, breaks_in, is_held, is_test, swapped
from symciper.algebra.shapes.breaks import ABOVE, BELOW, FALLING, RISING
from symciper.algebra.terms import Atom, Structure, Term, multiply, power, structure_of
from symciper.arrays import Floats
from symciper.fitting import linear
from symciper.fitting.columns import DesignColumns
from symciper.fitting.least_squares import invert_triangle
from symciper.fitting.linearization import Linearization
from symciper.fitting.model_class import Fit
from symciper.fitting.problem import Problem
from symciper.fitting.settings import FITTING_SETTINGS
from symciper.piecewise.settings import PIECEWISE_SETTINGS


def find_kinks(terms: Iterable[Term], shape: str) -> list[Place]:
    """Return the fixed breakpoints of the kinks of one shape."""
    return breaks_in(terms, lambda atom: is_held(atom) and atom.shape == shape)


def find_kink_pairs(terms: Structure) -> list[Place]:
    """Return the breakpoints that have both kinks and no step. A breakpoint with a step moves with that step."""
    with_both_kinks = set(find_kinks(terms, RISING)) & set(find_kinks(terms, FALLING))
    return sorted(with_both_kinks - set(breaks_in(terms, is_test)))


def move_kinks(terms: Structure, moves: Mapping[Place, float]) -> Structure:
    """Return some terms with the kinks of some breakpoints at new positions."""
    replacements = {}
    for (column, position), new_position in moves.items():
        for shape in (RISING, FALLING):
            kink = Atom(column, shape, parameters=(position,))
            replacements[kink] = kink._replace(parameters=(new_position,))
    return structure_of(swapped(term, replacements) for term in terms)


def fit_kink_pairs(problem: Problem, fit: Fit, tolerance: float) -> Fit:
    """Move a fit's kink pairs until a step promises less than the share ``tolerance`` of the loss."""
    for _ in range(FITTING_SETTINGS.solver_steps):
        pairs = find_kink_pairs(fit.terms)
        linearized = _linearize(problem, fit.equation) if pairs else None
        if linearized is None:
            break
        inverse, rotated_residuals = linearized
        promised_gain = np.square(rotated_residuals[-len(pairs) :]).sum()
        if promised_gain <= tolerance * fit.loss + problem.round_off:
            break
        steps = (inverse @ rotated_residuals)[-len(pairs) :]
        better = _search_line(problem, fit, dict(zip(pairs, steps.tolist(), strict=True)))
        if better is None:
            break
        fit = better
    return fit


def vee_spread(problem: Problem, fit: Fit) -> tuple[Floats, dict[Place, float]] | None:
    """Return the uncertainty of a fit under noise of unit size, counting its kink pairs' breakpoints as parameters.

    The result is a square root of the covariance of the fit's own parameters, and the standard error of each such
    breakpoint. It is None if there is no pair, or if the rows do not determine the parameters.
    """
    pairs = find_kink_pairs(fit.terms)
    if not pairs or fit.free is not None:
        return None
    linearized = _linearize(problem, fit.equation)
    if linearized is None:
        return None
    inverse, _ = linearized
    count = len(fit.equation.parameters)
    errors = linear.norms(inverse[count:].T).tolist()
    return linear.upper(inverse[:count].T).T, dict(zip(pairs, errors, strict=True))


def _search_line(problem: Problem, fit: Fit, steps: dict[Place, float]) -> Fit | None:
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
    factor = problem.reduce(_factorize_block, linear.merge_triangles, equation)
    if not np.isfinite(factor).all():
        return None
    size = factor.shape[1] - 1
    inverse = invert_triangle(factor[:size, :size])
    return None if inverse is None else (inverse, factor[:size, -1])


def _factorize_block(columns: DesignColumns, equation: Equation) -> Floats:
    linearization = Linearization(columns, equation)
    pairs = find_kink_pairs(equation.terms)
    by_breakpoints = [linearization.gained(_differentiate(columns, equation, pair)) for pair in pairs]
    jacobian = columns.whiten(np.vstack([linearization.jacobian(), *by_breakpoints]))
    return linear.triangle(np.vstack([jacobian, linearization.weighted_residuals()]))


def _differentiate(columns: DesignColumns, equation: Equation, pair: Place) -> Floats:
    """Return the derivative of an equation's sum by a pair's breakpoint c. That of max(x - c, 0) is -[x > c]."""
    column, position = pair
    derivative = np.zeros(columns.samples)
    for kink_shape, step_shape, sign in ((RISING, ABOVE, -1), (FALLING, BELOW, 1)):
        kink = Atom(column, kink_shape, parameters=(position,))
        step = columns.term(power(kink._replace(shape=step_shape)))
        for coefficient, term in equation.summands:
            exponent = dict(term).get(kink, 0)
            if exponent:
                derivative += sign * exponent * coefficient * step * columns.term(multiply(term, power(kink), -1))
    return derivative
