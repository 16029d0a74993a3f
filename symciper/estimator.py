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
from symciper.data.frame import Frame, as_frame, is_dask
from symciper.errors import InputError
from symciper.request.options import Options

# These options have a value for each row, so they are arguments of `fit`.
_ROW_OPTIONS = ("sample_weight", "sigma")
# An equation with lags predicts from the target's earlier values, which scikit-learn's `predict` is not given.
_RECORD_OPTIONS = ("lags",)
_REGRESSION_ONLY_OPTIONS = ("noise", "precision", "max_error", "max_relative_error", "bounds")

_OptionFields = dict[str, dataclasses.Field[Any]]


def _select_options(excluded: tuple[str, ...]) -> _OptionFields:
    """Return the fields of `Options` that an estimator takes, by the names of its parameters."""
    fields = {}
    for option in dataclasses.fields(Options):
        if option.name not in excluded:
            # In scikit-learn, `score` is a method.
            parameter = "criterion" if option.name == "score" else option.name
            fields[parameter] = option
    return fields


def _make_base_class(name: str, options: _OptionFields) -> Any:
    """Return a dataclass with a keyword for each option. scikit-learn reads the parameters from that signature."""
    fields = [(parameter, option.type, option.default) for parameter, option in options.items()]
    return dataclasses.make_dataclass(name, fields, kw_only=True, eq=False, repr=False)


_REGRESSOR_OPTIONS = _select_options(excluded=_ROW_OPTIONS + _RECORD_OPTIONS)
_CLASSIFIER_OPTIONS = _select_options(excluded=_ROW_OPTIONS + _RECORD_OPTIONS + _REGRESSION_ONLY_OPTIONS)
_RegressorParameters = _make_base_class("CiperRegressor", _REGRESSOR_OPTIONS)
_ClassifierParameters = _make_base_class("CiperClassifier", _CLASSIFIER_OPTIONS)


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
        # The check records the columns, so it runs on a clone: a fit that fails must leave this estimator as it was.
        X = _check_inputs(clone(self), X, y=y, reset=True)
        target = y if getattr(y, "ndim", None) == 1 else column_or_1d(y, warn=True)  # a Series keeps its name
        options = _read_options(self, _REGRESSOR_OPTIONS)
        self.result_ = discover(X, target, sample_weight=sample_weight, sigma=sigma, **options)
        validate_data(self, X, skip_check_array=True)
        self.model_ = self.result_.best
        self._names = as_frame(X, self.names).names
        return self

    @property
    def expr_(self) -> sympy.Expr:
        # The expression is not stored, because pickling would multiply it out.
        return self.model_.expr

    def __sklearn_tags__(self) -> Any:
        return _set_nan_tag(self, super().__sklearn_tags__())

    def predict(self, X: Any) -> Floats:
        """Compute the equation for rows with the columns that `fit` saw, in the same order."""
        check_is_fitted(self)
        frame = as_frame(_check_inputs(self, X, reset=False), self._names)
        return self.model_.predict(frame)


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
        X = _check_inputs(clone(self), X, y=y, reset=True)
        labels = check_array(column_or_1d(y, warn=True), ensure_2d=False, dtype=None, input_name="y")
        check_classification_targets(labels)
        frame = as_frame(X, self.names)
        classes = _find_classes(frame, labels, sample_weight)

        options = _read_options(self, _CLASSIFIER_OPTIONS)
        if len(classes) > 2 and Options.from_keywords(options).has_requirements:
            raise InputError(f"Requirements are for two classes, and y has {len(classes)}. Merge them, or drop those.")
        options |= {"sample_weight": sample_weight, "noise": "binomial", "names": None}

        target_name = y.name if isinstance(getattr(y, "name", None), str) else "y"
        modelled_classes = classes[1:] if len(classes) == 2 else classes
        indicators = {f"{target_name}[{label}]": labels == label for label in modelled_classes}
        if isinstance(self.units, Mapping):
            options["units"] = {**self.units, **dict.fromkeys(indicators, "1")}  # a probability is dimensionless

        self.results_ = tuple(
            discover(frame.add_column(name, indicator.astype(float), "y"), name, **options)
            for name, indicator in indicators.items()
        )
        validate_data(self, X, skip_check_array=True)
        self.classes_ = classes
        self.models_ = tuple(result.best for result in self.results_)
        self._names = frame.names
        return self

    def __sklearn_tags__(self) -> Any:
        return _set_nan_tag(self, super().__sklearn_tags__())

    def predict_proba(self, X: Any) -> Floats:
        """Return the probability of each of `classes_`, in a column for each."""
        check_is_fitted(self)
        frame = as_frame(_check_inputs(self, X, reset=False), self._names)
        columns = [model.predict(frame) for model in self.models_]
        if len(columns) == 1:
            columns.insert(0, 1 - columns[0])
        probabilities = np.column_stack(columns) + 1e-300  # a row of zeros could not be normalized
        return np.asarray(probabilities / probabilities.sum(axis=1, keepdims=True))

    def predict(self, X: Any) -> Array:
        """Return the likeliest class of each row."""
        probabilities = self.predict_proba(X)
        is_undefined = np.isnan(probabilities).any(axis=1)
        if is_undefined.any():
            row = is_undefined.argmax()
            raise InputError(f"The equation is undefined in row {row}, so that row has no class. Leave it out.")
        return np.asarray(self.classes_[probabilities.argmax(axis=1)])


def _read_options(estimator: Any, options: _OptionFields) -> dict[str, Any]:
    """Return an estimator's parameters as keyword arguments of `discover`."""
    return {option.name: getattr(estimator, parameter) for parameter, option in options.items()}


def _find_classes(frame: Frame, labels: Array, sample_weight: Any) -> Array:
    """Return the distinct labels of the rows whose weight is not zero. There must be at least two."""
    weights = np.ones(len(labels)) if sample_weight is None else sample_weight
    # Joining the labels and the weights to the frame checks their lengths.
    joined = frame.add_column("y", labels, "y").add_column("weights", weights, "sample_weight")
    has_weight = joined.columns[-1] != 0
    classes = np.unique(labels[has_weight])
    if len(classes) < 2:
        description = "one class" if len(classes) else "no class: sample_weight is zero in every row"
        raise InputError(f"y has {description}. Add rows of another class.")
    return classes


def _set_nan_tag(estimator: Any, tags: Any) -> Any:
    """Tell scikit-learn whether the estimator accepts missing values."""
    tags.input_tags.allow_nan = estimator.missing == "fill"
    return tags


def _check_inputs(estimator: Any, X: Any, **checks: Any) -> Any:
    """Check the columns by scikit-learn's rules. A DataFrame is not converted, so it keeps its categories."""
    if not hasattr(X, "columns"):
        reads_all = estimator.inputs is None  # otherwise only the chosen columns are checked, later
        dtype = "numeric" if reads_all and estimator.categorical is None else None
        ensure_all_finite = reads_all and estimator.missing == "raise"
        X = check_array(X, dtype=dtype, ensure_all_finite=ensure_all_finite, estimator=estimator)
    _refuse_dask(X)
    validate_data(estimator, X, skip_check_array=True, **checks)
    return X


def _refuse_dask(*arguments: Any) -> None:
    if any(is_dask(argument) for argument in arguments):
        raise InputError(
            "An estimator needs its rows in memory, but was given a Dask collection. Call its compute(), or use "
            "symciper.discover and its model's predict, which read a Dask table in partitions."
        )
