"""The scikit-learn estimators. Importing this module imports scikit-learn."""

import dataclasses
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import sympy
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, clone
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data

from symciper.api import discover
from symciper.arrays import Array, Floats
from symciper.data.frame import as_frame, is_dask
from symciper.errors import InputError
from symciper.request.options import Options

# An estimator's `score` is a method, and whatever has a value for each row goes to `fit`.
_PARAMETERS = {
    "criterion" if option.name == "score" else option.name: option
    for option in dataclasses.fields(Options)
    if option.name not in ("sample_weight", "sigma")
}
_NOT_FOR_CLASSES = "noise", "precision", "max_error", "max_relative_error", "bounds"
_FOR_CLASSES = {name: option for name, option in _PARAMETERS.items() if name not in _NOT_FOR_CLASSES}


def _with_parameters(name: str, options: dict[str, dataclasses.Field[Any]]) -> Any:
    fields = [(parameter, option.type, option.default) for parameter, option in options.items()]
    return dataclasses.make_dataclass(name, fields, kw_only=True, eq=False, repr=False)


_RegressorParameters = _with_parameters("CiperRegressor", _PARAMETERS)
_ClassifierParameters = _with_parameters("CiperClassifier", _FOR_CLASSES)


class CiperRegressor(_RegressorParameters, RegressorMixin, BaseEstimator):  # type: ignore[misc, valid-type]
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
        X = _checked(clone(self), X, y=y, reset=True)
        target = y if getattr(y, "ndim", None) == 1 else column_or_1d(y, warn=True)  # a Series keeps its name
        options = {option.name: getattr(self, name) for name, option in _PARAMETERS.items()}
        self.result_ = discover(X, target, **options | {"sample_weight": sample_weight, "sigma": sigma})
        validate_data(self, X, skip_check_array=True)
        self.model_, self._names = self.result_.best, as_frame(X, self.names).names
        return self

    @property
    def expr_(self) -> sympy.Expr:
        return self.model_.expr  # not stored: a pickled expression would come back multiplied out

    def __sklearn_tags__(self) -> Any:
        return _tagged(self, super().__sklearn_tags__())

    def predict(self, X: Any) -> Floats:
        """Compute the equation for rows with the columns that `fit` saw, in the same order."""
        check_is_fitted(self)
        return self.model_.predict(as_frame(_checked(self, X, reset=False), self._names))


class CiperClassifier(_ClassifierParameters, ClassifierMixin, BaseEstimator):  # type: ignore[misc, valid-type]
    """`discover` as a scikit-learn classifier: an equation for the log odds.

    With more than two classes each has an equation against the rest, and their probabilities are scaled to add up
    to 1. The parameters are those of `CiperRegressor`, without ``noise``, ``precision``, ``bounds`` and the
    tolerances. The other requirements need two classes, and are about the second.

    Attributes
    ----------
    classes_ : ndarray
        The labels, in order.
    results_ : tuple of Result
        All that each search found. For two classes there is one, for the second.
    models_ : tuple of Model
        Their best models.
    n_features_in_, feature_names_in_
        As for `CiperRegressor`.

    Examples
    --------
    >>> classifier = CiperClassifier().fit([[x] for x in range(20)], ["low"] * 10 + ["high"] * 10)
    >>> classifier.predict([[3], [16]]).tolist()
    ['low', 'high']
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Search for the equations. ``X`` and ``sample_weight`` are as for `CiperRegressor`, and ``y`` holds labels."""
        _refuse_dask(y, sample_weight)
        X = _checked(clone(self), X, y=y, reset=True)
        labels = check_array(column_or_1d(y, warn=True), ensure_2d=False, dtype=None, input_name="y")
        check_classification_targets(labels)
        frame, weights = as_frame(X, self.names), np.ones(len(labels)) if sample_weight is None else sample_weight
        counted = frame.joined("y", labels, "y").joined("weights", weights, "sample_weight").columns[-1] != 0
        if len(classes := np.unique(labels[counted])) < 2:
            found = "one class" if len(classes) else "no class: sample_weight is zero in every row"
            raise InputError(f"y has {found}. Add rows of another class.")
        options = {option.name: getattr(self, name) for name, option in _FOR_CLASSES.items()}
        if len(classes) > 2 and Options.of(options).has_requirements:
            raise InputError(f"Requirements are for two classes, and y has {len(classes)}. Merge them, or drop those.")
        options |= {"sample_weight": sample_weight, "noise": "binomial", "names": None}
        name = y.name if isinstance(getattr(y, "name", None), str) else "y"
        modelled = classes[1:] if len(classes) == 2 else classes
        targets = {f"{name}[{label}]": labels == label for label in modelled}
        if isinstance(self.units, Mapping):
            options["units"] = {**self.units, **dict.fromkeys(targets, "1")}  # a probability is a pure number
        self.results_ = tuple(
            discover(frame.joined(target, chosen.astype(float), "y"), target, **options)
            for target, chosen in targets.items()
        )
        validate_data(self, X, skip_check_array=True)
        self.classes_, self.models_, self._names = classes, tuple(found.best for found in self.results_), frame.names
        return self

    def __sklearn_tags__(self) -> Any:
        return _tagged(self, super().__sklearn_tags__())

    def predict_proba(self, X: Any) -> Floats:
        """Return the probability of each of `classes_`, in a column for each."""
        check_is_fitted(self)
        frame = as_frame(_checked(self, X, reset=False), self._names)
        chances = [model.predict(frame) for model in self.models_]
        table = np.column_stack(chances if len(chances) > 1 else [1 - chances[0], chances[0]]) + 1e-300
        return np.asarray(table / table.sum(axis=1, keepdims=True))

    def predict(self, X: Any) -> Array:
        """Return the likeliest class of each row."""
        if np.isnan(chances := self.predict_proba(X)).any():
            row = np.isnan(chances).any(axis=1).argmax()
            raise InputError(f"The equation is undefined in row {row}, so that row has no class. Leave it out.")
        return np.asarray(self.classes_[chances.argmax(axis=1)])


def _tagged(estimator: Any, tags: Any) -> Any:
    tags.input_tags.allow_nan = estimator.missing == "fill"
    return tags


def _checked(estimator: Any, X: Any, **checks: Any) -> Any:
    """Check the columns by scikit-learn's rules. A DataFrame is not converted, so its categories last."""
    if not hasattr(X, "columns"):
        dtype = "numeric" if estimator.categorical is None else None
        X = check_array(X, dtype=dtype, ensure_all_finite=estimator.missing == "raise", estimator=estimator)
    _refuse_dask(X)
    validate_data(estimator, X, skip_check_array=True, **checks)
    return X


def _refuse_dask(*given: Any) -> None:
    if any(map(is_dask, given)):
        raise InputError(
            "An estimator needs its rows in memory, but was given a Dask collection. Call its compute(), or use "
            "symciper.discover and its model's predict, which read a Dask table in partitions."
        )
