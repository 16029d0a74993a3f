"""The screen for familiar laws, which finds a start for each law and estimates its loss.

The nonlinear parameters are tried on a quasi-random grid, and then on finer grids about the best point. At each point
the linear coefficients are solved for (variable projection), with an intercept and without.
"""

import functools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from symciper.algebra.recognition import SplitLaw
from symciper.algebra.terms import ONE, Term
from symciper.arrays import Floats
from symciper.familiar.ranges import InputRange
from symciper.familiar.settings import FAMILIAR_SETTINGS
from symciper.fitting.columns import DesignColumns
from symciper.fitting.problem import Problem
from symciper.fitting.screen import compute_orthonormal_basis

RIDGE = 1e-10  # on the diagonal of a Gram matrix of unit columns, so that dependent columns do no harm


class Slot(NamedTuple):
    """A place for a law in an equation.

    Attributes
    ----------
    columns
        The table's column for each of the law's inputs.
    cofactor
        The product of other columns that multiplies the law.
    other_terms
        The terms that are added to it.
    """

    columns: tuple[int, ...]
    cofactor: Term = ONE
    other_terms: tuple[Term, ...] = ()


class Start(NamedTuple):
    """The best point of a law's grid, with or without an intercept, and its loss as a share of the constant's."""

    values: dict[str, float]
    has_intercept: bool
    loss: float


class LawScreen:
    """Screens laws on some of a problem's rows, under the fixed weights that approximate its noise."""

    def __init__(self, problem: Problem, ranges: Mapping[int, InputRange]) -> None:
        self._ranges = ranges
        self._columns = DesignColumns(problem.table.sample[: FAMILIAR_SETTINGS.screen_rows], problem.scaling).rough
        self._project = functools.cache(self._project_out)
        _, deviations = self._project((ONE,))
        self._constant_loss = float(deviations @ deviations) + 1e-300

    def compute_linear_loss(self, terms: Sequence[Term]) -> float:
        """Return the loss of some fixed terms and an intercept, as a share of the constant's."""
        _, residuals = self._project((ONE, *terms))
        return float(residuals @ residuals) / self._constant_loss

    def find_starts(self, split: SplitLaw, slot: Slot, intercepts: Sequence[bool]) -> list[Start]:
        """Return the best point of a law in a slot, for each choice of intercept. A law that is undefined has none."""
        dimensions = len(split.law.kinds)
        grid = _build_grid(dimensions)
        shares = grid
        best = dict.fromkeys(intercepts, (np.inf, grid[0]))
        for width in (*FAMILIAR_SETTINGS.zoom_widths, None):
            design = self._evaluate(split, slot, self._place(split, slot, shares))
            for choice in intercepts:
                losses = self._compute_losses(design, (ONE, *slot.other_terms) if choice else slot.other_terms)
                index = losses.argmin()
                if losses[index] < best[choice][0]:
                    best[choice] = (float(losses[index]), shares[index])
            centres = [point for loss, point in best.values() if loss < np.inf]
            if width is None or not centres or not dimensions:
                break
            offsets = width * (grid[: len(grid) // 2] - 0.5)
            shares = np.clip(np.vstack([centre + offsets for centre in centres]), 0, 1)

        starts = []
        for choice, (loss, point) in best.items():
            if loss < np.inf:
                values = {name: float(placed[0]) for name, placed in self._place(split, slot, point[None]).items()}
                values = self._make_amplitude_positive(split, slot, values, choice)
                starts.append(Start(values, choice, loss / self._constant_loss))
        return starts

    def _make_amplitude_positive(
        self, split: SplitLaw, slot: Slot, values: dict[str, float], has_intercept: bool
    ) -> dict[str, float]:
        """Move the origin of a wave by half a period, if the wave falls through it."""
        names = {kind: name for name, kind in split.law.kinds.items()}
        if "origin" not in names:
            return values
        basis, residuals = self._project((ONE, *slot.other_terms) if has_intercept else slot.other_terms)
        (design,) = self._evaluate(split, slot, {name: np.array([value]) for name, value in values.items()})
        coefficients = np.linalg.lstsq((design - design @ basis @ basis.T).T, residuals, rcond=None)[0]
        is_wave = [any(names["origin"] in factor.parameters for factor in factors) for factors in split.terms]
        if coefficients[is_wave.index(True)] > 0:
            return values
        return values | {names["origin"]: values[names["origin"]] - values[names["period"]] / 2}

    def _place(self, split: SplitLaw, slot: Slot, shares: Floats) -> dict[str, Floats]:
        """Map points of the unit cube to values of the nonlinear parameters."""
        law = split.law
        # These kinds are placed in relation to another parameter, and so come last.
        names = sorted(law.kinds, key=lambda name: law.get_kind(name)[0] in ("activation", "origin", "faster rate"))
        by_name: dict[str, Floats] = {}
        by_kind: dict[str, Floats] = {}
        for name, column_of_shares in zip(names, shares.T, strict=True):
            kind, index = law.get_kind(name)
            by_name[name] = by_kind[kind] = self._ranges[slot.columns[index]].place(kind, column_of_shares, by_kind)
        return by_name

    def _evaluate(self, split: SplitLaw, slot: Slot, values: Mapping[str, Floats]) -> Floats:
        """Return the law's weighted columns, with the axes grid point, term and row."""
        inputs = self._columns.block.inputs[list(slot.columns)]
        cofactor = self._columns.whiten(self._columns.evaluate_term(slot.cofactor))
        products = []
        for factors in split.terms:
            product = cofactor[None]
            for factor in factors:
                base = inputs[factor.inputs[0]]
                if factor.shape is not None:
                    parameters = [factor.sign * values[name][:, None] for name in factor.parameters]
                    base = factor.shape.value(*inputs[list(factor.inputs)], *parameters)
                product = product * (base if factor.exponent == 1 else base**factor.exponent)
            products.append(product)
        design = np.stack(np.broadcast_arrays(*products), axis=1)
        return np.asarray(design / np.sqrt(np.einsum("ijk,ijk->ij", design, design))[..., None])

    def _project_out(self, terms: tuple[Term, ...]) -> tuple[Floats, Floats]:
        """Return an orthonormal basis of some fixed terms, and the residuals that they leave."""
        target = self._columns.target
        if not terms:
            return np.empty((len(target), 0)), target
        basis = compute_orthonormal_basis(self._columns.whiten(self._columns.stack(terms)))
        return basis, target - basis @ (target @ basis)

    def _compute_losses(self, design: Floats, fixed_terms: tuple[Term, ...]) -> Floats:
        """Return the loss at each grid point, when the law's columns are fitted together with some fixed terms."""
        basis, residuals = self._project(fixed_terms)
        along_basis = design @ basis
        grams = design @ design.transpose(0, 2, 1) - along_basis @ along_basis.transpose(0, 2, 1)
        products = design @ residuals
        # A column whose squares overflow has become 0, and one that is undefined is NaN.
        is_valid = np.isfinite(grams).all(axis=(1, 2)) & products.all(axis=1)
        grams = grams[is_valid] + RIDGE * np.eye(design.shape[1])
        products = products[is_valid]
        coefficients = np.linalg.solve(grams, products[..., None])[..., 0]
        losses = np.full(len(design), np.inf)
        losses[is_valid] = np.maximum(residuals @ residuals - (coefficients * products).sum(axis=1), 0)
        return losses


@functools.cache
def _build_grid(dimensions: int) -> Floats:
    """Return evenly spread points of the unit cube, by the additive recurrence of the generalised golden ratio."""
    if not dimensions:
        return np.empty((1, 0))
    ratio = 2.0
    for _ in range(30):  # It solves ratio^(d + 1) = ratio + 1.
        ratio = (1 + ratio) ** (1 / (dimensions + 1))
    count = FAMILIAR_SETTINGS.grid_points[min(dimensions, len(FAMILIAR_SETTINGS.grid_points)) - 1]
    return np.asarray((0.5 + np.outer(np.arange(count), ratio ** -np.arange(1.0, dimensions + 1))) % 1)
