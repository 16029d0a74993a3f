"""Equations for a reader, in Unicode or in HTML: with superscripts, true minus signs and multiplication dots.

An equation is first written as plain text, with the placeholders v0, v1, ... for its columns. That text is then
restyled token by token, and the real names go in last, so that nothing in a name is taken for an operator.
"""

import functools
import html
import re
from collections.abc import Callable
from dataclasses import dataclass, replace

import sympy

from symciper.algebra.equation import Equation
from symciper.algebra.groups import PerGroup
from symciper.algebra.notation import Column, Notation
from symciper.algebra.terms import Atom, Term
from symciper.export.formats import text
from symciper.export.rounding import round_equation
from symciper.results.fitted_model import FittedModel

_SUPERSCRIPTS = str.maketrans("0123456789-", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻")
_TOKEN = re.compile(
    r"v(?P<column>\d+)(?:\[(?P<level>\d+)\])?"  # a placeholder: v3, or v3[1] for a level
    r"|\^(?P<exponent>\((?:[^()]|\([^()]*\))*\)|-?[\d.]+(?:e[-+]\d+)?)"  # an exponent, in brackets or a number
    r"|(?P<mantissa>[\d.]+)e(?P<decades>[-+]\d+)"  # a number in scientific notation
    r"|sqrt|\bpi|<=|[-*]"
)
_UNICODE_SIGNS = {"sqrt": "√", "pi": "π", "-": "−", "*": "·", "<=": "≤"}
# The name of a lattice's symbol for a root of a column, such as (x^(1/3)).
_ROOT = re.compile(r"\((?P<base>\w+)\^\(1/(?P<degree>[1-9]\d?)\)\)")


@dataclass(frozen=True)
class Markup:
    """How one medium shows a column's name, and how it shows an exponent."""

    format_name: Callable[[str], str]
    format_exponent: Callable[[str], str]


def escape_html(content: object) -> str:
    """Return any value as text that is safe in HTML."""
    return html.escape(text.make_printable(str(content)))


def format_extra_bits(bits: float) -> str:
    """Write a difference in bits, always with its sign."""
    return f"{bits:+z,.1f}".replace("-", "−")


def _use_true_minus(exponent: str) -> str:
    """Put true minus signs in an exponent that is a number. In any other, a hyphen may be part of a name."""
    if re.fullmatch(r"[-+\d./e]+", exponent):
        return exponent.replace("-", "−")
    return exponent


def _format_unicode_exponent(exponent: str) -> str:
    """Write an integer as a superscript, and anything else after a caret."""
    if re.fullmatch(r"-?\d+", exponent):
        return exponent.translate(_SUPERSCRIPTS)
    if re.fullmatch(r"[\d.]+", exponent):
        return f"^{exponent}"
    return f"^({_use_true_minus(exponent)})"


UNICODE = Markup(format_name=text.make_printable, format_exponent=_format_unicode_exponent)
HTML = Markup(
    format_name=lambda name: f"<var>{escape_html(name)}</var>",
    format_exponent=lambda exponent: f"<sup>{_use_true_minus(exponent)}</sup>",
)


# Fitted equations.


def format_summands(model: FittedModel, markup: Markup) -> list[str]:
    """Return the right-hand side, in the pieces between which a line may break. The pieces of a tree are its rules.

    >>> import symciper
    >>> from symciper.results.public.model import unwrap_model
    >>> format_summands(unwrap_model(symciper.fit({"x": [1, 2, 3]}, [1e-9, -5e-9, -15e-9], "x^2")), UNICODE)
    ['3×10⁻⁹', '− 2×10⁻⁹·x²']
    """
    equation = round_equation(model)
    plain = text.format_for_reader(_use_placeholders(equation))
    pieces = text.wrap_equation(plain, width=0).splitlines()
    return [_restyle(piece.strip(), _list_names(equation), markup) for piece in pieces]


def format_term(equation: Equation, term: Term, markup: Markup) -> str:
    with_term = replace(equation, terms=(term,), coefficients=(1.0,))
    renamed = _use_placeholders(with_term)
    return _restyle(
        text.format_term(renamed, renamed.terms[0] if renamed.per_group else term), _list_names(with_term), markup
    )


def format_leaves(model: FittedModel, markup: Markup) -> list[str]:
    """Return the formula of each leaf of a tree."""
    equation = round_equation(model)
    rules = text.format_rules(_use_placeholders(equation))
    return [_restyle(formula, equation.notation.columns, markup) for formula, _ in rules]


def format_test(equation: Equation, test: Atom, markup: Markup) -> str:
    """Write the condition of a tree's split."""
    plain = text.format_test(_use_placeholders(equation), test)
    return _restyle(plain, equation.notation.columns, markup)


def _use_placeholders(equation: Equation) -> Equation:
    """Return an equation whose columns are called v0, v1, ..., and whose levels and weekdays are called 0, 1, ...."""
    columns = []
    for index, column in enumerate(equation.notation.columns):
        level_count = 7 if column.epoch else len(column.levels or ())
        levels = tuple(str(level) for level in range(level_count))
        columns.append(Column(f"v{index}", levels, column.epoch))
    if equation.per_group:  # Each such parameter gets a placeholder after those of the columns.
        parameters = equation.parameters
        for number, (index, value) in enumerate(equation.per_group.items(), start=len(columns)):
            parameters[index] = PerGroup(f"v{number}", value.groups, value.values)
        equation = equation.with_parameters(parameters)
    return replace(equation, notation=Notation(tuple(columns)))


def _list_names(equation: Equation) -> tuple[Column, ...]:
    """Return what each placeholder stands for."""
    return (*equation.notation.columns, *(Column(value.name) for value in equation.per_group.values()))


def _restyle(plain: str, columns: tuple[Column, ...], markup: Markup) -> str:
    """Turn plain text with placeholders into marked-up text with the real names."""

    def restyle_token(token: re.Match[str]) -> str:
        if token["column"]:
            column = columns[int(token["column"])]
            name = column.format_level(int(token["level"])) if token["level"] else column.name
            return markup.format_name(name)
        if exponent := token["exponent"]:
            if exponent.startswith("("):
                exponent = exponent[1:-1]
            if "v" in exponent:
                exponent = _restyle(exponent, columns, markup)
            return markup.format_exponent(exponent)
        if token["decades"]:
            decades = str(int(token["decades"]))
            return f"{token['mantissa']}×10{markup.format_exponent(decades)}"
        return _UNICODE_SIGNS[token[0]]

    return _TOKEN.sub(restyle_token, plain)


# The nodes of a lattice, which are SymPy sums of monomials without coefficients.


def format_structure(node: sympy.Expr) -> str:
    """Write a lattice's node in Unicode."""
    return " + ".join(map(format_monomial, list_monomials(node))) or "constant"


def list_monomials(node: sympy.Expr) -> list[sympy.Expr]:
    """Return the monomials of a lattice's node, lowest degree first."""
    if node == 0:
        return []
    return sorted(sympy.Add.make_args(node), key=_rank_monomial)


@functools.lru_cache(maxsize=8192)
def format_monomial(term: sympy.Expr) -> str:
    """Write one monomial of a lattice's node.

    >>> x, y = sympy.symbols("x y")
    >>> format_monomial(x**2 * y), format_monomial(sympy.sqrt(x) / y)
    ('x²·y', 'x^(1/2)·y⁻¹')
    """
    factors = []
    for name, exponent in _list_powers(term):
        superscript = "" if exponent == 1 else _format_unicode_exponent(str(exponent))
        factors.append(name + superscript)
    return text.make_printable("·".join(factors)).replace(" - ", " − ")


def _list_powers(term: sympy.Expr) -> list[tuple[str, sympy.Rational]]:
    """Return the name and the exponent of each factor, by name. A power of a root becomes a power of its column."""
    powers = []
    for base, exponent in term.as_powers_dict().items():
        if root := _ROOT.fullmatch(base.name):
            powers.append((root["base"], exponent / int(root["degree"])))
        else:
            powers.append((base.name, exponent))
    return sorted(powers)


@functools.lru_cache(maxsize=8192)
def _rank_monomial(term: sympy.Expr) -> tuple[float, list[tuple[str, float]]]:
    """Return the sort key of the graded lexicographic order: the total degree, then the names and exponents."""
    powers = [(name, -float(exponent)) for name, exponent in _list_powers(term)]
    degree = sum(abs(exponent) for _, exponent in powers)
    return degree, powers
