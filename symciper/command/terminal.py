"""Output: prose for whatever terminal there is, and data as UTF-8."""

import argparse
import json
import math
import os
import sys
import unicodedata
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from symciper.atomic import write_atomically
from symciper.errors import InputError
from symciper.export.formats.text import printable


def say(text: str) -> None:
    """Print a result, with the nearest spelling of any character that the terminal lacks."""
    print("".join(_spelled(character, sys.stdout.encoding or "utf-8") for character in text), flush=True)


def tell(message: str) -> None:
    """Print a remark to standard error."""
    print("symciper:", "\n".join(map(printable, message.split("\n"))), file=sys.stderr)


def deliver(data: str, path: Path | None = None) -> None:
    """Write data to a file or to standard output, with the same bytes either way."""
    if path is None:
        rest = memoryview(data.encode())
        while rest:  # an unbuffered stream may take only a part
            rest = rest[sys.stdout.buffer.write(rest) :]
        sys.stdout.buffer.flush()
    else:
        write_atomically(path, data)


def as_json(value: Any) -> str:
    """Return strict JSON, which has null where a number is not finite."""
    return json.dumps(_finite(value), indent=2, allow_nan=False) + "\n"


def destination(text: str) -> Path:
    """Read the path of a file to write. A slip should show before a long search, and not after it."""
    path = Path(text)
    if os.path.isdir(path):
        raise argparse.ArgumentTypeError(f"{text!r} is a folder. Name a file inside it")
    if not os.path.isdir(path.parent):
        raise argparse.ArgumentTypeError(f"there is no folder {str(path.parent)!r}")
    return path


def picture(*others: str) -> Callable[[str], Path]:
    """Return a reader of the path of a picture, whose suffix gives its format."""
    suffixes = (".svg", ".png", ".pdf", *others)

    def read(text: str) -> Path:
        if Path(text).suffix.lower() not in suffixes:
            raise argparse.ArgumentTypeError(f"{text!r} must end in one of {', '.join(suffixes)}")
        return destination(text)

    return read


def keep_apart(inputs: Iterable[str], outputs: Iterable[Path | None]) -> None:
    """Refuse to write over an input, or to write two things to one file."""
    taken = set(map(os.path.realpath, inputs))
    for path in filter(None, outputs):
        if os.path.realpath(path) in taken:
            raise InputError(f"{str(path)!r} is named twice, and would be overwritten. Choose another path.")
        taken.add(os.path.realpath(path))


def _spelled(character: str, encoding: str) -> str:
    """
    >>> print(*(_spelled(character, "ascii") for character in "a²é温"))
    a 2 e \\u6e29
    """
    plain = character.encode(encoding, "ignore") or unicodedata.normalize("NFKD", character).encode(encoding, "ignore")
    return (plain or character.encode(encoding, "backslashreplace")).decode(encoding)


def _finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_finite, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value
