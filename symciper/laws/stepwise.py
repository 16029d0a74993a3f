"""Local search among monomials: hill climbing for the best one, and stepwise regression for the best short sum.

Monomials are too many to list. The neighbours of a term are some *stems*, which are terms near it, times every factor
of the alphabet. One matrix product screens them all. A candidate's score is its log loss plus a penalty for its cost.
"""

import functools
import math
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from symciper.algebra.alphabet import Alphabet
from symciper.algebra.nested_sums import Sum
from symciper.algebra.terms import COMPOUND, ONE, Atom, Term, generate_lower_neighbours, is_fitted, multiply, power
from symciper.arrays import Floats
from symciper.fitting.columns import DesignColumns
from symciper.fitting.least_squares import solve_scaled
from symciper.fitting.linear import factor_matrix
from symciper.fitting.screen import compute_move_losses, project_candidates
from symciper.laws.settings import LAW_SETTINGS

ROUND_OFF = 1e-24  # of the target's sum of squares
SCREEN_RESOLUTION = 1e-10  # of the present loss: cross products cannot tell smaller losses apart
MIN_IMPROVEMENT = 1e-6  # of a score, so that round-off cannot make the search go in circles


class _Regression:
    """A weighted linear problem with some known columns, the constant first, to which terms are added."""

    def __init__(self, columns: DesignColumns, target: Floats, weights: Floats, known: Floats) -> None:
        self.columns = columns
        self.target = target * weights
        self.weights = weights
        self.known = known * weights
        self.loss_floor = ROUND_OFF * float(self.target @ self.target)
        self._solutions: dict[tuple[Term, ...], tuple[Sum, float]] = {}

    def build_design(self, terms: list[Term]) -> Floats:
        return np.vstack([self.known, self.columns.stack(terms) * self.weights])

    def solve(self, terms: list[Term]) -> tuple[Sum, float]:
        """Return the best sum of an intercept and some terms, in the user's units, and its loss."""
        key = tuple(terms)
        if key not in self._solutions:
            design = self.build_design(terms)
            if not np.abs(design).max() < 1e150:
                return {}, math.inf
            solution = solve_scaled(design.T, self.target, 1e-12)
            coefficients = solution[len(self.known) :] / [self.columns.scaling.compute_scale(term) for term in terms]
            fitted_sum = {ONE: float(solution[0])} | dict(zip(terms, coefficients.tolist(), strict=True))
            self._solutions[key] = fitted_sum, float(np.square(self.target - solution @ design).sum())
        return self._solutions[key]

    def compute_loss(self, terms: list[Term]) -> float:
        _, loss = self.solve(terms)
        return loss

    def is_exact(self, terms: list[Term]) -> bool:
        return self.compute_loss(terms) <= self.loss_floor

    def drop_insignificant(self, terms: list[Term]) -> list[Term]:
        """Drop each term without which the loss is not significantly higher, but keep at least one."""
        tolerance = 1 + LAW_SETTINGS.significant_rows / len(self.target)
        for term in list(terms):
            others = [other for other in terms if other != term]
            max_loss = self.compute_loss(terms) * tolerance + self.loss_floor
            if others and self.compute_loss(others) <= max_loss:
                terms = others
        return terms


class MonomialSearch:
    """Searches the products of an alphabet's factors, on some rows."""

    def __init__(self, columns: DesignColumns, alphabet: Alphabet, variables: list[Atom]) -> None:
        self._columns = columns
        self._alphabet = alphabet
        self._values = np.nan_to_num(columns.stack(alphabet.factors), posinf=0, neginf=0)
        self._squares = np.square(self._values)
        unit_powers = [power(atom, exponent) for atom in variables for exponent in (1, -1)]
        self._unit_powers = list(filter(alphabet.allows, unit_powers))
        self._wave_indices = [index for index, factor in enumerate(alphabet.factors) if _is_wave(factor)]
        letters = [factor for factor in alphabet.factors if _is_unit_power(factor)]
        self._first_stems = letters if len(letters) <= LAW_SETTINGS.max_paired_letters else self._unit_powers
        if len(variables) <= 2:  # the grids then have these functions at any scale, so they are ruled out here
            self._function_counts = np.array([np.inf if _is_on_grids(factor) else 0 for factor in alphabet.factors])
        else:
            self._function_counts = np.array([_count_functions(factor) for factor in alphabet.factors])
        self._get_stem_penalties = functools.cache(self._compute_stem_penalties)

    def find_best(self, weights: Floats, residual: Floats, basis: Floats, starts: Iterable[Term]) -> list[Term]:
        """Climb from some starts to the term that, times the weights, best explains a residual beside a basis.

        That term is returned first, and the next best around it follow. The basis is orthonormal.
        """
        loss = float(residual @ residual)
        rows = np.vstack([basis.T, residual]) * weights
        best_terms: list[Term] = []
        best_score = math.inf
        stems = self._list_stems(starts, self._unit_powers)
        for _ in range(LAW_SETTINGS.climbing_steps):
            cross, squares = self._compute_products(rows, weights, stems)
            projected_squares = squares - np.einsum("ij,ij->j", cross[:-1], cross[:-1])
            gains = np.square(cross[-1]) / (np.maximum(projected_squares, 0) + 1e-11 * squares + 1e-300)
            scores = np.log(np.maximum(loss - gains, SCREEN_RESOLUTION * loss)) + self._gather_penalties(stems)
            scores[~np.isfinite(scores)] = np.inf
            leaders = np.argsort(scores)[: LAW_SETTINGS.climbing_results].tolist()
            leaders = [index for index in leaders if scores[index] < np.inf]
            if not leaders or not scores[leaders[0]] < best_score - MIN_IMPROVEMENT:
                break
            best_terms = list(dict.fromkeys(self._build_candidate(stems, index) for index in leaders))
            best_score = scores[leaders[0]]
            stems = self._list_stems(best_terms[:1], [multiply(best_terms[0], step) for step in self._unit_powers])
        return best_terms

    def find_waves(self, weights: Floats, residual: Floats, basis: Floats) -> list[Term]:
        """Return the listed waves that explain much of a residual beside an orthonormal basis, the best first."""
        rows = self._values[self._wave_indices] * weights
        projected_squares = np.square(rows - rows @ basis @ basis.T).sum(axis=1)
        gains = np.square(rows @ residual) / (projected_squares + 1e-11 * np.square(rows).sum(axis=1) + 1e-300)
        strong = np.flatnonzero(gains > (residual @ residual) * LAW_SETTINGS.min_wave_share)
        ranked = strong[np.argsort(-gains[strong])].tolist()
        return [self._alphabet.factors[self._wave_indices[index]] for index in ranked]

    def find_sums(
        self, target: Floats, weights: Floats, known: Floats, max_terms: int, improve: Callable[[Sum], Iterable[Sum]]
    ) -> Iterator[tuple[Sum, float]]:
        """Yield ever longer sums for a target, with their losses, by stepwise regression with exchanges.

        ``known`` are columns that are always in the fit, the constant first. ``improve`` takes a sum and offers others.
        """
        regression = _Regression(self._columns, target, weights, known)
        terms: list[Term] = []
        previous_loss = regression.compute_loss(terms)
        for _ in range(max_terms):
            longer = self._make_best_move(regression, terms, adds=True)
            if longer is None:
                return
            terms, score = self._exchange_terms(regression, longer)
            if not regression.is_exact(terms):
                fitted_sum, _ = regression.solve(terms)
                for offer in improve(fitted_sum):
                    offered_terms = [term for term in offer if term]
                    if offered_terms and self._compute_score(regression, offered_terms) < score - MIN_IMPROVEMENT:
                        terms, score = self._exchange_terms(regression, offered_terms)
            terms = regression.drop_insignificant(terms)
            fitted_sum, loss = regression.solve(terms)
            if not loss < previous_loss * (1 - LAW_SETTINGS.significant_rows / len(target)):
                return
            yield fitted_sum, loss
            if regression.is_exact(terms):
                return
            previous_loss = loss

    def _exchange_terms(self, regression: _Regression, terms: list[Term]) -> tuple[list[Term], float]:
        """Replace a term by a neighbour for as long as that gains, and return the terms with their score."""
        score = self._compute_score(regression, terms)
        for _ in range(LAW_SETTINGS.exchanges):
            if regression.is_exact(terms):
                break
            new_terms = self._make_best_move(regression, terms, adds=False)
            if new_terms is None:
                break
            new_score = self._compute_score(regression, new_terms)
            if not new_score < score - MIN_IMPROVEMENT:
                break
            terms = new_terms
            score = new_score
        return terms, score

    def _make_best_move(self, regression: _Regression, terms: list[Term], adds: bool) -> list[Term] | None:
        """Return the terms with the best neighbour added or, unless ``adds``, replacing one. None means no move."""
        rows = np.vstack([regression.build_design(terms), regression.target])
        factor = factor_matrix(rows.T)
        if len(factor) < len(rows) or not (np.abs(np.diag(factor)[:-1]) > 0).all():
            return None
        stems = self._list_stems(terms, self._unit_powers if terms else self._first_stems)
        cross, squares = self._compute_products(rows * regression.weights, regression.weights, stems)
        projections = project_candidates(factor, slice(len(regression.known), None), cross, squares)
        # A row for each term that goes out, a last row for none, and a column for each candidate that comes in.
        losses = compute_move_losses(projections, hopeful=False)[:, :-1]
        losses = losses[-1:] if adds else losses[:-1]
        scores = np.log(np.maximum(losses, SCREEN_RESOLUTION * projections.loss)) + self._gather_penalties(stems)
        if not adds:
            scores -= np.array([self._compute_penalty(term) for term in terms])[:, None]
        row, column = np.unravel_index(np.nan_to_num(scores, nan=np.inf, posinf=np.inf).argmin(), scores.shape)
        new_term = self._build_candidate(stems, int(column))
        if new_term in terms or not np.isfinite(scores[row, column]):
            return None
        if adds:
            return [*terms, new_term]
        return [*terms[:row], new_term, *terms[row + 1 :]]

    def _compute_score(self, regression: _Regression, terms: list[Term]) -> float:
        loss = max(regression.compute_loss(terms), regression.loss_floor)
        return math.log(loss) + sum(map(self._compute_penalty, terms))

    def _list_stems(self, terms: Iterable[Term], extra_stems: Iterable[Term]) -> list[Term]:
        """Return 1, the extra stems, and each term as it is, with one power lowered, and with one factor gone."""
        stems = [ONE, *extra_stems]
        for term in terms:
            stems.append(term)
            stems.extend(generate_lower_neighbours(term))
            stems.extend(term[:index] + term[index + 1 :] for index in range(len(term)))
        return [stem for stem in dict.fromkeys(stems) if self._get_stem_penalties(stem) is not None]

    def _compute_products(self, rows: Floats, weights: Floats, stems: list[Term]) -> tuple[Floats, Floats]:
        """Return the cross products of some rows with each candidate, and the candidates' weighted sums of squares."""
        stem_values = self._columns.stack(stems)
        cross = (rows[:, None] * stem_values).reshape(-1, stem_values.shape[1]) @ self._values.T
        squares = np.square(stem_values * weights) @ self._squares.T
        return cross.reshape(len(rows), -1), squares.ravel()

    def _build_candidate(self, stems: list[Term], index: int) -> Term:
        """Return the candidate with an index. Candidates run through all factors for each stem in turn."""
        stem_index, factor_index = divmod(index, len(self._values))
        return multiply(stems[stem_index], self._alphabet.factors[factor_index])

    def _compute_penalty(self, term: Term) -> float:
        cost = self._alphabet.compute_cost(term) + LAW_SETTINGS.function_surcharge * _count_functions(term)
        return LAW_SETTINGS.log_loss_per_cost * cost

    def _gather_penalties(self, stems: list[Term]) -> Floats:
        """Return the penalties of all candidates."""
        by_stem = map(self._get_stem_penalties, stems)
        return np.concatenate([penalties for penalties in by_stem if penalties is not None])

    def _compute_stem_penalties(self, stem: Term) -> Floats | None:
        """Return the penalty of a stem times each factor, or None if the alphabet lacks the stem."""
        if stem and not self._alphabet.allows(stem):
            return None
        costs = self._alphabet.compute_product_costs(stem)
        surcharges = LAW_SETTINGS.function_surcharge * (self._function_counts + _count_functions(stem))
        return np.where(costs > 0, LAW_SETTINGS.log_loss_per_cost * (costs + surcharges), np.inf)


def _is_unit_power(factor: Term) -> bool:
    _, exponent = factor[0]
    return abs(exponent) == 1


def _is_wave(factor: Term) -> bool:
    atom, exponent = factor[0]
    return exponent == 1 and atom.shape.startswith(("sin", "cos"))


def _is_on_grids(factor: Term) -> bool:
    atom, _ = factor[0]
    return atom.shape.family in ("sin", "cos", "exp")


def _count_functions(term: Term) -> int:
    """Return how many of a term's factors are functions without parameters."""
    return sum(atom.column == COMPOUND and not is_fitted(atom) for atom, _ in term)
