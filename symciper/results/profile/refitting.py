"""Refitting a model while one parameter, or one function of the parameters, is held at a value."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

import numpy as np

from symciper.algebra.equation import Equation
from symciper.algebra.links import IDENTITY
from symciper.algebra.shapes.shape import Shape
from symciper.arrays import Array, Floats
from symciper.data.block import Block
from symciper.fitting import nonlinear
from symciper.fitting.columns import ColumnScaling, DesignColumns
from symciper.fitting.solver import Iterate, Solver
from symciper.noise.likelihood import Noise
from symciper.results.fitted_model import FittedModel, collect_bounds
from symciper.results.settings import RESULTS_SETTINGS


class Quantity(NamedTuple):
    """A function of some parameters: a shape without operands, and the index of each parameter that it reads."""

    function: Shape
    indices: list[int]

    @property
    def is_parameter(self) -> bool:
        """Whether the quantity is just one of the parameters."""
        return bool(self.function.template.is_Symbol)

    def compute_value(self, parameters: Floats) -> float:
        return float(self.function.value(*parameters[self.indices]))

    def compute_gradient(self, parameters: Floats) -> Floats:
        """Return the derivative by each of all parameters."""
        gradient = np.zeros(len(parameters))
        gradient[self.indices] = self.function.parameter_derivatives(*parameters[self.indices])
        return gradient


class Penalty(NamedTuple):
    """One more residual, ``weight * (value - quantity)``, which pulls a quantity to a value.

    The quantity ends a little short of that value. But no other parameters with the same quantity have a lower loss,
    so the result is exactly a point of the profile.
    """

    quantity: Quantity
    value: float
    weight: float

    def compute_residual(self, parameters: Floats) -> float:
        return self.weight * (self.value - self.quantity.compute_value(parameters))


class Minimum(NamedTuple):
    """The end of a refit. The loss does not include a penalty."""

    parameters: Floats
    loss: float


class Refitter(Protocol):
    """What a profile needs of a solver."""

    def refit(
        self, starts: Sequence[Floats], held: int | None = None, penalty: Penalty | None = None
    ) -> Minimum | None:
        """Descend from the best of some starts, or return None if the model is undefined at all of them.

        The parameter with the index ``held`` keeps the value that it has in the starts.
        """


@dataclass(frozen=True)
class DenseRefitter:
    """Refits all parameters together, by the variable-projection solver.

    Attributes
    ----------
    compute_factor
        The triangular factor of the Jacobian and the residuals at some parameters, or None where they are undefined.
    low, high
        The bounds of the parameters. A parameter whose bounds are equal is fixed.
    is_linear
        Marks unbounded parameters in which the residuals are jointly linear.
    tolerance
        A descent ends when a step would gain less than this share of the loss.
    """

    compute_factor: Callable[[Floats], Floats | None]
    low: Floats
    high: Floats
    is_linear: Array
    tolerance: float

    def refit(
        self, starts: Sequence[Floats], held: int | None = None, penalty: Penalty | None = None
    ) -> Minimum | None:
        is_free = self.low < self.high
        if held is not None:
            is_free[held] = False
        is_linear = self.is_linear & is_free
        if penalty is not None:
            candidates = np.flatnonzero(is_linear[penalty.quantity.indices]).tolist()
            stay_linear = penalty.quantity.function.choose_linear_parameters(candidates)
            for position, index in enumerate(penalty.quantity.indices):
                is_linear[index] = position in stay_linear
        solver = Solver(
            linear=np.flatnonzero(is_linear),
            nonlinear=np.flatnonzero(is_free & ~is_linear),
            max_steps=RESULTS_SETTINGS.refit_steps,
            tolerance=self.tolerance,
        )

        start = np.clip(starts[0], self.low, self.high)
        if len(starts) > 1:  # Each start is judged with its linear parameters at their best.
            linear_solver = replace(solver, nonlinear=solver.nonlinear[:0])
            trials = [self._descend(linear_solver, np.clip(each, self.low, self.high), penalty) for each in starts]
            best = min((trial for trial in trials if trial is not None), key=lambda trial: trial.loss, default=None)
            if best is None:
                return None
            start = best.parameters

        end = self._descend(solver, start, penalty)
        if end is None:
            return None
        penalty_loss = 0.0 if penalty is None else penalty.compute_residual(end.parameters) ** 2
        return Minimum(end.parameters, end.loss - penalty_loss)

    def _descend(self, solver: Solver, start: Floats, penalty: Penalty | None) -> Iterate | None:
        """Descend with each parameter in units of its own magnitude, so that its derivative can be squared."""
        _, exponents = np.frexp(start)
        units = np.ldexp(1.0, exponents)  # powers of 2, which lose no digit

        def compute_factor(variables: Floats) -> Floats | None:
            parameters = variables * units
            factor = self.compute_factor(parameters)
            if factor is None:
                return None
            if penalty is not None:
                slopes = penalty.weight * penalty.quantity.compute_gradient(parameters)
                factor = np.vstack([factor, [*slopes, penalty.compute_residual(parameters)]])
            return np.asarray(factor * np.append(units, 1))

        bounds = ((self.low / units)[solver.nonlinear], (self.high / units)[solver.nonlinear])
        end = replace(solver, bounds=bounds).solve(compute_factor, start / units)
        return None if end is None else end._replace(parameters=end.parameters * units)


def build_refitter(model: FittedModel, rows: Block, noise: Noise, tolerance: float) -> Refitter:
    """Return a refitter of a model on some rows. Its loss is in the target's units or in error bars, squared."""
    equation = model.equation
    low, high = collect_bounds(model.equation, model.statistics.named_parameters)
    columns = DesignColumns(rows, ColumnScaling(noise=noise))
    is_linear = mark_linear_parameters(model)
    if noise.is_nonlinear or equation.link != IDENTITY:
        is_linear[:] = False
    return DenseRefitter(functools.partial(_factor_on_rows, equation, columns), low, high, is_linear, tolerance)


def build_quadratic_refitter(estimates: Floats, covariance_root: Floats, tolerance: float) -> Refitter | None:
    """Return a refitter for the loss 1 + (θ - θ̂)ᵀ C⁻¹ (θ - θ̂), which needs no rows, or None if C is singular.

    A parameter without variance is fixed. The 1 gives the solver a loss to measure its gains against.
    """
    errors = np.hypot.reduce(covariance_root, axis=1, initial=0)
    is_free = errors > 0
    directions, deviations, _ = np.linalg.svd(covariance_root[is_free] / errors[is_free, None], full_matrices=False)
    if deviations.min() < RESULTS_SETTINGS.min_independent_deviation:
        return None
    jacobian = np.zeros((len(deviations), len(estimates)))
    jacobian[:, is_free] = directions.T / deviations[:, None] / errors[is_free]
    last_row = np.append(np.zeros(len(estimates)), 1)

    def compute_factor(parameters: Floats) -> Floats:
        return np.vstack([np.column_stack([jacobian, jacobian @ (estimates - parameters)]), last_row])

    low = np.where(is_free, -np.inf, estimates)
    high = np.where(is_free, np.inf, estimates)
    return DenseRefitter(compute_factor, low, high, is_free, tolerance)


def mark_linear_parameters(model: FittedModel) -> Array:
    """Mark a set of unbounded parameters in which the sum of an equation's terms is linear."""
    equation = model.equation
    low, high = collect_bounds(model.equation, model.statistics.named_parameters)
    is_unbounded = np.isinf(low) & np.isinf(high)
    is_linear = np.zeros(len(low), bool)
    if model.statistics.named_parameters:
        ((atom, own),) = equation.fitted_atoms.items()
        chosen = atom.shape.choose_linear_parameters(np.flatnonzero(is_unbounded[own]).tolist())
        is_linear[own][list(chosen)] = True
    else:
        is_linear[: equation.coefficient_slice.stop] = True
    return np.asarray(is_linear & is_unbounded)


def _factor_on_rows(equation: Equation, columns: DesignColumns, parameters: Floats) -> Floats | None:
    factor = nonlinear.compute_factor(equation, parameters, columns)
    # The factor's first column is for a constant term, whether or not the equation has one.
    return None if factor is None else factor[:, -1 - len(parameters) :]
