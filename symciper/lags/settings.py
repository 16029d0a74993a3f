"""The tuning numbers for equations with lags."""

from dataclasses import dataclass


@dataclass(frozen=True)
class LagSettings:
    """What counts as even spacing, how simulations decide among equations, and when lags are suggested."""

    # The share by which a step in time may differ from the usual one. Months differ by a tenth, and loggers jitter.
    step_tolerance: float = 0.12
    # A rising column of any name is the time if this share of its steps are even. The other steps are then faults.
    min_even_share: float = 0.9
    # The fewest rows with a whole history: so many in all, and so many for each lag. Fewer could not tell lags apart.
    min_rows: int = 6
    min_rows_per_lag: int = 2
    # Cells of the lagged table that exist at one time. They take 8 bytes each, and are copied a few times.
    piece_cells: int = 2_000_000
    # The share of the rows that may be left out for an outlier in their history. With more, too little would be left.
    max_upset_share: float = 0.5

    # Rows on which the equations are simulated, and the number of stretches that they form in a longer record. Each
    # row takes some microseconds for each equation.
    trial_rows: int = 10_000
    trial_stretches: int = 4
    # A simulation has diverged once it lies so many times the target's range outside that range.
    divergence_ranges: float = 10.0
    # The degrees that get searches of their own. High powers of the target fit one step best, and often diverge.
    lower_degrees: tuple[int, ...] = (1, 2)
    # The one-step error, as a multiple of the shortest equation's, up to which another equation may replace it. The
    # true equation of a chaotic system simulates worse than a crude one, but predicts many times better.
    max_one_step_ratio: float = 2.0
    # The simulation's error, over the target's spread, below which it follows the record. Above, it only shows noise.
    max_useful_error: float = 0.7
    # The error, as a multiple of the least, up to which a simulation counts as equally good, so that bits decide.
    simulation_tie_ratio: float = 1.1
    # The factor by which the swings of the inputs are widened, to see whether an equation is about to diverge.
    stress_factor: float = 1.25
    # Rows that are then simulated from each extreme of the target. A polynomial that runs away does so sooner.
    restart_rows: int = 500
    # The one-step error, as a multiple of such an equation's, that is accepted from one which withstands that.
    max_robust_ratio: float = 1.03

    # The hint tests up to so many lags of so many inputs, and needs so many rows. Each input takes under a millisecond.
    hint_lags: int = 20
    hint_inputs: int = 20
    min_hint_rows: int = 40
    # The share of the residuals' variance that earlier values must explain, and its least ratio to that of later ones.
    # Tables that are sorted into sweeps reach a fifth without any memory.
    min_hint_share: float = 0.25
    hint_asymmetry: float = 1.5
    # The chance of a hint for a table whose rows are independent is below this.
    hint_p_value: float = 1e-3
    # The hint suggests the lags that give this much of that share, and a few more.
    suggested_share: float = 0.9
    spare_lags: int = 2

    # Rows that a picture shows. With more, the two lines are one band.
    plotted_rows: int = 2_000


LAG_SETTINGS = LagSettings()
