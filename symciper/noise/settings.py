"""The tuning numbers of the noise models."""

from dataclasses import dataclass


@dataclass(frozen=True)
class NoiseSettings:
    """Thresholds for fitting a noise model's parameters, and for choosing relative noise."""

    # Bits that refitted noise parameters must save to replace the present ones: about half a standard error.
    min_refit_saving_bits: float = 0.2
    # The degrees of freedom of Student's t that robust noise chooses from: from Cauchy's tails to nearly normal ones.
    student_degrees_of_freedom: tuple[float, ...] = (1.0, 1.25, 1.5, 2.0, 2.5, 3.0, 4.0, 6.0, 10.0, 30.0)
    # Bounds a serial correlation r by (1 + r)/(1 - r) <= this times the rows. Raising it allows r nearer to ±1.
    max_correlation_ratio_per_row: int = 20

    # The share of a row's usual size below which its error bar stops shrinking, under `ByEnvelope`.
    # Raising it gives less weight to the rows in which two parts of a law cancel.
    envelope_floor_share: float = 0.3
    # The relative standard deviation from which a quasi-likelihood no longer gives a fair code length.
    max_credible_relative_error: float = 0.35
    # The same for a target that keeps its sign. The gamma code is then off by a quarter of a bit for each row.
    max_credible_gamma_error: float = 1.5
    # Relative noise is also tried with a floor, if the target's largest size is this many times its smallest.
    min_floored_ratio: float = 30.0
    # That floor is at least this share of the largest size. A lower one would leave the plain relative noise.
    min_floor_share: float = 0.02
    # The standard deviation of log|y| from which a target spans decades: its middle 90% then span about two.
    min_log_size_deviation: float = 1.3
    # The share of exact zeros above which a target is not taken to span decades. A zero has no logarithm.
    max_zero_share: float = 0.1
    # Small targets are signal if a power law explains more of the variance of their log|y| than a threshold.
    # In units of the variance that pure noise has, the threshold is the first number plus the second times
    # inputs/rows, which allows for what a fit explains by accident. Raising either makes relative noise rarer.
    min_explained_share: float = 0.1
    overfit_allowance: int = 3

    # Starts and proposals take a limit for a value, with an error bar that is this many times a measured row's. The
    # measured rows then decide, and the limits only say where the curve is low or high.
    limit_error_ratio: float = 10.0


NOISE_SETTINGS = NoiseSettings()
