"""Finding where to start a formula's numbers: many guesses, the linear numbers solved for each, and short descents."""

import math
from dataclasses import dataclass

import numpy as np
import sympy

from symciper import budgets
from symciper.algebra.shapes.shape import Shape
from symciper.arrays import Array, Floats
from symciper.fitting.guesses import Guesses
from symciper.fitting.solver import Position, Solver


@dataclass(frozen=True)
class Landscape:
    """The misfit of a shape on some rows, as a function of its numbers.

    Attributes
    ----------
    operands, target, root
        A row of values for each operand, the target, and the square roots of the rows' weights.
    low, high
        The numbers' bounds. Where they are equal, a number is fixed.
    floor
        The misfit that round-off alone could cause.
    """

    shape: Shape
    operands: Floats
    target: Floats
    root: Floats
    low: Floats
    high: Floats
    floor: float

    def lowest(self, starts: Floats, patience: int = budgets.GUESSING_PATIENCE) -> Position | None:
        """Search for the least misfit, and keep to the ``starts`` that are not NaN.

        After the first round, guesses change only some of the best numbers so far: one peak of several, say.
        """
        starts, random = np.where(self.low == self.high, self.low, starts), np.random.default_rng(0)
        linear = self.shape.linear_among(np.flatnonzero(self.low < self.high).tolist())
        unknown = [place for place in np.flatnonzero(np.isnan(starts)).tolist() if place not in linear]
        best, stalled = None, 0
        for turn in range(budgets.GUESSING_ROUNDS if unknown else 1):
            known = [starts] if best is None or turn % 3 == 0 else self._partial(starts, best.numbers, unknown, random)
            count = budgets.GUESSES // len(known) if unknown else 1
            screened = [self._screened(numbers, linear, count, random) for numbers in known]
            trials = [self.descended(row, 8) for rows in screened for row in rows[: budgets.DESCENTS // len(known)]]
            leaders = sorted(filter(None, trials), key=lambda trial: trial.misfit)[:2]
            found = [self.descended(leader.numbers, 40 if unknown else budgets.FORMULA_STEPS) for leader in leaders]
            before, best = best, min(filter(None, [best, *found]), key=lambda trial: trial.misfit, default=None)
            stalled = stalled + 1 if best and before and best.misfit > (1 - 1e-4) * before.misfit else 0
            if best and (best.misfit <= self.floor or stalled >= min(patience, 2 * len(unknown))):
                break
        return best and self._plainest(best, unknown)

    def descended(self, numbers: Floats, steps: int) -> Position | None:
        solver = solver_for(self.shape, self.low, self.high, steps, 1e-7, self.floor)
        return solver.solve(self._rows_at, np.clip(numbers, self.low, self.high))

    def _rows_at(self, numbers: Floats) -> Floats | None:
        rows = np.empty((len(numbers) + 1, len(self.target)))
        for row, slope in zip(rows, self.shape.by_numbers(*self.operands, *numbers), strict=False):
            row[:] = slope
        rows[:-1][np.isnan(rows[:-1])] = 0
        rows[-1] = self.target - self.shape.value(*self.operands, *numbers)
        return (rows * self.root).T if np.abs(rows).max() < 1e150 else None

    def _partial(self, starts: Floats, best: Floats, unknown: list[int], random: np.random.Generator) -> list[Floats]:
        """Return the best numbers a few times over, each time without those of one part of the formula."""
        parts = (
            tuple(place for place in unknown if part.has(self.shape.numbers[place]))
            for part in sympy.preorder_traversal(self.shape.template)
        )
        groups = [group for group in dict.fromkeys(parts) if 0 < len(group) < len(unknown)] or [tuple(unknown)]
        chosen = (groups[index] for index in random.permutation(len(groups))[:4])
        return [np.where(np.isin(np.arange(len(best)), group), starts, best) for group in chosen]

    def _screened(self, known: Floats, linear: tuple[int, ...], count: int, random: np.random.Generator) -> Floats:
        """Return rows of numbers that complete the known ones, the best first."""
        shape, rows = self.shape, slice(budgets.GUESSING_ROWS)
        operands, target, root = self.operands[:, None, rows], self.target[rows], self.root[rows]
        values = dict(zip(shape.operands, operands, strict=True))
        values |= {
            k: np.full((1, 1), value) for k, value in zip(shape.numbers, known, strict=True) if not math.isnan(value)
        }
        symbols = [shape.numbers[place] for place in linear]
        Guesses(values, symbols, count, max(len(self.target) / 2, 2), random).fill(shape.template, target)
        guessed = np.hstack([np.broadcast_to(values.get(k, 0.0), (count, 1)) for k in shape.numbers])
        outside = (guessed < self.low) | (guessed > self.high)
        between = self.low + (self.high - self.low) * random.random(guessed.shape)
        mirrored = np.where(guessed < self.low, 2 * self.low, 2 * self.high) - guessed
        numbers = np.where(outside, np.where(np.isfinite(between), between, mirrored), guessed)
        numbers[:, linear] = 0
        offset, *slopes = shape.linear_parts(linear)(*operands, *numbers.T[:, :, None])
        errors = np.broadcast_to((target - offset) * root, (count, len(target)))
        if linear:
            design = np.stack([np.broadcast_to(slope * root, errors.shape) for slope in slopes], axis=1)
            sizes = np.sqrt(np.einsum("ijk,ijk->ij", design, design))[:, :, None]
            design = np.nan_to_num(design / sizes)
            products = design @ design.transpose(0, 2, 1) + 1e-12 * np.eye(len(linear))
            solved = (np.linalg.solve(products, design @ np.nan_to_num(errors)[:, :, None]) / sizes)[:, :, 0]
            numbers[:, linear] = np.clip(np.nan_to_num(solved), self.low[list(linear)], self.high[list(linear)])
            errors = errors - ((numbers[:, None, linear] * sizes.transpose(0, 2, 1)) @ design)[:, 0]
        misfits = np.einsum("ij,ij->i", errors, errors)
        order = np.argsort(misfits)[: np.isfinite(misfits).sum()]
        # The very best are often near copies of each other.
        return np.asarray(numbers[order[[rank for rank in (0, 1, 3, 6, 11, 19, 31, 50) if rank < len(order)]]])

    def _plainest(self, best: Position, unknown: list[int]) -> Position:
        """Of numbers that fit alike, prefer a positive width or frequency, and a phase within one turn."""
        negative = [place for place in unknown if best.numbers[place] < 0]
        for flipped in (unknown, negative, *([place] for place in negative)) if negative else ():
            numbers = best.numbers.copy()
            numbers[flipped] *= -1
            if (numbers[unknown] < 0).sum() <= (best.numbers[unknown] < 0).sum():
                best = self._if_alike(best, numbers, fewer_signs=True)
        for place in (place for place in unknown if abs(best.numbers[place]) > math.pi):
            numbers = best.numbers.copy()
            numbers[place] = math.remainder(numbers[place], math.tau)
            best = self._if_alike(best, numbers)
        return best

    def _if_alike(self, best: Position, numbers: Floats, fewer_signs: bool = False) -> Position:
        other = self.descended(numbers, 0)
        if other and other.misfit <= best.misfit * (1 + 1e-7) + self.floor:
            return best if fewer_signs and (other.numbers < 0).sum() >= (best.numbers < 0).sum() else other
        return best


def solver_for(
    shape: Shape, low: Floats, high: Floats, steps: int, share: float, floor: float, first: int = 0
) -> Solver:
    """Return a solver of a shape's numbers, which stand in its vector from ``first`` on."""
    linear: Array = np.array(shape.linear_among(np.flatnonzero(np.isinf(low) & np.isinf(high)).tolist()), dtype=int)
    others = np.setdiff1d(np.flatnonzero(low < high), linear)
    return Solver(first + linear, first + others, steps, share, floor, bounds=(low[others], high[others]))
