"""The library's options as flags, both in the parser and in messages."""

import argparse
import dataclasses
import re
from collections.abc import Collection, Mapping
from typing import Any

from symciper.request.options import Options

# The file reader has its own --names, which can also supply a header.
FIELDS = {field.name: field for field in dataclasses.fields(Options) if field.name != "names"}
FLAGS = {name: "--" + name.replace("_", "-") for name in FIELDS}


class Pairs(argparse.Action):
    """Gather a repeated NAME=VALUE flag in a dict."""

    def __call__(self, parser: Any, namespace: argparse.Namespace, text: Any, option_string: Any = None) -> None:
        name, _, value = map(str.strip, text.rpartition("="))
        pairs = getattr(namespace, self.dest) or {}
        if not name or name in pairs:
            raise argparse.ArgumentError(self, f"expected {self.metavar}, once for each name, not {text!r}")
        setattr(namespace, self.dest, pairs | {name: self.read(value)})

    def read(self, text: str) -> Any:
        return text


def _range(text: str) -> tuple[float | None, ...]:
    """Read LOW:HIGH, or one number for both."""
    try:
        low, high = (float(end) if end.strip() else None for end in (text.split(":") if ":" in text else [text] * 2))
    except ValueError:
        raise argparse.ArgumentTypeError(f"expected a number, or a range such as 0:10 or 0:, not {text!r}") from None
    return low, high


class Ranges(Pairs):
    """Gather a repeated NAME=LOW:HIGH flag."""

    def read(self, text: str) -> Any:
        try:
            return _range(text)
        except argparse.ArgumentTypeError as error:
            raise argparse.ArgumentError(self, str(error)) from None


# How each kind of option is typed. Any other kind takes one word of text. The library checks the values.
KINDS: dict[str, dict[str, Any]] = {
    "whole": {"type": int, "metavar": "N"},
    "number": {"type": float, "metavar": "X"},
    "flag": {"action": argparse.BooleanOptionalAction},
    "auto": {"action": argparse.BooleanOptionalAction},
    "column": {"metavar": "COLUMN"},
    "names": {"action": "append", "metavar": "A,B"},
    "formula": {"action": "append", "metavar": "TERMS"},
    "units": {"action": Pairs, "metavar": "NAME=UNIT"},
    "range": {"type": _range, "metavar": "LOW:HIGH"},
    "ranges": {"action": Ranges, "metavar": "TERM=X"},
}

_MENTION = re.compile(
    r"""
      (?<!\w) (?: '(?:[^'\\]|\\.)*' | "(?:[^"\\]|\\.)*" )     # quoted text, which is passed over
    | `(?P<ticked>\w+)`
    | (?<![\w./\\*-]) (?P<name>\w+) (?: =(?P<value>"[\w-]+"|'[\w-]+'|[\w.+-]*\w) | (?![\w/\\*^-]|\.\w) )
    """,
    re.VERBOSE,
)
_NEVER_PROSE = ("require", "forbid", "hierarchy", "initial")


def add_options(
    parser: argparse.ArgumentParser, only: Collection[str] = FIELDS, defaults: Mapping[str, Any] | None = None
) -> None:
    """Add a flag for each option, under the heading that it is about. ``defaults`` only corrects the help."""
    groups = {}
    for name, field in FIELDS.items():
        if name in only:
            kind, about, help = (field.metadata[key] for key in ("kind", "about", "help"))
            if about not in groups:
                groups[about] = parser.add_argument_group(about)
            if kind.choices:
                help += f": {', '.join(kind.choices)}"
            if (default := (defaults or {}).get(name, field.default)) is not None:
                help += f" (default: {('yes' if default else 'no') if isinstance(default, bool) else default})"
            typed = KINDS.get(kind.name, {"metavar": "NAME"})
            groups[about].add_argument(FLAGS[name], help=help.replace("%", "%%"), **typed)


def given_options(arguments: argparse.Namespace) -> dict[str, Any]:
    """Return the options that were typed, so that the others keep the library's defaults."""
    return {name: value for name, value in vars(arguments).items() if name in FIELDS and value is not None}


def in_flags(message: str, flags: Mapping[str, str] = FLAGS) -> str:
    """Respell the options that a message names.

    A word such as "missing" is also English, so it counts only with a value, in backticks or as the first word.

    >>> print(in_flags('''Column 'max_size' has a missing cell. Raise max_size, or pass missing="drop".'''))
    Column 'max_size' has a missing cell. Raise --max-size, or pass --missing drop.
    """

    def respelled(mention: re.Match[str]) -> str:
        name, value = mention["ticked"] or mention["name"], mention["value"]
        if name not in flags:
            return mention[0]
        if value in ("True", "False"):
            return flags[name] if value == "True" else flags[name].replace("--", "--no-")
        if value:
            return flags[name] + " " + value.strip("\"'")
        certain = mention["ticked"] or mention.start() == 0 or "_" in name or name in _NEVER_PROSE
        return flags[name] if certain else mention[0]

    return _MENTION.sub(respelled, message)
