"""Adding interpolated rows to a table of one smooth curve, so that a tolerance also holds between the given rows."""

import numpy as np

from symciper.data.block import Block
from symciper.fitting.requirements import Requirements
from symciper.requirements.settings import REQUIREMENTS_SETTINGS

SPLINE_DEGREE = 5
MIN_GAP = 1e-9  # of the column's range: closer rows would make the spline ill-conditioned


def add_midpoints(rows: Block, column: int, requirements: Requirements) -> Block:
    """Add a row in the middle of each gap along a column, where the neighbours leave no doubt about its value.

    The values come from a spline through all rows. Its error is estimated from a second spline through every other row.
    """
    from scipy.interpolate import make_interp_spline

    settings = REQUIREMENTS_SETTINGS
    x, order = np.unique(rows.inputs[column], return_index=True)
    has_duplicates = len(x) < len(rows)
    if has_duplicates or len(x) <= settings.min_rows_for_midpoints or np.diff(x).min() < MIN_GAP * np.ptp(x):
        return rows
    y = rows.target[order]
    middles = x[:-1] / 2 + x[1:] / 2
    values = make_interp_spline(x, y, SPLINE_DEGREE)(middles)

    held_out = np.arange(1, len(x) - 1, 2)
    coarse_spline = make_interp_spline(np.delete(x, held_out), np.delete(y, held_out), SPLINE_DEGREE)
    held_out_errors = np.interp(middles, x[held_out], np.abs(coarse_spline(x[held_out]) - y[held_out]))
    errors = np.maximum(held_out_errors, np.abs(coarse_spline(middles) - values)) / requirements.compute_tolerances(
        values
    )
    is_smooth = np.quantile(errors, settings.smooth_quantile) < settings.smooth_error
    if not is_smooth:
        return rows

    # A spline rings around a wild row. So a value may leave its neighbours' range only where it is beyond doubt.
    is_bracketed = (values - y[:-1]) * (values - y[1:]) <= 0
    is_trusted = errors < np.where(is_bracketed, settings.bracketed_error, settings.smooth_error)
    inputs = rows.inputs[:, order[:-1]]
    inputs[column] = middles
    return rows.concatenate(Block(inputs, values)[is_trusted])
