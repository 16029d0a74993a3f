"""`discover_pde`, which runs the stages that the package's docstring describes."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from symciper.fields.fitted_pde import FittedPDE
from symciper.fields.grid import MIN_POINTS, Grid, read_grid, thin_times
from symciper.fields.library import Candidate, Variables, build_library, compute_naming_bits
from symciper.fields.models import build_model
from symciper.fields.options import TermRules, list_orders, list_states, read_term_rules
from symciper.fields.picture import build_section
from symciper.fields.selection import Choices, Selection, select_terms
from symciper.fields.settings import FIELD_SETTINGS
from symciper.fields.system import PDESystem
from symciper.fields.verdict import decide_verdict
from symciper.fields.weak_form import integrate


class _Attempt(NamedTuple):
    """The equations that were found on one grid, by field."""

    grid: Grid
    noise: dict[str, float]
    order: int
    selections: dict[str, Selection]


def discover_pde(
    fields: Any,
    t: Any = None,
    x: Any = None,
    y: Any = None,
    z: Any = None,
    *,
    controls: Any = None,
    order: int | None = None,
    require: Any = None,
    forbid: Any = None,
    intercept: Any = "auto",
) -> PDESystem:
    """Find the shortest partial differential equation for each of some fields on a regular grid.

    The terms are the fields' derivatives up to the fourth, products of the fields, and products of the fields with
    first and second derivatives. There is no library, threshold or smoothing to choose.

    Parameters
    ----------
    fields : dict of arrays, array, or xarray Dataset or DataArray
        The values of up to six fields, with the time as the first axis and then one to three axes of space. A lone
        array is named ``u``.
    t, x, y, z : array or number
        The evenly spaced coordinates along each axis, or their step. An xarray object brings its own, in any order.
        If its time is not called "t" or "time", name that dimension as ``t``.
    controls : list of str, optional
        Fields that get no equation, such as a measured velocity or source.
    order : {1, 2}, optional
        Whether the equations give ``u_t`` or ``u_tt``. By default the fields decide.
    require, forbid : formula, or dict of formulas by field, optional
        Terms that must, and must not, be in the equations, such as ``"u*u_x + u_xx"``. A required term may be one that
        is not searched, such as ``sin(u)``.
    intercept : "auto", True or False, or dict of these by field
        Whether there is a constant term.

    Returns
    -------
    PDESystem

    Raises
    ------
    InputError
        If the axes do not match the arrays or are uneven, a value is not finite, or an option cannot be used.

    Examples
    --------
    >>> import numpy as np
    >>> t, x = np.linspace(1, 3, 50), np.linspace(-8, 8, 100)
    >>> u = np.exp(-(x**2) / (2 * t[:, None])) / np.sqrt(t[:, None])
    >>> print(discover_pde({"u": u}, t, x).models["u"])
    u_t = 0.5*u_xx
    """
    grid = read_grid(fields, {"t": t, "x": x, "y": y, "z": z})
    variables = Variables(list(grid.fields), [axis.name for axis in grid.axes])
    states = list_states(variables.fields, controls)
    rules = read_term_rules(variables, states, require=require, forbid=forbid, intercept=intercept)
    orders = list_orders(order, variables, rules)

    library = build_library(variables, [term for own in rules.values() for term in own.require])
    naming_bits = compute_naming_bits(variables, library)
    library += [variables.build_rate(state, 2) for state in states]  # these are never terms, and so have no bits
    choices = {
        tried: {state: _list_choices(variables, library, naming_bits, state, tried, rules[state]) for state in states}
        for tried in orders
    }

    def search(grid: Grid) -> _Attempt:
        form = integrate(grid, variables, library)
        by_order = {tried: {state: select_terms(form, choices[tried][state]) for state in states} for tried in orders}
        best_order = _choose_order(by_order)
        return _Attempt(grid, form.noise, best_order, by_order[best_order])

    grid, noise, best_order, selections = _search_with_strides(search, grid)

    by_rate = {variables.format_rate(state, best_order): selection for state, selection in selections.items()}
    verdict, reason = decide_verdict(variables, library, by_rate)
    fitted = FittedPDE(
        fields=variables.fields,
        axes=variables.axes,
        order=best_order,
        models={state: build_model(grid, variables, library, selections[state]) for state in states},
        noise=noise,
        verdict=verdict,
        reason=reason,
        notes=grid.notes,
        sections=tuple(build_section(grid, state, selections[state]) for state in states),
    )
    return PDESystem(fitted)


def _search_with_strides(search: Callable[[Grid], _Attempt], grid: Grid) -> _Attempt:
    """Search all times and, if more than noise is left, only every few.

    Noise that lingers from one time to the next looks like a misfit, but is independent between times further apart. A
    true misfit stays. So the fewer times count only if they rule out a misfit as large as the first search saw.
    """
    first = search(grid)
    misfit = max(selection.misfit.low for selection in first.selections.values())
    for stride in FIELD_SETTINGS.time_strides:
        if misfit <= FIELD_SETTINGS.max_law_misfit or grid.axes[0].size < stride * MIN_POINTS:
            break
        thinned = search(thin_times(grid, stride))
        misfits = [selection.misfit for selection in thinned.selections.values()]
        if all(low <= FIELD_SETTINGS.max_law_misfit and high < misfit for low, high in misfits):
            return thinned
    return first


def _list_choices(
    variables: Variables,
    library: Sequence[Candidate],
    naming_bits: Sequence[float],
    state: str,
    order: int,
    rules: TermRules,
) -> Choices:
    """Return the candidates that one equation may have, and those that it must."""
    bits = {}
    required = []
    for column, own_bits in enumerate(naming_bits):
        terms = list(library[column].expansion)
        is_forbidden = any(term in rules.forbid for term in terms)
        if is_forbidden or (order == 1 and variables.has_rate(terms[0])):
            continue
        bits[column] = own_bits
        if len(terms) == 1 and terms[0] in rules.require:
            required.append(column)
    return Choices(library.index(variables.build_rate(state, order)), bits, tuple(required))


def _choose_order(by_order: Mapping[int, Mapping[str, Selection]]) -> int:
    """Return the order whose equations are short and miss little of their rates.

    Bits do not compare here, since the two orders explain different quantities. Every equation of the first order
    implies one of the second, whose rate is noisier. So the first stands if it leaves only noise and is better tested.
    """
    if len(by_order) == 1:
        return next(iter(by_order))
    if not any(selection.best.columns for selection in by_order[2].values()):
        return 1
    settings = FIELD_SETTINGS
    costs = {}
    bounds = {}
    for order, selections in by_order.items():
        misfits = [max(selection.misfit.high, settings.max_law_misfit) for selection in selections.values()]
        term_count = sum(len(selection.best.columns) for selection in selections.values())
        costs[order] = term_count + settings.terms_per_halving * sum(map(math.log2, misfits))
        bounds[order] = max(misfits)

    first_fails = any(selection.misfit.low > settings.max_law_misfit for selection in by_order[1].values())
    second_is_tested = bounds[2] <= bounds[1] or (first_fails and bounds[2] < 1)
    return 2 if costs[2] < costs[1] and second_is_tested else 1
