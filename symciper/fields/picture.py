"""The picture of an equation: its field, that field's rate, and what the equation leaves of the rate."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from symciper.arrays import Floats
from symciper.export.formats.text import make_printable
from symciper.export.pictures import canvas
from symciper.fields.fitted_pde import FittedPDE, Section
from symciper.fields.grid import Grid
from symciper.fields.selection import Selection

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MAX_PIXELS = 400  # along each side
PANELS = 3  # for each equation


def build_section(grid: Grid, state: str, selection: Selection) -> Section:
    """Cut a plane through the middle of the grid. It spans the time and x, or else the first two axes of space."""
    shown = (0, 1) if len(grid.axes) == 2 else (1, 2)
    cuts: list[Any] = []
    places = []
    axes = []
    for index, axis in enumerate(grid.axes):
        if index in shown:
            stride = math.ceil(axis.size / MAX_PIXELS)
            cuts.append(slice(None, None, stride))
            axes.append(axis._replace(step=axis.step * stride, size=math.ceil(axis.size / stride)))
        else:
            cuts.append(axis.size // 2)
            places.append(f"{axis.name} = {axis.start + axis.step * (axis.size // 2):.4g}")

    form, fit = selection.regression.form, selection.best

    def synthesize(integrals: Floats) -> Floats:
        """The test functions are orthonormal, so their sum, weighted by the integrals, is the smooth part."""
        values = integrals.reshape(form.mode_counts)
        for basis, cut in zip(form.bases, cuts, strict=True):
            values = np.tensordot(values, basis.weights[0][:, cut], (0, 0))
        return values * math.sqrt(grid.fields[state].size)

    rates = form.values[selection.choices.target]
    return Section(
        axes=(axes[0], axes[1]),
        place=", ".join(places),
        field=grid.fields[state][tuple(cuts)].astype(float),
        rate=synthesize(rates),
        residual=synthesize(rates - fit.coefficients @ form.values[list(fit.columns)]),
    )


def create_panels(figure: Figure, equation_count: int) -> list[Axes]:
    """Size a figure for a row of Axes for each equation, and create them."""
    figure.set_size_inches(3.6 * PANELS, 2.9 * equation_count)
    figure.set_layout_engine("constrained")
    return list(figure.subplots(equation_count, PANELS, squeeze=False).ravel())


def draw_system(axes: Sequence[Axes], system: FittedPDE) -> None:
    """Draw each equation on three Axes. The rate and its residual share their colours."""
    for index, ((state, model), section) in enumerate(zip(system.models.items(), system.sections, strict=True)):
        field_ax, rate_ax, residual_ax = axes[PANELS * index : PANELS * (index + 1)]
        limit = float(np.abs(section.rate).max()) or 1.0
        colours = {"cmap": "RdBu_r", "vmin": -limit, "vmax": limit}
        field_title = f"{state} at {section.place}" if section.place else state
        _draw_image(field_ax, section, section.field, field_title, cmap="viridis")
        _draw_image(rate_ax, section, section.rate, f"{model.target}, smoothed", **colours)
        _draw_image(residual_ax, section, section.residual, f"{model.target} minus the equation", **colours)


def _draw_image(ax: Axes, section: Section, values: Floats, title: str, **colours: Any) -> None:
    across, up = section.axes
    left, right, bottom, top = (
        axis.start + axis.step * position for axis in (across, up) for position in (-0.5, axis.size - 0.5)
    )
    image = ax.imshow(values.T, origin="lower", aspect="auto", extent=(left, right, bottom, top), **colours)
    ax.figure.colorbar(image, ax=ax)
    canvas.label_axes(ax, across.name, up.name)
    ax.set_title(make_printable(title), size="medium", **canvas.LITERAL_TEXT)
