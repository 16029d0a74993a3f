"""The library's options as flags: adding them to a parser, and rewriting messages that name them."""

import argparse
import dataclasses
import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from symciper.request.options import Options

# The field and the flag of each option. "names" is left out: the file reader has its own --names, which can also
# supply a header. So is "inputs", which `input_table` works out from --inputs or --ignore, and "parameters", which
# has the several flags of `parameter_flags`.
_OWN_FLAGS = ("names", "inputs", "parameters")
FIELDS = {field.name: field for field in dataclasses.fields(Options) if field.name not in _OWN_FLAGS}
FLAGS = {name: "--" + name.replace("_", "-") for name in FIELDS}


class CollectPairs(argparse.Action):
    """Gathers a repeated NAME=VALUE flag in a dictionary."""

    def __call__(self, parser: Any, namespace: argparse.Namespace, text: Any, option_string: Any = None) -> None:
        name, _, value = text.rpartition("=")
        name = name.strip()
        pairs = getattr(namespace, self.dest) or {}
        if not name or name in pairs:
            raise argparse.ArgumentError(self, f"expected {self.metavar}, once for each name, not {text!r}")
        setattr(namespace, self.dest, pairs | {name: self.parse_value(value.strip())})

    def parse_value(self, text: str) -> Any:
        return text


class CollectRanges(CollectPairs):
    """Gathers a repeated NAME=LOW:HIGH flag in a dictionary."""

    def parse_value(self, text: str) -> Any:
        try:
            return _parse_range(text)
        except argparse.ArgumentTypeError as error:
            raise argparse.ArgumentError(self, str(error)) from None


def _parse_range(text: str) -> tuple[float | None, float | None]:
    """Read LOW:HIGH, where either may be left out, or one number for both."""
    ends = text.split(":") if ":" in text else [text, text]
    try:
        low, high = (float(end) if end.strip() else None for end in ends)
    except ValueError:
        raise argparse.ArgumentTypeError(f"expected a number, or a range such as 0:10 or 0:, not {text!r}") from None
    return low, high


# The keywords of `add_argument` for each kind of option. Any other kind takes one word of text.
# The values are checked by the library.
ARGUMENTS_BY_KIND: dict[str, dict[str, Any]] = {
    "whole": {"type": int, "metavar": "N"},
    "number": {"type": float, "metavar": "X"},
    "flag": {"action": argparse.BooleanOptionalAction},
    "auto": {"action": argparse.BooleanOptionalAction},
    "column": {"metavar": "COLUMN"},
    "text": {"metavar": "FORMULA"},
    "names": {"action": "append", "metavar": "A,B"},
    "formula": {"action": "append", "metavar": "TERMS"},
    "units": {"action": CollectPairs, "metavar": "NAME=UNIT"},
    "range": {"type": _parse_range, "metavar": "LOW:HIGH"},
    "ranges": {"action": CollectRanges, "metavar": "TERM=X"},
}

# What may be an option in a message: a word in backticks, or a word with an optional =value that is not part of a
# path or a formula.
_MENTION = re.compile(
    r"""
      (?<!\w) (?: '(?:[^'\\]|\\.)*' | "(?:[^"\\]|\\.)*" )     # quoted text, which is passed over
    | `(?P<backticked>\w+)`
    | (?<![\w./\\*-]) (?P<name>\w+) (?: =(?P<value>"[\w-]+"|'[\w-]+'|[\w.+-]*\w) | (?![\w/\\*^-]|\.\w) )
    """,
    re.VERBOSE,
)
# Options without an underscore that messages never use as ordinary English words.
_NEVER_PROSE = ("require", "forbid", "hierarchy", "initial")


def add_options(
    parser: argparse.ArgumentParser,
    only: Collection[str] = FIELDS,
    defaults: Mapping[str, Any] | None = None,
    helps: Mapping[str, str] | None = None,
) -> None:
    """Add a flag for each option in ``only``, under the heading of its topic.

    ``defaults`` has those that differ for this command. They change only the help. ``helps`` has the words for options
    that mean something else here.
    """
    defaults = defaults or {}
    helps = helps or {}
    groups = {}
    for name, field in FIELDS.items():
        if name not in only:
            continue
        topic = field.metadata["about"]
        if topic not in groups:
            groups[topic] = parser.add_argument_group(topic)
        metadata = {**field.metadata, "help": helps.get(name, field.metadata["help"])}
        help_text = _build_help(metadata, defaults.get(name, field.default))
        keywords = ARGUMENTS_BY_KIND.get(field.metadata["kind"].name, {"metavar": "NAME"})
        groups[topic].add_argument(FLAGS[name], help=help_text, **keywords)


def _build_help(metadata: Mapping[str, Any], default: object) -> str:
    """Write an option's help with its choices and its default, escaped for argparse."""
    help_text: str = metadata["help"]
    if choices := metadata["kind"].choices:
        help_text += f": {', '.join(choices)}"
    if isinstance(default, bool):
        default = "yes" if default else "no"
    if default is not None:
        help_text += f" (default: {default})"
    return help_text.replace("%", "%%")


def get_given_options(arguments: argparse.Namespace) -> dict[str, Any]:
    """Return the library's options that were typed, so that the others keep their defaults."""
    return {name: value for name, value in vars(arguments).items() if name in FIELDS and value is not None}


def get_given_values(arguments: argparse.Namespace, names: Iterable[str]) -> dict[str, Any]:
    """Return the values of those of some flags that were typed."""
    return {name: getattr(arguments, name) for name in names if getattr(arguments, name) is not None}


def rewrite_with_flags(message: str, flags: Mapping[str, str] = FLAGS) -> str:
    """Rewrite the options that a message names as their flags.

    A word such as "missing" is also English, so it counts only with a value, in backticks or as the first word.

    >>> print(rewrite_with_flags('''Column 'max_size' has a missing cell. Raise max_size, or pass missing="drop".'''))
    Column 'max_size' has a missing cell. Raise --max-size, or pass --missing drop.
    """

    def rewrite_mention(mention: re.Match[str]) -> str:
        name = mention["backticked"] or mention["name"]
        if name not in flags:
            return mention[0]
        flag = flags[name]
        value = mention["value"]
        if value == "True":
            return flag
        if value == "False":
            return flag.replace("--", "--no-")
        if value:
            return flag + " " + value.strip("\"'")
        is_option = mention["backticked"] or mention.start() == 0 or "_" in name or name in _NEVER_PROSE
        return flag if is_option else mention[0]

    return _MENTION.sub(rewrite_mention, message)
