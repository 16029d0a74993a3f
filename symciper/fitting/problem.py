"""Defines the problem, through which a search reads the rows of a table and fits structures to them.

Each question is asked for a whole batch, and is answered by map-reduce passes over the table's blocks. So the same
code serves a table in memory and one in Dask.
"""

import functools
import itertools
import math
import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from symciper.algebra.equation import Equation
from symciper.algebra.pieces import Fork
from symciper.algebra.refinement import MoveTable
from symciper.algebra.terms import COMPOUND, Atom, Structure, Term, power
from symciper.arrays import Floats
from symciper.data.block import Block, never_cancel
from symciper.data.table import Table
from symciper.fitting import linear, nonlinear, sweep
from symciper.fitting.columns import ColumnScaling, DesignColumns
from symciper.fitting.constrained import ConstraintPoints, fit_constrained
from symciper.fitting.linearization import Linearization
from symciper.fitting.model_class import Fit, ModelClass
from symciper.fitting.prior import Prior
from symciper.fitting.projector import Projector
from symciper.fitting.screen import Projections
from symciper.fitting.settings import FITTING_SETTINGS
from symciper.noise.relative import estimate_relative_round_off

T = TypeVar("T")

MAX_UNSCALED_SIZE = 64  # An atom whose largest value is within this factor of 1 is not scaled.


class Problem:
    """A table together with a model class.

    Parameters
    ----------
    check
        A function that is called during each pass. It raises an exception to abandon the search.
    guided
        Whether, for a table that is not in memory, the screen may estimate most of its cross products from the
        table's sample. See `Projector`.

    Attributes
    ----------
    rows
        The number of rows, each counted by its weight.
    scaling
        How the columns of every block are scaled and weighted.
    sample
        The columns on the table's sample. For a table in memory the sample is all rows.
    target_variance
        The target's variance, by which scores are standardised.
    round_off
        The mean squared residual that round-off alone could cause.
    """

    def __init__(
        self, table: Table, model_class: ModelClass, check: Callable[[], None] = never_cancel, guided: bool = False
    ) -> None:
        self.table = table
        self.model_class = model_class
        self.check = check
        self.rows = table.weight

        self.scaling = ColumnScaling(_choose_scales(table, model_class), model_class.noise)
        if model_class.noise.compute_error_bars(table.sample) is not None:
            log_error_bars = self._reduce_blocks(_sum_log_error_bars, operator.add, ())
            self.scaling = replace(self.scaling, typical_error=math.exp(log_error_bars / table.measured_weight))
        self.sample = DesignColumns(table.sample, self.scaling)

        variance = _compute_target_variance(self.sample, table)
        self.round_off = _estimate_round_off(self.sample, table, variance)
        self.target_variance = max(variance, self.round_off)

        self._projector = Projector(self, is_guided=guided and not table.in_memory)
        self._last_factor: tuple[dict[Term, int], Floats] | None = None

    # Passes over the rows

    def reduce(self, work: Callable[..., T], merge: Callable[[T, T], T], *arguments: Any) -> T:
        """Call ``work(columns, *arguments)`` with the columns of every block, and merge the results in pairs."""
        if not self.table.in_memory:
            return self._reduce_blocks(work, merge, arguments)
        self.check()
        with np.errstate(all="ignore"):
            return work(self.sample, *arguments)  # These columns keep their caches from pass to pass.

    def _reduce_blocks(self, work: Callable[..., T], merge: Callable[[T, T], T], arguments: tuple[Any, ...]) -> T:
        work_on_block = functools.partial(_run_on_block, work, self.scaling, arguments)
        return self.table.source.reduce(work_on_block, merge, self.check)

    def compute_factor(self, terms: Sequence[Term]) -> tuple[dict[Term, int], Floats]:
        """Return each term's column index, and a triangular factor of the constant, the terms and the target.

        The last factor is reused if it has all these terms, so the result may have others too.
        """
        if self._last_factor is None or not all(term in self._last_factor[0] for term in terms):
            quick = not self.table.in_memory
            factor = self.reduce(linear.factor_block, linear.merge_factors, terms, quick)
            indices = {term: index for index, term in enumerate(terms, 1)}
            self._last_factor = (indices, factor)
        return self._last_factor

    @functools.cached_property
    def constant_loss(self) -> float:
        """The loss of the equation that is only a constant."""
        if self.model_class.noise.is_nonlinear:
            unconstrained = replace(self.model_class, intercept=True, requirements=None)
            (fits,) = Problem(self.table, unconstrained, self.check).fit([()])
            return fits[0].loss
        _, factor = self.compute_factor(())
        return float(np.square(factor[1:, -1]).sum())

    @functools.cached_property
    def target_mean(self) -> float:
        """The target's mean on the sample."""
        return float(np.average(self.table.sample.target, weights=self.table.sample.weights))

    @functools.cached_property
    def gathered_columns(self) -> DesignColumns:
        """The columns on as many rows as are worth having in memory, to place breakpoints among.

        A large table's rows are chosen and ordered by their hashes, so that its partitions do not matter.
        """
        if self.table.in_memory:
            return self.sample
        share = FITTING_SETTINGS.gathered_rows / self.table.rows
        block = self.table.source.reduce(functools.partial(_select_by_hash, share), Block.concatenate, self.check)
        if not len(block):
            return DesignColumns(self.table.sample, self.scaling)
        return DesignColumns(block[np.argsort(block.compute_hashes(), kind="stable")], self.scaling)

    # Fits

    def fit(
        self, structures: Sequence[Structure], starts: Sequence[Equation | None] = (), bar: float = math.inf
    ) -> list[list[Fit]]:
        """Return each structure's fits with and without a constant term, as far as the model class allows them.

        A structure that cannot be fitted gets an empty list. A fit that has to iterate sets out from the structure's
        entry in ``starts``, and stops sooner if its loss is going to stay above ``bar``.
        """
        are_linear = [self.model_class.is_linear(structure) for structure in structures]
        linear_structures = []
        tasks = []
        for structure, start, is_linear in itertools.zip_longest(structures, starts, are_linear):
            if is_linear:
                linear_structures.append(structure)
            else:
                tasks.append(nonlinear.fit_structure(self, structure, start, bar))
        nonlinear_fits = iter(nonlinear.run_fits(self, tasks))
        linear_fits = iter(self._fit_linear(linear_structures))
        all_fits = [next(linear_fits if is_linear else nonlinear_fits) for is_linear in are_linear]
        if self.model_class.requirements is None:
            return all_fits
        return [self._impose_requirements(fits) for fits in all_fits]

    def _fit_linear(self, structures: list[Structure]) -> list[list[Fit]]:
        """Fit linear structures from one factor of all their terms."""
        if not structures:
            return []
        distinct_terms = list(dict.fromkeys(itertools.chain.from_iterable(structures)))
        indices, factor = self.compute_factor(distinct_terms)
        columns = [[0, *map(indices.__getitem__, structure)] for structure in structures]
        return linear.fit_structures(self.model_class, structures, factor, columns, self.model_class.intercept)

    def _impose_requirements(self, fits: list[Fit]) -> list[Fit]:
        constrained_fits = [fit_constrained(self, fit, self.constraint_points) for fit in fits]
        return [fit for fit in constrained_fits if fit is not None]

    @functools.cached_property
    def constraint_points(self) -> ConstraintPoints:
        """The model class's requirements, at the points where every fit has to meet them."""
        requirements = self.model_class.requirements
        assert requirements is not None
        count = FITTING_SETTINGS.constraint_points if requirements.has_shape_constraints else 0
        return ConstraintPoints(requirements, self.scaling, requirements.box.sample_points(count))

    def build_prior(self, equation: Equation) -> Prior | None:
        """Return the prior on an equation's parameters, if the noise model calls for one."""
        noise = self.model_class.noise
        if not noise.prior_precision:
            return None
        precision = self.model_class.prior_precision
        if noise.has_implied_size and isinstance(equation.tree, Fork):
            # The log odds of a tree's leaves need no scaling.
            return Prior(np.full(len(equation.parameters), precision**0.5), self.rows)
        return Prior.from_precision(equation, precision, self.sample, self.rows)

    # Questions about fits

    def compute_rms_residual(self, fit: Fit) -> float:
        """Return the root mean square of a fit's weighted residuals."""
        return math.sqrt(fit.loss / self.rows)

    def explains_most(self, fit: Fit) -> bool:
        """Return whether a fit accounts for more than half of the loss of a constant."""
        return fit.loss < self.constant_loss / 2

    def is_credible(self, fit: Fit) -> bool:
        """Return whether a fit's residuals have a size that the noise model can account for."""
        return self.model_class.noise.is_credible(self.compute_rms_residual(fit) / self.scaling.typical_error)

    def sum_residual_costs(self, fits: Sequence[Fit], cost: Callable[[Floats], Floats], floor: float) -> Floats:
        """Sum a cost of each fit's standardised residuals. A residual whose square is at most ``floor`` counts as 0."""
        equations = [fit.equation for fit in fits]
        return self.reduce(_sum_costs_on_block, operator.add, equations, cost, self.target_variance**0.5, floor**0.5)

    def project_moves(self, parents: Sequence[Fit], move_tables: Sequence[MoveTable]) -> Iterable[Projections]:
        """Return, for each parent, the projections from which the screen predicts the loss after each of its moves."""
        return self._projector.project(parents, move_tables)

    def sweep_monomials(self, fit: Fit, covered_degree: int, max_degree: float) -> list[Term]:
        """Return the monomials that correlate best with a fit's residuals.

        The sweep is made only if it can afford a higher degree than the one that the screen has covered.
        """
        table = self.table
        atoms = [atom for atom in self.model_class.alphabet.letters if 0 <= atom.column < COMPOUND]
        if table.in_memory:
            affordable = sweep.choose_degree(len(atoms), len(table.sample), FITTING_SETTINGS.sweep_monomials)
        else:
            affordable = sweep.choose_degree(len(atoms), table.rows, cheap_monomials=0)
        degree = int(min(affordable, max_degree))
        if degree <= covered_degree or not atoms or not fit.loss or table.sample.windows is not None:
            return []

        values = self.sample.stack([power(atom) for atom in atoms])
        means = values.mean(axis=1, keepdims=True)
        deviations = values.std(axis=1, keepdims=True)
        monomials = sweep.Monomials(atoms, means, np.where(deviations, deviations, 1), degree)
        sums = self.reduce(sweep.sweep_block, operator.add, fit.equation, monomials, self.compute_rms_residual(fit))
        margin = 0 if table.in_memory else 2 * math.log(self.rows)
        return sweep.find_strongest(sums, monomials, margin)


def _run_on_block(work: Callable[..., T], scaling: ColumnScaling, arguments: tuple[Any, ...], block: Block) -> T:
    with np.errstate(all="ignore"):
        return work(DesignColumns(block, scaling), *arguments)


def _select_by_hash(share: float, block: Block) -> Block:
    return block[np.flatnonzero(block.compute_hashes() / 2.0**64 < share)]


def _sum_costs_on_block(
    columns: DesignColumns,
    equations: list[Equation],
    cost: Callable[[Floats], Floats],
    target_deviation: float,
    min_residual: float,
) -> Floats:
    counts = columns.block.weights
    totals = []
    for equation in equations:
        residuals = Linearization(columns, equation).compute_weighted_residuals()
        if columns.block.counts is not None:  # A row's count multiplies its cost, and not its residual.
            residuals = residuals / np.sqrt(counts)
        standardised = np.where(np.abs(residuals) > min_residual, residuals / target_deviation, 0.0)
        totals.append(cost(standardised) @ counts)
    return np.array(totals)


def _sum_log_error_bars(columns: DesignColumns) -> float:
    rows = columns.block.select_measured()  # the probability of a limit has no unit
    error_bars = columns.scaling.noise.compute_error_bars(rows)
    if error_bars is None:
        return 0.0
    return float(np.log(error_bars) @ rows.weights)


def _choose_scales(table: Table, model_class: ModelClass) -> dict[Atom, float]:
    """Choose a power of 4 as the scale of each letter that is far from 1 in size."""
    columns = DesignColumns(table.sample, ColumnScaling())
    scales = {}
    for atom in model_class.alphabet.letters:
        with np.errstate(all="ignore"):
            size = float(np.abs(columns.evaluate_unscaled(atom)).max())
        is_near_one = 1 / MAX_UNSCALED_SIZE < size < MAX_UNSCALED_SIZE
        if 0 < size < math.inf and not is_near_one:
            scales[atom] = 4.0 ** round(math.log(size, 4))
    return scales


def _compute_target_variance(sample: DesignColumns, table: Table) -> float:
    """Return the target's variance, which is weighted by the error bars if those are given."""
    has_error_bars = sample.scaling.noise.has_known_size
    if not table.in_memory and 0 < table.total_squares < math.inf:
        # The sample depends on which columns are read, and bits must not. So the whole table's figure is used.
        variance = table.total_squares / table.weight
        return variance * sample.scaling.typical_error**2 if has_error_bars else variance

    target = sample.block.target
    counts = sample.block.weights
    weights = counts
    if has_error_bars and sample.root_weights is not None:
        weights = sample.root_weights**2
    deviations = target - np.average(target, weights=weights)
    weighted_variance: float = float(weights @ deviations**2) / counts.sum()
    return weighted_variance


def _estimate_round_off(sample: DesignColumns, table: Table, variance: float) -> float:
    """Return the mean square of the round-off in the weighted target. It is never 0."""
    target = sample.block.target
    if sample.root_weights is not None:
        target = target * sample.root_weights
    mean_square: float = float(target @ target) / sample.block.weights.sum()
    if sample.scaling.noise.proportional:
        relative_error = max(2 * table.rounding, estimate_relative_round_off(table))
        return max(mean_square * relative_error**2, 1e-300)
    relative_error = max(2 * table.rounding, 1e-14)
    return max(mean_square * relative_error**2, variance * 1e-24, 1e-300)
