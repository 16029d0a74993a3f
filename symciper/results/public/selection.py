"""Choosing from the front by size or by error."""

import numbers
from collections.abc import Sequence

from symciper.errors import InputError
from symciper.results.public.model import Model


def select(front: Sequence[Model], max_size: int | None, rmse: float | None, max_error: float | None) -> Model:
    """Return the shortest model that meets some errors or, if none is asked for, the one with the fewest bits."""
    limits = {name: limit for name, limit in (("rmse", rmse), ("max_error", max_error)) if limit is not None}
    if max_size is None and not limits:
        raise InputError("Say what to select by: max_size, rmse or max_error.")
    for name, limit in (("max_size", max_size), *limits.items()):
        if limit is not None and (isinstance(limit, bool) or not isinstance(limit, numbers.Real) or not limit >= 0):
            raise InputError(f"{name} must be a number, 0 or more, not {limit!r}.")
    small = [model for model in front if max_size is None or model.size <= max_size]
    if not small:
        raise InputError(f"No model has max_size={max_size}: the smallest on the front has size {front[0].size}.")
    if not limits:
        return min(small, key=lambda model: model.bits)
    if enough := [model for model in small if _meets(model, limits)]:
        return enough[0]
    wanted = " and ".join(f"{name}={float(limit):g}" for name, limit in limits.items())
    if larger := [model for model in front if _meets(model, limits)]:
        raise InputError(f"No model within max_size={max_size} meets {wanted}. One of size {larger[0].size} does.")
    nearest = min(small, key=lambda model: max(getattr(model, name) / (limits[name] or 1e-300) for name in limits))
    reached = " and ".join(f"{name}={getattr(nearest, name):.4g}" for name in limits)
    raise InputError(
        f"No model on the front meets {wanted}. The nearest has size {nearest.size} and {reached}. "
        "Allow more error, or search again with looser limits or a larger language."
    )


def _meets(model: Model, limits: dict[str, float]) -> bool:
    return all(getattr(model, name) <= limit for name, limit in limits.items())
