"""Vees: a falling and a rising kink that share their place, as those of ``|x - 12|`` do.

A freed kink is an atom with a number of its own, so two would drift apart. A vee's kinks stay held, and its one
place is moved here, by Gauss-Newton steps.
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


def kinks_in(terms: Iterable[Term], shape: str) -> list[Place]:
    """Return the places of the held kinks of one shape."""
    return breaks_in(terms, lambda atom: is_held(atom) and atom.shape == shape)


def vees_in(terms: Structure) -> list[Place]:
    """Return the places that have both kinks. One that also has a step moves with that."""
    return sorted(set(kinks_in(terms, RISING)) & set(kinks_in(terms, FALLING)) - set(breaks_in(terms, is_test)))


def move_kinks(terms: Structure, moves: Mapping[Place, float]) -> Structure:
    """Return some terms with the kinks of some places at others."""
    atoms = {
        Atom(column, shape, (), (place,)): Atom(column, shape, (), (new_place,))
        for (column, place), new_place in moves.items()
        for shape in (RISING, FALLING)
    }
    return structure_of(swapped(term, atoms) for term in terms)


def place_vees(problem: Problem, fit: Fit, share: float) -> Fit:
    """Move a fit's vees until a step promises less than a share of the misfit."""
    for _ in range(FITTING_SETTINGS.solver_steps):
        vees = vees_in(fit.terms)
        linearized = _linearize(problem, fit.equation) if vees else None
        if linearized is None:
            break
        root, pull = linearized
        steps = (root @ pull)[-len(vees) :]
        if np.square(pull[-len(vees) :]).sum() <= share * fit.loss + problem.round_off:
            break
        for length in (1, 1 / 2, 1 / 8):
            moves = {vee: vee[1] + length * step for vee, step in zip(vees, steps.tolist(), strict=True)}
            terms = move_kinks(fit.terms, moves)
            fits = problem.fit([terms], [fit.equation])[0]
            better = [one for one in fits if one.has_constant == fit.has_constant and one.loss < fit.loss]
            if better:
                fit = better[0]
                break
        else:
            break
    return fit


def vee_spread(problem: Problem, fit: Fit) -> tuple[Floats, dict[Place, float]] | None:
    """For errors of 1, return a root of the covariance of a fit's numbers with its vees free, and the vees' errors."""
    vees = vees_in(fit.terms)
    linearized = _linearize(problem, fit.equation) if vees and fit.free is None else None
    if linearized is None:
        return None
    root, count = linearized[0], len(fit.equation.parameters)
    errors = linear.norms(root[count:].T).tolist()
    return linear.upper(root[:count].T).T, dict(zip(vees, errors, strict=True))


def _linearize(problem: Problem, equation: Equation) -> tuple[Floats, Floats] | None:
    """Return R⁻¹ and Qᵀ·residuals for the derivatives by the numbers and then by the vees, if R is regular."""
    factor = problem.reduce(_block_factor, linear.merge_triangles, equation)
    size = factor.shape[1] - 1
    root = invert_triangle(factor[:size, :size]) if np.isfinite(factor).all() else None
    return None if root is None else (root, factor[:size, -1])


def _block_factor(columns: DesignColumns, equation: Equation) -> Floats:
    linearization = Linearization(columns, equation)
    slopes = [linearization.gained(_slope(columns, equation, vee)) for vee in vees_in(equation.terms)]
    return linear.triangle(
        np.vstack([columns.whiten(np.vstack([linearization.jacobian(), *slopes])), linearization.weighted_residuals()])
    )


def _slope(columns: DesignColumns, equation: Equation, vee: Place) -> Floats:
    """Return the derivative of the sum by a vee's place. That of max(x - c, 0) by c is -[x > c]."""
    column, place = vee
    slope = np.zeros(columns.samples)
    for kink_shape, step_shape, sign in ((RISING, ABOVE, -1), (FALLING, BELOW, 1)):
        kink = Atom(column, kink_shape, (), (place,))
        step = columns.term(power(kink._replace(shape=step_shape)))
        for coefficient, term in equation.summands:
            exponent = dict(term).get(kink, 0)
            if exponent:
                slope += sign * exponent * coefficient * step * columns.term(multiply(term, power(kink), -1))
    return slope
