"""The tuning numbers of this folder."""

from dataclasses import dataclass


@dataclass(frozen=True)
class LawSettings:
    """Each setting stands with its unit and its reason."""

    # terms: a longer one is a series
    max_size: int = 8
    # of variables with a difference and a sum: all those of ten
    max_column_pairs: int = 45
    # for all exponents at once, which start further from their values
    relaxing_steps: int = 20
    # terms
    short_size: int = 3
    # parents in all, each weighed by its length
    work_limit: int = 36
    # parents without a better best, once it leaves only noise: more, the longer it is
    min_patience: int = 2
    # parents without a better best, once it leaves only noise: more, the longer it is
    max_patience: int = 7
    # of a law that no outline is likely to shorten
    short_complexity: int = 6
    # For parents in turn: the complexity that a factor of e in the misfit is worth, and the most that goes unpunished
    trade_offs: tuple[tuple[float, int], ...] = ((0.5, 5), (2.5, 9), (1.0, 7), (4.0, 13), (6.0, 30))
    # complexity that counts against a parent, for each earlier one with the same shapes
    similarity_penalty: float = 1.0
    # the most that it is worth to a refinement: the screen sees only a part of the gain
    max_move_trade_off: float = 30.0
    # for each parent: of the screen at its sites, and of each size by listed factors
    nested_fits: int = 10
    # for each parent: of the screen at its sites, and of each size by listed factors
    listed_fits: int = 1
    # sums of two like atoms that are fitted, for each plain parent
    twins: int = 4
    # that the screen reads: the grids then stay in cache
    screen_rows: int = 320
    # that get grids, and up to which their squares and pairs do too
    grid_variables: int = 10
    # that get grids, and up to which their squares and pairs do too
    few_variables: int = 3
    # the share of a misfit, in rows, that some candidate explains even of pure noise
    significant_rows: int = 12
    # parents, for each kind of outline
    outlines_after: tuple[int, ...] = (0, 1, 1, 2, 3, 4, 8, 16)
    # kinds that come before any polynomial, and that need no earlier equation
    first_outlines: int = 2
    # kinds that come before any polynomial, and that need no earlier equation
    blind_outlines: int = 6
    # of a sum inside a function, and listed factors of a power law
    outlined_terms: int = 6
    # of a sum inside a function, and listed factors of a power law
    power_law_factors: int = 4
    # whose pairs are all tried
    outlining_factors: int = 1400
    # of a numerator or a denominator: higher ones are ill-conditioned
    ratio_degree: int = 6
    # of a numerator or a denominator: higher ones are ill-conditioned
    ratio_monomials: int = 35
    # of which all pairs are tried as the first term of a sum
    paired_factors: int = 150
    # towards the best monomial, and of terms at each size of a stepwise regression
    climbing_steps: int = 4
    # towards the best monomial, and of terms at each size of a stepwise regression
    exchanges: int = 8
    # enough to fit exponents to, as all rows still judge
    relaxing_rows: int = 400
    # their product is the number of exponents that are fitted at once
    relaxed_variables: int = 16
    # their product is the number of exponents that are fitted at once
    relaxed_size: int = 6
    # sums of a parent, the outermost first, that each get a monomial
    grown_sites: int = 3
    # functions whose scale is fixed on finer grids, and of those, how many take a few steps
    zoomed: int = 16
    # functions whose scale is fixed on finer grids, and of those, how many take a few steps
    scanned: int = 9
    # of those, how many are relaxed, and how many may change their operands
    relaxed_trials: int = 5
    # of those, how many are relaxed, and how many may change their operands
    freed_trials: int = 2
    # for periodograms: all short products of six variables, and their periods
    wave_operands: int = 160
    # for periodograms: all short products of six variables, and their periods
    monomial_turns: int = 32


LAW_SETTINGS = LawSettings()
