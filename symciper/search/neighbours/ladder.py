"""Searching for a law: the same search, in a ladder of ever larger alphabets and under each link.

A rich alphabet can mimic anything, and its mimics crowd a plain law out of the beam. So each alphabet has a search
of its own. The small ones are cheap and have the shorter codes, which finds their laws under more noise.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from symciper import budgets
from symciper.algebra.links import IDENTITY, LINKS, Link
from symciper.algebra.terms import COMPOUND, TARGET
from symciper.search.agenda import Agenda, Bid
from symciper.search.loop import Search
from symciper.search.plans import RUNGS, Plan, Rung, language_on


def other_alphabets_and_links(agenda: Agenda) -> Iterator[Bid]:
    """Bid for the laws' searches in the order of the work that they would have had, over their promise."""
    if not agenda.options.laws or any(plan.rung is None for plan in agenda.searches):
        return
    if not (ranked := agenda.ranked()):
        yield Bid(Plan(agenda.options.noises[0], RUNGS[0]))
    elif agenda.searches[ranked[0]].beam.exact:
        yield Bid(ranked[0])  # it may yet have a shorter spelling
    else:
        for _, plan in sorted(_dues(agenda, ranked), key=lambda pair: pair[0]):
            yield Bid(plan, None if plan in agenda.searches else _nearest(agenda, ranked, plan))


def _dues(agenda: Agenda, ranked: list[Plan]) -> Iterator[tuple[float, Plan]]:
    """Yield each search that is within the horizon. The promise of a link is one over its rank."""
    leader = agenda.searches[ranked[0]]
    explains = leader.problem.explains(leader.best.fit)
    finished = _next_size(leader) > leader.best.size  # no further term paid, so what is left is mostly noise
    horizon = budgets.LINK_DELAY if explains and _is_bare_monomial(leader) else budgets.HORIZON
    heads = {plan.link: agenda.searches[plan].best.bits for plan in reversed(ranked)}
    links = list(dict.fromkeys([*(plan.link for plan in ranked), *_links(agenda)]))
    for rank, link in enumerate(links, 1):
        hopeless = finished and explains and heads.get(link, -math.inf) > leader.best.bits + budgets.HOPELESS
        for rung in _rungs(agenda, link)[: 1 if hopeless else None]:
            plan = Plan(ranked[0].noise, rung, link)
            twins = (agenda.searches.get(replace(plan, noise=noise)) for noise in agenda.options.noises)
            size = max(map(_next_size, filter(None, twins)), default=0)
            if size > rung.longest or (finished and plan != ranked[0] and size > max(leader.best.size, 1)):
                continue
            # Links are ranked by what they found in the first alphabet, so each has all of that.
            due = rung.delay + rung.effort * (size + 1) * (1 if link == IDENTITY or rung == RUNGS[0] else rank)
            due += budgets.LINK_DELAY * (link != IDENTITY)
            if size > budgets.SHORT_LAW:
                due = budgets.HORIZON if plan in ranked[: budgets.LONG_SEARCHES] else math.inf
            if due <= horizon:
                yield due, plan


def _next_size(search: Search) -> float:
    parents = search.beam.parents() if search.started else None
    return parents[0].size if parents else math.inf


def _nearest(agenda: Agenda, ranked: list[Plan], plan: Plan) -> Search | None:
    """Return the search that a new one sets out from. Only the largest alphabet takes in the mimics of others."""
    alike = [other for other in ranked if other.link == plan.link]
    wanted = [
        other for rung in (plan.rung, RUNGS[0]) for other in alike if other.rung == rung or plan.rung == RUNGS[-1]
    ]
    return agenda.searches[wanted[0]] if wanted else None


def _rungs(agenda: Agenda, link: Link) -> list[Rung]:
    """Return the rungs that add something to the user's language."""
    languages = [language_on(rung, agenda.options.laws, link) for rung in RUNGS]
    return [rung for place, rung in enumerate(RUNGS) if languages[place] not in languages[:place]]


def _is_bare_monomial(search: Search) -> bool:
    fit = search.best.fit
    plain = (atom.column != COMPOUND and atom != TARGET and e % 1 == 0 for term in fit.terms for atom, e in term)
    return len(fit.terms) == 1 and not fit.has_constant and all(plain)


def _links(agenda: Agenda) -> list[Link]:
    """Return the links whose range holds the target, give or take some noise, and that bend over it."""
    laws, target = agenda.options.laws, agenda.table.sample.target
    low, high = np.quantile(target, [0.05, 0.95])
    margin = 0.2 * math.sqrt(np.mean(target**2))
    return [
        link
        for link in LINKS.values()
        if laws and link.name in laws.links and not agenda.options.names_terms
        if link.low - margin < low < high < link.high + margin
        and (link.high == math.inf or high - low > 0.3)
        and (not link.divides or low > -margin or high < margin)
    ]
