"""Local search among monomials, which are too many to list: for the best one, and for the best short sum of them.

A monomial's neighbours are some stems times every factor of the alphabet, so one matrix product screens them all.
"""

import functools
import itertools
import math
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from symciper.algebra.alphabet import Alphabet
from symciper.algebra.nests import Sum
from symciper.algebra.terms import COMPOUND, ONE, Atom, Term, is_fitted, lower_neighbours, multiply, power
from symciper.arrays import Floats
from symciper.fitting.columns import DesignColumns
from symciper.fitting.least_squares import solve_scaled
from symciper.fitting.linear import upper
from symciper.fitting.screen import loss_after_moves, project_candidates
from symciper.laws.settings import LAW_SETTINGS

PRICE = 0.08  # the fall in the log misfit that one unit of a term's cost must buy
FUNCTION_COST = 2  # that a listed function counts for on top of its cost, as it is a good mimic of a power
ROUND_OFF = 1e-24  # of the target's sum of squares


class Monomials:
    """The factors of an alphabet on some rows."""

    def __init__(self, columns: DesignColumns, alphabet: Alphabet, variables: list[Atom]) -> None:
        self.columns = columns
        self.alphabet = alphabet
        self.values = np.nan_to_num(columns.stack(alphabet.factors), posinf=0, neginf=0)
        self.squares = np.square(self.values)
        steps = (power(atom, exponent) for atom in variables for exponent in (1, -1))
        self.steps = [step for step in steps if alphabet.allows(step)]
        self._waves = [place for place, factor in enumerate(alphabet.factors) if _is_wave(factor)]
        letters = [factor for factor in alphabet.factors if abs(factor[0][1]) == 1]
        self._first_stems = letters if len(letters) <= LAW_SETTINGS.paired_factors else self.steps
        self._functions = np.array([_count_functions(factor) for factor in alphabet.factors])
        if len(variables) <= 2:  # the grids then have every function, at any scale
            self._functions = np.array([np.inf if _is_gridded(factor) else 0 for factor in alphabet.factors])
        self._prices_after = functools.cache(self._price_multiples)

    def find_best(self, weights: Floats, residual: Floats, basis: Floats, starts: Iterable[Term]) -> list[Term]:
        """Climb to the term that, times some weights, best explains a residual beside an orthonormal basis.

        It comes first, and the next best around it follow.
        """
        total, rows = float(residual @ residual), np.vstack([basis.T, residual]) * weights
        found, least = list[Term](), math.inf
        stems = self._around(starts, self.steps)
        for _ in range(LAW_SETTINGS.climbing_steps):
            cross, squares = self._products(rows, weights, stems)
            spare = squares - np.einsum("ij,ij->j", cross[:-1], cross[:-1])
            gains = np.square(cross[-1]) / (np.maximum(spare, 0) + 1e-11 * squares + 1e-300)
            scores = np.log(np.maximum(total - gains, 1e-10 * total)) + self._prices(stems)
            scores[~np.isfinite(scores)] = np.inf
            order = [column for column in np.argsort(scores)[:8].tolist() if scores[column] < np.inf]
            if not order or not scores[order[0]] < least - 1e-6:
                break
            found, least = list(dict.fromkeys(self._term_in(stems, column) for column in order)), scores[order[0]]
            stems = self._around(found[:1], [multiply(found[0], step) for step in self.steps])
        return found

    def find_waves(self, weights: Floats, residual: Floats, basis: Floats) -> list[Term]:
        """Return the listed waves, those that explain most of a residual beside an orthonormal basis first."""
        rows = self.values[self._waves] * weights
        spare = np.square(rows - rows @ basis @ basis.T).sum(axis=1)
        gains = np.square(rows @ residual) / (spare + 1e-11 * np.square(rows).sum(axis=1) + 1e-300)
        strong = np.flatnonzero(gains > (residual @ residual) / 4)
        return [self.alphabet.factors[self._waves[place]] for place in strong[np.argsort(-gains[strong])].tolist()]

    def find_sums(
        self, target: Floats, weights: Floats, known: Floats, most: int, improve: Callable[[Sum], Iterable[Sum]]
    ) -> Iterator[tuple[Sum, float]]:
        """Yield ever longer sums for a target, with their misfits, by stepwise regression with exchanges.

        ``known`` are columns that are always in the fit, the constant first. ``improve`` offers other sums for one.
        """
        regression = _Regression(self.columns, target * weights, weights, known * weights)
        terms: list[Term] = []
        score, loss = math.inf, regression.solve(terms)[1]
        for _ in range(most):
            longer = self._best_move(regression, terms, adds=True)
            if longer is None:
                return
            terms, score = self._exchange(regression, longer)
            for other in improve(regression.solve(terms)[0]) if not regression.is_exact(terms) else ():
                others = [term for term in other if term]
                if others and self._score(regression, others) < score - 1e-6:
                    terms, score = self._exchange(regression, others)
            terms = regression.without_idle(terms)
            before, (found, loss) = loss, regression.solve(terms)
            if not loss < before * (1 - LAW_SETTINGS.significant_rows / len(target)):
                return
            yield found, loss
            if regression.is_exact(terms):
                return

    def _exchange(self, regression: "_Regression", terms: list[Term]) -> tuple[list[Term], float]:
        """Put a neighbour in the place of a term, for as long as that gains."""
        score = self._score(regression, terms)
        for _ in range(LAW_SETTINGS.exchanges):
            others = None if regression.is_exact(terms) else self._best_move(regression, terms, adds=False)
            other_score = math.inf if others is None else self._score(regression, others)
            if others is None or not other_score < score - 1e-6:
                break
            terms, score = others, other_score
        return terms, score

    def _best_move(self, regression: "_Regression", terms: list[Term], adds: bool) -> list[Term] | None:
        """Return the terms with the best neighbour added, or else in the place of one of them."""
        rows = np.vstack([regression.design(terms), regression.target])
        factor = upper(rows.T)
        if len(factor) < len(rows) or not (np.abs(np.diag(factor)[:-1]) > 0).all():
            return None
        stems = self._around(terms, self.steps if terms else self._first_stems)
        cross, squares = self._products(rows * regression.weights, regression.weights, stems)
        lie = project_candidates(factor, slice(len(regression.known), None), cross, squares)
        losses = loss_after_moves(lie, hopeful=False)[:, :-1]
        scores = np.log(np.maximum(losses[-1:] if adds else losses[:-1], 1e-10 * lie.loss)) + self._prices(stems)
        if not adds:
            scores -= np.array(list(map(self._price, terms)))[:, None]
        row, column = np.unravel_index(np.nan_to_num(scores, nan=np.inf, posinf=np.inf).argmin(), scores.shape)
        coming = self._term_in(stems, int(column))
        if coming in terms or not np.isfinite(scores[row, column]):
            return None
        return [*terms, coming] if adds else [*terms[:row], coming, *terms[row + 1 :]]

    def _score(self, regression: "_Regression", terms: list[Term]) -> float:
        return math.log(max(regression.solve(terms)[1], regression.floor)) + sum(map(self._price, terms))

    def _around(self, terms: Iterable[Term], others: Iterable[Term]) -> list[Term]:
        """Return the stems 1, some terms, each with one power lowered or one factor gone, and some others."""
        stems = [ONE, *others]
        for term in terms:
            without = (term[:place] + term[place + 1 :] for place in range(len(term)))
            stems.extend(itertools.chain([term], lower_neighbours(term), without))
        return [stem for stem in dict.fromkeys(stems) if self._prices_after(stem) is not None]

    def _products(self, rows: Floats, weights: Floats, stems: list[Term]) -> tuple[Floats, Floats]:
        """Return the cross products of some rows with each stem times each factor, and their weighted squares."""
        down = self.columns.stack(stems)
        cross = (rows[:, None] * down).reshape(-1, down.shape[1]) @ self.values.T
        return cross.reshape(len(rows), -1), (np.square(down * weights) @ self.squares.T).ravel()

    def _term_in(self, stems: list[Term], column: int) -> Term:
        stem, factor = divmod(column, len(self.values))
        return multiply(stems[stem], self.alphabet.factors[factor])

    def _price(self, term: Term) -> float:
        return PRICE * (self.alphabet.cost(term) + FUNCTION_COST * _count_functions(term))

    def _prices(self, stems: list[Term]) -> Floats:
        return np.concatenate([prices for prices in map(self._prices_after, stems) if prices is not None])

    def _price_multiples(self, stem: Term) -> Floats | None:
        if stem and not self.alphabet.allows(stem):
            return None
        costs = self.alphabet.costs_after(stem)
        return np.where(costs > 0, PRICE * (costs + FUNCTION_COST * (self._functions + _count_functions(stem))), np.inf)


class _Regression:
    """A weighted linear problem with some known columns, the constant first."""

    def __init__(self, columns: DesignColumns, target: Floats, weights: Floats, known: Floats) -> None:
        self.columns = columns
        self.target = target
        self.weights = weights
        self.known = known
        self.floor = ROUND_OFF * float(target @ target)
        self._solved: dict[tuple[Term, ...], tuple[Sum, float]] = {}

    def design(self, terms: list[Term]) -> Floats:
        return np.vstack([self.known, self.columns.stack(terms) * self.weights])

    def solve(self, terms: list[Term]) -> tuple[Sum, float]:
        """Return the best sum of a constant and some terms, in the user's units, and its misfit."""
        if tuple(terms) not in self._solved:
            design = self.design(terms)
            if not np.abs(design).max() < 1e150:
                return {}, math.inf
            solution = solve_scaled(design.T, self.target, 1e-12)
            values = solution[len(self.known) :] / list(map(self.columns.scaling.scale, terms))
            found = {ONE: float(solution[0])} | dict(zip(terms, values.tolist(), strict=True))
            self._solved[tuple(terms)] = found, float(np.square(self.target - solution @ design).sum())
        return self._solved[tuple(terms)]

    def is_exact(self, terms: list[Term]) -> bool:
        return self.solve(terms)[1] <= self.floor

    def without_idle(self, terms: list[Term]) -> list[Term]:
        """Drop each term that the misfit can do without."""
        for term in list(terms):
            others = [other for other in terms if other != term]
            bar = self.solve(terms)[1] * (1 + LAW_SETTINGS.significant_rows / len(self.target)) + self.floor
            if others and self.solve(others)[1] <= bar:
                terms = others
        return terms


def _is_wave(factor: Term) -> bool:
    ((atom, exponent),) = factor
    return exponent == 1 and atom.shape.startswith(("sin", "cos"))


def _is_gridded(factor: Term) -> bool:
    return factor[0][0].shape.family in ("sin", "cos", "exp")


def _count_functions(term: Term) -> int:
    return sum(atom.column == COMPOUND and not is_fitted(atom) for atom, _ in term)
