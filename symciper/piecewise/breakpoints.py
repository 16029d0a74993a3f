"""Moving breakpoints to where the rows put them, and their standard errors.

The loss is continuous in the breakpoint of a kink, so the solver can move it. The loss of a step is flat between two
rows and jumps at each, so every gap between rows is tried instead.
"""

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from symciper.algebra.equation import Equation
from symciper.algebra.pieces import (
    Breakpoint,
    fix_break,
    free_break,
    is_fixed_break,
    is_test,
    list_breakpoints,
    replace_atoms,
)
from symciper.algebra.shapes.breaks import ABOVE, BELOW, FALLING, RISING
from symciper.algebra.terms import Atom, Structure, build_structure, list_atoms, multiply, power
from symciper.arrays import Floats
from symciper.fitting import linear, nonlinear
from symciper.fitting.columns import DesignColumns
from symciper.fitting.linearization import Linearization
from symciper.fitting.model_class import Fit
from symciper.fitting.problem import Problem
from symciper.fitting.screen import compute_orthonormal_basis
from symciper.piecewise.paired_kinks import (
    estimate_kink_pair_uncertainty,
    find_kink_pairs,
    find_kinks,
    fit_kink_pairs,
    move_kinks,
)
from symciper.piecewise.settings import PIECEWISE_SETTINGS

FINAL_TOLERANCE = 1e-12  # the share of the loss at which the breakpoints of a final equation stop moving


class StepProfile(NamedTuple):
    """The loss of a step as a function of its breakpoint.

    Attributes
    ----------
    values
        The distinct values of the column, in order.
    losses
        For each gap between two values, the loss with the step in that gap, up to a constant.
    """

    values: Floats
    losses: Floats

    @classmethod
    def from_gains(cls, x: Floats, gains: Floats) -> "StepProfile":
        """Build the profile from what each row gains by being above the step."""
        values, value_of_row = np.unique(x, return_inverse=True)
        return cls(values, np.cumsum(np.bincount(value_of_row, gains), dtype=float)[:-1])

    def find_best_breakpoint(self) -> float:
        """Return a round breakpoint in the gap with the least loss."""
        gap = int(self.losses.argmin())
        return choose_round_between(float(self.values[gap]), float(self.values[gap + 1]))

    def compute_standard_error(self, position: float, variance: float) -> float:
        """Return the root mean square distance of the breakpoint from a position, under a flat prior.

        The probability of a gap is its width times its likelihood. Within a gap the breakpoint is uniform.
        """
        widths = np.diff(self.values)
        middles = self.values[:-1] / 2 + self.values[1:] / 2
        posterior = widths * np.exp((self.losses.min() - self.losses) / (2 * variance))
        return math.sqrt(np.average((middles - position) ** 2 + widths**2 / 12, weights=posterior))


def choose_round_between(low: float, high: float) -> float:
    """Return the roundest number in the middle half of a gap.

    >>> choose_round_between(4.187, 4.21), choose_round_between(2010, 2011)
    (4.2, 2010.5)
    """
    middle = round_within(low / 2 + high / 2, high / 4 - low / 4)
    return middle if low <= middle < high else low


def round_within(value: float, tolerance: float) -> float:
    """Return a value with the fewest significant digits that keep it within a tolerance."""
    if abs(value) <= tolerance:
        return 0.0
    for digits in range(1, 17):
        rounded = float(f"{value:.{digits}g}")
        if abs(rounded - value) <= tolerance:
            return rounded
    return value


def compute_min_piece_rows(problem: Problem) -> float:
    """Return the rows that each side of a break needs."""
    share_of_table = max(problem.rows / PIECEWISE_SETTINGS.small_table_divisor, PIECEWISE_SETTINGS.fewest_piece_rows)
    return min(share_of_table, PIECEWISE_SETTINGS.min_piece_rows)


def list_fixed_kinks(terms: Structure) -> list[Atom]:
    """Return the kinks whose breakpoints are fixed in the structure."""
    return [atom for atom in list_atoms(terms) if is_fixed_break(atom) and not is_test(atom)]


# Steps


def optimize_steps(problem: Problem, fit: Fit) -> Structure:
    """Return a fit's terms with each step at the breakpoint that would be best if all else stayed."""
    replacements: dict[Atom, Atom] = {}
    for (column, position), profile in _compute_step_profiles(problem, fit.equation).items():
        gap = int(np.searchsorted(profile.values, position, "right")) - 1
        if 0 <= gap < len(profile.losses) and profile.losses[gap] > profile.losses.min():
            for shape in (ABOVE, BELOW):
                step = Atom(column, shape, parameters=(position,))
                replacements[step] = step._replace(parameters=(profile.find_best_breakpoint(),))
    return build_structure(replace_atoms(term, replacements) for term in fit.terms)


def fit_steps(problem: Problem, fit: Fit) -> Fit:
    """Move a fit's steps and fit it again, for as long as that lowers the loss."""
    while True:
        terms = optimize_steps(problem, fit)
        if terms == fit.terms or len(terms) != len(fit.terms):
            return fit
        best = min([fit, *problem.fit([terms])[0]], key=lambda candidate: candidate.loss)
        if best is fit:
            return fit
        fit = best


def _compute_step_profiles(problem: Problem, equation: Equation) -> dict[Breakpoint, StepProfile]:
    """Return the profile of each step whose breakpoint makes a difference to the rows."""
    steps = list_breakpoints(equation.terms, is_test)
    if not steps:
        return {}
    columns = problem.gathered_columns
    linearization = Linearization(columns, equation)
    target = columns.block.target
    weights = 1.0 if columns.root_weights is None else columns.root_weights**2

    def compute_row_losses(total: Floats) -> Floats:
        predicted = equation.link.inverse.value(total)
        deviances = problem.model_class.noise.compute_block_deviances(columns.block, predicted)
        return np.square(target - predicted) if deviances is None else deviances

    profiles = {}
    for column, position in steps:
        x = columns.block.inputs[column]
        jump = _compute_jump(columns, equation, column, position)
        if_below = linearization.total - jump * (x > position)
        gains = np.nan_to_num((compute_row_losses(if_below) - compute_row_losses(if_below + jump)) * weights)
        is_affected = jump != 0
        if is_affected.any() and np.ptp(x[is_affected]):
            profiles[column, position] = StepProfile.from_gains(x[is_affected], gains[is_affected])
    return profiles


def _compute_jump(columns: DesignColumns, equation: Equation, column: int, position: float) -> Floats:
    """Return, for each row, how much higher the equation's sum is above a step than below it."""
    jump = np.zeros(columns.sample_count)
    for coefficient, term in equation.summands:
        for shape, sign in ((ABOVE, 1), (BELOW, -1)):
            step = Atom(column, shape, parameters=(position,))
            if (step, 1) in term:
                jump += sign * coefficient * columns.evaluate_term(multiply(term, power(step), -1))
    return jump


# Kinks


def optimize_kinks(problem: Problem, fit: Fit) -> Structure:
    """Return a fit's terms with its kinks fixed at the breakpoints that are best together, to the digits that matter.

    The kinks stay where they are unless the gain pays for naming their breakpoints more finely than by a bin.
    """
    moved = _fit_free_kinks(problem, fit, PIECEWISE_SETTINGS.moving_tolerance_rows / problem.rows)
    kinks = moved.equation.fitted_atoms
    before, after = problem.model_class.noise.compute_equivalent_squares(np.array([fit.loss, moved.loss]), problem.rows)
    bits_within_bin = math.log2(max(problem.table.rows / PIECEWISE_SETTINGS.bins, 2))
    if after >= before * 2 ** (-2 * bits_within_bin * len(kinks) / problem.rows):
        return fit.terms
    jacobian_norms = linear.compute_norms(moved.design)
    replacements = {}
    for kink, indices in kinks.items():
        tolerance = (
            PIECEWISE_SETTINGS.kink_rounding * problem.compute_rms_residual(moved) / jacobian_norms[indices.start]
        )
        replacements[kink] = fix_break(kink._replace(parameters=(round_within(kink.parameters[0], tolerance),)))
    return build_structure(replace_atoms(term, replacements) for term in moved.terms)


def pair_opposite_kinks(problem: Problem, fit: Fit) -> Iterator[Structure]:
    """Yield a fit's terms with its kink pairs moved, and with each two neighbouring opposite kinks made a pair."""
    rising = find_kinks(fit.terms, RISING)
    falling = find_kinks(fit.terms, FALLING)
    starts = [fit.terms] if find_kink_pairs(fit.terms) else []
    for lower, upper in itertools.pairwise(sorted({*rising, *falling})):
        lower_column, lower_position = lower
        upper_column, upper_position = upper
        if lower_column == upper_column and (lower in rising) != (upper in rising):
            middle = lower_position / 2 + upper_position / 2
            starts.append(move_kinks(fit.terms, {lower: middle, upper: middle}))
    if not starts:
        return
    for fits in problem.fit(starts):
        if fits:
            start = next((other for other in fits if other.has_constant == fit.has_constant), fits[0])
            moved = fit_kink_pairs(problem, start, PIECEWISE_SETTINGS.moving_tolerance_rows / problem.rows)
            yield _round_kink_pairs(problem, moved).terms


def _round_kink_pairs(problem: Problem, fit: Fit) -> Fit:
    """Drop the digits of the kink pairs' breakpoints that are far below their standard errors."""
    uncertainty = estimate_kink_pair_uncertainty(problem, fit)
    if uncertainty is None:
        return fit
    _, unit_errors = uncertainty
    noise_size = max(problem.compute_rms_residual(fit), problem.round_off**0.5)
    moves = {}
    for (column, position), unit_error in unit_errors.items():
        moves[column, position] = round_within(
            position, PIECEWISE_SETTINGS.paired_kink_rounding * noise_size * unit_error
        )
    fits = problem.fit([move_kinks(fit.terms, moves)], [fit.equation])[0]
    return next((other for other in fits if other.has_constant == fit.has_constant), fit)


def _prefer_rising_kinks(problem: Problem, fit: Fit) -> Fit:
    """Write max(c - x, 0) as max(x - c, 0), as people do, wherever a short equation stays the same function."""
    falling = [atom for atom in list_atoms(fit.terms) if is_fixed_break(atom) and atom.shape == FALLING]
    for kink in falling:
        terms = build_structure(replace_atoms(term, {kink: kink._replace(shape=RISING)}) for term in fit.terms)
        if len(terms) != len(fit.terms) or len(terms) > PIECEWISE_SETTINGS.short_size:
            continue
        for rewritten in problem.fit([terms])[0]:
            is_same = math.isclose(rewritten.loss, fit.loss, rel_tol=1e-7, abs_tol=problem.round_off * problem.rows)
            adds_intercept = rewritten.has_constant and not fit.has_constant
            if is_same and not adds_intercept:
                fit = rewritten
    return fit


def _fit_free_kinks(problem: Problem, fit: Fit, tolerance: float, keeps_pairs: bool = False) -> Fit:
    """Return a fit with the breakpoints of its kinks as fitted parameters, as far as the rows determine them."""
    kinks = list_fixed_kinks(fit.terms)
    if keeps_pairs:
        pairs = find_kink_pairs(fit.terms)
        kinks = [kink for kink in kinks if (kink.column, kink.parameters[0]) not in pairs]
    if not kinks:
        return fit
    start = _free_kinks(fit, _find_identifiable_kinks(problem, _free_kinks(fit, kinks)))
    if not start.fitted_atoms:
        return fit

    # A kink that moves may run into a gap, or make a term for one row. The kinks are then freed where they stand.
    moved = _run_solver(problem, start, tolerance, steps=None)
    if moved is not None:
        leverage_before = _compute_max_leverage(problem, fit)
        limit = max(PIECEWISE_SETTINGS.max_leverage, PIECEWISE_SETTINGS.max_leverage_growth * leverage_before)
        if _compute_max_leverage(problem, moved) < limit:
            return moved
    unmoved = _run_solver(problem, start, tolerance, steps=0)
    return fit if unmoved is None else unmoved


def _run_solver(problem: Problem, start: Equation, tolerance: float, steps: int | None) -> Fit | None:
    result: Fit | None = nonlinear.run_fits(problem, [nonlinear.descend(problem, start, tolerance, steps=steps)])[0]
    return result


def _free_kinks(fit: Fit, kinks: list[Atom]) -> Equation:
    """Return a fit's equation with the breakpoints of some kinks as parameters."""
    replacements = {kink: free_break(kink) for kink in kinks}
    return replace(fit.equation, terms=tuple(replace_atoms(term, replacements) for term in fit.terms))


def _find_identifiable_kinks(problem: Problem, equation: Equation) -> list[Atom]:
    """Return, with fixed breakpoints, the free kinks whose derivatives do not depend on earlier parameters'."""
    jacobian = problem.sample.whiten(Linearization(problem.sample, equation).compute_jacobian())
    count = len(jacobian)
    pivots = np.abs(np.diag(linear.factor_columns(jacobian)))
    pivots = np.pad(pivots, (0, count))[:count]  # there may be fewer rows than parameters
    independent_shares = pivots / linear.compute_norms(jacobian.T)
    return [
        fix_break(kink) for kink, indices in equation.fitted_atoms.items() if independent_shares[indices.start] > 1e-6
    ]


def _compute_max_leverage(problem: Problem, fit: Fit) -> float:
    """Return the highest leverage of a row, with the breakpoints held where they are."""
    design = Linearization(problem.sample, fit.equation).compute_jacobian()[: fit.equation.coefficient_slice.stop]
    basis = compute_orthonormal_basis(problem.sample.whiten(design))
    return float((np.square(basis).sum(axis=1) / problem.sample.block.weights).max())


# The final equation


def fit_breakpoints(problem: Problem, fit: Fit) -> Fit:
    """Return a fit with the breakpoints of its kinks as fitted parameters, as far as the rows determine them.

    The breakpoint of a kink pair is fitted too, but stays fixed in the structure.
    """
    if not list_breakpoints(fit.terms) or fit.free_indices is not None:
        return fit
    fit = _prefer_rising_kinks(problem, fit)
    fit = _round_kink_pairs(problem, fit_kink_pairs(problem, fit, FINAL_TOLERANCE))
    return _fit_free_kinks(problem, fit, FINAL_TOLERANCE, keeps_pairs=True)


def compute_breakpoint_errors(problem: Problem, equation: Equation, variance: float) -> dict[Breakpoint, float]:
    """Return the standard error of each breakpoint that is fixed in the structure.

    A step has its profile. A kink that could not be freed is taken to be anywhere between the two nearest rows.
    """
    profiles = _compute_step_profiles(problem, equation)
    errors = {}
    for column, position in list_breakpoints(equation.terms, is_fixed_break):
        profile = profiles.get((column, position))
        if profile is None:
            x = problem.gathered_columns.block.inputs[column]
            below = x[x <= position].max(initial=x.min())
            above = x[x > position].min(initial=x.max())
            profile = StepProfile(np.array([below, above]), np.zeros(1))
        errors[column, position] = (
            profile.compute_standard_error(position, variance) if np.ptp(profile.values) else math.nan
        )
    return errors
