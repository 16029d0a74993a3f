"""The tuning numbers for differential equations.

Variances are relative to the square of a state's scale, as in `NoiseVariances`.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class DynamicsSettings:
    """Budgets, thresholds and weights, grouped by the stage that uses them."""

    # --- How much of the data is used ---

    # The most samples that a trajectory is fitted to. Every Gauss-Newton step takes time in proportion to them.
    max_collocation_samples: int = 6000
    # The most states, with the rates of a second-order system, for which a trajectory is fitted. A Gauss-Newton step
    # takes time in proportion to the cube of their number.
    max_collocation_states: int = 8
    # Samples used for each second of a time limit, because smoothing and weighting cannot stop half way.
    samples_per_second: int = 2000
    # Samples that are used on top of those, however short the time limit is.
    base_samples: int = 200
    # A note tells the user if less than this fraction of the samples was used.
    min_unremarked_fraction: float = 0.99
    # With fewer samples, a note tells the user that weak terms will be missed.
    few_samples: int = 50
    # Neighbouring samples are merged only while the longest segment has at least this many.
    min_samples_to_merge: int = 80
    # The fewest samples that are merged by a parabola. Through three, it would pass exactly and remove no noise.
    min_parabola_samples: int = 4
    # Samples that a segment keeps when segments are truncated. Raising it keeps longer segments, but fewer.
    min_truncated_samples: int = 40

    # --- Cutting runs into segments ---

    # A time step is a gap if it is this many times the median of the steps around it.
    gap_ratio: float = 8.0
    # Time steps in the moving window that defines the local sampling rate.
    neighbouring_steps: int = 21
    # A control is piecewise constant if it holds its value for more than this many samples on average.
    min_hold_samples: int = 15
    # The largest fraction of the samples that cutting at switches may leave in segments too short for a spline.
    max_lost_fraction: float = 0.1

    # --- Smoothing splines ---

    # Samples per polynomial piece in the finest spline that is cross-validated.
    finest_span: float = 1.5
    # The ratio between successive spans that are cross-validated. Raising it is faster and coarser.
    span_growth: float = 1.3
    # The cross-validated span is divided by this. Noise that gets through is accounted for later, whereas detail that
    # is smoothed away is not.
    span_margin: float = 1.5
    # The fewest pieces in all. With fewer, the regression has too few rows to estimate the size of its residuals.
    min_spline_pieces: int = 20

    # --- The weak form ---

    # Up to this many spline pieces, a window starts at every piece. Beyond it, at every second piece or less often.
    few_pieces: int = 40
    # More windows than this would only cost time, so they are set further apart.
    target_window_count: int = 250
    # The most spline pieces from one window to the next.
    max_window_stride: int = 8
    # Windows that are whitened together. The time for a batch grows with the cube of this.
    windows_per_batch: int = 300
    # Rounds of removing the estimated noise from the inputs. Each costs one eigendecomposition per batch.
    denoising_rounds: int = 2
    # The quadrature error is only an estimate, so it is multiplied by this.
    quadrature_safety_factor: float = 2.0

    # --- Searching for equations ---

    # Rounds of reweighting and searching. By then the terms have converged, or they alternate.
    max_rounds: int = 5
    # The same for the pilots, which only have to be good enough to fit a first trajectory.
    max_pilot_rounds: int = 2
    # The same for searches for laws.
    max_law_rounds: int = 2
    # A search also starts from all monomials up to the first of these degrees that gives few enough terms.
    dense_start_degrees: tuple[int, ...] = (3, 2)
    # The most terms in such a start.
    max_dense_start_terms: int = 40
    # The most terms in a polynomial that is only a step on the way to a law.
    max_pilot_terms: int = 14
    # The work limit of a search for laws (parents expanded, each weighted by its length) in the first round, and in
    # later rounds. Both are lower than for a table, because a system needs many searches.
    first_law_work_limit: int = 4
    law_work_limit: int = 14
    # The nats by which the system's fit must have improved before an equation is searched for again: among
    # polynomials, and among laws, whose search is far more expensive.
    repeat_search_nats: float = 5.0
    repeat_law_search_nats: float = 50.0
    # No law is sought for a polynomial that needs no process noise, and has at most these terms and this degree.
    unbeatable_terms: int = 3
    unbeatable_degree: int = 2
    # A polynomial with more terms and a higher degree than these is taken for the series of some other function.
    series_terms: int = 8
    series_degree: int = 5
    # A polynomial of up to this many terms is a start for the search for laws.
    max_law_start_terms: int = 5
    # A polynomial with more terms than this is first searched for a law on the trajectory's points.
    long_polynomial_terms: int = 6
    # That search is not repeated once the equation has at most this many parameters.
    short_law_parameters: int = 5
    # The points that it reads. Raising it makes every fit slower.
    pointwise_rows: int = 320
    # Points along the trajectory from which laws are proposed. Raising it makes proposals slower.
    max_proposal_points: int = 1000
    # The most finalists of one search that are fitted to the samples. Each is fitted only if those before it lose.
    max_finalists: int = 3
    # The process noise with which the fit of a finalist starts, as a fraction of the measurement variance.
    finalist_process_noise: float = 0.01
    # The precision of a search on the trajectory's points, as a multiple of the noise in the rates. Raising it gives
    # shorter and rougher equations.
    pointwise_precision_factor: float = 10
    # Fractions of the remaining time for the pilots, for a round of searches, and for the pointwise searches. The rest
    # is left for the stages that follow.
    pilot_time_share: float = 0.5
    round_time_share: float = 0.7
    pointwise_time_share: float = 0.8
    # A regression near a trajectory is only a linearization. Residuals below this fraction of the present ones cannot
    # be trusted if the trajectory is poor, so they buy no terms.
    linearization_floor: float = 0.01
    # A loss must exceed that of the measurement noise by this many variances to count as a pattern.
    pattern_margin: float = 15.0

    # --- Gauss-Newton steps ---

    # The most steps in one fit. A fit that needs more has the wrong equations.
    max_gauss_newton_steps: int = 15
    # How the measurement noise grows with a state's value is estimated once in this many steps, from the second on.
    steps_per_profile_update: int = 3
    # The fractions of a step that the line search tries, in turn.
    line_search_fractions: tuple[float, ...] = (1, 0.4, 0.15, 0.05, 0.01)
    # A fit has converged when a step is predicted to gain less loss than the first, and the likelihood changes by fewer
    # nats than the second. Lowering them costs steps.
    converged_gain: float = 0.05
    converged_nats: float = 0.3
    # The most mesh steps in all, beyond three per interval, and the most in one interval. Only a wild candidate asks
    # for more.
    max_extra_mesh_steps: int = 1500
    max_steps_per_interval: int = 128
    # The most parts into which one refinement divides a mesh step. The next Gauss-Newton step may divide them again.
    max_step_parts: int = 4
    # The integration error that the mesh aims at, as a fraction of the noise's standard deviation. Lowering it adds
    # mesh steps.
    mesh_error_fraction: float = 0.003
    # The least error that it aims at, as a fraction of the standard deviation at the variance floor.
    min_mesh_error_fraction: float = 0.1
    # The factor in the tolerance for a step's estimated error. Lowering it adds mesh steps.
    mesh_tolerance_factor: float = 0.3

    # --- Estimating the noise ---

    # Random vectors in the estimate of a trace. More are slower and more exact.
    trace_probes: int = 12
    # Process noise is kept only if it gains this many nats, plus one for each state.
    process_noise_nats: float = 6.0
    # The candidates for the fraction of the measurement variance that does not grow with the state's value.
    constant_noise_fractions: tuple[float, ...] = (1, 0.1, 1e-2, 1e-3, 1e-4, 1e-5)
    # Noise that grows with the value is chosen only if it gains this many nats.
    proportional_noise_nats: float = 4.0
    # A variance below this multiple of the variance floor counts as zero.
    negligible_variance_ratio: float = 4
    # Residuals are examined for patterns only if their variance is above this multiple of the floor.
    testable_variance_ratio: float = 100

    # --- The multistart fit of the user's equations ---

    # The most attempts, each from its own starting values.
    max_attempts: int = 24
    # The remaining attempts are skipped once this many have reached the best fit.
    agreeing_attempts: int = 3
    # If the best fit's residuals show a pattern, this many attempts must converge before the rest are skipped.
    attempts_if_patterned: int = 9
    # Fits whose likelihoods differ by fewer nats are equally good.
    same_fit_nats: float = 1.0
    # The user's starting values are used in at most this many attempts, until one converges.
    attempts_with_given_starts: int = 5
    # The standard deviation of random guesses, in decades: in the first attempt, and at most. It grows by one decade
    # in `attempts_per_decade` attempts, so later attempts look further afield.
    first_guess_decades: float = 0.3
    max_guess_decades: float = 1.5
    attempts_per_decade: int = 6
    # The same for the initial value of a state that was not measured.
    initial_state_decades: float = 0.5
    # The variances with which an attempt starts. The process noise dominates, so the trajectory follows the samples.
    first_measurement_noise: float = 1e-4
    first_process_noise: float = 1e-2
    # A state that was not measured starts with this fraction of that process noise.
    unmeasured_process_fraction: float = 0.01
    # Annealing multiplies the process noise by this at each level. Raising it is slower and gentler.
    annealing_factor: float = 0.1
    # The most Gauss-Newton steps in the annealing of one attempt, and at one level of process noise.
    max_annealing_steps: int = 60
    max_steps_per_level: int = 4
    # Thresholds are scanned again while the process noise is above this. With less, the trajectory has bent to them.
    threshold_scan_process_noise: float = 2e-6
    # One step changes a parameter by at most this multiple of its own size.
    max_relative_step: float = 9.0
    # One step takes a parameter that keeps its sign at most this fraction of the way to zero.
    max_step_towards_zero: float = 0.9

    # --- Forms with holes ---

    # Rows of smoothed derivatives for each piece of the spline. More are not independent, and would buy false terms.
    form_rows_per_piece: float = 2
    max_form_rows: int = 1000
    # The leading fillings of a state that are fitted to the samples, beside the best of each smaller size.
    form_finalists: int = 4

    # --- Verdicts ---

    # The verdict names the states whose process noise is above this fraction of the largest.
    named_process_noise_fraction: float = 0.1
    # A weighted sum of states is conserved if its variance is at most this fraction of the measurement variance.
    conserved_variance_fraction: float = 0.25
    # A state is part of that sum if its weight is above this, where the weights have unit norm.
    conserved_min_weight: float = 0.05
    # Two equally good fits are different solutions if a parameter differs by more standard errors than this.
    distinct_standard_errors: float = 4

    # --- Plots ---

    # The start of a plotted simulation is fitted to the samples of this many spline pieces.
    plot_start_pieces: int = 6
    # The most evaluations in that fit. Each costs a few simulations.
    plot_start_evaluations: int = 6

    # By default, laws are searched where polynomials fail only if the equations read at most this many inputs.
    max_inputs_for_default_laws: int = 3


DYNAMICS_SETTINGS = DynamicsSettings()
