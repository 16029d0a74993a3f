"""Reading Weka's ARFF format.

The lines are parsed here because SciPy's reader silently drops surplus fields and row weights, liac-arff truncates
decimals in integer columns, and each of them rejects files that Weka writes.
"""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from symciper.data.files.contents import FileContents
from symciper.data.files.header import resolve_names
from symciper.data.files.numerals import convert_column, convert_text_column
from symciper.errors import InputError, format_items
from symciper.extras import require

_QUOTED = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\{{.*\}}|[a-z]+)", re.I)
_TOKEN = re.compile(rf"{_QUOTED}|%.*|[{{}}]|[^\s,{{}}%]+")  # quoted text, a comment, a brace or a bare value
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_NUMERIC_KINDS = ("numeric", "real", "integer")


class Attribute(NamedTuple):
    """A declared column. Only a nominal one has levels."""

    name: str
    kind: str
    levels: list[str]


def read_arff(content: str, names: Sequence[str] | None) -> FileContents:
    """Read dense or sparse ARFF text."""
    lines = _iterate_lines(content)
    attributes = []
    for number, line in lines:
        if line.lower().startswith("@data"):
            break
        if not line.lower().startswith("@relation"):
            attributes.append(_parse_attribute(number, line))

    line_numbers = []
    records = []
    for number, line in lines:  # the iterator goes on after @data
        line_numbers.append(number)
        records.append(_parse_record(number, line, attributes))
    if not records:
        raise InputError("there is no data in it. ARFF needs @attribute lines, then @data, then the rows.")

    names = resolve_names([attribute.name for attribute in attributes], names, "the header")
    cells_by_column = zip(*records, strict=True)
    table = {}
    for name, attribute, cells in zip(names, attributes, cells_by_column, strict=True):
        table[name] = _convert_attribute(attribute, cells, line_numbers)
    return FileContents(table, np.array(line_numbers), notes=[])


def _iterate_lines(content: str) -> Iterator[tuple[int, str]]:
    """Yield the number and the stripped text of each line that is neither empty nor a comment."""
    for number, line in enumerate(content.split("\n"), 1):
        line = line.strip()
        if line and not line.startswith("%"):
            yield number, line


def _tokenize(line: str) -> list[str]:
    return [token for token in _TOKEN.findall(line) if not token.startswith("%")]


def _unquote(token: str) -> str:
    is_quoted = len(token) >= 2 and token[0] in "'\"" and token[-1] == token[0]
    if not is_quoted:
        return token
    return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), token[1:-1]).strip()


def _parse_attribute(number: int, line: str) -> Attribute:
    match = _ATTRIBUTE.match(line)
    if match:
        name = _unquote(match[1])
        kind = match[2]
        if kind.startswith("{"):
            levels = [_unquote(token) for token in _tokenize(kind[1:-1])]
            return Attribute(name, "nominal", levels=list(dict.fromkeys(levels)))
        if kind.lower() in (*_NUMERIC_KINDS, "string", "date"):
            return Attribute(name, kind.lower(), levels=[])
    raise InputError(
        f"line {number} should be @data or declare a numeric, nominal, string or date @attribute, but reads "
        f"{line[:60]!r}. Correct it, or change the suffix if the file is not ARFF."
    )


def _parse_record(number: int, line: str, attributes: Sequence[Attribute]) -> list[str]:
    """Split a dense or sparse row into cells, with empty text for a missing value."""
    tokens = _tokenize(line)
    if "{" in tokens[1:]:
        raise InputError(f"line {number} ends in a row weight. Move the weights into an attribute.")
    if tokens and tokens[0] == "{":
        tokens = _expand_sparse_record(number, tokens, attributes)
    if len(tokens) != len(attributes):
        raise InputError(
            f"line {number} has {len(tokens)} values, but {len(attributes)} attributes are declared. "
            "Write ? for a missing value, and quote text that holds spaces or commas."
        )
    return ["" if token == "?" else _unquote(token) for token in tokens]


def _expand_sparse_record(number: int, tokens: list[str], attributes: Sequence[Attribute]) -> list[str]:
    """Turn the tokens of ``{index value, ...}`` into one token for each attribute."""
    inner = tokens[1:-1]
    values_by_index = dict(zip(inner[::2], inner[1::2], strict=False))
    is_well_formed = tokens[-1] == "}" and len(inner) == 2 * len(values_by_index)
    dense = []
    for index, attribute in enumerate(attributes):
        # What a sparse row leaves out is zero, which for a nominal attribute is its first level.
        zero = attribute.levels[0] if attribute.levels else "0"
        dense.append(values_by_index.pop(str(index), zero))
    if values_by_index or not is_well_formed:
        raise InputError(f"line {number} should pair attribute numbers with values, as in {{0 1.5, 3 a}}.")
    return dense


def _convert_attribute(attribute: Attribute, cells: Sequence[str], line_numbers: Sequence[int]) -> Any:
    """Convert a column's cells to its declared type."""
    if attribute.kind in _NUMERIC_KINDS:
        return convert_column(cells, np.array(line_numbers), given_mark=None, default_mark=".")
    if attribute.kind != "nominal":
        return convert_text_column(cells)
    unknown = set(cells) - {"", *attribute.levels}
    if unknown:
        row = next(row for row, cell in enumerate(cells) if cell in unknown)
        raise InputError(
            f"line {line_numbers[row]} has {cells[row]!r} for {attribute.name!r}, whose levels are "
            f"{format_items(attribute.levels)}. Correct it, or add it to the @attribute line."
        )
    return require("pandas", "files").Categorical([cell or None for cell in cells], attribute.levels)
