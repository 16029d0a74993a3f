"""The screen at any depth: it refines each sum of a nested equation, by the factors in stock."""

import contextlib
import itertools
import math
from collections import Counter
from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from symciper.algebra import nests
from symciper.algebra.nests import Sum
from symciper.algebra.shapes.roots import FITTED_POWER, ROOTS
from symciper.algebra.shapes.sums import COS, PLAIN, SIN
from symciper.algebra.terms import ONE, Atom, Term, compound, fitted_atoms, power, without_parameters
from symciper.arrays import Floats
from symciper.fitting.least_squares import solve_scaled
from symciper.fitting.linearization import Linearization
from symciper.fitting.screen import orthonormal
from symciper.laws import simplify
from symciper.laws.context import UNWRITABLE, LawContext
from symciper.laws.grid_screen import Openings, best_of_grids, pair_gains
from symciper.laws.grids import CandidateGrid
from symciper.laws.library import CandidateMatrix
from symciper.laws.settings import LAW_SETTINGS
from symciper.laws.sites import Site, sites_of
from symciper.search.beams import Proposal
from symciper.search.hall_of_fame import ScoredFit
from symciper.search.settings import SEARCH_SETTINGS

LEAST_SHARE = 1e-4  # of a parent's misfit: the screen cannot tell smaller misfits apart


class Opening(NamedTuple):
    """A place for a factor: at a site, some terms go out, and a stem times the factor comes in."""

    site: Site
    going: tuple[Term, ...]
    stem: Term


class _View(NamedTuple):
    """An opening, what a factor is multiplied by there, and the residual with the basis that it is normal to."""

    opening: Opening
    weights: Floats
    rows: Floats


class Move(NamedTuple):
    """An opening and what fills it, if anything, with the misfit and the change of complexity that are expected."""

    misfit: float
    cost: float
    opening: Opening
    shelf: CandidateGrid | None = None
    row: int = 0


def inner_sums(context: LawContext, parents: list[ScoredFit]) -> Iterator[Proposal]:
    for parent in parents:
        with contextlib.suppress(*UNWRITABLE):
            yield from _Refinement(context, parent).proposals()


class _Refinement:
    """One parent, opened to its sites."""

    def __init__(self, context: LawContext, parent: ScoredFit) -> None:
        self.setting, self.parent, self.store, self.columns = context, parent, context.library, context.library.columns
        self.top = context.sum_of(parent.fit)
        linearization = Linearization(self.columns, parent.fit.equation)
        self.residual, gain = (
            linearization.weighted_residuals(),
            self.columns.whiten(linearization.gained(np.ones(self.columns.samples))),
        )
        constant = {} if context.problem.model_class.intercept is False else {ONE: 0.0}  # a refinement may want it back
        self.sites = sites_of(self.columns, constant | self.top, gain)
        self.slopes = {(site.atom, term): self._column(site, term) for site in self.sites for term in site.terms}
        self._rows: dict[object, Floats] = {}
        self.misfit = max(float(self.residual @ self.residual), context.problem.round_off * len(gain))

    def proposals(self) -> Iterator[Proposal]:
        tidying = self.setting.beam.tidying
        for top in itertools.chain(self._respellings(), () if tidying else self._twins()):
            yield from self.setting.propose(top, self.parent)
        openings = [opening for site in self.sites for opening in self._openings(site)]
        moves = self._shortening_moves(openings) if tidying else self._all_moves(openings)
        self.setting.stats.generated += len(moves)
        room = LAW_SETTINGS.nested_fits // 3 if tidying and not self.setting.beam.is_exact else LAW_SETTINGS.nested_fits
        last = len(self.setting.beam.queue) + room
        for move in itertools.islice(_by_fronts(moves, self.misfit), SEARCH_SETTINGS.short_list):
            bits = (
                self.parent.bits + self.setting.problem.rows / 2 * math.log2(move.misfit / self.misfit) + 4 * move.cost
            )
            if len(self.setting.beam.queue) >= last:
                return
            with contextlib.suppress(*UNWRITABLE):
                yield from self.setting.propose(self._made(move), self.parent, bits)

    def _shortening_moves(self, openings: list[Opening]) -> list[Move]:
        views = [self._view(opening) for opening in openings if self._may_shorten(opening)]
        return [move for move in (*self._removals(views), *self._screen(views, self.store.one)) if move.cost < 0]

    def _may_shorten(self, opening: Opening) -> bool:
        return opening.going == (opening.stem,) or self._change(opening) < 0

    def _all_moves(self, openings: list[Opening]) -> list[Move]:
        """Screen every opening. Peaks and waves come in only as terms, or as factors of the outermost terms."""
        views = list(map(self._view, openings))
        moves = [*self._removals(views), *self._screen(views, self.store.stock)]
        moves += self._screen(views, self.store.own(self.top))
        far = [view for view in views if view.opening.site.atom is None or view.opening.stem == ONE]
        moves += self._screen(far, self.store.features)
        for view in far if self.store.waving else ():
            if view.opening.site.atom is None or not view.opening.going:
                is_first = view.opening[1:] == ((), ONE) and not fitted_atoms(self.top)
                moves += self._screen([view], self.store.waves(view.rows[0] * view.weights, is_first))
        for site in self.sites:
            moves += self._wrapped(site)
        return moves

    def _respellings(self) -> Iterator[Sum]:
        """Yield the equation multiplied out, mirrored, tidied, with a number rounded, and with like atoms made one."""
        with contextlib.suppress(*UNWRITABLE):
            flat = nests.normalize(simplify.expanded(self.top))
            if _numbers(flat) <= _numbers(self.top):
                yield flat
            yield from simplify.mirrored(self.top)
        if ONE in self.top and self.setting.scorer.is_exact(self.parent.fit):  # it may be within the precision
            yield {term: value for term, value in self.top.items() if term}
        atoms = fitted_atoms(term for _, term in self.slopes)
        changes: list[dict[Atom, Sum]] = [{}]
        changes += ({atom: rounded} for atom in atoms for rounded in _roundings(atom))
        changes += ({a: {power(b): 1.0}} for a, b in itertools.combinations(atoms, 2) if _are_alike(a, b))
        for change in changes:
            with contextlib.suppress(*UNWRITABLE):
                yield nests.normalize(self.top, change.get)

    def _twins(self) -> Iterator[Sum]:
        """Yield a plain parent with two like atoms more, such as two decays: one alone would settle between them."""
        if len(self.top) > 2 or fitted_atoms(self.top):
            return
        basis = orthonormal(np.array(list(self.slopes.values())).reshape(-1, len(self.residual)))
        shelves = [shelf for stock in (self.store.stock, self.store.features) for shelf in stock.shelves if shelf.twins]
        gains = (np.triu(pair_gains(basis, self.residual, shelf.values * self.sites[0].gain), 1) for shelf in shelves)
        found = [(-table.max(), divmod(int(table.argmax()), len(table))) for table in gains]
        for (_, rows), shelf in sorted(zip(found, shelves, strict=True), key=lambda pair: pair[0])[
            : LAW_SETTINGS.twins
        ]:
            yield nests.add_sums([(self.top, 1), *(({nests.as_term(shelf.spelt(row))[0]: 1.0}, 1) for row in rows)])

    def _openings(self, site: Site) -> Iterator[Opening]:
        found: dict[tuple[tuple[Term, ...], Term], None] = {((), ONE): None}
        if site.terms.keys() <= {ONE}:  # a function times a variable may pay where neither does alone
            found |= dict.fromkeys(((), term) for term in self.store.grown)
        for term in site.terms:
            stems = [term, *(tuple(factor for factor in term if factor != gone) for gone in term)]
            found |= dict.fromkeys((going, stem) for stem in stems for going in ((), (term,)))
        if len(whole := {term: value for term, value in site.terms.items() if value}) > 1 and not _is_plain(site):
            with contextlib.suppress(*UNWRITABLE):
                found[tuple(site.terms), nests.as_term(whole)[0]] = None
        return (Opening(site, going, stem) for going, stem in found if going != (ONE,) or site.atom)

    def _wrapped(self, site: Site) -> Iterator[Move]:
        """Yield functions of a sum of some terms, in the place of those terms."""
        terms = tuple(term for term in site.terms if term)
        for going in dict.fromkeys((terms, *itertools.combinations(terms, 2))) if 1 < len(terms) <= 4 else ():
            if _is_plain(site) and len(going) == len(site.terms):
                continue
            with contextlib.suppress(*UNWRITABLE):
                operand, _ = nests.as_term({term: site.terms[term] for term in going})
                view = self._view(Opening(site, going, ONE), wrapped=True)
                yield from self._screen([view], CandidateMatrix(self.store.functions(operand)))

    def _view(self, opening: Opening, wrapped: bool = False) -> "_View":
        """Return the linear problem at an opening: what is left to explain, beside the numbers that stay free."""
        site, going, stem = opening
        key = site.atom, going, wrapped, tuple(fitted_atoms([stem])), going == (stem,) == (ONE,)
        if key not in self._rows:
            staying = [term for term in site.terms if term not in going]
            gone = set() if wrapped else set(fitted_atoms(going)) - set(fitted_atoms([stem, *staying]))
            # A plain sum's scale is free. One of its terms must stay as it is, or the whole could seem to vanish.
            held = staying[: _is_plain(site)]
            kept = [
                column
                for (atom, term), column in self.slopes.items()
                if atom not in gone and not (atom == site.atom and term in (*going, *held))
            ]
            wanted = self._wanted(opening)
            basis = orthonormal(np.array(kept).reshape(len(kept), len(wanted)))
            self._rows[key] = np.vstack([wanted - wanted @ basis @ basis.T, basis.T])
        return _View(opening, self._column(site, stem), self._rows[key])

    def _removals(self, views: list["_View"]) -> Iterator[Move]:
        """Yield the going of each term with none in its place."""
        for opening, _, rows in views:
            if opening.going == (opening.stem,):
                loss = float(rows[0] @ rows[0]) + LEAST_SHARE * self.misfit
                yield Move(loss, -self._complexity(opening.going), opening)

    def _screen(self, views: list["_View"], stock: CandidateMatrix) -> Iterator[Move]:
        """Yield, for each opening, the best factor of each of the best shelves."""
        if not (views and stock.shelves):
            return
        rows = np.zeros((len(views), max(len(view.rows) for view in views), len(self.residual)))
        for padded, view in zip(rows, views, strict=True):
            padded[: len(view.rows)] = view.rows
        openings = Openings(np.array([view.weights for view in views]), rows)
        best, losses = best_of_grids(openings, stock.values, stock.squares, stock.starts)
        for view, factors, least in zip(views, best.T, losses.T + LEAST_SHARE * self.misfit, strict=True):
            order, change = np.argsort(least), self._change(view.opening)
            level = stock.costs[order]
            # Of each cost the best two, unless one that is much cheaper does better.
            near = np.flatnonzero(level <= np.minimum.accumulate(level) + 1)
            taken: Counter[float] = Counter()
            for index, cost in zip(order[near].tolist(), level[near].tolist(), strict=True):
                taken[cost] += 1
                if taken[cost] <= 2:
                    row = factors[index] - stock.starts[index]
                    yield Move(float(least[index]), cost + change, view.opening, stock.shelves[index], row)

    def _change(self, opening: Opening) -> float:
        """Return the change of complexity at an opening, but for the factor that comes in."""
        return self._complexity([opening.stem]) - self._complexity(opening.going)

    def _made(self, move: Move) -> Sum:
        """Spell a move out, with the coefficients at its site that the screen expects."""
        site, going, stem = move.opening
        terms = {term: value for term, value in site.terms.items() if term not in going}
        if move.shelf:
            coming, _ = nests.as_term(nests.product([({stem: 1.0}, 1), (move.shelf.spelt(move.row), 1)]))
            terms.setdefault(coming, 0.0)
        outer = site.outer
        if outer is SIN and ONE in going and abs(math.tan(site.terms[ONE])) > 1:
            outer = COS
        if site.atom is None or outer is None:
            return nests.normalize(dict.fromkeys(terms, 1.0))
        if move.shelf or not (outer in (SIN, COS) and going == (ONE,)):
            held = [term for term in site.terms if term not in going][: _is_plain(site)]
            columns = [
                *(self._column(site, term) * (term not in held) for term in terms),
                *(self.slopes[None, term] for term in self.sites[0].terms),
            ]
            shifts = solve_scaled(np.transpose(columns), self._wanted(move.opening), 1e-9)
            terms = {term: value + shift for (term, value), shift in zip(terms.items(), shifts.tolist(), strict=False)}
        return nests.normalize(self.top, {site.atom: nests.apply_outer(outer, nests.normalize(terms))}.get)

    def _wanted(self, opening: Opening) -> Floats:
        """Return the errors once some terms have gone. A phase can go to the nearest quarter of a turn."""
        site, going, stem = opening
        if site.outer is SIN and going == (stem,) == (ONE,):
            return self.residual + math.remainder(site.terms[ONE], math.pi / 2) * self.slopes[site.atom, ONE]
        return self.residual + sum(site.terms[term] * self.slopes[site.atom, term] for term in going)

    def _column(self, site: Site, term: Term) -> Floats:
        column = site.gain * self.columns.operand(term)
        column[~np.isfinite(column)] = 0
        return column

    def _complexity(self, terms: list[Term] | tuple[Term, ...]) -> float:
        return sum(self.setting.refiner.cost(term) + 1 for term in terms) + sum(
            len(a.parameters) for a in fitted_atoms(terms)
        )


def _numbers(top: Sum) -> int:
    return len(top) + sum(len(atom.parameters) for atom in fitted_atoms(top))


def _is_plain(site: Site) -> bool:
    return site.outer is PLAIN


def _by_fronts(moves: list[Move], loss: float) -> Iterator[Move]:
    """Yield the moves that none as cheap betters, then the same of the rest, and so on. What costs more must pay."""
    waiting = sorted(
        (m for m in moves if m.cost < LAW_SETTINGS.max_move_trade_off * math.log(loss / m.misfit) + 1),
        key=lambda m: m[:2],
    )
    waiting += sorted((m for m in moves if m.cost < 0 < math.log(m.misfit / loss) < -m.cost), key=lambda m: m[:2])
    while waiting:
        cheapest, behind = math.inf, []
        for move in waiting:
            if move.cost < cheapest:
                cheapest = move.cost
                yield move
            else:
                behind.append(move)
        waiting = behind


def _roundings(atom: Atom) -> Iterator[Sum]:
    """Yield a fitted power as the nearest half's or root's, and a sum with a coefficient that is near 1 as 1."""
    outer, inner = nests.unwrap(atom) or (None, {})
    if outer is PLAIN and inner.get(ONE) == 1 and all(abs(value - 1) < 0.1 for value in inner.values()):
        yield dict.fromkeys(inner, 1.0)
    if atom.shape is FITTED_POWER and abs(exponent := atom.parameters[0]) < 20:
        yield nests.product([({atom.operands[0]: 1.0}, round(2 * exponent) / 2)])
        near = min(
            (Fraction(round(exponent * n), n) for n in ROOTS), key=lambda f: abs(f - exponent) * f.denominator**2
        )
        if near.denominator in ROOTS and abs(near - exponent) < 0.02 and not fitted_atoms(atom.operands):
            yield {power(compound(ROOTS[near.denominator], *atom.operands), near.numerator): 1.0}


def _are_alike(one: Atom, other: Atom) -> bool:
    return without_parameters(power(one)) == without_parameters(power(other)) and np.allclose(
        one.parameters, other.parameters, rtol=0.15, atol=0
    )
