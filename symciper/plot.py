"""Plots of a result or a model. They need the "plot" extra.

Each function draws on the Axes given as ``ax``, or else on a new pyplot figure, and returns the Axes.
`effects` takes and returns one for each column, `dynamics` one for each state, and `pde` three for each equation.
"""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from symciper.algebra.lattice import Lattice
from symciper.dynamics import run_picture
from symciper.dynamics.system import System, unwrap_system
from symciper.dynamics.time_series import read_runs_of_system
from symciper.errors import InputError, format_items
from symciper.export.pictures import (
    canvas,
    complete_lattice_picture,
    lattice_file,
    plots,
    rival_curves,
    search_map,
    tree_picture,
)
from symciper.export.pictures.contour import Section
from symciper.export.pictures.contour import draw as draw_contour
from symciper.export.pictures.effects import draw as draw_effect
from symciper.export.pictures.plot_data import PlotData
from symciper.export.pictures.search_trace import SearchTrace
from symciper.fields import picture as field_picture
from symciper.fields.system import PDESystem, unwrap_pde
from symciper.lags import picture as simulation_picture
from symciper.lags.simulation import can_simulate
from symciper.request.options import Options
from symciper.results.public.model import Model, unwrap_model
from symciper.results.public.result import Result, unwrap_result

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

__all__ = ["contour", "dynamics", "effect", "effects", "fit", "front", "lattice", "pde", "residuals", "tree"]


def fit(
    source: Result | Model,
    X: Any = None,
    y: Any = None,
    *,
    ax: Axes | None = None,
    rivals: bool = False,
    **options: Any,
) -> Axes:
    """Plot an equation against the data.

    An equation in one numeric column is a curve through the rows, with its 95% band: that of a new
    measurement, or with error bars that of the curve itself. With categories too, each of up to twelve groups has
    its own curve, and groups with values of their own have a band too. Any other is shown as measured against
    predicted. A result's outliers are marked, and so are censored values. The rows of a yes-or-no target are shown as
    shares in bins, with bars of two standard errors. An equation with lags runs freely beside the first 2,000 rows.

    Parameters
    ----------
    source : Result or Model
        A result stands for its best model, and brings the rows that it was found on.
    X, y
        Rows to show, as for `discover`: a model needs them. By default ``y`` is the column named as before.
        Of more than 5,000 rows a sample is shown, and the plot says so.
    ax : matplotlib.axes.Axes, optional
        Where to draw.
    rivals : bool
        Whether to draw a result's rivals too, and to go on beyond the rows, where the curves part. The equation has
        to be in one numeric column. Rivals that use other columns are only counted.
    **options
        ``sample_weight``, ``sigma`` and ``missing`` for those rows, as for `discover`.
    """
    scene = _build_scene(source, X, y, options)
    if scene.record is not None and can_simulate(scene.model) and not rivals:
        if ax is None:
            ax = canvas.add_single_axes(_create_figure(), simulation_picture.FIGURE_SIZE)
        simulation_picture.draw_simulation(ax, scene)
        return ax
    if not rivals:
        ax = _ensure_axes(ax)
        plots.draw_fit(ax, scene)
        return ax

    if not isinstance(source, Result):
        raise InputError("Only the result of a search has rivals. Pass that, or leave out rivals=True.")
    index = plots.find_only_variable(scene)
    if index is None:
        raise InputError("Rivals are drawn only for an equation in one numeric column. Leave out rivals=True.")
    ax = _ensure_axes(ax)
    rival_curves.draw(ax, scene, index, unwrap_result(source).rivals)
    return ax


def residuals(source: Result | Model, X: Any = None, y: Any = None, *, ax: Axes | None = None, **options: Any) -> Axes:
    """Plot the residuals against the prediction, or against the equation's only column.

    The residuals are in units of the error bars if the rows have them, in per cent if the noise is relative, and in
    standard deviations for counts. The parameters are those of `fit`, without ``rivals``.
    """
    scene = _build_scene(source, X, y, options)
    ax = _ensure_axes(ax)
    plots.draw_residuals(ax, scene)
    return ax


def effect(
    source: Result | Model, column: str, X: Any = None, y: Any = None, *, ax: Axes | None = None, **options: Any
) -> Axes:
    """Plot an equation along one column, with the others at their medians or commonest levels.

    Each row is moved to those values and keeps its residual. If another column changes the effect by more
    than the RMSE, the equation is also drawn at that column's 10th and 90th percentiles, or its other levels.

    Parameters
    ----------
    column : str or Symbol
        A column that the equation uses.
    source, X, y, ax, **options
        As for `fit`.
    """
    scene = _build_scene(source, X, y, options)
    name = str(column)
    used_columns = {scene.columns[index].name: index for index in scene.used_columns}
    if name not in used_columns:
        if used_columns:
            advice = f"Choose from {format_items(used_columns)}."
        else:
            advice = "It is a constant, so there is no effect to plot."
        raise InputError(f"The equation does not use a column {name!r}. {advice}")
    ax = _ensure_axes(ax)
    draw_effect(ax, scene, used_columns[name])
    return ax


def effects(source: Result | Model, X: Any = None, y: Any = None, *, ax: Any = None, **options: Any) -> list[Axes]:
    """Plot the `effect` of each column that an equation uses.

    Parameters
    ----------
    ax : list of matplotlib.axes.Axes, optional
        Where to draw: one for each of those columns.
    source, X, y, **options
        As for `fit`.
    """
    scene = _build_scene(source, X, y, options)
    count = len(scene.used_columns)
    if count == 0:
        raise InputError("The equation is a constant, so there is no effect to plot.")
    axes = canvas.add_panels(_create_figure(), count) if ax is None else list(np.ravel(ax))
    if len(axes) != count:
        raise InputError(f"ax must list {count} Axes, one for each column that the equation uses, but has {len(axes)}.")
    for panel, index in zip(axes, scene.used_columns, strict=True):
        draw_effect(panel, scene, index)
    return axes


def contour(
    source: Result | Model,
    X: Any = None,
    y: Any = None,
    *,
    columns: Sequence[Any] | None = None,
    fixed: Mapping[Any, Any] | None = None,
    optimum: str | None = None,
    ax: Axes | None = None,
    **options: Any,
) -> Axes:
    """Plot an equation's contours over two numeric columns, with the rows as dots.

    Parameters
    ----------
    columns : pair of str, optional
        The columns along x and y. By default they are the two that the prediction depends on most.
    fixed : dict, optional
        Values at which to hold other columns. The rest are at their medians or commonest levels.
    optimum : {"max", "min"}, optional
        Mark that `Model.optimum`, and hold the rest at its settings instead.
    source, X, y, ax, **options
        As for `fit`.
    """
    scene = _build_scene(source, X, y, options)
    section = Section(scene, columns, fixed, optimum)
    ax = _ensure_axes(ax)
    draw_contour(ax, scene, section)
    return ax


def front(found: Result, *, ax: Axes | None = None) -> Axes:
    """Plot the error of the best equation of each size, with the chosen one marked."""
    if not isinstance(found, Result):
        raise InputError(f"Only the result of a search has a front. Pass that, not a {type(found).__name__}.")
    ax = _ensure_axes(ax)
    plots.draw_front(ax, unwrap_result(found))
    return ax


def lattice(source: Result | Lattice, *, ax: Axes | None = None) -> Axes:
    """Plot a search's lattice, or a complete one.

    A new figure holds the whole picture that `symciper.draw_lattice` writes. Axes of your own get a
    search's map without the tables under it, and its steps are labelled in place, where there is room.
    """
    trail = _build_trail(source)
    if ax is None:
        return lattice_file.draw_figure(trail, _create_figure())
    if trail.steps:
        search_map.draw_standalone(ax, trail)
    else:
        complete_lattice_picture.draw(ax, trail.lattice)
    return ax


def tree(source: Result | Model, *, ax: Axes | None = None) -> Axes:
    """Draw a tree from left to right, with a test on each branch and an equation at each leaf.

    A new figure takes the size that the tree needs.
    """
    model = _get_model(source)
    if len(model.rules) < 2:
        raise InputError('This model has no splits to draw. Trees come from language="tree", where a split pays.')
    if ax is None:
        return tree_picture.draw_figure(unwrap_model(model), _create_figure())
    tree_picture.draw(ax, unwrap_model(model))
    return ax


def dynamics(
    system: System, states: Any = None, t: Any = None, *, controls: Any = None, run: int = 0, ax: Any = None
) -> list[Axes]:
    """Plot each state's samples beside a simulation that starts with them.

    Only its start is fitted to the samples, so errors add up: in a chaotic system even the true equations
    part from them.

    Parameters
    ----------
    system : System
        It brings the runs that it was found on, unless it was loaded from a file.
    states, t, controls
        Other runs, as for `discover_dynamics`. By default the time and the controls are the columns named as before.
    run : int
        Which of several runs to show, counted from 0.
    ax : list of matplotlib.axes.Axes, optional
        Where to draw: one for each state.
    """
    if not isinstance(system, System):
        raise InputError(f"Pass the result of discover_dynamics, not a {type(system).__name__}.")
    fitted = unwrap_system(system)
    if states is not None:
        runs = read_runs_of_system(fitted.variables, states, t, controls)
    elif fitted.runs and t is None and controls is None:
        runs = fitted.runs
    else:
        raise InputError("Pass the samples to plot as states and t. A system that was loaded keeps none.")
    if not isinstance(run, int) or not 0 <= run < len(runs):
        raise InputError(f"run must be a whole number from 0 to {len(runs) - 1}, not {run!r}.")
    count = len(system.models)
    if ax is None:
        ax = run_picture.create_panels(_create_figure(), count)
    axes = list(np.ravel(ax))
    if len(axes) != count:
        raise InputError(f"ax must list {count} Axes, one for each state, but has {len(axes)}.")
    run_picture.draw_run(axes, fitted, runs[run])
    return axes


def pde(system: PDESystem, *, ax: Any = None) -> list[Axes]:
    """Plot each field, its smoothed derivative in time, and what the equation leaves of that derivative.

    With several axes of space, the pictures show the first two, at the middle of the others and of the time.

    Parameters
    ----------
    system : PDESystem
        The result of `discover_pde`. One that was loaded from a file has no fields to draw.
    ax : list of matplotlib.axes.Axes, optional
        Where to draw: three for each equation.
    """
    if not isinstance(system, PDESystem):
        raise InputError(f"Pass the result of discover_pde, not a {type(system).__name__}.")
    fitted = unwrap_pde(system)
    if not fitted.sections:
        raise InputError("A system that was loaded keeps no fields to draw. Pass the result of discover_pde.")
    if ax is None:
        ax = field_picture.create_panels(_create_figure(), len(fitted.models))
    axes = list(np.ravel(ax))
    count = field_picture.PANELS * len(fitted.models)
    if len(axes) != count:
        raise InputError(f"ax must list {count} Axes, three for each equation, but has {len(axes)}.")
    field_picture.draw_system(axes, fitted)
    return axes


def draw_lattice(source: Result | Lattice, path: str | os.PathLike[str]) -> None:
    """Write a picture of a lattice, or the whole graph.

    A search's picture shows every structure by its length and bits, what each step of the derivation
    changed, and what came close. A complete lattice's shows its same-degree groups and their counts.

    Parameters
    ----------
    source : Result or Lattice
        The result of a search, its lattice, or `Lattice.complete`.
    path : str or path
        Its suffix gives the format: ``.svg``, ``.png`` or ``.pdf``, which need the "plot" extra, or ``.graphml``.

    Raises
    ------
    InputError
        If the suffix is another, or a complete lattice has too many groups to draw.
    """
    lattice_file.write_lattice(_build_trail(source), path)


def _build_trail(source: Result | Lattice) -> SearchTrace:
    return SearchTrace.from_source(unwrap_result(source) if isinstance(source, Result) else source)


def _create_figure() -> Figure:
    figure: Figure = canvas.import_matplotlib("pyplot").figure()
    return figure


def _ensure_axes(ax: Axes | None) -> Axes:
    """Return the given Axes, or else those of a new figure."""
    if ax is None:
        return canvas.add_single_axes(_create_figure())
    return ax


def _get_model(source: Result | Model) -> Model:
    """Return a model itself, or the best model of a result."""
    model = source.best if isinstance(source, Result) else source
    if not isinstance(model, Model):
        raise InputError(f"Pass the result of a search or a Model, not a {type(source).__name__}.")
    return model


def _build_scene(source: Result | Model, X: Any, y: Any, options: Mapping[str, Any]) -> PlotData:
    """Return the model with the rows to show: those that were passed, or else the ones that a result keeps."""
    model = _get_model(source)
    if X is None and isinstance(source, Result) and y is None and not options:
        return PlotData.from_outcome(unwrap_result(source))
    if X is None:
        raise InputError("Pass the rows to plot as X and y. A model keeps none, and a result's own take no options.")
    fitted = unwrap_model(model)
    if fitted.equation.notation.lags:
        checked = Options.from_keywords(options, ("sample_weight", "sigma", "missing"))
        return simulation_picture.read_plot_data(fitted, X, y, checked)
    return PlotData.from_table(fitted, X, y, options)
