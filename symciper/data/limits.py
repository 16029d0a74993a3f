"""Reading censored values: cells of the target such as ``<0.1`` or ``≥ 14``, which give only a limit.

Such a row holds its limit as the target, and its *side* says where the true value lies.
"""

import re
from typing import Any, NamedTuple

import numpy as np

from symciper.arrays import Array, Floats
from symciper.data.block import Block

BELOW = -1.0
MEASURED = 0.0
ABOVE = 1.0

# For a continuous quantity it makes no difference whether the limit itself is included.
_SIDES = {"<": BELOW, "<=": BELOW, "≤": BELOW, ">": ABOVE, ">=": ABOVE, "≥": ABOVE}
_LIMIT = re.compile(r"\s*(?P<sign>[<>]=?|[≤≥])\s*(?P<number>\D{0,4}\d.*)")


class LimitCounts(NamedTuple):
    """How many rows lie below a limit and above one, and the sum of the counts of all those rows."""

    below: int = 0
    above: int = 0
    weight: float = 0.0

    @classmethod
    def from_block(cls, block: Block) -> "LimitCounts":
        if block.sides is None:
            return cls()
        return cls(
            below=int(np.sum(block.sides == BELOW)),
            above=int(np.sum(block.sides == ABOVE)),
            weight=float(block.weights[block.sides != MEASURED].sum()),
        )

    def merge(self, other: "LimitCounts") -> "LimitCounts":
        return LimitCounts(self.below + other.below, self.above + other.above, self.weight + other.weight)

    @property
    def rows(self) -> int:
        return self.below + self.above


def split_limit(cell: Any) -> tuple[str, Any]:
    """Return a cell's sign of inequality, which may be empty, and the rest of the cell.

    >>> split_limit("<= 0,5 mg"), split_limit("<LOD"), split_limit(2.5)
    (('<=', '0,5 mg'), ('', '<LOD'), ('', 2.5))
    """
    text = cell.decode(errors="replace") if isinstance(cell, bytes) else cell
    match = _LIMIT.fullmatch(text) if isinstance(text, str) else None
    return (match["sign"], match["number"]) if match else ("", cell)


def split_limits(values: Array) -> tuple[Array, Floats | None]:
    """Return a column without its signs of inequality, and each row's side, or None if no cell has a sign."""
    if values.dtype.kind not in "OSUT":
        return values, None
    parts = [split_limit(cell) for cell in values.tolist()]
    sides = np.array([_SIDES.get(sign, MEASURED) for sign, _ in parts])
    if not sides.any():
        return values, None
    return np.fromiter((rest for _, rest in parts), object, len(parts)), sides
