"""Calendar ticks for an axis whose values count days, hours or another unit since an origin."""

from __future__ import annotations

import datetime
from typing import TYPE_CHECKING

from symciper.algebra.times import SECONDS_PER_UNIT, Epoch
from symciper.export.pictures import canvas

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_TICK_SPACING = 45  # in points


def set_date_ticks(ax: Axes, epoch: Epoch, low: float, high: float) -> None:
    """Label the x axis with dates between two counts since the epoch's origin."""
    dates = canvas.import_matplotlib("dates")
    unit = datetime.timedelta(seconds=SECONDS_PER_UNIT[epoch.unit])
    width, _ = canvas.measure_axes(ax)
    locator = dates.AutoDateLocator(minticks=3, maxticks=max(int(width / _TICK_SPACING), 7))
    tick_dates = locator.tick_values(epoch.origin + low * unit, epoch.origin + high * unit)
    positions = (tick_dates - dates.date2num(epoch.origin)) * (SECONDS_PER_UNIT["days"] / SECONDS_PER_UNIT[epoch.unit])
    in_range = (low - 1e-6 <= positions) & (positions <= high)

    formatter = dates.ConciseDateFormatter(locator)
    labels = formatter.format_ticks(tick_dates[in_range]) if in_range.any() else []
    if labels and formatter.get_offset():  # what all ticks share, such as the year
        labels[-1] += f"\n{formatter.get_offset()}"
    ax.set_xticks(positions[in_range], labels)
