"""The candidate library: the factors that may come into a law, evaluated on a few hundred rows and priced.

The candidates are the alphabet's own factors, new atoms from `grids`, and the atoms that a parent has already. What
does not depend on the parent is built once for each search, when it is first needed.
"""

import functools
import itertools
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from symciper.algebra import nested_sums
from symciper.algebra.alphabet import Alphabet
from symciper.algebra.nested_sums import Sum
from symciper.algebra.shapes.fixed import ABS, LOG
from symciper.algebra.terms import (
    COMPOUND,
    ONE,
    Atom,
    Term,
    centred_column,
    compound,
    erase_parameters,
    list_columns,
    list_fitted_atoms,
    multiply,
    power,
)
from symciper.arrays import Floats
from symciper.fitting.columns import DesignColumns
from symciper.fitting.problem import Problem
from symciper.laws import grids
from symciper.laws.grids import CandidateGrid
from symciper.laws.relaxation import LogVariables
from symciper.laws.settings import LAW_SETTINGS
from symciper.laws.stepwise import MonomialSearch
from symciper.noise.normal import ABSOLUTE
from symciper.request.alphabets import find_round_centre

# The families that `grids` covers at any scale and offset.
GRID_FAMILIES = ("exp", "sin", "cos", "binomial", "log1p", "logistic")

# A grid, and the complexity that one of its factors adds. That is None if the factors cannot be used.
PricedGrid = tuple[CandidateGrid, float | None]


class CandidateMatrix:
    """The usable ones of some grids, stacked so that one matrix product screens them all.

    Attributes
    ----------
    grids, costs
        The grids, and the cost of a factor of each.
    values, squares
        The rows of all grids, and their squares.
    starts
        The row at which each grid begins and, last, the number of rows.
    """

    def __init__(self, priced_grids: Iterable[PricedGrid]) -> None:
        usable = [(grid, cost) for grid, cost in priced_grids if cost is not None and grid.values.any()]
        self.grids = [grid for grid, _ in usable]
        self.costs = np.array([cost for _, cost in usable], dtype=float)
        self.starts = np.cumsum([0, *(len(grid.values) for grid in self.grids)])
        self.values = np.vstack([grid.values for grid in self.grids]) if usable else np.empty((0, 1))
        self.squares = np.square(self.values)


class CandidateLibrary:
    """The candidates of one search, and the rows on which they are screened.

    Attributes
    ----------
    columns
        The rows that the screen reads.
    variables
        The numeric columns that get grids.
    has_few_variables
        Whether there are so few of them that their squares, reciprocals and pairs get grids too.
    centred_variables
        The variables as they stand in an exponential or a wave: measured from a centre, if they are far from 0.
    constant
        The factor 1 alone.
    wave_axes
        For each periodogram that the screen takes, the one or two terms along which it looks. It is empty if the
        language has no waves.
    """

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.alphabet = problem.model_class.alphabet
        self.columns = DesignColumns(problem.table.points[: LAW_SETTINGS.screen_rows], problem.scaling).rough
        self._all_variables = [atom for atom in self.alphabet.letters if self._is_variable(atom)]
        self.variables = self._all_variables[: LAW_SETTINGS.grid_variables]
        self.has_few_variables = len(self.variables) <= LAW_SETTINGS.few_variables
        self.centred_variables = [self._centre_if_far(atom) for atom in self.variables]
        self._grid_costs: dict[object, float | None] = {}
        self.constant = CandidateMatrix([self._build_single_factor(ONE)])
        self.wave_axes = self._list_wave_axes()

    @functools.cached_property
    def smooth_factors(self) -> CandidateMatrix:
        """The alphabet's factors, and smooth functions of each variable."""
        return CandidateMatrix(self._build_smooth_factors(self.variables))

    @functools.cached_property
    def local_features(self) -> CandidateMatrix:
        """Zeros, peaks and steps along each variable."""
        return CandidateMatrix(self._price_grids("features", self._build_local_features()))

    @functools.cached_property
    def logs(self) -> LogVariables:
        """The logarithms of the variables that are never 0, on the rows that exponents are fitted to."""
        columns = DesignColumns(self.problem.table.points[: LAW_SETTINGS.relaxing_rows], self.problem.scaling).rough
        if columns.scaling.noise.is_nonlinear:  # near a fit, that noise's weights would do no better than equal ones
            columns = DesignColumns(columns.block, replace(columns.scaling, noise=ABSOLUTE))
        atoms = [atom for atom in self._all_variables if columns.evaluate_unscaled(atom).all()]
        return LogVariables(columns, atoms[: LAW_SETTINGS.relaxed_variables])

    @functools.cached_property
    def monomials(self) -> MonomialSearch:
        """The search among products of all the alphabet's letters."""
        return MonomialSearch(self.logs.columns, self.alphabet, self.variables)

    @functools.cached_property
    def plain_monomials(self) -> MonomialSearch:
        """The search among products of the columns alone, where no function can crowd out a power."""
        letters = {atom: powers for atom, powers in self.alphabet.letters.items() if atom.column != COMPOUND}
        return MonomialSearch(self.logs.columns, Alphabet(self.alphabet.notation, letters), self.variables)

    @functools.cached_property
    def wave_operands(self) -> tuple[list[Term], Floats]:
        """The usual operands of a wave, and their values: variables, differences, and short products and quotients."""
        candidates = [
            power(atom) for atom in self.alphabet.letters if atom in self.variables or atom.shape.is_difference
        ]
        for count in (2, 3):
            for atoms in itertools.combinations(self.variables, count):
                for exponents in itertools.product((1, -1), repeat=count):
                    if sum(exponents) >= 0:
                        candidates.append(tuple(zip(atoms, exponents, strict=True)))
        allowed = list(filter(self.alphabet.allows, candidates))[: LAW_SETTINGS.wave_operands]
        columns = self.logs.columns
        operands = [term for term in allowed if 0 < np.ptp(columns.evaluate_operand(term)) < np.inf]
        return operands, np.array([columns.evaluate_operand(term) for term in operands])

    def select_cheapest(self, variable: Atom | None = None) -> CandidateMatrix:
        """Return as many of the cheapest smooth factors as can be tried in pairs: of all variables, or of one."""
        matrix = self.smooth_factors if variable is None else CandidateMatrix(self._build_smooth_factors([variable]))
        by_cost = sorted(zip(matrix.grids, matrix.costs.tolist(), strict=True), key=lambda priced: priced[1])
        rows_so_far = np.cumsum([len(grid.values) for grid, _ in by_cost])
        return CandidateMatrix(itertools.compress(by_cost, rows_so_far <= LAW_SETTINGS.paired_candidates))

    def build_from_parent(self, law: Sum) -> CandidateMatrix:
        """Return powers of a parent's fitted atoms, and smooth functions of those atoms."""
        atoms = list_fitted_atoms(law)
        priced_grids = []
        for atom, exponent in itertools.product(atoms, LAW_SETTINGS.reused_atom_exponents):
            priced_grids.append(self._build_single_factor(power(atom, exponent)))
        for atom in atoms:
            priced_grids.extend(self.build_functions_of(power(atom)))
        return CandidateMatrix(priced_grids)

    def build_functions_of(self, operand: Term) -> Iterator[PricedGrid]:
        """Yield the smooth functions of any term, with their costs."""
        return self._price_grids(erase_parameters(operand), self._build_monotonic_functions(operand))

    def build_waves(self, signal: Floats, is_first_wave: bool) -> CandidateMatrix:
        """Return the waves that stand out of some weighted residuals. A first wave may run across any two variables."""
        all_axes = list(self.wave_axes)
        if self.has_few_variables or is_first_wave:
            all_axes.extend(list(pair) for pair in itertools.combinations(self.centred_variables, 2))
        priced_grids: list[PricedGrid] = []
        for operands in all_axes:
            values = np.array([self.columns.evaluate_operand(term) for term in operands])
            if np.ptp(values, axis=1).all():
                waves = grids.build_waves(operands, values, signal, len(self.problem.table.points), is_first_wave)
                priced_grids.extend(self._price_grids(("waves", *operands), waves))
        return CandidateMatrix(priced_grids)

    def _is_variable(self, atom: Atom) -> bool:
        """Return whether a letter is a plain numeric column that varies on the screen's rows."""
        is_numeric = 0 <= atom.column < COMPOUND and self.alphabet.letters[atom].max_exponent > 1
        return bool(is_numeric and not atom.shape and np.ptp(self.columns.evaluate_unscaled(atom)))

    def _centre_if_far(self, variable: Atom) -> Term:
        table = self.problem.table
        low, high = table.low[variable.column], table.high[variable.column]
        if min(abs(low), abs(high)) > LAW_SETTINGS.far_from_zero_ranges * (high - low):
            return power(centred_column(variable.column, find_round_centre(table, variable.column)))
        return power(variable)

    def _list_wave_axes(self) -> list[list[Term]]:
        if not any(shape.is_periodic for shape in self.alphabet.families):
            return []
        axes = [[term] for term in self.centred_variables]
        if self.has_few_variables:  # chirps: sin(a·x²) and sin(a·x² + b·x)
            axes += [[power(atom, 2)] for atom in self.variables]
            axes += [[power(atom, 2), power(atom)] for atom in self.variables]
        return axes

    def _build_smooth_factors(self, variables: list[Atom]) -> Iterator[PricedGrid]:
        """Yield the fixed factors and the smooth functions that use no variables but the given ones."""
        excluded = {atom.column for atom in self.variables if atom not in variables}
        for term in self._list_fixed_factors():
            if excluded.isdisjoint(list_columns([term])):
                yield self._build_single_factor(term)
        for atom in variables:
            yield from self._price_grids(("variable", atom), self._build_functions_of_variable(atom))

    def _list_fixed_factors(self) -> list[Term]:
        """Return the factors without parameters: 1, the alphabet's, higher powers, and products of two variables."""
        factors = [ONE]
        for term in self.alphabet.factors:
            atom, _ = term[0]
            # Where each variable has all the grids, a function without a parameter is only a cheap mimic of theirs.
            is_mimic = atom.shape.family in GRID_FAMILIES or atom.shape.needs_equal_units
            if not (self.has_few_variables and is_mimic):
                factors.append(term)
        factors += self.centred_variables
        factors += [power(atom, exponent) for atom in self.variables for exponent in LAW_SETTINGS.higher_exponents]
        steps = [power(atom, exponent) for atom in self.variables for exponent in (1, -1)]
        factors += [multiply(first, second) for first, second in itertools.combinations(steps, 2)]
        return list(dict.fromkeys(factors))

    def _build_functions_of_variable(self, atom: Atom) -> Iterator[CandidateGrid]:
        """Yield the smooth functions of x and, if there are few variables, those of x², 1/x and |x|."""
        values = self.columns.evaluate_unscaled(atom)
        plain = power(atom)
        square = power(atom, 2)
        reciprocal = power(atom, -1)
        uses_reciprocal = self.has_few_variables and values.min() > 0

        operands = [plain, reciprocal] if uses_reciprocal else [plain]
        for shape in self.alphabet.families:
            if shape.family and shape.family not in GRID_FAMILIES and len(shape.parameters) == 1:
                for operand in operands:
                    yield from grids.build_shape_grids(shape, operand, self.columns.evaluate_operand(operand))

        centred_variable = self.centred_variables[self.variables.index(atom)]
        yield grids.build_exponentials(centred_variable, self.columns.evaluate_operand(centred_variable))
        yield from self._build_monotonic_functions(plain, with_exponentials=False)
        yield from grids.build_slow_waves(plain, self.columns.evaluate_operand(plain))
        if not self.has_few_variables:
            return

        yield from grids.build_slow_waves(square, self.columns.evaluate_operand(square))
        # The powers of x² and 1/x are those of x, unless x has negative values and so has none.
        yield from self._build_monotonic_functions(square, with_powers=values.min() < 0)
        if uses_reciprocal:
            yield from self._build_monotonic_functions(reciprocal, with_powers=False)
        magnitude = power(compound(ABS, plain))
        if self.alphabet.allows(magnitude):
            yield grids.build_exponentials(magnitude, np.abs(values))
            yield from grids.build_fitted_powers(magnitude, np.abs(values))

    def _build_monotonic_functions(
        self, operand: Term, with_exponentials: bool = True, with_powers: bool = True
    ) -> Iterator[CandidateGrid]:
        """Yield exponentials, poles, roots, logarithms and powers of a term, if the term is finite and varies."""
        values = self.columns.evaluate_operand(operand)
        if not (np.isfinite(values).all() and np.ptp(values) > 1e-9 * np.abs(values).max()):
            return
        if with_exponentials:
            yield grids.build_exponentials(operand, values)
        yield from grids.build_shifted_functions(operand, values)
        if with_powers:
            yield from grids.build_fitted_powers(operand, values)

    def _build_local_features(self) -> Iterator[CandidateGrid]:
        for atom, centred_variable in zip(self.variables, self.centred_variables, strict=True):
            values = self.columns.evaluate_unscaled(atom)
            yield from grids.build_zeros(power(atom), values)
            yield grids.build_gaussians(power(atom), values)
            yield grids.build_lorentzians(power(atom), values)
            yield grids.build_logistic_steps(centred_variable, values)
            if values.min() >= 0 and self.has_few_variables:  # log-normal peaks and Hill curves
                logarithm = power(compound(LOG, power(atom)))
                log_values = np.log(np.maximum(values, values[values > 0].min() / 10))
                yield grids.build_gaussians(logarithm, log_values)
                yield grids.build_logistic_steps(logarithm, log_values)

    def _build_single_factor(self, term: Term) -> PricedGrid:
        """Return a term as a grid with one row."""
        values = self.columns.evaluate_operand(term)
        size = np.abs(values).max()
        cost = self._compute_cost(term) if 0 < size < np.inf else None
        return CandidateGrid(values[None] / size, lambda _: {term: 1.0}), cost

    def _price_grids(self, kind: object, unpriced: Iterable[CandidateGrid]) -> Iterator[PricedGrid]:
        """Yield grids with their costs. Writing a factor out is slow, so the grids of one ``kind`` are priced once."""
        for index, grid in enumerate(unpriced):
            key = (kind, index)
            if key not in self._grid_costs:
                try:
                    typical_factor, _ = nested_sums.wrap_as_term(grid.to_sum(len(grid.values) // 3))
                    self._grid_costs[key] = self._compute_cost(typical_factor)
                except (ArithmeticError, ValueError):
                    self._grid_costs[key] = None
            yield grid, self._grid_costs[key]

    def _compute_cost(self, term: Term) -> float | None:
        """Return what a factor adds to an equation's complexity, or None if the language does not have it."""
        if term and not self.alphabet.allows(term):
            return None
        return self.alphabet.compute_cost(term) + count_inner_parameters([term])


def count_inner_parameters(terms: Iterable[Term]) -> int:
    """Return the number of parameters inside the functions of some terms."""
    return sum(len(atom.parameters) for atom in list_fitted_atoms(terms))
