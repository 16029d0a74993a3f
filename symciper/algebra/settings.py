"""The tuning numbers of alphabets, refinements and shapes."""

from dataclasses import dataclass


@dataclass(frozen=True)
class AlgebraSettings:
    """Limits on terms, the sizes of move tables, and the ranges over which shapes are tried."""

    # The highest degree of a term, unless the user passes max_degree. It is only there to end a search.
    max_degree: int = 100
    # The largest exponent of a variable in a law. The Lennard-Jones potential needs 12.
    max_exponent: int = 12

    # The most columns of a move table that the pool of low-degree monomials may take.
    # That many are screened in about the time of one fit.
    max_pool_columns: int = 1500
    # The highest degree of a term that the pool offers to every parent.
    # Raising it reaches high powers of a few variables in one move, and widens every move table.
    max_pool_degree: int = 6
    # The most terms of a parent whose pairwise common multiples are offered. The pairs grow with the square.
    max_terms_to_merge: int = 10
    # The most terms that are listed in order to count those that the constraints allow.
    # Raising it makes the count exact for larger alphabets, and takes longer.
    max_listed_terms: int = 5_000

    # The most starting structures that are built to satisfy super_of. Each is one more structure to fit.
    max_starting_structures: int = 1_000
    # The most groupings of the terms of super_of that are tried. The problem is as hard as colouring a graph.
    max_cover_attempts: int = 20_000

    # The narrowest range of a variable, in its own units, for a function with no fitted scale, such as sin(x).
    # Over a narrower range the function is nearly a straight line.
    min_unscaled_range: float = 0.2
    # The largest |x| for such a function, and for exp(x). Beyond these the function varies wildly over the data.
    max_unscaled_argument: float = 200
    max_unscaled_exp_argument: float = 30

    # The starting grid of a shape with one parameter lists values of max|k0*u0|. A few lie below 1, where
    # 1 + k0*u0 has no zero. The others are spaced geometrically, given as (first, last, count).
    small_grid_arguments: tuple[float, ...] = (0.15, 0.35, 0.6, 0.85, 0.97)
    large_grid_arguments: tuple[float, float, int] = (1.5, 15_000, 17)
    # A grid point is dropped if |k0*u0| exceeds this on three quarters of the rows: no shape shows anything new there.
    saturated_argument: float = 25
    # The starting grid of a shape with a scale and an offset combines these changes of k0*u0 across the data with
    # these quantiles of u0 as the midpoint. More points find sharper or more outlying features, and take longer.
    grid_steepnesses: tuple[int, ...] = (4, 9, 20)
    grid_midpoint_quantiles: tuple[float, ...] = (0.15, 0.5, 0.85)

    # The shortest record, in days, for which weekdays are offered as atoms. Each weekday then occurs about twice.
    min_weekday_span: float = 13
    # The share of a day or a year that a record must cover for the waves of that period to be offered.
    min_period_coverage: float = 0.9
    # How far outside the data, in years of days, a bare number is still read as a time. It leaves room to forecast.
    forecast_years: int = 10


ALGEBRA_SETTINGS = AlgebraSettings()
