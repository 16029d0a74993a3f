"""What the user should know before trusting the fit of a formula."""

from collections.abc import Iterator

import numpy as np

from symciper.algebra.shapes.shape import NUMBERS
from symciper.algebra.switches import Step
from symciper.algebra.terms import Atom, columns_in
from symciper.arrays import Array, Floats
from symciper.diagnostics.patterns import has_pattern
from symciper.errors import listing
from symciper.fitting.identifiability import Identifiability
from symciper.fitting.linearization import Linearization
from symciper.fitting.model_class import Fit
from symciper.fitting.problem import Problem
from symciper.notes import Note, Topic
from symciper.results.fitted_model import NamedParameter


def doubts(fit: Fit, named: tuple[NamedParameter, ...], problem: Problem, converged: bool) -> Iterator[Note]:
    (((atom, _),),), free = fit.terms, np.array(fit.free, dtype=int) - 1
    if not converged:
        yield Note(
            Topic.NUMBERS,
            "The fit did not converge, so these numbers are not its result. Give starts or bounds, simplify the "
            "formula, or subtract an origin from a column that is far from 0.",
        )
    yield from (_on_bound(named[i], atom.parameters[i]) for i in free.tolist() if atom.parameters[i] in named[i][1:])
    if len(free):
        identifiability, noise = Identifiability(fit.design), max(problem.rms_residual(fit), problem.round_off**0.5)
        idle = _without_effect(atom, free, identifiability.sizes, noise)
        tangled = identifiability.confounded(noise, 3 * np.abs(atom.parameters)[free])
        steps = idle & np.array([any(s.has(NUMBERS[i]) for s in atom.shape.template.atoms(Step)) for i in free])
        if names := [named[place].name for place in free[steps]]:
            text = (
                f"A step has no slope, so {listing(names)} stands in the best gap between rows, with no standard error."
            )
            yield Note(Topic.NUMBERS, f'{text} discover with language="piecewise" places a step, and gives one.')
        if names := [named[place].name for place in free[idle & ~steps]]:
            one = "has no effect on these rows, so its value means nothing. Fix it, or drop it."
            many = "have no effect on these rows, so their values mean nothing. Fix them, or drop them."
            yield Note(Topic.NUMBERS, f"{listing(names)} {many if names[1:] else one}")
        if names := [named[place].name for place in free[tangled]]:
            text = "apart: only a combination of them is fixed. Fix one, or merge them."
            yield Note(Topic.NUMBERS, f"These rows cannot tell {listing(names)} {text}")
    if len(free) and fit.loss > 1.001 * problem.constant_loss + problem.round_off * problem.rows:
        yield Note(Topic.NUMBERS, "The formula fits worse than a constant. Check it, its bounds and its starts.")
    elif converged and (names := _patterned(fit, problem)):
        yield Note(
            Topic.ERRORS,
            f"The errors follow a pattern along {listing(names)}, so the intervals are too narrow. The formula misses "
            "something, this is a local minimum, or the noise is correlated. Look at plot.residuals.",
        )


def _on_bound(parameter: NamedParameter, value: float) -> Note:
    side = "low" if value == parameter.low else "high"
    text = f"{parameter.name!r} sits on its {side} bound, {value:g}, so the intervals are only a guide."
    return Note(Topic.BOUNDS, f"{text} Widen the bound, or fix the parameter there.")


def _without_effect(atom: Atom, free: Array, sizes: Floats, noise: float) -> Array:
    """Mark the free numbers that change next to nothing if they move by their own size."""
    values = np.abs(atom.parameters)[free]
    faint = (sizes * values < 1e-6 * noise) & (values != 0) & ~np.isin(free, atom.shape.linear_among(free.tolist()))
    return np.asarray(faint | (sizes == 0))


def _patterned(fit: Fit, problem: Problem) -> list[str]:
    """Return the columns of numbers that the errors follow. Errors near round-off follow anything."""
    if fit.loss <= max(1e4 * problem.round_off * problem.rows, 1e-16 * problem.constant_loss):
        return []
    columns, inputs, used = problem.table.notation.columns, problem.sample.block.inputs, columns_in(fit.terms)
    errors, categories = (
        Linearization(problem.sample, fit.equation).weighted_residuals(),
        [i for i in used if columns[i].levels],
    )
    groups = np.unique(inputs[categories], axis=1, return_inverse=True)[1].ravel() if categories else 0 * errors
    return [
        columns[index].name
        for index in used
        if index not in categories and has_pattern(inputs[index], errors, groups, problem.table.rows)
    ]
