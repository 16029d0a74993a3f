"""Moving breaks to where the rows put them, and how sure that is.

The solver moves kinks. The misfit is flat between the rows of a step, so every gap is tried instead.
"""

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from symciper.algebra.equation import Equation
from symciper.algebra.pieces import Place, breaks_in, freed, held, is_held, is_test, swapped
from symciper.algebra.shapes.breaks import ABOVE, BELOW, FALLING, RISING
from symciper.algebra.terms import Atom, Structure, atoms_in, multiply, power, structure_of
from symciper.arrays import Floats
from symciper.fitting import linear, nonlinear
from symciper.fitting.linearization import Linearization
from symciper.fitting.model_class import Fit
from symciper.fitting.problem import Problem
from symciper.fitting.screen import orthonormal
from symciper.piecewise.paired_kinks import kinks_in, move_kinks, place_vees, vee_spread, vees_in
from symciper.piecewise.settings import PIECEWISE_SETTINGS

LEVERAGE = 0.5  # that moving kinks may give a row


class Gaps(NamedTuple):
    """The distinct values of a column, and the misfit that a step adds in each gap between two."""

    values: Floats
    misfits: Floats

    @classmethod
    def of(cls, x: Floats, gains: Floats) -> "Gaps":
        """Take it from what each row gains by being above the step."""
        values, groups = np.unique(x, return_inverse=True)
        return cls(values, np.cumsum(np.bincount(groups, gains), dtype=float)[:-1])

    def best(self, fewest: int = 0) -> float:
        """Return the place for the step, with at least so many further values on each side."""
        gap = fewest + int(self.misfits[fewest : len(self.misfits) - fewest].argmin())
        return between(*self.values[gap : gap + 2].tolist())

    def error(self, place: float, variance: float) -> float:
        """Return how far from a place the step may be, if every place was as likely before the rows were seen."""
        widths, middles = np.diff(self.values), self.values[:-1] / 2 + self.values[1:] / 2
        chances = widths * np.exp((self.misfits.min() - self.misfits) / (2 * variance))
        return math.sqrt(np.average((middles - place) ** 2 + widths**2 / 12, weights=chances))


def between(low: float, high: float) -> float:
    """Return the roundest number in the middle half of a gap.

    >>> between(4.187, 4.21), between(2010, 2011)
    (4.2, 2010.5)
    """
    near = roundest(low / 2 + high / 2, high / 4 - low / 4)
    return near if low <= near < high else low


def roundest(value: float, tolerance: float) -> float:
    roundings = (0.0, *(float(f"{value:.{digits}g}") for digits in range(1, 17)))
    return next((near for near in roundings if abs(near - value) <= tolerance), value)


def with_steps_moved(problem: Problem, fit: Fit) -> Structure:
    """Return a fit's terms with each step where it would be best if all else stayed."""
    moved: dict[Atom, Atom] = {}
    for (column, place), profile in _profiles(problem, fit.equation).items():
        here = int(np.searchsorted(profile.values, place, "right")) - 1
        if 0 <= here < len(profile.misfits) and profile.misfits[here] > profile.misfits.min():
            moved |= {Atom(column, s, (), (place,)): Atom(column, s, (), (profile.best(),)) for s in (ABOVE, BELOW)}
    return structure_of(swapped(term, moved) for term in fit.terms)


def with_steps_settled(problem: Problem, fit: Fit) -> Fit:
    """Move a fit's steps, and fit it again, for as long as that gains."""
    while (terms := with_steps_moved(problem, fit)) != fit.terms and len(terms) == len(fit.terms):
        if (moved := min([fit, *problem.fit([terms])[0]], key=lambda one: one.loss)) is fit:
            break
        fit = moved
    return fit


def with_kinks_moved(problem: Problem, fit: Fit) -> Structure:
    """Return a fit's terms with its kinks held where they are best together, to the digits that matter."""
    found = _with_kinks_freed(problem, fit, 0.01 / problem.rows)
    before, after = problem.model_class.noise.squares(np.array([fit.loss, found.loss]), problem.rows)
    finer = math.log2(max(problem.table.rows / PIECEWISE_SETTINGS.cuts, 2))  # the bits that name a gap within a bin
    if after >= before * 2 ** (-2 * finer * len(found.equation.fitted_atoms) / problem.rows):
        return fit.terms
    sizes, moved = linear.norms(found.design), {}
    for atom, places in found.equation.fitted_atoms.items():
        near = roundest(atom.parameters[0], 0.1 * problem.rms_residual(found) / sizes[places.start])
        moved[atom] = held(atom._replace(parameters=(near,)))
    return structure_of(swapped(term, moved) for term in found.terms)


def located(problem: Problem, fit: Fit) -> Fit:
    """Return a fit with its kinks as fitted numbers, as far as the rows can place them. Vees move, but stay held."""
    if not breaks_in(fit.terms) or fit.free is not None:
        return fit
    fit = place_vees(problem, _rising(problem, fit), 1e-12)
    return _with_kinks_freed(problem, _round_vees(problem, fit), 1e-12, keep_vees=True)


def with_vees_joined(problem: Problem, fit: Fit) -> Iterator[Structure]:
    """Yield a fit's terms with its vees at their best places, and with each pair of opposite kinks made a vee."""
    rising, falling = kinks_in(fit.terms, RISING), kinks_in(fit.terms, FALLING)
    places = sorted({*rising, *falling})
    starts = [fit.terms] if vees_in(fit.terms) else []
    for low, high in itertools.pairwise(places):
        if low[0] == high[0] and (low in rising) != (high in rising):
            middle = low[1] / 2 + high[1] / 2
            starts.append(move_kinks(fit.terms, {low: middle, high: middle}))
    for fits in problem.fit(starts) if starts else []:
        if fits:
            start = next((one for one in fits if one.has_constant == fit.has_constant), fits[0])
            yield _round_vees(problem, place_vees(problem, start, 0.01 / problem.rows)).terms


def _round_vees(problem: Problem, fit: Fit) -> Fit:
    """Drop the digits of the vees' places that are under a hundredth of their standard errors."""
    found = vee_spread(problem, fit)
    if found is None:
        return fit
    scatter = max(problem.rms_residual(fit), problem.round_off**0.5)
    moves = {vee: roundest(vee[1], 0.01 * scatter * error) for vee, error in found[1].items()}
    fits = problem.fit([move_kinks(fit.terms, moves)], [fit.equation])[0]
    return next((one for one in fits if one.has_constant == fit.has_constant), fit)


def _rising(problem: Problem, fit: Fit) -> Fit:
    """Write a kink as what is added above its break, as people do, wherever that is the same function."""
    for atom in (atom for atom in atoms_in(fit.terms) if is_held(atom) and atom.shape == FALLING):
        terms = structure_of(swapped(term, {atom: atom._replace(shape=RISING)}) for term in fit.terms)
        for other in problem.fit([terms])[0] if len(fit.terms) == len(terms) <= PIECEWISE_SETTINGS.shifted_size else ():
            same = math.isclose(other.loss, fit.loss, rel_tol=1e-7, abs_tol=problem.round_off * problem.rows)
            fit = other if same and other.has_constant <= fit.has_constant else fit
    return fit


def errors_of(problem: Problem, equation: Equation, variance: float) -> dict[Place, float]:
    """Return the standard error of each held break. A kink is held if it could be anywhere between two rows."""
    profiles, errors = _profiles(problem, equation), {}
    for column, place in breaks_in(equation.terms, is_held):
        x = problem.in_memory.block.inputs[column]
        gap = np.array([x[x <= place].max(initial=x.min()), x[x > place].min(initial=x.max())])
        profile = profiles.get((column, place)) or Gaps(gap, np.zeros(1))
        errors[column, place] = profile.error(place, variance) if np.ptp(profile.values) else math.nan
    return errors


def _profiles(problem: Problem, equation: Equation) -> dict[Place, Gaps]:
    """Return the profile of each step that the rows have a say on."""
    if not breaks_in(equation.terms, is_test):
        return {}
    columns, noise, profiles = problem.in_memory, problem.model_class.noise, {}
    linearization, y = Linearization(columns, equation), columns.block.target
    weights = 1.0 if columns.root_weights is None else columns.root_weights**2

    def costs(total: Floats) -> Floats:
        predicted = equation.link.inverse.value(total)
        return np.square(y - predicted) if (own := noise.deviances(y, predicted)) is None else own

    for column, place in breaks_in(equation.terms, is_test):
        x, jump = columns.block.inputs[column], np.zeros(columns.samples)
        for (coefficient, term), (shape, sign) in itertools.product(equation.summands, ((ABOVE, 1), (BELOW, -1))):
            if (step := Atom(column, shape, (), (place,)), 1) in term:
                jump += sign * coefficient * columns.term(multiply(term, power(step), -1))
        below = linearization.total - jump * (x > place)
        gains = np.nan_to_num((costs(below) - costs(below + jump)) * weights)
        if np.ptp(x[felt := jump != 0] if jump.any() else 0):
            profiles[column, place] = Gaps.of(x[felt], gains[felt])
    return profiles


def _with_kinks_freed(problem: Problem, fit: Fit, share: float, keep_vees: bool = False) -> Fit:
    def freeing(kinks: list[Atom]) -> Equation:
        atoms = dict(zip(kinks, map(freed, kinks), strict=True))
        return replace(fit.equation, terms=tuple(swapped(term, atoms) for term in fit.terms))

    kept = vees_in(fit.terms) if keep_vees else []
    kinks = [atom for atom in atoms_in(fit.terms) if is_held(atom) and not is_test(atom)]
    kinks = [kink for kink in kinks if (kink.column, kink.parameters[0]) not in kept]
    if not kinks:
        return fit
    trial = freeing(kinks)
    slopes = problem.sample.whiten(Linearization(problem.sample, trial).jacobian())
    spare = np.pad(np.abs(np.diag(linear.triangle(slopes))), (0, len(slopes)))[: len(slopes)] / linear.norms(slopes.T)
    start = freeing([held(atom) for atom, places in trial.fitted_atoms.items() if spare[places.start] > 1e-6])
    for steps in (None, 0) if start.fitted_atoms else ():  # a kink may run into a gap, or make a term for one row
        if found := nonlinear.run_fits(problem, [nonlinear.descend(problem, start, share, steps=steps)])[0]:
            moved: Fit = found
            if steps == 0 or _leverage(problem, moved) < max(LEVERAGE, 1.1 * _leverage(problem, fit)):
                return moved
    return fit


def _leverage(problem: Problem, fit: Fit) -> float:
    """Return the largest share of its own prediction that a row decides, with the breaks where they are."""
    basis = orthonormal(
        problem.sample.whiten(
            Linearization(problem.sample, fit.equation).jacobian()[: fit.equation.coefficient_slice.stop]
        )
    )
    return float((np.square(basis).sum(axis=1) / problem.sample.block.weights).max())
