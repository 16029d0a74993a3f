"""A model beside some rows: what the plots of data share."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from symciper.algebra.notation import Column
from symciper.algebra.terms import columns_in
from symciper.arrays import Floats
from symciper.data.block import Block
from symciper.data.profile import SAMPLE_ROWS
from symciper.errors import without_warnings
from symciper.export.formats.tables import counted
from symciper.export.pictures import calendar, canvas
from symciper.fitting.linearization import evaluate
from symciper.results.fitted_model import FittedModel
from symciper.results.intervals import prediction_interval
from symciper.results.outcome import SearchOutcome

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Entry = tuple[Any, str]  # of a legend

LOG_SPAN = 30  # the factor that calls for a logarithmic axis, in an input or under relative errors
WIDE_SPAN = 100  # the same in any other target
BIN_ROWS, MOST_BINS = 15, 20  # for a yes-or-no target, whose single rows show nothing


@dataclass(frozen=True, eq=False)
class Scene:
    """A model, and the rows to show with it.

    Attributes
    ----------
    total
        The number of rows in the table, if ``rows`` are only a sample of it.
    outliers
        The rows that were set aside.
    """

    finding: FittedModel
    rows: Block
    total: int | None = None
    outliers: Block | None = None

    @classmethod
    def of(cls, found: SearchOutcome) -> Scene:
        sample = found.sample
        return cls(
            found.best, sample, found.best.statistics.rows if len(sample) > SAMPLE_ROWS else None, found.outliers
        )

    @property
    def columns(self) -> tuple[Column, ...]:
        return self.finding.equation.notation.columns

    @property
    def used(self) -> list[int]:
        return columns_in(self.finding.equation.terms)

    @property
    def relative(self) -> bool:
        return self.finding.statistics.noise.proportional

    @property
    def binned(self) -> bool:
        return self.finding.statistics.noise.implied

    @functools.cached_property
    def predicted(self) -> Floats:
        return self.at(self.rows.inputs)

    @property
    def caption(self) -> str:
        """Say which rows are shown, and which cannot be."""
        shown = counted(len(self.rows), "row" if self.rows.counts is None else "distinct row")
        if self.total and self.total > len(self.rows):
            shown = f"a sample of {len(self.rows):,} of {self.total:,} rows"
        undefined = np.isnan(self.predicted).sum()
        sized = ", in bins" if self.binned else "" if self.rows.counts is None else ", sized by count"
        return shown + sized + (f"\n{undefined:,} outside the equation's domain" if undefined else "")

    def at(self, inputs: Floats) -> Floats:
        """Return the equation's values, with NaN where it is undefined."""
        values = evaluate(self.finding.equation, inputs).value
        return np.where(np.isfinite(values), values, np.nan)

    def band(self, inputs: Floats) -> tuple[Floats, Floats, str] | None:
        """Return the ends of the 95% band and its name, unless the fit left nothing to judge the noise by."""
        statistics = self.finding.statistics
        if statistics.degrees_of_freedom <= 0 and not statistics.noise.known:
            return None
        table = {
            column.name: np.array(column.levels, dtype=object)[values.astype(int)] if column.levels else values
            for column, values in zip(self.columns, inputs, strict=True)
        }
        with without_warnings():  # where the equation is undefined, the band has a gap
            low, high = prediction_interval(self.finding, table, 0.95, None)
        return low, high, "95% prediction" if statistics.noise.estimated else "95% confidence"

    def scale(self, *values: Floats, of_input: bool = False) -> str:
        """Return the scale of an axis: logarithmic, if the values span decades and most of them are in the lower."""
        known = np.concatenate(values)
        known, span = known[~np.isnan(known)], LOG_SPAN if self.relative or of_input else WIDE_SPAN
        if (self.binned and not of_input) or not (len(known) and 0 < span * known.min() < known.max()):
            return "linear"
        # Evenly spread values also span decades if one of them is near 0.
        return "log" if np.median(known) < known.max() / (3 if self.relative else 10) else "linear"

    def upright(self, ax: Axes, *values: Floats) -> None:
        """Scale the axis of the target. A logarithmic one keeps to the values, as a band may reach below 0."""
        ax.set_yscale(scale := self.scale(*values))
        if scale == "log":
            low, high = np.nanmin(np.concatenate(values)), np.nanmax(np.concatenate(values))
            ax.set_ylim(low / (margin := (high / low) ** 0.06), high * margin)

    def across(self, ax: Axes, index: int) -> Callable[[float, float, int], Floats]:
        """Scale the axis of an input, and return a function that spaces points evenly on it.

        Doses may include a blank, so the axis is then linear from 0 to the least of the others.
        """
        x = self.rows.inputs[index]
        if epoch := self.columns[index].epoch:
            calendar.dated(ax, epoch, float(x.min()), float(x.max()))
            return np.linspace
        if x.min() == 0 and self.scale(above := x[x > 0], of_input=True) == "log":
            least = float(above.min())
            ax.set_xscale("symlog", linthresh=10.0 ** np.floor(np.log10(least)), linscale=0.5)
            return lambda low, high, n: (
                least * np.sinh(np.linspace(np.arcsinh(low / least), np.arcsinh(high / least), n))
            )
        ax.set_xscale(scale := self.scale(x, of_input=True))
        return np.geomspace if scale == "log" else np.linspace

    def scatter(
        self, ax: Axes, x: Floats, y: Floats, bars: Floats | None = None, colour: str = canvas.BLUE, marker: Any = "o"
    ) -> Any:
        """Draw a dot for each row: smaller and fainter the more there are, and larger the more it counts."""
        weights = self.rows.weights
        if self.binned:
            x, y, bars, weights = _bins(x, y, self.predicted, weights)
        many, crowd = len(x) > canvas.MAX_VECTOR, max(len(x), 40) / 40
        alpha = max(0.9 * crowd**-0.22, 0.3)
        areas = max(20 * crowd**-0.35, 3) * np.clip(weights / np.median(weights), 0.2, 12)
        if bars is not None:
            ax.vlines(x, y - bars, y + bars, color=colour, alpha=0.8 * alpha, linewidth=0.8, rasterized=many)
        return ax.scatter(
            x, y, s=areas, marker=marker, color=colour, alpha=alpha, linewidths=0, rasterized=many, zorder=2
        )

    def mark(self, ax: Axes, place: Callable[[Scene], tuple[Floats, Floats]]) -> list[Entry]:
        """Cross the outliers, placed as the other rows were. One that would flatten the rest is drawn at the edge."""
        if not self.outliers:
            return []
        with np.errstate(all="ignore"):
            given = np.array(place(replace(self, rows=self.outliers, outliers=None)))
        shown = []
        for values, axis, limit in zip(given, (ax.xaxis, ax.yaxis), ("xlim", "ylim"), strict=True):
            scale = axis.get_transform()
            low, high = scale.transform(axis.get_view_interval()).ravel()
            span = high - low
            near = np.clip(np.nan_to_num(scale.transform(values).ravel(), nan=low), low - span / 4, high + span / 4)
            ends = min(low, near.min() - span / 20), max(high, near.max() + span / 20)
            ax.set(**{limit: scale.inverted().transform(ends)})
            shown.append(scale.inverted().transform(near).ravel())
        beyond = ~np.isclose(shown, given, rtol=1e-9, atol=0).all(axis=0)
        kinds = (~beyond, "x", "outlier"), (beyond, "D", "outlier, off the scale")
        style: dict[str, Any] = {"color": canvas.INK, "markersize": 5, "fillstyle": "none", "zorder": 5}
        return [
            (ax.plot(shown[0][which], shown[1][which], marker, **style)[0], name)
            for which, marker, name in kinds
            if which.any()
        ]


def _bins(x: Floats, y: Floats, chances: Floats, counts: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """Return the means of x and y among like rows, two standard errors if the chances are right, and the counts."""
    bins = np.unique(x, return_inverse=True)[1]
    if bins.max() >= MOST_BINS:
        shares = np.cumsum(ties := np.bincount(bins, counts)) - ties / 2
        number = int(np.clip(counts.sum() / BIN_ROWS, 2, MOST_BINS))
        bins = np.unique((shares / counts.sum() * number).astype(int), return_inverse=True)[1][bins]
    totals = np.bincount(bins, counts).astype(float)
    x, y, variances = (np.bincount(bins, counts * values) / totals for values in (x, y, chances * (1 - chances)))
    return x, y, 2 * np.sqrt(variances / totals), totals
