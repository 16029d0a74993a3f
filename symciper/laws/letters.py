"""Building the alphabet of laws for one table: which powers and functions its columns allow."""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from symciper.algebra.alphabet import Alphabet, Powers
from symciper.algebra.language import Language, list_family_shapes
from symciper.algebra.settings import ALGEBRA_SETTINGS
from symciper.algebra.shapes.fixed import ABS, DIFFERENCE, DISTANCE, LOG, SUM, WAVES_OF_DIFFERENCE
from symciper.algebra.shapes.roots import FITTED_POWER, ROOTS
from symciper.algebra.shapes.shape import Shape
from symciper.algebra.term_reader import read_factor
from symciper.algebra.terms import Atom, build_term, compound, power
from symciper.arrays import Floats
from symciper.data.table import Table
from symciper.errors import InputError
from symciper.fitting.columns import ColumnScaling, DesignColumns
from symciper.laws.alphabet import LawAlphabet
from symciper.laws.settings import LAW_SETTINGS
from symciper.request.alphabets import build_polynomial_alphabet

USER_FACTOR_POWERS = Powers(max_exponent=4, price=1)
MAX_ROOT_EXPONENT = 6  # the largest p/q in a power such as x^(2/3)

Ranges = dict[Atom, tuple[float, float]]  # the lowest and the highest value of each variable


def build_law_alphabet(table: Table, language: Language) -> Alphabet:
    """Return the alphabet of a language, without the atoms that are undefined on some row."""
    letters = build_polynomial_alphabet(table).letters
    sample = DesignColumns(table.sample, ColumnScaling())
    variables = [atom for atom, powers in letters.items() if powers.max_exponent > 1]  # a flag or a level has no powers
    ranges = {atom: (table.low[atom.column], table.high[atom.column]) for atom in variables}
    magnitudes = np.abs(table.sample.target)
    has_spikes = magnitudes.max() > LAW_SETTINGS.spike_ratio * np.median(magnitudes)

    def may_divide_by(values: Floats) -> bool:
        keeps_sign = values.min() > 0 or values.max() < 0
        return bool(language.negative_exponents and (keeps_sign or (has_spikes and values.all())))

    for atom, (low, high) in ranges.items():
        letters[atom] = Powers(
            max_exponent=ALGEBRA_SETTINGS.max_exponent,
            negative=may_divide_by(np.append(sample.evaluate_unscaled(atom), (low, high))),
            halves=bool(language.half_exponents and low >= 0),
        )

    functions = dict(_list_functions_of_variables(ranges, language))
    if language.pairs:
        functions.update(_list_functions_of_pairs(ranges, language))
    user_factors = [_read_user_factor(factor, table) for factor in language.factors]
    functions.update(dict.fromkeys(user_factors, USER_FACTOR_POWERS))
    for atom, powers in functions.items():
        values = sample.evaluate_unscaled(atom)
        low, high = values.min(), values.max()
        if np.isfinite([low, high]).all() and low < high:
            letters[atom] = powers._replace(negative=may_divide_by(values), halves=bool(powers.halves and low > 0))
        elif atom in user_factors:
            raise InputError(
                f"The factor {table.notation.format_term(power(atom))} is constant, or undefined on some rows."
            )
    return LawAlphabet(table.notation, letters, _list_families(language), language)


def _list_families(language: Language) -> dict[Shape, Powers]:
    """Return the shapes that may be applied to any operand."""
    families = {shape: Powers.from_shape(shape) for shape in list_family_shapes(language.scaled, scaled=True)}
    if language.fitted_exponents:
        families[FITTED_POWER] = Powers.from_shape(FITTED_POWER)
        for order, root in ROOTS.items():
            families[root] = Powers(
                max_exponent=MAX_ROOT_EXPONENT * order,
                price=root.price,
                negative=language.negative_exponents,
                steps_per_cost=order,
            )
    return families


def _list_functions_of_variables(ranges: Ranges, language: Language) -> Iterator[tuple[Atom, Powers]]:
    """Yield the functions without parameters, such as sin(x), that suit the range of each variable."""
    for atom, (low, high) in ranges.items():
        for shape in list_family_shapes(language.functions, scaled=False):
            if shape.suits_range(low, high):
                yield compound(shape, power(atom)), Powers.from_shape(shape)


def _list_functions_of_pairs(ranges: Ranges, language: Language) -> Iterator[tuple[Atom, Powers]]:
    """Yield the functions of two variables of like magnitude, the most alike first."""
    log_sizes = {atom: math.log(max(-low, high)) for atom, (low, high) in ranges.items()}
    pairs = sorted((abs(log_sizes[a] - log_sizes[b]), a, b) for a, b in itertools.combinations(log_sizes, 2))
    for log_ratio, a, b in pairs[: LAW_SETTINGS.max_column_pairs]:
        low_a, high_a = ranges[a]
        low_b, high_b = ranges[b]
        if log_ratio < math.log(LAW_SETTINGS.max_ratio_for_sum):
            powers = Powers(max_exponent=ALGEBRA_SETTINGS.max_exponent, price=1, halves=language.half_exponents)
            yield compound(DIFFERENCE, power(a), power(b)), powers
            yield compound(SUM, power(a), power(b)), powers

        has_logarithm = LOG.family in language.functions and min(low_a, low_b) > 0
        if has_logarithm and log_ratio < math.log(LAW_SETTINGS.max_ratio_for_logarithm):
            yield compound(LOG, build_term({a: 1, b: -1})), Powers(max_exponent=2, price=2)

        if log_ratio < math.log(LAW_SETTINGS.max_ratio_for_distance):
            overlap = min(high_a, high_b) - max(low_a, low_b)
            if ABS.family in language.functions and overlap > 0:
                yield compound(DISTANCE, power(a), power(b)), Powers(max_exponent=1, price=2)
            for name, wave in WAVES_OF_DIFFERENCE.items():
                if name in language.functions and wave.suits_range(low_a, high_a) and wave.suits_range(low_b, high_b):
                    yield compound(wave, power(a), power(b)), Powers(max_exponent=1, price=2)


def _read_user_factor(factor: object, table: Table) -> Atom:
    try:
        return read_factor(factor, table.notation)
    except InputError as error:
        raise InputError(f"factors: {error}") from None
