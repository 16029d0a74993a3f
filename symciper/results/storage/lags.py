"""Encoding and decoding how the record of a saved model was lagged."""

import dataclasses
from collections.abc import Sequence
from typing import Any

from symciper.algebra.lagged_names import Lags, split_lag
from symciper.algebra.notation import Column
from symciper.data.frame import MAX_COLUMNS
from symciper.errors import InputError
from symciper.results.storage.document import JsonNode


def encode_lags(lags: Lags) -> dict[str, Any]:
    """Return the fields, without those that are None."""
    return {key: value for key, value in dataclasses.asdict(lags).items() if value is not None}


def decode_lags(node: JsonNode, columns: Sequence[Column], target: str) -> Lags:
    """Read the fields, and check that the target and the columns have the lagged names that go with them."""
    node.check_keys("count", "by", "time", "step")
    lags = Lags(
        count=node["count"].read_integer(1),
        by=node["by"].read_text() if "by" in node else None,
        time=node["time"].read_text() if "time" in node else None,
        step=node["step"].read_number() if "step" in node else None,
    )
    if lags.count > MAX_COLUMNS:
        raise node["count"].build_error(f"at most {MAX_COLUMNS:,}")
    if lags.step is not None and lags.step <= 0:
        raise node["step"].build_error("above 0")

    try:
        _, target_lag = split_lag(target)
        column_lags = [split_lag(column.name)[1] for column in columns]
    except ValueError as error:
        raise InputError(f"{error}.") from None
    if target_lag or max(column_lags, default=0) > lags.count or any(column.name == target for column in columns):
        raise InputError(f"the lags of its target and its columns do not go with {node.path}.count.")
    return lags
