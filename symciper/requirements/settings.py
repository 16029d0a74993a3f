"""The settings that decide how hard an equation is made to meet its requirements."""

from dataclasses import dataclass


@dataclass(frozen=True)
class RequirementsSettings:
    """The budgets and thresholds of the cutting-plane method, of minimax fits, and of searches under a tolerance."""

    # The most rounds of adding the worst points and fitting again. Each cuts the remaining violation by about four.
    cutting_rounds: int = 25
    # The rounds end when the true largest residual is within this factor of the largest on the rows that were used.
    # Lowering it costs more rounds.
    cutting_gap: float = 1.001
    # The rows that a linear program starts with. Only about as many rows as it has parameters will be active.
    program_rows: int = 200

    # A least-squares fit whose excess is at most this is kept as it is, because it is the better estimate.
    safe_excess: float = 0.9
    # How many step lengths the line search of a minimax fit tries, each half of the one before.
    step_halvings: int = 8
    # A minimax fit ends when a step leaves more than this share of the excess. Raising it takes more steps.
    stalled_excess_ratio: float = 0.99

    # A curve needs more rows than this to get midpoints, as a spline is fitted to every other row.
    min_rows_for_midpoints: int = 12
    # A curve is smooth if a spline through every other row predicts the rest to within this share of the tolerance ...
    smooth_error: float = 0.05
    # ... in at least this share of the gaps between rows.
    smooth_quantile: float = 0.8
    # A midpoint that lies between its neighbours' values may have an estimated error of this many tolerances. On a
    # smooth curve, the spline through all rows does dozens of times better than that estimate.
    bracketed_error: float = 4

    # How many candidates may get a minimax fit and still miss the tolerance, before the rest are given up.
    max_minimax_attempts: int = 40
    # A nonlinear equation gets a minimax fit if the lower bound on its excess is at most this. The bound is only
    # approximate for such an equation, so the limit is above 1.
    nonlinear_excess_limit: float = 1.5
    # Successive searches aim at an RMSE of the tolerance divided by each of these. The first is small, because in few
    # columns the residuals are nearly level.
    tolerance_ratios: tuple[int, ...] = (3, 12, 50)
    # The one such ratio for laws. A law is far cheaper than the first series that would do, so its search must not
    # stop at that series.
    law_tolerance_ratio: float = 1e4


REQUIREMENTS_SETTINGS = RequirementsSettings()
