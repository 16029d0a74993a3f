"""The thresholds and budgets of the diagnostics."""

from dataclasses import dataclass


@dataclass(frozen=True)
class DiagnosticsSettings:
    """Thresholds and budgets of the diagnostics. Raising an empirical threshold gives fewer alarms, false or true."""

    # --- Patterns in residuals

    # The p-value below which a pattern is believed, after the correction for all the tests that were made.
    pattern_p_value: float = 1e-3
    # Fewer rows than this show no pattern, whatever they hold.
    min_pattern_rows: int = 8
    # Rows among which nearest neighbours are sought. The time grows with the square of their number.
    max_neighbour_rows: int = 1000
    # Inputs that are used to say which rows are near each other. In more dimensions no row is near another.
    max_neighbour_inputs: int = 8
    # The slowest cosines that are tested together: first a few, for a broad trend, and then up to the larger number.
    # Both have to be even, for the chi-squared tail in `patterns`.
    few_cosines: int = 4
    max_cosines: int = 16
    # The power by which a periodogram's peak must exceed the logarithm of the number of frequencies. Noise does that
    # less often than `pattern_p_value`.
    peak_margin: float = 9.0
    # Standard errors by which the rank correlation of the residuals' and the predictions' sizes must exceed 0.
    growth_z_score: float = 2.0
    # A table with fewer rows than this counts as small: too small to judge quartiles by, or to trust one start.
    few_rows: int = 30

    # --- Large residuals. Their sizes are in standard deviations of the ordinary residuals.

    # A gross residual, which normal noise reaches once in 500 million rows.
    gross_residual: float = 6.0
    # A suspect residual, which normal noise reaches once in a thousand rows.
    suspect_residual: float = 3.3
    # The p-value below which large residuals form a cluster, after the correction for all regions that were scanned.
    cluster_p_value: float = 0.01
    # The share of a region's rows that must have large residuals for it to be a cluster.
    cluster_share: float = 1 / 3
    # The least size of a cluster's mean residual over its mean size. With less, the region is only noisier.
    one_sided_share: float = 0.8
    # The p-value below which gross residuals on one side form a tail. It takes at least five rows.
    tail_p_value: float = 0.05
    # A residual that is this many times larger than the others of a cluster or tail is no part of it.
    max_peer_ratio: float = 8.0

    # --- Outliers

    # The largest share and number of rows that may be outliers. More are heavy tails, and without them a fit would
    # estimate the median and no longer the mean.
    max_outlier_share: float = 0.05
    max_outlier_rows: int = 500
    # Outliers stand clear of the rest if their residuals are this many times the next largest.
    clear_gap_ratio: float = 2.5
    # A residual is wild by any measure if it exceeds this share of the target's standard deviation.
    wild_residual_share: float = 0.1
    # Residuals look normal if their standard deviation is at most this multiple of what their median size implies.
    max_normal_deviation_ratio: float = 1.25
    # Degrees of freedom that the other rows must leave, for a row to be judged by their fit.
    min_degrees_of_freedom: int = 6

    # --- Wild inputs

    # A wild value is at least this many times as far from the median as any ordinary one.
    wild_gap_ratio: float = 3.0
    # So many distant rows with similar targets are a real region of the inputs, and are not wild.
    agreeing_rows: int = 3
    # Their targets are similar if their standard deviation is below this share of that of the other rows.
    agreeing_spread: float = 1 / 3
    # The quantile of a sample's distances from the median, beyond which a large table's rows are fetched.
    ordinary_distance_quantile: float = 0.99

    # --- A row that decides a fit

    # The share of tables with normal noise in which some row may pass for an outlier.
    influence_false_alarms: float = 0.002
    # The same for the linear approximation, which only chooses the rows that get a refit.
    influence_suspicion: float = 0.03
    # Few rows can have more leverage than this, so they are tested without a correction for all the others.
    high_leverage: float = 0.9
    # With more leverage than this the fit bends to the row, and leave-one-out formulas say nothing.
    full_leverage: float = 0.999
    # Standard errors by which the row must move a parameter, which takes it out of its 95% interval.
    influence_shift: float = 2.0
    # The share of its value by which it must move too, so that the change is in a digit that anyone reads.
    influence_relative_shift: float = 1e-4
    # Rows with predictions of about the suspect's size, which show how large the noise is there.
    influence_neighbours: int = 8
    # Their variance replaces that of the whole fit if it is this many times larger.
    local_variance_ratio: float = 2.0
    # Parameters whose changes the note lists.
    max_shown_parameters: int = 8

    # --- The likely error on new rows

    # A column's outermost values, at each end, are the fewer of this share and this number of rows.
    outer_share: float = 0.05
    outer_rows: int = 15
    # The exponent with which curvature beyond the data inflates the error. Raising it favours flatter equations.
    curvature_exponent: float = 1 / 6
    # Degrees of freedom of Student's t in the robust refit. Fewer discount wild rows more.
    robust_degrees_of_freedom: int = 3
    # Reweighting steps of that refit.
    robust_steps: int = 15
    # The least variance of that refit, as a share of the least-squares variance. It bounds what the refit can save.
    min_robust_variance: float = 1e-4

    # --- Hazards between the rows

    # Gaps of a column that are probed: so many of the widest, and so many at each end.
    probed_gaps: int = 4
    # Points at which each gap is probed.
    points_per_gap: int = 10
    # The share of the target's range by which an equation may leave that range between its rows.
    max_swing: float = 0.5
    # The t statistic above which a term stands out of the noise.
    significant_t: float = 2.0
    # Segments on which a divisor changes sign that are searched for a pole.
    pole_segments: int = 32

    # --- Round-off and series

    # An equation with no more parameters than this that fits to round-off is a law, and not a truncated series.
    max_certain_law_parameters: int = 5
    # A loss within this factor of the round-off floor is round-off.
    round_off_factor: float = 100.0
    # A shorter equation that leaves less than this share of the target's variance, yet more than round-off, shows that
    # the digits came a few at a time.
    series_variance_share: float = 1e-16
    # The same for the windows of dynamics, as a multiple of their round-off floor.
    series_window_factor: float = 1e5
    # In a fit to round-off, a parameter is loose if its standard error exceeds this share of its value.
    loose_parameter_share: float = 1e-5

    # --- The verdict

    # Bits within which another equation is a rival, which means odds of 256 to 1.
    rival_bits: float = 8.0
    # These bits, over the degrees of freedom, are added. On a few rows luck is worth many bits to some equation.
    small_table_rival_bits: float = 30.0
    # Rivals that are looked at, the best first. The rest are mostly rewrites of these.
    max_rivals: int = 40
    # Standard deviations by which a new measurement must be able to tell a rival from the best.
    rival_separation: float = 3.0
    # Equations that differ by less than this share of their size, even beyond the data, are the same function.
    same_function_share: float = 1e-4
    # Rows from which the points to compare rivals at are made.
    probe_rows: int = 200
    # How far those points are also moved outwards, as shares of their distance from the middle of the data.
    probe_stretches: tuple[float, ...] = (0.3, 1.0)
    # Degrees of freedom that it takes to refute an equation.
    spare_rows: int = 3
    # With so many more for each parameter, an exact fit is proven whatever its hazards.
    proof_rows_per_parameter: int = 3
    # The largest ratio of the upper to the lower quartile of the residuals' sizes that passes for noise. It is 3.6
    # for normal noise, and 5.8 for Cauchy's.
    max_quartile_ratio: float = 12.0
    # Bits of structure. A search meets too few of the nested equations that are longer to know their rivals.
    long_structure_bits: float = 90.0
    # An equation that misses half of the rows by more than this share of their value is no law.
    max_median_relative_error: float = 0.3

    # The p-value of a pattern that is enough to steer a search, though not to be reported.
    hint_p_value: float = 0.02
    # Bits within which a rival leaves the winner in doubt, even if no single measurement could tell the two apart.
    tie_bits: float = 3.0
    # Standard deviations of a measurement. Equations that differ by less at every probe are one function.
    same_function_gap: float = 0.05
    # An equation with more parameters that differs from the winner by less than this only imitates it.
    imitation_gap: float = 0.5
    # An input that comes within this share of 1 or of 100, and stays below it, may be a fraction or a percentage.
    share_fullness: float = 0.85
    # The share of a constant's loss that a law has to explain. An equation that explains less is only a trend.
    min_law_share: float = 0.8
    # Half is enough if the signal's sum of squares is this many times the noise's variance. The tests for a pattern
    # then see a departure of a few percent of the signal.
    ample_signal: float = 10_000.0

    # A column of a designed experiment has at most this many levels. A central composite design has five.
    max_design_levels: int = 7
    # Its mean is within this share of its range from the middle of that range.
    max_design_imbalance: float = 0.1


DIAGNOSTICS_SETTINGS = DiagnosticsSettings()
