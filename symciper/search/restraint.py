"""Keeping a polynomial from blowing up on new rows.

A code length judges a fit on the rows at hand. Where a few outlying rows carry a high power, that says
little about the next one. Such a fit is charged for the error that its leverage foretells, and has to beat
searches of lower degree with that charge.
"""

import math

from symciper.fitting.leverage import inflation
from symciper.search.beam import BeamSearch
from symciper.search.campaign import Campaign

HARMLESS = 1.1  # an inflation of the squared error that is not worth another search


def restrain(campaign: Campaign) -> None:
    """Leave, as the only entrant, the search whose best has the fewest bits once charged."""
    if campaign.table.sample.windows is not None:  # a short transient is evidence, and no outlier
        return
    boldest = campaign.leader
    if _charged(boldest) - boldest.best.bits < boldest.problem.rows / 2 * math.log2(HARMLESS):
        return
    charged = {search: _charged(search) for search in campaign.entrants}
    try:
        for search in sorted(campaign.entrants, key=lambda search: search.best.bits):
            # A lower degree cannot shorten the code itself, so there is a bound on what it can win.
            while search.best.bits < min(charged.values()) - 1 and (degree := _degree(search)) > _lowest(search):
                cap = max(min(degree - 1, math.ceil(0.6 * degree) + 1), _lowest(search))
                search = campaign.begin(search.problem.form, max_degree=cap, like=search)
                search.run()
                charged[search] = _charged(search)
    finally:
        campaign.entrants = [min(charged, key=charged.__getitem__)]
    if _degree(campaign.leader) < _degree(boldest):
        campaign.notes.append(
            f"An equation of degree {_degree(boldest)} has a shorter code, but leans on a few outlying rows and "
            f"was passed over. Set max_degree={_degree(boldest)} to allow it."
        )


def _charged(search: BeamSearch) -> float:
    bits, fit = search.best
    exact = fit.rss <= search.judge.floor
    return bits + (0 if exact else search.problem.rows / 2 * math.log2(inflation(search.problem, fit)))


def _degree(search: BeamSearch) -> int:
    return max(map(search.refiner.cost, search.best.fit.terms), default=0)


def _lowest(search: BeamSearch) -> int:
    """Return the lowest cap that the user's own terms allow."""
    return max([1, *map(search.refiner.cost, search.standings.fitted[0].fit.terms)])
