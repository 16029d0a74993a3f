"""Choosing a model from the front, by its size or by the errors that it has to meet."""

import numbers
from collections.abc import Sequence

from symciper.errors import InputError
from symciper.results.public.model import Model

TINY = 1e-300  # stands for a tolerance of 0 in a division

Tolerances = dict[str, float]  # the largest value allowed for "rmse" or "max_error", which are attributes of `Model`


def select_model(front: Sequence[Model], max_size: int | None, rmse: float | None, max_error: float | None) -> Model:
    """Return the shortest model that meets the tolerances or, if there are none, the model with the fewest bits."""
    tolerances: Tolerances = {}
    if rmse is not None:
        tolerances["rmse"] = rmse
    if max_error is not None:
        tolerances["max_error"] = max_error
    if max_size is None and not tolerances:
        raise InputError("Say what to select by: max_size, rmse or max_error.")
    if max_size is not None:
        _check_not_negative("max_size", max_size)
    for name, tolerance in tolerances.items():
        _check_not_negative(name, tolerance)

    small_models = [model for model in front if max_size is None or model.size <= max_size]
    if not small_models:
        raise InputError(f"No model has max_size={max_size}: the smallest on the front has size {front[0].size}.")
    if not tolerances:
        return min(small_models, key=lambda model: model.bits)
    for model in small_models:
        if _meets_tolerances(model, tolerances):
            return model
    raise InputError(_explain_failure(front, small_models, max_size, tolerances))


def _check_not_negative(name: str, value: float) -> None:
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not value >= 0:
        raise InputError(f"{name} must be a number, 0 or more, not {value!r}.")


def _meets_tolerances(model: Model, tolerances: Tolerances) -> bool:
    return all(getattr(model, name) <= tolerance for name, tolerance in tolerances.items())


def _explain_failure(
    front: Sequence[Model], small_models: Sequence[Model], max_size: int | None, tolerances: Tolerances
) -> str:
    """Name a larger model that meets the tolerances, or else the small model that comes nearest."""
    wanted = " and ".join(f"{name}={float(tolerance):g}" for name, tolerance in tolerances.items())
    for model in front:
        if _meets_tolerances(model, tolerances):
            return f"No model within max_size={max_size} meets {wanted}. One of size {model.size} does."

    def compute_worst_ratio(model: Model) -> float:
        return float(max(getattr(model, name) / (tolerance or TINY) for name, tolerance in tolerances.items()))

    nearest = min(small_models, key=compute_worst_ratio)
    reached = " and ".join(f"{name}={getattr(nearest, name):.4g}" for name in tolerances)
    return (
        f"No model on the front meets {wanted}. The nearest has size {nearest.size} and {reached}. "
        "Allow more error, or search again with looser limits or a larger language."
    )
