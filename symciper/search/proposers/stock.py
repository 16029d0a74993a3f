"""The factors that can come in at a site: those of the alphabet, new atoms from grids, and the parent's own."""

import functools
import itertools
from collections.abc import Iterable, Iterator

import numpy as np

from symciper import budgets
from symciper.algebra import nests
from symciper.algebra.nests import Sum
from symciper.algebra.shapes.fixed import LOG
from symciper.algebra.terms import COMPOUND, ONE, Term, centred, compound, fitted_atoms, multiply, power
from symciper.arrays import Array, Floats
from symciper.fitting import grids
from symciper.fitting.columns import Columns
from symciper.fitting.grids import Shelf
from symciper.fitting.problem import Problem
from symciper.request.alphabets import round_centre

GRIDDED = ("exp", "sin", "cos", "binomial", "log1p", "logistic")  # families that `grids` has at any offset


class Stock:
    """Shelves of factors, stacked so that one product screens them all. Each shelf has one cost."""

    def __init__(self, shelves: Iterable[Shelf], problem: Problem) -> None:
        priced = [(shelf, cost) for shelf in shelves if (cost := _cost(shelf, problem)) is not None]
        self.shelves, self.costs = [shelf for shelf, _ in priced], np.array([cost for _, cost in priced], dtype=float)
        self.starts = np.cumsum([0, *(len(shelf.values) for shelf in self.shelves)])
        self.values = np.vstack([shelf.values for shelf in self.shelves] or [np.empty((0, 1))])
        self.squares = np.square(self.values)

    def best_runs(self, misfits: Floats) -> Array:
        """Return the row of each shelf that has the least misfit, with the two to either side."""
        firsts, ends = self.starts[:-1], self.starts[1:]
        rows = np.lexsort((misfits, np.repeat(firsts, ends - firsts)))[firsts]
        return np.asarray(np.clip(rows[:, None] + np.arange(-2, 3), firsts[:, None], ends[:, None] - 1))


class Store:
    """The rows on which nested sums are proposed, and the stock that does not depend on a parent."""

    def __init__(self, problem: Problem) -> None:
        table, alphabet = problem.table, problem.form.alphabet
        self.problem, self.columns = problem, Columns(table.points[: budgets.NESTING_ROWS], problem.recipe).rough
        plain = (atom for atom, powers in alphabet.letters.items() if 0 <= atom.column < COMPOUND and powers.cap > 1)
        self.variables = [atom for atom in plain if not atom.shape and np.ptp(self.columns.unscaled(atom))]
        self.variables = self.variables[: budgets.NESTING_VARIABLES]
        # In an exponent or a wave, a column that is far from 0 is measured from a centre.
        far = (
            min(abs(table.low[a.column]), abs(table.high[a.column])) > 5 * (table.high - table.low)[a.column]
            for a in self.variables
        )
        self.grown = [
            power(centred(a.column, round_centre(table, a.column)) if is_far else a)
            for a, is_far in zip(self.variables, far, strict=True)
        ]
        self.stock, self.features = Stock(self._shelves(), problem), Stock(self._features(), problem)
        self.one = Stock([self._single(ONE)], problem)
        few = len(self.variables) <= budgets.FEW_VARIABLES
        self.waving = [[term] for term in (*self.grown, *(power(atom, 2) for atom in self.variables if few))]
        self.waving += map(list, itertools.combinations(self.grown, 2) if few else ())
        self.waving *= any(shape.periodic for shape in alphabet.families)

    @functools.cached_property
    def cheap(self) -> Stock:
        """The cheapest shelves, of which all pairs can be tried."""
        shelves = [self.stock.shelves[place] for place in np.argsort(self.stock.costs, kind="stable")]
        ends = np.cumsum([len(shelf.values) for shelf in shelves])
        return Stock(itertools.compress(shelves, ends <= budgets.OUTLINING_FACTORS), self.problem)

    def own(self, top: Sum) -> Stock:
        """Return a parent's fitted atoms as factors, and functions of each."""
        atoms = fitted_atoms(top)
        shelves = [self._single(power(atom, exponent)) for atom in atoms for exponent in (1, -1, 0.5, -0.5, 2)]
        shelves += (shelf for atom in atoms for shelf in self.functions(power(atom)))
        return Stock(shelves, self.problem)

    def functions(self, operand: Term, powers: bool = True) -> Iterator[Shelf]:
        values = self.columns.operand(operand)
        if np.isfinite(values).all() and np.ptp(values) > 1e-9 * np.abs(values).max():
            yield from itertools.chain(grids.bends(operand, values), grids.powers(operand, values) if powers else ())

    def waves(self, pulled: Floats) -> Iterator[Shelf]:
        for operands in self.waving:
            values = np.array(list(map(self.columns.operand, operands)))
            yield from (
                grids.waves(operands, values, pulled, len(self.problem.table.points))
                if np.ptp(values, axis=1).all()
                else ()
            )

    def _shelves(self) -> Iterator[Shelf]:
        alphabet, few = self.problem.form.alphabet, len(self.variables) <= budgets.FEW_VARIABLES
        steps = [power(atom, exponent) for atom in self.variables for exponent in (1, -1)]
        pairs = (multiply(*pair) for pair in itertools.combinations(steps, 2))
        higher = (power(atom, exponent) for atom in self.variables for exponent in (3, 4, -3))
        # Where each variable has all the grids, a function with no number to fit is only a cheap mimic of theirs.
        letters = (term for term in alphabet.factors if not few or all(a.shape is LOG or not a.shape for a, _ in term))
        yield from map(self._single, dict.fromkeys((ONE, *letters, *self.grown, *higher, *pairs)))
        others = [s for s in alphabet.families if s.family and s.family not in GRIDDED and len(s.numbers) == 1]
        for atom, grown in zip(self.variables, self.grown, strict=True):
            values = self.columns.unscaled(atom)
            for shape, exponent in itertools.product(others, (1, -1)[: 1 + (values.min() > 0 and few)]):
                yield from grids.listed(shape, term := power(atom, exponent), self.columns.operand(term))
            yield from itertools.islice(grids.bends(grown, self.columns.operand(grown)), 1)
            yield from itertools.islice(self.functions(power(atom)), 1, None)
            for term in (power(atom), power(atom, 2))[: 1 + few]:
                yield from grids.swings(term, self.columns.operand(term))
            yield from self.functions(power(atom, 2), values.min() < 0) if few else ()
            if values.min() > 0 and few:
                yield from self.functions(power(atom, -1), False)

    def _features(self) -> Iterator[Shelf]:
        for atom, grown in zip(self.variables, self.grown, strict=True):
            values, few = self.columns.unscaled(atom), len(self.variables) <= budgets.FEW_VARIABLES
            yield from grids.features(power(atom), values, grown)
            if values.min() >= 0 and few:
                logs = np.log(np.maximum(values, values[values > 0].min() / 10))
                yield from itertools.islice(
                    grids.features(log := power(compound(LOG, power(atom))), logs, log), 2, None, 2
                )

    def _single(self, term: Term) -> Shelf:
        return grids.shelf(lambda _: self.columns.operand(term)[None], lambda _: {term: 1.0}, np.zeros(1))


def _cost(shelf: Shelf, problem: Problem) -> float | None:
    """Return what a shelf's factors add to an equation's complexity, or None if the language has none of them."""
    alphabet = problem.form.alphabet
    try:
        term, _ = nests.as_term(shelf.spelt(len(shelf.values) // 3))
    except (ArithmeticError, ValueError):
        return None
    legal = shelf.values.any() and (term == ONE or alphabet.allows(term))
    return alphabet.cost(term) + sum(len(atom.numbers) for atom in fitted_atoms([term])) if legal else None
