"""The errors and the warning that symciper raises, and helpers for the wording of their messages."""

import contextlib
import difflib
import warnings
from collections.abc import Iterable, Iterator
from contextvars import ContextVar

_WARNINGS_SILENCED = ContextVar("warnings_silenced", default=False)
_MAX_COMPARED_CHARACTERS = 200  # of a mistyped name, so that a very long one is still quick to compare


class SymciperError(Exception):
    """The root of every error that symciper raises on purpose."""


class InputError(SymciperError, ValueError):
    """A table, file, formula or option cannot be used. The message names the cause and the way out."""


class MissingExtraError(SymciperError, ImportError):
    """A feature needs an optional package that is not installed."""


class SymciperWarning(UserWarning):
    """A result was returned, but part of it needs attention."""


def warn(message: str, stacklevel: int) -> None:
    """Issue a `SymciperWarning`, unless this thread is inside `silence_warnings`."""
    if not _WARNINGS_SILENCED.get():
        warnings.warn(message, SymciperWarning, stacklevel=stacklevel + 1)


@contextlib.contextmanager
def silence_warnings() -> Iterator[None]:
    """Silence `warn` in this thread. `warnings.catch_warnings` would change the filters of the whole process."""
    token = _WARNINGS_SILENCED.set(True)
    try:
        yield
    finally:
        _WARNINGS_SILENCED.reset(token)


def format_items(items: Iterable[object], most: int = 12) -> str:
    """Quote some items for a message, and say how many more there are than ``most``.

    >>> format_items("abc", most=2)
    "'a', 'b' and 1 more"
    """
    quoted_items = [repr(str(item) if isinstance(item, str) else item) for item in items]  # not as np.str_('a')
    text = ", ".join(quoted_items[:most])
    if len(quoted_items) > most:
        text += f" and {len(quoted_items) - most} more"
    return text


def suggest_name(name: object, known: Iterable[str]) -> str:
    """Offer the known name that is nearest to a mistyped one, or else list the known names.

    >>> suggest_name("volum", ["Girth", "Volume"])
    "Did you mean 'Volume'?"
    """
    known = list(known)
    closest = find_closest_name(name, known)
    if closest is None:
        return f"Choose from {format_items(known)}."
    return f"Did you mean {closest!r}?"


def find_closest_name(name: object, known: Iterable[str]) -> str | None:
    """Return the known name that is most like a name, ignoring case, or None if none is close."""
    known_by_folded = {option.casefold(): option for option in known}
    folded_name = str(name).casefold()[:_MAX_COMPARED_CHARACTERS]
    matches = difflib.get_close_matches(folded_name, known_by_folded, n=1)
    return known_by_folded[matches[0]] if matches else None
