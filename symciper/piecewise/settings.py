"""The tuning numbers of the searches for piecewise equations and for trees."""

from dataclasses import dataclass


@dataclass(frozen=True)
class PiecewiseSettings:
    """How hard and where the searches for breaks and trees look."""

    # --- Piecewise equations ---

    # The most terms, unless the user sets max_size. Each has more to read than a term of a polynomial.
    max_size: int = 40
    # The highest degree, unless the user sets max_degree. Higher products run wild in corners that have no rows.
    max_degree: int = 4
    # The most terms of a best equation for which a search without products is made too, as a start. A longer equation
    # is not two lines.
    additive_size: int = 8
    # The most breaks in one term. More mark off a corner that has hardly any rows.
    max_breaks_per_term: int = 3
    # The bits for each further column in a product with a kink, times the rows that carry it. A product on four rows
    # then has to save 10 more bits, and one on hundreds next to none. Raising it favours sums over products.
    corner_bits: float = 40.0
    # The rows that each side of a break needs. Fewer are outliers, and no regime.
    min_piece_rows: int = 10
    # A small table needs only its rows divided by this, ...
    small_table_divisor: int = 10
    # ... but never fewer than this, which is also enough for a leaf of classes.
    fewest_piece_rows: int = 2

    # --- The screen for breaks ---

    # The bins of a column, between which breaks are screened. Breakpoints are later moved between the rows.
    bins: int = 32
    # The most columns that may break. The screen's work grows with their square.
    max_break_columns: int = 64
    # The stems that breaks are tried with in one step. The screen then takes about as long as the step's fits.
    stems_per_step: int = 24
    # The best additions, and the best replacements, that get an exact code length.
    short_list: int = 6
    # The proposals of each size from one parent. The rest are rewrites of the same break.
    proposals_per_size: int = 3
    # The passes over a large table for new breaks. Its sample has already shown the strong ones.
    max_table_passes: int = 8

    # --- Moving breakpoints ---

    # The most terms of a short equation, whose breakpoints are moved at every step. In a longer one, the neighbours of
    # a break make up for where it stands.
    short_size: int = 5
    # How often the breakpoints of a longer equation are moved all the same. Each time takes many fits.
    long_equation_moves: int = 2
    # The most terms for which opposite kinks are tried at one breakpoint. In more terms, kinks only bend a curve.
    max_paired_kinks_size: int = 12
    # During a search, moving stops at a step that promises less than this many rows' share of the loss.
    moving_tolerance_rows: float = 0.01
    # The most Gauss-Newton steps for the breakpoints of paired kinks. Each takes at least one fit.
    max_paired_kink_steps: int = 14
    # The shares of a Gauss-Newton step that are tried in turn for the breakpoints of paired kinks.
    step_lengths: tuple[float, ...] = (1, 1 / 2, 1 / 8)
    # The standard errors by which the breakpoint of a kink may be rounded, and that of paired kinks, which is final.
    kink_rounding: float = 0.1
    paired_kink_rounding: float = 0.01
    # Moving kinks may give a row this leverage, or this multiple of the highest before. With more, a kink makes a
    # term for one row.
    max_leverage: float = 0.5
    max_leverage_growth: float = 1.1

    # --- Trees ---

    # The most terms of a tree, unless the user sets max_size.
    max_tree_size: int = 400
    # The most splits above a leaf.
    max_tree_depth: int = 12
    # The highest degree in a leaf. A split does more than a cube, and does not run wild.
    leaf_degree: int = 2
    # The most monomials that a leaf chooses from, unless the linear ones alone are more.
    max_leaf_candidates: int = 160
    # The most terms of a leaf. A leaf that needs more should be split.
    max_leaf_size: int = 12
    # The terms that a leaf tries beyond its best number so far, as some only pay together.
    leaf_lookahead: int = 2
    # The rows that each term of a leaf needs, and each term of the planes that rank the splits.
    rows_per_leaf_term: int = 4
    rows_per_plane_term: int = 8
    # The bits of a coefficient while a tree grows. The scorer later codes it in full.
    coefficient_bits: float = 4.0
    # The thresholds of a column that are tried at a node. The breakpoint is later moved between the rows.
    split_thresholds: int = 24
    # The columns whose best split for planes gets real leaves. More make each node slower.
    plane_splits: int = 2
    # The most leaves of a branch whose splits are tried in another order. Each try fits all of them again.
    max_reordered_leaves: int = 6
    # The multiples of its own code at which a tree is pruned. They give the smaller trees of the front.
    pruning_penalties: tuple[float, ...] = (1000, 300, 100, 30, 10, 5, 3, 2, 1.4, 1)


PIECEWISE_SETTINGS = PiecewiseSettings()
