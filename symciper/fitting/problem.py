"""The problem: all that a search may ask about the rows. Each question is one pass over them."""

import functools
import itertools
import math
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from symciper.algebra.equation import Equation
from symciper.algebra.pieces import Fork
from symciper.algebra.refinement import MoveTable
from symciper.algebra.terms import COMPOUND, ONE, TARGET, Atom, Structure, Term, power
from symciper.arrays import Floats
from symciper.data.block import Block, carry_on
from symciper.data.table import Table
from symciper.fitting import linear, nonlinear, sweep
from symciper.fitting.columns import ColumnScaling, DesignColumns
from symciper.fitting.constrained import ConstraintPoints, fit_constrained
from symciper.fitting.linearization import Linearization
from symciper.fitting.model_class import Fit, ModelClass
from symciper.fitting.prior import Prior
from symciper.fitting.products import CrossProducts, Family, block_products, families, residual_products
from symciper.fitting.screen import Projections, project_candidates
from symciper.fitting.settings import FITTING_SETTINGS
from symciper.noise.relative import relative_round_off

T = TypeVar("T")


class Problem:
    """A table, seen through a form.

    Parameters
    ----------
    check
        Called during each pass; it raises to abandon the search.
    guided
        Whether the screen may take the shape of candidate columns from the table's sample, and only
        their cross products with the residual from all rows.

    Attributes
    ----------
    rows
        What the rows count for.
    target_variance
        The target's variance, by which scores are standardised.
    round_off
        The mean squared error that round-off alone could cause.
    """

    def __init__(
        self, table: Table, model_class: ModelClass, check: Callable[[], None] = carry_on, guided: bool = False
    ) -> None:
        self.table, self.model_class, self.check = table, model_class, check
        self.rows = table.weight
        self.scaling = ColumnScaling(_scales(table, model_class), model_class.noise)
        self._whole: DesignColumns | None = None
        if model_class.noise.error_bars(table.sample) is not None:
            typical = math.exp(self.reduce(_log_error_bars, operator.add) / table.weight)
            self.scaling = ColumnScaling(self.scaling.scales, model_class.noise, typical)
        self.sample = DesignColumns(table.sample, self.scaling)
        self._whole = self.sample if table.in_memory else None
        self._guided = guided and not table.in_memory
        self._products = CrossProducts(len(model_class.alphabet.factors), self._compute_products)
        self._factor: tuple[dict[Term, int], Floats] | None = None
        self.target_variance, self.round_off = _magnitudes(self.sample, table)

    def reduce(self, work: Callable[..., T], merge: Callable[[T, T], T], *arguments: Any) -> T:
        """Call ``work(columns, *arguments)`` on every block, and merge the results."""
        if self._whole is None:
            return self.table.source.reduce(functools.partial(_on, work, self.scaling, arguments), merge, self.check)
        self.check()
        with np.errstate(all="ignore"):
            return work(self._whole, *arguments)

    def factor(self, terms: Sequence[Term]) -> tuple[dict[Term, int], Floats]:
        """Return a triangular factor of the constant, at least these terms and the target, and their places."""
        if self._factor is None or not all(term in self._factor[0] for term in terms):
            factor = self.reduce(linear.block_triangle, linear.merge_triangles, terms, self._whole is None)
            self._factor = {term: place for place, term in enumerate(terms, 1)}, factor
        return self._factor

    @functools.cached_property
    def constant_loss(self) -> float:
        """The misfit of the constant alone."""
        if self.model_class.noise.is_nonlinear:
            alone = Problem(self.table, replace(self.model_class, intercept=True, requirements=None), self.check)
            return alone.fit([()])[0][0].loss
        return float(np.square(self.factor(())[1][1:, -1]).sum())

    @functools.cached_property
    def mean(self) -> float:
        """The target's, on the sample."""
        return float(np.average(self.table.sample.target, weights=self.table.sample.weights))

    @functools.cached_property
    def in_memory(self) -> DesignColumns:
        """As many rows as are worth having at hand, to place breaks among. Their hashes choose them."""
        if self.table.in_memory:
            return self.sample
        share = FITTING_SETTINGS.gathered_rows / self.table.rows
        block = self.table.source.reduce(functools.partial(_share_of, share), Block.joined, self.check)
        return DesignColumns(
            block[np.argsort(block.hashes(), kind="stable")] if len(block) else self.table.sample, self.scaling
        )

    @functools.cached_property
    def constraint_points(self) -> ConstraintPoints:
        """The form's limits, at the points where every fit keeps to them."""
        limits = self.model_class.requirements
        assert limits is not None
        return ConstraintPoints(
            limits, self.scaling, limits.box.probes(FITTING_SETTINGS.constraint_points * limits.has_shape_constraints)
        )

    def prior(self, equation: Equation) -> Prior | None:
        if not self.model_class.noise.prior:
            return None
        if self.model_class.noise.implied and isinstance(equation.tree, Fork):  # a leaf's log odds need no scale
            return Prior(np.full(len(equation.parameters), self.model_class.prior**0.5), self.rows)
        return Prior.of(equation, self.model_class.prior, self.sample, self.rows)

    def rms_residual(self, fit: Fit) -> float:
        """Return the root mean square of a fit's weighted errors."""
        return math.sqrt(fit.loss / self.rows)

    def explains(self, fit: Fit) -> bool:
        """Whether a fit accounts for most of the target."""
        return fit.loss < self.constant_loss / 2

    def is_credible(self, fit: Fit) -> bool:
        return self.model_class.noise.is_credible(self.rms_residual(fit) / self.scaling.typical_error)

    def fit(
        self, structures: Sequence[Structure], starts: Sequence[Equation | None] = (), bar: float = math.inf
    ) -> list[list[Fit]]:
        """Fit structures, each with and without a constant as the form allows. An unfit one gets no fits.

        Where a fit has to iterate, it sets out from the structure's entry in ``starts``, and stops sooner if
        its misfit is still above ``bar``.
        """
        model_class, is_direct = self.model_class, list(map(self.model_class.is_linear, structures))
        direct = self._solved(list(itertools.compress(structures, is_direct)))
        rest = [
            nonlinear.fits(self, structure, start, bar)
            for structure, start, solved in itertools.zip_longest(structures, starts, is_direct)
            if not solved
        ]
        iterated = iter(nonlinear.run_fits(self, rest))
        choices = [next(direct if solved else iterated) for solved in is_direct]
        if model_class.requirements:
            return [
                list(filter(None, (fit_constrained(self, fit, self.constraint_points) for fit in fits)))
                for fits in choices
            ]
        return choices

    def geometries(self, parents: Sequence[Fit], grids: Sequence[MoveTable]) -> Iterable[Projections]:
        """Return how each parent's refinements lie against it."""
        pairs = list(zip(parents, grids, strict=True))
        if self._guided:
            factors = self.model_class.alphabet.factors
            requests = [(fit.equation, families(grid.stems, factors)) for fit, grid in pairs]
            exact = self.reduce(_residual_products, _add_each, requests, factors)
            return [self._scaled_up(*pair, cr) for pair, cr in zip(pairs, exact, strict=True)]
        self.check()
        if not self.model_class.linear or self.sample.operator is not None:
            return [self._tangent_geometry(fit, grid, self._keeps_constant(fit)) for fit, grid in pairs]
        found = self._products.look_up([((ONE, *fit.terms, power(TARGET)), grid.stems) for fit, grid in pairs])
        return (self._cached_geometry(*pair, *products) for pair, products in zip(pairs, found, strict=True))

    def losses(self, fits: Sequence[Fit], loss: Callable[[Floats], Floats], floor: float) -> Floats:
        """Sum a function of each fit's standardised residuals over the rows. Those at the floor count as 0."""
        return self.reduce(
            _losses, operator.add, [fit.equation for fit in fits], loss, self.target_variance**0.5, floor**0.5
        )

    def sweep(self, fit: Fit, covered: int, most: float) -> list[Term]:
        """Return monomials that a fit's residual points to, if degrees above ``covered`` are within reach."""
        atoms = [atom for atom in self.model_class.alphabet.letters if 0 <= atom.column < COMPOUND]
        rows, small = (
            (len(self.table.sample), FITTING_SETTINGS.sweep_monomials) if self.table.in_memory else (self.table.rows, 0)
        )
        degree = int(min(sweep.reach(len(atoms), rows, small), most))
        if degree <= covered or not atoms or not fit.loss or self.table.sample.windows is not None:
            return []
        values = self.sample.stack([power(atom) for atom in atoms])
        middle, spread = values.mean(axis=1, keepdims=True), values.std(axis=1, keepdims=True)
        arguments = fit.equation, atoms, middle, np.where(spread, spread, 1), degree
        sums = self.reduce(sweep.block_sweep, operator.add, *arguments, self.rms_residual(fit))
        return sweep.strongest(sums, atoms, degree, 0 if self.table.in_memory else 2 * math.log(self.rows))

    def _solved(self, structures: list[Structure]) -> Iterator[list[Fit]]:
        places, factor = self.factor(list(dict.fromkeys(itertools.chain.from_iterable(structures))))
        columns = [[0, *map(places.__getitem__, structure)] for structure in structures]
        yield from linear.solve(self.model_class, structures, factor, columns, self.model_class.intercept)

    def _compute_products(self, *wanted: Any) -> Floats:
        if self._guided:
            with np.errstate(all="ignore"):
                return block_products(self.sample, self.model_class.alphabet.factors, *wanted)
        return self.reduce(block_products, operator.add, self.model_class.alphabet.factors, *wanted)

    def _keeps_constant(self, fit: Fit) -> bool:
        """Whether to screen with the constant: a refinement may want it back even if its parent does not."""
        if fit.has_constant or self.model_class.intercept is False:
            return fit.has_constant
        factor = linear.triangle(fit.factor[:, [*fit.columns[1:], 0]].T)
        return len(factor) == factor.shape[1] and bool(abs(factor[-1, -1]) > 1e-6 * abs(fit.factor[0, 0]))

    def _cached_geometry(self, fit: Fit, grid: MoveTable, cross: Floats, squares: Floats) -> Projections:
        self.check()
        skip = 0 if self._keeps_constant(fit) else 1
        factor = linear.upper(fit.factor[:, [*fit.columns[skip:], -1]])
        return project_candidates(
            factor, slice(1 - skip, None), cross[skip:].take(grid.products, axis=1), squares[grid.products]
        )

    def _tangent_geometry(self, fit: Fit, grid: MoveTable, constant: bool) -> Projections:
        """Work the geometry out on the sample, with the fit's residual in the place of the target."""
        linearization, skip = Linearization(self.sample, fit.equation), 0 if constant else 1
        rows = np.vstack([self.sample.whiten(linearization.jacobian(constant)), linearization.weighted_residuals()])
        factor = np.zeros((len(rows), len(rows)))
        factor[: min(rows.shape)] = linear.triangle(rows)
        # A term can be absent from the sample, as a rare level is. Half a row of it keeps the factor regular.
        lacking = np.flatnonzero(~(np.abs(np.diag(factor)[:-1]) > 0))
        factor[lacking, lacking] = 0.7
        if (
            self._guided and self.model_class.linear and self.sample.operator is None
        ):  # `_scaled_up` replaces the last row
            ((cross, squares),) = self._products.look_up([((ONE, *fit.terms, power(TARGET)), grid.stems)])
            cross = cross[skip:]
        else:
            cross, squares = (
                linearization.cross(rows, grid.stems, grid.factors),
                linearization.squares(grid.stems, grid.factors),
            )
        found = project_candidates(
            factor,
            slice(1 - skip, 1 - skip + len(fit.terms)),
            cross.take(grid.products, axis=1),
            squares[grid.products],
        )
        if (deviance := linearization.deviance()) is not None:
            found = found._replace(loss=max(deviance - float(factor[:-1, -1] @ factor[:-1, -1]), 0))
        return found._replace(beta=found.beta + fit.equation.coefficients)

    def _scaled_up(self, fit: Fit, grid: MoveTable, cr: Floats) -> Projections:
        """Join the sample's geometry to the cross products with the residual on all rows."""
        found = self._tangent_geometry(fit, grid, fit.has_constant)
        ratio = self.rows / self.table.sample.weights.sum()
        d = np.where(found.doubt > 0, found.d, 0.5) * ratio
        cr = cr[grid.products]
        return Projections(
            fit.loss, np.array(fit.equation.coefficients), found.h / ratio, found.u, d, cr, 1e4 * ratio * found.doubt
        )


def _on(work: Callable[..., T], scaling: ColumnScaling, arguments: tuple[Any, ...], block: Block) -> T:
    with np.errstate(all="ignore"):
        return work(DesignColumns(block, scaling), *arguments)


def _share_of(share: float, block: Block) -> Block:
    return block[np.flatnonzero(block.hashes() / 2.0**64 < share)]


def _add_each(left: list[Floats], right: list[Floats]) -> list[Floats]:
    return list(map(operator.add, left, right))


def _residual_products(
    columns: DesignColumns, requests: list[tuple[Equation, list[Family]]], factors: Structure
) -> list[Floats]:
    return [residual_products(Linearization(columns, equation), stems, factors) for equation, stems in requests]


def _losses(
    columns: DesignColumns, equations: list[Equation], loss: Callable[[Floats], Floats], spread: float, floor: float
) -> Floats:
    counts, totals = columns.block.weights, []
    for equation in equations:
        errors = Linearization(columns, equation).weighted_residuals()
        errors = errors if columns.block.counts is None else errors / np.sqrt(counts)
        totals.append(loss(np.where(np.abs(errors) > floor, errors / spread, 0.0)) @ counts)
    return np.array(totals)


def _log_error_bars(columns: DesignColumns) -> float:
    bars = columns.scaling.noise.error_bars(columns.block)
    return 0.0 if bars is None else float(np.log(bars) @ columns.block.weights)


def _scales(table: Table, model_class: ModelClass) -> dict[Atom, float]:
    """Choose a scale for each atom that is far from 1 in size."""
    columns, scales = DesignColumns(table.sample, ColumnScaling()), {}
    for atom in model_class.alphabet.letters:
        with np.errstate(all="ignore"):
            size = float(np.abs(columns.unscaled(atom)).max())
        if 0 < size < math.inf and not 1 / 64 < size < 64:
            scales[atom] = 4.0 ** round(math.log(size, 4))
    return scales


def _magnitudes(sample: DesignColumns, table: Table) -> tuple[float, float]:
    """Return the target's variance, and the mean square of its round-off."""
    target, counts = sample.block.target, sample.block.weights
    known = sample.scaling.noise.known
    weights = sample.root_weights**2 if known and sample.root_weights is not None else counts
    sizes = target if sample.root_weights is None else target * sample.root_weights
    square = float(sizes @ sizes) / counts.sum()
    variance = float(weights @ (target - np.average(target, weights=weights)) ** 2) / counts.sum()
    if not table.in_memory and 0 < table.scatter < math.inf:  # or bits would change with the columns that are read
        variance = table.scatter / table.weight * (sample.scaling.typical_error**2 if known else 1)
    if sample.scaling.noise.proportional:
        floor = max(square * max(2 * table.rounding, relative_round_off(table)) ** 2, 1e-300)
    else:
        floor = max(square * max(2 * table.rounding, 1e-14) ** 2, variance * 1e-24, 1e-300)
    return max(variance, floor), floor
