"""The leaves of a tree: what each would be on some rows, and where those rows might best be split."""

import math
from typing import NamedTuple

import numpy as np

from symciper.algebra.terms import Term
from symciper.arrays import Array, Floats

BINS = 24  # that a node's rows are split among: its place is then found between the rows


class Leaf(NamedTuple):
    """Some of a `Stand`'s terms with their coefficients, the code for them, and what they leave of the target."""

    places: list[int]
    numbers: Floats
    bits: float
    loss: float


class Stand(NamedTuple):
    """The rows that a tree grows on, as a weighted linear problem.

    Attributes
    ----------
    terms, values, prices
        What a leaf may use, the constant first: their values with a row for each row, and their bits.
    plain
        How many of them, from the first, have a degree below 2.
    counts, weights
        What each row counts for, and that over its variance.
    """

    terms: list[Term]
    values: Floats
    prices: Floats
    plain: int
    target: Floats
    counts: Floats
    weights: Floats
    floor: float

    def bits(self, loss: float, rows: float) -> float:
        """Return the code for errors that have one variance."""
        return rows / 2 * math.log2(max(loss / rows, self.floor))

    def squares(self, leaf: Leaf, rows: Array) -> Floats:
        return self.weights[rows] * np.square(
            self.target[rows] - self.values[rows[:, None], leaf.places] @ leaf.numbers
        )

    def leaf(self, rows: Array, most: int) -> Leaf:
        """Add terms to the constant, the best first, for as long as they pay on rows that are left out in turn."""
        weights, count = self.weights[rows], float(self.counts[rows].sum())
        table = np.column_stack([self.values[rows, : None if most else 1], self.target[rows]])
        means = weights @ table / weights.sum()
        table = (table - means) * np.sqrt(weights)[:, None]
        products = table.T @ table
        least = 1e-9 * np.diag(products)[:-1] + 1e-20 * means[:-1] ** 2 * weights.sum() + 1e-300
        errors, room, basis = table[:, -1], 1 - weights / weights.sum(), np.empty((len(rows), 0))
        chosen, price, left = list[int](), float(self.prices[0]), products.copy()
        best = self._left_out(errors, room, rows, 1), price, 0
        while len(chosen) < min(most, len(rows) // 4, best[2] + 2):
            spare = np.diag(left)[:-1]
            after = np.maximum(left[-1, -1] - left[-1, :-1] ** 2 / np.maximum(spare, least), self.floor * count)
            costs = np.where(spare > least, count / 2 * np.log2(after) + self.prices, np.inf)
            if costs[place := int(costs.argmin())] == np.inf:
                break
            own = table[:, place] - basis @ (table[:, place] @ basis)
            own /= math.sqrt(own @ own)
            errors, room, basis = errors - own * (own @ errors), room - own**2, np.column_stack([basis, own])
            left -= np.outer(left[place], left[place] / left[place, place])
            chosen, price = [*chosen, place], price + self.prices[place]
            loss = self._left_out(errors, room, rows, len(chosen) + 1)
            if self.bits(loss, count) + price < self.bits(best[0], count) + best[1]:
                best = loss, price, len(chosen)
        chosen = chosen[: best[2]]
        slopes = np.linalg.solve(products[np.ix_(chosen, chosen)], products[chosen, -1])
        constant = means[-1] - means[chosen] @ slopes
        # Without the constant, the slopes make up for as much of it as they can.
        pull = np.linalg.solve(products[np.ix_(chosen, chosen)], means[chosen])
        share = constant / (1 / weights.sum() + means[chosen] @ pull)
        bare = Leaf(chosen, slopes + share * pull, best[1] - self.prices[0] + 1, best[0] + share * constant)
        if chosen and self.bits(bare.loss, count) + bare.bits < self.bits(best[0], count) + best[1]:
            return bare
        return Leaf([0, *chosen], np.array([constant, *slopes]), best[1], best[0])

    def splits(self, rows: Array, x: Floats, leaf: Leaf, fewest: float) -> list[tuple[float, float]]:
        """Return the misfit and the place of the best split of a column: with a plane on each side, and a constant."""
        order = rows[np.argsort(x, kind="stable")]
        x, counts = np.sort(x), np.cumsum(self.counts[order])
        gaps = np.flatnonzero((x[1:] > x[:-1]) & (counts[:-1] >= fewest) & (counts[-1] - counts[:-1] >= fewest))
        if not len(gaps):
            return []
        gaps = np.unique(gaps[np.minimum(np.searchsorted(gaps, np.linspace(gaps[0], gaps[-1], BINS)), len(gaps) - 1)])
        places = sorted({0, *leaf.places, *range(min(self.plain, len(rows) // 8))})
        table = np.column_stack([self.values[order[:, None], places], self.target[order]])
        table[:, 1:] -= table[:, 1:].mean(axis=0)
        table *= np.sqrt(self.weights[order])[:, None]
        sums = np.cumsum([part.T @ part for part in np.split(table, gaps + 1)], axis=0)
        sides, sizes = np.array([sums[:-1], sums[-1] - sums[:-1]]), np.array([gaps + 1, len(rows) - gaps - 1])
        ridge = np.diag(1e-9 * np.diag(sums[-1])[:-1] + 1e-300)
        explained = (
            np.linalg.solve(sides[..., :-1, :-1] + ridge, sides[..., :-1, -1:])[..., 0] * sides[..., -1, :-1]
        ).sum(-1)
        flat = sides[..., -1, -1] - sides[..., 0, -1] ** 2 / sides[..., 0, 0]
        planes = np.where(
            sizes > len(places) + 2, (sides[..., -1, -1] - explained) / np.maximum(1 - len(places) / sizes, 0.1), flat
        )
        found = (losses.sum(axis=0) for losses in (planes, flat))
        return [(float(losses.min()), float(x[gaps[losses.argmin()]])) for losses in found]

    def _left_out(self, errors: Floats, room: Floats, rows: Array, numbers: int) -> float:
        """Return the misfit, raised by how much more some rows carry the fit than they would if all were alike."""
        leverage, even = (1 - room) / self.counts[rows], numbers / self.counts[rows].sum()
        return float(np.square(errors * np.maximum((1 - even) / np.maximum(1 - leverage, 1e-3), 1)).sum())
