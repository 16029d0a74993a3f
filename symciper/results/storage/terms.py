"""Encoding and decoding the terms of a saved equation.

A term is a list of factors, and a factor is an atom with a "power". The atom's keys tell its kind: a "shape" of other
terms, or a "column" that is plain or has a "centre", a "level" or a "piece" with a breakpoint.
"""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import sympy

from symciper.algebra.equation import Equation, Summand
from symciper.algebra.exact import Exact
from symciper.algebra.groups import Groups, PerGroup
from symciper.algebra.notation import Column
from symciper.algebra.parser import ALLOWED_FUNCTIONS, CONSTANTS
from symciper.algebra.pieces import is_fixed_break
from symciper.algebra.shapes.breaks import BREAKS
from symciper.algebra.shapes.shape import OPERANDS, PARAMETERS, Shape, get_shape
from symciper.algebra.terms import COMPOUND, Atom, Term, centred_column, indicator
from symciper.data.frame import MAX_COLUMNS
from symciper.data.survey import MAX_GROUPS
from symciper.errors import InputError
from symciper.results.storage.document import JsonNode

MAX_TERMS = 2_000
MAX_FACTORS = MAX_COLUMNS
MAX_POWER = 200
MAX_NESTING = 8  # of shapes in the operands of shapes
MAX_FRACTION_PRODUCT = 1_000_000  # of the numerator and the denominator of an exact number
PI_POWERS = range(-2, 3)


def encode_parameter(value: float | None) -> Any:
    """Return a fitted value as it is, or a snapped one as a fraction and a power of π."""
    if isinstance(value, Exact):
        return {"numerator": value.ratio.numerator, "denominator": value.ratio.denominator, "pi": value.pi_exponent}
    return value


def encode_summands(equation: Equation) -> list[dict[str, Any]]:
    """Return each term of an equation with its coefficient."""
    columns = equation.notation.columns
    return [
        {"coefficient": encode_parameter(coefficient), "factors": _encode_term(term, columns)}
        for coefficient, term in equation.summands
    ]


def _encode_term(term: Term, columns: Sequence[Column]) -> list[dict[str, Any]]:
    return [_encode_atom(atom, columns) | {"power": _convert_to_int_if_whole(exponent)} for atom, exponent in term]


def _encode_atom(atom: Atom, columns: Sequence[Column]) -> dict[str, Any]:
    if atom.column == COMPOUND:
        return {
            "shape": atom.shape.formula,
            "operands": [_encode_term(operand, columns) for operand in atom.operands],
            "numbers": [
                _encode_per_group(value, columns) if isinstance(value, PerGroup) else encode_parameter(value)
                for value in atom.parameters
            ],
        }
    column = columns[atom.column]
    if is_fixed_break(atom):
        return {"column": column.name, "piece": atom.shape.formula, "break": atom.parameters[0]}
    if atom.level is not None:
        levels = column.levels or ()
        return {"column": column.name, "level": levels[atom.level]}
    if atom.centre:
        return {"column": column.name, "centre": atom.centre}
    return {"column": column.name}


def _encode_per_group(parameter: PerGroup, columns: Sequence[Column]) -> dict[str, Any]:
    """Return a parameter's values. Those of a category follow its levels, and others follow their labels."""
    column = columns[parameter.groups.column]
    data = {"name": parameter.name, "by": column.name, "values": parameter.values, "shrinkage": parameter.shrinkage}
    return data if column.levels else data | {"labels": parameter.groups.keys}


def _convert_to_int_if_whole(exponent: float) -> float:
    return int(exponent) if exponent % 1 == 0 else exponent


def decode_parameter(node: JsonNode) -> float:
    """Undo `encode_parameter`."""
    if not isinstance(node.value, dict):
        return node.read_number()
    node.check_keys("numerator", "denominator", "pi")
    numerator = node["numerator"].read_integer(-MAX_FRACTION_PRODUCT)
    denominator = node["denominator"].read_integer(1)
    if not 0 < abs(numerator * denominator) <= MAX_FRACTION_PRODUCT:
        raise node.build_error(f"a fraction other than 0 whose parts multiply to at most {MAX_FRACTION_PRODUCT:,}")
    return Exact(Fraction(numerator, denominator), int(node["pi"].read_choice(PI_POWERS)))


class TermDecoder:
    """Decodes terms, which refer to the model's columns by name."""

    def __init__(self, columns: Sequence[Column]) -> None:
        self._columns = columns
        self._column_indices = {column.name: index for index, column in enumerate(columns)}

    def decode_summands(self, node: JsonNode) -> list[Summand]:
        """Undo `encode_summands`."""
        items = [item.check_keys("coefficient", "factors") for item in node.read_list(0, MAX_TERMS)]
        summands = []
        for item in items:
            coefficient = decode_parameter(item["coefficient"])
            summands.append((coefficient, self._decode_term(item["factors"], depth=0)))
        node.check_distinct([term for _, term in summands])
        return summands

    def _decode_term(self, node: JsonNode, depth: int) -> Term:
        """Decode a term that lies inside ``depth`` shapes."""
        factors = []
        for factor in node.read_list(1, MAX_FACTORS):
            atom = self._decode_compound_atom(factor, depth) if "shape" in factor else self._decode_column_atom(factor)
            factors.append((atom, _decode_exponent(factor)))
        node.check_distinct([atom for atom, _ in factors])
        return tuple(factors)

    def _decode_compound_atom(self, node: JsonNode, depth: int) -> Atom:
        node.check_keys("shape", "operands", "numbers", "power")
        if depth == MAX_NESTING:
            raise node.build_error(f"a column, as shapes are nested at most {MAX_NESTING} deep")
        operands = tuple(self._decode_term(item, depth + 1) for item in node["operands"].read_list(0, len(OPERANDS)))
        parameters = tuple(map(self._decode_atom_parameter, node["numbers"].read_list(0, len(PARAMETERS))))
        if not (operands or any(isinstance(value, PerGroup) for value in parameters)):
            raise node["operands"].build_error("a list of at least one term")
        symbols = {*OPERANDS[: len(operands)], *PARAMETERS[: len(parameters)]}
        shape = _decode_shape(node["shape"], symbols)
        return Atom(COMPOUND, shape, operands, parameters)

    def _decode_atom_parameter(self, node: JsonNode) -> float:
        if not (isinstance(node.value, dict) and "by" in node):
            return decode_parameter(node)
        index = self._column_indices[node["by"].read_choice(self._column_indices)]
        levels = self._columns[index].levels
        if levels:
            node.check_keys("name", "by", "values", "shrinkage")
            keys = tuple(map(float, range(len(levels))))
        else:
            node.check_keys("name", "by", "values", "shrinkage", "labels")
            keys = tuple(item.read_number() for item in node["labels"].read_list(1, MAX_GROUPS))
            if list(keys) != sorted(set(keys)):
                raise node["labels"].build_error("numbers in increasing order")
        values = [item.read_number() for item in node["values"].read_list(len(keys), len(keys))]
        if not node["name"].read_text() or node["shrinkage"].read_number() < 0:
            raise node.build_error("a parameter with a name, and a shrinkage of 0 or more")
        return PerGroup(node["name"].read_text(), Groups(index, keys), values, node["shrinkage"].read_number())

    def _decode_column_atom(self, node: JsonNode) -> Atom:
        index = self._column_indices[node["column"].read_choice(self._column_indices)]
        levels = self._columns[index].levels
        if levels is not None:
            node.check_keys("column", "level", "power")
            return indicator(index, levels.index(node["level"].read_choice(levels)))
        if "piece" in node:
            node.check_keys("column", "piece", "break", "power")
            formula = node["piece"].read_choice([shape.formula for shape in BREAKS])
            return Atom(index, get_shape(formula), (), (node["break"].read_number(),))
        node.check_keys("column", "centre", "power")
        centre = node["centre"].read_number() if "centre" in node else 0
        return centred_column(index, centre)


def _decode_exponent(factor: JsonNode) -> float:
    exponent = factor["power"].read_number()
    if "level" in factor and exponent != 1:
        raise factor["power"].build_error("1, for a level")
    if not 0 < abs(exponent) <= MAX_POWER or exponent % 0.5 != 0:
        raise factor["power"].build_error(f"a multiple of 0.5 from -{MAX_POWER} to {MAX_POWER}, other than 0")
    return _convert_to_int_if_whole(exponent)


def _decode_shape(node: JsonNode, symbols: set[sympy.Symbol]) -> Shape:
    """Parse a shape's formula, which has to use all of these symbols and no others."""
    shape = get_shape(node.read_text())
    try:
        template = shape.template
    except Exception as error:  # SymPy gives up on absurd numbers in many ways
        raise InputError(f"{node.path} is not a formula. {error}") from error
    # SymPy rewrites as it builds, so the parser's functions can become others: tan(u0 + pi/2) is -cot(u0).
    if not all(_is_allowed_in_shape(part) for part in sympy.preorder_traversal(template)):
        raise node.build_error("a formula of finite numbers and known functions")
    if template.free_symbols != symbols:
        raise node.build_error(f"a formula in {', '.join(sorted(map(str, symbols)))}")
    return shape


def _is_allowed_in_shape(part: sympy.Basic) -> bool:
    if part.is_Add or part.is_Mul or part.is_Pow or part.func in ALLOWED_FUNCTIONS:
        return True
    if part.is_Symbol or part in CONSTANTS.values():
        return True
    return bool(part.is_Number) and math.isfinite(part)
