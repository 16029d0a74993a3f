"""The settings for default limits, and for the atoms that a table offers to polynomials."""

from dataclasses import dataclass


@dataclass(frozen=True)
class RequestSettings:
    """The default size limit, the speed that a time limit is checked against, and the choice of centres and logs."""

    # The most terms of an equation, unless the option max_size says otherwise. Nobody reads a longer one.
    max_size: int = 60
    # The work that is done in a second, in rows times terms squared, for a first fit, one step and the report on it.
    # Raising it accepts more starting terms under a time limit, and risks overrunning the limit.
    work_per_second: float = 8e8
    # The work for each term that does not depend on the table, expressed as a number of extra rows.
    overhead_rows_per_term: int = 10

    # A column is centred only if its mean is further from 0 than its standard deviation divided by this number.
    centring_divisor: int = 2
    # A centre lies within the standard deviation, divided by this number, of the mean. Raising it gives centres that
    # are nearer to the mean, and less round.
    centre_rounding_divisor: int = 5

    # The bulk of a skewed column lies between these two quantiles of its positive values.
    bulk_quantiles: tuple[float, float] = (0.05, 0.95)
    # If the bulk spans more than this ratio, the column gets log(x) rather than log(x + c).
    plain_logarithm_ratio: int = 30
    # The highest power of such a logarithm in a term. Raising it enlarges the search.
    max_logarithm_power: int = 2


REQUEST_SETTINGS = RequestSettings()
