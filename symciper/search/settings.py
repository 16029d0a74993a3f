"""The settings that decide how widely and how long a beam search looks."""

from dataclasses import dataclass


@dataclass(frozen=True)
class SearchSettings:
    """The budgets and thresholds of the beam search."""

    # The default cap on the terms of a polynomial that competes with laws. It is above the cap for a law, because a
    # polynomial's terms are simpler.
    max_size_beside_laws: int = 12
    # The number of terms from which an equation counts as long. The beam then holds little but near copies of the best.
    long_size: int = 8

    # How many refinements of a parent get an exact code length in the screen: three default beams' worth.
    short_list: int = 48
    # The same number for a long parent, of whose refinements far fewer are fitted.
    long_short_list: int = 16
    # How many monomials of a sweep are also proposed one at a time. Each costs one more fit.
    single_sweep_terms: int = 4
    # A term is weak if it lowers the loss by less than (this number + ln rows) residual variances, which is BIC's
    # penalty plus a margin. Raising the margin removes more terms at once.
    weak_term_margin: int = 4

    # The search follows the front up to this many sizes from the best, as several terms may only pay together.
    lookahead: int = 5
    # The lookahead's counterpart below a long best, in sizes. Far shorter equations did not lead past such a best.
    long_lookback: int = 3
    # A step refines beam_width // size leaders, where the size counts as at least this many terms. Raising it saves
    # work while equations are short, and explores less.
    min_leader_divisor: int = 8
    # The share of the beam's width that every step fits. For a long best, a larger share gave no shorter codes.
    always_fitted_share: float = 1 / 6
    # While the best is short, a step also fits the refinements within this many bits of its most promising one.
    contender_bits: float = 10.0
    # How many structures without a lower bound share one pass over the rows. Their columns still fit in memory.
    unscreened_batch: int = 128

    # The steps without a new best that end a search: one for each size of the lookahead, and one more.
    patience: int = 6
    # The number of steps whose gain predicts a search's further gain. It exceeds the patience, so that one stall does
    # not end the search.
    recent_steps: int = 10
    # A search that gained fewer bits per row than this in its recent steps (0.35% of the RMSE) is making slow progress.
    min_gain_per_row: float = 0.005
    # The steps without a new best that end a search which is making slow progress. Raising it spends more time on
    # small gains.
    slow_patience: int = 3
    # A search is expected to gain at most this multiple of its recent gain. Raising it keeps a losing search going.
    optimism: int = 2

    # How many of a beam's leaders seed another search. The fits behind them are near copies.
    finalists: int = 4
    # A promising structure whose fit is this many bits behind is taken to be in a local optimum, and is fitted again.
    local_optimum_bits: float = 50.0


SEARCH_SETTINGS = SearchSettings()
