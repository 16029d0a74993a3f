"""The scikit-learn estimator. Importing this module imports scikit-learn."""

import dataclasses
from typing import Any, Self

import sympy
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data

from symciper.api import discover
from symciper.arrays import Floats
from symciper.data.frame import as_frame, is_dask
from symciper.errors import InputError
from symciper.request.options import Options

# An estimator's `score` is a method, and whatever has a value for each row goes to `fit`.
_PARAMETERS = {
    "criterion" if option.name == "score" else option.name: option
    for option in dataclasses.fields(Options)
    if option.name not in ("sample_weight", "sigma")
}
_Parameters: Any = dataclasses.make_dataclass(
    "CiperRegressor",
    [(name, option.type, option.default) for name, option in _PARAMETERS.items()],
    kw_only=True,
    eq=False,
    repr=False,
)


class CiperRegressor(_Parameters, RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """`discover` as a scikit-learn regressor.

    Its parameters are the options of `discover`, with the same defaults. ``score`` is called ``criterion``
    here, and ``sample_weight`` and ``sigma`` are arguments of `fit`.

    Attributes
    ----------
    result_ : Result
        All that the search found.
    model_ : Model
        Its best model, which `predict` computes.
    expr_ : sympy.Expr
        That model's equation.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of str
        Their names, if they were those of a DataFrame.

    Examples
    --------
    >>> regressor = CiperRegressor(max_degree=2).fit([[1], [2], [3], [4], [5]], [3, 12, 27, 48, 75])
    >>> print(regressor.model_)
    y = 3*x0^2
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None, sigma: Any = None) -> Self:
        """Search for the equation.

        Parameters
        ----------
        X : array or DataFrame of shape (rows, columns)
            The inputs. A DataFrame's text, boolean and categorical columns are categories.
        y : array of shape (rows,)
            The target.
        sample_weight, sigma : float or array of shape (rows,), optional
            How many times each row counts, and its absolute error bar.
        """
        _refuse_dask(y, sample_weight, sigma)
        # A fit that fails must leave this estimator as it was.
        X = clone(self)._checked(X, y=y, reset=True)  # noqa: SLF001
        target = y if getattr(y, "ndim", None) == 1 else column_or_1d(y, warn=True)  # a Series keeps its name
        options = {option.name: getattr(self, name) for name, option in _PARAMETERS.items()}
        self.result_ = discover(X, target, **options | {"sample_weight": sample_weight, "sigma": sigma})
        validate_data(self, X, skip_check_array=True)
        self.model_, self._names = self.result_.best, as_frame(X, self.names).names
        return self

    @property
    def expr_(self) -> sympy.Expr:
        return self.model_.expr  # not stored: a pickled expression would come back multiplied out

    def predict(self, X: Any) -> Floats:
        """Compute the equation for rows with the columns that `fit` saw, in the same order."""
        check_is_fitted(self)
        return self.model_.predict(as_frame(self._checked(X, reset=False), self._names))

    def _checked(self, X: Any, **checks: Any) -> Any:
        """Check the columns by scikit-learn's rules. A DataFrame is not converted, so its categories last."""
        if not hasattr(X, "columns"):
            dtype = "numeric" if self.categorical is None else None
            X = check_array(X, dtype=dtype, ensure_all_finite=self.missing != "drop", estimator=self)
        _refuse_dask(X)
        validate_data(self, X, skip_check_array=True, **checks)
        return X


def _refuse_dask(*given: Any) -> None:
    if any(map(is_dask, given)):
        raise InputError(
            "CiperRegressor needs its rows in memory, but was given a Dask collection. Call its compute(), or use "
            "symciper.discover and its model's predict, which read a Dask table in partitions."
        )
