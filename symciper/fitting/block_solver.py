"""Fits an equation whose parameters may differ between groups, in time and memory that are linear in the groups.

The normal equations have the shape of an arrow. Each group has a small *block* for its own parameters, and the blocks
are coupled only through the *border* of shared parameters. A Levenberg-Marquardt step eliminates every block, solves
the border's Schur complement by ``lstsq``, and substitutes back. If parameters vary by several columns, the one with
the most groups gives the blocks, and the values of the others join the border.

Values with a `PerGroup.shrinkage` s are draws about a common mean, as in a mixed model. That mean is in the border, and
the loss gains the penalty s·Σ(value - mean)². MacKay's fixed-point iteration estimates s along the way.
"""

import functools
import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from symciper.algebra.equation import Equation
from symciper.algebra.groups import Groups, PerGroup
from symciper.arrays import Array, Floats
from symciper.errors import InputError
from symciper.fitting.columns import DesignColumns
from symciper.fitting.linearization import Linearization
from symciper.fitting.problem import Problem
from symciper.fitting.settings import FITTING_SETTINGS

MAX_BORDER = 500  # parameters, whose cross products are dense
MIN_EIGENVALUE = 1e-13  # of cross products with a unit diagonal. Below it, a combination is not determined.
VAST_DEVIATION = 1e10  # of such a combination, in the same units
MIN_DAMPING = 1e-12
MAX_DAMPING = 1e8
GROUP_DISTANCE = 1 << 40  # in rows. Under serial noise, it makes the groups independent of each other.


class Layout(NamedTuple):
    """Where an equation's parameters stand in the normal equations.

    Attributes
    ----------
    groups
        The groups that give the blocks, or None if all parameters are shared.
    own
        The indices of the parameters that are in each block.
    border
        For each other free parameter, and for the mean of each shrunk one, its positions in the border.
    """

    groups: Groups | None
    own: list[int]
    border: dict[int, slice]

    @property
    def border_size(self) -> int:
        return max((positions.stop for positions in self.border.values()), default=0)


class CrossProducts(NamedTuple):
    """The cross products of a Jacobian and its residuals. The residuals come last on every axis that has them.

    Attributes
    ----------
    losses, counts
        The loss and the number of rows of each group.
    blocks
        For each group, its own parameters against those, the border and the residuals.
    border
        The border and the residuals against the same, over all rows.
    """

    losses: Floats
    counts: Floats
    blocks: Floats
    border: Floats


class State(NamedTuple):
    """A point of the descent: a row of ``own`` values for each group, the ``border``, and their cross products."""

    own: Floats
    border: Floats
    products: CrossProducts


class GroupSolution(NamedTuple):
    """The end of a descent.

    Attributes
    ----------
    loss, penalty
        The loss of the rows, and the penalty on shrunk values.
    group_losses
        The loss of each group, per row.
    value_counts
        For each parameter in the blocks, by its index, how many free parameters its values amount to.
    value_bits
        What it takes to code the shrunk values to the precision that the rows give them.
    """

    equation: Equation
    loss: float
    penalty: float
    group_losses: Floats
    value_counts: dict[int, float]
    value_bits: float
    converged: bool


class BlockSolver:
    """Fits the parameters of an equation within some bounds, which have an entry for each of `Equation.parameters`."""

    def __init__(self, problem: Problem, equation: Equation, low: Floats, high: Floats) -> None:
        self.problem = problem
        self.equation = equation
        self.layout = layout = _build_layout(equation, low < high)
        parameters = equation.parameters
        self._shrinkage = np.array([equation.per_group[index].shrinkage for index in layout.own])
        self._shrunk = np.flatnonzero(self._shrinkage)
        self._means = [layout.border[layout.own[position]].start for position in self._shrunk]
        self._own_bounds = (low[layout.own], high[layout.own])

        owners = np.zeros(layout.border_size, int)
        border = np.zeros(layout.border_size)
        for index, positions in layout.border.items():
            value = parameters[index]
            owners[positions] = index
            border[positions] = value.values if isinstance(value, PerGroup) and index not in layout.own else value
        self._border_bounds = (low[owners], high[owners])
        own = np.array([equation.per_group[index].values for index in layout.own]).T
        self._state = self._evaluate(own if layout.own else np.zeros((1, 0)), border)
        information = np.diagonal(self._state.products.blocks, axis1=1, axis2=2).mean(axis=0) + 1e-300
        is_unknown = np.isnan(self._shrinkage)
        self._shrinkage[is_unknown] = FITTING_SETTINGS.first_shrinkage * information[is_unknown]

    @np.errstate(all="ignore")
    def solve(self, max_steps: int, tolerance: float) -> GroupSolution | None:
        """Descend until a step promises less than a share of the loss. Return None if the start is undefined."""
        if not np.isfinite(self._state.products.losses).all():
            return None
        dampings = np.full(len(self._state.own) + 1, FITTING_SETTINGS.first_damping)  # the border's comes last
        floor = self.problem.round_off * self.problem.rows
        for _ in range(max_steps):
            is_settled = self._update_shrinkage()
            loss = self._compute_objectives(self._state).sum()
            if is_settled and self._predict_gain() <= tolerance * loss + 1e-3 * floor:
                break
            dampings = self._take_step(dampings)
            if dampings.min() >= MAX_DAMPING:
                break

        state = self._state
        loss = float(state.products.losses.sum())
        # A step of s standard errors lowers the loss by s² times the variance of the noise.
        max_gain = FITTING_SETTINGS.group_convergence_step**2 * len(state.own) * loss / self.problem.rows + floor
        return GroupSolution(
            equation=self._build_equation(state.own, state.border),
            loss=loss,
            penalty=float(self._compute_objectives(state).sum()) - loss,
            group_losses=state.products.losses / np.maximum(state.products.counts, 1e-300),
            value_counts=dict(zip(self.layout.own, self._count_values().tolist(), strict=True)),
            value_bits=self._compute_value_bits(),
            converged=self._predict_gain() <= max_gain,
        )

    @np.errstate(all="ignore")
    def compute_covariance_roots(self) -> tuple[Floats, ...]:
        """Return a root of the present parameters' covariance, for noise of variance 1.

        Each parameter gets a matrix, with a row for each of its values and a last one for its typical value. The first
        columns are common to all groups. The last, one for each parameter in the blocks, are a group's alone.
        """
        layout = self.layout
        blocks, coupling, border, _, _ = self._build_normal_equations()
        block_roots = _compute_inverse_roots(blocks)
        responses = _invert(blocks) @ coupling
        schur = border - np.einsum("gib,gic->bc", coupling, responses)
        border_root = _compute_inverse_roots(schur, np.diagonal(border))
        own_roots = np.concatenate([-responses @ border_root, block_roots], axis=2)
        border_root = np.pad(border_root, [(0, 0), (0, len(layout.own))])

        roots = []
        for index, value in enumerate(self.equation.parameters):
            if index in layout.own:
                position = layout.own.index(index)
                rows = own_roots[:, position]
                typical = np.zeros(rows.shape[1])
                if self._shrinkage[position]:  # an unknown group is one more draw about the mean
                    typical += border_root[layout.border[index].start]
                    typical[layout.border_size + position] = self._shrinkage[position] ** -0.5
                roots.append(np.vstack([rows, typical]))
            else:
                rows = np.zeros((len(value.values) + 1 if isinstance(value, PerGroup) else 1, border_root.shape[1]))
                if index in layout.border:
                    fitted_rows = border_root[layout.border[index]]
                    rows[: len(fitted_rows)] = fitted_rows
                roots.append(rows)
        return tuple(roots)

    # Steps

    def _take_step(self, dampings: Floats) -> Floats:
        """Try a step in all parameters and, if that fails, one in each group's own. Return the next dampings."""
        state = self._state
        objectives = self._compute_objectives(state)
        is_coupled = bool(len(state.border))
        if is_coupled:
            trial = self._evaluate(*self._move(*self._solve_step(dampings)))
            if self._compute_objectives(trial).sum() < objectives.sum():
                self._state = trial
                return np.maximum(dampings / 5, MIN_DAMPING)
            dampings = np.minimum(dampings * 4, MAX_DAMPING)
        if not self.layout.own:
            return dampings

        # One group's bad step must not hold up the others, so each is judged by itself.
        own, _ = self._move(*self._solve_step(dampings, moves_border=False))
        trial = self._evaluate(own, state.border)
        is_better = self._compute_objectives(trial) < objectives
        if not is_better.all():
            trial = self._evaluate(np.where(is_better[:, None], own, state.own), state.border)
        self._state = trial
        factors = np.append(np.where(is_better, 1 if is_coupled else 0.2, 4), 1 if is_coupled else math.inf)
        return np.asarray(np.clip(dampings * factors, MIN_DAMPING, MAX_DAMPING))

    def _move(self, own_step: Floats, border_step: Floats) -> tuple[Floats, Floats]:
        state = self._state
        own = np.clip(state.own + own_step, *self._own_bounds)
        return own, np.clip(state.border + border_step, *self._border_bounds)

    def _solve_step(self, dampings: Floats, moves_border: bool = True) -> tuple[Floats, Floats]:
        """Solve the damped normal equations. A parameter that is pushed against its bound stays there."""
        blocks, coupling, border, own_gradient, border_gradient = self._build_normal_equations()
        own_scales = _compute_scales(blocks) * _is_movable(self._state.own, own_gradient, *self._own_bounds)
        border_scales = _compute_scales(border) * _is_movable(self._state.border, border_gradient, *self._border_bounds)
        if not moves_border:
            border_scales = 0 * border_scales

        blocks = blocks * own_scales[:, :, None] * own_scales[:, None, :]
        blocks += dampings[:-1, None, None] * np.eye(blocks.shape[1])
        right_sides = np.concatenate([coupling * border_scales, own_gradient[:, :, None]], axis=2)
        right_sides *= own_scales[:, :, None]
        eliminated = np.linalg.solve(blocks, right_sides)
        reduction = np.einsum("gib,gic->bc", right_sides[:, :, :-1], eliminated)
        schur = border * np.outer(border_scales, border_scales) - reduction[:, :-1] + dampings[-1] * np.eye(len(border))
        gradient = border_gradient * border_scales - reduction[:, -1]
        border_step = np.linalg.lstsq(schur, gradient, rcond=1e-15)[0]
        own_step = eliminated[:, :, -1] - eliminated[:, :, :-1] @ border_step
        return own_step * own_scales, border_step * border_scales

    def _predict_gain(self) -> float:
        """Return the fall in the penalized loss that an undamped step promises."""
        own_step, border_step = self._solve_step(np.full(len(self._state.own) + 1, MIN_DAMPING))
        *_, own_gradient, border_gradient = self._build_normal_equations()
        return float((own_step * own_gradient).sum() + border_step @ border_gradient)

    def _build_normal_equations(self) -> tuple[Floats, Floats, Floats, Floats, Floats]:
        """Return the blocks, their coupling to the border, the border and both gradients, all with the penalty."""
        state = self._state
        count = len(self.layout.own)
        blocks, coupling, own_gradient = np.split(state.products.blocks.copy(), [count, -1], axis=2)
        own_gradient = own_gradient[:, :, 0]
        border = state.products.border[:-1, :-1].copy()
        border_gradient = state.products.border[:-1, -1].copy()

        shrinkage = self._shrinkage[self._shrunk]
        pulls = shrinkage * self._compute_deviations(state)
        blocks[:, self._shrunk, self._shrunk] += shrinkage
        coupling[:, self._shrunk, self._means] -= shrinkage
        border[self._means, self._means] += len(blocks) * shrinkage
        own_gradient[:, self._shrunk] -= pulls
        border_gradient[self._means] += pulls.sum(axis=0)
        return blocks, coupling, border, own_gradient, border_gradient

    # Shrinkage

    def _compute_deviations(self, state: State) -> Floats:
        return np.asarray(state.own[:, self._shrunk] - state.border[self._means])

    def _compute_objectives(self, state: State) -> Floats:
        """Return each group's loss with its penalty."""
        penalties = np.square(self._compute_deviations(state)) @ self._shrinkage[self._shrunk]
        return np.asarray(state.products.losses + penalties)

    def _count_values(self) -> Floats:
        """Return the effective number of each own parameter's values: the trace of its part of the hat matrix."""
        count = len(self.layout.own)
        information = self._state.products.blocks[:, :, :count]
        inverses = _invert(information + np.diag(self._shrinkage))
        counts: Floats = np.einsum("gij,gji->i", inverses, information)
        # One group's worth of the shrunk values goes into their mean, which counts in full.
        counts[self._shrunk] = 1 + self._free_share * counts[self._shrunk]
        return counts

    @property
    def _free_share(self) -> float:
        return 1 - 1 / max(int(np.count_nonzero(self._state.products.counts)), 1)

    def _update_shrinkage(self) -> bool:
        """Estimate the variances of the noise and of the draws again. Return whether little has changed."""
        if not len(self._shrunk):
            return True
        problem = self.problem
        products = self._state.products
        counts = self._count_values()
        if problem.model_class.noise.has_estimated_size:
            freedom = max(problem.rows - counts.sum() - len(self._state.border) + len(self._shrunk), 1)
            variance = max(products.losses.sum() / freedom, problem.round_off)
        else:
            variance = problem.scaling.typical_error**2
        squares = np.square(self._compute_deviations(self._state)).sum(axis=0)
        information = products.blocks[:, self._shrunk, self._shrunk].max(axis=0) + 1e-300
        previous = self._shrinkage[self._shrunk]
        # The values have yet to follow, so the shrinkage must not leap. At a start they may even all be equal.
        leap = FITTING_SETTINGS.max_shrinkage_leap
        estimates = np.where(squares > 0, variance * (counts[self._shrunk] - 1) / squares, previous)
        limits = FITTING_SETTINGS.max_shrinkage * information
        self._shrinkage[self._shrunk] = np.clip(estimates, previous / leap**2, np.minimum(previous * leap, limits))
        changes = np.abs(np.log(self._shrinkage[self._shrunk] / previous)) * np.sqrt(counts[self._shrunk] - 1 + 1e-9)
        return bool(squares.all() and changes.max() < FITTING_SETTINGS.shrinkage_tolerance)

    def _compute_value_bits(self) -> float:
        """Return ½ log det(I + information/shrinkage) over the groups, the Laplace approximation to their code."""
        scales = self._shrinkage[self._shrunk] ** -0.5
        information = self._state.products.blocks[:, self._shrunk[:, None], self._shrunk] * np.outer(scales, scales)
        _, log_determinants = np.linalg.slogdet(np.eye(len(scales)) + information)
        return float(self._free_share * log_determinants.sum() / (2 * math.log(2)))

    # Passes over the rows

    def _build_equation(self, own: Floats, border: Floats) -> Equation:
        return self.equation.with_parameters(self._list_parameters(own, border))

    def _list_parameters(self, own: Floats, border: Floats) -> list[float]:
        parameters = self.equation.parameters
        for index, positions in self.layout.border.items():
            value = parameters[index]
            values = border[positions]
            parameters[index] = value.with_values(values) if isinstance(value, PerGroup) else float(values[0])
        for position, index in enumerate(self.layout.own):
            name, groups = self.equation.per_group[index].name, self.equation.per_group[index].groups
            parameters[index] = PerGroup(name, groups, own[:, position], float(self._shrinkage[position]))
        return parameters

    def _evaluate(self, own: Floats, border: Floats) -> State:
        parameters = self._list_parameters(own, border)
        products = self.problem.reduce(_multiply_on_block, _add_products, self.equation, parameters, self.layout)
        is_finite = np.isfinite(products.blocks).all(axis=(1, 2)) & np.isfinite(products.border).all()
        losses = np.where(is_finite & np.isfinite(products.losses), products.losses, np.inf)
        return State(own, border, products._replace(losses=losses))


def _build_layout(equation: Equation, is_free: Array) -> Layout:
    varying = {index: value for index, value in equation.per_group.items() if is_free[index]}
    groups = max((value.groups for value in varying.values()), key=lambda groups: len(groups.keys), default=None)
    own = [index for index, value in varying.items() if value.groups == groups]
    border = {}
    size = 0
    for index in np.flatnonzero(is_free).tolist():
        if index not in own or varying[index].shrinkage:
            count = len(varying[index].values) if index in varying and index not in own else 1
            border[index] = slice(size, size + count)
            size += count
    if size > MAX_BORDER:
        raise InputError(
            f"Beside those of the column with the most groups, a formula may have {MAX_BORDER} values, and this has "
            f"{size:,}. Share some parameters, or fit parts of the table apart."
        )
    return Layout(groups, own, border)


def _multiply_on_block(
    columns: DesignColumns, equation: Equation, parameters: list[float], layout: Layout
) -> CrossProducts:
    """Return the cross products on one block of rows. A row at which the equation is undefined has infinite loss."""
    block = columns.block
    group_count = 1 if layout.groups is None else len(layout.groups.keys)
    codes = np.zeros(len(block), int) if layout.groups is None else layout.groups.locate(block.inputs)
    if block.row_indices is not None:
        columns = DesignColumns(replace(block, row_indices=block.row_indices + codes * GROUP_DISTANCE), columns.scaling)
    matrix = np.empty((len(parameters), len(block)))
    for row, value in zip(matrix, parameters, strict=True):
        row[:] = value.look_up(block.inputs) if isinstance(value, PerGroup) else value
    linearization = Linearization(columns, equation, matrix)
    jacobian = linearization.compute_jacobian()

    own_count = len(layout.own)
    design = np.zeros((own_count + layout.border_size + 1, len(block)))
    design[:own_count] = jacobian[layout.own]
    for index, positions in layout.border.items():
        value = parameters[index]
        if index not in layout.own:
            levels = value.groups.locate(block.inputs) if isinstance(value, PerGroup) else 0
            design[own_count + positions.start + levels, np.arange(len(block))] = jacobian[index]
    design[:-1] = columns.whiten(design[:-1])
    design[-1] = linearization.compute_weighted_residuals()
    losses = linearization.compute_row_losses()
    is_undefined = ~np.isfinite(design).all(axis=0)
    design[:, is_undefined] = 0
    losses[is_undefined] = np.inf

    sum_by_group = functools.partial(_sum_by_group, codes, group_count)
    blocks = np.array([sum_by_group(design * column) for column in design[:own_count]])
    return CrossProducts(
        losses=sum_by_group(losses),
        counts=sum_by_group(block.weights),
        blocks=blocks.reshape(own_count, len(design), group_count).transpose(2, 0, 1),
        border=design[own_count:] @ design[own_count:].T,
    )


def _sum_by_group(codes: Array, group_count: int, values: Floats) -> Floats:
    """Sum the last axis of an array within each group. Rows of no known group are left out."""
    if values.ndim > 1:
        return np.array([_sum_by_group(codes, group_count, row) for row in values])
    return np.asarray(np.bincount(codes, values, group_count + 1)[:group_count], dtype=float)


def _add_products(left: CrossProducts, right: CrossProducts) -> CrossProducts:
    return CrossProducts(*map(np.add, left, right))


def _is_movable(values: Floats, downhill: Floats, low: Floats, high: Floats) -> Array:
    return np.asarray(values != np.where(downhill < 0, low, high))


def _compute_scales(matrices: Floats, diagonals: Floats | None = None) -> Floats:
    """Return the factors that give some matrices a unit diagonal. A parameter that has no effect gets 0."""
    if diagonals is None:
        diagonals = np.diagonal(matrices, axis1=-2, axis2=-1)
    return np.where(diagonals > 1e-300, diagonals**-0.5, 0)


def _decompose(matrices: Floats, scales: Floats) -> tuple[Floats, Floats]:
    """Return the eigenvalues of some scaled matrices, and their eigenvectors in the original units."""
    eigenvalues, vectors = np.linalg.eigh(matrices * scales[..., :, None] * scales[..., None, :])
    return eigenvalues, vectors * scales[..., :, None]


def _invert(matrices: Floats) -> Floats:
    """Return the pseudo-inverses of some symmetric matrices."""
    eigenvalues, vectors = _decompose(matrices, _compute_scales(matrices))
    reciprocals = np.where(eigenvalues > MIN_EIGENVALUE, 1 / eigenvalues, 0)
    return np.asarray((vectors * reciprocals[..., None, :]) @ np.swapaxes(vectors, -1, -2))


def _compute_inverse_roots(matrices: Floats, diagonals: Floats | None = None) -> Floats:
    """Return R such that R Rᵀ inverts each matrix. What a matrix does not determine gets a vast, finite variance."""
    scales = _compute_scales(matrices, diagonals)
    eigenvalues, vectors = _decompose(matrices, np.where(scales > 0, scales, 1))
    deviations = np.where(eigenvalues > MIN_EIGENVALUE, eigenvalues**-0.5, VAST_DEVIATION)
    return np.asarray(vectors * deviations[..., None, :])
