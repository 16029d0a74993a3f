"""Proposers for piecewise equations: new kinks and steps, and better places for those that there are."""

from collections.abc import Iterator

import numpy as np

from symciper.algebra.pieces import breaks_in, is_held, is_test, swapped
from symciper.algebra.shapes.breaks import BREAKS
from symciper.algebra.terms import ONE, Atom, Term, atoms_in, lower_neighbours, multiply, power, structure_of, term_of
from symciper.fitting.screen import loss_after_moves
from symciper.piecewise.break_screen import Cuts, offers
from symciper.piecewise.breakpoints import with_kinks_moved, with_steps_moved, with_vees_joined
from symciper.piecewise.settings import PIECEWISE_SETTINGS
from symciper.search.beams import Proposal
from symciper.search.context import SearchContext
from symciper.search.hall_of_fame import ScoredFit


def breaks(context: SearchContext, parents: list[ScoredFit]) -> Iterator[Proposal]:
    """Multiply a term, or a lower one, by a kink or a step. The product is added, or takes a term's place."""
    for parent in _screened(context, parents):
        if not (
            context.problem.table.in_memory
            or context.try_within_budget(PIECEWISE_SETTINGS.whole_screens, breaks, context.beam)
        ):
            return
        sizes: list[int] = []
        for proposal in sorted(_offered(context, parent), key=lambda proposal: proposal.estimate or 0):
            size = len(proposal.structure)
            if sizes.count(size) < PIECEWISE_SETTINGS.breaks_taken and context.beam.has_room(
                proposal.estimate or 0, size
            ):
                sizes.append(size)
                yield proposal


def shifts(context: SearchContext, parents: list[ScoredFit]) -> Iterator[Proposal]:
    """Move the breaks of a short equation before it buys terms to mend them, and those of the best when it stalls."""
    short = [parent for parent in _screened(context, parents) if parent.size <= PIECEWISE_SETTINGS.shifted_size]
    best = context.beam.best
    due = not parents and (
        best.size <= PIECEWISE_SETTINGS.shifted_size
        or context.try_within_budget(PIECEWISE_SETTINGS.long_shifts, shifts, context.beam)
    )
    for parent in [best] if due else short:
        for move in (with_steps_moved, with_kinks_moved) if breaks_in(parent.fit.terms) else ():
            if (moved := move(context.problem, parent.fit)) != parent.fit.terms:
                context.stats.generated += 1
                yield Proposal(moved, parent)


def exchanges(context: SearchContext, parents: list[ScoredFit]) -> Iterator[Proposal]:
    """Exchange a kink and its column, either way, and move the kinks: that only pays in one step.

    Two kinks may be rounding one corner, and a column times its kink may stand for the kink's square.
    """
    best, terms = context.beam.best, context.beam.best.fit.terms
    kinks = [atom for atom in atoms_in(terms) if is_held(atom) and not is_test(atom)]
    for kink in kinks if not parents and best.size <= PIECEWISE_SETTINGS.shifted_size else ():
        column = Atom(kink.column)
        straight = [swapped(term, {kink: column}) for term in terms]
        squared = [
            term_of(dict(term) | {column: 0, kink: 2}) if {kink, column} <= dict(term).keys() else term
            for term in terms
            if term != power(kink)
        ]
        others = [straight] * (len(kinks) > 1) + [squared] * (kink in atoms_in(squared))
        for fits in context.problem.fit(list(map(structure_of, others))):
            context.stats.generated += 1
            yield from (Proposal(with_kinks_moved(context.problem, fit), best) for fit in fits[:1])


def vees(context: SearchContext, parents: list[ScoredFit]) -> Iterator[Proposal]:
    """When the search stalls, give a falling and a rising kink one place, which is then paid for once."""
    best = context.beam.best
    if parents or best.size > PIECEWISE_SETTINGS.vee_size:
        return
    for terms in with_vees_joined(context.problem, best.fit):
        if terms != best.fit.terms:
            context.stats.generated += 1
            yield Proposal(terms, best)


def _screened(context: SearchContext, parents: list[ScoredFit]) -> list[ScoredFit]:
    """Return the parents that are worth it: the best of each small size, and the best or else the longest."""
    best, front = context.beam.best, context.beam.hall_of_fame.front
    chosen = [best] if any(parent is best for parent in parents) else sorted(parents, key=lambda p: p.size)[-1:]
    chosen += (
        parent for parent in parents if parent.size <= PIECEWISE_SETTINGS.shifted_size and front[parent.size] is parent
    )
    return list({parent.fit: parent for parent in chosen}.values())


def _offered(context: SearchContext, parent: ScoredFit) -> Iterator[Proposal]:
    problem, scorer, alphabet, terms = context.problem, context.scorer, context.refiner.alphabet, parent.fit.terms
    stems, had, cuts = _stems(context, terms), breaks_in(terms), []
    for column, places in alphabet.cuts.items():
        own = [place for index, place in had if index == column]
        cuts.append(Cuts(column, merged := np.union1d(places, own), np.isin(merged, own)))
    found = offers(problem, parent.fit, stems, cuts, min(max(problem.rows / 10, 2), PIECEWISE_SETTINGS.piece_rows))
    context.stats.generated += len(stems) * len(BREAKS) * sum(len(cut.places) for cut in cuts)
    losses = loss_after_moves(found.geometry, hopeful=False)[:, :-1]
    prices = np.array([alphabet.cost(power(Atom(cuts[0].column, shape, (), (0.0,)))) for shape in BREAKS])
    costs = np.array(list(map(context.refiner.cost, stems)))[found.stems] + prices[found.shapes]
    firsts = np.cumsum([0, *(len(cut.places) for cut in cuts)])[found.cuts] + found.places
    placing = np.concatenate([~cut.used * alphabet.place_bits(cut.column) for cut in cuts])[firsts]
    naming = scorer.naming_bits(max(costs.max(initial=0), *map(context.refiner.cost, terms), 0))
    rough = (
        problem.rows
        / 2
        * np.log2(np.maximum(problem.model_class.noise.squares(losses, problem.rows), scorer.loss_floor))
    )
    rough += np.where(costs > context.refiner.constraints.max_degree, np.inf, naming[costs] + placing)
    rough[:-1] -= np.array([naming[context.refiner.cost(term)] + scorer.own_bits(terms, term) for term in terms])[
        :, None
    ]
    full = len(terms) >= context.refiner.constraints.max_size
    for first, table in ((len(terms), rough[-1:]), (0, rough[:-1]))[full:]:
        least = table.min(axis=0, initial=np.inf)
        for index in np.argsort(least, kind="stable")[
            : min(2 * PIECEWISE_SETTINGS.breaks_taken, (least < np.inf).sum())
        ].tolist():
            row, cut = first + int(table[:, index].argmin()), cuts[found.cuts[index]]
            atom = Atom(cut.column, BREAKS[found.shapes[index]], (), (float(cut.places[found.places[index]]),))
            term = multiply(stems[found.stems[index]], power(atom))
            if alphabet.allows(term) and term not in terms:
                child = tuple(sorted((*terms[:row], *terms[row + 1 :], term)))
                yield Proposal(child, parent, scorer.estimate(parent.fit, child, losses[row, index]))


def _stems(context: SearchContext, terms: tuple[Term, ...]) -> list[Term]:
    """Return what a break may multiply: 1, the columns, the terms, and what is left of a term without one factor."""
    lower = (neighbour for term in terms for neighbour in lower_neighbours(term))
    stems = list(dict.fromkeys([ONE, *context.refiner.alphabet.factors, *terms, *lower]))
    stems = [stem for stem in stems if sum(is_held(atom) for atom, _ in stem) < PIECEWISE_SETTINGS.break_factors]
    # Of many stems some are drawn at each step: a long search takes steps enough for all to have their turn.
    drawn = np.random.default_rng(len(context.beam.refined)).permutation(len(stems) - 1)[: PIECEWISE_SETTINGS.stems]
    return [ONE, *(stems[1 + index] for index in sorted(drawn))]
