"""A path through the samples: a cubic on each step of a mesh, held by its values at the nodes of Radau's rule.

A path that has the equations' slope at every node is their solution, to the fifth order and however stiff they are.
"""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from symciper.arrays import Array, Floats

NODES = np.array([(4 - 6**0.5) / 10, (4 + 6**0.5) / 10, 1])
_POWERS = np.arange(3)
RULE = (NODES[:, None] ** (_POWERS + 1) / (_POWERS + 1)) @ np.linalg.inv(
    NODES[:, None] ** _POWERS
)  # integrates to each
AT_START = np.linalg.inv(NODES[:, None] ** _POWERS)[0]  # takes values at the nodes back to the step's start
_CUBIC = np.linalg.inv(np.append(0, NODES)[:, None] ** np.arange(4))


@dataclass(frozen=True, eq=False)
class Track:
    """The samples of all runs, one after another.

    Attributes
    ----------
    t, run, values
        For each sample: the time since its run began, that run, and each state, which is NaN if it was not measured.
    controls
        For each run, its controls as a function of that time.
    """

    t: Floats
    run: Array
    values: Floats
    controls: Sequence[Callable[[Floats], Floats]]

    @functools.cached_property
    def before(self) -> Array:
        """The first sample of each interval between two."""
        return np.flatnonzero(np.diff(self.run) == 0)

    @functools.cached_property
    def firsts(self) -> Array:
        return np.flatnonzero(np.diff(self.run, prepend=-1))

    @functools.cached_property
    def seen(self) -> Array:
        return ~np.isnan(self.values)


@dataclass(frozen=True, eq=False)
class Mesh:
    """Steps in order of time: the interval that each is in, its start and its length."""

    track: Track
    interval: Array
    start: Floats
    length: Floats

    @functools.cached_property
    def firsts(self) -> Array:
        return np.flatnonzero(np.diff(self.interval, prepend=-1))

    @functools.cached_property
    def layers(self) -> list[Array]:
        """The second step of each interval that has one, the third, and so on."""
        rank = np.arange(len(self.interval)) - self.firsts[self.interval]
        return [np.flatnonzero(rank == place) for place in range(1, rank.max() + 1)]

    @functools.cached_property
    def weights(self) -> Floats:
        """The time that each node stands for."""
        return np.outer(self.length, RULE[-1])

    @functools.cached_property
    def controls(self) -> Floats:
        """A row for each control, at the start and the nodes of each step."""
        times, run = self.start[:, None] + np.outer(self.length, [0, *NODES]), self.track.run[self.track.before]
        parts = np.split(times, np.flatnonzero(np.diff(run[self.interval])) + 1)
        pairs = zip(np.unique(run).tolist(), parts, strict=True)
        return np.concatenate([self.track.controls[index](part) for index, part in pairs], axis=1)

    def summed(self, values: Floats) -> Floats:
        """Add up what belongs to steps, by interval."""
        return np.asarray(np.add.reduceat(values, self.firsts)) if self.layers else values


@dataclass(frozen=True, eq=False)
class Path:
    """The states at each sample, and at each node of each step."""

    mesh: Mesh
    samples: Floats
    nodes: Floats

    @classmethod
    def through(cls, track: Track, samples: Floats) -> "Path":
        """Join some states by straight lines."""
        before = track.before
        lengths = np.maximum(track.t[before + 1] - track.t[before], 1e-13 * track.t.max())
        nodes = samples[before, None] + NODES[:, None] * (samples[before + 1] - samples[before])[:, None]
        return cls(Mesh(track, np.arange(len(before)), track.t[before], lengths), samples, nodes)

    @functools.cached_property
    def points(self) -> Floats:
        """The states at the start and the nodes of each step."""
        starts = np.roll(self.nodes[:, -1], 1, axis=0)
        starts[self.mesh.firsts] = self.samples[self.mesh.track.before]
        return np.concatenate([starts[:, None], self.nodes], axis=1)

    @functools.cached_property
    def inputs(self) -> Floats:
        """A row for each state and then each control, at those points."""
        return np.concatenate([np.moveaxis(self.points, 2, 0), self.mesh.controls])

    def moved(self, samples: Floats, nodes: Floats, share: float) -> "Path":
        return replace(self, samples=self.samples + share * samples, nodes=self.nodes + share * nodes)

    def split(self, counts: Array) -> "Path":
        """Return the same path with each step in so many equal parts."""
        mesh, old = self.mesh, np.repeat(np.arange(len(counts)), counts)
        rank, parts = np.arange(len(old)) - (np.cumsum(counts) - counts)[old], counts[old]
        shares = (rank[:, None] + NODES) / parts[:, None]
        nodes = shares[..., None] ** np.arange(4) @ _CUBIC @ self.points[old]
        length = mesh.length[old] / parts
        return Path(Mesh(mesh.track, mesh.interval[old], mesh.start[old] + rank * length, length), self.samples, nodes)
