"""The notes that the user should read before trusting the fit of a formula."""

from collections.abc import Iterator

import numpy as np

from symciper.algebra.shapes.shape import PARAMETERS
from symciper.algebra.switches import Step
from symciper.algebra.terms import Atom, list_columns
from symciper.arrays import Array, Floats
from symciper.diagnostics.patterns import has_pattern
from symciper.errors import format_items
from symciper.fitting.censoring import impute_limits
from symciper.fitting.identifiability import Identifiability
from symciper.fitting.linearization import Linearization
from symciper.fitting.model_class import Fit
from symciper.fitting.problem import Problem
from symciper.formula.parameters import get_formula_atom
from symciper.notes import Note, Topic
from symciper.results.fitted_model import NamedParameter

NEGLIGIBLE_EFFECT = 1e-6  # of the noise's standard deviation
LOSS_TOLERANCE = 1.001  # the ratio up to which a loss counts as no worse than another


def diagnose_fit(fit: Fit, named: tuple[NamedParameter, ...], problem: Problem, converged: bool) -> Iterator[Note]:
    """Yield notes on convergence, active bounds, parameters that the rows do not determine, and lack of fit."""
    atom = get_formula_atom(fit.terms)
    # These are indices of the atom's parameters, which follow the coefficient.
    free = np.array(fit.free_indices, dtype=int) - 1

    if not converged:
        yield Note(
            Topic.NUMBERS,
            "The fit did not converge, so these numbers are not its result. Give starts or bounds, simplify the "
            "formula, or subtract an origin from a column that is far from 0.",
        )
    for index in free.tolist():
        if atom.parameters[index] in (named[index].low, named[index].high):
            yield _describe_active_bound(named[index], atom.parameters[index])
    if len(free):
        yield from _diagnose_identifiability(fit, named, problem, free)

    if len(free) and fit.loss > LOSS_TOLERANCE * problem.constant_loss + problem.round_off * problem.rows:
        yield Note(Topic.NUMBERS, "The formula fits worse than a constant. Check it, its bounds and its starts.")
    elif converged:
        names = _find_patterned_columns(fit, problem)
        if names:
            yield Note(
                Topic.ERRORS,
                f"The errors follow a pattern along {format_items(names)}, so the intervals are too narrow. The "
                "formula "
                "misses something, this is a local minimum, or the noise is correlated. Look at plot.residuals.",
            )


def _describe_active_bound(parameter: NamedParameter, value: float) -> Note:
    side = "low" if value == parameter.low else "high"
    text = f"{parameter.name!r} sits on its {side} bound, {value:g}, so the intervals are only a guide."
    return Note(Topic.BOUNDS, f"{text} Widen the bound, or fix the parameter there.")


def _diagnose_identifiability(
    fit: Fit, named: tuple[NamedParameter, ...], problem: Problem, free: Array
) -> Iterator[Note]:
    """Yield notes on the free parameters that have no slope, no effect, or only an effect in combination."""
    atom = get_formula_atom(fit.terms)
    identifiability = Identifiability(fit.design)
    sigma = max(problem.compute_rms_residual(fit), problem.round_off**0.5)
    has_no_effect = _mark_ineffective(atom, free, identifiability.column_norms, sigma)
    is_confounded = identifiability.find_confounded(sigma, 3 * np.abs(atom.parameters)[free])
    steps = atom.shape.template.atoms(Step)
    is_in_step = np.array([any(step.has(PARAMETERS[index]) for step in steps) for index in free])

    def list_names(mask: Array) -> list[str]:
        return [named[index].name for index in free[mask]]

    thresholds = list_names(has_no_effect & is_in_step)
    if thresholds:
        yield Note(
            Topic.NUMBERS,
            f"A step has no slope, so {format_items(thresholds)} stands in the best gap between rows, with no standard "
            'error. discover with language="piecewise" places a step, and gives one.',
        )

    ineffective = list_names(has_no_effect & ~is_in_step)
    if len(ineffective) == 1:
        text = "has no effect on these rows, so its value means nothing. Fix it, or drop it."
        yield Note(Topic.NUMBERS, f"{format_items(ineffective)} {text}")
    elif ineffective:
        text = "have no effect on these rows, so their values mean nothing. Fix them, or drop them."
        yield Note(Topic.NUMBERS, f"{format_items(ineffective)} {text}")

    confounded = list_names(is_confounded)
    if confounded:
        yield Note(
            Topic.NUMBERS,
            f"These rows cannot tell {format_items(confounded)} apart: only a combination of them is fixed. "
            "Fix one, or merge them.",
        )


def _mark_ineffective(atom: Atom, free: Array, derivative_norms: Floats, sigma: float) -> Array:
    """Mark the free parameters that change next to nothing if they move by their own magnitude.

    That test is unfair to a parameter that is 0 or linear, so such a parameter is marked only if its derivative is 0.
    """
    magnitudes = np.abs(atom.parameters)[free]
    is_linear = np.isin(free, atom.shape.choose_linear_parameters(free.tolist()))
    is_faint = (derivative_norms * magnitudes < NEGLIGIBLE_EFFECT * sigma) & (magnitudes != 0) & ~is_linear
    return np.asarray(is_faint | (derivative_norms == 0))


def _find_patterned_columns(fit: Fit, problem: Problem) -> list[str]:
    """Return the names of the numeric columns along which the residuals follow a pattern, within each group."""
    if fit.loss <= max(1e4 * problem.round_off * problem.rows, 1e-16 * problem.constant_loss):
        return []  # residuals near round-off can follow anything
    columns = problem.table.notation.columns
    linearization = Linearization(impute_limits(problem.sample, fit.equation), fit.equation)
    inputs = linearization.inputs
    residuals = linearization.compute_weighted_residuals()

    used = list_columns(fit.terms)
    categories = [index for index in used if columns[index].levels]
    numeric = [index for index in used if not columns[index].levels]
    if categories:
        _, groups = np.unique(inputs[categories], axis=1, return_inverse=True)
        groups = groups.ravel()
    else:
        groups = np.zeros(len(residuals), dtype=int)
    return [
        columns[index].name for index in numeric if has_pattern(inputs[index], residuals, groups, problem.table.rows)
    ]
