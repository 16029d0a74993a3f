"""The alphabet of laws for one table: which powers and functions its columns allow."""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from symciper.algebra.alphabet import Alphabet, Powers
from symciper.algebra.language import Language, shapes_in
from symciper.algebra.reading import read_factor
from symciper.algebra.settings import ALGEBRA_SETTINGS
from symciper.algebra.shapes.fixed import ABS, DIFFERENCE, DISTANCE, LOG, SUM, WAVES_OF_DIFFERENCE
from symciper.algebra.shapes.roots import FITTED_POWER, ROOTS
from symciper.algebra.terms import Atom, compound, power, term_of
from symciper.arrays import Floats
from symciper.data.table import Table
from symciper.errors import InputError
from symciper.fitting.columns import ColumnScaling, DesignColumns
from symciper.laws.alphabet import LawAlphabet
from symciper.laws.settings import LAW_SETTINGS
from symciper.request.alphabets import build_polynomial_alphabet

SPIKE = 10.0  # times the target's median size: without a value so large, no law divides by what changes sign


def build_law_alphabet(table: Table, language: Language) -> Alphabet:
    """Return the alphabet of a language, without the atoms that are undefined on some row."""
    letters, sample = build_polynomial_alphabet(table).letters, DesignColumns(table.sample, ColumnScaling())
    ranges = {a: (table.low[a.column], table.high[a.column]) for a, powers in letters.items() if powers.cap > 1}
    sizes = np.abs(table.sample.target)
    has_spikes = sizes.max() > SPIKE * np.median(sizes)

    def may_divide(values: Floats) -> bool:
        keeps_sign = values.min() > 0 or values.max() < 0
        return bool(language.negative_exponents and (keeps_sign or (has_spikes and values.all())))

    for atom, (low, high) in ranges.items():
        divides = may_divide(np.append(sample.unscaled(atom), (low, high)))
        letters[atom] = Powers(ALGEBRA_SETTINGS.max_exponent, 0, divides, bool(language.half_exponents and low >= 0))
    found = {
        compound(shape, power(atom)): Powers.of(shape)
        for atom, ends in ranges.items()
        for shape in shapes_in(language.functions, scaled=False)
        if shape.suits(*ends)
    }
    found |= dict(_pairs(ranges, language) if language.pairs else ())
    own = [_own_factor(factor, table) for factor in language.factors]
    for atom, powers in (found | dict.fromkeys(own, Powers(4, 1))).items():
        values = sample.unscaled(atom)
        low, high = values.min(), values.max()
        if np.isfinite([low, high]).all() and low < high:
            letters[atom] = powers._replace(negative=may_divide(values), halves=bool(powers.halves and low > 0))
        elif atom in own:
            raise InputError(f"The factor {table.notation.name(power(atom))} is constant, or undefined on some rows.")
    families = {shape: Powers.of(shape) for shape in shapes_in(language.scaled, scaled=True)}
    if language.fitted_exponents:
        families[FITTED_POWER] = Powers.of(FITTED_POWER)
        families |= {root: Powers(6 * n, root.price, language.negative_exponents, per=n) for n, root in ROOTS.items()}
    return LawAlphabet(table.notation, letters, families, language)


def _pairs(ranges: dict[Atom, tuple[float, float]], language: Language) -> Iterator[tuple[Atom, Powers]]:
    """Yield the functions of two variables of like size, the most alike first."""
    sizes = {atom: math.log(max(-low, high)) for atom, (low, high) in ranges.items()}
    pairs = sorted((abs(sizes[a] - sizes[b]), a, b) for a, b in itertools.combinations(sizes, 2))
    for gap, a, b in pairs[: LAW_SETTINGS.max_column_pairs]:
        for shape in (DIFFERENCE, SUM) if gap < math.log(100) else ():
            yield (
                compound(shape, power(a), power(b)),
                Powers(ALGEBRA_SETTINGS.max_exponent, 1, halves=language.half_exponents),
            )
        if gap < math.log(1000) and LOG.family in language.functions and min(ranges[a][0], ranges[b][0]) > 0:
            yield compound(LOG, term_of({a: 1, b: -1})), Powers(2, 2)
        overlap = min(ranges[a][1], ranges[b][1]) - max(ranges[a][0], ranges[b][0])
        if ABS.family in language.functions and overlap > 0 and gap < math.log(10):
            yield compound(DISTANCE, power(a), power(b)), Powers(1, 2)
        for name, wave in WAVES_OF_DIFFERENCE.items():
            if name in language.functions and wave.suits(*ranges[a]) and wave.suits(*ranges[b]) and gap < math.log(10):
                yield compound(wave, power(a), power(b)), Powers(1, 2)


def _own_factor(factor: object, table: Table) -> Atom:
    try:
        return read_factor(factor, table.notation)
    except InputError as error:
        raise InputError(f"factors: {error}") from None
