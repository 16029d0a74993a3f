"""Gathers the cross products that the screen needs, and turns them into the `Projections` of each parent.

There are three ways to get them:

- For a linear model class, they are sums over all rows that do not depend on the parent's coefficients. They come
  from a cache that all parents share.
- For a nonlinear model class they come from the parent's linearization on the sample. So they do if each row of the
  regression combines several rows of the table (`DesignColumns.operator`), as under serial correlation or in dynamics.
- A *guided* search of a large table takes the cross products among columns from the sample, and scales them up. Only
  the cross products with the parent's residuals, which the sample cannot estimate well, come from all rows.

A candidate is a *stem* times a *factor*, which is one of the alphabet's listed powers of an atom. A *triangle* is the
triangular factor R of a QR factorisation. `Fit.factor` is a triangle that several fits may share, and whose last column
is for the target. `Fit.columns` has the indices of one fit's columns in it: first the constant's, even if the fit has
no constant, and then those of its other parameters. The module `screen` defines the fields of `Projections`.
"""

import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Protocol, TypeVar

import numpy as np

from symciper.algebra.equation import Equation
from symciper.algebra.refinement import MoveTable
from symciper.algebra.terms import ONE, TARGET, Term, power
from symciper.arrays import Floats
from symciper.data.table import Table
from symciper.fitting import linear
from symciper.fitting.columns import DesignColumns
from symciper.fitting.linearization import Linearization
from symciper.fitting.model_class import Fit, ModelClass
from symciper.fitting.products import (
    CrossProductCache,
    ProductRequest,
    StemFamily,
    compute_block_products,
    compute_residual_products,
    group_stems,
)
from symciper.fitting.screen import Projections, project_candidates

T = TypeVar("T")

# A term can be absent from the sample, as a rare level is. It then counts as half a row, so that nothing is singular.
ABSENT_SQUARES = 0.5  # the sum of squares of such a candidate
ABSENT_NORM = 0.7  # the norm of such a column of a parent: about the square root of ABSENT_SQUARES
SAMPLE_ROUND_OFF_RATIO = 1e4  # how much less a sum of squares is trusted when it was scaled up from the sample
MIN_CONSTANT_PIVOT = 1e-6  # If terms leave less than this share of the constant's column, they span it.


class ScreenedProblem(Protocol):
    """What the projector needs of `Problem`, which imports this module."""

    table: Table
    model_class: ModelClass
    rows: float
    sample: DesignColumns
    check: Callable[[], None]  # raises an exception if the search has to stop, as when its time is up

    def reduce(self, work: Callable[..., T], merge: Callable[[T, T], T], *arguments: Any) -> T: ...


class Projector:
    """Projects candidate terms on their parents' columns, for one problem."""

    def __init__(self, problem: ScreenedProblem, is_guided: bool) -> None:
        self._problem = problem
        self._is_guided = is_guided
        self._factors = problem.model_class.alphabet.factors
        self._cache = CrossProductCache(len(self._factors), self._compute_products)

    def project(self, parents: Sequence[Fit], move_tables: Sequence[MoveTable]) -> Iterable[Projections]:
        """Return the projections of the candidates in each parent's table of moves."""
        pairs = list(zip(parents, move_tables, strict=True))
        if self._is_guided:
            requests = [(parent.equation, group_stems(moves.stems, self._factors)) for parent, moves in pairs]
            all_products = self._problem.reduce(_compute_residual_products, _add_lists, requests, self._factors)
            return [
                self._project_guided(parent, moves, products)
                for (parent, moves), products in zip(pairs, all_products, strict=True)
            ]

        self._problem.check()
        if not self._can_use_cache:
            return [self._project_on_sample(parent, moves, self._includes_constant(parent)) for parent, moves in pairs]

        # The results are large, so they are made one at a time.
        cached = self._cache.look_up([(_list_columns(parent), moves.stems) for parent, moves in pairs])
        return (
            self._project_from_cache(parent, moves, cross, squares)
            for (parent, moves), (cross, squares) in zip(pairs, cached, strict=True)
        )

    @property
    def _can_use_cache(self) -> bool:
        return self._problem.model_class.is_always_linear and self._problem.sample.operator is None

    def _compute_products(self, requests: list[ProductRequest], stems: list[Term]) -> Floats:
        """Compute what the cache lacks: on the sample for a guided search, and otherwise on all rows."""
        if self._is_guided:
            with np.errstate(all="ignore"):
                return compute_block_products(self._problem.sample, self._factors, requests, stems)
        return self._problem.reduce(compute_block_products, operator.add, self._factors, requests, stems)

    def _includes_constant(self, parent: Fit) -> bool:
        """Return whether to screen with a constant term. A refinement may want one even if its parent has none."""
        if parent.has_constant:
            return True
        if self._problem.model_class.intercept is False:
            return False
        # With the constant last, the last pivot is what the parent's other columns leave of it.
        triangle = linear.factor_columns(parent.factor[:, [*parent.columns[1:], 0]].T)
        is_square = len(triangle) == triangle.shape[1]
        return is_square and bool(abs(triangle[-1, -1]) > MIN_CONSTANT_PIVOT * abs(parent.factor[0, 0]))

    def _project_from_cache(self, parent: Fit, moves: MoveTable, cross: Floats, squares: Floats) -> Projections:
        """Project with a linear parent's own triangle, and the cached cross products of `_list_columns`."""
        self._problem.check()
        columns = parent.columns
        first_term = 1
        if not self._includes_constant(parent):
            columns = columns[1:]
            cross = cross[1:]
            first_term = 0
        triangle = linear.factor_matrix(parent.factor[:, [*columns, -1]])  # the target stays last
        term_columns = slice(first_term, None)
        return project_candidates(
            triangle, term_columns, cross.take(moves.product_indices, axis=1), squares[moves.product_indices]
        )

    def _project_on_sample(self, parent: Fit, moves: MoveTable, with_constant: bool) -> Projections:
        """Project on the parent's Jacobian on the sample, with its residuals in the place of the target."""
        sample = self._problem.sample
        linearization = Linearization(sample, parent.equation)
        jacobian = sample.whiten(linearization.compute_jacobian(with_constant))
        vectors = np.vstack([jacobian, linearization.compute_weighted_residuals()])
        triangle = _compute_invertible_triangle(vectors)

        if self._is_guided and self._can_use_cache:
            # The last row of the cached `cross` is for the target, where the residuals belong. That spoils only the
            # result's `residual_products`, which `_project_guided` replaces by those from all rows.
            ((cross, squares),) = self._cache.look_up([(_list_columns(parent), moves.stems)])
            if not with_constant:
                cross = cross[1:]
        else:
            cross = linearization.compute_cross_products(vectors, moves.stems, moves.factors)
            squares = linearization.compute_squares(moves.stems, moves.factors)

        first_term = 1 if with_constant else 0
        term_columns = slice(first_term, first_term + len(parent.terms))
        result = project_candidates(
            triangle, term_columns, cross.take(moves.product_indices, axis=1), squares[moves.product_indices]
        )

        deviance = linearization.compute_deviance()
        if deviance is not None:
            explained = triangle[:-1, -1]  # the part of the residuals that the Jacobian spans
            predicted_gain = float(explained @ explained)
            result = result._replace(loss=max(deviance - predicted_gain, 0))
        # A regression of the residuals gives the changes in the coefficients.
        return result._replace(coefficients=result.coefficients + parent.equation.coefficients)

    def _project_guided(self, parent: Fit, moves: MoveTable, products: Floats) -> Projections:
        """Scale the sample's projections up, and join them to the residuals' cross products on all rows."""
        on_sample = self._project_on_sample(parent, moves, parent.has_constant)
        ratio = self._problem.rows / self._problem.table.sample.weights.sum()
        # A candidate's round-off is 0 only if its sum of squares is, which means that it is 0 throughout the sample.
        is_in_sample = on_sample.round_off > 0
        # Sums of squares (`unexplained`) grow with the number of rows, and the diagonal of their inverse shrinks.
        # Regression coefficients (`slopes`) stay as they are.
        return Projections(
            loss=parent.loss,
            coefficients=np.array(parent.equation.coefficients),
            inverse_diagonal=on_sample.inverse_diagonal / ratio,
            slopes=on_sample.slopes,
            unexplained=np.where(is_in_sample, on_sample.unexplained, ABSENT_SQUARES) * ratio,
            residual_products=products[moves.product_indices],
            round_off=SAMPLE_ROUND_OFF_RATIO * ratio * on_sample.round_off,
        )


def _list_columns(parent: Fit) -> tuple[Term, ...]:
    """Return the terms that a linear parent's candidates are multiplied with: the constant, its own, and the target."""
    return (ONE, *parent.terms, power(TARGET))


def _compute_invertible_triangle(vectors: Floats) -> Floats:
    """Return a square triangle of a Jacobian and its residuals, in which the Jacobian's part can be inverted."""
    triangle = np.zeros((len(vectors), len(vectors)))
    triangle[: min(vectors.shape)] = linear.factor_columns(vectors)
    absent = np.flatnonzero(~(np.abs(np.diag(triangle)[:-1]) > 0))
    triangle[absent, absent] = ABSENT_NORM
    return triangle


def _compute_residual_products(
    columns: DesignColumns, requests: list[tuple[Equation, list[StemFamily]]], factors: Sequence[Term]
) -> list[Floats]:
    return [compute_residual_products(Linearization(columns, equation), stems, factors) for equation, stems in requests]


def _add_lists(left: list[Floats], right: list[Floats]) -> list[Floats]:
    return list(map(operator.add, left, right))
