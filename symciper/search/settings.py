"""The tuning numbers of this folder."""

from dataclasses import dataclass


@dataclass(frozen=True)
class SearchSettings:
    """Each setting stands with its unit and its reason."""

    # the same for the polynomials that compete with laws, whose terms are simpler
    max_size_beside_laws: int = 12
    # refinements of a parent that get their exact code: three beams' worth
    short_list: int = 48
    # the same for a long parent, of whose refinements far fewer are fitted
    long_short_list: int = 16
    # terms beyond the best, as several may only pay together
    lookahead: int = 5
    # steps without a better best: one for each size of the lookahead, and one more
    patience: int = 6
    # terms, from which a beam holds little but near copies of the best
    long_size: int = 8
    # of the beam's width that every step fits: for a long best, more gave no shorter codes
    sure_share: float = 1 / 6
    # behind the most promising refinement of a short one: the rest are not even its rivals
    contending_bits: float = 10.0
    # the lookahead's counterpart below such a best: far shorter equations never led past it
    long_lookback: int = 3
    # whose gain foretells a search's: more than its patience, so that one stall does not end it
    recent_steps: int = 10
    # bits a row, or 0.35% of the RMSE: a search that gains less in those steps is spared its patience
    min_gain_per_row: float = 0.005
    # structures without an estimate that share one pass: their columns still fit in memory
    unscreened_batch: int = 128
    # of a beam that seed another search: those behind them are near copies
    finalists: int = 4
    # bits: so poor a fit of a promising structure is a local optimum, and gets another try
    local_optimum_bits: float = 50.0


SEARCH_SETTINGS = SearchSettings()
