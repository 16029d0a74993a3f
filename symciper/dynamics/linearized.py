"""Equations near a path, as a linear chain from each sample to the next.

The *miss* of an interval is how far its last sample is from where the equations carry its first. It is made of the
noise in both, and of whatever the equations leave out. No solver ever runs ahead, so a trial cannot blow up.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from symciper.arrays import Array, Floats
from symciper.dynamics.mesh import AT_START, NODES, RULE, Path

NUDGE = 1e-7  # of a value, for slopes

# In units of each node's weight: the time from the point before it to the node, and to where its weight begins.
_STRETCHES = np.diff(NODES, prepend=0) / RULE[-1]
_LEADS = (np.cumsum(RULE[-1]) - RULE[-1] - np.append(0, NODES[:-1])) / RULE[-1]


class Jumps(NamedTuple):
    """The steps that rates take within some short stretches of time, with a column for each stretch.

    Attributes
    ----------
    sizes, delays
        By how much each rate jumps, and that times the share of the stretch that passes first.
    slopes
        For each number, the derivative of the mean rates that comes from moving the steps.
    """

    sizes: Floats
    delays: Floats
    slopes: Floats


class Field(NamedTuple):
    """Right-hand sides, as functions of a row for each input and of some numbers.

    Attributes
    ----------
    rates, slopes
        A row for each state, and such rows for each number.
    starts
        If the runs' first samples are no measurements: their values for some numbers, and the derivatives by those.
    jumps
        If numbers move steps in the rates: the `Jumps` between the inputs at the two ends of some stretches of time.
    """

    rates: Callable[[Floats, Floats], Floats]
    slopes: Callable[[Floats, Floats], Floats]
    starts: Callable[[Floats], tuple[Floats, Floats]] | None = None
    jumps: Callable[[Floats, Floats, Floats], Jumps] | None = None


class LinearizedODE:
    """A field with some numbers, near a path. Where it is undefined, making one raises an ArithmeticError.

    Attributes
    ----------
    rates, forcing
        At each node: the field, and what would have to be added to it to give the path.
    errors
        How far each sample is from the path, or 0 if it was not measured.
    transfers, misses, by_numbers
        For each interval: how its end follows its start, its miss, and how much of that each number explains.
    effects
        For each step, how its interval's end follows what is added to each rate at each node.
    """

    def __init__(self, field: Field, numbers: Floats, path: Path, sizes: Floats) -> None:
        self.field, self.numbers, self.path, mesh = field, numbers, path, path.mesh
        (steps, _, count), track, h = path.nodes.shape, mesh.track, mesh.length[:, None, None]
        self.inputs = inputs = path.inputs[..., 1:].reshape(len(path.inputs), -1)
        nudges = NUDGE * (np.abs(inputs[:count]) + 1e-3 * sizes[:, None])
        nudged = np.repeat(inputs[:, None], count + 1, axis=1)
        nudged[range(count), range(1, count + 1)] += nudges
        rates = field.rates(nudged.reshape(len(inputs), -1), numbers).reshape(count, count + 1, steps, 3)
        if not np.abs(rates[:, 0]).max() < 1e100:
            raise ArithmeticError
        self.rates = np.moveaxis(rates[:, 0], 0, 2)
        by_numbers = field.slopes(inputs, numbers)
        if field.jumps:
            # The rule acts as if a rate jumped where one node's weight ends. The next node makes up the difference.
            jumps = field.jumps(path.inputs[..., :-1].reshape(len(inputs), -1), inputs, numbers)
            stretches, leads = np.tile(_STRETCHES, steps), np.tile(_LEADS, steps)
            corrections = jumps.sizes * leads - jumps.delays * stretches
            self.rates = self.rates + np.nan_to_num(corrections, posinf=0, neginf=0).T.reshape(self.rates.shape)
            by_numbers = by_numbers + jumps.slopes * stretches
        slopes = np.nan_to_num((rates[:, 1:] - rates[:, :1]) / nudges.reshape(count, steps, 3), posinf=0, neginf=0)
        self._slopes = slopes.transpose(2, 0, 3, 1)
        self.forcing = np.linalg.inv(RULE) @ (path.nodes - path.points[:, :1]) / h - self.rates
        bent = h * (RULE[:, None, :, None] * self._slopes[:, None]).reshape(steps, 3 * count, -1)
        try:
            inverse = np.linalg.inv(np.eye(3 * count) - bent)
        except np.linalg.LinAlgError:
            raise ArithmeticError from None
        self._carry = inverse.reshape(steps, -1, 3, count).sum(axis=2)
        self._push = h * (inverse @ np.kron(RULE, np.eye(count)))
        after = np.tile(np.eye(count), (steps, 1, 1))
        for layer in reversed(mesh.layers):
            after[layer - 1] = after[layer] @ self._carry[layer, -count:]
        self.effects = after @ self._push[:, -count:]
        self.transfers = after[mesh.firsts] @ self._carry[mesh.firsts, -count:]
        self._by_numbers = np.nan_to_num(by_numbers, posinf=0, neginf=0).T.reshape(steps, 3 * count, -1)
        self.by_numbers = mesh.summed(self.effects @ self._by_numbers)
        self.errors, self._by_starts = np.nan_to_num(track.values - path.samples), None
        if field.starts:
            starts, self._by_starts = field.starts(numbers)
            self.errors[track.firsts], opening = (
                starts - path.samples[track.firsts],
                np.isin(track.before, track.firsts),
            )
            self.by_numbers[opening] += self.transfers[opening] @ self._by_starts
        self.misses = self.errors[track.before + 1] - _applied(self.transfers, self.errors[track.before])
        self.misses += self.carried(self.forcing)

    def carried(self, forcing: Floats) -> Floats:
        """Return how far some forcing at the nodes moves the end of each interval."""
        return self.path.mesh.summed(_applied(self.effects, forcing.reshape(len(forcing), -1)))

    @functools.cached_property
    def drifts(self) -> Floats:
        """For each state, the covariance of each miss if white noise of strength 1 were added to its rate."""
        mesh, count = self.path.mesh, self.rates.shape[2]
        own = (self.effects.reshape(-1, count, 3, count) / np.sqrt(mesh.weights)[:, None, :, None]).transpose(
            0, 3, 1, 2
        )
        return np.moveaxis(mesh.summed(own @ own.swapaxes(2, 3)), 1, 0)

    def pulled(self, pulls: Floats) -> Floats:
        """Take what is said of the misses, in columns, back to the samples."""
        track = self.path.mesh.track
        back = np.zeros((len(track.t), *pulls.shape[1:]))
        back[track.before + 1] += pulls
        back[track.before] -= self.transfers.swapaxes(1, 2) @ pulls
        return back

    def pushed(self, pulls: Floats, drift: Floats) -> Floats:
        """Return the likeliest forcing at each node, given the pull on each miss and each state's strength."""
        mesh = self.path.mesh
        back = _applied(self.effects.swapaxes(1, 2), pulls[mesh.interval]).reshape(self.rates.shape)
        return np.asarray(back * drift / mesh.weights[..., None])

    def step(self, change: Floats, noise: Floats, forcing: Floats) -> tuple[Floats, Floats]:
        """Return how the path's samples and nodes move, for a change in the numbers and this noise and forcing."""
        mesh, count = self.path.mesh, self.rates.shape[2]
        samples = self.errors - noise
        if self._by_starts is not None:
            samples[mesh.track.firsts] += self._by_starts @ change
        added = (forcing - self.forcing).reshape(len(forcing), -1) + self._by_numbers @ change
        nodes = _applied(self._push, added)
        nodes[mesh.firsts] += _applied(self._carry[mesh.firsts], samples[mesh.track.before])
        for layer in mesh.layers:
            nodes[layer] += _applied(self._carry[layer], nodes[layer - 1, -count:])
        nodes[np.append(mesh.firsts[1:], len(nodes)) - 1, -count:] = samples[mesh.track.before + 1]
        return samples, nodes.reshape(forcing.shape)

    def splits(self, tolerances: Floats) -> Array:
        """Return into how many parts each step should go, by an estimate that spares stiff decay."""
        h, count = self.path.mesh.length[:, None], len(tolerances)
        gaps = 0.27 * h * (self.field.rates(self.path.inputs[..., 0], self.numbers).T - AT_START @ self.rates)
        damping = np.linalg.pinv(np.eye(count) - 0.27 * h[..., None] * self._slopes[:, :, 0])
        excess = (np.abs(_applied(damping, np.nan_to_num(gaps))) / tolerances).max(axis=1)
        return np.asarray(np.ceil(np.nan_to_num(excess).clip(1e-9, 256) ** 0.25).astype(int))


class Whitener:
    """Makes a chain's misses independent, given the variance of each sample and each state's drift."""

    def __init__(self, chain: LinearizedODE, variances: Floats, drift: Floats) -> None:
        from scipy.linalg import lapack

        before, (intervals, count) = chain.path.mesh.track.before, chain.misses.shape
        carried, own = chain.transfers * variances[before, None], np.arange(count)
        blocks = np.zeros((intervals, 3 * count, count))
        blocks[:, :count] = carried @ chain.transfers.swapaxes(1, 2) + np.tensordot(drift, chain.drifts, 1)
        blocks[:, own, own] = (blocks[:, own, own] + variances[before + 1]) * (1 + 1e-14)
        blocks[:-1, count : 2 * count] = -carried[1:] * (np.diff(before) == 1)[:, None, None]
        bands = blocks[:, own[:, None] + np.arange(2 * count), own[:, None]].reshape(-1, 2 * count).T
        self._factor, failed = lapack.dpbtrf(bands, lower=1)
        if failed or not np.isfinite(self._factor[0]).all():
            raise ArithmeticError
        self.log_size = float(np.log(self._factor[0]).sum())

    def __call__(self, columns: Floats, transposed: bool = False) -> Any:
        from scipy.linalg import lapack

        flat = columns.reshape(self._factor.shape[1], -1)
        return lapack.dtbtrs(self._factor, flat, "L", "NT"[transposed])[0] if flat.size else flat


def _applied(matrices: Floats, vectors: Floats) -> Floats:
    return np.asarray(np.einsum("sij,sj->si", matrices, vectors))
