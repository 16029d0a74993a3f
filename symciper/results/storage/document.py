"""Writing strict, readable JSON, and reading JSON with a check on every value."""

import base64
import json
import math
import reprlib
import sys
from collections import Counter
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from symciper.arrays import Floats
from symciper.errors import InputError, format_items

LINE_WIDTH = 116
MAX_INTEGER = 10**300  # still converts to a float
NON_FINITE_TEXTS = ("NaN", "Infinity", "-Infinity")
PACKED_DTYPE = "<f8"  # little-endian 64-bit floats


def convert_to_json_types(value: Any) -> Any:
    """Convert a value to JSON's own types. JSON has only finite numbers, so the others become text.

    >>> convert_to_json_types({"spread": np.array([0.5, np.nan])})
    {'spread': [0.5, 'NaN']}
    """
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: convert_to_json_types(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [convert_to_json_types(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return json.dumps(value)
    return value


def pack_row(row: Floats) -> str:
    """Return the base64 of a row of floats without its leading zeros, which halves a triangular matrix."""
    return base64.b64encode(np.trim_zeros(row, "f").astype(PACKED_DTYPE).tobytes()).decode()


def format_json(value: Any, indent: str = "") -> str:
    """Return JSON text in which a value stays on one line if it fits there, or if it is a list of numbers."""
    line = json.dumps(value, ensure_ascii=False, allow_nan=False)
    if len(indent + line) <= LINE_WIDTH:
        return line
    inner_indent = indent + "  "
    if isinstance(value, dict):
        lines = [f"{inner_indent}{format_json(key)}: {format_json(item, inner_indent)}" for key, item in value.items()]
        return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
    if isinstance(value, list) and not any(isinstance(item, int | float) for item in value):
        lines = [inner_indent + format_json(item, inner_indent) for item in value]
        return "[\n" + ",\n".join(lines) + f"\n{indent}]"
    return line


def parse_json(content: bytes) -> Any:
    """Parse JSON, and refuse what other parsers would read differently: a bare NaN, and a key that is given twice."""
    try:
        text = content.decode("utf-8-sig")
        return json.loads(text, parse_constant=_refuse_constant, object_pairs_hook=_build_object)
    except (ValueError, RecursionError) as error:
        raise InputError(f"it is not valid JSON ({error}).") from error


def _refuse_constant(word: str) -> NoReturn:
    raise ValueError(f"{word} is not a number")


def _build_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    for key, count in Counter(key for key, _ in pairs).items():
        if count > 1:
            raise ValueError(f"{reprlib.repr(key)} is given twice")
    return dict(pairs)


@dataclass(frozen=True)
class JsonNode:
    """An unchecked JSON value with its path in the document. Each method raises an `InputError` that gives the path.

    >>> JsonNode({"evidence": {"rmse": "small"}})["evidence"]["rmse"].read_number()
    Traceback (most recent call last):
    symciper.errors.InputError: evidence.rmse should be a finite number, but is 'small'.
    """

    value: Any
    path: str = ""

    def build_error(self, wanted: str) -> InputError:
        """Return the error which says that the value should be ``wanted``, such as "a list"."""
        return InputError(f"{self.path or 'it'} should be {wanted}, but is {reprlib.repr(self.value)}.")

    def __contains__(self, key: str) -> bool:
        self._check_type(dict, "an object")
        return key in self.value

    def __getitem__(self, key: str) -> "JsonNode":
        path = f"{self.path}.{key}" if self.path else key
        if key not in self:
            raise InputError(f"the field {path!r} is missing.")
        return JsonNode(self.value[key], path)

    def check_keys(self, *keys: str) -> "JsonNode":
        """Refuse an object with any other key, so that a misspelt key does not pass for an absent one. Return self."""
        self._check_type(dict, "an object")
        for key in self.value:
            if key not in keys:
                raise InputError(f"{self.path or 'it'} has the unknown field {reprlib.repr(key)}.")
        return self

    def read_list(self, min_length: int = 0, max_length: int = 100_000) -> list["JsonNode"]:
        """Return a node for each item of a list."""
        self._check_type(list, "a list")
        if not min_length <= len(self.value) <= max_length:
            if min_length == max_length:
                raise self.build_error(f"a list of {min_length:,} items")
            raise self.build_error(f"a list of {min_length} to {max_length:,} items")
        return [JsonNode(item, f"{self.path}[{index}]") for index, item in enumerate(self.value)]

    def check_distinct(self, decoded_items: Sequence[Hashable]) -> None:
        """Refuse a list in which two items were decoded to the same thing."""
        if len(set(decoded_items)) < len(decoded_items):
            raise InputError(f"{self.path} lists something twice.")

    def read_text(self) -> str:
        self._check_type(str, "text")
        return str(self.value)

    def read_boolean(self) -> bool:
        self._check_type(bool, "true or false")
        return bool(self.value)

    def read_choice(self, known: Collection[Any]) -> Any:
        """Return a value that is among the known ones."""
        if isinstance(self.value, list | dict) or self.value not in known:
            raise self.build_error(f"one of {format_items(known)}")
        return self.value

    def read_integer(self, minimum: int) -> int:
        # `isinstance` would take a boolean for an integer.
        if type(self.value) is not int or not minimum <= self.value <= MAX_INTEGER:
            raise self.build_error(f"a whole number from {minimum} up")
        return self.value

    def read_number(self) -> float:
        """Return a finite number."""
        if type(self.value) not in (int, float) or not abs(self.value) <= sys.float_info.max:
            raise self.build_error("a finite number")
        return float(self.value)

    def read_statistic(self, minimum: float = -math.inf) -> float:
        """Return a number that may also be NaN or infinite."""
        value = float(self.value) if self.value in NON_FINITE_TEXTS else self.read_number()
        if value < minimum:
            raise self.build_error(f"at least {minimum:g}")
        return value

    def read_array(self, length: int, minimum: float = -math.inf) -> Floats:
        """Return a list of numbers that may also be NaN or infinite."""
        return np.array([item.read_statistic(minimum) for item in self.read_list(length, length)], dtype=float)

    def read_packed_row(self, length: int) -> Floats:
        """Undo `pack_row`."""
        try:
            row = np.frombuffer(base64.b64decode(self.read_text(), validate=True), PACKED_DTYPE)
            return np.concatenate([np.zeros(length - len(row)), row])
        except ValueError:
            raise self.build_error(f"the base64 of at most {length:,} floats") from None

    def _check_type(self, expected_type: type, wanted: str) -> None:
        if not isinstance(self.value, expected_type):
            raise self.build_error(wanted)
