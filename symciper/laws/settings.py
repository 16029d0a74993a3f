"""The tuning numbers of the search for laws."""

from dataclasses import dataclass


@dataclass(frozen=True)
class LawSettings:
    """How hard and where the search for laws looks.

    A *cost* is in the alphabet's units, in which one more power of a variable costs 1. The *complexity* of an equation
    is about the cost of its terms plus the number of its parameters. A triple for a grid is (first, last, count).
    """

    # --- Sizes ---

    # The most terms of a law, unless the user sets max_size. A longer equation is a series.
    max_size: int = 8
    # The terms of a short law. Several expensive moves are tried only on equations of about this size.
    short_size: int = 3
    # A candidate is significant if it explains more than this many rows' share of the loss. The best of many
    # candidates explains about so much even of pure noise.
    significant_rows: int = 12

    # --- The alphabet ---

    # Pairs of variables that get a difference, a sum and the like. Ten variables have this many.
    max_column_pairs: int = 45
    # The largest ratio between the magnitudes of two variables for which the alphabet has their difference and sum,
    max_ratio_for_sum: float = 100
    # ... the logarithm of their quotient,
    max_ratio_for_logarithm: float = 1000
    # ... and the absolute value, sine and cosine of their difference. Higher ratios make a larger alphabet.
    max_ratio_for_distance: float = 10
    # A target has spikes if it reaches this multiple of its median magnitude. Without spikes, no law divides by
    # something that changes sign.
    spike_ratio: float = 10.0

    # --- Stopping ---

    # The work of all searches for laws on one table, in explored parents, each weighted by its complexity.
    work_limit: int = 36
    # The work of exploring a parent is base_work + complexity / complexity_per_work, ...
    base_work: float = 0.4
    complexity_per_work: float = 14
    # ... times (variables + work_variable_offset) / variables_per_work, held between 1 and max_work_factor.
    work_variable_offset: int = 3
    variables_per_work: int = 6
    max_work_factor: int = 3
    # The work of simplifying a parent, as a share of the work of exploring it.
    simplifying_work: float = 0.1
    # The bits by which the best must improve to count as progress. A smaller gain is mostly that of one approximation
    # over another.
    clear_gain_bits: float = 8.0
    # The fewest and the most parents that are explored without progress, once the best leaves only noise. Between
    # them the patience is the best's complexity less short_complexity, as a long law may still be shortened.
    min_patience: int = 2
    max_patience: int = 7
    # The complexity of a law that no transform fit is likely to shorten.
    short_complexity: int = 6

    # --- Choosing parents ---

    # Pairs that are used in turn: the complexity that a factor of e in the loss is worth, and the complexity above
    # which a parent is penalized. Taking turns explores both short, rough parents and long, accurate ones.
    trade_offs: tuple[tuple[float, int], ...] = ((0.5, 5), (2.5, 9), (1.0, 7), (4.0, 13), (6.0, 30))
    # With this many variables, the turns begin at the second pair. The first would choose the constant as the first
    # parent, whereas the second can choose the power law that the first transform fit has found.
    min_variables_for_power_law_start: int = 3
    # The complexity that counts against a parent for each explored one that shares a fitted function with it.
    similarity_penalty: float = 1.0
    # A fit escapes that penalty if it is simpler than the explored parent by more than this complexity.
    similarity_margin: float = 1
    # Two fits are taken for the same function if their log losses are this close, ...
    same_log_loss: float = 1e-3
    # ... with this much more if they share a fitted function.
    same_log_loss_if_similar: float = 0.1
    # The complexity that is waived for each variable after the first, as a law has to name its variables.
    variable_discount: float = 1.3
    # The complexity that is added for a function without a parameter, which mostly mimics one that has a parameter.
    fixed_function_penalty: float = 1.5
    # The complexity that is added for a wave that shows less than a period, which mostly mimics another curve.
    slow_wave_penalty: float = 2
    # The multiple of the best loss above which a fit need not find its last few per cent.
    hopeless_loss_ratio: float = 1.5
    # Fits of each size, for each parent, that the general screen of listed factors may queue.
    listed_fits: int = 1
    # Further such fits in dynamics, where a row is a window of time. Only that screen reads the windows. The others
    # read single points with estimated derivatives, which stand in for them.
    extra_listed_fits_for_windows: int = 2

    # --- The screen at the sites ---

    # The rows that the screen reads. With so few, the grids stay in cache.
    screen_rows: int = 320
    # Fits that the screen may queue for a parent that is explored, and for one that is only simplified.
    site_fits: int = 10
    simplifying_site_fits: int = 3
    # The most complexity that a factor of e in the loss is worth to a move. It is generous, because the screen sees
    # only a part of the gain.
    max_move_trade_off: float = 30.0
    # The complexity that a move may add without paying for it, so that an exchange at equal cost needs no gain.
    free_move_cost: float = 1
    # The most moves of a parent that are turned into proposals. Many are known already, and take no fit.
    max_tried_moves: int = 48
    # The bits that one unit of complexity is taken to cost, in the estimate of a move.
    bits_per_complexity: float = 4
    # Moves of each cost that are kept at one opening. More give the fits more near copies.
    moves_per_cost: int = 2
    # The most terms of a site whose terms are wrapped in a function. Every two of them are tried.
    max_wrapped_terms: int = 4
    # Sums of two functions of the same kind, such as two decays, that are fitted for a parent without functions.
    like_pair_fits: int = 4
    # The most summands of such a parent, counting its intercept. Raising it costs those fits for more parents.
    max_summands_for_like_pairs: int = 2
    # The powers of a parent's own fitted atoms that are tried as new factors.
    reused_atom_exponents: tuple[float, ...] = (1, -1, 0.5, -0.5, 2)
    # The powers of each variable that are tried as factors, besides the alphabet's single steps.
    higher_exponents: tuple[int, ...] = (3, 4, -3)

    # --- Simplifying. Wider tolerances give more proposals, each of which takes a fit. ---

    # A coefficient has cancelled if it is under this share of its largest part. What is left may be only noise.
    cancelled_share: float = 0.03
    # The distance from 1 within which the coefficients of an inner sum are tried as 1.
    unit_coefficient_tolerance: float = 0.1
    # The distance from a simple fraction within which a fitted exponent is tried as that fraction.
    root_tolerance: float = 0.02
    # The relative difference of parameters within which two atoms of one shape are tried as one atom.
    merging_tolerance: float = 0.15

    # --- Candidate grids. Finer grids give better starts, and make every screen slower. ---

    # The variables that get grids.
    grid_variables: int = 10
    # With no more variables than this, their squares, reciprocals and pairs get grids too.
    few_variables: int = 3
    # A column that is this many ranges away from 0 is measured from a centre in exponentials and waves.
    far_from_zero_ranges: float = 5
    # The geometric grid of rates of growth and decay, in factors of e across the operand's range.
    growth_rates: tuple[float, float, int] = (0.4, 150, 15)
    # The exponents of a fitted power of the operand.
    power_exponents: tuple[float, ...] = (
        *(-4.6, -3.3, -2.4, -1.6, -1.25, -0.75, -0.3),
        *(0.3, 0.7, 1.3, 1.7, 2.4, 3.3, 4.6),
    )
    # The distances of a pole or a branch point from the operand's range, in ranges: the usual nearest, the nearest
    # where rows crowd at the low end, and the farthest.
    near_pole_distance: float = 0.01
    min_pole_distance: float = 1e-6
    max_pole_distance: float = 6
    # The number of such distances, and how many are added for each decade below the usual nearest.
    pole_distances: int = 10
    pole_distances_per_decade: float = 1.5
    # The fixed exponents, and the starts for a fitted exponent, of the distance from such a point.
    pole_exponents: tuple[float, ...] = (-2, -1, -0.5, 0.5, 1, 2, 3)
    fitted_pole_exponents: tuple[float, ...] = (-3.3, -1.6, -0.3, 0.3, 1.6, 3.5)
    # The even grid of a slow wave's largest angle, in radians. It ends at about one period.
    slow_wave_angles: tuple[float, float, int] = (0.4, 6.4, 16)
    # The even grid of the positions of a zero, as shares of the range.
    zero_positions: tuple[float, float, int] = (0.02, 0.98, 13)
    # The geometric grid of the widths of a peak or a step, as shares of the range.
    peak_widths: tuple[float, float, int] = (0.01, 0.5, 8)
    # The first and the last position of a peak or a step, as shares of the range.
    peak_span: tuple[float, float] = (-0.1, 1.1)
    # A width has peak_density / width + min_peak_positions positions, but no more than max_peak_positions.
    peak_density: float = 1.7
    min_peak_positions: int = 4
    max_peak_positions: int = 50
    # The most periods in a periodogram along one operand.
    max_periods: int = 2048
    # The most periods along each of two operands, usually and for a first wave. The time grows with their square.
    max_periods_across: int = 8
    max_first_periods_across: int = 32

    # --- Relaxing exponents ---

    # The rows that exponents are fitted to. They are enough, as all rows still score the result.
    relaxing_rows: int = 400
    # The most variables and the most terms. Their product is the number of exponents that are fitted at once.
    relaxed_variables: int = 16
    relaxed_size: int = 6
    # The solver's steps. Exponents start further from their values than the parameters of an ordinary fit.
    relaxing_steps: int = 20
    # The solver stops at a step that promises less than this many rows' share of the loss, or than the least share.
    relaxing_tolerance_rows: float = 0.5
    min_relaxing_tolerance: float = 2e-3
    # The standard deviation of the prior on the change of an exponent. It holds those that the rows do not fix.
    exponent_prior: float = 3.0
    # The standard errors by which a rounding may move an exponent while the linearization still holds.
    trusted_rounding: float = 5.0
    # The code of a nonzero exponent p/q is exponent_nats + |p/q| + denominator_nats * log(q).
    exponent_nats: float = 2
    denominator_nats: float = 2
    # The code of a fitted exponent, besides that of its digits. Raising it favours fractions.
    fitted_exponent_nats: float = 8
    # The sites of a parent, the outermost first, that are each given one more monomial.
    extended_sites: int = 3

    # --- Scanning for a function of a monomial ---

    # The most fitted atoms of a parent that is scanned for another.
    max_scanned_atoms: int = 2
    # The largest terms of a parent, which are also scanned one by one.
    strongest_terms: int = 2
    # An operand's exponent is taken for 0 if it is under this share of the largest.
    faint_exponent_share: float = 0.15
    # The curvature gives exponents only up to a factor. Before rounding, the largest is scaled to each of these.
    largest_operand_exponents: tuple[float, ...] = (1.25, 2)
    # The variables that are tried alone as operands, where the curvature cannot be used.
    fallback_operands: int = 4
    # The operands that are taken from each other source: the best monomials, listed waves, and periodograms.
    operands_per_source: int = 2
    # The factor by which a function's effect may be off, as the first grid of scales is coarse.
    coarse_slack: float = 1.35
    # The best functions of the coarse grid, whose scales are then refined.
    refined_functions: int = 16
    # The ratios between neighbouring scales of the finer grids.
    scale_ratios: tuple[float, ...] = (1.15, 1.04, 1.01, 1.002, 1.0004)
    # Refining stops at this ratio if more than this share of the residual is left. A scale within 1% will then do.
    sufficient_scale_ratio: float = 1.01
    inexact_share: float = 0.01
    # The refined functions that become trials, and the solver's steps for each.
    scan_trials: int = 9
    first_trial_steps: int = 3
    # The multiple of the parent's loss above which a trial is given up after those steps.
    max_trial_loss_ratio: float = 1.3
    # The best trials, which take further steps and are proposed, and the number of those steps.
    relaxed_trials: int = 5
    further_trial_steps: int = 6
    # The best of those, in which the exponents of the operands may change too.
    freed_trials: int = 2
    # The monomials that get a periodogram, which covers all short products of six variables, and its most periods.
    wave_operands: int = 160
    max_monomial_periods: int = 32

    # --- Stepwise regression on monomials ---

    # The fall in the log loss that one unit of a term's cost must buy.
    log_loss_per_cost: float = 0.08
    # The extra cost of a listed function, which is a good mimic of a power.
    function_surcharge: int = 2
    # With no more letters than this, all their pairs are tried as the first term of a sum.
    max_paired_letters: int = 150
    # The steps of a hill climb towards the best monomial, and the monomials that it returns.
    climbing_steps: int = 4
    climbing_results: int = 8
    # The most exchanges of terms at each size of the sum.
    exchanges: int = 8
    # The share of the residual that a listed wave must explain to be tried as an operand.
    min_wave_share: float = 0.25

    # --- Transform fits ---

    # For each round of transform fits, the parents that are explored before it.
    parents_before_round: tuple[int, ...] = (0, 1, 1, 2, 3, 4, 8, 16)
    # The rounds that come before any search for polynomials.
    early_rounds: int = 2
    # The rounds that need no earlier equation.
    independent_rounds: int = 6
    # Nearer to 0 than this share of a row's usual size, a transform's slope says more of the noise than of the row.
    near_zero_share: float = 0.02
    # The radians that the target must span to be tried as an arcsine or an arccosine.
    min_angle_span: float = 0.3
    # A target changes sign by more than noise if rows of the rarer sign have this share of its sum of squares.
    max_wrong_sign_share: float = 0.01
    # The quantile at which the weights of a power law's rows are capped, so that a few rows do not decide it.
    power_law_weight_quantile: float = 0.9
    # The most listed factors of a power law, and the share of the loss that each further one may leave.
    power_law_factors: int = 4
    power_law_loss_share: float = 0.7
    # The variables that change sign of which every subset is tried for the sign of a power law.
    max_signed_variables: int = 8
    # The most terms of a sum inside a function.
    max_inner_terms: int = 6
    # A longer sum, or a ratio of higher degree, is proposed if it divides the loss by this. Lower values propose more.
    knee_ratio: float = 4
    # The highest degree and the most monomials of a numerator or a denominator. Larger ones are ill-conditioned.
    ratio_degree: int = 6
    ratio_monomials: int = 35
    # The rows that each such monomial needs.
    rows_per_ratio_monomial: int = 6
    # The passes that reweight the rows by 1/denominator, and the quantile below which a denominator gains no weight.
    ratio_passes: int = 3
    min_denominator_quantile: float = 0.05
    # The cheapest candidates on the grids, of which all pairs are tried. The time grows with their square.
    paired_candidates: int = 1400
    # A more expensive pair is proposed if it divides the loss by this.
    pair_knee_ratio: float = 2
    # A term under this share of the strongest only mends another's mistakes, and is dropped when a part is refitted.
    faint_term_share: float = 1e-3


LAW_SETTINGS = LawSettings()
