"""Trajectories for collocation by the three-stage Radau IIA rule.

A mesh divides each interval between two samples into one or more steps. On each step, a trajectory is the cubic through
its values at the step's start and at three nodes, the last of which is the step's end. A trajectory whose slope equals
the right-hand side at every node solves the ODE to fifth order, however stiff the ODE is.
"""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from symciper.arrays import Array, Floats

# The positions of the nodes, as fractions of a step.
RADAU_NODES = np.array([(4 - 6**0.5) / 10, (4 + 6**0.5) / 10, 1])
_POWERS = np.arange(3)
# These two take values to the coefficients of the polynomial through them: at the nodes, and at the start and nodes.
_TO_QUADRATIC = np.linalg.inv(RADAU_NODES[:, None] ** _POWERS)
_TO_CUBIC = np.linalg.inv(np.append(0, RADAU_NODES)[:, None] ** np.arange(4))
# The Butcher matrix. Row i integrates values at the nodes from the start of a unit step to node i.
RADAU_MATRIX = (RADAU_NODES[:, None] ** (_POWERS + 1) / (_POWERS + 1)) @ _TO_QUADRATIC
RADAU_WEIGHTS = RADAU_MATRIX[-1]
# The weights that extrapolate values at the nodes back to the step's start.
EXTRAPOLATE_TO_START = _TO_QUADRATIC[0]


@dataclass(frozen=True, eq=False)
class Samples:
    """The samples of all runs, one run after another.

    Attributes
    ----------
    t : ndarray of shape (samples,)
        The time since the sample's run began.
    run : ndarray of shape (samples,)
        The index of that run.
    values : ndarray of shape (samples, states)
        The measurements, with NaN where there is none.
    controls
        For each run, a function from times to a row for each control.
    """

    t: Floats
    run: Array
    values: Floats
    controls: Sequence[Callable[[Floats], Floats]]

    @functools.cached_property
    def interval_starts(self) -> Array:
        """The index of the sample at which each interval starts. The next sample ends that interval."""
        return np.flatnonzero(np.diff(self.run) == 0)

    @functools.cached_property
    def run_starts(self) -> Array:
        """The index of each run's first sample."""
        return np.flatnonzero(np.diff(self.run, prepend=-1))

    @functools.cached_property
    def is_observed(self) -> Array:
        """For each sample and state, whether there is a measurement."""
        return ~np.isnan(self.values)

    @functools.cached_property
    def is_measured_state(self) -> Array:
        """For each state, whether any sample has a measurement of it."""
        return np.asarray(self.is_observed.any(axis=0))

    @property
    def interval_lengths(self) -> Floats:
        return np.asarray(self.t[self.interval_starts + 1] - self.t[self.interval_starts])


@dataclass(frozen=True, eq=False)
class Mesh:
    """The steps of the collocation, in order of time.

    Attributes
    ----------
    interval, start, length : ndarray of shape (steps,)
        The index of the interval that a step lies in, the time at which the step starts, and its duration.
    """

    samples: Samples
    interval: Array
    start: Floats
    length: Floats

    @functools.cached_property
    def first_steps(self) -> Array:
        """The index of each interval's first step."""
        return np.flatnonzero(np.diff(self.interval, prepend=-1))

    @functools.cached_property
    def later_steps(self) -> list[Array]:
        """The indices of all second steps of intervals, then those of all third steps, and so on.

        A loop over this list advances through all intervals at once.
        """
        ranks = np.arange(len(self.interval)) - self.first_steps[self.interval]
        return [np.flatnonzero(ranks == rank) for rank in range(1, ranks.max() + 1)]

    @functools.cached_property
    def weights(self) -> Floats:
        """The quadrature weight of each node, in units of time, with shape (steps, 3)."""
        return np.outer(self.length, RADAU_WEIGHTS)

    @functools.cached_property
    def controls(self) -> Floats:
        """The controls at the start and the nodes of each step, with shape (controls, steps, 4)."""
        times = self.start[:, None] + np.outer(self.length, [0, *RADAU_NODES])
        run_of_interval = self.samples.run[self.samples.interval_starts]
        run_boundaries = np.flatnonzero(np.diff(run_of_interval[self.interval])) + 1
        runs = np.unique(run_of_interval).tolist()
        values = [
            self.samples.controls[run](run_times)
            for run, run_times in zip(runs, np.split(times, run_boundaries), strict=True)
        ]
        return np.concatenate(values, axis=1)

    def sum_by_interval(self, values: Floats) -> Floats:
        """Reduce an array with an entry for each step to one with an entry for each interval."""
        if not self.later_steps:
            return values
        return np.asarray(np.add.reduceat(values, self.first_steps))


@dataclass(frozen=True, eq=False)
class Trajectory:
    """An estimate of the states over time, as a cubic on each step of a mesh.

    Attributes
    ----------
    at_samples : ndarray of shape (samples, states)
        The states at the times of the samples.
    at_nodes : ndarray of shape (steps, 3, states)
        The states at the nodes.
    """

    mesh: Mesh
    at_samples: Floats
    at_nodes: Floats

    @classmethod
    def interpolate(cls, samples: Samples, states: Floats) -> "Trajectory":
        """Join the states at the sample times by straight lines, with one step for each interval."""
        starts = samples.interval_starts
        # Times may be repeated, but a step needs a positive length.
        lengths = np.maximum(samples.interval_lengths, 1e-13 * samples.t.max())
        mesh = Mesh(samples, interval=np.arange(len(starts)), start=samples.t[starts], length=lengths)
        changes = states[starts + 1] - states[starts]
        at_nodes = states[starts, None] + RADAU_NODES[:, None] * changes[:, None]
        return cls(mesh, states, at_nodes)

    @functools.cached_property
    def points(self) -> Floats:
        """The states at the start and the nodes of each step, with shape (steps, 4, states)."""
        at_starts = np.roll(self.at_nodes[:, -1], 1, axis=0)
        at_starts[self.mesh.first_steps] = self.at_samples[self.mesh.samples.interval_starts]
        return np.concatenate([at_starts[:, None], self.at_nodes], axis=1)

    @functools.cached_property
    def inputs(self) -> Floats:
        """The states and then the controls at those points, with shape (inputs, steps, 4)."""
        return np.concatenate([np.moveaxis(self.points, 2, 0), self.mesh.controls])

    def shift(self, sample_changes: Floats, node_changes: Floats, fraction: float) -> "Trajectory":
        """Return the trajectory with a fraction of some changes added."""
        return replace(
            self,
            at_samples=self.at_samples + fraction * sample_changes,
            at_nodes=self.at_nodes + fraction * node_changes,
        )

    def subdivide(self, part_counts: Array) -> "Trajectory":
        """Return the same curve on a finer mesh, in which step i is divided into ``part_counts[i]`` equal steps."""
        mesh = self.mesh
        # For each new step: the old step that it lies in, and its rank among the parts of that step.
        old_step = np.repeat(np.arange(len(part_counts)), part_counts)
        rank = np.arange(len(old_step)) - (np.cumsum(part_counts) - part_counts)[old_step]
        parts = part_counts[old_step]

        fractions = (rank[:, None] + RADAU_NODES) / parts[:, None]
        at_nodes = fractions[..., None] ** np.arange(4) @ _TO_CUBIC @ self.points[old_step]
        length = mesh.length[old_step] / parts
        start = mesh.start[old_step] + rank * length
        finer_mesh = Mesh(mesh.samples, interval=mesh.interval[old_step], start=start, length=length)
        return Trajectory(finer_mesh, self.at_samples, at_nodes)
