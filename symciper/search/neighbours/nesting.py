"""When nested sums are searched, and for how long. They take in what all the other searches have found."""

from collections.abc import Iterator

from symciper import budgets
from symciper.algebra.shapes.sums import EXP, PLAIN
from symciper.algebra.terms import COMPOUND, TARGET
from symciper.search.agenda import Agenda, Bid
from symciper.search.beams import Tempered
from symciper.search.loop import Search
from symciper.search.plans import NESTED, Plan


def nested_sums(agenda: Agenda) -> Iterator[Bid]:
    """Bid for nested sums, unless a short law or polynomial leaves nothing for them to find."""
    if not (variables := nesting_variables(agenda)):
        return
    leader = agenda.searches[first := (ranked := agenda.ranked())[0]]
    plan, plain = Plan(first.noise, NESTED), agenda.entrants.get(Plan(first.noise))
    explains = leader.problem.explains(leader.best.fit)
    if not leader.beam.exact:
        if plan not in agenda.searches and not (plain and plain.best.size > budgets.LAW_SIZE):
            yield Bid(Plan(first.noise))
        if not (
            leader.patterned
            or plan in agenda.searches
            or (explains and leader.best.size > budgets.SHORT_LAW)
            or (variables in budgets.SHORT_HORIZONS and not is_settled(leader))
        ):
            return
        yield from (Bid(plan, agenda.searches[other], False) for other in ranked if other != plan)
    elif first == plan or not leader.in_series:  # a series is not taken in, as that would end the search
        if leader.best.fit.equation.inner:  # it may yet have a shorter spelling
            yield Bid(plan, None if plan == first else leader)
        return
    if not _is_spent(_beam(agenda, plan), leader, variables):
        yield Bid(plan)


def nesting_variables(agenda: Agenda) -> int:
    """Return how many variables nested sums are searched in: none, if the language has no such sums."""
    laws, table = agenda.options.laws, agenda.table
    if not (laws and laws.nested and {EXP.family, PLAIN.family} <= set(laws.scaled) and agenda.operator.wide):
        return 0
    return sum(column.levels is None and i not in table.idle for i, column in enumerate(table.notation.columns))


def nesting_due(agenda: Agenda, like: Plan) -> float:
    """Return the work, in the ladder's measure, that nested sums have had under a search's noise."""
    beam = _beam(agenda, Plan(like.noise, NESTED))
    return budgets.NESTED_DELAY + budgets.NESTED_EFFORT * nesting_variables(agenda) * (beam.work if beam else 0)


def is_settled(search: Search) -> bool:
    """Whether a bare monomial accounts for most of the target."""
    fit = search.best.fit
    plain = (atom.column != COMPOUND and atom != TARGET and e % 1 == 0 for term in fit.terms for atom, e in term)
    return len(fit.terms) == 1 and not fit.has_constant and all(plain) and search.problem.explains(fit)


def _beam(agenda: Agenda, plan: Plan) -> Tempered | None:
    search = agenda.searches.get(plan)
    return search.beam if search and search.started and isinstance(search.beam, Tempered) else None


def _is_spent(beam: Tempered | None, leader: Search, variables: int) -> bool:
    """Whether nested sums have had all their steps or, if the leader leaves only noise, have long found no better."""
    if beam is None or beam.best.fit not in beam.refined:
        return False
    steps = budgets.NESTED_STEPS // (1 if variables <= budgets.FEW_VARIABLES else 3)
    patience = max(budgets.NESTED_PATIENCE * beam.complexity, 2)
    return beam.work >= steps or (beam.stalled > patience and not (leader.patterned or leader.in_series))
