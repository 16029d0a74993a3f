"""The expression printer that all formats share.

`Printer` walks an equation and decides on signs, fractions and brackets. A format is a subclass that overrides how
single operations are written. The walk is over terms and atoms and not over `Model.expr`, so that terms keep their
order and a centred column such as ``(x - 5)^2`` is not multiplied out.

Each step returns a `Piece`: text, its operator precedence, and a sign that is kept apart. The sign is written only
when the piece is used, which gives ``a - 2*b`` and never ``a + -2*b``.
"""

import abc
import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from fractions import Fraction
from typing import NamedTuple

import sympy

from symciper.algebra.catalog import LAWS
from symciper.algebra.equation import Equation, Summand
from symciper.algebra.exact import Exact
from symciper.algebra.groups import PerGroup
from symciper.algebra.labels import Level
from symciper.algebra.links import IDENTITY
from symciper.algebra.notation import Column
from symciper.algebra.pieces import (
    Fork,
    Summands,
    drop_implied_tests,
    free_break,
    get_column_and_level,
    is_fixed_break,
    is_test,
    walk_leaves,
)
from symciper.algebra.recognition import find_match, split_law
from symciper.algebra.shapes.breaks import ABOVE, IS
from symciper.algebra.shapes.shape import OPERANDS, PARAMETERS, Shape
from symciper.algebra.special import SpecialCall, SpecialFunction
from symciper.algebra.switches import Larger, OnDay, Step, Turn
from symciper.algebra.terms import COMPOUND, Atom, Term, list_columns
from symciper.algebra.times import get_weekday

# Operator precedence, from the loosest to the tightest. The last is that of a name, a number or a call.
SUM, PRODUCT, POWER, PRIMARY = range(4)

# What starts a continuation line of an expression in source code.
CONTINUATION = "\n        "

# The formats by name. Each has a function that writes a fitted model, and the names of that function's options.
FORMATS: dict[str, tuple[Callable[..., str], tuple[str, ...]]] = {}


class Piece(NamedTuple):
    """Part of a formula: its text without a leading sign, the precedence of its outermost operator, and the sign."""

    text: str
    precedence: int = PRIMARY
    negative: bool = False


class Printer(abc.ABC):
    """Writes equations. A subclass must define `format_indicator`, `format_call` and `format_power`.

    Parameters
    ----------
    columns
        The input columns of the equations.
    names
        The text that stands for each column.
    """

    # Whether the text is for a person, who expects a familiar law in its textbook form.
    is_for_reading = False

    def __init__(self, columns: Sequence[Column], names: Sequence[str]) -> None:
        self.columns = columns
        self.names = names

    def format_equation(self, equation: Equation) -> str:
        """Write an equation's right-hand side."""
        if isinstance(equation.tree, Fork):
            return self.format_tree(equation)
        return self._format_as_sum(equation)

    def find_categories(self, terms: Iterable[Term]) -> dict[int, tuple[Level, ...]]:
        """Return the levels of each categorical column that the terms read, by the column's index."""
        categories = {}
        for index in list_columns(terms):
            levels = self.columns[index].levels
            if levels:
                categories[index] = levels
        return categories

    # The methods that a format overrides.

    @abc.abstractmethod
    def format_indicator(self, column: int, level: Level) -> Piece:
        """Write the number that is 1 where a category has a level, and 0 elsewhere."""

    @abc.abstractmethod
    def format_call(self, function: str, argument: Piece) -> Piece:
        """Write a call of a function, which is named as in SymPy."""

    @abc.abstractmethod
    def format_power(self, base: Piece, exponent: Piece) -> Piece:
        """Write a power with any exponent."""

    def format_simple_power(self, base: Piece, exponent: float) -> Piece:
        """Write a power whose exponent is a multiple of a half, above 1."""
        return self.format_power(base, self.format_number(exponent))

    def format_rational(self, exponent: Fraction) -> Piece:
        """Write an exponent that is a fraction."""
        return self.format_number(Exact(exponent))

    def format_extremum(self, function: str, first: Piece, second: Piece) -> Piece:
        """Write the "max" or the "min" of two values."""
        return self.format_call(function, Piece(f"{self.render(first)}, {self.render(second)}"))

    def format_special_call(self, function: SpecialFunction, arguments: Sequence[Piece]) -> Piece:
        """Write a call of a special function, or raise an `InputError` if the format lacks that function."""
        return self.format_call(function.name, Piece(", ".join(map(self.render, arguments))))

    def format_comparison(self, left: Piece, operator: str, right: Piece) -> str:
        """Write a condition whose operator is ">", "<=" or "=="."""
        return f"{self.render(left)} {operator} {self.render(right)}"

    def format_level_condition(self, column: int, level: Level, equal: bool) -> str:
        """Write the condition that a category has a level or, if not ``equal``, that it has another."""
        operator = ">" if equal else "<="
        return self.format_comparison(self.format_indicator(column, level), operator, self.format_number(0))

    def format_truth_value(self, condition: str) -> Piece:
        """Write the number that is 1 where a condition holds, and 0 elsewhere."""
        return Piece(f"[{condition}]")

    def format_per_group(self, parameter: PerGroup) -> Piece:
        """Write a parameter that has a value for each group. The default is a sum over the groups."""
        column, keys = parameter.groups
        is_category = bool(self.columns[column].levels)
        base = 0.0 if is_category else float(parameter)  # what a number that is no known label gets
        pieces = [] if is_category else [self.format_number(base)]
        for key, value in zip(keys, parameter.values.tolist(), strict=True):
            is_member = self.format_truth_value(self.format_membership(column, key))
            if is_category:
                is_member = self.format_indicator(column, self._get_level(column, int(key)))
            pieces.append(self._format_monomial(value - base, [(is_member, 1)]))
        return self._format_sum(pieces)

    def format_membership(self, column: int, key: float) -> str:
        """Write the condition that a row belongs to a group."""
        if self.columns[column].levels:
            return self.format_level_condition(column, self._get_level(column, int(key)), equal=True)
        return self.format_comparison(self.format_variable(column), "==", self.format_number(key))

    def format_weekday(self, column: int, day: int) -> Piece:
        """Write the number that is 1 on one day of the week. Days are counted from that of the column's origin."""
        return self._format_weekday_by_arithmetic(self.format_variable(column), self.format_number(day))

    def format_tree(self, equation: Equation) -> str:
        """Write a decision tree. The default is a sum of products of indicators."""
        return self._format_as_sum(equation)

    def format_magnitude(self, magnitude: float) -> Piece:
        """Write a float that is not negative."""
        return Piece(repr(magnitude))

    def format_constant(self, constant: sympy.NumberSymbol) -> Piece:
        """Write pi or e."""
        return self.format_number(constant)

    def format_variable(self, column: int) -> Piece:
        return Piece(self.names[column])

    def format_division(self, numerator: Piece, denominator: Piece) -> Piece:
        return Piece(f"{self.render(numerator, PRODUCT)}/{self.render(denominator, POWER)}", PRODUCT)

    def add_brackets(self, text: str) -> str:
        return f"({text})"

    def negate(self, text: str) -> str:
        return f"-{text}"

    def join_factors(self, factors: list[str]) -> str:
        return "*".join(factors)

    def join_summands(self, summands: list[str]) -> str:
        """Join the summands of an equation, with any line breaks. All but the first start with their sign."""
        return " ".join(summands)

    # The walk over an equation.

    def render(self, piece: Piece, precedence: int = SUM) -> str:
        """Write a piece with its sign, in brackets if its precedence is below the one that its context needs."""
        if piece.negative:
            piece = Piece(self.negate(self.render(_drop_sign(piece), PRODUCT)), SUM)
        if piece.precedence >= precedence:
            return piece.text
        return self.add_brackets(piece.text)

    def format_number(self, value: float) -> Piece:
        """Write a signed number. An exact one is written as a fraction, times any power of pi."""
        if isinstance(value, Exact):
            return self._format_monomial(value, [])
        if isinstance(value, PerGroup):
            return self.format_per_group(value)
        return self.format_magnitude(abs(float(value)))._replace(negative=bool(value < 0))

    def format_summands(self, summands: list[Summand]) -> Piece:
        """Write a sum of terms with their coefficients."""
        pieces = [self.format_term(term, coefficient) for coefficient, term in summands]
        if len(pieces) == 1:
            return pieces[0]
        return Piece(self.join_summands(self._render_with_signs(pieces)), SUM)

    def format_term(self, term: Term, coefficient: float = 1) -> Piece:
        """Write a term, with its factors in the order of the columns."""
        powers = [self._format_factor(atom, exponent) for atom, exponent in sorted(term, key=_rank_factor)]
        return self._format_monomial(coefficient, powers)

    def format_test(self, test: Atom) -> str:
        """Write the condition of a tree's split: on a level of a category, or on a threshold."""
        column, level_index = get_column_and_level(test)
        if level_index is not None:
            return self.format_level_condition(column, self._get_level(column, level_index), test.shape == IS)
        operator = ">" if test.shape == ABOVE else "<="
        return self.format_comparison(self.format_variable(column), operator, self.format_number(*test.parameters))

    def format_rules(self, equation: Equation) -> list[tuple[str, list[str]]]:
        """Write each leaf of a tree for a reader, with the conditions that lead to it."""
        rules = []
        for path, leaf in walk_leaves(equation.tree):
            value = self._format_leaf(equation, leaf, digits=4)
            conditions = [self.format_test(test) for test in drop_implied_tests(path)]
            rules.append((value, conditions))
        return rules

    def format_conditionals(self, equation: Equation, template: str, indent: str = "") -> str:
        """Write a tree as nested conditional expressions.

        The template has the fields ``test``, ``yes`` and ``no``, and ``line`` where a new line may start. Without an
        ``indent`` the whole tree stands on one line.
        """

        def format_branch(tree: Fork[Summands] | Summands, line_start: str) -> str:
            if not isinstance(tree, Fork):
                return self._format_leaf(equation, tree).replace(CONTINUATION, line_start)
            deeper = line_start + indent
            yes = format_branch(tree.yes, deeper)
            no = format_branch(tree.no, deeper)
            return template.format(test=self.format_test(tree.test), yes=yes, no=no, line=deeper)

        return format_branch(equation.tree, CONTINUATION if indent else "")

    def format_shape(self, shape: Shape, operands: Sequence[Piece], parameters: Sequence[Piece] = ()) -> Piece:
        """Write a shape's formula with the given operands and parameters in it."""
        values = dict(zip(OPERANDS, operands, strict=False))
        values |= dict(zip(PARAMETERS, parameters, strict=False))
        return self._format_expression(shape.template, values)

    def format_fraction(self, numerator: list[Piece], denominator: list[Piece]) -> Piece:
        """Write a product of signed factors over another, which may be empty."""
        piece = self._format_product(numerator)
        if denominator:
            piece = self.format_division(piece, self._format_product(denominator))
        negative_factors = sum(factor.negative for factor in numerator + denominator)
        return piece._replace(negative=negative_factors % 2 == 1)

    def _get_level(self, column: int, level_index: int) -> Level:
        levels = self.columns[column].levels or ()
        return levels[level_index]

    def _format_as_sum(self, equation: Equation) -> str:
        """Write a right-hand side as one sum inside the inverse link, even if the equation is a tree."""
        summands = equation.summands_with_constant or [(0.0, ())]
        if self.is_for_reading and _is_law_with_leading_minus(equation):
            summands = sorted(summands, key=lambda summand: summand[0] < 0)
        total = self.format_summands(summands)
        return self.render(self.format_shape(equation.link.inverse, [total]))

    def _format_leaf(self, equation: Equation, summands: Summands, digits: int = 17) -> str:
        """Write the prediction in one leaf. Under a link, a constant leaf is evaluated to so many digits."""
        is_constant = not any(term for _, term in summands)
        if equation.link != IDENTITY and is_constant:
            constant, _ = summands[0]
            prediction = equation.link.inverse.value(constant)
            return self.render(self.format_number(float(f"{prediction:.{digits}g}")))
        return self.render(self.format_shape(equation.link.inverse, [self.format_summands(summands)]))

    def _format_atom(self, atom: Atom) -> Piece:
        if is_test(atom):
            return self.format_truth_value(self.format_test(atom))
        if weekday := get_weekday(atom):
            column, day = weekday
            if self.columns[column].epoch:
                return self.format_weekday(column, day)
        atom = free_break(atom)
        if atom.column == COMPOUND:
            return self._format_compound_atom(atom)
        if atom.level is not None:
            return self.format_indicator(atom.column, self._get_level(atom.column, atom.level))
        variable = self.format_variable(atom.column)
        if atom.centre:
            return self._format_sum([variable, self.format_number(-atom.centre)])
        return variable

    def _format_compound_atom(self, atom: Atom, is_inverted: bool = False) -> Piece:
        """Write a function of terms. A scale becomes the coefficient of its operand: -500/T, and not -500*1/T."""
        template, scaled_operands = _merge_scales(atom.shape)
        if is_inverted:
            template = 1 / template
        values = dict(zip(OPERANDS, map(self.format_term, atom.operands), strict=False))
        values |= dict(zip(PARAMETERS, map(self.format_number, atom.parameters), strict=False))
        for symbol, (parameter_index, operand_index) in scaled_operands.items():
            values[symbol] = self.format_term(atom.operands[operand_index], atom.parameters[parameter_index])
        squared_ratios = _find_squared_ratios(template)
        if self.is_for_reading and squared_ratios and atom.shape in _collect_familiar_shapes():
            for index, (square, ratio) in enumerate(squared_ratios.items()):
                symbol = sympy.Symbol(f"square{index}")
                values[symbol] = self.format_simple_power(self._format_expression(ratio, values), 2)
                template = template.xreplace({square: symbol, -square: -symbol})
        return self._format_expression(template, values)

    def _format_factor(self, atom: Atom, exponent: float) -> tuple[Piece, float]:
        """Return a factor's base and exponent. A power of a root, of a fitted power or of exp becomes one power."""
        if atom.shape.absorbs_powers:
            operand = self.format_term(atom.operands[0], Exact(Fraction(exponent)))
            return self.format_shape(atom.shape, [operand]), 1
        if self.is_for_reading and atom.column == COMPOUND and _is_familiar_divisor(atom.shape):
            return self._format_compound_atom(atom, is_inverted=True), -exponent
        inner_exponent = atom.shape.get_exponent(atom.parameters)
        if not isinstance(inner_exponent, Fraction):
            return self._format_atom(atom), exponent
        combined = inner_exponent * Fraction(exponent)
        base = self.format_term(atom.operands[0])
        if combined.denominator <= 2:
            return base, float(combined)
        sign = 1 if combined > 0 else -1
        return self.format_power(base, self.format_rational(abs(combined))), sign

    def _format_expression(self, expression: sympy.Expr, values: Mapping[sympy.Symbol, Piece]) -> Piece:
        """Write part of a shape's template. ``values`` holds what each symbol stands for."""
        if expression.is_Symbol:
            return values[expression]
        if expression.is_NumberSymbol:
            return self.format_constant(expression)
        if expression.is_Add:
            pieces = [self._format_expression(summand, values) for summand in _sort_summands(expression)]
            if pieces[0].negative:  # 3 - x reads better than -x + 3
                pieces.sort(key=lambda piece: piece.negative)
            return self._format_sum(pieces)
        if isinstance(expression, Larger):
            first, second = self._format_arguments(expression, values)
            return self.format_extremum(expression.function_name, first, second)
        if isinstance(expression, Step):
            left, right = (self._format_expression(side, values) for side in _split_sides(expression.args[0]))
            return self.format_truth_value(self.format_comparison(left, expression.relation, right))
        if isinstance(expression, OnDay):
            time, day = self._format_arguments(expression, values)
            return self._format_weekday_by_arithmetic(time, day)
        if isinstance(expression, Turn):  # 2*pi*time/period
            time, period = self._format_arguments(expression, values)
            return self._format_monomial(2, [(self.format_constant(sympy.pi), 1), (time, 1), (period, -1)])
        if isinstance(expression, SpecialCall):
            return self.format_special_call(expression.function, self._format_arguments(expression, values))
        if expression.is_Function:
            return self.format_call(expression.func.__name__, self._format_expression(expression.args[0], values))
        if expression.is_Pow and not _is_simple_power(expression):
            base, exponent = self._format_arguments(expression, values)
            if exponent == self.format_number(1):
                return base
            return self.format_power(base, exponent)
        return self._format_product_expression(expression, values)

    def _format_arguments(self, expression: sympy.Expr, values: Mapping[sympy.Symbol, Piece]) -> list[Piece]:
        return [self._format_expression(argument, values) for argument in expression.args]

    def _format_product_expression(self, product: sympy.Expr, values: Mapping[sympy.Symbol, Piece]) -> Piece:
        """Write a part of a template that is a number times some simple powers."""
        number, factors = product.as_coeff_mul(rational=False)
        coefficient = Exact(Fraction(number.p, number.q)) if number.is_Rational else float(number)
        powers = []
        for factor in factors:
            base, exponent = factor.args if _is_simple_power(factor) else (factor, 1)
            powers.append((self._format_expression(base, values), float(exponent)))
        return self._format_monomial(coefficient, powers)

    def _format_weekday_by_arithmetic(self, time: Piece, day: Piece) -> Piece:
        """Write the truth value of ``floor(time) - 7*floor(time/7) == day``."""
        weeks = self.format_call("floor", self.format_fraction([time], [self.format_number(7)]))
        remainder = self._format_sum([self.format_call("floor", time), self._format_monomial(-7, [(weeks, 1)])])
        return self.format_truth_value(self.format_comparison(remainder, "==", day))

    def _format_monomial(self, coefficient: float, powers: list[tuple[Piece, float]]) -> Piece:
        """Write a coefficient times some pairs of a base and an exponent. Negative powers go in the denominator."""
        if isinstance(coefficient, PerGroup):
            powers = [(self.format_per_group(coefficient), 1), *powers]
            coefficient = 1
        if isinstance(coefficient, Exact):
            exact_powers: list[tuple[Piece, float]] = []
            if coefficient.ratio.denominator != 1:
                exact_powers.append((self.format_number(coefficient.ratio.denominator), -1))
            exact_powers.append((self.format_constant(sympy.pi), coefficient.pi_exponent))
            powers = exact_powers + powers
            coefficient = coefficient.ratio.numerator
        powers = [(base, exponent) for base, exponent in powers if base != self.format_number(1)]
        numerator = [self._format_positive_power(base, exponent) for base, exponent in powers if exponent > 0]
        denominator = [self._format_positive_power(base, -exponent) for base, exponent in powers if exponent < 0]
        if abs(coefficient) != 1:
            numerator.insert(0, self.format_number(abs(coefficient)))
        piece = self.format_fraction(numerator, denominator)
        return piece._replace(negative=piece.negative != (coefficient < 0))

    def _format_positive_power(self, base: Piece, exponent: float) -> Piece:
        if exponent == 1:
            return base
        if exponent == 0.5:
            return self.format_call("sqrt", base)
        return self.format_simple_power(base, exponent)

    def _format_product(self, factors: list[Piece]) -> Piece:
        """Multiply some pieces, ignoring their signs."""
        if not factors:
            return self.format_number(1)
        if len(factors) == 1:
            return _drop_sign(factors[0])
        return Piece(self.join_factors([self.render(_drop_sign(factor), PRODUCT) for factor in factors]), PRODUCT)

    def _format_sum(self, pieces: list[Piece]) -> Piece:
        """Add some pieces on one line."""
        return Piece(" ".join(self._render_with_signs(pieces)), SUM)

    def _render_with_signs(self, pieces: list[Piece]) -> list[str]:
        """Write the summands of a sum. All but the first start with "+ " or "- "."""
        first, *others = pieces
        summands = [self.render(first, SUM if first.negative else PRODUCT)]
        for piece in others:
            sign = "-" if piece.negative else "+"
            summands.append(f"{sign} {self.render(_drop_sign(piece), PRODUCT)}")
        return summands


def _rank_factor(factor: tuple[Atom, float]) -> tuple[int, bool]:
    """Return a factor's sort key: columns and their powers in order, then functions, and last the tests of a tree."""
    atom, _ = factor
    if is_fixed_break(atom):
        return (COMPOUND + 1 if is_test(atom) else COMPOUND), True
    base = atom
    if atom.shape.get_exponent(atom.parameters) is not None:  # a power sorts by the first factor of its base
        base, _ = atom.operands[0][0]
    return base.column, atom.column == COMPOUND


@functools.lru_cache(maxsize=1024)
def _merge_scales(shape: Shape) -> tuple[sympy.Expr, dict[sympy.Symbol, tuple[int, int]]]:
    """Replace each product of a parameter and an operand in a shape's template by one symbol.

    Return the new template, and for each new symbol the indices of its parameter and its operand.
    """
    indices = {}
    replacements = {}
    for product in shape.template.atoms(sympy.Mul):
        if len(product.args) != 2:
            continue
        parameter, operand = product.args
        if parameter in shape.parameters and operand in shape.operands:
            parameter_index = PARAMETERS.index(parameter)
            operand_index = OPERANDS.index(operand)
            symbol = sympy.Symbol(f"u{operand_index}k{parameter_index}")
            indices[symbol] = (parameter_index, operand_index)
            replacements[parameter * operand] = symbol
    return shape.template.xreplace(replacements), indices


@functools.cache
def _collect_familiar_shapes() -> set[Shape | None]:
    """Return the shapes that the laws of the catalog are made of."""
    terms = [term for law in LAWS.values() for term in split_law(law).terms]
    return {factor.shape for term in terms for factor in term}


def _is_law_with_leading_minus(equation: Equation) -> bool:
    """Tell whether an equation is a familiar law of several terms that would start with a minus sign."""
    if equation.intercept is not None or len(equation.terms) < 2 or equation.coefficients[0] >= 0:
        return False
    match = find_match(equation.terms, has_intercept=False)
    return match is not None and not match.other_terms


def _is_familiar_divisor(shape: Shape) -> bool:
    """Tell whether a shape is a sum to a fitted power by which a familiar law divides, as in a/(1 + x)^p."""
    template = shape.template
    if not (template.is_Pow and template.base.is_Add and template.exp.could_extract_minus_sign()):
        return False
    return shape in _collect_familiar_shapes()


@functools.lru_cache(maxsize=1024)
def _find_squared_ratios(template: sympy.Expr) -> dict[sympy.Expr, sympy.Expr]:
    """Map each part such as x^2/k^2 to its root. SymPy has multiplied it out of (x/k)^2."""
    ratios = {}
    for product in template.atoms(sympy.Mul):
        number, factors = product.as_coeff_mul()
        bases = {factor.exp: factor.base for factor in factors if factor.is_Pow}
        if abs(number) == 1 and len(factors) == 2 and set(bases) == {2, -2}:
            ratios[sympy.Mul(*factors)] = bases[2] / bases[-2]
    return ratios


def _sort_summands(total: sympy.Expr) -> list[sympy.Expr]:
    """Put a 1 first. In a sum of bare symbols, the operands (u0, u1, ...) follow, and a shift or a phase is last."""
    summands = total.as_ordered_terms()
    if all(summand.is_Atom for summand in summands):
        summands.sort(key=lambda summand: str(summand) if str(summand).startswith("u") else "z")
    return sorted(summands, key=lambda summand: summand != 1)


def _split_sides(difference: sympy.Expr) -> tuple[sympy.Expr, sympy.Expr]:
    """Return the two sides of a comparison with 0. Numbers go to the right, and so does what is subtracted."""
    summands = sympy.Add.make_args(difference)
    left = sympy.Add(*(part for part in summands if not (part.is_number or part.could_extract_minus_sign())))
    return left, left - difference


def _drop_sign(piece: Piece) -> Piece:
    return piece._replace(negative=False)


def _is_simple_power(expression: sympy.Expr) -> bool:
    """Tell whether an expression is a power whose exponent is a multiple of a half, as the exponents of terms are."""
    return bool(expression.is_Pow and expression.exp.is_Rational and expression.exp.q <= 2)
