"""The bounding box of the inputs, and a random search for the minima of a function in it."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from symciper.algebra.pieces import Breakpoint
from symciper.arrays import Array, Floats
from symciper.fitting.settings import FITTING_SETTINGS


class Box(NamedTuple):
    """The range of each input, and which inputs are categories.

    An array of points has a row for each input and a column for each point.
    """

    low: Floats
    high: Floats
    is_categorical: Array

    def sample_points(self, count: int, breaks: Sequence[Breakpoint] = ()) -> Floats:
        """Return a Latin hypercube sample of the box, with many points on its faces and at the given breakpoints."""
        random = np.random.default_rng(0)
        low = self.low[:, None]
        high = self.high[:, None]
        first_share, last_share = FITTING_SETTINGS.box_spread
        even_shares = np.linspace(first_share, last_share, count)
        shares = random.permuted(np.tile(even_shares, (len(low), 1)), axis=1)
        points = np.clip(low + (high - low) * shares, low, high)
        points = np.where(self.is_categorical[:, None], np.round(points), points)

        for column in {column for column, _ in breaks}:
            breakpoints = np.array([value for index, value in breaks if index == column])
            both_sides = np.append(breakpoints, np.nextafter(breakpoints, np.inf))
            replacements = random.choice(both_sides, count)
            is_replaced = random.random(count) < FITTING_SETTINGS.box_breakpoint_share
            points[column] = np.where(is_replaced, replacements, points[column])
        return np.asarray(np.clip(points, low, high))

    def find_minima(
        self, function: Callable[[Floats], Floats], probes: Floats, starts: Floats
    ) -> tuple[Floats, Floats]:
        """Walk downhill by random moves that shrink. Return the point where each walk ends, and the value there.

        The ``probes`` are divided into equal groups. A walk begins at the lowest probe of each group, and at each of
        the ``starts``.
        """
        settings = FITTING_SETTINGS
        random = np.random.default_rng(0)
        groups = function(probes).reshape(settings.box_walks, -1)
        lowest_probes = groups.argmin(axis=1) + groups.shape[1] * np.arange(len(groups))
        points = np.hstack([probes[:, lowest_probes], starts])

        # The axes of the arrays below are the input, the walk and the trial move.
        low = self.low[:, None, None]
        high = self.high[:, None, None]
        is_numeric = ~self.is_categorical[:, None, None]
        for step_size in np.geomspace(settings.box_first_step, settings.box_last_step, settings.box_steps):
            moves = random.normal(size=(*points.shape, settings.box_tries)) * is_numeric
            moves *= random.random(moves.shape) < settings.box_move_probability
            moves[..., 0] = 0  # The first trial stays where it is, so that no walk goes uphill.
            trials = np.clip(points[..., None] + step_size * (high - low) * moves, low, high)
            values = function(trials.reshape(len(points), -1)).reshape(trials.shape[1:])
            points = trials[:, np.arange(len(values)), values.argmin(axis=1)]
        return points, values.min(axis=1)
