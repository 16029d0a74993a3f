"""The leaves of a tree: the equation that some rows would get, and where those rows might best be split.

A leaf's terms are chosen by forward selection, and their number by bits. The loss in those bits is inflated on rows of
high leverage, as leave-one-out cross-validation would, so that no term is bought to fit a few rows.
"""

import math
from typing import NamedTuple

import numpy as np

from symciper.algebra.terms import Term
from symciper.arrays import Array, Floats
from symciper.piecewise.settings import PIECEWISE_SETTINGS


class Leaf(NamedTuple):
    """The equation of a leaf.

    Attributes
    ----------
    term_indices, coefficients
        Which of a `TreeData`'s terms it has, and their coefficients.
    bits, loss
        The code length of the equation, and its loss on the leaf's rows.
    """

    term_indices: list[int]
    coefficients: Floats
    bits: float
    loss: float


class Split(NamedTuple):
    """The loss after a split of a column, and the highest value on its lower side."""

    loss: float
    last_below: float


class _Selection(NamedTuple):
    """The terms that a leaf has besides its intercept, the code length with the intercept, and the loss."""

    term_indices: list[int]
    bits: float
    loss: float


class TreeData(NamedTuple):
    """The rows that a tree grows on, as a weighted linear problem. Methods take ``rows`` as an array of indices.

    Attributes
    ----------
    terms, values, term_bits
        The terms that a leaf may use, the constant first; their values, with a column for each; and their code lengths.
    linear_terms
        How many of the terms, from the first, have a degree below 2.
    counts, weights
        How many observations each row stands for, and that number over the row's variance.
    variance_floor
        The variance below which residuals get no cheaper.
    """

    terms: list[Term]
    values: Floats
    term_bits: Floats
    linear_terms: int
    target: Floats
    counts: Floats
    weights: Floats
    variance_floor: float

    def compute_residual_bits(self, loss: float, count: float) -> float:
        """Return the code length of ``count`` residuals that have one variance."""
        return count / 2 * math.log2(max(loss / count, self.variance_floor))

    def compute_squared_residuals(self, leaf: Leaf, rows: Array) -> Floats:
        predicted = self.values[rows[:, None], leaf.term_indices] @ leaf.coefficients
        return self.weights[rows] * np.square(self.target[rows] - predicted)

    def fit_leaf(self, rows: Array, max_terms: int) -> Leaf:
        """Fit a leaf to some rows, with at most ``max_terms`` terms besides its intercept, which may be dropped."""
        weights = self.weights[rows]
        count = float(self.counts[rows].sum())
        candidates = self.values[rows] if max_terms else self.values[rows, :1]
        table = np.column_stack([candidates, self.target[rows]])
        means = weights @ table / weights.sum()
        table = (table - means) * np.sqrt(weights)[:, None]
        gram = table.T @ table
        chosen, bits, loss = self._select_terms(rows, table, gram, means, max_terms)

        chosen_gram = gram[np.ix_(chosen, chosen)]
        slopes = np.linalg.solve(chosen_gram, gram[chosen, -1])
        intercept = means[-1] - means[chosen] @ slopes
        with_intercept = Leaf(
            term_indices=[0, *chosen], coefficients=np.array([intercept, *slopes]), bits=bits, loss=loss
        )
        if not chosen:
            return with_intercept

        # Least squares under the constraint that the intercept is 0: the slopes make up for as much as they can.
        direction = np.linalg.solve(chosen_gram, means[chosen])
        multiplier = intercept / (1 / weights.sum() + means[chosen] @ direction)
        without_intercept = Leaf(
            term_indices=chosen,
            coefficients=slopes + multiplier * direction,
            bits=bits - self.term_bits[0] + 1,
            loss=loss + multiplier * intercept,
        )
        bits_without = self.compute_residual_bits(without_intercept.loss, count) + without_intercept.bits
        if bits_without < self.compute_residual_bits(loss, count) + bits:
            return without_intercept
        return with_intercept

    def find_splits(self, rows: Array, x: Floats, leaf: Leaf, min_rows: float) -> tuple[Split, Split] | None:
        """Return the best split of a column for a plane on each side, and the best for a constant on each side.

        ``x`` has the column's values on the rows. The planes also have the terms of the rows' present ``leaf``. The
        result is None if no split leaves ``min_rows`` on each side.
        """
        order = rows[np.argsort(x, kind="stable")]
        x = np.sort(x)
        gaps = _choose_gaps(x, self.counts[order], min_rows)
        if not len(gaps):
            return None
        plane_terms = min(self.linear_terms, len(rows) // PIECEWISE_SETTINGS.rows_per_plane_term)
        term_indices = sorted({0, *leaf.term_indices, *range(plane_terms)})
        table = np.column_stack([self.values[order[:, None], term_indices], self.target[order]])
        table[:, 1:] -= table[:, 1:].mean(axis=0)
        table *= np.sqrt(self.weights[order])[:, None]

        # The Gram matrices and the numbers of rows, by side and by gap. The target comes last in each matrix.
        cumulative = np.cumsum([part.T @ part for part in np.split(table, gaps + 1)], axis=0)
        grams = np.array([cumulative[:-1], cumulative[-1] - cumulative[:-1]])
        sizes = np.array([gaps + 1, len(rows) - gaps - 1])

        ridge = np.diag(1e-9 * np.diag(cumulative[-1])[:-1] + 1e-300)
        coefficients = np.linalg.solve(grams[..., :-1, :-1] + ridge, grams[..., :-1, -1:])[..., 0]
        explained = (coefficients * grams[..., -1, :-1]).sum(-1)
        constant_losses = grams[..., -1, -1] - grams[..., 0, -1] ** 2 / grams[..., 0, 0]
        # A plane's loss is corrected for its degrees of freedom. A side that is too small for one gets a constant.
        plane_losses = (grams[..., -1, -1] - explained) / np.maximum(1 - len(term_indices) / sizes, 0.1)
        plane_losses = np.where(sizes > len(term_indices) + 2, plane_losses, constant_losses)

        def choose_best(side_losses: Floats) -> Split:
            losses = side_losses.sum(axis=0)
            return Split(float(losses.min()), float(x[gaps[losses.argmin()]]))

        return choose_best(plane_losses), choose_best(constant_losses)

    def _select_terms(self, rows: Array, table: Floats, gram: Floats, means: Floats, max_terms: int) -> _Selection:
        """Add terms by forward selection, and return as many of the first as give the shortest code.

        ``table`` has the centred and weighted terms and, last, the target. ``gram`` and ``means`` are of its columns.
        """
        weights = self.weights[rows]
        count = float(self.counts[rows].sum())
        max_terms = min(max_terms, len(rows) // PIECEWISE_SETTINGS.rows_per_leaf_term)
        min_squares = 1e-9 * np.diag(gram)[:-1] + 1e-20 * means[:-1] ** 2 * weights.sum() + 1e-300
        residuals = table[:, -1]
        residual_shares = 1 - weights / weights.sum()  # 1 - leverage, for each row
        basis = np.empty((len(rows), 0))
        projected_gram = gram.copy()  # of what the chosen terms leave of each column
        chosen: list[int] = []
        bits = float(self.term_bits[0])
        best = _Selection([], bits, self._inflate_loss(residuals, residual_shares, rows, 1))

        while len(chosen) < min(max_terms, len(best.term_indices) + PIECEWISE_SETTINGS.leaf_lookahead):
            squares = np.diag(projected_gram)[:-1]
            gains = projected_gram[-1, :-1] ** 2 / np.maximum(squares, min_squares)
            losses = np.maximum(projected_gram[-1, -1] - gains, self.variance_floor * count)
            scores = np.where(squares > min_squares, count / 2 * np.log2(losses) + self.term_bits, np.inf)
            index = int(scores.argmin())
            if scores[index] == np.inf:
                break

            # One step of Gram-Schmidt on the rows, and the same step on the Gram matrix.
            direction = table[:, index] - basis @ (table[:, index] @ basis)
            direction /= math.sqrt(direction @ direction)
            basis = np.column_stack([basis, direction])
            residuals = residuals - direction * (direction @ residuals)
            residual_shares = residual_shares - direction**2
            projected_gram -= np.outer(projected_gram[index], projected_gram[index] / projected_gram[index, index])

            chosen.append(index)
            bits = bits + self.term_bits[index]
            loss = self._inflate_loss(residuals, residual_shares, rows, len(chosen) + 1)
            best_total = self.compute_residual_bits(best.loss, count) + best.bits
            if self.compute_residual_bits(loss, count) + bits < best_total:
                best = _Selection(list(chosen), bits, loss)
        return best

    def _inflate_loss(self, residuals: Floats, residual_shares: Floats, rows: Array, parameter_count: int) -> float:
        """Return the loss with each residual multiplied by (1 - mean leverage)/(1 - leverage), where that is over 1."""
        leverages = (1 - residual_shares) / self.counts[rows]
        mean_leverage = parameter_count / self.counts[rows].sum()
        inflation = np.maximum((1 - mean_leverage) / np.maximum(1 - leverages, 1e-3), 1)
        return float(np.square(residuals * inflation).sum())


def _choose_gaps(sorted_x: Floats, counts: Floats, min_rows: float) -> Array:
    """Return evenly spread indices i for which a split between rows i and i + 1 leaves enough rows on each side."""
    cumulative = np.cumsum(counts)
    rows_below = cumulative[:-1]
    rows_above = cumulative[-1] - rows_below
    gaps = np.flatnonzero((sorted_x[1:] > sorted_x[:-1]) & (rows_below >= min_rows) & (rows_above >= min_rows))
    if not len(gaps):
        return gaps
    nearest = np.searchsorted(gaps, np.linspace(gaps[0], gaps[-1], PIECEWISE_SETTINGS.split_thresholds))
    return np.unique(gaps[np.minimum(nearest, len(gaps) - 1)])
