"""The names of lagged columns, such as ``u[t-4]``, and what an equation in them remembers of its record."""

import re
from dataclasses import dataclass

_LAGGED_NAME = re.compile(r"(?P<series>.*)\[t(?:-(?P<lag>[1-9][0-9]{0,5}))?\]", re.DOTALL)


@dataclass(frozen=True)
class Lags:
    """How the rows of a record were lagged. The target and every input then have a lagged name.

    Attributes
    ----------
    count
        The number of earlier rows that were offered.
    by
        The column that told the runs apart, if there was one.
    time
        The column of times, if there was one.
    step
        The time from row to row, if it is known: in seconds for dates, and otherwise in that column's unit. With no
        such column it is the step of the table's index of dates.
    """

    count: int
    by: str | None = None
    time: str | None = None
    step: float | None = None


def join_lag(series: str, lag: int) -> str:
    """Return the name of a column's value some rows earlier.

    >>> join_lag("u", 4), join_lag("u", 0)
    ('u[t-4]', 'u[t]')
    """
    return f"{series}[t-{lag}]" if lag else f"{series}[t]"


def split_lag(name: str) -> tuple[str, int]:
    """Undo `join_lag`, or raise a `ValueError`."""
    match = _LAGGED_NAME.fullmatch(name)
    if match is None:
        raise ValueError(f"{name!r} is not the name of a lagged column")
    return match["series"], int(match["lag"] or 0)
