"""Units of measurement: reading them with Pint, and working out the dimension of a term.

A dimension is a vector of exponents of the base dimensions. With the bases (length, time), a speed is [1, -1].
Multiplying quantities adds their vectors, and the zero vector is dimensionless. None stands for a free dimension, which
a coefficient with units can make into any other.
"""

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
from symciper.algebra.special import SpecialCall
from symciper.algebra.terms import COMPOUND, TARGET, Atom, Term, compound, get_sole_atom, power
from symciper.arrays import Floats
from symciper.errors import InputError

MAX_UNIT_CHARACTERS = 100
MAX_UNIT_EXPONENT = 20
DIMENSION_TOLERANCE = 1e-11
RADIAN_TOLERANCE = 1e-9

# A fraction p/q with |p*q| up to this, such as 2 or 1/3, is taken for part of a law, and not for a conversion of units.
MAX_SIMPLE_FRACTION = 12


class Unit(NamedTuple):
    """A unit of measurement.

    Attributes
    ----------
    powers
        The name and the exponent of each base dimension.
    size
        One step of the unit, in base units.
    zero
        The unit's zero, in base units. It is 273.15 for degC, and 0 for most units.
    """

    powers: tuple[tuple[str, float], ...] = ()
    size: float = 1.0
    zero: float = 0.0


def read_unit(unit: Any, column: str) -> Unit:
    """Read a Pint unit, or its text. The name of the column is for error messages.

    >>> read_unit("km/min", "speed")
    Unit(powers=(('length', 1.0), ('time', -1.0)), size=16.6666666667, zero=0.0)
    """
    pint = extras.require("pint", "units")
    prefix = f"units gives {column!r} the unit {reprlib.repr(unit)}"
    if not isinstance(unit, str | pint.Unit):
        raise InputError(f'{prefix}. Pass a Pint unit or text such as "m/s^2", or "1" for a pure number.')
    if isinstance(unit, str) and len(unit) > MAX_UNIT_CHARACTERS:
        raise InputError(f"{prefix}, which is longer than {MAX_UNIT_CHARACTERS} characters. Shorten it.")
    try:
        if isinstance(unit, str):
            unit = _get_registry().parse_units(unit)
        powers = tuple(sorted((name.strip("[]"), float(exponent)) for name, exponent in unit.dimensionality.items()))
        at_zero, at_one, at_two = (_convert_to_base_units(value, unit) for value in range(3))
    except Exception as error:  # Pint's parser gives up in many ways
        cause = f" ({error})" if isinstance(error, pint.UndefinedUnitError) else ""
        raise InputError(
            f'{prefix}, which Pint cannot read as a multiple of base units{cause}. Write one like "kg*m/s^2", '
            'or "1" for a pure number or a logarithmic scale.'
        ) from None

    size = at_one - at_zero
    is_linear = 0 < abs(size) < math.inf and math.isclose(at_two - at_one, size)
    if not is_linear or not all(abs(exponent) <= MAX_UNIT_EXPONENT for _, exponent in powers):
        raise InputError(f'{prefix}, which is logarithmic or extreme. Convert the column, or pass "1" for it.')
    # Rounding to 12 digits makes two ways to write one unit compare equal.
    return Unit(powers, size=float(f"{size:.12g}"), zero=float(f"{at_zero:.12g}"))


def _convert_to_base_units(value: int, unit: Any) -> float:
    quantity_class = type(1 * unit)  # each Pint registry has its own class, and the unit may come from the user's
    return float(quantity_class(value, unit).to_root_units().magnitude)


@functools.cache
def _get_registry() -> Any:
    # With decimals, text such as m^9^9^9 overflows at once. With integers it would take hours.
    return extras.require("pint", "units").UnitRegistry(non_int_type=decimal.Decimal)


class DimensionError(Exception):
    """A term has no well-defined dimension. The message completes a sentence that starts with the term."""


class Dimensions:
    """Checks the dimensions of terms against that of the target, under one link.

    A search checks every stem times every factor, so that check has to be fast. Each dimension is therefore reduced to
    one number, its *fingerprint*: the dot product with (√2, √3, √5, ...). No rational combination of the square roots
    of primes vanishes, so different dimensions have different fingerprints.

    Parameters
    ----------
    notation
        The names of the columns, for messages.
    units
        The unit of each input by its index, and of the target by ``TARGET.column``. Categories have none.
    coefficient_units
        Whether coefficients and parameters may carry units.
    link
        The scale on which the terms add up.
    """

    def __init__(
        self, notation: Notation, units: Mapping[int, Unit], coefficient_units: bool, link: Link = IDENTITY
    ) -> None:
        self.notation = notation
        self.units = units
        self.coefficient_units = coefficient_units
        self.link = link
        self.bases = sorted({base for unit in units.values() for base, _ in unit.powers})
        self.dimensionless = np.zeros(len(self.bases))
        self._fingerprint_weights = np.sqrt([sympy.prime(index + 1) for index in range(len(self.bases))])
        self._get_fingerprint = functools.lru_cache(maxsize=4096)(self._compute_fingerprint)

    @functools.cached_property
    def required_dimension(self) -> Floats | None:
        """The dimension that every term must have, or None if any will do.

        It is the dimension of the link function of the target. If that has none, `DimensionError` is raised.
        """
        if self.coefficient_units and self.link.is_multiplicative:
            return None
        dimension = self._compute_atom_dimension(compound(self.link.forward, power(TARGET)))
        return None if self.coefficient_units else dimension

    def allows(self, term: Term) -> bool:
        """Return whether a term has the dimension to be in an equation."""
        fingerprint = 0.0
        for atom, exponent in term:
            fingerprint += exponent * self._get_fingerprint(atom)
        return abs(fingerprint - self._get_fingerprint(TARGET)) < DIMENSION_TOLERANCE

    def describe_mismatch(self, term: Term) -> str:
        """Say what is wrong with a term that is not allowed, as the rest of a sentence that starts with the term."""
        try:
            dimension = self.compute_dimension(term)
        except DimensionError as error:
            return str(error)
        return (
            f"has {self.describe(dimension)}, but {self.notation.target!r} has {self.describe(self.required_dimension)}"
        )

    def compute_dimension(self, term: Term) -> Floats | None:
        """Return the dimension of a term. Raise `DimensionError` if it has none."""
        return self._multiply([(self._compute_atom_dimension(atom), exponent) for atom, exponent in term])

    def is_consistent(self, atom: Atom) -> bool:
        """Return whether an atom has a dimension at all. The sine of a length, for example, has none."""
        return not math.isnan(self._get_fingerprint(atom))

    def is_dimensionless(self, dimension: Floats | None) -> bool:
        """Return whether a dimension is zero, or free and so can be made zero."""
        return dimension is None or bool((np.abs(dimension) < DIMENSION_TOLERANCE).all())

    def describe(self, dimension: Floats | None) -> str:
        """Return a dimension in words, such as "the dimension length/time^2"."""
        if dimension is None or self.is_dimensionless(dimension):
            return "no dimension"
        numerator = []
        denominator = []
        for base, exponent in zip(self.bases, dimension.round(9).tolist(), strict=True):
            text = base if abs(exponent) == 1 else f"{base}^{abs(exponent):g}"
            if exponent > 0:
                numerator.append(text)
            elif exponent < 0:
                denominator.append(text)
        fraction = "/".join(["*".join(numerator) or "1", *denominator])
        return f"the dimension {fraction}"

    def _compute_fingerprint(self, atom: Atom) -> float:
        """Return the fingerprint of an atom's dimension, or NaN if it has none. `TARGET` stands for its link."""
        try:
            dimension = self.required_dimension if atom == TARGET else self._compute_atom_dimension(atom)
        except DimensionError:
            return math.nan
        if self.coefficient_units or dimension is None:
            return 0.0
        return float(dimension @ self._fingerprint_weights)

    def _compute_atom_dimension(self, atom: Atom) -> Floats | None:
        if atom.column == COMPOUND:
            return self._compute_compound_dimension(atom)
        unit = self._get_unit(atom.column)
        if unit.zero and not self.coefficient_units:
            name = self.notation.format_term(power(Atom(atom.column)))
            raise DimensionError(f"uses {name!r} other than in a difference, though the zero of its scale is arbitrary")
        if atom.centre and unit.powers and not self.coefficient_units:
            raise DimensionError("subtracts a pure number from a variable that has a dimension")
        return self._to_vector(unit)

    def _compute_compound_dimension(self, atom: Atom) -> Floats | None:
        """Return the dimension of a function of other terms.

        Where a shape has no parameter to convert units, its operands need the right units, and not just the right
        dimensions: metres cannot be added to feet, and an angle must be in radians.
        """
        column_units = self._list_column_units(atom.operands)
        if atom.shape.needs_equal_units and len(column_units) == 2:
            if column_units[0] != column_units[1]:
                raise DimensionError("adds or subtracts variables in different units")
            if atom.shape.is_difference:  # an arbitrary zero cancels
                return self._to_vector(column_units[0])

        template = atom.shape.template
        operands = dict(zip(atom.shape.operands, atom.operands, strict=True))
        operand_dimensions = {symbol: self.compute_dimension(term) for symbol, term in operands.items()}
        dimension = self._compute_expr_dimension(template, operand_dimensions)
        for call in template.atoms(sympy.sin, sympy.cos, sympy.tan):
            for angle in sympy.Add.make_args(call.args[0].expand()):
                # A size of NaN passes this test, since the angle then has a factor that may convert it.
                if abs(self._compute_unit_size(angle, operands) - 1) > RADIAN_TOLERANCE:
                    raise DimensionError("takes a function of an angle that is not in radians")
        return dimension

    def _list_column_units(self, terms: tuple[Term, ...]) -> list[Unit]:
        """Return the units of those terms that are a plain column."""
        atoms = map(get_sole_atom, terms)
        return [self._get_unit(atom.column) for atom in atoms if atom is not None and not atom.shape]

    def _compute_unit_size(self, product: sympy.Expr, operands: Mapping[sympy.Symbol, Term]) -> float:
        """Return the size of a product's unit in base units, or NaN if the product has a factor that may convert it."""
        coefficient, rest = product.as_coeff_Mul()
        is_simple = coefficient.is_Rational and abs(coefficient.p * coefficient.q) <= MAX_SIMPLE_FRACTION
        size = 1.0 if is_simple else math.nan
        for base, outer_exponent in rest.as_powers_dict().items():
            if base in operands and outer_exponent.is_number:
                for atom, exponent in operands[base]:
                    column = atom.column
                    if atom.shape.needs_equal_units:  # a sum or a difference has the unit of its first variable
                        first_variable, _ = atom.operands[0][0]
                        column = first_variable.column
                    size *= self._get_unit(column).size ** (exponent * float(outer_exponent))
            elif not base.has(*operands):  # a parameter, or a constant such as π
                size = math.nan
        return size

    def _compute_expr_dimension(
        self, expr: sympy.Expr, operand_dimensions: Mapping[sympy.Symbol, Floats | None]
    ) -> Floats | None:
        """Return the dimension of a part of a shape's formula, by the usual rules of dimensional analysis."""
        if expr in operand_dimensions:
            return operand_dimensions[expr]
        if expr.free_symbols.isdisjoint(operand_dimensions):
            # A constant or a parameter may carry units, but not the -1 by which SymPy writes a subtraction.
            return None if self.coefficient_units and expr != -1 else self.dimensionless

        dimensions = [self._compute_expr_dimension(argument, operand_dimensions) for argument in expr.args]
        if expr.is_Mul or expr.func == sympy.Abs:
            return self._multiply([(dimension, 1) for dimension in dimensions])
        if expr.is_Pow and expr.exp.is_number:
            return self._multiply([(dimensions[0], float(expr.exp))])
        known = [dimension for dimension in dimensions if dimension is not None]
        if expr.is_Add:
            if not all(self.is_dimensionless(dimension - known[0]) for dimension in known):
                raise DimensionError("adds or subtracts quantities of different dimensions")
            return known[0] if known else None
        if isinstance(expr, SpecialCall) and expr.function.kind == "density":
            if not all(self.is_dimensionless(dimension - known[0]) for dimension in known):
                raise DimensionError(f"gives {expr.function.name} a position and widths of different dimensions")
            return -known[0] if known else None
        for dimension in known:
            if not self.is_dimensionless(dimension):
                raise DimensionError(f"takes a function of a quantity that has {self.describe(dimension)}")
        return self.dimensionless

    def _multiply(self, factors: list[tuple[Floats | None, float]]) -> Floats | None:
        """Return the dimension of a product, given (dimension, exponent) pairs. It is free if any factor is."""
        total: Floats = self.dimensionless
        for dimension, exponent in factors:
            if dimension is None:
                return None
            total = total + exponent * dimension
        return total

    def _get_unit(self, column: int) -> Unit:
        return self.units.get(column, Unit())

    def _to_vector(self, unit: Unit) -> Floats:
        exponents = dict(unit.powers)
        return np.array([exponents.get(base, 0.0) for base in self.bases])
