"""The alphabets of a table: its columns as they are, centred, and with the factors of a language of laws."""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from symciper.algebra import shapes
from symciper.algebra.alphabet import Alphabet, Powers
from symciper.algebra.language import ROOTS, Language
from symciper.algebra.reading import read_factor
from symciper.algebra.terms import TARGET, Atom, centred, compound, indicator, power, term_of
from symciper.data.table import Table
from symciper.errors import InputError
from symciper.fitting.columns import Columns, Recipe

HIGHEST_POWER = 12
MAX_PAIRS = 45
LOG = "log(u0)"


def polynomial_alphabet(table: Table, centre: bool = False) -> Alphabet:
    letters: dict[Atom, Powers] = {}
    for index, column in enumerate(table.notation.columns):
        if index in table.idle:
            continue
        if column.levels is not None:
            letters |= {indicator(index, level): Powers(cap=1) for level in range(len(column.levels))}
            continue
        values, ends = table.sample.inputs[index], (table.low[index], table.high[index])
        two_valued = bool(((values == ends[0]) | (values == ends[1])).all())  # its powers say nothing new
        flag = two_valued and 0 in ends
        atom = centred(index, round_centre(table, index)) if centre and not flag else Atom(index)
        letters[atom] = Powers(cap=1 if two_valued else math.inf)
    return Alphabet(table.notation, letters)


def round_centre(table: Table, index: int) -> float:
    """Return the roundest number near a column's mean, or 0 if that is near enough."""
    values, counts = table.sample.inputs[index], table.sample.weights if table.sample.windows is None else None
    mean = float(np.average(values, weights=counts))
    spread = math.sqrt(np.average((values - mean) ** 2, weights=counts))
    if abs(mean) <= spread / 2 or not spread:
        return 0.0
    top = math.floor(math.log10(abs(mean))) + 1
    steps = ((multiple, place) for place in range(top, top - 18, -1) for multiple in (10, 5))
    roundings = (float(f"{round(mean / (multiple * 10.0**place)) * multiple}e{place}") for multiple, place in steps)
    return next((near for near in roundings if abs(near - mean) <= spread / 5), mean)


def law_alphabet(table: Table, language: Language) -> Alphabet:
    """Return the alphabet of a language, without the atoms that are undefined on some row."""
    letters, sample = polynomial_alphabet(table).letters, Columns(table.sample, Recipe())
    ranges = {a: (table.low[a.column], table.high[a.column]) for a, powers in letters.items() if powers.cap > 1}
    for atom, (low, high) in ranges.items():
        letters[atom] = Powers(
            HIGHEST_POWER,
            0,
            language.negative_exponents and (low > 0 or high < 0),
            language.half_exponents and low >= 0,
        )
    found = {atom: Powers(3 if atom.shape == LOG else 2, 1) for atom in _functions(ranges, language)}
    found |= dict(_pairs(ranges, language) if language.pairs else ())
    own = [_own_factor(factor, table) for factor in language.factors]
    for atom, powers in (found | dict.fromkeys(own, Powers(4, 1))).items():
        values = sample.unscaled(atom)
        low, high = values.min(), values.max()
        if np.isfinite([low, high]).all() and low < high:
            negative = language.negative_exponents and (low > 0 or high < 0)
            letters[atom] = powers._replace(negative=bool(negative), halves=bool(powers.halves and low > 0))
        elif atom in own:
            raise InputError(f"The factor {table.notation.name(power(atom))} is constant, or undefined on some rows.")
    if language.ratios:
        letters[TARGET] = Powers(cap=1)
    families = {family.shape: family.powers for family in language._scaled}
    if language.fitted_exponents:
        families[shapes.FITTED_POWER] = Powers(1, 0)
        families |= {
            shape: Powers(6 * per, 2 + (per > 5), language.negative_exponents, per=per) for per, shape in ROOTS.items()
        }
    return Alphabet(table.notation, letters, families)


def _functions(ranges: dict[Atom, tuple[float, float]], language: Language) -> Iterator[Atom]:
    """Yield the functions of a variable that are defined, and are neither straight nor wild, over its range."""
    for atom, (low, high) in ranges.items():
        for name in language.functions:
            if low > 0 if name == "log" else high - low > 0.2 and max(-low, high) < (30 if name == "exp" else 200):
                yield compound(f"{name}(u0)", power(atom))


def _pairs(ranges: dict[Atom, tuple[float, float]], language: Language) -> Iterator[tuple[Atom, Powers]]:
    """Yield the difference, the sum and the logarithm of the ratio of variables of like size, the most alike first."""
    sizes = {atom: math.log(max(-low, high)) for atom, (low, high) in ranges.items()}
    pairs = sorted((abs(sizes[a] - sizes[b]), a, b) for a, b in itertools.combinations(sizes, 2))
    for gap, a, b in pairs[:MAX_PAIRS]:
        for shape in (shapes.DIFFERENCE, shapes.SUM) if gap < math.log(100) else ():
            yield compound(shape, power(a), power(b)), Powers(HIGHEST_POWER, 1, halves=language.half_exponents)
        if gap < math.log(1000) and "log" in language.functions and min(ranges[a][0], ranges[b][0]) > 0:
            yield compound(LOG, term_of({a: 1, b: -1})), Powers(2, 2)


def _own_factor(factor: object, table: Table) -> Atom:
    try:
        return read_factor(factor, table.notation)
    except InputError as error:
        raise InputError(f"factors: {error}") from None
