"""A small CSV file of nothing but names and plain numbers, read without pandas, which takes longer to import than
such a table takes to search. Any other file is left to `read_table`, which gives the same for these."""

import os
import re

import numpy as np

from symciper.data.files.numerals import is_word
from symciper.data.files.summaries import check_closing_rows
from symciper.data.frame import Frame
from symciper.errors import InputError

MAX_BYTES = 1 << 20

_NAME = rb"[A-Za-z_][\w.()/^%-]*+(?: [\w.()/^%-]++)*+"
_NUMBER = rb"-?+(?:0|[1-9]\d{0,14}+)(?:\.\d++)?+(?:[eE][-+]?+\d\d?+)?+"
_PLAIN = re.compile(rb"%b(?:,%b)++(?:\r?\n%b(?:,%b)++)++(?:\r?\n)*+" % (_NAME, _NAME, _NUMBER, _NUMBER))


class _Lines(tuple[int, ...]):
    name = "line"


def read_plain(path: str) -> Frame | None:
    """Return the file's columns, or None if there is anything at all to remark on."""
    try:
        if not (path.lower().endswith(".csv") and os.path.isfile(path) and os.path.getsize(path) <= MAX_BYTES):
            return None
        with open(path, "rb") as stream:
            if not _PLAIN.fullmatch(content := stream.read()):
                return None
        header, *records = content.decode().rstrip().splitlines()
        names, lines = header.split(","), _Lines(range(2, len(records) + 2))
        columns = dict(zip(names, np.loadtxt(records, delimiter=",", ndmin=2).T.copy(), strict=True))
        check_closing_rows(columns, lines)
    except (OSError, ValueError, InputError):
        return None
    plain = len(columns) == len(names) and all(map(is_word, names))
    return Frame(tuple(names), tuple(columns.values()), index=lines) if plain else None
