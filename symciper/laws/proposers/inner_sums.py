"""The proposer that refines every sum of a nested equation, at any depth.

The parent is linearized at each of its sites. An *opening* is a way to change one site: some terms go out, and a stem
times a new factor comes in. Here are the openings that the term x·exp(k·t) gives, with f for the new factor:

    nothing goes out:    add x·exp(k·t)·f, or exp(k·t)·f, or x·f
    the term goes out:   replace it by one of the same three

The screen estimates the loss with every candidate factor at every opening. An opening with its factor is a *move*, and
the moves with the best trade of complexity for loss are proposed. So are some algebraic simplifications.

A proposal joins the beam's queue of fits as soon as it is yielded, if the search loop admits it. So the queue grows
while the generators here run. In a step that only *simplifies* (see `beam`), only moves that shorten are screened.
"""

import contextlib
import itertools
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from symciper.algebra import nested_sums
from symciper.algebra.nested_sums import Sum
from symciper.algebra.shapes.roots import FITTED_POWER, ROOTS
from symciper.algebra.shapes.sums import COS, PLAIN, SIN, Outer
from symciper.algebra.terms import ONE, Atom, Term, compound, erase_parameters, list_fitted_atoms, power
from symciper.arrays import Floats
from symciper.fitting.least_squares import solve_scaled
from symciper.fitting.linearization import Linearization
from symciper.fitting.screen import compute_orthonormal_basis
from symciper.laws import simplify
from symciper.laws.context import UNWRITABLE, LawContext
from symciper.laws.grid_screen import OpeningBatch, compute_pair_gains, screen_grids
from symciper.laws.grids import CandidateGrid
from symciper.laws.library import CandidateMatrix, count_inner_parameters
from symciper.laws.relaxation import LARGEST_EXPONENT
from symciper.laws.settings import LAW_SETTINGS
from symciper.laws.sites import Site, find_sites
from symciper.search.beams import Proposal
from symciper.search.hall_of_fame import ScoredFit

SCREEN_RESOLUTION = 1e-4  # of the parent's loss: the screen cannot tell smaller losses apart


class Opening(NamedTuple):
    """A position for a new factor: at a site, the ``removed`` terms go out, and the stem times the factor comes in."""

    site: Site
    removed: tuple[Term, ...]
    stem: Term

    @property
    def replaces_term_by_multiple(self) -> bool:
        """Whether one term is replaced by itself times the factor. Without a factor, the term is just removed."""
        return self.removed == (self.stem,)

    @property
    def replaces_constant(self) -> bool:
        """Whether the site's constant, such as a sine's phase, is replaced by the factor alone."""
        return self.replaces_term_by_multiple and self.stem == ONE


class _LinearProblem(NamedTuple):
    """The least-squares problem at an opening.

    Attributes
    ----------
    weights
        What the factor is multiplied by: the stem, and the derivative by the site.
    vectors
        The residual, and then an orthonormal basis of the columns that stay free. The residual is orthogonal to it.
        The axes are (vector, sample).
    """

    opening: Opening
    weights: Floats
    vectors: Floats

    @property
    def residual(self) -> Floats:
        return np.asarray(self.vectors[0])


class _VectorsKey(NamedTuple):
    """All that a `_LinearProblem`'s vectors depend on. Openings that differ only in a stem's plain factors share them.

    The first four fields decide which columns stay free. The last decides how much of a sine's phase is removed.
    """

    site_atom: Atom | None
    removed: tuple[Term, ...]
    keeps_removed_atoms: bool
    stem_atoms: tuple[Atom, ...]
    replaces_constant: bool


class Move(NamedTuple):
    """An opening, a grid and the index of its candidate that fills it, and the expected loss and change of complexity.

    A move without a grid only removes terms.
    """

    loss: float
    cost: float
    opening: Opening
    grid: CandidateGrid | None = None
    candidate: int = 0


class _LikePair(NamedTuple):
    """The indices of the best two candidates of one grid, and their gain together."""

    gain: float
    candidates: tuple[int, int]
    grid: CandidateGrid


def propose_at_sites(context: LawContext, parents: list[ScoredFit]) -> Iterator[Proposal]:
    """Propose the simplifications of each parent, and the best moves at its sites."""
    for parent in parents:
        with contextlib.suppress(*UNWRITABLE):
            yield from _SiteRefiner(context, parent).propose()


class _SiteRefiner:
    """One parent, linearized at all its sites.

    Attributes
    ----------
    jacobian
        The derivative of the weighted prediction by each coefficient, under the atom of its site and its term.
    """

    def __init__(self, context: LawContext, parent: ScoredFit) -> None:
        self.context = context
        self.parent = parent
        self.library = context.library
        self.columns = context.library.columns
        self.law = context.convert_to_sum(parent.fit)
        linearization = Linearization(self.columns, parent.fit.equation)
        self.residual = linearization.compute_weighted_residuals()
        # The derivative of the weighted prediction by the outermost sum: a unit change of that sum goes through the
        # link and the noise (`apply_gain`), and then gets each row's weight (`whiten`).
        derivative = self.columns.whiten(linearization.apply_gain(np.ones(self.columns.sample_count)))
        # A refinement may want an intercept that the parent has dropped.
        intercept = {} if context.problem.model_class.intercept is False else {ONE: 0.0}
        self.sites = find_sites(self.columns, intercept | self.law, derivative)
        self.jacobian = {
            (site.atom, term): self._compute_column(site, term) for site in self.sites for term in site.terms
        }
        self.loss = max(float(self.residual @ self.residual), context.problem.round_off * len(derivative))
        self._cached_vectors: dict[_VectorsKey, Floats] = {}

    def propose(self) -> Iterator[Proposal]:
        """Yield the simplifications, and then the screen's moves until the beam's queue has its share of them."""
        context = self.context
        is_simplifying = context.beam.is_simplifying
        for law in self._list_simplifications():
            yield from context.propose(law, self.parent)
        if not is_simplifying:
            for law in self._add_like_pairs():
                yield from context.propose(law, self.parent)

        openings = [opening for site in self.sites for opening in self._list_openings(site)]
        moves = self._screen_shortening_moves(openings) if is_simplifying else self._screen_all_moves(openings)
        context.stats.generated += len(moves)
        if is_simplifying and not context.beam.is_exact:
            max_queue = len(context.beam.queue) + LAW_SETTINGS.simplifying_site_fits
        else:
            max_queue = len(context.beam.queue) + LAW_SETTINGS.site_fits
        for move in itertools.islice(_sort_by_pareto_fronts(moves, self.loss), LAW_SETTINGS.max_tried_moves):
            if len(context.beam.queue) >= max_queue:
                return
            residual_bits = context.problem.rows / 2 * math.log2(move.loss / self.loss)
            estimate = self.parent.bits + residual_bits + LAW_SETTINGS.bits_per_complexity * move.cost
            with contextlib.suppress(*UNWRITABLE):
                yield from context.propose(self._apply_move(move), self.parent, estimate)

    # Proposals that need no opening

    def _list_simplifications(self) -> Iterator[Sum]:
        """Yield the law multiplied out, mirrored, in canonical form, with a parameter rounded, or two atoms merged."""
        with contextlib.suppress(*UNWRITABLE):
            multiplied_out = nested_sums.normalize(simplify.expand_brackets(self.law))
            if _count_parameters(multiplied_out) <= _count_parameters(self.law):
                yield multiplied_out
            yield from simplify.mirror_steps(self.law)
        if ONE in self.law and self.context.scorer.is_exact(self.parent.fit):  # the intercept may be within precision
            yield {term: value for term, value in self.law.items() if term}

        atoms = list_fitted_atoms(term for _, term in self.jacobian)
        replacements: list[dict[Atom, Sum]] = [{}]  # replacing nothing gives the canonical form
        for atom in atoms:
            replacements.extend({atom: rounded} for rounded in _round_parameters(atom))
        for first, second in itertools.combinations(atoms, 2):
            if _are_nearly_equal(first, second):
                replacements.append({first: {power(second): 1.0}})
        for replacement in replacements:
            with contextlib.suppress(*UNWRITABLE):
                yield nested_sums.normalize(self.law, replacement.get)

    def _add_like_pairs(self) -> Iterator[Sum]:
        """Yield a plain parent plus two functions of one kind, such as two decays.

        A single function would be fitted as a compromise of the two, which is a poor start for adding the second. A
        plain parent has few summands and no fitted atom.
        """
        if len(self.law) > LAW_SETTINGS.max_summands_for_like_pairs or list_fitted_atoms(self.law):
            return
        basis = compute_orthonormal_basis(np.array(list(self.jacobian.values())).reshape(-1, len(self.residual)))
        pairs = []
        for grid in (*self.library.smooth_factors.grids, *self.library.local_features.grids):
            if grid.comes_in_pairs:
                gains = np.triu(compute_pair_gains(basis, self.residual, grid.values * self.sites[0].derivative), 1)
                pairs.append(_LikePair(gains.max(), divmod(int(gains.argmax()), len(gains)), grid))
        pairs.sort(key=lambda pair: (-pair.gain, pair.candidates))
        for pair in pairs[: LAW_SETTINGS.like_pair_fits]:
            summands = [(self.law, 1)]
            for candidate in pair.candidates:
                term, _ = nested_sums.wrap_as_term(pair.grid.to_sum(candidate))
                summands.append(({term: 1.0}, 1))
            yield nested_sums.add_sums(summands)

    # Openings and their linear problems

    def _list_openings(self, site: Site) -> list[Opening]:
        changes: list[tuple[tuple[Term, ...], Term]] = [((), ONE)]  # the removed terms and the stem
        if site.terms.keys() <= {ONE}:  # a function times a variable may pay where neither does alone
            changes.extend(((), variable) for variable in self.library.centred_variables)
        for term in site.terms:
            without_one_factor = [term[:index] + term[index + 1 :] for index in range(len(term))]
            for stem in (term, *without_one_factor):
                changes.append(((), stem))
                changes.append(((term,), stem))
        whole_sum = {term: value for term, value in site.terms.items() if value}
        if len(whole_sum) > 1 and not _is_bracket(site):  # a bracket is multiplied at the site that holds it
            with contextlib.suppress(*UNWRITABLE):
                bracket, _ = nested_sums.wrap_as_term(whole_sum)
                changes.append((tuple(site.terms), bracket))

        openings = []
        for removed, stem in dict.fromkeys(changes):
            removes_intercept = site.atom is None and removed == (ONE,)  # that is for the fit to decide
            if not removes_intercept:
                openings.append(Opening(site, removed, stem))
        return openings

    def _build_problem(self, opening: Opening, keeps_removed_atoms: bool = False) -> _LinearProblem:
        """Return what is left to explain at an opening, beside the parameters that stay free.

        ``keeps_removed_atoms`` says that the removed terms come back inside the new factor, with their parameters.
        """
        site, removed, stem = opening
        key = _VectorsKey(
            site_atom=site.atom,
            removed=removed,
            keeps_removed_atoms=keeps_removed_atoms,
            stem_atoms=tuple(list_fitted_atoms([stem])),
            replaces_constant=opening.replaces_constant,
        )
        if key not in self._cached_vectors:
            lost_atoms: set[Atom] = set()
            if not keeps_removed_atoms:
                staying = [term for term in site.terms if term not in removed]
                lost_atoms = set(list_fitted_atoms(removed)) - set(list_fitted_atoms([stem, *staying]))
            not_free = (*removed, *_choose_anchor(opening))
            free_columns = []
            for (atom, term), column in self.jacobian.items():
                if atom not in lost_atoms and not (atom == site.atom and term in not_free):
                    free_columns.append(column)
            residual = self._compute_residual_without(opening)
            basis = compute_orthonormal_basis(np.array(free_columns).reshape(len(free_columns), len(residual)))
            self._cached_vectors[key] = np.vstack([residual - residual @ basis @ basis.T, basis.T])
        return _LinearProblem(opening, self._compute_column(site, stem), self._cached_vectors[key])

    def _compute_residual_without(self, opening: Opening) -> Floats:
        """Return the residual once an opening's terms are gone.

        Removing a sine's whole phase would be too large a change for a linearization. Only its distance from the
        nearest multiple of π/2 is removed, which leaves ±sin or ±cos. `_choose_outer` tells which of the two.
        """
        site = opening.site
        if site.outer is SIN and opening.replaces_constant:
            return self.residual + math.remainder(site.terms[ONE], math.pi / 2) * self.jacobian[site.atom, ONE]
        return self.residual + sum(site.terms[term] * self.jacobian[site.atom, term] for term in opening.removed)

    def _compute_column(self, site: Site, term: Term) -> Floats:
        """Return the derivative of the weighted prediction by the coefficient of a term at a site."""
        column = site.derivative * self.columns.evaluate_operand(term)
        column[~np.isfinite(column)] = 0
        return column

    def _compute_cost(self, opening: Opening) -> float:
        """Return the change of complexity at an opening, without the factor that comes in."""
        return self._compute_complexity([opening.stem]) - self._compute_complexity(opening.removed)

    def _compute_complexity(self, terms: Sequence[Term]) -> float:
        """Return the cost of some terms, plus 1 for each coefficient and each inner parameter."""
        return sum(self.context.refiner.compute_cost(term) + 1 for term in terms) + count_inner_parameters(terms)

    # The screen

    def _screen_shortening_moves(self, openings: list[Opening]) -> list[Move]:
        """Return the moves that remove a term or a factor."""
        shortening = [
            opening for opening in openings if opening.replaces_term_by_multiple or self._compute_cost(opening) < 0
        ]
        problems = [self._build_problem(opening) for opening in shortening]
        moves = [*self._screen_removals(problems), *self._screen_factors(problems, self.library.constant)]
        return [move for move in moves if move.cost < 0]

    def _screen_all_moves(self, openings: list[Opening]) -> list[Move]:
        """Screen every opening. Peaks and waves come in only as terms, or as factors of the outermost terms."""
        problems = [self._build_problem(opening) for opening in openings]
        moves = list(self._screen_removals(problems))
        moves.extend(self._screen_factors(problems, self.library.smooth_factors))
        moves.extend(self._screen_factors(problems, self.library.build_from_parent(self.law)))
        for_features = [
            problem for problem in problems if problem.opening.site.atom is None or problem.opening.stem == ONE
        ]
        moves.extend(self._screen_factors(for_features, self.library.local_features))
        if self.library.wave_axes:
            moves.extend(self._screen_waves(for_features))
        for site in self.sites:
            moves.extend(self._screen_wrappings(site))
        return moves

    def _screen_removals(self, problems: list[_LinearProblem]) -> Iterator[Move]:
        """Yield the removal of each term, with nothing to replace it."""
        for problem in problems:
            if problem.opening.replaces_term_by_multiple:
                residual = problem.residual
                yield Move(
                    loss=float(residual @ residual) + SCREEN_RESOLUTION * self.loss,
                    cost=-self._compute_complexity(problem.opening.removed),
                    opening=problem.opening,
                )

    def _screen_waves(self, problems: list[_LinearProblem]) -> Iterator[Move]:
        """Yield the waves that each opening's own periodograms show. Inside a function, a wave is only added."""
        for problem in problems:
            site, removed, stem = problem.opening
            if site.atom is None or not removed:
                is_first_wave = not removed and stem == ONE and not list_fitted_atoms(self.law)
                waves = self.library.build_waves(problem.residual * problem.weights, is_first_wave)
                yield from self._screen_factors([problem], waves)

    def _screen_wrappings(self, site: Site) -> Iterator[Move]:
        """Yield the moves that replace all of a site's terms, or two of them, by a function of their sum."""
        terms = tuple(term for term in site.terms if term)
        if not 1 < len(terms) <= LAW_SETTINGS.max_wrapped_terms:
            return
        for wrapped in dict.fromkeys((terms, *itertools.combinations(terms, 2))):
            if _is_bracket(site) and len(wrapped) == len(site.terms):
                continue
            with contextlib.suppress(*UNWRITABLE):
                operand, _ = nested_sums.wrap_as_term({term: site.terms[term] for term in wrapped})
                problem = self._build_problem(Opening(site, wrapped, ONE), keeps_removed_atoms=True)
                yield from self._screen_factors([problem], CandidateMatrix(self.library.build_functions_of(operand)))

    def _screen_factors(self, problems: list[_LinearProblem], candidates: CandidateMatrix) -> Iterator[Move]:
        """Yield, for each opening, the best factor of each of the best grids."""
        if not problems or not candidates.grids:
            return
        # The axes are (opening, vector, sample). Smaller bases are padded with zeros.
        vectors = np.zeros((len(problems), max(len(problem.vectors) for problem in problems), len(self.residual)))
        for padded, problem in zip(vectors, problems, strict=True):
            padded[: len(problem.vectors)] = problem.vectors
        batch = OpeningBatch(np.array([problem.weights for problem in problems]), vectors)
        all_best, all_losses = screen_grids(batch, candidates.values, candidates.squares, candidates.starts)
        all_losses = all_losses + SCREEN_RESOLUTION * self.loss

        for problem, best_candidates, losses in zip(problems, all_best.T, all_losses.T, strict=True):
            opening_cost = self._compute_cost(problem.opening)
            order = np.argsort(losses)
            costs = candidates.costs[order]
            # Keep the best few grids of each cost, unless a grid that is cheaper by more than 1 does better.
            contenders = np.flatnonzero(costs <= np.minimum.accumulate(costs) + 1)
            seen: Counter[float] = Counter()
            for index, cost in zip(order[contenders].tolist(), costs[contenders].tolist(), strict=True):
                seen[cost] += 1
                if seen[cost] <= LAW_SETTINGS.moves_per_cost:
                    yield Move(
                        loss=float(losses[index]),
                        cost=cost + opening_cost,
                        opening=problem.opening,
                        grid=candidates.grids[index],
                        candidate=best_candidates[index] - candidates.starts[index],
                    )

    # From a move to an equation

    def _apply_move(self, move: Move) -> Sum:
        """Return the law after a move. An inner site gets the coefficients that the screen expects, as a start."""
        site, removed, stem = move.opening
        terms = {term: value for term, value in site.terms.items() if term not in removed}
        if move.grid is not None:
            new_term, _ = nested_sums.wrap_as_term(
                nested_sums.multiply_sums([({stem: 1.0}, 1), (move.grid.to_sum(move.candidate), 1)])
            )
            terms.setdefault(new_term, 0.0)
        outer = site.outer
        if site.atom is None or outer is None:  # the outermost coefficients are linear, and need no start
            return nested_sums.normalize(dict.fromkeys(terms, 1.0))

        outer = _choose_outer(outer, move.opening)
        only_drops_phase = move.grid is None and outer in (SIN, COS) and removed == (ONE,)
        if not only_drops_phase:
            terms = self._update_coefficients(move.opening, terms)
        replacement = {site.atom: nested_sums.apply_outer(outer, nested_sums.normalize(terms))}
        return nested_sums.normalize(self.law, replacement.get)

    def _update_coefficients(self, opening: Opening, terms: Sum) -> Sum:
        """Return a site's new terms after one Gauss-Newton step, in which the outermost coefficients are free too."""
        anchor = _choose_anchor(opening)
        columns = []
        for term in terms:
            column = self._compute_column(opening.site, term)
            columns.append(0.0 * column if term in anchor else column)
        columns.extend(self.jacobian[None, term] for term in self.sites[0].terms)
        steps = solve_scaled(np.transpose(columns), self._compute_residual_without(opening), 1e-9).tolist()
        return {term: value + step for (term, value), step in zip(terms.items(), steps[: len(terms)], strict=True)}


def _is_bracket(site: Site) -> bool:
    """Return whether a site is a sum in brackets, with no function around it."""
    return site.outer is PLAIN


def _choose_outer(outer: Outer, opening: Opening) -> Outer:
    """Return a site's function after a move. A sine that loses a phase nearer to ±π/2 than to 0 or π is a cosine."""
    if outer is SIN and ONE in opening.removed and abs(math.tan(opening.site.terms[ONE])) > 1:
        return COS
    return outer


def _choose_anchor(opening: Opening) -> list[Term]:
    """Return the one term of a bracket whose coefficient is held fixed, in a list. Other sites have none.

    A bracket's scale trades against the coefficient outside it. With all terms free, the whole could seem to vanish.
    """
    if not _is_bracket(opening.site):
        return []
    staying = [term for term in opening.site.terms if term not in opening.removed]
    return staying[:1]


def _count_parameters(law: Sum) -> int:
    return len(law) + count_inner_parameters(law)


def _sort_by_pareto_fronts(moves: list[Move], parent_loss: float) -> Iterator[Move]:
    """Yield the worthwhile moves in passes, each of which is about the Pareto front in loss and cost of those left.

    Both kinds of worthwhile move set the change of complexity (the cost) against the change of the log loss:

    - A *gaining* move pays for its cost at the generous rate `max_move_trade_off`, apart from `free_move_cost`.
    - A *shortening* move raises the log loss, but by less than the complexity that it saves.

    A pass goes down the list, and yields each move that is cheaper than all before it. On one list in order of loss,
    that would be non-dominated sorting. Here the shortening moves are sorted apart, and stand behind the gaining ones.
    A move of both kinds is listed twice, and so can be yielded twice.
    """

    def sort_key(move: Move) -> tuple[float, float]:
        return move.loss, move.cost

    trade_off = LAW_SETTINGS.max_move_trade_off
    free_cost = LAW_SETTINGS.free_move_cost
    gaining = [move for move in moves if move.cost < trade_off * math.log(parent_loss / move.loss) + free_cost]
    shortening = [move for move in moves if move.cost < 0 and 0 < math.log(move.loss / parent_loss) < -move.cost]
    waiting = sorted(gaining, key=sort_key) + sorted(shortening, key=sort_key)
    while waiting:
        lowest_cost = math.inf
        dominated = []
        for move in waiting:
            if move.cost < lowest_cost:
                lowest_cost = move.cost
                yield move
            else:
                dominated.append(move)
        waiting = dominated


def _round_parameters(atom: Atom) -> Iterator[Sum]:
    """Yield a bracket with its coefficients near 1 as 1, and a fitted power as the nearest half or simple fraction."""
    inner = simplify.get_bracketed_sum(atom)
    tolerance = LAW_SETTINGS.unit_coefficient_tolerance
    if inner.get(ONE) == 1 and all(abs(value - 1) < tolerance for value in inner.values()):
        yield dict.fromkeys(inner, 1.0)

    if atom.shape is FITTED_POWER and abs(atom.parameters[0]) < LARGEST_EXPONENT:
        exponent = atom.parameters[0]
        yield nested_sums.multiply_sums([({atom.operands[0]: 1.0}, round(2 * exponent) / 2)])
        fractions = [Fraction(round(exponent * order), order) for order in ROOTS]
        nearest = min(fractions, key=lambda fraction: abs(fraction - exponent) * fraction.denominator**2)
        is_near = abs(nearest - exponent) < LAW_SETTINGS.root_tolerance
        if nearest.denominator in ROOTS and is_near and not list_fitted_atoms(atom.operands):
            yield {power(compound(ROOTS[nearest.denominator], *atom.operands), nearest.numerator): 1.0}


def _are_nearly_equal(first: Atom, second: Atom) -> bool:
    """Return whether two atoms differ only in their parameters, and little in those."""
    if erase_parameters(power(first)) != erase_parameters(power(second)):
        return False
    return np.allclose(first.parameters, second.parameters, rtol=LAW_SETTINGS.merging_tolerance, atol=0)
