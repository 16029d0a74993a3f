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
from symciper.search.agenda import Agenda, Bid
from symciper.search.loop import Search
from symciper.search.neighbours.nesting import is_settled, nested_sums, nesting_due, nesting_variables
from symciper.search.plans import NESTED, RUNGS, Plan, Rung, language_on
from symciper.search.standings import Scored


def other_alphabets_and_links(agenda: Agenda) -> Iterator[Bid]:
    """Bid for the laws' searches in the order of the work that they would have had, over their promise."""
    if not agenda.options.laws:
        return
    if not (ranked := agenda.ranked()):
        yield Bid(Plan(agenda.request.noises[0], RUNGS[0]))
    elif (leader := agenda.searches[ranked[0]]).beam.exact:
        yield from map(Bid, ranked[: bool(ranked[0].rung)])  # it may yet have a shorter spelling
    elif laws := [plan for plan in ranked if plan.rung]:
        variables = nesting_variables(agenda)
        hurries = 0 < variables <= budgets.FEW_VARIABLES and leader.patterned
        for due, plan in sorted(_dues(agenda, laws, variables), key=lambda pair: pair[0]):
            if hurries and due > nesting_due(agenda, ranked[0]):
                yield from nested_sums(agenda)
            yield Bid(plan, None if plan in agenda.searches else _nearest(agenda, laws, plan))


def _dues(agenda: Agenda, ranked: list[Plan], variables: int) -> Iterator[tuple[float, Plan]]:
    """Yield each search that is within the horizon. The promise of a link is one over its rank."""
    leader = agenda.searches[ranked[0]]
    finished = _next_size(leader) > leader.best.size  # no further term paid, so what is left is mostly noise
    if ranked[0].rung == NESTED:
        finished = not leader.patterned and _numbers(leader.best) <= budgets.SHORT_SERIES
        if variables in budgets.SHORT_HORIZONS and (finished or not (leader.patterned or variables > 1)):
            return
    sure = finished and leader.problem.explains(leader.best.fit)
    horizon = budgets.LINK_DELAY if is_settled(leader) else budgets.HORIZON
    heads = {plan.link: agenda.searches[plan].best.bits for plan in reversed(ranked)}
    for rank, link in enumerate(dict.fromkeys([*(plan.link for plan in ranked), *_links(agenda)]), 1):
        hopeless = sure and heads.get(link, -math.inf) > leader.best.bits + budgets.HOPELESS
        for rung in _rungs(agenda, link)[: 1 if hopeless else None]:
            plan = Plan(ranked[0].noise, rung, link)
            twins = (agenda.searches.get(replace(plan, noise=noise)) for noise in agenda.request.noises)
            size = max(map(_next_size, filter(None, twins)), default=0)
            if size > rung.longest or (
                plan != ranked[0]
                and ((finished and size > max(leader.best.size, 1)) or _is_outdone(agenda.searches.get(plan), leader))
            ):
                continue
            # Links are ranked by what they found in the first alphabet, so each has all of that.
            due = rung.delay + rung.effort * (size + 1) * (1 if link == IDENTITY or rung == RUNGS[0] else rank)
            due += budgets.LINK_DELAY * (link != IDENTITY)
            if size > budgets.SHORT_LAW:
                due = budgets.HORIZON if plan in ranked[: budgets.LONG_SEARCHES] else math.inf
            if due <= min(horizon, _reach(plan, variables)):
                yield due, plan


def _reach(plan: Plan, variables: int) -> float:
    """Return a nearer horizon where nested sums find the rest sooner."""
    if variables == 1 and plan.rung not in RUNGS[: 2 if plan.link == IDENTITY else 1]:
        return -math.inf
    return budgets.SHORT_HORIZONS.get(variables, math.inf)


def _is_outdone(search: Search | None, leader: Search) -> bool:
    """Whether a search's next parents are far behind a leader that leaves only noise, and have as many numbers."""
    if not (search and search.started and leader.problem.explains(leader.best.fit)) or leader.patterned:
        return False
    bar, most = leader.best.bits + budgets.FAR_BEHIND, max(_numbers(leader.best), 2)
    return all(parent.bits > bar and parent.fit.parameters >= most for parent in search.beam.parents() or ())


def _numbers(scored: Scored) -> int:
    return scored.fit.parameters + scored.fit.has_constant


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


def _links(agenda: Agenda) -> list[Link]:
    """Return the links whose range holds the target, give or take some noise, and that bend over it."""
    if agenda.request.noises[0].link != IDENTITY:
        return []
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
