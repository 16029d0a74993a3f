"""Encoding and decoding the input columns of a saved model: their levels, dates, fill values and number formats."""

import datetime
from typing import Any

from symciper.algebra.labels import Level
from symciper.algebra.notation import Column, NumberFormat
from symciper.algebra.times import FIRST_YEAR, SECONDS_PER_UNIT, Epoch
from symciper.data.cells import to_label
from symciper.data.frame import MAX_COLUMNS
from symciper.data.survey import MAX_GROUPS
from symciper.results.storage.document import JsonNode

EPOCH_KEYS = ("origin", "unit", "day_first", "first_year", "eight_digits")


def encode_column(column: Column) -> dict[str, Any]:
    """Return the fields of a column, without those that are None."""
    data: dict[str, Any] = {"name": column.name, "levels": column.levels, "fill": column.fill}
    if column.epoch:
        data["origin"] = column.epoch.origin.isoformat()
        data["unit"] = column.epoch.unit
        data["day_first"] = column.epoch.day_first
        data["first_year"] = column.epoch.first_year
        data["eight_digits"] = column.epoch.eight_digits
    if column.number_format:
        data["number_format"] = encode_number_format(column.number_format)
    return {key: value for key, value in data.items() if value is not None}


def encode_number_format(number_format: NumberFormat) -> dict[str, str]:
    return {"unit": number_format.unit, "decimal": number_format.decimal}


def decode_columns(node: JsonNode, features: list[str]) -> tuple[Column, ...]:
    columns = tuple(_decode_column(item, features) for item in node.read_list(0, MAX_COLUMNS))
    node.check_distinct([column.name for column in columns])
    return columns


def decode_number_format(parent: JsonNode, key: str) -> NumberFormat | None:
    """Return the number format under a key, or None if the key is absent."""
    if key not in parent:
        return None
    node = parent[key].check_keys("unit", "decimal")
    return NumberFormat(node["unit"].read_text(), node["decimal"].read_choice([".", ","]))


def decode_levels(node: JsonNode, min_count: int, max_count: int) -> tuple[Level, ...]:
    """Return distinct labels, each of which is text, a boolean or a number."""
    levels: list[Level] = []
    for item in node.read_list(min_count, max_count):
        if isinstance(item.value, str | bool):
            levels.append(item.value)
        else:
            levels.append(item.read_number())
    if any(to_label(level) != level for level in levels):
        raise node.build_error("labels that are not empty and have no space around them")
    node.check_distinct(levels)
    return tuple(levels)


def _decode_column(node: JsonNode, features: list[str]) -> Column:
    levels = None
    if "levels" in node:
        levels = decode_levels(node["levels"], 0, MAX_GROUPS + 1)  # one more for the blank level

    allowed_keys = ["name", "levels"]
    if "fill" in features:
        allowed_keys.append("fill")
    if "dates" in features and levels is None:
        allowed_keys.extend(EPOCH_KEYS)
    if "number formats" in features and levels is None and "origin" not in node:
        allowed_keys.append("number_format")
    node.check_keys(*allowed_keys)

    fill = None
    if "fill" in node:
        fill = node["fill"].read_number() if levels is None else node["fill"].read_choice(levels)
    epoch = _decode_epoch(node) if "origin" in node else None
    return Column(
        name=node["name"].read_text(),
        levels=levels,
        epoch=epoch,
        fill=fill,
        number_format=decode_number_format(node, "number_format"),
    )


def _decode_epoch(node: JsonNode) -> Epoch:
    """Return how a column's dates become numbers. Format 2 lacks "first_year" and "eight_digits"."""
    try:
        origin = datetime.datetime.strptime(node["origin"].read_text(), "%Y-%m-%dT%H:%M:%S")
    except ValueError:
        raise node["origin"].build_error("a moment such as 2020-01-31T00:00:00") from None
    return Epoch(
        origin=origin,
        unit=node["unit"].read_choice(list(SECONDS_PER_UNIT)),
        day_first=node["day_first"].read_boolean() if "day_first" in node else None,
        first_year=node["first_year"].read_integer(1) if "first_year" in node else FIRST_YEAR,
        eight_digits=node["eight_digits"].read_boolean() if "eight_digits" in node else False,
    )
