"""Checks on the files that a command will write.

They run before any work, so that a mistyped path costs neither a search nor a file that is overwritten.
"""

import argparse
import enum
import json
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from symciper.data.files.dialect import detect_dialect, split_head
from symciper.data.files.header import TAIL_ROWS
from symciper.data.files.numerals import is_number
from symciper.errors import InputError

_SAMPLE_BYTES = 1 << 16  # how much of an existing file is read to tell what it holds


class Content(enum.Enum):
    """What an existing file holds. The values are the words for it in messages."""

    MODEL = "a saved model"
    JSON = "other JSON"
    TABLE = "a table"
    TEXT = "other text"
    BINARY = "binary data"


@dataclass(frozen=True)
class FileKind:
    """What a flag writes.

    Attributes
    ----------
    name
        Its name in messages.
    suffixes
        The suffixes that suit it. An empty one allows a name without a suffix, such as /dev/stdout.
    may_replace
        What an existing file may hold and still be overwritten, since a suffix such as .json or .txt does not say.
    """

    name: str
    suffixes: tuple[str, ...]
    may_replace: tuple[Content, ...] = (Content.TEXT,)


MODEL = FileKind("a model as JSON", suffixes=(".json", ""), may_replace=(Content.MODEL,))
WEB_PAGE = FileKind("a web page", suffixes=(".html", ".htm", ""))
PICTURE = FileKind("a picture", suffixes=(".svg", ".png", ".pdf"), may_replace=(Content.TEXT, Content.BINARY))
LATTICE = FileKind("a picture or a graph", suffixes=(*PICTURE.suffixes, ".graphml"), may_replace=PICTURE.may_replace)


def check_destinations(arguments: argparse.Namespace, inputs: Iterable[str], **kind_by_flag: FileKind) -> None:
    """Check the path of each of some flags. None may be an input, or the path of another flag."""
    taken = {os.path.realpath(name) for name in inputs}
    for flag, kind in kind_by_flag.items():
        path = getattr(arguments, flag)
        if path is None:
            continue
        real_path = os.path.realpath(path)
        if real_path in taken:
            raise InputError(f"{str(path)!r} is named twice, and would be overwritten. Choose another path.")
        taken.add(real_path)
        _check_destination(path, kind, f"--{flag}")


def _check_destination(path: Path, kind: FileKind, flag: str) -> None:
    """Refuse a path that cannot be written, whose suffix says something else, or that holds another kind of file."""
    if os.path.isdir(path):
        raise InputError(f"{str(path)!r}, given to {flag}, is a folder. Name a file inside it.")
    if not os.path.isdir(path.parent):
        raise InputError(f"There is no folder {str(path.parent)!r} for {flag}. Create it, or choose another path.")
    if path.suffix.lower() not in kind.suffixes:
        suffixes = " or ".join(suffix for suffix in kind.suffixes if suffix)
        raise InputError(f"{flag} writes {kind.name}, so {str(path)!r} is no name for it. End the name in {suffixes}.")

    is_pipe_or_device = os.path.exists(path) and not os.path.isfile(path)
    if is_pipe_or_device:
        return
    if not os.access(Path(os.path.realpath(path)).parent, os.W_OK):
        raise InputError(f"The folder of {str(path)!r} cannot be written to. Choose another path for {flag}.")
    content = _detect_content(path)
    if content is not None and content not in kind.may_replace:
        raise InputError(
            f"{str(path)!r} holds {content.value}, and {flag} would replace it with {kind.name}. "
            "Choose another path, or delete the file first."
        )


def _detect_content(path: Path) -> Content | None:
    """Say what a file holds, or return None if it is absent or blank, so that there is nothing to lose."""
    try:
        with path.open("rb") as stream:
            sample = stream.read(_SAMPLE_BYTES)
        if not sample.strip():
            return None
        if b"\0" in sample:
            return Content.BINARY
        if sample.lstrip().startswith((b"{", b"[")):
            return Content.MODEL if _is_saved_model(json.loads(path.read_bytes())) else Content.JSON
    except FileNotFoundError:
        return None
    except OSError as error:
        raise InputError(f"Cannot tell what {str(path)!r} holds: {error.strerror}. Choose another path.") from error
    except (ValueError, RecursionError):  # it only starts like JSON
        pass
    lines = sample.decode(errors="replace").splitlines()
    if len(sample) == _SAMPLE_BYTES:
        lines.pop()  # the last line is cut short
    return Content.TABLE if _is_table(lines) else Content.TEXT


def _is_saved_model(data: object) -> bool:
    """Tell whether some JSON is a saved model or a saved system of differential equations."""
    return isinstance(data, dict) and "format" in data and ("target" in data or "states" in data)


def _is_table(lines: list[str]) -> bool:
    """Tell whether the later lines all split into the same number of cells, with a number among them."""
    try:
        rows = split_head(lines, detect_dialect(lines, None, None), 1)
    except InputError:
        return False
    records = [row.cells for row in rows if not row.is_comment]
    second_half = records[len(records) // 2 :]
    last_records = second_half[-TAIL_ROWS:]
    cell_counts = {len(cells) for cells in last_records}
    if len(rows) < 2 or len(cell_counts) != 1:
        return False
    # A cell "=" marks a line of code or an equation.
    return all(any(map(is_number, cells)) and "=" not in cells for cells in last_records)
