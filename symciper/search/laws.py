"""Searching for a law: the same search in a larger alphabet, once for each link that the target admits."""

import math
from dataclasses import replace

import numpy as np

from symciper.algebra.language import Language
from symciper.algebra.links import IDENTITY, LINKS, Link
from symciper.algebra.terms import COMPOUND, TARGET
from symciper.data.table import Table
from symciper.fitting.form import Form
from symciper.search.advisers import weeded
from symciper.search.alphabets import law_alphabet
from symciper.search.beam import BeamSearch
from symciper.search.campaign import Campaign
from symciper.search.law_advisers import LawAdvisers
from symciper.search.noise import weigh_noise

MAX_LAW_SIZE = 8
FIRST_SIZE = 3  # every link is searched up to this size, and only the most promising beyond it
FINALISTS = 2
LAW_BITS, LINK_BITS = 1.0, 3.0


def law_form(
    table: Table, language: Language, constant: bool | None, link: Link = IDENTITY, relative: bool = False
) -> Form:
    # With 1/y or its square, a denominator would only repeat what another link can say.
    alphabet = law_alphabet(table, language, ratio=language.ratios and not link.name.startswith("1/"))
    return Form(alphabet, constant, link, relative, LAW_BITS + LINK_BITS * (link != IDENTITY))


def search_laws(campaign: Campaign, language: Language) -> None:
    options, table = campaign.options, campaign.table

    def enter(form: Form, like: BeamSearch | None = None, up_to: float = FIRST_SIZE) -> BeamSearch:
        search = campaign.begin(form, max_size=MAX_LAW_SIZE, like=like)
        if campaign.operator.wide:
            advisers = LawAdvisers(search.problem, language)
            search.tactics = replace(
                search.tactics,
                width=math.ceil(options.beam_width / 2),
                lookahead=3,
                patience=3,
                advisers=(weeded, advisers.relaxed, advisers.common_factor, advisers.scaled_if_short),
                rescuers=(advisers.scaled, advisers.unrounded),
                advise_all=True,
            )
        campaign.enter(search, up_to)
        return search

    enter(law_form(table, language, options.constant, relative=options.noise == "relative"))
    weigh_noise(campaign, enter)
    for link in _links(table, language) if not options.names_terms else ():
        if not _settled(campaign.leader):
            enter(law_form(table, language, options.constant, link, campaign.leader.problem.form.relative))
    for search in sorted(campaign.entrants, key=lambda search: search.best.bits)[:FINALISTS]:
        if search is campaign.leader or not _settled(campaign.leader):
            search.run(campaign.leader.best)
    weigh_noise(campaign, lambda form, like: enter(form, like, math.inf))


def _settled(search: BeamSearch) -> bool:
    """Whether no other link could do better: nothing is left to explain, or a bare monomial left no lead."""
    fit = search.best.fit
    bare = all(
        atom.column != COMPOUND and atom != TARGET and power % 1 == 0 for term in fit.terms for atom, power in term
    )
    plain = search.problem.form.link == IDENTITY and bare and len(fit.terms) == 1 and fit.intercept is None
    return fit.rss <= search.judge.floor or (plain and fit.rss < 0.5 * search.problem.total)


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
