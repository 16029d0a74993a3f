"""Searching for a law: the same search, in a ladder of ever larger alphabets and under each link.

A rich alphabet can mimic anything, and its mimics crowd a plain law out of the beam. So the small
alphabets go first. They also have the shorter codes, which finds their laws under more noise.
"""

import math
from collections import defaultdict
from dataclasses import replace

import numpy as np

from symciper.algebra.language import Language
from symciper.algebra.links import IDENTITY, LINKS, Link
from symciper.algebra.terms import COMPOUND, TARGET
from symciper.data.table import Table
from symciper.fitting.form import Form
from symciper.search.alphabets import law_alphabet
from symciper.search.beam import BeamSearch
from symciper.search.campaign import Campaign
from symciper.search.law_advisers import law_advisers
from symciper.search.noise import prefers_other_noise
from symciper.search.scale_adviser import Scans

MAX_LAW_SIZE = 8
LINK_BITS = 3.0
HOPELESS = 100.0  # bits

# What each rung of the ladder leaves out of the language.
RUNGS = {
    "powers": {"functions": (), "pairs": False, "scaled": (), "fitted_exponents": False, "ratios": False},
    "factors": {"scaled": (), "fitted_exponents": False, "ratios": False},
    "ratios": {"scaled": (), "fitted_exponents": False, "pairs": False},
    "scaled": {"ratios": False},
    "all": {},
}


def law_form(table: Table, language: Language, rung: str, link: Link, constant: bool | None, relative: bool) -> Form:
    language = _on_rung(language, rung, link)
    bits = 1 + list(RUNGS).index(rung) + LINK_BITS * (link != IDENTITY)
    return Form(law_alphabet(table, language), constant, link, relative, bits)


def search_laws(campaign: Campaign, language: Language) -> None:
    ladder = _Ladder(campaign, language)
    ladder.climb("powers", IDENTITY, 3)
    ladder.weigh_noise()
    ladder.climb("factors", IDENTITY, 2)
    ladder.climb("scaled", IDENTITY, 1)
    if _is_bare_monomial(campaign.leader):
        return
    ladder.weigh_noise()
    links = [] if campaign.options.names_terms else _links(campaign.table, language)
    for link in links:
        ladder.climb("powers", link, 3)
    for link in ladder.best_links(4):
        ladder.climb("factors", link, 3)
    for link in (IDENTITY, *(link for link in links if link.name in ("y^2", "log(y)"))):
        ladder.climb("ratios", link, 1 if link.name == "log(y)" else 3)
    for link in dict.fromkeys([IDENTITY, *ladder.best_links(2)]):
        ladder.climb("scaled", link, 2)
    ladder.weigh_noise()
    for rung, link in sorted(ladder.searches, key=lambda key: ladder.searches[key].best.bits)[:2]:
        ladder.climb(rung, link, 3 if rung == "scaled" else MAX_LAW_SIZE)
    ladder.climb("all", campaign.leader.problem.form.link, 3)
    ladder.weigh_noise()


class _Ladder:
    """The searches for one law, by rung and link. Each can be taken up again for longer equations."""

    def __init__(self, campaign: Campaign, language: Language) -> None:
        self.campaign, self.language = campaign, language
        self.searches: dict[tuple[str, Link], BeamSearch] = {}
        self.relative = campaign.options.noise == "relative"
        self.reach: dict[BeamSearch, float] = {}
        self.scans: defaultdict[tuple[Link, bool], Scans] = defaultdict(Scans)

    def climb(self, rung: str, link: Link, up_to: float) -> None:
        """Search one form, refining equations of up to so many terms, unless the law has been found."""
        campaign, search = self.campaign, self.searches.get((rung, link))
        if campaign.entrants and campaign.leader.best.fit.rss <= campaign.leader.judge.floor:
            return
        if campaign.entrants and (size := len(campaign.leader.best.fit.terms)) <= self.reach.get(campaign.leader, -1):
            # No further term paid there, so what is left is mostly noise, and only as short a law could win.
            up_to = min(up_to, max(size - (rung == "scaled"), 1)) if search is not campaign.leader else up_to
            behind = [
                found.best.bits - campaign.leader.best.bits
                for (_, used), found in self.searches.items()
                if used == link
            ]
            if min(behind, default=0) > HOPELESS and campaign.leader.best.fit.rss < 0.5 * campaign.leader.problem.total:
                return
        if search is None or search.problem.form.relative != self.relative:
            language = _on_rung(self.language, rung, link)
            if any(
                _on_rung(self.language, other, link) == language
                for other, used in self.searches
                if used == link and other != rung
            ):
                return
            form = law_form(campaign.table, self.language, rung, link, campaign.options.constant, self.relative)
            below = [found for (_, used), found in self.searches.items() if used == link]
            like = search or (
                min(below, key=lambda found: found.best.bits) if rung == "all" else self.searches.get(("powers", link))
            )
            search = self._advised(campaign.begin(form, max_size=MAX_LAW_SIZE, like=like), language)
        campaign.enter(search, up_to)
        if search.started:
            self.searches[rung, link], self.reach[search] = search, max(up_to, self.reach.get(search, 0))
            if search.best.fit.rss <= search.judge.floor:
                search.run()  # an exact equation may yet have a shorter spelling

    def weigh_noise(self) -> None:
        for (rung, link), search in list(self.searches.items()):
            if search is self.campaign.leader and prefers_other_noise(self.campaign):
                self.relative = not search.problem.form.relative
                self.climb(rung, link, self.reach[search])
                self.relative = self.campaign.leader.problem.form.relative
                return

    def best_links(self, count: int) -> list[Link]:
        ranked = sorted(self.searches, key=lambda key: self.searches[key].best.bits)
        return list(dict.fromkeys(link for _, link in ranked if link.name != "log(y)"))[:count]

    def _advised(self, search: BeamSearch, language: Language) -> BeamSearch:
        if self.campaign.operator.wide and search.started:
            form = search.problem.form
            advisers = law_advisers(search.problem, language, self.scans[form.link, form.relative])
            search.tactics = replace(
                search.tactics, lookahead=2, patience=math.inf, advisers=advisers, rescuers=(), by_size=2
            )
        return search


def _on_rung(language: Language, rung: str, link: Link) -> Language:
    language = replace(language, **RUNGS[rung])  # type: ignore[arg-type]
    # Under 1/y a denominator, and under log(y) a logarithm, would only repeat what another form can say.
    functions = tuple(name for name in language.functions if (name, link.name) != ("log", "log(y)"))
    return replace(language, ratios=language.ratios and not link.name.startswith("1/"), functions=functions)


def _is_bare_monomial(search: BeamSearch) -> bool:
    """Whether one plain term explains most of the target and has left no lead, so that no link could do better."""
    fit = search.best.fit
    factors = [factor for term in fit.terms for factor in term]
    plain = all(atom.column != COMPOUND and atom != TARGET and exponent % 1 == 0 for atom, exponent in factors)
    return plain and len(fit.terms) == 1 and fit.intercept is None and fit.rss < 0.5 * search.problem.total


def _links(table: Table, language: Language) -> list[Link]:
    """Return the links whose range holds the target, give or take some noise, and that bend over it."""
    low, high = np.quantile(table.sample.target, [0.05, 0.95])
    margin = 0.2 * math.sqrt(np.mean(table.sample.target**2))
    links = [LINKS[name] for name in LINKS if name in language.links]
    return [
        link
        for link in links
        if link.low - margin < low < high < link.high + margin
        and (link.high == math.inf or high - low > 0.3)
        and (link.name != "1/y" or low > -margin or high < margin)
    ]
