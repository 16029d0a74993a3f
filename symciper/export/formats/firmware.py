"""Equations as C for a microcontroller: Horner's rule in one floating-point type, with its rounding error measured.

In single precision, a polynomial in a column far from 0 loses its digits to cancellation. So the equation is
rewritten, in exact arithmetic, in local variables ``u = (x - centre)*scale`` of a size near 1. Two schemes are
tried: one centres each column at the middle of its range, and one keeps the equation's own centres. NumPy then repeats
the operations of the C code at many points to measure the rounding error of each scheme. The cheaper of the schemes
that are accurate enough is written.
"""

import math
import re
import textwrap
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from symciper.algebra.equation import Equation, Summand
from symciper.algebra.horner import HornerForm, build_horner_form, count_operations
from symciper.algebra.notation import Column, Notation
from symciper.algebra.pieces import Fork, Summands
from symciper.algebra.terms import ONE, Atom, Term, centred_column, list_columns, multiply, power
from symciper.arrays import Floats
from symciper.errors import InputError, warn
from symciper.export.formats import c, recursion
from symciper.export.printer import CONTINUATION, FORMATS, SUM, Piece
from symciper.export.programs import find_compared_columns
from symciper.export.settings import EXPORT_SETTINGS
from symciper.fitting.box import Box
from symciper.fitting.columns import ColumnScaling, DesignColumns, build_columns_at
from symciper.fitting.linearization import evaluate
from symciper.piecewise.breakpoints import round_within
from symciper.results.fitted_model import FittedModel

NUMPY_TYPES: dict[str, Any] = {"double": np.float64, "float": np.float32}

_COMMENT_WIDTH = 100
_FLOAT_FUNCTION = re.compile(r"(a?(sin|cos|tan)h?|exp|log|pow|sqrt|f(abs|loor|max|min))f")


class LocalVariable(NamedTuple):
    """The variable ``(column - centre)*scale``. The scale is a power of 2, so it costs no digit."""

    column: int
    centre: float
    scale: float


class Scheme(NamedTuple):
    """One way to evaluate a model, and its accuracy.

    Attributes
    ----------
    equation
        The rewritten equation. Its columns are the model's, followed by one for each local variable.
    variables
        The local variables.
    rounding_error
        The most that rounding was seen to move a prediction.
    tolerance_share
        The largest share of the model's tolerance that its own error and the rounding error take together, or 0 if the
        model has no tolerance.
    """

    equation: Equation
    variables: list[LocalVariable]
    rounding_error: float
    tolerance_share: float


def generate_source(model: FittedModel, name: str = "predict", dtype: str = "double", clamp: bool = False) -> str:
    """Write a model as a C function. With the default ``dtype`` and ``clamp``, it is the equation as it prints."""
    model.check_exportable()
    if not isinstance(dtype, str) or dtype not in NUMPY_TYPES:
        raise InputError(f'dtype must be "double" or "float", not {dtype!r}.')
    loop = recursion.write_c_loop(model.equation.notation, name, c.CPrinter, dtype)
    if dtype == "double" and not clamp:
        return c.generate_source(model, name) + loop
    _check_levels(model, dtype)
    scheme = _choose_scheme(model, dtype)
    columns = model.equation.notation.columns
    printer = FirmwarePrinter(scheme.equation.notation.columns, name, dtype=dtype, argument_count=len(columns))

    sentences = [f"Returns {model.target!r}. Written by symciper."]
    body = printer.build_preamble(model.equation.terms)
    for index in list_columns(model.equation.terms):
        if columns[index].levels:
            continue
        low = float(model.statistics.low[index])
        high = float(model.statistics.high[index])
        validity = f"{printer.names[index]} is valid from {low:.7g} to {high:.7g}"
        if clamp and not columns[index].epoch:
            validity += ", and is clamped to that"
            body += printer.build_clamp(index, low, high)
        sentences.append(f"{validity}.")
    sentences.append(_describe_accuracy(model, scheme, dtype))
    body += printer.declare_variables(scheme.variables)
    body.append(f"    return {printer.format_equation(scheme.equation)};")

    comment_lines = []
    for sentence in sentences:
        comment_lines += textwrap.wrap(sentence, _COMMENT_WIDTH)
    return printer.build_file("\n   ".join(comment_lines), body) + loop


def _describe_accuracy(model: FittedModel, scheme: Scheme, dtype: str) -> str:
    statistics = model.statistics
    return (
        f"The equation misses its {statistics.rows:,} rows by at most {statistics.max_error:.4g}. "
        f"At {EXPORT_SETTINGS.rounding_test_points:,} points in that range, rounding to {dtype} moved it by at most "
        f"{scheme.rounding_error:.2g}, which makes {statistics.max_error + scheme.rounding_error:.4g} in all."
    )


class FirmwarePrinter(c.CPrinter):
    """Writes sums by Horner's rule in one type. The columns after the first ``argument_count`` are local variables."""

    def __init__(self, columns: tuple[Column, ...], function_name: str, dtype: str, argument_count: int) -> None:
        super().__init__(columns, function_name)
        self.dtype = dtype
        self.argument_count = argument_count
        self.suffix = "f" if dtype == "float" else ""  # of literals and of the functions of math.h

    def is_reserved(self, name: str) -> bool:
        return super().is_reserved(name) or bool(_FLOAT_FUNCTION.fullmatch(name))

    def build_clamp(self, index: int, low: float, high: float) -> list[str]:
        """Return the lines that keep an argument within a range."""
        name = self.names[index]
        lines = []
        for operator, bound in (("<", low), (">", high)):
            literal = self.render(self.format_number(bound))
            lines.append(f"    if ({name} {operator} {literal}) {{ {name} = {literal}; }}")
        return lines

    def declare_variables(self, variables: list[LocalVariable]) -> list[str]:
        lines = []
        for name, variable in zip(self.names[self.argument_count :], variables, strict=True):
            value = self.format_term(power(centred_column(variable.column, variable.centre)), variable.scale)
            lines.append(f"    const {self.dtype} {name} = {self.render(value)};")
        return lines

    def format_magnitude(self, magnitude: float) -> Piece:
        """Write the fewest digits that give the number back in the type."""
        with np.errstate(over="ignore"):
            shortest = str(NUMPY_TYPES[self.dtype](magnitude))
        return Piece(repr(float(shortest)) + self.suffix)

    def format_call(self, function: str, argument: Piece) -> Piece:
        name = "fabs" if function == "Abs" else function
        return super().format_call(name + self.suffix, argument)

    def format_power(self, base: Piece, exponent: Piece) -> Piece:
        return self.format_call("pow", Piece(f"{self.render(base)}, {self.render(exponent)}"))

    def is_too_long_to_multiply(self, base: Piece, exponent: float) -> bool:
        return len(base.text) * exponent > EXPORT_SETTINGS.max_firmware_product_length

    def format_summands(self, summands: list[Summand]) -> Piece:
        return self._format_horner(build_horner_form(summands))

    def _format_horner(self, horner: HornerForm) -> Piece:
        pieces = [self.format_term(term, coefficient) for coefficient, term in horner.summands]
        for atom, inner in horner.factored:
            pieces.append(self.format_fraction([self.format_term(power(atom)), self._format_horner(inner)], []))
        if len(pieces) == 1:
            return pieces[0]
        separator = CONTINUATION if horner.factored else " "
        return Piece(separator.join(self._render_with_signs(pieces)), SUM)


# Choosing and checking a scheme.


def _check_levels(model: FittedModel, dtype: str) -> None:
    """Refuse a category whose levels are numbers that the type cannot tell apart."""
    for index in list_columns(model.equation.terms):
        column = model.equation.notation.columns[index]
        if c.has_text_levels(column):
            continue  # the function takes the levels' indices
        level_by_rounded_value: dict[float, float] = {}
        for level in map(float, column.levels or ()):
            with np.errstate(over="ignore"):
                rounded_value = float(NUMPY_TYPES[dtype](level))
            earlier = level_by_rounded_value.setdefault(rounded_value, level)
            if earlier != level:
                raise InputError(
                    f"A {dtype} cannot tell the levels {earlier:.15g} and {level:.15g} of {column.name!r} apart. "
                    'Use dtype="double", or fit with smaller codes.'
                )


@np.errstate(all="ignore")
def _choose_scheme(model: FittedModel, dtype: str) -> Scheme:
    """Return the scheme with the fewest operations, of those whose rounding error is harmless or about the least."""
    equation = model.equation
    statistics = model.statistics
    is_discrete = np.array([column.levels is not None for column in equation.notation.columns], bool)
    points = Box(statistics.low[:-1], statistics.high[:-1], is_discrete).sample_points(
        EXPORT_SETTINGS.rounding_test_points
    )
    arguments = points.astype(NUMPY_TYPES[dtype])
    exact = evaluate(equation, points).value

    schemes = []
    for recentre in (True, False):
        variables = _choose_variables(model, recentre, dtype)
        if recentre and _count_expanded_terms(equation) > EXPORT_SETTINGS.max_expanded_terms:
            continue
        schemes.append(_measure_scheme(model, variables, arguments, exact))

    most_accurate = min(schemes, key=lambda scheme: (scheme.tolerance_share > 1, scheme.rounding_error))
    # The error that remains even in exact arithmetic, because the arguments themselves are rounded.
    argument_errors = np.abs(evaluate(equation, arguments.astype(float)).value - exact)[np.isfinite(exact)]
    _check_rounding_error(model, most_accurate, dtype, argument_errors)

    max_error = max(
        EXPORT_SETTINGS.harmless_rounding_factor * most_accurate.rounding_error,
        EXPORT_SETTINGS.harmless_rounding_share * statistics.max_error,
    )
    max_share = max(most_accurate.tolerance_share, 1)
    acceptable = [
        scheme for scheme in schemes if scheme.rounding_error <= max_error and scheme.tolerance_share <= max_share
    ]
    return min(acceptable, key=lambda scheme: count_operations(scheme.equation))


def _measure_scheme(model: FittedModel, variables: list[LocalVariable], arguments: Floats, exact: Floats) -> Scheme:
    """Rewrite a model in some variables, and compare what the code gives for the arguments with the exact values."""
    rewritten = _substitute_variables(model.equation, variables)
    is_defined = np.isfinite(exact)
    errors = np.abs(_simulate_code(rewritten, variables, arguments) - exact)[is_defined]
    errors[np.isnan(errors)] = np.inf
    if find_compared_columns(model.equation.terms) and len(errors):
        # Rounding carries a few points across a step, and the height of the step is no rounding error.
        cap = np.quantile(errors, 1 - EXPORT_SETTINGS.step_crossing_share, method="higher")
        errors = np.minimum(errors, cap)
    tolerance = model.statistics.tolerance
    return Scheme(
        equation=rewritten,
        variables=variables,
        rounding_error=float(errors.max(initial=0)),
        tolerance_share=tolerance.compute_share_with(errors, exact[is_defined]) if tolerance else 0.0,
    )


def _check_rounding_error(model: FittedModel, scheme: Scheme, dtype: str, argument_errors: Floats) -> None:
    """Refuse rounding error that breaks the tolerance or, without one, that swamps the equation's own error."""
    statistics = model.statistics
    error = scheme.rounding_error
    if not math.isfinite(error):
        raise InputError(
            f'This equation has numbers beyond the range of a {dtype}. Use dtype="double", or other units.'
        )

    problem = (
        f"Rounding to {dtype} adds an error of up to {error:.2g} to the equation's own {statistics.max_error:.4g}."
    )
    advice = 'Use dtype="double"' if dtype == "float" else "Fit with a lower max_error"
    if argument_errors.max(initial=0) > error / 2:
        problem += f" The arguments lose that much as they become a {dtype}."
        advice += ", or subtract a round number from the inputs before the fit"

    if statistics.tolerance:
        if scheme.tolerance_share > 1:
            raise InputError(f"{problem} The code would miss the tolerance. {advice}.")
        return
    target_low = statistics.low[-1]
    target_high = statistics.high[-1]
    is_visible = error > EXPORT_SETTINGS.visible_rounding_share * max(-target_low, target_high)
    is_large = error > max(statistics.max_error, EXPORT_SETTINGS.refused_rounding_share * (target_high - target_low))
    if is_large and (is_visible or target_high > target_low):
        raise InputError(f"{problem} {advice}.")
    if is_visible and error > EXPORT_SETTINGS.warned_rounding_share * statistics.max_error:
        warn(f"{problem} {advice}.", stacklevel=6)  # at the caller of Model.to_c


# Rewriting an equation in local variables.


def _is_polynomial_factor(atom: Atom, exponent: float) -> bool:
    """Tell whether a factor is a positive whole power of a column, centred or not."""
    return bool(atom.centre or not atom.shape) and _is_positive_whole(exponent)


def _is_positive_whole(exponent: float) -> bool:
    return exponent > 0 and not exponent % 1


def _list_polynomial_factors(term: Term) -> list[tuple[Atom, float]]:
    return [(atom, exponent) for atom, exponent in term if _is_polynomial_factor(atom, exponent)]


def _count_expanded_terms(equation: Equation) -> float:
    """Count the terms that shifting every column would give, before like terms are collected."""
    count: float = 0
    for term in equation.terms:
        count += math.prod(exponent + 1 for _, exponent in _list_polynomial_factors(term))
    return count


def _choose_variables(model: FittedModel, recentre: bool, dtype: str) -> list[LocalVariable]:
    """Choose a variable for each column in a polynomial factor, unless the column can be used as it is.

    With ``recentre`` the centre is a round number near the middle of the column's range, and otherwise the atom's own.
    """
    factors = [factor for term in model.equation.terms for factor in _list_polynomial_factors(term)]
    variables: dict[int, LocalVariable] = {}
    for atom, _ in sorted(factors):
        low = model.statistics.low[atom.column]
        high = model.statistics.high[atom.column]
        centre = atom.centre
        if recentre:
            centre = round_within(low / 2 + high / 2, (high - low) / EXPORT_SETTINGS.centre_range_divisor)
        centre = float(NUMPY_TYPES[dtype](centre))
        degree = max(exponent for other, exponent in factors if other.column == atom.column)
        scale = _choose_scale(max(high - centre, centre - low), degree)
        if centre or atom.centre or scale != 1:
            variables.setdefault(atom.column, LocalVariable(column=atom.column, centre=centre, scale=scale))
    return list(variables.values())


def _choose_scale(radius: float, degree: float) -> float:
    """Return the power of 2 that brings a radius nearest to 1, or 1 if its highest power is moderate as it is."""
    highest_power = radius**degree
    if not highest_power or EXPORT_SETTINGS.min_unscaled_power < highest_power < EXPORT_SETTINGS.max_unscaled_power:
        return 1.0
    return 2.0 ** -round(math.log2(radius))


def _substitute_variables(equation: Equation, variables: list[LocalVariable]) -> Equation:
    """Multiply an equation out in local variables, which become new columns. The arithmetic is exact until the end."""
    columns = equation.notation.columns
    substitutions = {}
    new_columns = []
    for index, variable in enumerate(variables, start=len(columns)):
        substitutions[variable.column] = (variable, Atom(index))
        new_columns.append(Column(f"u_{columns[variable.column].name}" if len(variables) > 1 else "u"))

    summands = list(equation.summands)
    if equation.intercept is not None:
        summands.insert(0, (equation.intercept, ONE))
    coefficients: dict[Term, Fraction] = defaultdict(Fraction)
    for coefficient, term in summands:
        for new_coefficient, new_term in _expand_term(Fraction(coefficient), term, substitutions):
            coefficients[new_term] += new_coefficient

    intercept = float(coefficients.pop(ONE)) if ONE in coefficients else None
    return replace(
        equation,
        notation=Notation((*columns, *new_columns)),
        terms=tuple(coefficients),
        coefficients=tuple(map(float, coefficients.values())),
        intercept=intercept,
    )


def _expand_term(
    coefficient: Fraction, term: Term, substitutions: Mapping[int, tuple[LocalVariable, Atom]]
) -> Iterator[tuple[Fraction, Term]]:
    """Yield the summands of a term in local variables. ``substitutions`` gives a column's variable and its atom."""
    if not term:
        yield coefficient, ONE
        return
    atom, exponent = term[0]
    if _is_polynomial_factor(atom, exponent) and atom.column in substitutions:
        variable, variable_atom = substitutions[atom.column]
        expansion = _expand_binomial(atom, int(exponent), variable, variable_atom)
    else:
        expansion = [(Fraction(1), power(atom, exponent))]
    for multiplier, factor in expansion:
        for new_coefficient, other_factors in _expand_term(coefficient * multiplier, term[1:], substitutions):
            yield new_coefficient, multiply(factor, other_factors)


def _expand_binomial(
    atom: Atom, degree: int, variable: LocalVariable, variable_atom: Atom
) -> list[tuple[Fraction, Term]]:
    """Expand ``(x - a)^degree = (u/scale + shift)^degree`` in powers of u, where ``shift = centre - a``."""
    shift = Fraction(variable.centre) - Fraction(atom.centre)
    summands = []
    for k in range(degree + 1):
        coefficient = math.comb(degree, k) * shift ** (degree - k) / Fraction(variable.scale) ** k
        if coefficient:
            summands.append((coefficient, power(variable_atom, k)))
    return summands


# Repeating the C code's arithmetic in NumPy.


def _simulate_code(equation: Equation, variables: list[LocalVariable], arguments: Floats) -> Floats:
    """Do what the C code does, operation by operation, in the floating-point type of the arguments."""
    float_type = arguments.dtype.type
    variable_values = [
        (arguments[variable.column] - float_type(variable.centre)) * float_type(variable.scale)
        for variable in variables
    ]
    columns = build_columns_at(np.vstack([arguments, *variable_values]), ColumnScaling())

    def evaluate_branch(tree: Fork[Summands] | Summands) -> Floats:
        if isinstance(tree, Fork):
            return np.where(
                columns.evaluate_unscaled(tree.test) > 0, evaluate_branch(tree.yes), evaluate_branch(tree.no)
            )
        return _evaluate_horner(build_horner_form(tree), columns, float_type)

    return equation.link.inverse.value(evaluate_branch(equation.tree))


def _evaluate_horner(horner: HornerForm, columns: DesignColumns, float_type: Any) -> Floats:
    """Evaluate a sum in the order in which `FirmwarePrinter` writes it."""
    total = np.zeros(columns.sample_count, float_type)
    for coefficient, term in horner.summands:
        product = float_type(coefficient)
        for atom, exponent in term:
            base = columns.evaluate_unscaled(atom).astype(float_type)
            if _is_positive_whole(exponent):
                for _ in range(int(exponent)):
                    product = product * base
            else:
                product = product * base ** float_type(exponent)
        total += product
    for atom, inner in horner.factored:
        total += columns.evaluate_unscaled(atom).astype(float_type) * _evaluate_horner(inner, columns, float_type)
    return total


FORMATS["c"] = (generate_source, ("name", "dtype", "clamp"))
