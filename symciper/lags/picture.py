"""The picture of a simulation beside its record."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from symciper.algebra.lagged_names import split_lag
from symciper.export.formats.tables import format_count
from symciper.export.pictures import canvas
from symciper.export.pictures.plot_data import PlotData
from symciper.lags.record import read_record_for
from symciper.lags.settings import LAG_SETTINGS
from symciper.lags.simulation import Simulator, compute_rmse, split_into_stretches
from symciper.lags.table import LaggedTable, translate_options
from symciper.request.options import Options
from symciper.request.request import read_user_table
from symciper.results.fitted_model import FittedModel

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FIGURE_SIZE = (9.0, 3.7)  # in inches


def read_plot_data(model: FittedModel, X: Any, y: Any, options: Options) -> PlotData:
    """Pair a model with the rows of a record that the user passes."""
    record = read_record_for(model, X, y, options)
    lagged = LaggedTable(record, record.find_rows())
    columns = model.training_columns
    table = read_user_table(lagged, lagged.target, translate_options(lagged, options), like=columns)
    first_rows = LaggedTable(record, lagged.rows[: LAG_SETTINGS.plotted_rows])
    return PlotData(
        model=model,
        rows=table.sample,
        total_rows=None if table.in_memory else table.rows,
        record=first_rows.build_block(columns.notation, [*columns.used]),
    )


def draw_simulation(ax: Axes, data: PlotData) -> None:
    """Draw the first of some rows, and the equation running freely. Both lines break where it starts afresh."""
    assert data.record is not None
    model = data.model
    rows = data.record[: LAG_SETTINGS.plotted_rows]
    total_rows = data.total_rows or len(data.rows)
    assert rows.row_indices is not None
    simulator = Simulator(model)
    simulated = simulator.simulate(rows)
    is_diverged = simulator.flag_diverged(simulated)

    starts = [stretch.start for stretch in split_into_stretches(rows)[1:]]
    lines = np.array([rows.row_indices, rows.target, np.where(is_diverged, np.nan, simulated)])
    x, measured, shown = np.insert(lines, starts, np.nan, axis=1)
    (record_line,) = ax.plot(x, measured, color=canvas.BLUE, linewidth=1.4, alpha=0.7)
    low, high = ax.get_ylim()
    (simulation_line,) = ax.plot(x, shown, color=canvas.RED, linewidth=0.9)
    if is_diverged.any():  # the record would be flattened
        ax.set_ylim(low - (high - low) / 2, high + (high - low) / 2)

    caption = format_count(len(rows), "row")
    if total_rows > len(rows):
        caption += f" of {total_rows:,}"
    caption += "; the simulation diverges" if is_diverged.any() else f"; RMSE {compute_rmse(rows, simulated):.4g}"
    target_name, _ = split_lag(model.target)
    canvas.label_axes(ax, "row", target_name, caption)
    canvas.add_legend(ax, [(record_line, "measured"), (simulation_line, "running freely")])
