"""The tuning numbers for snapping, profiles, comparisons, and the inverse and the optimum of an equation."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ResultsSettings:
    """How readily a parameter is snapped, and how closely a curve is examined when it is inverted."""

    # Snapping parameters to simple numbers, which are p/q times a power of π.

    # The largest p*q. Raising it admits more fractions, but only very precise fits could tell those apart.
    max_fraction_product: int = 1000
    # A fraction's prior probability is proportional to p*q to this power, so that simpler fractions are likelier.
    fraction_prior_exponent: float = -1.5
    # Each power of π, with its prior probability.
    pi_power_priors: tuple[tuple[int, float], ...] = ((0, 0.7), (1, 0.1), (-1, 0.1), (2, 0.05), (-2, 0.05))
    # The posterior probability above which a parameter is snapped: three times that of all other values together.
    min_snap_probability: float = 0.75
    # In an exact fit, the standard errors by which a parameter may be off, as round-off does not average out.
    round_off_margin: int = 50

    # Tracing the profile of the likelihood.

    # The most free parameters of a model that is profiled. The work grows with their cube.
    max_profiled_parameters: int = 50
    # The least RMSE of such a model, in units of round-off. Below it the loss is too rough, and a parabola anyway.
    min_profiled_round_offs: float = 1e4
    # The most, in variances, that a free refit may change the loss by. More shows that the fit minimised another.
    max_loss_mismatch: float = 0.1
    # The share of its distance to which an end is found. An end as near as this to the symmetric one is taken as that.
    profile_tolerance: float = 0.01
    # The most refits for one end. A bent profile takes about four, and a level one about six.
    max_profile_points: int = 40
    # The longest first step, in multiples of the estimate. An undetermined parameter has a vast standard error.
    max_first_step: float = 100.0
    # The factor by which a step may multiply the distance from the estimate. It compounds while the profile is level.
    profile_step_growth: float = 4.0
    # How many first steps away a level profile has to be, for the end to count as infinite.
    min_unbounded_distance: float = 50.0
    # The profile t above which a level profile on the way to 0 is taken to stay level.
    min_plateau_t: float = 0.1
    # The rise of the profile t below which a function that stays put is not being held back by the rows.
    stalled_rise: float = 1e-3
    # The share of the estimate below which a value counts as 0.
    vanishing_share: float = 1e-100
    # The share of itself by which a parameter has to move in one step, for several starts to be tried.
    long_step_share: float = 0.5
    # The standard errors that it would cost a function to stay behind by a whole step. It then lags by about 0.5%.
    penalty_stiffness: float = 30.0
    # The gain, in variances, below which a refit ends. At the 95% level this moves an end by about 0.03%.
    refit_gain: float = 2e-3
    # The most steps of one refit, which starts near its minimum.
    refit_steps: int = 50
    # The least standard deviation of a combination of standardised parameters, for their covariance to be inverted.
    min_independent_deviation: float = 1e-8
    # The points on each side of an estimate at which a function of one parameter is tested for being monotonic.
    monotonic_grid_points: int = 241

    # Comparing models.

    # The least number of points at which one model has to reproduce another, for that one to be nested in it.
    nesting_points: int = 200
    # The further points for each parameter, so that every level of a category gets some.
    nesting_points_per_parameter: int = 10
    # The root mean square that may be left, as a share of the predictions' spread. No measurement is as precise.
    nesting_tolerance: float = 1e-7
    # The least mean number of yes-or-no rows in a set of replicates, for their deviance to follow chi-squared.
    min_binomial_replicates: float = 5.0

    # Inverting an equation.

    # The points at which the curve is evaluated. Two solutions between neighbouring points are missed.
    inversion_points: int = 4001
    # The further points near the low end of the range, which are geometrically spaced as doses are.
    low_end_points: int = 500
    # How often the grid is refined around turning points, poles and the ends of the domain.
    grid_refinements: int = 12
    # The parts into which one refinement divides a cell of the grid.
    cell_subdivisions: int = 8
    # Refining stops if more cells than this need it, which bounds the work. A turning point marks two cells.
    max_refined_cells: int = 200
    # An interval that reaches this many times the range of the data beyond it is taken to have no end.
    max_interval_reach: float = 1e6

    # Finding an optimum.

    # The random points from which each walk picks its start. More find narrower peaks.
    optimum_probes_per_walk: int = 256
    # The best ends of the walks that are refined. More help where several hills are almost equally high.
    optimum_leaders: int = 4
    # The most times that the numeric inputs are refined again, after a category has changed its level.
    optimum_rounds: int = 5
    # An optimum gets a note if it lies beyond the range of the target by more than this share of that range.
    optimum_overshoot: float = 0.25


RESULTS_SETTINGS = ResultsSettings()
