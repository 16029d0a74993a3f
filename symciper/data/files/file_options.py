"""What the user says about a file."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from symciper.errors import InputError

SPELLED = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "space": " ", "whitespace": " "}


@dataclass(frozen=True)
class FileOptions:
    """The options of `read_table`. None leaves the matter to the file."""

    separator: str | None
    decimal: str | None
    header_row: int | None
    sheet: str | int | None
    encoding: str | None
    names: tuple[str, ...] | None
    text: frozenset[str] = frozenset()  # columns that other files of the same table have shown to be text

    @classmethod
    def checked(
        cls,
        separator: str | None,
        decimal: str | None,
        header_row: int | None,
        sheet: str | int | None,
        encoding: str | None,
        names: str | Sequence[str] | None,
    ) -> Self:
        """Check the options and give each one spelling."""
        if separator is not None:
            separator = SPELLED.get(separator.lower(), separator)
            if len(separator) != 1 or separator in '"\r\n\0':
                raise InputError(f"--separator takes one character, 'tab' or 'space', not {separator!r}.")
        if decimal not in (None, ".", ","):
            raise InputError(f"--decimal takes '.' or ',', not {decimal!r}.")
        if header_row is not None and (not isinstance(header_row, int) or header_row < 1):
            raise InputError(f"--header-row counts lines from 1, so it cannot be {header_row!r}.")
        if names is not None:
            names = tuple(name.strip() for name in (names.split(",") if isinstance(names, str) else names))
            if not names or not all(names) or len(set(names)) < len(names):
                raise InputError(f"--names takes a different name for each column, not {','.join(names)!r}.")
        return cls(separator, decimal, header_row, sheet, encoding, names)

    def refuse(self, kind: str, *options: str) -> None:
        """Stop at an option that would have no effect on this kind of file."""
        for option in options:
            if getattr(self, option) is not None:
                raise InputError(f"--{option.replace('_', '-')} does not apply to {kind}. Leave it out.")
