"""Evaluates an equation, its residuals and its Jacobian on a block: the linear problem that it resembles nearby."""

import functools
from collections.abc import Sequence

import numpy as np

from symciper.algebra.equation import Equation
from symciper.algebra.groups import look_up_parameters
from symciper.algebra.links import IDENTITY
from symciper.algebra.terms import Term
from symciper.arrays import Floats
from symciper.fitting.columns import ColumnScaling, DesignColumns, build_columns_at
from symciper.fitting.compiled import CompiledEquation
from symciper.fitting.orthogonal import find_nearest_points


class Linearization:
    """An equation evaluated at a block's samples, with its own parameters or with the given ones.

    The parameters are a vector or, if they differ between groups, a matrix with a column for each sample.

    Attributes
    ----------
    total
        The sum of the terms.
    value
        The prediction, which is that sum after the inverse of the link.
    inputs
        Where the derivatives are taken: at the samples or, if those have errors, at the equation's nearest points.
    """

    def __init__(self, columns: DesignColumns, equation: Equation, parameters: Floats | None = None) -> None:
        if parameters is None:
            parameters = _stack_parameters(equation, columns)
        self.columns = columns
        self.equation = equation
        self.parameters: Floats = parameters
        self._compiled = CompiledEquation.get_or_compile(columns, equation)
        self._forward_pass = self._compiled.evaluate(parameters)
        self.total = self._compiled.compute_sum(parameters, self._forward_pass, columns.sample_count)
        self.value = self.total if equation.link == IDENTITY else equation.link.inverse.value(self.total)
        self.inputs = columns.block.inputs
        if columns.scaling.noise.has_input_errors and columns.block.input_sigma is not None:
            nearest = find_nearest_points(columns, equation, parameters)
            self.inputs, self._compiled, self._forward_pass = nearest.inputs, nearest.compiled, nearest.forward_pass
            self._noise_residuals = (nearest.residuals, nearest.slopes)

    @functools.cached_property
    def _noise_residuals(self) -> tuple[Floats, Floats] | None:
        """A nonlinear noise model's residuals, and how fast they fall as the prediction rises. None for the others."""
        noise = self.columns.scaling.noise
        if noise.is_nonlinear:
            return noise.compute_block_residuals(self.columns.block, self.value)
        return None

    @property
    def residuals(self) -> Floats:
        """The unweighted residual of each sample. The block must have no windows."""
        if self._noise_residuals is None:
            return self.columns.block.target - self.value
        return self._noise_residuals[0]

    def compute_weighted_residuals(self) -> Floats:
        """Return the whitened residual of each row."""
        if self._noise_residuals is None:
            return self.columns.target - self.columns.whiten(self.value)
        return self.columns.whiten(self._noise_residuals[0])

    def compute_deviance(self) -> float | None:
        """Return the loss if it is a deviance, or None if it is the sum of the squared weighted residuals."""
        deviances = self.columns.scaling.noise.compute_block_deviances(self.columns.block, self.value)
        if deviances is None:
            return None
        root_weights = self.columns.root_weights
        if root_weights is None:
            return float(deviances.sum())
        return float((deviances * root_weights) @ root_weights)

    def compute_row_losses(self) -> Floats:
        """Return each row's part of the loss."""
        deviances = self.columns.scaling.noise.compute_block_deviances(self.columns.block, self.value)
        if deviances is None:
            return np.square(self.compute_weighted_residuals())
        root_weights = self.columns.root_weights
        return deviances if root_weights is None else deviances * root_weights**2

    @functools.cached_property
    def gain(self) -> Floats | None:
        """How fast each residual falls as the sum of the terms rises, or None if that rate is 1 everywhere."""
        noise_slope = None if self._noise_residuals is None else self._noise_residuals[1]
        if self.equation.link == IDENTITY:
            return noise_slope
        return self.equation.link.compute_derivative(self.total) * (1.0 if noise_slope is None else noise_slope)

    def apply_gain(self, change: Floats) -> Floats:
        """Return how far the residuals fall, to first order, for a change in the sum of the terms."""
        return change if self.gain is None else change * self.gain

    def compute_jacobian(self, constant: bool = False) -> Floats:
        """Return how fast the unweighted residuals fall with each parameter, with a row for each parameter.

        With ``constant``, the first row is that of a constant term even if the equation has none.
        """
        extra_rows = 1 if constant and self.equation.intercept is None else 0
        jacobian = np.empty((extra_rows + len(self.parameters), self.columns.sample_count))
        jacobian[:extra_rows] = 1
        self._compiled.differentiate(self.parameters, self._forward_pass, jacobian[extra_rows:])
        return self.apply_gain(jacobian)

    def compute_cross_products(self, vectors: Floats, stems: Sequence[Term], factors: Sequence[Term]) -> Floats:
        """Return the cross products of some whitened vectors with the candidate terms ``stem * factor``.

        A candidate's column is the one that it would add to the whitened Jacobian. The result has a row for each
        vector, which runs through all factors for each stem in turn. The columns themselves are never formed.
        """
        stem_values = self.columns.stack(stems)
        factor_values = self.columns.stack(factors)
        sample_weights = self.apply_gain(self.columns.whiten_transposed(vectors))
        if len(stems) < len(factors):  # The weights are applied to the smaller of the two arrays.
            return np.array([((stem_values * weights) @ factor_values.T).ravel() for weights in sample_weights])
        return np.array([(stem_values @ (factor_values * weights).T).ravel() for weights in sample_weights])

    def compute_squares(self, stems: Sequence[Term], factors: Sequence[Term]) -> Floats:
        """Return the sum of squares of each candidate's column, in the order of `compute_cross_products`."""
        factor_values = self.columns.stack(factors)
        if self.columns.operator is None:
            stem_values = self.columns.whiten(self.apply_gain(self.columns.stack(stems)))
            return np.ravel(np.square(stem_values) @ np.square(factor_values).T)

        # An operator mixes samples, so each column has to be formed. Without a gain, all equations share the sums.
        squares: dict[Term, Floats] = {}
        if self.gain is None:
            squares = self.columns.operator_squares.setdefault(tuple(factors), {})
        for stem in stems:
            if stem not in squares:
                candidates = self.columns.whiten(factor_values * self.apply_gain(self.columns.evaluate_term(stem)))
                squares[stem] = np.square(candidates).sum(axis=1)
        return np.concatenate([squares[stem] for stem in stems])


def _stack_parameters(equation: Equation, columns: DesignColumns) -> Floats:
    if not (equation.fitted_atoms and equation.per_group):
        return np.array(equation.parameters, dtype=float)
    return np.array(np.broadcast_arrays(*look_up_parameters(equation.parameters, columns.block.inputs)), dtype=float)


def evaluate(equation: Equation, inputs: Floats) -> Linearization:
    """Evaluate an equation in the user's units. Where it is undefined, its value is not finite."""
    with np.errstate(all="ignore"):
        return Linearization(build_columns_at(inputs, ColumnScaling()), equation)
