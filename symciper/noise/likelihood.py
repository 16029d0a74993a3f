"""What a kind of error decides: how rows weigh in a fit, what their errors cost, and how wide an interval is."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

from symciper.arrays import Floats
from symciper.data.block import Block
from symciper.data.table import Table

NOISES: "dict[str, Noise]" = {}


@dataclass(frozen=True)
class Noise:
    """Normal errors of one unknown size. Another kind is a subclass, which registers itself under its name.

    Every fit minimises the sum of the rows' squared, weighted errors: its *misfit*.

    Attributes
    ----------
    name
        How users and saved files call it.
    known
        Whether the size of the errors is given, and not estimated from their scatter.
    proportional
        Whether they grow with the target.
    errors
        Unless a row's error is its target less its prediction: a function of those two that returns the errors,
        and how fast they fall as the prediction rises. Signed roots of the deviances give any likelihood.
    """

    name: ClassVar[str]
    known: ClassVar[bool] = False
    proportional: ClassVar[bool] = False
    errors: ClassVar[Callable[..., tuple[Floats, Floats]] | None] = None

    def __init_subclass__(cls) -> None:
        NOISES[cls.name] = cls()

    def fault(self, table: Table) -> str | None:
        """Say why a table cannot have such errors, and what to do."""
        return None

    def error_bars(self, block: Block) -> Floats | None:
        """Return what each row's error is divided by, or None for nothing."""
        return None

    def squares(self, misfit: Floats, rows: float) -> Floats:
        """Return the sum of squares for which normal errors would cost as many bits. Scores are given this."""
        return misfit

    def is_credible(self, scatter: float) -> bool:
        """Whether errors of this size, in error bars, have a fair code."""
        return True

    def deviation(self, scatter: float, values: Floats) -> Floats | float:
        """Return the standard deviation of new measurements about some predictions."""
        return scatter

    def described(self, scatter: float) -> str:
        return f"Residual standard deviation {scatter:.4g}"
