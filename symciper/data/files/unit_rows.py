"""Telling a row of units, such as ``s, kg, m/s``, from a row of names."""

import re
from collections.abc import Sequence

_SI_UNIT = r"[fpnuµμmcdhkMG]?(?:m|s|g|A|K|V|W|J|N|Pa|Hz|L|M|S|F|C|Ω|Ω|Ohm|ohm|mol|bar|eV|Wh|Ah|VA|Nm|rad|Bq|Gy|Sv|cal)"
_OTHER_UNIT = (
    r"[numkMG][TlHB]|[%‰Åh$€£¥]|[°º] ?[CFK]?|dB[A-Za-z]?|mmHg|a\.? ?u\.?"
    r"|(?i:deg(?:rees?)? ?[CFK]?|celsius|kelvin|[mu]?sec(?:ond)?s?|min(?:ute)?s?|hrs?|hours|days?|years|yr"
    r"|volts?|amps?|watts?|grams|in|inch(?:es)?|ft|feet|lbf?s?|oz|mph|kph|psi|atm|torr|rpm|pp[mb]|cps|counts|lux|percent"
    r"|met(?:er|re)s|(?:wt|vol|at)\.? ?%|% ?RH|arb\.?(?: units?)?|usd|eur)"
)
# One unit with its exponent, such as m^2.
_FACTOR = rf"(?:{_SI_UNIT}|{_OTHER_UNIT})(?:\^?[-−]?\d|[⁻¹²³]+)?"
# Anything in brackets, or a product or quotient of factors.
_UNIT = re.compile(rf"\[.*\]|\(.*\)|(?:1?/)?{_FACTOR}(?:[ */·.]{_FACTOR})*")
_NO_UNIT = ("", "-", "--", "1")


def is_unit_row(cells: Sequence[str]) -> bool:
    """Return whether over two thirds of the stated cells are units. A few are not enough: V and m are also names.

    >>> is_unit_row(["s", "kg/m^3", "[furlong]", "-"]), is_unit_row(["t", "V", "A"])
    (True, False)
    """
    stated = [cell for cell in cells if cell not in _NO_UNIT]
    units = [cell for cell in stated if _UNIT.fullmatch(cell)]
    return 3 * len(units) > 2 * len(stated)
