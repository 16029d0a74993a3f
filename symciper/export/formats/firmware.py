"""Equations as C for a small chip: Horner's rule in centred and scaled variables, with its rounding measured."""

import math
import re
import textwrap
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from symciper.algebra.equation import Equation, Summand
from symciper.algebra.horner import Nest, nest_of, operations
from symciper.algebra.notation import Column, Notation
from symciper.algebra.pieces import Fork, Summands
from symciper.algebra.terms import ONE, Atom, Term, centred, columns_in, multiply, power
from symciper.arrays import Floats
from symciper.errors import InputError, warn
from symciper.export.formats import c
from symciper.export.printer import FORMATS, POWER, PRODUCT, SUM, Piece
from symciper.export.programs import compared_columns
from symciper.fitting.box import Box
from symciper.fitting.columns import ColumnScaling, DesignColumns, columns_at
from symciper.fitting.linearization import evaluate
from symciper.piecewise.breakpoints import roundest
from symciper.results.fitted_model import FittedModel

TYPES: dict[str, Any] = {"double": np.float64, "float": np.float32}
POINTS = 20_000  # at which the rounding is measured
AT_A_STEP = 0.001  # the share of them that rounding may carry across a step
MOST_TERMS = 2_000  # that centring may multiply an equation out to


class Variable(NamedTuple):
    """``(column - centre)*scale``. The scale is a power of 2, so it costs no digit."""

    column: int
    centre: float
    scale: float


class Scheme(NamedTuple):
    """An equation in its columns and then in some variables.

    Attributes
    ----------
    rounding
        The most that rounding was seen to move it.
    share
        The largest share of its tolerance that its own error and the rounding take together, or 0 if it has none.
    """

    equation: Equation
    variables: list[Variable]
    rounding: float
    share: float


def source(model: FittedModel, name: str = "predict", dtype: str = "double", clamp: bool = False) -> str:
    """Write a function. With the defaults it is the equation as it prints."""
    model.check_exportable()
    if not isinstance(dtype, str) or dtype not in TYPES:
        raise InputError(f'dtype must be "double" or "float", not {dtype!r}.')
    if dtype == "double" and not clamp:
        return c.source(model, name)
    _check_levels(model, dtype)
    scheme, statistics, columns = _scheme(model, dtype), model.statistics, model.equation.notation.columns
    code, used = (
        Firmware(scheme.equation.notation.columns, name, dtype, len(columns)),
        columns_in(model.equation.terms),
    )
    ranges = {i: (float(statistics.low[i]), float(statistics.high[i])) for i in used if not columns[i].levels}
    clamped = {index: ends for index, ends in ranges.items() if clamp and not columns[index].epoch}
    about = [
        f"Returns {model.target!r}. Written by symciper.",
        *(
            f"{code.names[i]} is valid from {a:.7g} to {b:.7g}{', and is clamped to that' * (i in clamped)}."
            for i, (a, b) in ranges.items()
        ),
        f"The equation misses its {statistics.rows:,} rows by at most {statistics.max_error:.4g}. At {POINTS:,} points in "
        f"that range, rounding to {dtype} moved it by at most {scheme.rounding:.2g}, which makes "
        f"{statistics.max_error + scheme.rounding:.4g} in all.",
    ]
    body = code.preamble(model.equation.terms, "return NAN;")
    for index, ends in clamped.items():
        for sign, end in zip("<>", (code.text(code.number(end)) for end in ends), strict=True):
            body.append(f"    if ({code.names[index]} {sign} {end}) {{ {code.names[index]} = {end}; }}")
    for own, (column, centre, scale) in zip(code.names[len(columns) :], scheme.variables, strict=True):
        body.append(f"    const {dtype} {own} = {code.text(code.term(power(centred(column, centre)), scale))};")
    text = c.comment("\n   ".join(line for sentence in about for line in textwrap.wrap(sentence, 100)))
    return c.function(code, name, text, [*body, f"    return {code.formula(scheme.equation)};"])


class Firmware(c.C):
    """Writes sums by Horner's rule in one type. Columns beyond the ``arguments`` are local variables."""

    def __init__(self, columns: tuple[Column, ...], function: str, dtype: str, arguments: int) -> None:
        super().__init__(columns, function)
        self.type, self.arguments, self.suffix = dtype, arguments, "f" * (dtype == "float")

    def is_reserved(self, name: str) -> bool:
        return super().is_reserved(name) or bool(
            re.fullmatch(r"(a?(sin|cos|tan)h?|exp|log|pow|sqrt|f(abs|loor|max|min))f", name)
        )

    def digits(self, size: float) -> Piece:
        with np.errstate(over="ignore"):
            return Piece(repr(float(str(TYPES[self.type](size)))) + self.suffix)

    def call(self, function: str, argument: Piece) -> Piece:
        return super().call(("fabs" if function == "Abs" else function) + self.suffix, argument)

    def power(self, base: Piece, exponent: Piece) -> Piece:
        return self.call("pow", Piece(f"{self.text(base)}, {self.text(exponent)}"))

    def raised(self, base: Piece, exponent: float) -> Piece:
        if len(base.text) * exponent > 100 * c.LONGEST_FACTOR:
            return self.power(base, self.number(exponent))
        root = [self.call("sqrt", base).text] if exponent % 1 else []
        return Piece(self.times([self.text(base, POWER)] * int(exponent) + root), PRODUCT)

    def series(self, summands: list[Summand]) -> Piece:
        return self._nest(nest_of(summands))

    def _nest(self, nest: Nest) -> Piece:
        pieces = [self.term(term, value) for value, term in nest.summands]
        pieces += (self.fraction([self.term(power(atom)), self._nest(inner)], []) for atom, inner in nest.factored)
        if len(pieces) == 1:
            return pieces[0]
        return Piece(("\n        " if nest.factored else " ").join(self._signed(pieces)), SUM)


def _check_levels(model: FittedModel, dtype: str) -> None:
    """Refuse a category whose levels are numbers that the type cannot tell apart."""
    for index in columns_in(model.equation.terms):
        column, seen = model.equation.notation.columns[index], dict[float, float]()
        if any(isinstance(level, str) for level in column.levels or ()):
            continue  # it takes the levels' indices
        for level in map(float, column.levels or ()):
            with np.errstate(over="ignore"):
                other = seen.setdefault(float(TYPES[dtype](level)), level)
            if other != level:
                raise InputError(
                    f"A {dtype} cannot tell the levels {other:.15g} and {level:.15g} of {column.name!r} apart. "
                    'Use dtype="double", or fit with smaller codes.'
                )


@np.errstate(all="ignore")
def _scheme(model: FittedModel, dtype: str) -> Scheme:
    """Take the variables that need the fewest operations, of those whose rounding is harmless or about the least."""
    statistics, equation = model.statistics, model.equation
    discrete = np.array([column.levels is not None for column in equation.notation.columns], bool)
    points = Box(statistics.low[:-1], statistics.high[:-1], discrete).probes(POINTS)
    arguments = points.astype(TYPES[dtype])
    exact = evaluate(equation, points).value
    defined, schemes = np.isfinite(exact), []
    for moved, variables in filter(None, (_substituted(model, centre, dtype) for centre in (True, False))):
        errors = np.abs(_computed(moved, variables, arguments) - exact)[defined]
        errors[np.isnan(errors)] = np.inf
        if compared_columns(equation.terms) and len(errors):
            errors = np.minimum(errors, np.quantile(errors, 1 - AT_A_STEP, method="higher"))
        share = statistics.tolerance.share_with(errors, exact[defined]) if statistics.tolerance else 0.0
        schemes.append(Scheme(moved, variables, float(errors.max(initial=0)), share))
    best = min(schemes, key=lambda scheme: (scheme.share > 1, scheme.rounding))
    _check_rounding(model, best, dtype, np.abs(evaluate(equation, arguments.astype(float)).value - exact)[defined])
    harmless = max(2 * best.rounding, 0.01 * statistics.max_error)
    sound = [scheme for scheme in schemes if scheme.rounding <= harmless and scheme.share <= max(best.share, 1)]
    return min(sound, key=lambda scheme: operations(scheme.equation))


def _check_rounding(model: FittedModel, scheme: Scheme, dtype: str, by_arguments: Floats) -> None:
    """Refuse rounding that breaks the tolerance or, without one, that swamps the equation's own error."""
    statistics, rounding = model.statistics, scheme.rounding
    if not math.isfinite(rounding):
        raise InputError(
            f'This equation has numbers beyond the range of a {dtype}. Use dtype="double", or other units.'
        )
    text = (
        f"Rounding to {dtype} adds an error of up to {rounding:.2g} to the equation's own {statistics.max_error:.4g}."
    )
    way_out = 'Use dtype="double"' if dtype == "float" else "Fit with a lower max_error"
    if by_arguments.max(initial=0) > rounding / 2:
        text += f" The arguments lose that much as they become a {dtype}."
        way_out += ", or subtract a round number from the inputs before the fit"
    low, high = statistics.low[-1], statistics.high[-1]
    visible = rounding > 1e-5 * max(-low, high)
    if statistics.tolerance:
        if scheme.share > 1:
            raise InputError(f"{text} The code would miss the tolerance. {way_out}.")
    elif rounding > max(statistics.max_error, 0.01 * (high - low)) and (visible or high > low):
        raise InputError(f"{text} {way_out}.")
    elif rounding > 0.1 * statistics.max_error and visible:
        warn(f"{text} {way_out}.", stacklevel=6)


def _substituted(model: FittedModel, centre: bool, dtype: str) -> tuple[Equation, list[Variable]] | None:
    """Write whole powers of columns in variables of a size near 1, from their middles or their own centres."""
    equation, statistics, columns = model.equation, model.statistics, model.equation.notation.columns
    powers = [(atom, n) for term in equation.terms for atom, n in term if _is_polynomial(atom, n)]
    variables: dict[int, Variable] = {}
    for atom, _ in sorted(powers):
        low, high = statistics.low[atom.column], statistics.high[atom.column]
        middle = float(TYPES[dtype](roundest(low / 2 + high / 2, (high - low) / 50) if centre else atom.centre))
        reach = max(high - middle, middle - low) ** max(n for other, n in powers if other.column == atom.column)
        scale = 1.0 if 1e-3 < reach < 1e3 or not reach else 2.0 ** -round(math.log2(max(high - middle, middle - low)))
        if middle or atom.centre or scale != 1:
            variables.setdefault(atom.column, Variable(atom.column, middle, scale))
    places = {column: Atom(place) for place, column in enumerate(variables, len(columns))}

    def expanded(value: Fraction, term: Term) -> Iterator[tuple[Fraction, Term]]:
        if not term:
            yield value, ONE
            return
        (atom, n), rest = term[0], term[1:]
        parts = [(Fraction(1), power(atom, n))]
        if _is_polynomial(atom, n) and (own := variables.get(atom.column)):
            shift, n = Fraction(own.centre) - Fraction(atom.centre), int(n)
            shares = ((math.comb(n, k) * shift ** (n - k) / Fraction(own.scale) ** k, k) for k in range(n + 1))
            parts = [(share, power(places[atom.column], k)) for share, k in shares if share]
        for share, factor in parts:
            yield from ((total, multiply(factor, others)) for total, others in expanded(value * share, rest))

    sizes = (math.prod(n + 1 for atom, n in term if _is_polynomial(atom, n)) for term in equation.terms)
    if centre and sum(sizes) > MOST_TERMS:
        return None
    sums: dict[Term, Fraction] = defaultdict(Fraction)
    for value, term in [*[(equation.intercept, ONE)] * (equation.intercept is not None), *equation.summands]:
        for share, product in expanded(Fraction(value or 0), term):
            sums[product] += share
    constant = float(sums.pop(ONE)) if ONE in sums else None
    named = (Column(f"u_{columns[column].name}" if len(variables) > 1 else "u") for column in variables)
    notation = Notation((*columns, *named))
    numbers = tuple(map(float, sums.values()))
    return replace(equation, notation=notation, terms=tuple(sums), coefficients=numbers, intercept=constant), [
        *variables.values()
    ]


def _is_polynomial(atom: Atom, exponent: float) -> bool:
    return bool(atom.centre or not atom.shape) and exponent > 0 and not exponent % 1


def _computed(equation: Equation, variables: list[Variable], points: Floats) -> Floats:
    """Do what the code does, step by step, in the type of some points."""
    kind = points.dtype.type
    own = [(points[column] - kind(centre)) * kind(scale) for column, centre, scale in variables]
    columns = columns_at(np.vstack([points, *own]), ColumnScaling())

    def branch(tree: Fork[Summands] | Summands) -> Floats:
        if isinstance(tree, Fork):
            return np.where(columns.unscaled(tree.test) > 0, branch(tree.yes), branch(tree.no))
        return _summed(nest_of(tree), columns, kind)

    return equation.link.inverse.value(branch(equation.tree))


def _summed(nest: Nest, columns: DesignColumns, kind: Any) -> Floats:
    total = np.zeros(columns.samples, kind)
    for value, term in nest.summands:
        product = kind(value)
        for atom, exponent in term:
            base, whole = columns.unscaled(atom).astype(kind), exponent > 0 and not exponent % 1
            for factor in [base] * int(exponent) if whole else [base ** kind(exponent)]:
                product = product * factor
        total += product
    for atom, inner in nest.factored:
        total += columns.unscaled(atom).astype(kind) * _summed(inner, columns, kind)
    return total


FORMATS["c"] = source, ("name", "dtype", "clamp")
