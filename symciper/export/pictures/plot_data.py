"""A model together with rows to plot, and what all plots of rows share: scales, dots, bands and outliers."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from symciper.algebra.notation import Column
from symciper.algebra.terms import list_columns
from symciper.arrays import Floats
from symciper.data.block import Block
from symciper.data.limits import ABOVE, BELOW, MEASURED
from symciper.data.profile import SAMPLE_ROWS
from symciper.errors import silence_warnings
from symciper.export.formats.tables import format_count
from symciper.export.pictures import canvas, date_axis
from symciper.export.settings import EXPORT_SETTINGS
from symciper.fitting.linearization import evaluate
from symciper.request.options import Options
from symciper.request.request import read_user_table
from symciper.results.fitted_model import FittedModel
from symciper.results.intervals import compute_prediction_interval
from symciper.results.outcome import SearchOutcome

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis

# For each side of a limit: Matplotlib's marker, and the words for it in a caption.
_LIMIT_MARKS = {BELOW: ("v", "▽ below a limit"), ABOVE: ("^", "△ above a limit")}


class Band(NamedTuple):
    """The ends of an interval along a curve, and its name in the legend."""

    low: Floats
    high: Floats
    name: str


class _Dots(NamedTuple):
    """The dots of a scatter plot. Each stands for one row or for a bin of rows."""

    x: Floats
    y: Floats
    error_bars: Floats | None
    weights: Floats


@dataclass(frozen=True, eq=False)
class PlotData:
    """A model, and the rows to show with it.

    Attributes
    ----------
    total_rows
        The number of rows in the table, if ``rows`` are only a sample of it.
    outliers
        The rows that were set aside.
    record
        For a model with lags, rows in their order, on which it can be simulated.
    """

    model: FittedModel
    rows: Block
    total_rows: int | None = None
    outliers: Block | None = None
    record: Block | None = None

    @classmethod
    def from_outcome(cls, outcome: SearchOutcome) -> PlotData:
        """Pair the best model of a search with the rows that the search kept."""
        is_sample = len(outcome.sample) > SAMPLE_ROWS
        return cls(
            model=outcome.best,
            rows=outcome.sample,
            total_rows=outcome.best.statistics.rows if is_sample else None,
            outliers=outcome.outliers,
            record=outcome.record,
        )

    @classmethod
    def from_table(cls, model: FittedModel, X: Any, y: Any, options: Mapping[str, Any]) -> PlotData:
        """Pair a model with the user's rows. By default ``y`` is the column named as before."""
        checked = Options.from_keywords(options, ("sample_weight", "sigma", "missing"))
        table = read_user_table(X, model.target if y is None else y, checked, like=model.training_columns)
        return cls(model, table.sample, total_rows=None if table.in_memory else table.rows)

    @property
    def columns(self) -> tuple[Column, ...]:
        return self.model.equation.notation.columns

    @property
    def used_columns(self) -> list[int]:
        """The indices of the columns that the equation reads."""
        return list_columns(self.model.equation.terms)

    @property
    def has_relative_noise(self) -> bool:
        return self.model.statistics.noise.proportional

    @property
    def is_binned(self) -> bool:
        """Whether the rows are averaged in bins, as those of a yes-or-no target are."""
        return self.model.statistics.noise.has_implied_size

    @functools.cached_property
    def predicted(self) -> Floats:
        return self.predict(self.rows.inputs)

    @property
    def caption(self) -> str:
        """Words on which rows are shown, and which cannot be."""
        has_counts = self.rows.counts is not None
        if self.total_rows and self.total_rows > len(self.rows):
            caption = f"a sample of {len(self.rows):,} of {self.total_rows:,} rows"
        else:
            caption = format_count(len(self.rows), "distinct row" if has_counts else "row")
        if self.is_binned:
            caption += ", in bins"
        elif has_counts:
            caption += ", sized by count"
        if self.rows.sides is not None and self.rows.sides.any():
            caption += "\n" + ", ".join(words for side, (_, words) in _LIMIT_MARKS.items() if side in self.rows.sides)
        if undefined := np.isnan(self.predicted).sum():
            caption += f"\n{undefined:,} outside the equation's domain"
        return caption

    def predict(self, inputs: Floats) -> Floats:
        """Return the equation's values, with NaN where it is undefined."""
        values = evaluate(self.model.equation, inputs).value
        return np.where(np.isfinite(values), values, np.nan)

    def compute_band(self, inputs: Floats) -> Band | None:
        """Return the 95% band, or None if the fit left no degrees of freedom to estimate the noise from."""
        statistics = self.model.statistics
        if statistics.degrees_of_freedom <= 0 and not statistics.noise.has_known_size:
            return None
        table = {}
        for column, values in zip(self.columns, inputs, strict=True):
            if column.levels:
                table[column.name] = np.array(column.levels, dtype=object)[values.astype(int)]
            else:
                table[column.name] = values
        with silence_warnings():  # where the equation is undefined, the band has a gap
            low, high = compute_prediction_interval(self.model, table, 0.95, None)
        return Band(low, high, "95% prediction" if statistics.noise.has_estimated_size else "95% confidence")

    def choose_scale(self, values: Floats, is_input: bool = False) -> str:
        """Return "log" for an axis whose values span decades and lie mostly in the lower ones, or else "linear"."""
        values = values[~np.isnan(values)]
        if not len(values) or (self.is_binned and not is_input):
            return "linear"
        settings = EXPORT_SETTINGS
        min_ratio = settings.log_axis_ratio if self.has_relative_noise or is_input else settings.target_log_axis_ratio
        min_skew = settings.relative_log_axis_skew if self.has_relative_noise else settings.log_axis_skew
        spans_decades = 0 < min_ratio * values.min() < values.max()
        if spans_decades and np.median(values) < values.max() / min_skew:
            return "log"
        return "linear"

    def set_target_scale(self, ax: Axes, measured: Floats, predicted: Floats) -> None:
        """Scale the y axis. A logarithmic one keeps to the given values, since a band may reach below 0."""
        values = np.concatenate([measured, predicted])
        scale = self.choose_scale(values)
        ax.set_yscale(scale)
        if scale == "log":
            low = np.nanmin(values)
            high = np.nanmax(values)
            margin = (high / low) ** 0.06
            ax.set_ylim(low / margin, high * margin)

    def set_input_scale(self, ax: Axes, index: int) -> Callable[[float, float, int], Floats]:
        """Scale the x axis for a column, and return a function like `numpy.linspace` that spaces points evenly on it.

        Doses that span decades may include a blank. The axis is then linear from 0 to the least of the other values.
        """
        x = self.rows.inputs[index]
        if epoch := self.columns[index].epoch:
            date_axis.set_date_ticks(ax, epoch, float(x.min()), float(x.max()))
            return np.linspace
        positive = x[x > 0]
        if x.min() == 0 and self.choose_scale(positive, is_input=True) == "log":
            least = float(positive.min())
            ax.set_xscale("symlog", linthresh=10.0 ** np.floor(np.log10(least)), linscale=0.5)
            return functools.partial(_space_by_arcsinh, linear_width=least)
        scale = self.choose_scale(x, is_input=True)
        ax.set_xscale(scale)
        return np.geomspace if scale == "log" else np.linspace

    def draw_rows(
        self,
        ax: Axes,
        x: Floats,
        y: Floats,
        error_bars: Floats | None = None,
        colour: str = canvas.BLUE,
        marker: Any = "o",
    ) -> Any:
        """Draw a dot for each row or bin: smaller and fainter the more there are, and larger the more it counts.

        A censored row is an open triangle at its limit, which points to the side of its true value.
        """
        if self.is_binned:
            dots = _average_in_bins(x, y, probabilities=self.predicted, counts=self.rows.weights)
        else:
            dots = _Dots(x=x, y=y, error_bars=error_bars, weights=self.rows.weights)
        rasterized = len(dots.x) > canvas.MAX_VECTOR_MARKS
        crowding = max(len(dots.x), 40) / 40
        alpha = max(0.9 * crowding**-0.22, 0.3)
        areas = max(20 * crowding**-0.35, 3) * np.clip(dots.weights / np.median(dots.weights), 0.2, 12)
        style: dict[str, Any] = {"color": colour, "rasterized": rasterized}
        sides = np.full(len(dots.x), MEASURED) if self.rows.sides is None or self.is_binned else self.rows.sides
        shown = sides == MEASURED
        if dots.error_bars is not None:
            low = dots.y - dots.error_bars
            high = dots.y + dots.error_bars
            ax.vlines(dots.x[shown], low[shown], high[shown], alpha=0.8 * alpha, linewidth=0.8, **style)
        style |= {"alpha": alpha, "zorder": 2}
        measured = ax.scatter(dots.x[shown], dots.y[shown], s=areas[shown], marker=marker, linewidths=0, **style)
        for side, (triangle, _) in _LIMIT_MARKS.items():
            shown = sides == side
            if shown.any():
                ax.scatter(dots.x[shown], dots.y[shown], s=areas[shown], marker=triangle, facecolor="none", **style)
        return measured

    def draw_input_error_bars(self, ax: Axes, index: int, y: Floats, colour: str = canvas.BLUE) -> None:
        """Draw the error bars of the input along the x axis, if it has any."""
        if self.rows.input_sigma is None or not self.rows.input_sigma[index].any():
            return
        x, error_bars = self.rows.inputs[index], self.rows.input_sigma[index]
        rasterized = len(x) > canvas.MAX_VECTOR_MARKS
        ax.hlines(y, x - error_bars, x + error_bars, color=colour, alpha=0.5, linewidth=0.8, rasterized=rasterized)

    def draw_outliers(self, ax: Axes, locate: Callable[[PlotData], tuple[Floats, Floats]]) -> list[canvas.LegendEntry]:
        """Draw a cross for each outlier, or a diamond at the edge for one that is so far out as to flatten the plot.

        ``locate`` returns the x and y of some rows, as it did for the rows that are drawn already.
        """
        if not self.outliers:
            return []
        with np.errstate(all="ignore"):
            true_positions = np.array(locate(replace(self, rows=self.outliers, outliers=None)))
        x, x_limits = _clip_to_view(ax.xaxis, true_positions[0])
        ax.set(xlim=x_limits)
        y, y_limits = _clip_to_view(ax.yaxis, true_positions[1])
        ax.set(ylim=y_limits)
        is_in_view = np.isclose([x, y], true_positions, rtol=1e-9, atol=0).all(axis=0)

        entries: list[canvas.LegendEntry] = []
        for mask, marker, name in [(is_in_view, "x", "outlier"), (~is_in_view, "D", "outlier, off the scale")]:
            if mask.any():
                (line,) = ax.plot(
                    x[mask], y[mask], marker, color=canvas.BLACK, markersize=5, fillstyle="none", zorder=5
                )
                entries.append((line, name))
        return entries


def _space_by_arcsinh(low: float, high: float, count: int, linear_width: float) -> Floats:
    """Space points linearly near 0 and geometrically beyond some width, as a symlog axis does."""
    steps = np.linspace(np.arcsinh(low / linear_width), np.arcsinh(high / linear_width), count)
    return np.asarray(linear_width * np.sinh(steps))


def _clip_to_view(axis: Axis, values: Floats) -> tuple[Floats, Any]:
    """Clip values to a quarter of an axis's length beyond its ends. Return them, and limits that take them in."""
    scale = axis.get_transform()
    low, high = scale.transform(axis.get_view_interval()).ravel()
    span = high - low
    scaled = np.nan_to_num(scale.transform(values).ravel(), nan=low)
    scaled = np.clip(scaled, low - span / 4, high + span / 4)
    limits = (min(low, scaled.min() - span / 20), max(high, scaled.max() + span / 20))
    return scale.inverted().transform(scaled).ravel(), scale.inverted().transform(limits)


def _average_in_bins(x: Floats, y: Floats, probabilities: Floats, counts: Floats) -> _Dots:
    """Average yes-or-no rows in bins of x, with bars of two binomial standard errors at the predicted probabilities.

    Each distinct x has its own bin. If that makes too many, neighbours are merged into bins of about equal count.
    """
    _, bin_of_row = np.unique(x, return_inverse=True)
    if bin_of_row.max() >= EXPORT_SETTINGS.max_bins:
        count_at_x = np.bincount(bin_of_row, counts)
        mid_ranks = np.cumsum(count_at_x) - count_at_x / 2
        bin_count = int(np.clip(counts.sum() / EXPORT_SETTINGS.rows_per_bin, 2, EXPORT_SETTINGS.max_bins))
        _, merged_bins = np.unique((mid_ranks / counts.sum() * bin_count).astype(int), return_inverse=True)
        bin_of_row = merged_bins[bin_of_row]
    totals = np.bincount(bin_of_row, counts).astype(float)

    def average(values: Floats) -> Floats:
        return np.asarray(np.bincount(bin_of_row, counts * values) / totals)

    variances = average(probabilities * (1 - probabilities))
    return _Dots(x=average(x), y=average(y), error_bars=2 * np.sqrt(variances / totals), weights=totals)
