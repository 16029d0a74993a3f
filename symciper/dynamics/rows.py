"""A system fitted to its samples, and the table in which one of its equations is searched for again.

Near the fitted path, a term changes the whitened misses linearly. So each equation is again an ordinary regression, but
one that is exact between the samples, and in which every state's samples have a say.
"""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from symciper.algebra.equation import Equation
from symciper.arrays import Array, Floats
from symciper.dynamics.linearized import Field, LinearizedODE
from symciper.dynamics.mesh import Path, Track
from symciper.dynamics.record import Run, Variables
from symciper.dynamics.settings import DYNAMICS_SETTINGS
from symciper.dynamics.variances import NoiseVariances, WhitenedResiduals
from symciper.dynamics.whitening import Rows, levelled
from symciper.fitting.columns import ColumnScaling, columns_at
from symciper.fitting.linearization import Linearization
from symciper.fitting.screen import orthonormal

LEAST_ERROR = 1e-6  # of a state's change from one sample to the next
PATTERN = 15.0  # variances by which a misfit must exceed that of noise
LINEAR = 0.01  # of the present errors: what is left of them near a poor path cannot be trusted


def field_of(equations: Sequence[Equation], order: int) -> tuple[Field, Floats]:
    """Return the field of some equations, and their numbers in a row."""
    count, cuts = len(equations), np.cumsum([0, *(len(equation.parameters) for equation in equations)])

    def tangents(inputs: Floats, numbers: Floats) -> list[Linearization]:
        columns = columns_at(inputs, ColumnScaling())
        return [Linearization(columns, *pair) for pair in zip(equations, np.split(numbers, cuts[1:-1]), strict=True)]

    def rates(inputs: Floats, numbers: Floats) -> Floats:
        return np.array(
            [*inputs[count : count * order], *(linearization.value for linearization in tangents(inputs, numbers))]
        )

    def slopes(inputs: Floats, numbers: Floats) -> Floats:
        found = np.zeros((len(numbers), count * order, inputs.shape[1]))
        for state, linearization in enumerate(tangents(inputs, numbers)):
            found[cuts[state] : cuts[state + 1], state - count] = linearization.jacobian()
        return found

    return Field(rates, slopes), np.array([number for equation in equations for number in equation.parameters])


def first_guess(parts: Sequence[Run], variables: Variables, equations: Sequence[Equation]) -> WhitenedResiduals:
    """Set out along the samples, with all their roughness put down to both noise and drift."""
    count, timed = len(variables.states), [part.from_zero for part in parts]
    measured = np.hstack([part.values[:count] for part in parts]).T
    rates = [np.vstack([np.gradient(p.values[:count].T, p.t, axis=0) for p in timed])] * (variables.order - 1)
    samples, values = np.hstack([measured, *rates]), np.hstack([measured, *(np.nan * own for own in rates)])
    run = np.repeat(range(len(parts)), [len(part.t) for part in parts])
    track = Track(np.concatenate([part.t for part in timed]), run, values, [_controls(p, count) for p in timed])
    sizes = np.where(samples.std(axis=0) > 0, samples.std(axis=0), np.abs(samples).max(axis=0))
    sizes[sizes == 0] = 1
    steps = (samples[track.before + 1] - samples[track.before]) / sizes
    # Controls are only interpolated, and a state's own digits end somewhere.
    least = (LEAST_ERROR * (10 if variables.controls else 1)) ** 2 * max(np.square(steps).mean(), 1e-4)
    least = max(least, (1e-14 * np.abs(samples / sizes).max()) ** 2)
    rough = np.square(np.diff(steps, axis=0)).mean(axis=0) / 6 + least if len(steps) > 1 else np.ones(len(sizes))
    drifting = np.arange(len(sizes)) >= len(sizes) - count
    interval = float(np.mean(track.t[track.before + 1] - track.t[track.before]))
    scatter = NoiseVariances(
        sizes, interval, rough, np.where(drifting, rough, least), np.ones(samples.shape), least, drifting
    )
    return WhitenedResiduals(
        LinearizedODE(*field_of(equations, variables.order), Path.through(track, samples), sizes), scatter
    )


def with_equations(here: WhitenedResiduals, equations: Sequence[Equation]) -> WhitenedResiduals:
    """Put other equations on the same path."""
    field, numbers = field_of(equations, len(here.scatter.sizes) // len(equations))
    return WhitenedResiduals(LinearizedODE(field, numbers, here.chain.path, here.scatter.sizes), here.scatter)


def rows_of(here: WhitenedResiduals, equations: Sequence[Equation], state: int) -> Rows:
    """Return the regression for one state. The other equations' numbers are free to follow."""
    from scipy.sparse import csr_array

    chain, scatter, mesh = here.chain, here.scatter, here.chain.path.mesh
    count, own = len(scatter.sizes), state - len(equations)
    # What the other equations leave out would hide this one's last digits, so it is taken as known.
    poor, forcing = (
        (scatter.drift > 4 * scatter.least) & (np.arange(count) != own % count),
        here.explained(here.misses)[1],
    )
    misses = here.misses - here.whiten(chain.carried(forcing * poor))[:, 0]
    share = min(float(misses @ misses) / here.misfit, 1) if poor.any() else 1
    independent = max(round(share * here.rows), len(mesh.firsts))
    entries = chain.effects.reshape(-1, count, 3, count)[..., own]
    steps, states, nodes = np.indices(entries.shape).reshape(3, -1)
    average = csr_array((entries.ravel(), (mesh.interval[steps] * count + states, 3 * steps + nodes)))
    owners = np.repeat(range(len(equations)), [len(equation.parameters) for equation in equations])
    others, back = orthonormal(here.by_numbers[:, owners != state].T), average.T.tocsr()

    def apart(rows: Floats) -> Any:
        return rows - others @ (others.T @ rows)

    operator, level, unit = levelled(
        average.shape,
        lambda nodes: apart(here.whiten(average @ nodes)),
        lambda rows: back @ here.whiten(apart(rows), True),
    )
    rates = chain.rates[..., own]
    least = np.full(count, scatter.least)
    drift = np.where(poor, scatter.drift, least)
    exact = WhitenedResiduals(
        chain, replace(scatter, noise=least, drift=drift, profile=np.ones_like(scatter.profile)), here.vague
    )
    floor = max(math.exp((exact.whiten.log_size - here.whiten.log_size) / independent), LINEAR)
    forced = rates + forcing[..., own]
    return Rows(
        chain.inputs,
        operator,
        operator @ rates.ravel() + level(apart(misses[:, None]))[:, 0],
        unit * min(floor, 1),
        np.vstack([chain.inputs, forced.ravel()])[:, _spread_out(here)],
        independent - others.shape[1] * (not poor.any()),
        unit**2 * (min(here.noise_share, share) * here.misfit + PATTERN),
    )


def _spread_out(here: WhitenedResiduals) -> Array:
    """Return middle nodes that are spread evenly along the path. In time, most would be where it has come to rest."""
    points = here.chain.path.inputs
    moves = (points[..., -1] - points[..., 0]) / (np.ptp(points, axis=(1, 2))[:, None] + 1e-300)
    passed = np.cumsum(np.linalg.norm(moves, axis=0) + 0.5 / moves.shape[1])
    chosen = np.searchsorted(
        passed, np.linspace(0, passed[-1], min(len(passed), DYNAMICS_SETTINGS.stand_in_points), False)
    )
    return np.asarray(3 * chosen + 1)


def _controls(part: Run, states: int) -> Callable[[Floats], Floats]:
    from scipy.interpolate import make_interp_spline

    if len(part.values) == states:
        return functools.partial(np.multiply.outer, np.empty(0))
    spline: Callable[[Floats], Floats] = make_interp_spline(
        part.t, part.values[states:], min(5, len(part.t) - 1), axis=1
    )
    return spline
