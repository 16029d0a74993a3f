"""The proposers for piecewise equations: new kinks and steps, and better breakpoints for those that there are.

A step of the search that has no parents means that the beam has stalled. The expensive proposers wait for that.
"""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from symciper.algebra.pieces import is_fixed_break, list_breakpoints, replace_atoms
from symciper.algebra.shapes.breaks import BREAKS
from symciper.algebra.terms import (
    ONE,
    Atom,
    Structure,
    Term,
    build_structure,
    build_term,
    generate_lower_neighbours,
    list_atoms,
    multiply,
    power,
)
from symciper.arrays import Floats
from symciper.fitting.screen import compute_move_losses
from symciper.piecewise.break_screen import BreakCandidates, ColumnBreakpoints, screen_breaks
from symciper.piecewise.breakpoints import (
    compute_min_piece_rows,
    list_fixed_kinks,
    optimize_kinks,
    optimize_steps,
    pair_opposite_kinks,
)
from symciper.piecewise.settings import PIECEWISE_SETTINGS
from symciper.search.beams import Proposal
from symciper.search.context import SearchContext
from symciper.search.hall_of_fame import ScoredFit


def propose_breaks(context: SearchContext, parents: list[ScoredFit]) -> Iterator[Proposal]:
    """Multiply a stem by a kink or a step. The product is added to a parent, or replaces one of its terms."""
    for parent in _select_parents(context, parents):
        is_affordable = context.problem.table.in_memory or context.try_within_budget(
            PIECEWISE_SETTINGS.max_table_passes, propose_breaks, context.beam
        )
        if not is_affordable:
            return
        proposed: Counter[int] = Counter()
        for proposal in sorted(_screen_parent(context, parent), key=lambda proposal: proposal.estimate or 0):
            size = len(proposal.structure)
            is_wanted = proposed[size] < PIECEWISE_SETTINGS.proposals_per_size
            if is_wanted and context.beam.has_room(proposal.estimate or 0, size):
                proposed[size] += 1
                yield proposal


def propose_breakpoints(context: SearchContext, parents: list[ScoredFit]) -> Iterator[Proposal]:
    """Move the breakpoints of a short parent before it buys terms to mend them, and those of the best at a stall."""
    best = context.beam.best
    if parents:
        chosen = [parent for parent in _select_parents(context, parents) if _is_short(parent)]
    elif _is_short(best) or context.try_within_budget(
        PIECEWISE_SETTINGS.long_equation_moves, propose_breakpoints, context.beam
    ):
        chosen = [best]
    else:
        return
    for parent in chosen:
        if not list_breakpoints(parent.fit.terms):
            continue
        for optimize in (optimize_steps, optimize_kinks):
            terms = optimize(context.problem, parent.fit)
            if terms != parent.fit.terms:
                context.stats.generated += 1
                yield Proposal(terms, parent)


def propose_kink_exchanges(context: SearchContext, parents: list[ScoredFit]) -> Iterator[Proposal]:
    """At a stall, exchange a kink for its column or the reverse, and move the kinks. The two only pay together.

    Two kinks may be rounding one corner, and a column times its kink may stand for the kink's square.
    """
    best = context.beam.best
    if parents or not _is_short(best):
        return
    terms = best.fit.terms
    kinks = list_fixed_kinks(terms)
    for kink in kinks:
        structures = []
        if len(kinks) > 1:
            structures.append(build_structure(replace_atoms(term, {kink: Atom(kink.column)}) for term in terms))
        squared = [_square_kink(term, kink) for term in terms if term != power(kink)]
        if kink in list_atoms(squared):
            structures.append(build_structure(squared))
        for fits in context.problem.fit(structures):
            context.stats.generated += 1
            if fits:
                yield Proposal(optimize_kinks(context.problem, fits[0]), best)


def propose_kink_pairs(context: SearchContext, parents: list[ScoredFit]) -> Iterator[Proposal]:
    """At a stall, give a falling and a rising kink one breakpoint, which is then paid for once."""
    best = context.beam.best
    if parents or best.size > PIECEWISE_SETTINGS.max_paired_kinks_size:
        return
    for terms in pair_opposite_kinks(context.problem, best.fit):
        if terms != best.fit.terms:
            context.stats.generated += 1
            yield Proposal(terms, best)


def _is_short(scored: ScoredFit) -> bool:
    return scored.size <= PIECEWISE_SETTINGS.short_size


def _square_kink(term: Term, kink: Atom) -> Term:
    """Return a term with the kink's square instead of the kink times its column, if it has both."""
    column = Atom(kink.column)
    exponents = dict(term)
    if kink in exponents and column in exponents:
        return build_term(exponents | {column: 0, kink: 2})
    return term


def _select_parents(context: SearchContext, parents: list[ScoredFit]) -> list[ScoredFit]:
    """Return the parents that are worth a screen: the best or else the longest, and the best of each small size."""
    best = context.beam.best
    front = context.beam.hall_of_fame.front
    if any(parent is best for parent in parents):
        chosen = [best]
    else:
        by_size = sorted(parents, key=lambda parent: parent.size)
        chosen = by_size[-1:]
    chosen += [parent for parent in parents if _is_short(parent) and front[parent.size] is parent]
    distinct = {parent.fit: parent for parent in chosen}
    return list(distinct.values())


def _screen_parent(context: SearchContext, parent: ScoredFit) -> Iterator[Proposal]:
    """Yield the best few additions of a break to a parent, and the best few replacements of a term by one."""
    terms = parent.fit.terms
    stems = _choose_stems(context, terms)
    cuts = _list_candidate_breakpoints(context, terms)
    candidates = screen_breaks(context.problem, parent.fit, stems, cuts, compute_min_piece_rows(context.problem))
    context.stats.generated += len(stems) * len(BREAKS) * sum(len(cut.breakpoints) for cut in cuts)
    # A row for each term that goes out, a last row for none, and a column for each candidate that comes in.
    losses = compute_move_losses(candidates.projections, hopeful=False)[:, :-1]
    bits = _estimate_bits(context, terms, stems, cuts, candidates, losses)

    moves = []
    if len(terms) < context.refiner.constraints.max_size:
        moves += _find_best_moves(bits, first_row=len(terms), end_row=len(terms) + 1)
    moves += _find_best_moves(bits, first_row=0, end_row=len(terms))
    for row, index in moves:
        cut = cuts[candidates.column_indices[index]]
        position = float(cut.breakpoints[candidates.breakpoint_indices[index]])
        atom = Atom(cut.column, BREAKS[candidates.shape_indices[index]], parameters=(position,))
        term = multiply(stems[candidates.stem_indices[index]], power(atom))
        if context.refiner.alphabet.allows(term) and term not in terms:
            child = tuple(sorted((*terms[:row], *terms[row + 1 :], term)))
            yield Proposal(child, parent, context.scorer.estimate_bits(parent.fit, child, losses[row, index]))


def _find_best_moves(bits: Floats, first_row: int, end_row: int) -> list[tuple[int, int]]:
    """Return the best row and the column for each of the best candidates, within some rows of a table of bits."""
    table = bits[first_row:end_row]
    least_bits = table.min(axis=0, initial=np.inf)
    count = min(PIECEWISE_SETTINGS.short_list, (least_bits < np.inf).sum())
    best_candidates = np.argsort(least_bits, kind="stable")[:count].tolist()
    return [(first_row + int(table[:, index].argmin()), index) for index in best_candidates]


def _estimate_bits(
    context: SearchContext,
    terms: Structure,
    stems: list[Term],
    cuts: list[ColumnBreakpoints],
    candidates: BreakCandidates,
    losses: Floats,
) -> Floats:
    """Return a rough code length, up to a constant, for each move in a table of losses."""
    problem = context.problem
    refiner = context.refiner
    scorer = context.scorer
    example_breaks = [Atom(cuts[0].column, shape, parameters=(0.0,)) for shape in BREAKS]
    shape_costs = np.array([refiner.alphabet.compute_cost(power(atom)) for atom in example_breaks])
    stem_costs = np.array([refiner.compute_cost(stem) for stem in stems])
    costs = stem_costs[candidates.stem_indices] + shape_costs[candidates.shape_indices]
    bits_by_cost = scorer.get_naming_bits(max(costs.max(initial=0), *map(refiner.compute_cost, terms), 0))

    # A breakpoint that the parent has already is paid for.
    all_breakpoint_bits = [
        np.where(cut.is_used, 0.0, refiner.alphabet.compute_breakpoint_bits(cut.column)) for cut in cuts
    ]
    column_starts = np.cumsum([0, *(len(cut.breakpoints) for cut in cuts)])
    breakpoint_bits = np.concatenate(all_breakpoint_bits)[
        column_starts[candidates.column_indices] + candidates.breakpoint_indices
    ]

    squares = np.maximum(problem.model_class.noise.compute_equivalent_squares(losses, problem.rows), scorer.loss_floor)
    bits: Floats = problem.rows / 2 * np.log2(squares)
    bits += np.where(costs > refiner.constraints.max_degree, np.inf, bits_by_cost[costs] + breakpoint_bits)
    saved_bits = np.array(
        [
            bits_by_cost[refiner.compute_cost(term)] + scorer.compute_unshared_breakpoint_bits(terms, term)
            for term in terms
        ]
    )
    bits[:-1] -= saved_bits[:, None]
    return bits


def _list_candidate_breakpoints(context: SearchContext, terms: Structure) -> list[ColumnBreakpoints]:
    """Return, for each column, the alphabet's breakpoints together with those that some terms have."""
    present = list_breakpoints(terms)
    cuts = []
    for column, listed in context.refiner.alphabet.breakpoints.items():
        used = [position for break_column, position in present if break_column == column]
        breakpoints = np.union1d(listed, used)
        cuts.append(ColumnBreakpoints(column, breakpoints, np.isin(breakpoints, used)))
    return cuts


def _choose_stems(context: SearchContext, terms: Structure) -> list[Term]:
    """Return what a break may multiply: 1, the alphabet's factors, the terms, and the terms with one power lowered."""
    lowered = [neighbour for term in terms for neighbour in generate_lower_neighbours(term)]
    distinct = dict.fromkeys([*context.refiner.alphabet.factors, *terms, *lowered])
    stems = [stem for stem in distinct if stem and _count_breaks(stem) < PIECEWISE_SETTINGS.max_breaks_per_term]
    # Each step draws some of the stems. A long search takes enough steps for all to have their turn.
    random = np.random.default_rng(len(context.beam.refined))
    drawn = random.permutation(len(stems))[: PIECEWISE_SETTINGS.stems_per_step]
    return [ONE, *(stems[index] for index in sorted(drawn))]


def _count_breaks(term: Term) -> int:
    return sum(is_fixed_break(atom) for atom, _ in term)
