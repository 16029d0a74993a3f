"""Units of measurement: reading them with Pint, and working out the dimension of a term."""

import decimal
import functools
import math
import reprlib
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import sympy

from symciper import extras
from symciper.algebra.links import IDENTITY, Link
from symciper.algebra.notation import Notation
from symciper.algebra.terms import COMPOUND, TARGET, Atom, Term, compound, power
from symciper.arrays import Floats
from symciper.errors import InputError

LONGEST_TEXT = 100
HIGHEST_POWER = 20
TOLERANCE = 1e-11

SMALL_FRACTION = 12  # a factor such as 2 or 1/3 is part of a law, and converts no unit


class Unit(NamedTuple):
    """A unit: the powers of its base dimensions, and its size and zero in base units."""

    powers: tuple[tuple[str, float], ...] = ()
    size: float = 1.0
    zero: float = 0.0


def read_unit(unit: Any, column: str) -> Unit:
    """Read a Pint unit, or its text.

    >>> read_unit("km/min", "speed")
    Unit(powers=(('length', 1.0), ('time', -1.0)), size=16.6666666667, zero=0.0)
    """
    pint, start = extras.require("pint", "units"), f"units gives {column!r} the unit {reprlib.repr(unit)}"
    if not isinstance(unit, str | pint.Unit):
        raise InputError(f'{start}. Pass a Pint unit or text such as "m/s^2", or "1" for a pure number.')
    if isinstance(unit, str) and len(unit) > LONGEST_TEXT:
        raise InputError(f"{start}, which is longer than {LONGEST_TEXT} characters. Shorten it.")
    try:
        unit = _registry().parse_units(unit) if isinstance(unit, str) else unit
        powers = tuple(sorted((name.strip("[]"), float(value)) for name, value in unit.dimensionality.items()))
        zero, one, two = (float(type(1 * unit)(value, unit).to_root_units().magnitude) for value in range(3))
    except Exception as error:  # Pint's parser gives up in many ways
        cause = f" ({error})" if isinstance(error, pint.UndefinedUnitError) else ""
        raise InputError(
            f'{start}, which Pint cannot read as a multiple of base units{cause}. Write one like "kg*m/s^2", '
            'or "1" for a pure number or a logarithmic scale.'
        ) from None
    linear = 0 < abs(one - zero) < math.inf and math.isclose(two - one, one - zero)
    if not linear or any(not abs(value) <= HIGHEST_POWER for _, value in powers):
        raise InputError(f'{start}, which is logarithmic or extreme. Convert the column, or pass "1" for it.')
    return Unit(powers, float(f"{one - zero:.12g}"), float(f"{zero:.12g}"))


@functools.cache
def _registry() -> Any:
    # Among decimals, text such as m^9^9^9 overflows at once. Among integers it would take hours.
    return extras.require("pint", "units").UnitRegistry(non_int_type=decimal.Decimal)


class Mismatch(Exception):
    """A term has no dimension. The message finishes a sentence about the term."""


class Dimensions:
    """Judges the terms of equations for one link of a target.

    A dimension is an array of powers of the base dimensions, or None where a number may supply any.

    Parameters
    ----------
    units
        The unit of each input by its index, and of the target by ``TARGET.column``. Categories have none.
    loose
        Whether numbers may carry units.
    """

    def __init__(self, notation: Notation, units: Mapping[int, Unit], loose: bool, link: Link = IDENTITY) -> None:
        self.notation, self.units, self.loose, self.link = notation, units, loose, link
        self.bases = sorted({base for unit in units.values() for base, _ in unit.powers})
        self.pure = np.zeros(len(self.bases))
        # No rational mixture of the roots of primes vanishes, so one number can stand for a dimension.
        self._weights = np.sqrt([sympy.prime(place + 1) for place in range(len(self.bases))])
        self._mark = functools.lru_cache(maxsize=4096)(self._marked)

    @functools.cached_property
    def wanted(self) -> Floats | None:
        """The dimension of the link of the target. It raises `Mismatch` if there is none."""
        if self.loose and self.link.multiplies:
            return None
        dimension = self._atom(compound(self.link.forward, power(TARGET)))
        return None if self.loose else dimension

    def allows(self, term: Term) -> bool:
        """Whether a term can be in an equation. The search asks this of every stem times every factor."""
        total = 0.0
        for atom, exponent in term:
            total += exponent * self._mark(atom)
        return abs(total - self._mark(TARGET)) < TOLERANCE

    def fault(self, term: Term) -> str:
        """Say what is wrong with a term that is not allowed."""
        try:
            dimension = self.of(term)
        except Mismatch as mismatch:
            return str(mismatch)
        return f"has {self.words(dimension)}, but {self.notation.target!r} has {self.words(self.wanted)}"

    def of(self, term: Term) -> Floats | None:
        return _product([(self._atom(atom), exponent) for atom, exponent in term], self.pure)

    def is_sound(self, atom: Atom) -> bool:
        return not math.isnan(self._mark(atom))

    def is_pure(self, dimension: Floats | None) -> bool:
        return dimension is None or bool((np.abs(dimension) < TOLERANCE).all())

    def words(self, dimension: Floats | None) -> str:
        if dimension is None or self.is_pure(dimension):
            return "no dimension"
        powers = [(base, value) for base, value in zip(self.bases, dimension.round(9).tolist(), strict=True) if value]
        above, below = (
            [base + f"^{abs(value):g}" * (abs(value) != 1) for base, value in powers if sign * value > 0]
            for sign in (1, -1)
        )
        return f"the dimension {'/'.join(['*'.join(above) or '1', *below])}"

    def _marked(self, atom: Atom) -> float:
        """Return the number for an atom's dimension, or NaN. As a factor, the target stands for its link."""
        try:
            dimension = self.wanted if atom == TARGET else self._atom(atom)
        except Mismatch:
            return math.nan
        return 0.0 if self.loose or dimension is None else float(dimension @ self._weights)

    def _atom(self, atom: Atom) -> Floats | None:
        if atom.column == COMPOUND:
            return self._compound(atom)
        unit = self.units.get(atom.column, Unit())
        if unit.zero and not self.loose:
            name = self.notation.name(power(Atom(atom.column)))
            raise Mismatch(f"uses {name!r} other than in a difference, though the zero of its scale is arbitrary")
        if atom.centre and unit.powers and not self.loose:
            raise Mismatch("subtracts a pure number from a variable that has a dimension")
        return self._array(unit)

    def _compound(self, atom: Atom) -> Floats | None:
        # With no number in it to convert them, a shape needs the right units, and not just their dimensions.
        bare = [self.units.get(term[0][0].column, Unit()) for term in atom.operands if _is_column(term)]
        if atom.shape.joins and len(bare) == 2:
            if bare[0] != bare[1]:
                raise Mismatch("adds or subtracts variables in different units")
            if atom.shape.subtracts:
                return self._array(bare[0])
        template, operands = atom.shape.template, dict(zip(atom.shape.operands, atom.operands, strict=True))
        dimension = self._part(template, {symbol: self.of(term) for symbol, term in operands.items()})
        for wave in template.atoms(sympy.sin, sympy.cos, sympy.tan):
            if any(abs(self._size(angle, operands) - 1) > 1e-9 for angle in sympy.Add.make_args(wave.args[0].expand())):
                raise Mismatch("takes a function of an angle that is not in radians")
        return dimension

    def _size(self, product: sympy.Expr, operands: Mapping[sympy.Symbol, Term]) -> float:
        """Return the size of a product's unit in base units, or NaN if it has a number that may convert it."""
        number, rest = product.as_coeff_Mul()
        size = 1.0 if number.is_Rational and abs(number.p * number.q) <= SMALL_FRACTION else math.nan
        for base, exponent in rest.as_powers_dict().items():
            if base not in operands or not exponent.is_number:
                size *= 1 if base.has(*operands) else math.nan
                continue
            for atom, times in operands[base]:
                column = atom.operands[0][0][0].column if atom.shape.joins else atom.column
                size *= self.units.get(column, Unit()).size ** (times * float(exponent))
        return size

    def _part(self, part: sympy.Expr, operands: Mapping[sympy.Symbol, Floats | None]) -> Floats | None:
        if part in operands:
            return operands[part]
        if part.free_symbols.isdisjoint(operands):
            return None if self.loose and part != -1 else self.pure
        inner = [self._part(argument, operands) for argument in part.args]
        if part.is_Mul or part.func == sympy.Abs:
            return _product([(dimension, 1) for dimension in inner], self.pure)
        if part.is_Pow and part.exp.is_number:
            return _product([(inner[0], float(part.exp))], self.pure)
        known = [dimension for dimension in inner if dimension is not None]
        if part.is_Add:
            if not all(self.is_pure(dimension - known[0]) for dimension in known):
                raise Mismatch("adds or subtracts quantities of different dimensions")
            return known[0] if known else None
        for dimension in known:
            if not self.is_pure(dimension):
                raise Mismatch(f"takes a function of a quantity that has {self.words(dimension)}")
        return self.pure

    def _array(self, unit: Unit) -> Floats:
        return np.array([dict(unit.powers).get(base, 0.0) for base in self.bases])


def _is_column(term: Term) -> bool:
    return len(term) == 1 and term[0][1] == 1 and not term[0][0].shape


def _product(powers: list[tuple[Floats | None, float]], total: Floats) -> Floats | None:
    for dimension, exponent in powers:
        if dimension is None:
            return None
        total = total + exponent * dimension
    return total
