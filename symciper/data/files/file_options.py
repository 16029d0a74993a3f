"""The options with which a user says how to read a file."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from symciper.errors import InputError

_SEPARATORS_BY_NAME = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "space": " ", "whitespace": " "}


@dataclass(frozen=True)
class FileOptions:
    """The options of `read_table`. An option that is None is detected from the file.

    ``text_columns`` is not the user's: it names the columns that other files of the same table have shown to be text.
    Nor is ``label_columns``, which names those whose cells are known to be labels, even if they look like numbers.
    """

    separator: str | None
    decimal: str | None
    header_row: int | None
    sheet: str | int | None
    encoding: str | None
    names: tuple[str, ...] | None
    text_columns: frozenset[str] = frozenset()
    label_columns: frozenset[str] = frozenset()

    @classmethod
    def from_arguments(
        cls,
        separator: str | None,
        decimal: str | None,
        header_row: int | None,
        sheet: str | int | None,
        encoding: str | None,
        names: str | Sequence[str] | None,
    ) -> Self:
        """Check the user's options, and bring each into its canonical form."""
        if separator is not None:
            separator = _SEPARATORS_BY_NAME.get(separator.lower(), separator)
            if len(separator) != 1 or separator in '"\r\n\0':
                raise InputError(f"--separator takes one character, 'tab' or 'space', not {separator!r}.")
        if decimal not in (None, ".", ","):
            raise InputError(f"--decimal takes '.' or ',', not {decimal!r}.")
        if header_row is not None and (not isinstance(header_row, int) or header_row < 1):
            raise InputError(f"--header-row counts lines from 1, so it cannot be {header_row!r}.")
        if isinstance(names, str):
            names = names.split(",")
        if names is not None:
            names = tuple(name.strip() for name in names)
            if not names or not all(names) or len(set(names)) < len(names):
                raise InputError(f"--names takes a different name for each column, not {','.join(names)!r}.")
        return cls(
            separator=separator, decimal=decimal, header_row=header_row, sheet=sheet, encoding=encoding, names=names
        )

    def refuse_inapplicable(self, file_kind: str, *options: str) -> None:
        """Raise an error if one of some options is set, since it would have no effect on this kind of file."""
        for option in options:
            if getattr(self, option) is not None:
                raise InputError(f"--{option.replace('_', '-')} does not apply to {file_kind}. Leave it out.")
