"""Keeping a polynomial from blowing up on new rows.

A code length judges a fit on the rows at hand. Where a few outlying rows carry a high power, that says
little about the next one. Such a fit has to beat searches of lower degree, under a code for errors with
heavy tails and with a charge for the error that its leverage foretells.
"""

import math
from typing import NamedTuple

from symciper.fitting.leverage import Leaning
from symciper.search.beam import BeamSearch
from symciper.search.campaign import Campaign
from symciper.search.wishes import wishes_in

CAPS = (6, 4, 3, 2, 1)


class Risk(NamedTuple):
    """A search's best, in bits with heavy-tailed errors, and how its squared error may grow on new rows."""

    search: BeamSearch
    bits: float
    inflation: float

    @property
    def charged(self) -> float:
        return self.bits + self.search.problem.rows / 2 * math.log2(self.inflation)


def restrain(campaign: Campaign) -> None:
    """Leave, as the only entrant, the search whose best has the fewest bits once charged."""
    boldest, options = campaign.leader, campaign.options
    # Whoever sets a degree means it, a law has few terms, and in dynamics a short transient is no outlier.
    if options.max_degree is not None or options.laws or campaign.table.sample.windows is not None:
        return
    if boldest.effort.exact or _degree(boldest) < 2:
        return
    # Up to this inflation another search is not worth while. Many rows dilute the sign of a wild one.
    harmless = 1 + min(max(200 / boldest.problem.rows, 0.03), 0.1)
    if Leaning(boldest.problem, boldest.best.fit).inflation() < harmless:
        return
    risks = [_risk(search) for search in sorted(campaign.entrants, key=lambda search: search.best.bits)]
    try:
        for risk in risks.copy():
            lowest = _lowest_cap(campaign, risk.search)
            for cap in CAPS:
                # A lower degree seldom shortens the code itself, but a plane may: wild rows do not bend it.
                could_win = risk.bits < min(other.charged for other in risks) or cap == 1
                if could_win and risk.inflation > harmless and lowest <= cap < _degree(risk.search):
                    risks.append(risk := _risk(campaign.capped(risk.search, cap)))
    finally:
        campaign.entrants = [min(risks, key=lambda risk: risk.charged).search]
    if _degree(campaign.leader) < _degree(boldest):
        campaign.notes.append(
            f"An equation of degree {_degree(boldest)} has a shorter code, but leans on a few outlying rows and "
            f"was passed over. Set max_degree={_degree(boldest)} to allow it."
        )


def _risk(search: BeamSearch) -> Risk:
    leaning = Leaning(search.problem, search.best.fit)
    return Risk(search, search.best.bits + leaning.heavy_tailed_bits(), leaning.inflation())


def _degree(search: BeamSearch) -> int:
    return max(map(search.refiner.cost, search.best.fit.terms), default=0)


def _lowest_cap(campaign: Campaign, search: BeamSearch) -> int:
    """Return the lowest degree that the user's own terms allow."""
    starts = wishes_in(search.problem.form, campaign.table, campaign.options).starts
    return max([1, *(search.refiner.cost(term) for start in starts[:1] for term in start)])
