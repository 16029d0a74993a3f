"""Finds which parameters of a fit the rows can tell apart, from the singular values of its scaled Jacobian.

The Jacobian's columns are scaled to unit norm, so that units decide nothing. A small singular value then belongs to a
combination of parameters that hardly changes the predictions.
"""

import sys

import numpy as np

from symciper.arrays import Array, Floats
from symciper.fitting.linear import compute_norms

RCOND = 1e-10  # A combination whose singular value is below this share of the largest is not determined.
COLLINEAR = 0.01  # Below this singular value, a large standard error comes from collinearity and not from noise alone.
# The least weight with which a parameter counts as a part of a combination that is undetermined, or unresolved.
MIN_UNDETERMINED_WEIGHT = 1e-4
MIN_UNRESOLVED_WEIGHT = 0.01


class Identifiability:
    """The singular value decomposition of a Jacobian, which has a column for each parameter.

    Attributes
    ----------
    column_norms
        The norm of each column.
    rank
        How many independent combinations of the parameters the rows determine.
    """

    def __init__(self, jacobian: Floats) -> None:
        row_count, parameter_count = jacobian.shape
        self.column_norms: Floats = np.hypot.reduce(np.abs(jacobian), initial=0)  # Squares would underflow.
        self._scales = np.where(self.column_norms < sys.float_info.min, 1e-100, self.column_norms)
        _, values, directions = np.linalg.svd(jacobian / self._scales, full_matrices=row_count < parameter_count)
        self._singular_values = np.append(values, np.zeros(parameter_count - len(values)))
        self._directions = directions.T  # It has a row for each parameter, and a column for each singular value.
        self._is_determined = self._singular_values > RCOND * self._singular_values.max(initial=0)
        self.rank = int(self._is_determined.sum())

    def compute_covariance_root(self) -> Floats:
        """Return a matrix L such that ``L @ L.T`` is the parameters' covariance, for noise of variance 1.

        A combination that the rows do not determine gets a vast but finite variance. That variance cancels in every
        function of the parameters that the rows do determine.
        """
        return np.asarray(self._directions / np.hypot(self._singular_values, RCOND) / self._scales[:, None])

    def find_confounded(self, noise: float, tolerances: Floats, resolution: float = 0.0) -> Array:
        """Mark the parameters whose changes other parameters can make up for.

        Parameters
        ----------
        noise
            The standard deviation of the noise.
        tolerances
            For each parameter, the largest standard error at which its value still means something.
        resolution
            The singular value below which the Jacobian itself is in doubt, if that is more than round-off.
        """
        # These arrays have a row for each parameter, and a column for each combination.
        weights = np.abs(self._directions) * (self.column_norms > 0)[:, None]
        exceeds_tolerance = weights * noise > np.outer(self.column_norms * tolerances, self._singular_values)
        is_collinear = exceeds_tolerance & (self._singular_values < COLLINEAR)
        is_loose = np.where(self._is_determined, is_collinear, weights > MIN_UNDETERMINED_WEIGHT)
        is_loose |= (self._singular_values < resolution) & (weights > MIN_UNRESOLVED_WEIGHT)
        is_shared = is_loose.sum(axis=0) > 1  # A parameter that is loose by itself is only noisy.
        return np.asarray(is_loose[:, is_shared].any(axis=1))


def is_identifiable(jacobian: Floats) -> bool:
    """Return whether the rows can tell all parameters apart. A derivative that is too small to square counts as 0."""
    return bool((compute_norms(jacobian) > 0).all()) and Identifiability(jacobian).rank == jacobian.shape[1]
