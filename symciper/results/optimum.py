"""The settings at which an equation is highest or lowest, within the box of the data.

Random walks from all over the box find the best hill. Each level of each category is then tried in turn, and L-BFGS-B
gives the last digits.
"""

import datetime
import textwrap
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from symciper.algebra.notation import Column
from symciper.algebra.pieces import list_breakpoints
from symciper.arrays import Floats
from symciper.data.frame import as_frame
from symciper.data.layout import read_new_inputs
from symciper.errors import InputError, suggest_name
from symciper.fitting.box import Box
from symciper.fitting.linearization import evaluate
from symciper.fitting.settings import FITTING_SETTINGS
from symciper.results.estimates import warn_if_not_converged
from symciper.results.fitted_model import FittedModel
from symciper.results.groups import list_groupings, project_jacobian
from symciper.results.settings import RESULTS_SETTINGS

LAGS_HAVE_NO_OPTIMUM = (
    "An equation with lags has no best settings, since earlier values cannot be set freely. "
    "Simulate the plans that you want to compare."
)
GOALS = {"max": -1.0, "min": 1.0}  # the sign that turns each goal into a minimisation
_LINE_WIDTH = 100

Cost = Callable[[Floats], Floats]


@dataclass(frozen=True, repr=False)
class Optimum:
    """The best settings that an equation knows of. Print it for a sentence.

    Attributes
    ----------
    goal : {"max", "min"}
        What was asked for.
    target : str
        The name of the target.
    at : dict
        The value of each column that the equation uses. `Model.predict` and `Model.predict_interval` take it as a row.
    value, standard_error : float
        The prediction there, and its standard error.
    edges : dict
        "low" or "high", for each column whose best value is that end of its range in the data.
    notes : tuple of str
        Why the settings may not be the best in practice.
    """

    goal: str
    target: str
    at: dict[str, Any]
    value: float
    standard_error: float
    edges: dict[str, str]
    notes: tuple[str, ...]

    def __repr__(self) -> str:
        word = "highest" if self.goal == "max" else "lowest"
        error = f", with a standard error of {self.standard_error:.2g}" if self.standard_error > 0 else ""
        lines = [f"The {word} {self.target!r} is {self.value:.5g}{error}, at"]
        for name, value in self.at.items():
            shown = f"{value:.5g}" if isinstance(value, float) else str(value)
            if isinstance(value, datetime.datetime):
                shown = value.isoformat(" ", "seconds")
            edge = f"  (the {self.edges[name]} end of its range)" if name in self.edges else ""
            lines.append("".join(char if char.isprintable() else "?" for char in f"  {name} = {shown}{edge}"))
        lines += [textwrap.fill(f"Note: {note}", _LINE_WIDTH, subsequent_indent=" " * 6) for note in self.notes]
        return "\n".join(lines)


def find_optimum(model: FittedModel, goal: str, fixed: Mapping[Any, Any] | None) -> Optimum:
    """Return the best settings, with their prediction and what casts doubt on them. See `Model.optimum`."""
    held = read_held_values(model, fixed)
    point = find_best_point(model, goal, held)
    warn_if_not_converged(model)
    statistics = model.statistics
    columns = model.equation.notation.columns
    used = model.training_columns.used
    labels = [groups.column for groups in list_groupings(model.equation)]
    edges = {}
    for index in (index for index in used if index not in labels):
        if index not in held and not columns[index].levels and statistics.low[index] < statistics.high[index]:
            for name, ends in (("low", statistics.low), ("high", statistics.high)):
                if point[index] == ends[index]:
                    edges[columns[index].name] = name

    linearization = evaluate(model.equation, point[:, None])
    value = float(linearization.value[0])
    with np.errstate(all="ignore"):
        standard_error = np.hypot.reduce(
            project_jacobian(model, linearization.compute_jacobian(), linearization.inputs), initial=0
        )
    return Optimum(
        goal=goal,
        target=model.target,
        at={columns[index].name: _decode_value(columns[index], point[index]) for index in used},
        value=value,
        standard_error=float(standard_error[0]),
        edges=edges,
        notes=_write_notes(model, value, is_on_edge=bool(edges)),
    )


def read_held_values(model: FittedModel, fixed: Mapping[Any, Any] | None) -> dict[int, float]:
    """Return the value at which the user holds each of some columns, by the column's index."""
    if fixed is None:
        return {}
    if not isinstance(fixed, Mapping) or any(np.ndim(value) for value in fixed.values()):
        raise InputError(f"fixed must be a dict with one value for each column to hold, not {fixed!r}.")
    names = [column.name for column in model.equation.notation.columns]
    values = {str(name): [value] for name, value in fixed.items()}
    for name in values:
        if name not in names:
            raise InputError(f"There is no input {name!r} to hold. {suggest_name(name, names)}")
    if not values:
        return {}
    indices = [names.index(name) for name in values]
    inputs = read_new_inputs(as_frame(values), model.training_columns._replace(used=indices))
    return {index: float(inputs[index, 0]) for index in indices}


@np.errstate(all="ignore")
def find_best_point(model: FittedModel, goal: str, held: Mapping[int, float]) -> Floats:
    """Return the inputs at which an equation is best. Those that it does not use are at their low ends."""
    if not isinstance(goal, str) or goal not in GOALS:
        raise InputError(f'The goal of an optimum must be "max" or "min", not {goal!r}.')
    equation = model.equation
    if equation.notation.lags:
        raise InputError(LAGS_HAVE_NO_OPTIMUM)
    used = list(model.training_columns.used)
    if not used:
        raise InputError("The equation is a constant, so no settings are better than any others.")
    low = model.statistics.low[:-1].copy()
    high = model.statistics.high[:-1].copy()
    for index, value in held.items():
        low[index] = high[index] = value

    # Numbers that are labels are searched by their positions, as the levels of a category are.
    labels = {groups.column: np.array(groups.keys) for groups in list_groupings(equation) if groups.column not in held}
    for index, keys in labels.items():
        low[index], high[index] = 0, len(keys) - 1

    def build_inputs(points: Floats) -> Floats:
        inputs = np.repeat(low[:, None], points.shape[1], axis=1)
        inputs[used] = points
        for index, keys in labels.items():
            inputs[index] = keys[inputs[index].astype(int)]
        return inputs

    def compute_costs(points: Floats) -> Floats:
        costs = GOALS[goal] * evaluate(equation, build_inputs(points)).value
        return np.where(np.isfinite(costs), costs, np.inf)

    is_categorical = np.array(
        [equation.notation.columns[index].levels is not None or index in labels for index in used]
    )
    box = Box(low[used], high[used], is_categorical)
    breaks = [(used.index(column), value) for column, value in list_breakpoints(equation.terms)]
    probes = box.sample_points(FITTING_SETTINGS.box_walks * RESULTS_SETTINGS.optimum_probes_per_walk, breaks)
    ends, costs = box.find_minima(compute_costs, probes, starts=probes[:, :0])
    if not np.isfinite(costs.min()):
        raise InputError("The equation is undefined at all the settings that were tried. Hold other values.")

    leaders = ends[:, np.argsort(costs, kind="stable")[: RESULTS_SETTINGS.optimum_leaders]]
    refined = np.column_stack([_refine(compute_costs, box, leader) for leader in leaders.T])
    return build_inputs(refined)[:, compute_costs(refined).argmin()]


def _refine(compute_costs: Cost, box: Box, point: Floats) -> Floats:
    """Alternate between the numeric inputs and the levels and ends of each input, until those change no more."""
    for _ in range(RESULTS_SETTINGS.optimum_rounds):
        descended = _descend(compute_costs, box, point)
        point = descended
        for index in range(len(point)):
            ends = np.array([box.low[index], box.high[index]])
            options = np.arange(ends[0], ends[1] + 1) if box.is_categorical[index] else ends
            trials = np.repeat(point[:, None], 1 + len(options), axis=1)
            trials[index, 1:] = options
            point = trials[:, compute_costs(trials).argmin()]
        if np.array_equal(point, descended):
            break
    return point


def _descend(compute_costs: Cost, box: Box, start: Floats) -> Floats:
    """Move the numeric inputs downhill. The variables are shares of their ranges."""
    from scipy.optimize import minimize

    is_free = ~box.is_categorical & (box.low < box.high)
    if not is_free.any():
        return start
    low, high = box.low[is_free, None], box.high[is_free, None]

    def place(shares: Floats) -> Floats:
        points = np.repeat(start[:, None], shares.shape[1], axis=1)
        points[is_free] = low * (1 - shares) + high * shares  # exact at both ends
        return points

    first_shares = (start[is_free, None] - low) / (high - low)
    first_cost = compute_costs(start[:, None])[0]
    # The solver's tolerances are absolute, so the cost is measured in its variation near the start.
    unit = float(np.ptp(compute_costs(place(np.clip(first_shares + 0.01 * np.array([-1, 0, 1]), 0, 1)))))
    if not 0 < unit < np.inf:
        unit = 1.0

    def compute_cost(shares: Floats) -> float:
        return float(compute_costs(place(shares[:, None]))[0] - first_cost) / unit

    bounds = [(0, 1)] * len(low)
    result = minimize(compute_cost, first_shares[:, 0], jac="3-point", bounds=bounds, options={"ftol": 1e-15})
    end = place(result.x[:, None])
    return end[:, 0] if compute_costs(end)[0] < first_cost else start


def _decode_value(column: Column, value: float) -> Any:
    """Return an input as the user would write it: a level, a date or a number."""
    if column.levels:
        return column.levels[int(value)]
    if column.epoch:
        return column.epoch.origin + datetime.timedelta(**{column.epoch.unit: float(value)})
    return float(value)


def _write_notes(model: FittedModel, value: float, is_on_edge: bool) -> tuple[str, ...]:
    notes = []
    if is_on_edge:
        notes.append("These settings lie on the edge of the data, so better ones may lie beyond it.")
    low, high = model.statistics.low[-1], model.statistics.high[-1]
    if max(low - value, value - high) > RESULTS_SETTINGS.optimum_overshoot * (high - low):
        notes.append(
            f"No row comes near this value: they run from {low:.4g} to {high:.4g}. The settings may lie far from all "
            "rows, or at a pole of the equation. Confirm them by a measurement."
        )
    return tuple(notes)
