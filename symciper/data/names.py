"""What a column's name says about its contents, and how known names are found in a new table."""

import re
from collections.abc import Iterable

_IDENTIFIER_NAME = re.compile(r"(.*[\W_])?id|index|unnamed: \d+", re.IGNORECASE)
_NUMBER_SIGN = r"(no|nr|num|number|#|№|n°|nº)"
_RECORD = r"(row|line|rec|record|obs|observation|entry|item|case|sample|serial|seq|subject|patient)"
# "n", "step" and "cycle number" are left out, because what they count may well be a cause of the target.
_ROW_NUMBER_NAME = re.compile(
    rf"\W*({_NUMBER_SIGN}|{_RECORD}s?|({_RECORD}|s|sl|sr|lfd)[\W_]*{_NUMBER_SIGN}"
    r"|row[\W_]*(names?|id|idx|index|count)|idx|level_0|\.\.\.1|)\W*",
    re.IGNORECASE,
)


def is_identifier_name(name: str) -> bool:
    """Return whether a name is one such as ``id``, ``user_id`` or ``index``."""
    return bool(_IDENTIFIER_NAME.fullmatch(name))


def is_row_number_name(name: str) -> bool:
    """Return whether a name is one that people and programs give to a column of row numbers.

    >>> [is_row_number_name(name) for name in ("No.", "row_number", "Sr No", "year", "atomic number")]
    [True, True, True, False, False]
    """
    return bool(_ROW_NUMBER_NAME.fullmatch(name))


def match_names(known: Iterable[str], offered: Iterable[str]) -> dict[str, str]:
    """Map known names to offered ones: to the same name or, where that is unambiguous, to one in another letter case.

    >>> match_names(["load", "T", "t"], ["Load", "T"])
    {'T': 'T', 'load': 'Load'}
    """
    known_names = dict.fromkeys(known)
    offered_names = dict.fromkeys(offered)
    matches = {name: name for name in known_names if name in offered_names}

    unmatched_known = _group_ignoring_case(name for name in known_names if name not in matches)
    unmatched_offered = _group_ignoring_case(name for name in offered_names if name not in matches)
    for folded_name, names in unmatched_known.items():
        candidates = unmatched_offered.get(folded_name, [])
        if len(names) == 1 and len(candidates) == 1:
            matches[names[0]] = candidates[0]
    return matches


def _group_ignoring_case(names: Iterable[str]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for name in names:
        groups.setdefault(str(name).casefold(), []).append(name)
    return groups
