"""The settings of the search among familiar laws."""

from dataclasses import dataclass


@dataclass(frozen=True)
class FamiliarSettings:
    """When familiar laws are tried, how they are screened, and what is refused."""

    # Rows that the grids are evaluated on. A start needs no more, and the grids then stay in cache.
    screen_rows: int = 128
    # Points of the first grid, for one, two, and three or more nonlinear parameters.
    grid_points: tuple[int, ...] = (24, 96, 192)
    # The widths of the finer grids about the best point, as shares of the first grid's width.
    zoom_widths: tuple[float, ...] = (0.3, 0.08)
    # The share of the constant's loss that the right law leaves at the best point of its grid: usually, and at most.
    grid_resolution: float = 0.003
    max_grid_error: float = 0.02
    # A law is fitted only if its loss on the grid, less the second, is within this factor of the least loss so far.
    hopeless_ratio: float = 2.5
    # The most laws that are fitted in one step, and the fewer that are when there are several inputs.
    fits_per_step: int = 30
    fits_with_several_inputs: int = 12
    # The most steps of a fit. Each law has one start, and a sum of decays takes dozens of steps from it.
    solver_steps: int = 50
    # The most ways to place a law in an equation that are screened: an input, a cofactor and other terms each.
    max_slots: int = 6
    # The most terms that stand beside a law. An equation with more is a polynomial with a bend.
    max_other_terms: int = 4
    # Peaks of the periodogram that a wave starts from.
    periods: int = 2

    # Steps that refine the best law, and the screened moves that each fits.
    refining_steps: int = 4
    moves_per_step: int = 4

    # The bits that say that an equation is a familiar law and no polynomial. Some law imitates any gentle curve, and
    # with these bits a straight line wins a tie.
    catalog_bits: float = 1.5
    # The bits that say that a law has a cofactor, or another term, before these are named.
    refinement_bits: float = 2.0
    # A nonlinear parameter costs this many bits less than a coefficient, as its effect apart from the others' is
    # about a quarter of the signal. It still costs at least the second number, so that noise buys no law.
    parameter_rebate_bits: float = 2.0
    min_parameter_bits: float = 2.5
    # With fewer degrees of freedom the rebate shrinks in proportion, as a flexible curve then fits well by chance.
    rebate_degrees_of_freedom: int = 10
    # The bits that say that a law has a baseline which its usual formula lacks.
    baseline_bits: float = 1.5
    # No pole may lie within this share of an input's range beyond the data, unless it is at 0.
    pole_margin: float = 0.02
    # The largest size of a fitted exponent. Beyond it a power imitates an exponential or a step.
    max_exponent: float = 12.0
    # The factor by which a scale or a ceiling may lie beyond the values of its input.
    max_reach: float = 100.0
    # The fewest periods of a wave within the data. With fewer, a sine imitates any bend.
    min_cycles: float = 0.9


FAMILIAR_SETTINGS = FamiliarSettings()
