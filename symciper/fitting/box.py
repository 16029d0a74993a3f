"""The box of the data: every mixture of values within the columns' ranges, and where in it a function is least."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from symciper.algebra.pieces import Place
from symciper.arrays import Array, Floats
from symciper.fitting.settings import FITTING_SETTINGS


class Box(NamedTuple):
    """The range of each input, and which of them are categories."""

    low: Floats
    high: Floats
    discrete: Array

    def probes(self, count: int, breaks: Sequence[Place] = ()) -> Floats:
        """Return points in it. Many lie on its faces and at breaks, where extremes are most often found."""
        random, low, high = np.random.default_rng(0), self.low[:, None], self.high[:, None]
        shares = random.permuted(np.tile(np.linspace(-0.15, 1.15, count), (len(low), 1)), axis=1)
        points = np.clip(low + (high - low) * shares, low, high)
        points = np.where(self.discrete[:, None], np.round(points), points)
        for column in {column for column, _ in breaks}:
            places = np.array([place for index, place in breaks if index == column])
            sides = random.choice(np.append(places, np.nextafter(places, np.inf)), count)
            points[column] = np.where(random.random(count) < 0.4, sides, points[column])
        return np.asarray(np.clip(points, low, high))

    def lowest(self, function: Callable[[Floats], Floats], probes: Floats, starts: Floats) -> tuple[Floats, Floats]:
        """Walk downhill from some starts, and from the least of each group of probes. Return the ends and values."""
        random, groups = np.random.default_rng(0), function(probes).reshape(FITTING_SETTINGS.box_walks, -1)
        points = np.hstack([probes[:, groups.argmin(axis=1) + groups.shape[1] * np.arange(len(groups))], starts])
        low, high = self.low[:, None, None], self.high[:, None, None]
        for reach in np.geomspace(0.3, 1e-4, FITTING_SETTINGS.box_steps):
            moves = random.normal(size=(*points.shape, FITTING_SETTINGS.box_tries)) * ~self.discrete[:, None, None]
            moves *= random.random(moves.shape) < 0.6  # a walk along a face or a break has to stay on it
            moves[..., 0] = 0
            near = np.clip(points[..., None] + reach * (high - low) * moves, low, high)
            values = function(near.reshape(len(points), -1)).reshape(near.shape[1:])
            points = near[:, np.arange(len(values)), values.argmin(axis=1)]
        return points, values.min(axis=1)
