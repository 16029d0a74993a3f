"""The command's output. Text for a person follows the terminal's encoding, and data is always UTF-8."""

import json
import math
import sys
import unicodedata
from pathlib import Path
from typing import Any

from symciper.atomic import write_atomically
from symciper.export.formats.text import make_printable


def print_result(text: str) -> None:
    """Print text to standard output, with a substitute for any character that the terminal's encoding lacks."""
    encoding = sys.stdout.encoding or "utf-8"
    print("".join(_transliterate(character, encoding) for character in text), flush=True)


def print_message(message: str) -> None:
    """Print an error, a warning or a note to standard error."""
    lines = [make_printable(line) for line in message.split("\n")]
    print("symciper:", "\n".join(lines), file=sys.stderr)


def write_data(data: str, path: Path | None = None) -> None:
    """Write data to a file or to standard output, with the same bytes either way."""
    if path is not None:
        write_atomically(path, data)
        return
    remaining = memoryview(data.encode())
    while remaining:  # an unbuffered stream may take only a part
        written = sys.stdout.buffer.write(remaining)
        remaining = remaining[written:]
    sys.stdout.buffer.flush()


def format_json(value: Any) -> str:
    """Return strict JSON, which has null where a number is not finite."""
    return json.dumps(_replace_non_finite(value), indent=2, allow_nan=False) + "\n"


def _transliterate(character: str, encoding: str) -> str:
    """Return a character if the encoding has it, or else its plain form, or else its escape sequence.

    >>> print(*(_transliterate(character, "ascii") for character in "a²é温"))
    a 2 e \\u6e29
    """
    encoded = character.encode(encoding, "ignore")
    if not encoded:
        encoded = unicodedata.normalize("NFKD", character).encode(encoding, "ignore")
    if not encoded:
        encoded = character.encode(encoding, "backslashreplace")
    return encoded.decode(encoding)


def _replace_non_finite(value: Any) -> Any:
    """Replace NaN and infinity by None, at any depth."""
    if isinstance(value, dict):
        return {key: _replace_non_finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_replace_non_finite(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value
