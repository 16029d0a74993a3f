"""Global minimization of a formula's loss by the multistart method, so that the user need give no starting values.

The method works in rounds. A round draws hundreds of random guesses for the nonlinear parameters, and solves the linear
parameters for each of them (variable projection). A few of the best guesses get a short descent, and the best of those
a longer one. Most later rounds keep the best parameters so far, except in one part of the formula, such as one peak of
several. The random generator has a fixed seed, so the result is reproducible.
"""

import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import sympy

from symciper.algebra.special import list_wave_arguments
from symciper.arrays import Floats
from symciper.fitting import periodogram
from symciper.fitting.solver import MAX_SQUARABLE, Iterate
from symciper.formula.guesses import Guesser, PeriodCounts, evaluate_expression
from symciper.formula.settings import FORMULA_SETTINGS
from symciper.formula.surface import LossSurface
from symciper.formula.symmetries import canonicalize_parameters, group_by_subexpression

RIDGE = 1e-12  # keeps the normal equations of a guess solvable when its columns are collinear


def find_global_minimum(surface: LossSurface, starts: Floats, effort: float = 1) -> Iterate | None:
    """Search for the least loss. Return None if the formula is undefined for every guess.

    Parameters
    ----------
    starts
        The user's starting value for each parameter, or NaN where it is to be guessed.
    effort
        A multiplier on the number of rounds.
    """
    is_free = surface.low < surface.high
    starts = np.where(surface.low == surface.high, surface.low, starts)
    linear = surface.shape.choose_linear_parameters(np.flatnonzero(is_free).tolist())
    unknown = [index for index in np.flatnonzero(np.isnan(starts)).tolist() if index not in linear]

    is_given = np.isfinite(starts) & is_free & ~np.isin(np.arange(len(starts)), linear)
    if unknown and is_given.any():
        # The given starts are fixed at first. Otherwise some guesses would carry them to another valley.
        low, high = np.where(is_given, starts, [surface.low, surface.high])
        minimum = find_global_minimum(replace(surface, low=low, high=high), starts, effort)
        return None if minimum is None else surface.descend(minimum.parameters, FORMULA_SETTINGS.solver_steps)

    minimum = _Multistart(surface, starts, unknown, linear).run(effort)
    return None if minimum is None else canonicalize_parameters(surface, minimum, unknown, linear)


class _Multistart:
    """One run of the method. ``unknown`` indexes the parameters to guess, and ``linear`` those to solve for."""

    def __init__(self, surface: LossSurface, starts: Floats, unknown: list[int], linear: tuple[int, ...]) -> None:
        self.surface = surface
        self.starts = starts
        self.unknown = unknown
        self.linear = linear
        self.random = np.random.default_rng(0)

    def run(self, effort: float) -> Iterate | None:
        """Run rounds until the loss reaches round-off, stops falling, or the rounds are used up."""
        settings = FORMULA_SETTINGS
        if not self.unknown:
            return self._run_round([self.starts], guess_count=1, waves={}, leader_steps=settings.solver_steps)

        patience = effort * min(settings.patience, settings.patience_per_parameter * len(self.unknown))
        best: Iterate | None = None
        stalled_rounds = 0
        for round_index in range(round(settings.max_rounds * max(effort, 1))):
            if stalled_rounds == 0:
                waves = self._find_periods(best)
            if best is None or round_index % settings.restart_period == 0:
                templates = [self.starts]
            else:
                templates = self._forget_parts(best.parameters)
            guess_count = settings.guesses_per_round // len(templates)

            previous = best
            best = _choose_lowest([best, self._run_round(templates, guess_count, waves, settings.long_descent_steps)])
            if best is None:
                continue
            if previous is not None and best.loss > (1 - settings.min_relative_gain) * previous.loss:
                stalled_rounds += 1
            else:
                stalled_rounds = 0
            if best.loss <= self.surface.loss_floor or stalled_rounds >= patience:
                break
        return best

    def _run_round(
        self, templates: list[Floats], guess_count: int, waves: dict[sympy.Expr, PeriodCounts], leader_steps: int
    ) -> Iterate | None:
        """Guess the NaN entries of some parameter vectors, descend from the best guesses, and return the lowest end."""
        settings = FORMULA_SETTINGS
        descents_per_template = settings.descents_per_round // len(templates)
        trials = []
        for template in templates:
            guesses = self._select_guesses(template, guess_count, waves)
            for guess in guesses[:descents_per_template]:
                trial = self.surface.descend(guess, settings.short_descent_steps)
                if trial is not None:
                    trials.append(trial)
        leaders = sorted(trials, key=lambda trial: trial.loss)[: settings.leaders_per_round]
        return _choose_lowest([self.surface.descend(leader.parameters, leader_steps) for leader in leaders])

    def _forget_parts(self, best: Floats) -> list[Floats]:
        """Return a few copies of the best parameters, each with those of one random part of the formula unknown."""
        unknown = tuple(self.unknown)
        groups = [group for group in group_by_subexpression(self.surface.shape, unknown) if len(group) < len(unknown)]
        if not groups:
            groups = [unknown]
        chosen = self.random.permutation(len(groups))[: FORMULA_SETTINGS.parts_per_round]
        return [np.where(np.isin(np.arange(len(best)), groups[index]), self.starts, best) for index in chosen]

    def _find_periods(self, best: Iterate | None) -> dict[sympy.Expr, PeriodCounts]:
        """Take a periodogram along the argument of each wave: of the best fit's residuals, or else of the target."""
        surface = self.surface
        shape = surface.shape
        values = dict(zip(shape.operands, surface.operands[:, None], strict=True))
        values |= dict(zip(shape.parameters, np.nan_to_num(self.starts, nan=1.0)[:, None, None], strict=True))
        residuals: Floats
        if best is None:
            mean = np.average(surface.target, weights=surface.root_weights**2)
            residuals = (surface.target - mean) * surface.root_weights
        else:
            residuals = best.factor[:, -1]

        is_multiplied = _has_product_of_waves(shape.template)
        waves = {}
        for argument in list_wave_arguments(shape.template):
            # The phase is left out, as it could swamp the rest in round-off.
            varying = [part for part in sympy.Add.make_args(argument) if part.has(*shape.operands)]
            x = np.broadcast_to(evaluate_expression(sympy.Add(*varying), values), (1, len(residuals)))[0]
            most_periods = periodogram.compute_max_cycles(x, surface.table_rows)
            likely = _list_likely_periods(x, residuals * surface.root_weights, most_periods, is_multiplied)

            # Guesses see only the first rows, which may span a part of the argument's range.
            share = np.nan_to_num(np.ptp(x[: FORMULA_SETTINGS.guessing_rows]) / np.ptp(x), nan=1.0)
            if share == 0:
                share = 1.0
            nyquist_limit = max(len(x) / 2, 2)
            waves[argument] = PeriodCounts(maximum=min(most_periods, nyquist_limit) * share, likely=likely * share)
        return waves

    def _select_guesses(self, template: Floats, count: int, waves: dict[sympy.Expr, PeriodCounts]) -> Floats:
        """Complete a parameter vector in many random ways, and return the completions worth a descent, best first."""
        surface = self.surface
        rows = slice(FORMULA_SETTINGS.guessing_rows)
        operands = surface.operands[:, None, rows]
        target = surface.target[rows]

        guesses = self._move_within_bounds(self._draw_guesses(template, count, waves, operands, target))
        residuals = self._solve_linear_parameters(guesses, operands, target, surface.root_weights[rows])
        losses = np.einsum("ij,ij->i", residuals, residuals)
        order = np.argsort(losses)[: np.isfinite(losses).sum()]
        ranks = [rank for rank in FORMULA_SETTINGS.descent_ranks if rank < len(order)]
        return np.asarray(guesses[order[ranks]])

    def _draw_guesses(
        self, template: Floats, count: int, waves: dict[sympy.Expr, PeriodCounts], operands: Floats, target: Floats
    ) -> Floats:
        """Return one row of parameters for each guess. The entries of the template that are not NaN are kept."""
        shape = self.surface.shape
        values = dict(zip(shape.operands, operands, strict=True))
        for symbol, value in zip(shape.parameters, template, strict=True):
            if not math.isnan(value):
                values[symbol] = np.full((1, 1), value)
        linear_symbols = [shape.parameters[index] for index in self.linear]
        Guesser(values, linear_symbols, count, waves, self.random).guess_all(shape.template, target)
        return np.hstack([np.broadcast_to(values.get(symbol, 0.0), (count, 1)) for symbol in shape.parameters])

    def _move_within_bounds(self, guesses: Floats) -> Floats:
        """Draw an out-of-bounds guess again between two finite bounds, or mirror it in a single one."""
        low = self.surface.low
        high = self.surface.high
        redrawn = low + (high - low) * self.random.random(guesses.shape)
        mirrored = np.where(guesses < low, 2 * low, 2 * high) - guesses
        replacements = np.where(np.isfinite(redrawn), redrawn, mirrored)
        return np.where((guesses < low) | (guesses > high), replacements, guesses)

    def _solve_linear_parameters(
        self, guesses: Floats, operands: Floats, target: Floats, root_weights: Floats
    ) -> Floats:
        """Fill in the linear parameters of all guesses, in place, and return each guess's weighted residuals.

        The normal equations of all guesses are solved as one batch, which ``lstsq`` cannot do.
        """
        linear = list(self.linear)
        guesses[:, linear] = 0
        offset, *derivatives = self.surface.shape.compile_with_derivatives(self.linear)(
            *operands, *guesses.T[:, :, None]
        )
        residuals = np.broadcast_to((target - offset) * root_weights, (len(guesses), len(target)))
        if not linear:
            return residuals

        # The axes of the design are the guess, the parameter and the row.
        columns = [np.broadcast_to(derivative * root_weights, residuals.shape) for derivative in derivatives]
        design = np.stack(columns, axis=1)
        norms = _compute_norms(design)[:, :, None]
        design = np.nan_to_num(design / norms)
        gram = design @ design.transpose(0, 2, 1) + RIDGE * np.eye(len(linear))
        solution = (np.linalg.solve(gram, design @ np.nan_to_num(residuals)[:, :, None]) / norms)[:, :, 0]
        guesses[:, linear] = np.clip(np.nan_to_num(solution), self.surface.low[linear], self.surface.high[linear])
        fitted = ((guesses[:, None, linear] * norms.transpose(0, 2, 1)) @ design)[:, 0]
        return np.asarray(residuals - fitted)


def _has_product_of_waves(expr: sympy.Expr) -> bool:
    return any(
        sum(factor.has(sympy.sin, sympy.cos) for factor in product.args) > 1 for product in expr.atoms(sympy.Mul)
    )


def _list_likely_periods(x: Floats, values: Floats, most_periods: float, is_multiplied: bool) -> Floats:
    """Return the numbers of periods that a wave in ``x`` is likely to span, if it is to explain some values."""
    peaks = periodogram.find_peaks(x, values, most_periods)[0][: FORMULA_SETTINGS.periodogram_peaks]
    # The square or the absolute value of a wave repeats twice in its period, so half the top peak is tried too.
    likely = np.append(peaks, peaks[:1] / 2)
    if not is_multiplied or len(peaks) < 2:
        return likely

    # A product of waves has no peak at their own frequencies, but one at their sum and one at their difference.
    first, second = peaks[:2]
    beats = [(first + second) / 2, abs(first - second) / 2, abs(first - second)]
    # If the other wave is in another column, nothing shows along x until the values are squared.
    squares = np.square(values / np.abs(values).max())
    doubled = periodogram.find_peaks(x, squares - squares.mean(), most_periods)[0][:2]
    return np.concatenate([likely, beats, doubled / 2])


def _choose_lowest(iterates: Iterable[Iterate | None]) -> Iterate | None:
    """Return the first of the iterates with the least loss, or None if there are none."""
    return min((iterate for iterate in iterates if iterate is not None), key=lambda iterate: iterate.loss, default=None)


def _compute_norms(values: Floats) -> Floats:
    """Return the norms along the last axis, also of values that are too large or too small to square."""
    norms: Floats = np.sqrt(np.einsum("...k,...k->...", values, values))
    is_extreme = (norms > MAX_SQUARABLE) | (norms < 1 / MAX_SQUARABLE)
    largest = np.abs(values[is_extreme]).max(axis=-1, keepdims=True)
    norms[is_extreme] = largest[:, 0] * np.linalg.norm(values[is_extreme] / largest, axis=-1)
    return norms
