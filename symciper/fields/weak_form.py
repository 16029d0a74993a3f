"""The weak form: each candidate is integrated against each test function, which gives one cell of a table.

The table comes with *replicas* of its own noise. A replica is the same integral with the test function multiplied by a
*carrier*, a wave in time that is faster than anything in the fields. The fields then cancel. Noise that is independent
from one time to the next does not, and comes out with the same size and the same correlations as in the table.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from symciper.algebra.terms import Term, list_columns
from symciper.arrays import Array, Floats
from symciper.errors import InputError
from symciper.fields.basis import Basis, build_bases
from symciper.fields.grid import Grid
from symciper.fields.library import Candidate, Variable, Variables, is_monomial
from symciper.fields.settings import FIELD_SETTINGS
from symciper.fields.spectrum import analyse_fields
from symciper.fitting.columns import ColumnScaling, build_columns_at

MIN_BATCH_TIMES = 32  # are summed at once, so that the matrix products are quick
HIGH_PASS_RADIUS = 2
MAX_DIRECT_STENCIL = 64  # points; a longer one is applied more quickly by Fourier transforms
ROUND_OFF = 1e-12  # a field that varies by a smaller share of its size is constant


class WeakForm(NamedTuple):
    """The integrals of some candidates, in the user's units.

    Attributes
    ----------
    values : ndarray of shape (candidates, rows)
        A row is a test function.
    replicas : ndarray of shape (candidates, replicas, rows)
        Other draws of the noise in those values.
    independent_replicas
        How many independent draws they are worth.
    bases
        The test functions of each axis. The rows are their products, with the last axis changing fastest.
    noise
        The standard deviation of each field's noise.
    """

    values: Floats
    replicas: Floats
    independent_replicas: float
    bases: list[Basis]
    noise: dict[str, float]

    @property
    def mode_counts(self) -> list[int]:
        """The number of test functions along each axis."""
        return [len(basis.weights[0]) for basis in self.bases]


def integrate(grid: Grid, variables: Variables, candidates: Sequence[Candidate]) -> WeakForm:
    """Integrate the candidates in one pass over the fields, a batch of consecutive times after another."""
    shape = [axis.size for axis in grid.axes]
    noise_variances, bands = analyse_fields(grid.fields)
    bases = build_bases(shape, bands)
    integrator = _TimeIntegrator(bases, [candidate.outer[0] for candidate in candidates])

    slab_length = max(FIELD_SETTINGS.slab_values // math.prod(shape[1:]), 1)
    batch_length = slab_length * math.ceil(MIN_BATCH_TIMES / slab_length)
    for batch_start in range(0, shape[0], batch_length):
        parts = []
        for start in range(batch_start, min(batch_start + batch_length, shape[0]), slab_length):
            slab = _Slab(grid, variables, bases, noise_variances, slice(start, start + slab_length))
            parts.append(slab.integrate_in_space(candidates))
        integrator.add(batch_start, np.concatenate(parts, axis=1))

    totals = integrator.finish()
    constant_axes = {name: _find_constant_axes(field) for name, field in grid.fields.items()}
    for index, candidate in enumerate(candidates):
        if _vanishes(candidate, variables, constant_axes):
            totals[index] = 0  # or its round-off would be scaled up, and taken for a signal
        # Dividing by the root of the number of points makes the norm of a column its root mean square on the grid.
        totals[index] /= _compute_step_product(grid, candidate.outer) * math.sqrt(math.prod(shape))
    return WeakForm(
        values=totals[:, 0],
        replicas=totals[:, 1:],
        independent_replicas=integrator.independent_replicas,
        bases=bases,
        noise={name: math.sqrt(variance) for name, variance in noise_variances.items()},
    )


def _find_constant_axes(field: Array) -> list[int]:
    """Return the axes along which a field does not change."""
    axes = []
    for axis in range(field.ndim):
        low, high = field.min(axis).astype(float), field.max(axis).astype(float)
        if (high - low).max() <= ROUND_OFF * np.abs(high).max():
            axes.append(axis)
    return axes


def _vanishes(candidate: Candidate, variables: Variables, constant_axes: dict[str, list[int]]) -> bool:
    """Return whether a candidate takes a derivative of something along an axis on which that is constant."""
    if not is_monomial(candidate.integrand):
        return False
    factors = variables.list_factors(candidate.integrand)
    if any(orders[axis] for field, orders in factors for axis in constant_axes[field]):
        return True
    outer_axes = np.flatnonzero(candidate.outer)
    return any(all(axis in constant_axes[field] for field, _ in factors) for axis in outer_axes)


class _TimeIntegrator:
    """Sums the integrals in space over time, against the test functions themselves and under each carrier.

    Attributes
    ----------
    independent_replicas
        About how many times the test functions' frequencies fit into the range of the carriers.
    """

    def __init__(self, bases: Sequence[Basis], orders: Sequence[int]) -> None:
        settings = FIELD_SETTINGS
        self._weights = bases[0].weights
        self._orders = np.array(orders)
        mode_count, size = self._weights[0].shape
        lowest = min(bases[0].top_frequency + settings.carrier_gap, settings.max_lowest_carrier)
        self._frequencies = np.pi * np.linspace(lowest, 1, settings.carriers, endpoint=False)
        self.independent_replicas = min(1 + (1 - lowest) * size / mode_count, 2 * settings.carriers)

        copy_count = 1 + 2 * settings.carriers
        space_rows = math.prod(len(basis.weights[0]) for basis in bases[1:])
        self._totals = np.zeros((len(orders), copy_count, mode_count, space_rows))
        self._squares = np.zeros((len(self._weights), copy_count, mode_count))  # of the weights that were used

    def add(self, start: int, series: Floats) -> None:
        """Add the integrals at some consecutive times, which have the shape (candidates, times, rows of space)."""
        for order, weights in enumerate(self._weights):
            modulated = self._modulate(weights, start, start + series.shape[1])
            self._squares[order] += np.einsum("ijk,ijk->ij", modulated, modulated)
            matrix = modulated.reshape(-1, series.shape[1])
            for index in np.flatnonzero(self._orders == order):
                self._totals[index] += (matrix @ series[index]).reshape(self._totals.shape[1:])

    def finish(self) -> Floats:
        """Return an array of shape (candidates, 1 + replicas, rows), in which all copies have noise of one size."""
        gains = np.sqrt(self._squares / self._squares[:, :1])
        self._totals /= gains[self._orders, :, :, None]
        return self._totals.reshape(*self._totals.shape[:2], -1)

    def _modulate(self, weights: Floats, start: int, stop: int) -> Floats:
        """Return the weights of some times, and then the same under a cosine and a sine of each frequency.

        The ends of a test function would let some of the fields through. A fourth difference removes that.
        """
        times = np.arange(start - HIGH_PASS_RADIUS, stop + HIGH_PASS_RADIUS)
        is_inside = (times >= HIGH_PASS_RADIUS) & (times < weights.shape[1] - HIGH_PASS_RADIUS)
        phases = np.outer(self._frequencies, times)
        carriers = np.vstack([np.cos(phases), np.sin(phases)]) * is_inside
        modulated = carriers[:, None] * weights.take(times, axis=1, mode="clip")
        return np.concatenate([weights[None, :, start:stop], np.diff(modulated, 2 * HIGH_PASS_RADIUS)])


def _compute_step_product(grid: Grid, orders: Sequence[int]) -> float:
    """Return what a derivative per step is divided by, to be in the user's units."""
    return math.prod(axis.step**order for axis, order in zip(grid.axes, orders, strict=True))


class _Slab:
    """The fields at some consecutive times, with a cache of the factors that many terms share."""

    def __init__(
        self, grid: Grid, variables: Variables, bases: list[Basis], noise_variances: dict[str, float], times: slice
    ) -> None:
        self.grid = grid
        self.variables = variables
        self.bases = bases
        self.noise_variances = noise_variances
        self.fields = {name: np.ascontiguousarray(field[times], dtype=float) for name, field in grid.fields.items()}
        self.shape = next(iter(self.fields.values())).shape
        self._products: dict[tuple[Variable, ...], Floats] = {(): np.ones(self.shape)}
        self._derivatives: dict[Variable, Floats] = {}

    def integrate_in_space(self, candidates: Sequence[Candidate]) -> Floats:
        """Return an array of shape (candidates, times, test functions of space)."""
        indices_by_integrand: dict[Term, list[int]] = {}
        for index, candidate in enumerate(candidates):
            indices_by_integrand.setdefault(candidate.integrand, []).append(index)

        integrals = {}
        for integrand, indices in indices_by_integrand.items():
            # The axes are summed from the last to the first, and candidates share the sums that they have in common.
            partial_sums: dict[tuple[int, ...], Floats] = {(): self._evaluate(integrand)}
            for index in indices:
                outer = candidates[index].outer
                for axis in range(len(outer) - 1, 0, -1):
                    if outer[axis:] not in partial_sums:
                        weights = self.bases[axis].weights[outer[axis]]
                        partial_sums[outer[axis:]] = _sum_along(
                            partial_sums[outer[axis + 1 :]], weights, self.shape[:axis]
                        )
                integrals[index] = partial_sums[outer[1:]].reshape(self.shape[0], -1)
        return np.array([integrals[index] for index in range(len(candidates))])

    def _evaluate(self, term: Term) -> Floats:
        if is_monomial(term):
            return self._multiply(tuple(self.variables.list_factors(term)))
        points = np.zeros((max(list_columns([term])) + 1, math.prod(self.shape)))
        for column in list_columns([term]):
            points[column] = self._differentiate(self.variables.items[column]).ravel()
        with np.errstate(all="ignore"):
            values = build_columns_at(points, ColumnScaling()).evaluate_term(term)
        if not np.isfinite(values).all():
            name = self.variables.notation.format_term(term)
            raise InputError(f"require: {name} is undefined at some points of the grid. Leave it out.")
        return values.reshape(self.shape)

    def _multiply(self, factors: tuple[Variable, ...]) -> Floats:
        """Return the Wick product of some variables, whose mean under normal noise is the product without noise.

        The mean of a noisy u^3 is u^3 + 3σ²u, so the Hermite polynomial u^3 - 3σ²u takes its place. In general,
        :P·a: = :P:·a - Σ cov(a, b)·:P/b:, where b runs over the factors of P.
        """
        if not factors:
            return self._products[()]
        others, last = factors[:-1], factors[-1]
        product = self._get_product(others) * self._differentiate(last)
        for other in dict.fromkeys(others):
            if other.field == last.field:
                position = others.index(other)
                remaining = others[:position] + others[position + 1 :]
                product -= others.count(other) * self._compute_covariance(other, last) * self._get_product(remaining)
        return product

    def _get_product(self, factors: tuple[Variable, ...]) -> Floats:
        if factors not in self._products:
            self._products[factors] = self._multiply(factors)
        return self._products[factors]

    def _compute_covariance(self, first: Variable, second: Variable) -> float:
        """Return the covariance of the noise in two derivatives of one field, at one point."""
        covariance = self.noise_variances[first.field]
        for basis, first_order, second_order in zip(self.bases, first.orders, second.orders, strict=True):
            covariance *= float(basis.filters[first_order] @ basis.filters[second_order])
        return (
            covariance
            / _compute_step_product(self.grid, first.orders)
            / _compute_step_product(self.grid, second.orders)
        )

    def _differentiate(self, variable: Variable) -> Floats:
        """Return a field's derivative in space. It is wrong near the edges, where the test functions are 0."""
        if variable not in self._derivatives:
            values = self.fields[variable.field]
            for axis, order in enumerate(variable.orders):
                if order:
                    stencil = self.bases[axis].filters[order] / self.grid.axes[axis].step ** order
                    values = _apply_stencil(values, stencil, axis)
            self._derivatives[variable] = values
        return self._derivatives[variable]


def _apply_stencil(values: Floats, stencil: Floats, axis: int) -> Floats:
    from scipy.ndimage import correlate1d
    from scipy.signal import fftconvolve

    if len(stencil) <= MAX_DIRECT_STENCIL:
        return np.asarray(correlate1d(values, stencil, axis=axis))
    kernel = np.expand_dims(stencil[::-1], [other for other in range(values.ndim) if other != axis])
    return np.asarray(fftconvolve(values, kernel, mode="same", axes=axis))


def _sum_along(values: Floats, weights: Floats, leading_shape: tuple[int, ...]) -> Floats:
    """Apply a matrix along the axis that follows some leading ones."""
    stacked = values.reshape(math.prod(leading_shape), weights.shape[1], -1)
    if stacked.shape[2] == 1:
        return stacked[:, :, 0] @ weights.T  # one large product is quicker than many small ones
    return weights @ stacked
