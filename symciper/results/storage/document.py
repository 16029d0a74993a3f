"""Strict, readable JSON, and reading it with a check on every value."""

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
from symciper.errors import InputError, listing

WIDTH = 116
MAX_INTEGER = 10**300  # still a float

_NOT_FINITE = ("NaN", "Infinity", "-Infinity")


def plain(value: Any) -> Any:
    """Return a value in JSON's own types. It has no number that is not finite, so those become text.

    >>> plain({"spread": np.array([0.5, np.nan])})
    {'spread': [0.5, 'NaN']}
    """
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return json.dumps(value) if isinstance(value, float) and not math.isfinite(value) else value


def packed(row: Floats) -> str:
    """Return the base64 of some floats, without the zeros that they begin with."""
    return base64.b64encode(np.trim_zeros(row, "f").astype("<f8").tobytes()).decode()


def dumps(value: Any, indent: str = "") -> str:
    """Write JSON, with each part on one line if it fits or is a list of numbers."""
    line, inner = json.dumps(value, ensure_ascii=False, allow_nan=False), indent + "  "
    if len(indent + line) <= WIDTH:
        return line
    if isinstance(value, dict):
        members = (f"{inner}{dumps(key)}: {dumps(item, inner)}" for key, item in value.items())
        return "{\n" + ",\n".join(members) + f"\n{indent}}}"
    if isinstance(value, list) and not any(isinstance(item, int | float) for item in value):
        return "[\n" + ",\n".join(inner + dumps(item, inner) for item in value) + f"\n{indent}]"
    return line


def loads(content: bytes) -> Any:
    """Read JSON, and refuse what other readers would take differently: bare NaN, and a field given twice."""

    def constant(word: str) -> NoReturn:
        raise ValueError(f"{word} is not a number")

    def members(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if repeated := [key for key, count in Counter(key for key, _ in pairs).items() if count > 1]:
            raise ValueError(f"{reprlib.repr(repeated[0])} is given twice")
        return dict(pairs)

    try:
        return json.loads(content.decode("utf-8-sig"), parse_constant=constant, object_pairs_hook=members)
    except (ValueError, RecursionError) as error:
        raise InputError(f"it is not valid JSON ({error}).") from error


@dataclass(frozen=True)
class Node:
    """An unchecked value, and its place in a document. Each method checks it, or raises an `InputError`.

    >>> Node({"rows": [3, "many"]})["rows"].items()[1].integer(1)
    Traceback (most recent call last):
    symciper.errors.InputError: rows[1] should be a whole number from 1 up, but is 'many'.
    """

    value: Any
    place: str = ""

    def wrong(self, wanted: str) -> InputError:
        return InputError(f"{self.place or 'it'} should be {wanted}, but is {reprlib.repr(self.value)}.")

    def __contains__(self, key: str) -> bool:
        return key in self._of(dict, "an object")

    def __getitem__(self, key: str) -> "Node":
        place = f"{self.place}.{key}" if self.place else key
        if key not in self:
            raise InputError(f"the field {place!r} is missing.")
        return Node(self.value[key], place)

    def only(self, *keys: str) -> "Node":
        """Refuse any other field: a misspelt one must not pass for an absent one."""
        if unknown := [key for key in self._of(dict, "an object") if key not in keys]:
            raise InputError(f"{self.place or 'it'} has the unknown field {reprlib.repr(unknown[0])}.")
        return self

    def items(self, least: int = 0, most: int = 100_000) -> list["Node"]:
        if not least <= len(self._of(list, "a list")) <= most:
            raise self.wrong(f"a list of {least:,} items" if least == most else f"a list of {least} to {most:,} items")
        return [Node(item, f"{self.place}[{index}]") for index, item in enumerate(self.value)]

    def distinct(self, meanings: Sequence[Hashable]) -> None:
        """Refuse a list in which two items mean the same."""
        if len(set(meanings)) < len(meanings):
            raise InputError(f"{self.place} lists something twice.")

    def text(self) -> str:
        return str(self._of(str, "text"))

    def flag(self) -> bool:
        return bool(self._of(bool, "true or false"))

    def choice(self, known: Collection[Any]) -> Any:
        if isinstance(self.value, list | dict) or self.value not in known:
            raise self.wrong(f"one of {listing(known)}")
        return self.value

    def integer(self, least: int) -> int:
        if type(self.value) is not int or not least <= self.value <= MAX_INTEGER:
            raise self.wrong(f"a whole number from {least} up")
        return self.value

    def number(self) -> float:
        if type(self.value) not in (int, float) or not abs(self.value) <= sys.float_info.max:
            raise self.wrong("a finite number")
        return float(self.value)

    def statistic(self, least: float = -math.inf) -> float:
        """Return a number that may be undefined or infinite."""
        value = float(self.value) if self.value in _NOT_FINITE else self.number()
        if value < least:
            raise self.wrong(f"at least {least:g}")
        return value

    def unpacked(self, length: int) -> Floats:
        """Undo `packed`."""
        try:
            row = np.frombuffer(base64.b64decode(self.text(), validate=True), "<f8")
            return np.concatenate([np.zeros(length - len(row)), row])
        except ValueError:
            raise self.wrong(f"the base64 of at most {length:,} floats") from None

    def _of(self, kind: type, wanted: str) -> Any:
        if not isinstance(self.value, kind):
            raise self.wrong(wanted)
        return self.value
