"""Reading amounts: numbers that are written with a currency sign, a unit or ``%``, as ``-$1,200.50`` or ``12,5 kg``.

A cell such as ``1,200`` is a different number under each decimal mark. Every cell is therefore read both ways, and
the column as a whole decides.
"""

import functools
import math
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from symciper.algebra.labels import Level
from symciper.algebra.notation import NumberFormat
from symciper.data.dates import MISSING_MARKERS
from symciper.data.settings import DATA_SETTINGS

_THOUSANDS = " \u00a0\u2009\u202f'\u2019"  # these are never decimal marks
_OTHER_MARK = {".": ",", ",": "."}
_CURRENCY_SIGN = "[$¢£¤¥\u20a0-\u20bf]"
# Other letters before a number make it a label, as in "A12" or "LOT 7".
_CURRENCY = rf"[A-Z]{{0,2}}{_CURRENCY_SIGN}|USD|EUR|GBP|JPY|CHF|CAD|AUD|CNY|INR|SEK|NOK|DKK|PLN|Rs\.?|kr\.?"
_UNIT = rf"(?:[^\W\d_]|[%‰°℃℉/]|{_CURRENCY_SIGN})[\w%°/^·*.$€£⁻-]{{0,11}}(?: [^\W\d_]{{1,4}})?"
_AMOUNT = re.compile(
    rf"(?P<sign>[-+]?)\s*(?P<currency>{_CURRENCY})?\s*(?P<inner_sign>[-+]?)"
    rf"(?P<digits>[.,]?[0-9](?:[0-9.,{_THOUSANDS}]*[0-9])?(?:[eE][-+]?[0-9]+)?+)\s*(?P<unit>{_UNIT})?"
)
_IN_BRACKETS = re.compile(r"([^(]*)\(([^-+()]+)\)(.*)")  # an accountant's negative amount
_DASH = re.compile(rf"({_CURRENCY})\s*-|-\s*({_CURRENCY})")  # and an accountant's zero


def _compile_number_pattern(mark: str) -> re.Pattern[str]:
    """Return the pattern of an unsigned number that has a given decimal mark."""
    separator = f"[{_OTHER_MARK[mark]}{_THOUSANDS}]"
    in_thousands = rf"[1-9]\d{{0,2}}(?:{separator}\d{{3}})+"
    in_lakhs = rf"[1-9]\d?(?:{separator}\d\d)+{separator}\d{{3}}"  # as in India: 12,34,567
    return re.compile(rf"(?:{in_thousands}|{in_lakhs}|\d*)(?:[{mark}]\d+)?(?:[eE][-+]?\d+)?")


_NUMBER_PATTERNS = {mark: _compile_number_pattern(mark) for mark in _OTHER_MARK}


class Amount(NamedTuple):
    """A cell's unit, which may be empty, and its value under each decimal mark that it can be read with."""

    unit: str
    values: dict[str, float]


@functools.lru_cache(maxsize=65536)
def parse_amount(text: str) -> Amount | None:
    """Split a cell into its number and its unit, or return None if it is no amount.

    >>> parse_amount("($1,200.50)"), parse_amount("1,200 kg").values
    (Amount(unit='$', values={'.': -1200.5}), {'.': 1200.0, ',': 1.2})
    """
    text = text.replace("\u2212", "-")
    brackets = _IN_BRACKETS.fullmatch(text)
    if brackets:
        text = "-" + "".join(brackets.groups())
    elif _DASH.fullmatch(text):
        text = text.replace("-", "").strip() + "0"

    match = _AMOUNT.fullmatch(text)
    if not match:
        return None
    if (match["currency"] and match["unit"]) or (match["sign"] and match["inner_sign"]):
        return None
    values = {}
    for mark, pattern in _NUMBER_PATTERNS.items():
        if pattern.fullmatch(match["digits"]):
            ungrouped = re.sub(f"[{_OTHER_MARK[mark]}{_THOUSANDS}]", "", match["digits"])
            values[mark] = float(match["sign"] + match["inner_sign"] + ungrouped.replace(mark, "."))
    if not values:
        return None
    return Amount(match["currency"] or match["unit"] or "", values)


def read_amount(level: Level, number_format: NumberFormat) -> float | None:
    """Return the number in a cell that has the column's unit or none. A missing cell gives NaN, and any other None."""
    if not isinstance(level, str):
        return float(level)
    if level.lower() in MISSING_MARKERS:
        return math.nan
    amount = parse_amount(level)
    if amount is None or amount.unit not in ("", *number_format.unit_forms):
        return None
    return amount.values.get(number_format.decimal)


class Totals(NamedTuple):
    """The count, sum and range of some numbers."""

    size: int = 0
    total: float = 0.0
    low: float = math.inf
    high: float = -math.inf

    def merge(self, other: "Totals") -> "Totals":
        return Totals(
            size=self.size + other.size,
            total=self.total + other.total,
            low=min(self.low, other.low),
            high=max(self.high, other.high),
        )

    @property
    def mean(self) -> float:
        """The mean, rounded to about a thousandth of the range, so that the order of summation leaves no trace."""
        if self.low == self.high:
            return self.low
        if not self.low < self.high:  # there are no numbers
            return 0.0
        decimals = 3 - math.floor(math.log10(self.high - self.low))
        return round(self.total / self.size, decimals) + 0.0  # adding 0.0 turns -0.0 into 0.0


@dataclass(frozen=True)
class AmountSurvey:
    """What a column holds if it is read as amounts. The surveys of its parts can be merged.

    Attributes
    ----------
    units
        How many cells have each unit.
    totals
        The totals of the values, under each decimal mark.
    has_hundreds
        Whether some cell is a whole number of three digits. Beside 950, the point of 1.200 marks thousands.
    strays
        How many cells are neither amounts nor missing.
    """

    units: Counter[str] = field(default_factory=Counter)
    totals: Mapping[str, Totals] = field(default_factory=lambda: dict.fromkeys(_NUMBER_PATTERNS, Totals()))
    has_hundreds: bool = False
    strays: int = 0

    @classmethod
    def from_counts(cls, counts: Mapping[Level, int]) -> "AmountSurvey":
        """Survey a column, given how often each of its labels occurs."""
        units = Counter[str]()
        totals = dict.fromkeys(_NUMBER_PATTERNS, Totals())
        has_hundreds = False
        strays = 0
        for level, count in counts.items():
            amount = parse_amount(str(level)) if not isinstance(level, float) else _wrap_number(level)
            if amount is None:
                if str(level).lower() not in MISSING_MARKERS:
                    strays += count
                continue
            units[amount.unit] += count
            for mark, value in amount.values.items():
                totals[mark] = totals[mark].merge(Totals(size=count, total=count * value, low=value, high=value))
            if amount.values.get(".") == amount.values.get(",") and 100 <= abs(amount.values["."]) < 1000:
                has_hundreds = True
        survey = cls(units=units, totals=totals, has_hundreds=has_hundreds, strays=strays)
        return survey.merge(cls())  # merging limits the number of units

    def merge(self, other: "AmountSurvey") -> "AmountSurvey":
        """Combine two surveys. Only the commonest units are kept, and cells with other units become strays."""
        units = self.units + other.units
        common_units = Counter(dict(units.most_common(DATA_SETTINGS.max_units)))
        return AmountSurvey(
            units=common_units,
            totals={mark: self.totals[mark].merge(other.totals[mark]) for mark in _NUMBER_PATTERNS},
            has_hundreds=self.has_hundreds or other.has_hundreds,
            strays=self.strays + other.strays + units.total() - common_units.total(),
        )

    @property
    def stated_units(self) -> list[str]:
        """The units that occur, in alphabetical order and without the empty one."""
        return sorted(unit for unit in self.units if unit)

    @property
    def number_format(self) -> NumberFormat:
        """The commonest unit, and the decimal mark that suits more cells."""
        unit = max(self.stated_units, key=self.units.__getitem__, default="")
        with_point, with_comma = self.totals["."], self.totals[","]
        if with_point.size != with_comma.size:
            return NumberFormat(unit, "." if with_point.size > with_comma.size else ",")
        # Each mark has three digits after it. It is read as in English, unless that leaves 1.200 below 950.
        comma_gives_larger = max(-with_comma.low, with_comma.high) > max(-with_point.low, with_point.high)
        return NumberFormat(unit, "," if self.has_hundreds and comma_gives_larger else ".")

    @property
    def agreement(self) -> float:
        """The share of the filled cells that have the commonest unit, or none."""
        agreeing = sum(self.units[unit] for unit in {"", *self.number_format.unit_forms})
        return agreeing / max(self.units.total() + self.strays, 1)


def _wrap_number(value: float) -> Amount:
    """Return a cell that is already a number as an amount, which is the same under both decimal marks."""
    return Amount("", dict.fromkeys(_NUMBER_PATTERNS, value))
