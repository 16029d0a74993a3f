"""The tuning numbers for snapping parameters, for inverting an equation and for finding its optimum."""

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
