"""Equations as a reader sees them, with raised exponents and true minus signs: in Unicode, and in HTML."""

import functools
import html
import re
from collections.abc import Callable
from dataclasses import dataclass, replace

import sympy

from symciper.algebra.equation import Equation
from symciper.algebra.notation import Column, Notation
from symciper.algebra.terms import Atom, Term
from symciper.export.formats import text
from symciper.export.rounding import rounded
from symciper.results.fitted_model import FittedModel

_RAISED = str.maketrans("0123456789-", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻")
_TOKEN = re.compile(
    r"v(?P<column>\d+)(?:\[(?P<level>\d+)\])?"
    r"|\^(?P<exponent>\((?:[^()]|\([^()]*\))*\)|-?[\d.]+(?:e[-+]\d+)?)"
    r"|(?P<mantissa>[\d.]+)e(?P<decades>[-+]\d+)"
    r"|sqrt|pi|<=|[-*]"
)
_ROOT = re.compile(r"\((\w+)\^\(1/([1-9]\d?)\)\)")
_SIGNS = {"sqrt": "√", "pi": "π", "-": "−", "*": "·", "<=": "≤"}


@dataclass(frozen=True)
class Script:
    """How a medium shows a name and an exponent."""

    name: Callable[[str], str]
    raised: Callable[[str], str]


def escaped(content: object) -> str:
    return html.escape(text.printable(str(content)))


def signed(bits: float) -> str:
    return f"{bits:+z,.1f}".replace("-", "−")


def _minus(exponent: str) -> str:
    """Put true minus signs in a number. A hyphen after anything else is part of a name."""
    return exponent.replace("-", "−") if re.fullmatch(r"[-+\d./e]+", exponent) else exponent


def _raised(exponent: str) -> str:
    if re.fullmatch(r"-?\d+", exponent):
        return exponent.translate(_RAISED)
    return f"^{exponent}" if re.fullmatch(r"[\d.]+", exponent) else f"^({_minus(exponent)})"


UNICODE = Script(text.printable, _raised)
HTML = Script(lambda name: f"<var>{escaped(name)}</var>", lambda power: f"<sup>{_minus(power)}</sup>")


def summands(model: FittedModel, script: Script) -> list[str]:
    """Return the right-hand side, in the pieces between which a line may break. A tree's are its rules.

    >>> import symciper
    >>> from symciper.model.model import finding_of
    >>> summands(finding_of(symciper.fit({"x": [1, 2, 3]}, [1e-9, -5e-9, -15e-9], "x^2")), UNICODE)
    ['3×10⁻⁹', '− 2×10⁻⁹·x²']
    """
    equation = rounded(model)
    pieces = text.wrapped(text.shown(_anonymous(equation)), 0).splitlines()
    return [_restyled(piece.strip(), equation.notation.columns, script) for piece in pieces]


def term(equation: Equation, factors: Term, script: Script) -> str:
    return _restyled(text.term(_anonymous(equation), factors), equation.notation.columns, script)


def leaves(model: FittedModel, script: Script) -> list[str]:
    """Return the formula of each leaf of a tree."""
    columns = (equation := rounded(model)).notation.columns
    return [_restyled(value, columns, script) for value, _ in text.rules(_anonymous(equation))]


def test(equation: Equation, atom: Atom, script: Script) -> str:
    return _restyled(text.test(_anonymous(equation), atom), equation.notation.columns, script)


def _anonymous(equation: Equation) -> Equation:
    """Return an equation in stand-in names, so that nothing in a real name is taken for an operator."""
    columns = tuple(
        Column(f"v{index}", tuple(map(str, range(7 if column.epoch else len(column.levels or ())))), column.epoch)
        for index, column in enumerate(equation.notation.columns)
    )
    return replace(equation, notation=Notation(columns))


def _restyled(plain: str, columns: tuple[Column, ...], script: Script) -> str:
    def restyled(token: re.Match[str]) -> str:
        if token["column"]:
            column = columns[int(token["column"])]
            return script.name(column.label(int(token["level"])) if token["level"] else column.name)
        if exponent := token["exponent"]:
            inside = exponent[1:-1] if exponent.startswith("(") else exponent
            return script.raised(_restyled(inside, columns, script) if "v" in inside else inside)
        if token["decades"]:
            return f"{token['mantissa']}×10{script.raised(str(int(token['decades'])))}"
        return _SIGNS[token[0]]

    return _TOKEN.sub(restyled, plain)


def terms(structure: sympy.Expr) -> list[sympy.Expr]:
    """Return the monomials of a lattice's node, lowest degree first."""
    return sorted(sympy.Add.make_args(structure) if structure != 0 else (), key=_rank)


@functools.lru_cache(maxsize=8192)
def monomial(term: sympy.Expr) -> str:
    """Write one monomial of a lattice's node.

    >>> x, y = sympy.symbols("x y")
    >>> monomial(x**2 * y), monomial(sympy.sqrt(x) / y)
    ('x²·y', 'x^(1/2)·y⁻¹')
    """
    factors = (name + ("" if power == 1 else _raised(str(power))) for name, power in _powers(term))
    return text.printable("·".join(factors)).replace(" - ", " − ")


def structure(node: sympy.Expr) -> str:
    return " + ".join(map(monomial, terms(node))) or "constant"


def _powers(term: sympy.Expr) -> list[tuple[str, sympy.Rational]]:
    factors = ((_ROOT.fullmatch(base.name), base.name, power) for base, power in term.as_powers_dict().items())
    return sorted((root[1], power / int(root[2])) if root else (name, power) for root, name, power in factors)


@functools.lru_cache(maxsize=8192)
def _rank(term: sympy.Expr) -> tuple[float, list[tuple[str, float]]]:
    powers = [(name, -float(power)) for name, power in _powers(term)]
    return sum(abs(power) for _, power in powers), powers
