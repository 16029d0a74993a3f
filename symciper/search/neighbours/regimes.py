"""When piecewise equations and trees are searched."""

from collections.abc import Iterator
from dataclasses import replace

from symciper import budgets
from symciper.search.agenda import Agenda, Bid
from symciper.search.plans import Plan


def pieces(agenda: Agenda) -> Iterator[Bid]:
    """Bid for each language with breaks, unless a short equation is exact. A sample underrates them, so all go on."""
    ranked = agenda.ranked()
    leader = agenda.searches[ranked[0]] if ranked else None
    if leader and leader.beam.exact and not leader.in_series and not ranked[0].pieces:
        return
    for language in agenda.options.pieces:
        plan = Plan(ranked[0].noise if ranked else agenda.request.noises[0], pieces=language)
        yield Bid(plan)
        search = agenda.entrants.get(plan)
        # A product of kinks can mimic two lines from the first step on, and then shuts them out.
        if language == "piecewise" and search and 0 < search.best.size <= budgets.LAW_SIZE and not search.beam.exact:
            yield Bid(additive := replace(plan, max_degree=1))
            yield from [Bid(plan, agenda.searches[additive])] if additive in agenda.entrants else ()
        if agenda.scouting is not agenda.table and plan in agenda.entrants:
            yield Bid(replace(plan, whole=True), agenda.searches[plan])
