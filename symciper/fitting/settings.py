"""The numbers that tune how hard the fitting methods work."""

from dataclasses import dataclass


@dataclass(frozen=True)
class FittingSettings:
    """Budgets and thresholds of fitting."""

    # --- The nonlinear solver

    # Gauss-Newton steps for a candidate equation. A fit that needs more has started from the wrong place.
    solver_steps: int = 14
    # A candidate's fit stops when a step predicts a gain below this many mean squared residuals.
    candidate_tolerance: float = 0.01
    # A fit that cannot reach the loss that the search needs is abandoned when both its undamped and its damped step
    # predict less than these shares of the loss. Raising them saves steps, and risks a fit that was only slow.
    hopeless_full_gain: float = 0.9
    hopeless_step_gain: float = 0.04
    # The trust region's radius is the last step's length times this factor, if that step went well.
    radius_growth: float = 3.0
    # The same after a step that did not lower the loss.
    radius_shrinkage: float = 0.25
    # The share of its predicted gain that a step must achieve to have gone well.
    good_step_share: float = 0.25
    # Descents that polish a reported fit whose weights depend on its predictions. Such weights settle slowly.
    polishing_rounds: int = 4

    # --- The block solver, for parameters that differ between groups

    # The damping of the first step, on normal equations with a unit diagonal. Starts are mostly good, so it is small.
    first_damping: float = 1e-4
    # A fit has converged if one more step would move each group by less than this many standard errors.
    group_convergence_step: float = 0.1
    # The first and the largest shrinkage, as multiples of what one group's rows say of a parameter.
    first_shrinkage: float = 1e-4
    max_shrinkage: float = 1e4
    # The factor by which the shrinkage may grow in one step. A larger one can pin values before they have spread out.
    max_shrinkage_leap: float = 5.0
    # The shrinkage has settled when it changes by less than about this many of its standard errors.
    shrinkage_tolerance: float = 0.05

    # --- The constant term of a nonlinear fit, where the score may choose. Both are in residual variances.

    # The fit is repeated without its constant if that would raise the loss by less. Raising it costs more fits.
    drop_constant_threshold: float = 60.0
    # The fit is repeated with a constant if that would lower the loss by more. Lowering it costs more fits.
    add_constant_threshold: float = 6.0

    # --- The sweep

    # Monomials that a table in memory may always sweep. So many cost less than one step of the search.
    sweep_monomials: int = 4000
    # The highest degree to which those monomials may go.
    sweep_max_degree: int = 6
    # Rows times monomials that are worth spending to reach the second or third degree.
    sweep_work: float = 1e10
    # Monomials that a sweep returns. Weaker ones mostly owe their strength to a correlation with the stronger.
    sweep_results: int = 12
    # A monomial counts if its squared t statistic exceeds this multiple of the logarithm of the number swept.
    # Raising it gives fewer false leads, and misses weaker terms.
    sweep_threshold: float = 1.5

    # --- Breakpoints and periods

    # Rows of a large table that are gathered in memory, to place breakpoints among and to grow trees on.
    gathered_rows: int = 50_000
    # Cycles over a column's range that a periodogram may cover. It then takes about a tenth of a second.
    max_cycles: int = 65_536

    # --- Requirements

    # Points of the box at which every fit of a search is held to monotonicity and bounds. Only the finalists are
    # held to them throughout the box.
    constraint_points: int = 256
    # Linearized steps of a constrained fit, for an equation that is not linear in its parameters.
    constrained_steps: int = 12
    # Those steps have converged when the loss changes by less than this many mean squared residuals.
    constrained_tolerance: float = 0.1
    # Standard errors by which a requirement has to hold at the points, so that it also holds between them.
    constraint_margin: float = 0.01

    # --- The random search of the box for a point that violates a requirement

    # Walks, the steps of each walk, and the trial moves of each step. Together they cost as much as a few fits.
    box_walks: int = 64
    box_steps: int = 14
    box_tries: int = 10
    # The size of the first and of the last step, as shares of each input's range.
    box_first_step: float = 0.3
    box_last_step: float = 1e-4
    # The probability that a move changes a given input. A walk along a face or a breakpoint has to stay on it.
    box_move_probability: float = 0.6
    # Points are spread over this interval, in shares of each input's range, and then clipped to the box. Many thus
    # lie on its faces, where extremes are most often found.
    box_spread: tuple[float, float] = (-0.15, 1.15)
    # The share of the points that lie at a breakpoint, in an input that has one. Extremes are common there too.
    box_breakpoint_share: float = 0.4

    # For tests of residuals, a limit that is repeated becomes at most this many rows, each with a value of its own.
    max_limit_copies: int = 100


FITTING_SETTINGS = FittingSettings()
