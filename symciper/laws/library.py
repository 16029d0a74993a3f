"""The factors that can come in at a site: those of the alphabet, new atoms from grids, and the parent's own."""

import functools
import itertools
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from symciper.algebra import nests
from symciper.algebra.alphabet import Alphabet
from symciper.algebra.nests import Sum
from symciper.algebra.shapes.fixed import ABS, LOG
from symciper.algebra.terms import (
    COMPOUND,
    ONE,
    Atom,
    Term,
    centred,
    columns_in,
    compound,
    fitted_atoms,
    multiply,
    power,
    without_parameters,
)
from symciper.arrays import Floats
from symciper.fitting.columns import DesignColumns
from symciper.fitting.problem import Problem
from symciper.laws import grids
from symciper.laws.grids import CandidateGrid
from symciper.laws.relaxation import Logs
from symciper.laws.settings import LAW_SETTINGS
from symciper.laws.stepwise import Monomials
from symciper.noise.normal import ABSOLUTE
from symciper.request.alphabets import round_centre

GRIDDED = ("exp", "sin", "cos", "binomial", "log1p", "logistic")  # families that `grids` has at any offset


class CandidateMatrix:
    """Shelves of factors, stacked so that one product screens them all. Each shelf has one cost, or None to drop it."""

    def __init__(self, shelves: Iterable[tuple[CandidateGrid, float | None]]) -> None:
        priced = [(shelf, cost) for shelf, cost in shelves if cost is not None and shelf.values.any()]
        self.shelves, self.costs = [shelf for shelf, _ in priced], np.array([cost for _, cost in priced], dtype=float)
        self.starts = np.cumsum([0, *(len(shelf.values) for shelf in self.shelves)])
        self.values = np.vstack([shelf.values for shelf in self.shelves] or [np.empty((0, 1))])
        self.squares = np.square(self.values)


class CandidateLibrary:
    """The rows on which nested sums are proposed, and the stock that does not depend on a parent."""

    def __init__(self, problem: Problem) -> None:
        table, alphabet = problem.table, problem.model_class.alphabet
        self.problem, self.columns = (
            problem,
            DesignColumns(table.points[: LAW_SETTINGS.screen_rows], problem.scaling).rough,
        )
        plain = (atom for atom, powers in alphabet.letters.items() if 0 <= atom.column < COMPOUND and powers.cap > 1)
        self.all_variables = [atom for atom in plain if not atom.shape and np.ptp(self.columns.unscaled(atom))]
        self.variables = self.all_variables[: LAW_SETTINGS.grid_variables]
        # In an exponent or a wave, a column that is far from 0 is measured from a centre.
        far = (
            min(abs(table.low[a.column]), abs(table.high[a.column])) > 5 * (table.high - table.low)[a.column]
            for a in self.variables
        )
        self.grown = [
            power(centred(a.column, round_centre(table, a.column)) if is_far else a)
            for a, is_far in zip(self.variables, far, strict=True)
        ]
        self._costs: dict[object, float | None] = {}
        self.one = CandidateMatrix([self._single(ONE)])
        few = len(self.variables) <= LAW_SETTINGS.few_variables
        self.waving = [[term] for term in (*self.grown, *(power(atom, 2) for atom in self.variables if few))]
        self.waving += ([power(atom, 2), power(atom)] for atom in self.variables if few)
        if not any(shape.periodic for shape in alphabet.families):
            self.waving = []

    @functools.cached_property
    def stock(self) -> CandidateMatrix:
        """The alphabet's factors, and smooth functions of each variable."""
        return CandidateMatrix(self._shelves_in(self.variables))

    @functools.cached_property
    def features(self) -> CandidateMatrix:
        """Peaks and steps along each variable."""
        return CandidateMatrix(self._priced("features", self._features()))

    @functools.cached_property
    def logs(self) -> Logs:
        """The logarithms of the variables that are never 0, on the rows that exponents are fitted to."""
        columns = DesignColumns(self.problem.table.points[: LAW_SETTINGS.relaxing_rows], self.problem.scaling).rough
        if columns.scaling.noise.is_nonlinear:  # near a fit, its weights would do no better
            columns = DesignColumns(columns.block, replace(columns.scaling, noise=ABSOLUTE))
        atoms = [atom for atom in self.all_variables if columns.unscaled(atom).all()]
        return Logs(columns, atoms[: LAW_SETTINGS.relaxed_variables])

    @functools.cached_property
    def monomials(self) -> Monomials:
        return Monomials(self.logs.columns, self.problem.model_class.alphabet, self.variables)

    @functools.cached_property
    def plain_monomials(self) -> Monomials:
        """Those in the variables alone, which no function can crowd out."""
        alphabet = self.problem.model_class.alphabet
        letters = {atom: powers for atom, powers in alphabet.letters.items() if atom.column != COMPOUND}
        return Monomials(self.logs.columns, Alphabet(alphabet.notation, letters), self.variables)

    @functools.cached_property
    def wave_operands(self) -> tuple[list[Term], Floats]:
        """What a wave is most often of, with their values: a variable, a difference, or a short product."""
        alphabet = self.problem.model_class.alphabet
        operands = [power(atom) for atom in alphabet.letters if atom in self.variables or atom.shape.subtracts]
        for count in (2, 3):
            for atoms in itertools.combinations(self.variables, count):
                for exponents in itertools.product((1, -1), repeat=count):
                    operands.append(tuple(zip(atoms, exponents, strict=True)))
        operands = [term for term in operands if sum(exponent for _, exponent in term) >= 0 and alphabet.allows(term)]
        columns = self.logs.columns
        operands = [
            term for term in operands[: LAW_SETTINGS.wave_operands] if 0 < np.ptp(columns.operand(term)) < np.inf
        ]
        return operands, np.array(list(map(columns.operand, operands)))

    def cheap(self, variable: Atom | None = None) -> CandidateMatrix:
        """Return the cheapest shelves, of which all pairs can be tried: in all variables, or in one."""
        stock = self.stock if variable is None else CandidateMatrix(self._shelves_in([variable]))
        shelves = sorted(zip(stock.shelves, stock.costs.tolist(), strict=True), key=lambda pair: pair[1])
        ends = np.cumsum([len(shelf.values) for shelf, _ in shelves])
        return CandidateMatrix(itertools.compress(shelves, ends <= LAW_SETTINGS.outlining_factors))

    def own(self, top: Sum) -> CandidateMatrix:
        """Return a parent's fitted atoms as factors, and functions of each."""
        atoms = fitted_atoms(top)
        shelves = [self._single(power(atom, exponent)) for atom in atoms for exponent in (1, -1, 0.5, -0.5, 2)]
        shelves += (shelf for atom in atoms for shelf in self.functions(power(atom)))
        return CandidateMatrix(shelves)

    def functions(self, operand: Term) -> Iterator[tuple[CandidateGrid, float | None]]:
        """Yield the smooth functions of any term, with their costs."""
        return self._priced(without_parameters(operand), self._functions(operand))

    def waves(self, pulled: Floats, is_first: bool) -> CandidateMatrix:
        """Return the waves that stand out of some weighted errors. For a first wave, look further across variables."""
        shelves: list[tuple[CandidateGrid, float | None]] = []
        few = len(self.variables) <= LAW_SETTINGS.few_variables
        pairs = itertools.combinations(self.grown, 2) if few or is_first else ()
        for operands in (*self.waving, *map(list, pairs)):
            values = np.array(list(map(self.columns.operand, operands)))
            if np.ptp(values, axis=1).all():
                found = grids.waves(operands, values, pulled, len(self.problem.table.points), is_first)
                shelves.extend(self._priced(("waves", *operands), found))
        return CandidateMatrix(shelves)

    def _functions(self, operand: Term, powers: bool = True) -> Iterator[CandidateGrid]:
        values = self.columns.operand(operand)
        if np.isfinite(values).all() and np.ptp(values) > 1e-9 * np.abs(values).max():
            yield from itertools.chain(grids.bends(operand, values), grids.powers(operand, values) if powers else ())

    def _priced(self, kind: object, shelves: Iterable[CandidateGrid]) -> Iterator[tuple[CandidateGrid, float | None]]:
        """Yield shelves with their costs. Spelling one out is slow, so those of one kind are priced once."""
        for place, shelf in enumerate(shelves):
            if (kind, place) not in self._costs:
                try:
                    self._costs[kind, place] = self._cost(nests.as_term(shelf.spelt(len(shelf.values) // 3))[0])
                except (ArithmeticError, ValueError):
                    self._costs[kind, place] = None
            yield shelf, self._costs[kind, place]

    def _cost(self, term: Term) -> float | None:
        """Return what a factor adds to an equation's complexity, or None if the language does not have it."""
        alphabet = self.problem.model_class.alphabet
        if term and not alphabet.allows(term):
            return None
        return alphabet.cost(term) + sum(len(atom.parameters) for atom in fitted_atoms([term]))

    def _shelves_in(self, variables: list[Atom]) -> Iterator[tuple[CandidateGrid, float | None]]:
        others = {atom.column for atom in self.variables if atom not in variables}
        yield from (self._single(term) for term in self._listed() if others.isdisjoint(columns_in([term])))
        for atom in variables:
            yield from self._priced(("variable", atom), self._smooth_functions(atom))

    def _listed(self) -> Iterable[Term]:
        alphabet, few = self.problem.model_class.alphabet, len(self.variables) <= LAW_SETTINGS.few_variables
        steps = [power(atom, exponent) for atom in self.variables for exponent in (1, -1)]
        pairs = (multiply(*pair) for pair in itertools.combinations(steps, 2))
        higher = (power(atom, exponent) for atom in self.variables for exponent in (3, 4, -3))
        # Where each variable has all the grids, a function with no number to fit is only a cheap mimic of theirs.
        gridded = [term for term in alphabet.factors if few and term[0][0].shape.family in GRIDDED]
        letters = (term for term in alphabet.factors if term not in gridded and not (few and term[0][0].shape.joins))
        return dict.fromkeys((ONE, *letters, *self.grown, *higher, *pairs))

    def _smooth_functions(self, atom: Atom) -> Iterator[CandidateGrid]:
        alphabet, few = self.problem.model_class.alphabet, len(self.variables) <= LAW_SETTINGS.few_variables
        others = [s for s in alphabet.families if s.family and s.family not in GRIDDED and len(s.parameters) == 1]
        grown = self.grown[self.variables.index(atom)]
        values = self.columns.unscaled(atom)
        for shape, exponent in itertools.product(others, (1, -1)[: 1 + (values.min() > 0 and few)]):
            yield from grids.listed(shape, term := power(atom, exponent), self.columns.operand(term))
        yield from itertools.islice(grids.bends(grown, self.columns.operand(grown)), 1)
        yield from itertools.islice(self._functions(power(atom)), 1, None)
        for term in (power(atom), power(atom, 2))[: 1 + few]:
            yield from grids.swings(term, self.columns.operand(term))
        yield from self._functions(power(atom, 2), values.min() < 0) if few else ()
        if values.min() > 0 and few:
            yield from self._functions(power(atom, -1), False)
        size = power(compound(ABS, power(atom)))
        if few and alphabet.allows(size):
            yield from itertools.islice(grids.bends(size, np.abs(values)), 1)
            yield from grids.powers(size, np.abs(values))

    def _features(self) -> Iterator[CandidateGrid]:
        for atom, grown in zip(self.variables, self.grown, strict=True):
            values, few = self.columns.unscaled(atom), len(self.variables) <= LAW_SETTINGS.few_variables
            yield from grids.features(power(atom), values, grown)
            if values.min() >= 0 and few:
                logs = np.log(np.maximum(values, values[values > 0].min() / 10))
                yield from itertools.islice(
                    grids.features(log := power(compound(LOG, power(atom))), logs, log), 2, None, 2
                )

    def _single(self, term: Term) -> tuple[CandidateGrid, float | None]:
        values = self.columns.operand(term)
        size = np.abs(values).max()
        cost = self._cost(term) if 0 < size < np.inf else None
        return CandidateGrid(values[None] / size, lambda _: {term: 1.0}), cost
