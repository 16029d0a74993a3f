"""Notes, which are remarks on a result. Code tells notes apart by their topic, and only people read their text."""

import enum
from typing import NamedTuple


class Topic(enum.StrEnum):
    """What a note is about. A note in a saved file of format 1 has the topic `OTHER`."""

    TABLE = enum.auto()
    REPEATS = enum.auto()
    TERMS = enum.auto()
    NUMBERS = enum.auto()
    BOUNDS = enum.auto()
    PRECISION = enum.auto()
    SEARCH = enum.auto()
    ERRORS = enum.auto()
    HAZARD = enum.auto()
    OTHER = enum.auto()


class Note(NamedTuple):
    """A remark for the user, with its topic."""

    topic: Topic
    text: str

    def __str__(self) -> str:
        return self.text
