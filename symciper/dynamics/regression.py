"""The regression in which the equation of one state is searched for.

In an ordinary regression, each row is a term's value at one point. Here the terms are evaluated at quadrature nodes,
and a linear operator integrates and whitens those values into rows. Both the weak form and the collocation fit produce
a regression of this kind.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from symciper.arrays import Floats

LinearMap = Callable[[Floats], Any]


class Regression(NamedTuple):
    """The problem ``operator @ f(inputs) ≈ target`` for one right-hand side f.

    Attributes
    ----------
    inputs : ndarray of shape (inputs, nodes)
        The states and the controls at the nodes.
    operator : scipy.sparse.linalg.LinearOperator
        The map from values at the nodes to rows with independent residuals.
    target : ndarray of shape (rows,)
        The derivative's rows.
    error_floor
        The residual that the quadrature alone could cause. Smaller residuals are no evidence for a term.
    points : ndarray of shape (inputs + 1, points)
        The inputs and, last, an estimate of the derivative, at single points. Proposers work on these.
    independent_rows
        How many of the rows are independent.
    noise_loss
        The largest loss that measurement noise alone would leave, or 0 if that is not known.
    """

    inputs: Floats
    operator: Any
    target: Floats
    error_floor: float
    points: Floats
    independent_rows: int
    noise_loss: float = 0.0


class ReflectedOperator:
    """A linear map from nodes to rows, followed by a Householder reflection that makes a constant equal in every row.

    A reflection changes no least-squares fit. But the scores and R² measure the spread about the mean of the rows, and
    after the reflection that is the spread about the best constant term.

    Parameters
    ----------
    shape
        The numbers of rows and of nodes.
    forward, transposed
        The map and its transpose, as functions of matrices.
    normalize
        Whether to scale the rows too, so that the constant 1 has the size 1 in every row.

    Attributes
    ----------
    scale
        The factor by which the rows are scaled.
    """

    def __init__(self, shape: tuple[int, int], forward: LinearMap, transposed: LinearMap, *, normalize: bool) -> None:
        self._row_count, self._node_count = shape
        self._forward = forward
        self._transposed = transposed
        constant = forward(np.ones((self._node_count, 1)))[:, 0]
        norm = float(np.linalg.norm(constant)) or 1.0
        self._normal = constant / norm + math.copysign(self._row_count**-0.5, constant.sum())
        self._normal /= np.linalg.norm(self._normal)
        self.scale: float = self._row_count**0.5 / norm if normalize else 1.0

    def reflect(self, rows: Floats) -> Any:
        """Apply only the reflection and the scale, to a matrix."""
        return self.scale * (rows - np.outer(2 * self._normal, self._normal @ rows))

    def to_scipy(self) -> Any:
        """Return the whole map as a SciPy ``LinearOperator``."""
        from scipy.sparse.linalg import LinearOperator

        return LinearOperator(
            (self._row_count, self._node_count),
            matvec=self._apply,
            matmat=self._apply,
            rmatvec=self._apply_transposed,
            rmatmat=self._apply_transposed,
            dtype=float,
        )

    def _apply(self, nodes: Floats) -> Any:
        return self.reflect(self._forward(nodes.reshape(self._node_count, -1)))

    def _apply_transposed(self, rows: Floats) -> Any:
        return self._transposed(self.reflect(rows.reshape(self._row_count, -1)))
