"""Dates on an axis."""

from __future__ import annotations

import datetime
from typing import TYPE_CHECKING

from symciper.algebra.times import UNITS, Epoch
from symciper.export.pictures import canvas

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def dated(ax: Axes, epoch: Epoch, low: float, high: float) -> None:
    """Name the days or hours on an axis that counts them."""
    dates, unit = canvas.matplotlib("dates"), datetime.timedelta(seconds=UNITS[epoch.unit])
    locator = dates.AutoDateLocator(minticks=3, maxticks=max(int(canvas.extent(ax)[0] / 45), 7))
    ticks = locator.tick_values(*(epoch.origin + end * unit for end in (low, high)))
    places = (ticks - dates.date2num(epoch.origin)) * (UNITS["days"] / UNITS[epoch.unit])
    shown = (low - 1e-6 <= places) & (places <= high)
    formatter = dates.ConciseDateFormatter(locator)
    labels = formatter.format_ticks(ticks[shown]) if shown.any() else []
    if labels and formatter.get_offset():
        labels[-1] += f"\n{formatter.get_offset()}"
    ax.set_xticks(places[shown], labels)
