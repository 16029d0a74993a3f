"""Finding where to start a formula's numbers: many guesses, the linear numbers solved for each, and short descents."""

import functools
import math
from dataclasses import dataclass, replace

import numpy as np
import sympy

from symciper.algebra.shapes.shape import Shape
from symciper.arrays import Array, Floats
from symciper.fitting import periodogram
from symciper.fitting.solver import SQUARABLE, Iterate, Solver
from symciper.formula.guesses import Guesses, Turns, value_of
from symciper.formula.rescaling import RescalingSolver
from symciper.formula.settings import FORMULA_SETTINGS
from symciper.formula.thresholds import grid_search, threshold_candidates, threshold_formulas

PSEUDO_COUNT = 1e-3  # of one count, or of the mean if that is less
LARGEST = 1e300  # of a number or a derivative, which leaves the last descent room before a float overflows


@dataclass(frozen=True)
class LossSurface:
    """The misfit of a shape on some rows, as a function of its numbers.

    Attributes
    ----------
    operands, target, root
        A row of values for each operand, the target, and the square roots of the rows' weights.
    low, high
        The numbers' bounds. Where they are equal, a number is fixed.
    floor
        The misfit that round-off alone could cause.
    rows
        The number of rows in the table that these are taken from.
    """

    shape: Shape
    operands: Floats
    target: Floats
    root: Floats
    low: Floats
    high: Floats
    floor: float
    rows: float

    def lowest(self, starts: Floats, effort: float = 1) -> Iterate | None:
        """Search for the least misfit, and keep to the ``starts`` that are not NaN.

        After the first round, guesses change only some of the best numbers so far: one peak of several, say.
        ``effort`` multiplies the number of rounds.
        """
        starts, random = np.where(self.low == self.high, self.low, starts), np.random.default_rng(0)
        linear = self.shape.linear_among(np.flatnonzero(self.low < self.high).tolist())
        unknown = [place for place in np.flatnonzero(np.isnan(starts)).tolist() if place not in linear]
        given = np.isfinite(starts) & (self.low < self.high) & ~np.isin(np.arange(len(starts)), linear)
        if unknown and given.any():  # the guesses are made to suit them, or some would carry them to another valley
            low, high = np.where(given, starts, [self.low, self.high])
            held = replace(self, low=low, high=high).lowest(starts, effort)
            return held and self.descended(held.parameters, FORMULA_SETTINGS.solver_steps)
        best: Iterate | None = None
        stalled, patience = 0, effort * min(FORMULA_SETTINGS.guessing_patience, 2 * len(unknown))
        for turn in range(round(FORMULA_SETTINGS.guessing_rounds * max(effort, 1)) if unknown else 1):
            if not stalled:
                waves = self._waves(starts, best) if unknown else {}
            known = (
                [starts] if best is None or turn % 3 == 0 else self._partial(starts, best.parameters, unknown, random)
            )
            count = FORMULA_SETTINGS.guesses // len(known) if unknown else 1
            screened = [self._screened(numbers, linear, count, waves, random) for numbers in known]
            trials = [
                self.descended(row, 8) for rows in screened for row in rows[: FORMULA_SETTINGS.descents // len(known)]
            ]
            leaders = sorted(filter(None, trials), key=lambda trial: trial.loss)[:2]
            found = [
                self.descended(leader.parameters, 40 if unknown else FORMULA_SETTINGS.solver_steps)
                for leader in leaders
            ]
            before, best = best, min(filter(None, [best, *found]), key=lambda trial: trial.loss, default=None)
            stalled = stalled + 1 if best and before and best.loss > (1 - 1e-4) * before.loss else 0
            if best and (best.loss <= self.floor or stalled >= patience):
                break
        return best and self._plainest(best, unknown, linear)

    def descended(self, numbers: Floats, steps: int) -> Iterate | None:
        solver = solver_for(self.shape, self.low, self.high, steps, 1e-7, self.floor)
        return solver.solve(self._rows_at, np.clip(numbers, self.low, self.high))

    def place_steps(self, numbers: Floats) -> Floats:
        """Move the threshold of each step to its best gap between rows and descend, for as long as that gains."""
        for _ in range(FORMULA_SETTINGS.guessing_rounds):
            moved = numbers.copy()
            for place, formula in threshold_formulas(self.shape).items():
                candidates = threshold_candidates(self.shape, formula, self.operands, moved)
                candidates = candidates[(self.low[place] <= candidates) & (candidates <= self.high[place])]
                if len(candidates):
                    misfit_at = functools.partial(self._misfit_with, moved, place)
                    loss, value = grid_search(misfit_at, candidates)
                    if loss <= misfit_at(moved[place]):
                        moved[place] = value
            if np.array_equal(moved, numbers):
                break
            found = self.descended(moved, FORMULA_SETTINGS.solver_steps)
            if found is None:
                break
            numbers = found.parameters
        return numbers

    def reweight(self, numbers: Floats) -> Floats:
        """Take a least-squares fit of counts near to Poisson's, by iteratively reweighted least squares.

        Least squares all but ignores a faint background and may put it below 0, where counts have no likelihood.
        A small pseudo-count in each row keeps the mean above 0 even where all rows are empty.
        """
        pseudo_count = PSEUDO_COUNT * min(self.target.mean(), 1)
        target = self.target + pseudo_count
        floor = max(self.target.mean(), 1)
        for _ in range(FORMULA_SETTINGS.reweightings):
            means = self.shape.value(*self.operands, *numbers)
            if floor < pseudo_count / 100 and (means >= 0).all():
                break
            weighted = replace(self, target=target, root=self.root / np.sqrt(np.maximum(means, floor)))
            found = weighted.descended(numbers, 8)
            if found is None:
                break
            numbers, floor = found.parameters, floor / 10
        return numbers

    def _misfit_with(self, numbers: Floats, place: int, value: float) -> float:
        changed = numbers.copy()
        changed[place] = value
        errors = (self.target - self.shape.value(*self.operands, *changed)) * self.root
        return float(errors @ errors)

    def _rows_at(self, numbers: Floats) -> Floats | None:
        rows = np.empty((len(numbers) + 1, len(self.target)))
        for row, slope in zip(rows, self.shape.parameter_derivatives(*self.operands, *numbers), strict=False):
            row[:] = slope
        rows[:-1][np.isnan(rows[:-1])] = 0
        rows[-1] = self.target - self.shape.value(*self.operands, *numbers)
        return (rows * self.root).T if np.abs(rows).max() < LARGEST and np.abs(numbers).max() < LARGEST else None

    def _partial(self, starts: Floats, best: Floats, unknown: list[int], random: np.random.Generator) -> list[Floats]:
        """Return the best numbers a few times over, each time without those of one part of the formula."""
        groups = [group for group in _groups(self.shape, tuple(unknown)) if len(group) < len(unknown)]
        groups = groups or [tuple(unknown)]
        chosen = (groups[index] for index in random.permutation(len(groups))[:4])
        return [np.where(np.isin(np.arange(len(best)), group), starts, best) for group in chosen]

    def _waves(self, starts: Floats, best: Iterate | None) -> dict[sympy.Expr, Turns]:
        """Look for periods in the target, or in what the best fit leaves of it, along the argument of each wave."""
        shape, waves = self.shape, {}
        values = dict(zip(shape.operands, self.operands[:, None], strict=True))
        values |= dict(zip(shape.parameters, np.nan_to_num(starts, nan=1.0)[:, None, None], strict=True))
        left = best.factor[:, -1] if best else (self.target - np.average(self.target, weights=self.root**2)) * self.root
        for argument in (wave.args[0] for wave in shape.template.atoms(sympy.sin, sympy.cos)):
            # A phase could swamp the rest in round-off.
            varying = [part for part in sympy.Add.make_args(argument) if part.has(*shape.operands)]
            x = np.broadcast_to(value_of(sympy.Add(*varying), values), (1, len(left)))[0]
            most = periodogram.most_turns(x, self.rows)
            likely = periodogram.peaks(x, left * self.root, most)[0][: FORMULA_SETTINGS.peaks]
            share = np.nan_to_num(np.ptp(x[: FORMULA_SETTINGS.guessing_rows]) / np.ptp(x), nan=1.0) or 1.0
            # The square or the size of a wave repeats twice in its period.
            waves[argument] = Turns(min(most, max(len(x) / 2, 2)) * share, np.append(likely, likely[:1] / 2) * share)
        return waves

    def _screened(
        self,
        known: Floats,
        linear: tuple[int, ...],
        count: int,
        waves: dict[sympy.Expr, Turns],
        random: np.random.Generator,
    ) -> Floats:
        """Return rows of numbers that complete the known ones, the best first."""
        shape, rows = self.shape, slice(FORMULA_SETTINGS.guessing_rows)
        operands, target, root = self.operands[:, None, rows], self.target[rows], self.root[rows]
        values = dict(zip(shape.operands, operands, strict=True))
        values |= {
            k: np.full((1, 1), value) for k, value in zip(shape.parameters, known, strict=True) if not math.isnan(value)
        }
        symbols = [shape.parameters[place] for place in linear]
        Guesses(values, symbols, count, waves, random).fill(shape.template, target)
        guessed = np.hstack([np.broadcast_to(values.get(k, 0.0), (count, 1)) for k in shape.parameters])
        outside = (guessed < self.low) | (guessed > self.high)
        between = self.low + (self.high - self.low) * random.random(guessed.shape)
        mirrored = np.where(guessed < self.low, 2 * self.low, 2 * self.high) - guessed
        numbers = np.where(outside, np.where(np.isfinite(between), between, mirrored), guessed)
        numbers[:, linear] = 0
        offset, *slopes = shape.linear_parts(linear)(*operands, *numbers.T[:, :, None])
        errors = np.broadcast_to((target - offset) * root, (count, len(target)))
        if linear:
            design = np.stack([np.broadcast_to(slope * root, errors.shape) for slope in slopes], axis=1)
            sizes = _norms(design)[:, :, None]
            design = np.nan_to_num(design / sizes)
            products = design @ design.transpose(0, 2, 1) + 1e-12 * np.eye(len(linear))
            solved = (np.linalg.solve(products, design @ np.nan_to_num(errors)[:, :, None]) / sizes)[:, :, 0]
            numbers[:, linear] = np.clip(np.nan_to_num(solved), self.low[list(linear)], self.high[list(linear)])
            errors = errors - ((numbers[:, None, linear] * sizes.transpose(0, 2, 1)) @ design)[:, 0]
        losses = np.einsum("ij,ij->i", errors, errors)
        order = np.argsort(losses)[: np.isfinite(losses).sum()]
        # The very best are often near copies of each other.
        return np.asarray(numbers[order[[rank for rank in (0, 1, 3, 6, 11, 19, 31, 50) if rank < len(order)]]])

    def _plainest(self, best: Iterate, unknown: list[int], linear: tuple[int, ...]) -> Iterate:
        """Of numbers that fit alike, prefer a positive width or frequency, then amplitude, and a small phase."""
        phases = [place for place in phases_of(self.shape) if place in unknown]
        ranks = [place for place in unknown if place not in phases], list(linear)

        def negatives(position: Iterate) -> list[int]:
            return [int((position.parameters[places] < 0).sum()) for places in ranks]

        negative = tuple(place for place in unknown if best.parameters[place] < 0)
        waves = self.shape.template.atoms(sympy.sin, sympy.cos)  # harmonics share a frequency, and turn together
        waving = tuple(place for place in unknown if any(wave.has(self.shape.parameters[place]) for wave in waves))
        for group in dict.fromkeys([*_groups(self.shape, tuple(unknown)), negative, waving]):
            if (best.parameters[list(group)] < 0).any():
                flipped = np.where(np.isin(np.arange(len(best.parameters)), group), -best.parameters, best.parameters)
                best = min(best, self._if_alike(best, flipped), key=negatives)
        for place in phases:
            turned = best.parameters + math.pi * (np.arange(len(best.parameters)) == place)
            best = min(best, self._if_alike(best, turned), key=negatives)
        for place in (place for place in unknown if abs(best.parameters[place]) > math.pi):
            numbers = best.parameters.copy()
            numbers[place] = math.remainder(numbers[place], math.tau)
            # On whole numbers a frequency repeats too, and would come back negative.
            if numbers[place] > 0 or place in phases or best.parameters[place] < 0:
                best = self._if_alike(best, numbers)
        return best

    def _if_alike(self, best: Iterate, numbers: Floats) -> Iterate:
        """Take other numbers if they fit as well, but for the round-off that a far origin brings."""
        other = self.descended(numbers, 0)
        return other if other and other.loss <= best.loss * (1 + 2e-4) + self.floor else best


def _norms(values: Floats) -> Floats:
    """Return the norms along the last axis, also of values too large or too small to square."""
    norms: Floats = np.sqrt(np.einsum("...k,...k->...", values, values))
    extreme = (norms > SQUARABLE) | (norms < 1 / SQUARABLE)
    peaks = np.abs(values[extreme]).max(axis=-1, keepdims=True)
    norms[extreme] = peaks[:, 0] * np.linalg.norm(values[extreme] / peaks, axis=-1)
    return norms


def phases_of(shape: Shape) -> list[int]:
    """Return the places of the numbers that are only ever added to the argument of a sine or a cosine."""
    waves = shape.template.atoms(sympy.sin, sympy.cos)
    added = [part for wave in waves for part in sympy.Add.make_args(wave.args[0])]
    return [
        place
        for place, k in enumerate(shape.parameters)
        if 0 < added.count(k) + added.count(-k) == shape.template.count(k)
    ]


@functools.lru_cache(maxsize=64)
def _groups(shape: Shape, places: tuple[int, ...]) -> list[tuple[int, ...]]:
    """Return those of some numbers that each part of a formula holds, the outermost first."""
    parts = sympy.preorder_traversal(shape.template)
    held = (tuple(place for place in places if part.has(shape.parameters[place])) for part in parts)
    return list(filter(None, dict.fromkeys(held)))


def solver_for(
    shape: Shape, low: Floats, high: Floats, steps: int, share: float, floor: float, first: int = 0
) -> Solver:
    """Return a solver of a shape's numbers, which stand in its vector from ``first`` on."""
    linear: Array = np.array(shape.linear_among(np.flatnonzero(np.isinf(low) & np.isinf(high)).tolist()), dtype=int)
    others = np.setdiff1d(np.flatnonzero(low < high), linear)
    return RescalingSolver(first + linear, first + others, steps, share, floor, bounds=(low[others], high[others]))
