"""A parser for formula text. The text is only ever read: nothing in it is executed."""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple

import sympy

from symciper.algebra.switches import Larger, OnDay, Smaller, Step, Turn, Upto, compared
from symciper.errors import InputError, suggestion

MAX_CHARACTERS = 20_000
MAX_NESTING = 30
MAX_EXPONENT = 100
MAX_UNFOLDED = 400

FUNCTIONS: Mapping[str, Callable[[sympy.Expr], sympy.Expr]] = {
    name: getattr(sympy, name)
    for name in (
        "sin",
        "cos",
        "tan",
        "asin",
        "acos",
        "atan",
        "sinh",
        "cosh",
        "tanh",
        "exp",
        "log",
        "sqrt",
        "Abs",
    )
} | {"abs": sympy.Abs, "ln": sympy.log, "log10": lambda x: sympy.log(x, 10), "log2": lambda x: sympy.log(x, 2)}
SWITCHES = {"max": Larger, "Max": Larger, "min": Smaller, "Min": Smaller}
SWITCHES |= {switch.__name__: switch for switch in (Larger, Smaller, Step, Upto, OnDay, Turn)}  # as shapes are written
CALLABLE = {*FUNCTIONS.values(), *SWITCHES.values()}
CONSTANTS = {"pi": sympy.pi, "E": sympy.E}

_TOKEN = re.compile(
    r"(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)|(?P<word>[^\W\d]\w*)"
    r"|`(?P<quoted>[^`]*)`|(?P<sign>\*\*|[<>]=|[-+*/^()·,<>\[\]])"
)
_SPELLINGS = {"**": "^", "·": "*"}


class Token(NamedTuple):
    kind: str
    text: str
    position: int


def parse(text: str, symbols: Mapping[str, sympy.Expr], kind: str = "input column") -> list[sympy.Expr]:
    """Read a sum, and return its summands.

    A name is written as it is, spaces and signs included, and the longest name that fits is taken.
    Backticks settle a name that would be read as something else.

    >>> rate, t = sympy.symbols("rate t")
    >>> parse("flow rate^2 - 3*sin(t)", {"flow rate": rate, "t": t})
    [rate**2, -3*sin(t)]
    """
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"A formula may have {MAX_CHARACTERS:,} characters, and this has {len(text):,}.")
    parser = _Parser(text, symbols, kind)
    summands = parser.summands(0)
    parser.expect("end", "an operator (+ - * / ^)")
    return summands


def quoted(name: str, names: Iterable[str]) -> str:
    """Put a name in backticks if, in a formula over these names, it could be read as something else.

    >>> [quoted(name, ["km/h", "h", "flow (m/s)"]) for name in ("km/h", "h", "flow (m/s)", "2020")]
    ['`km/h`', '`h`', 'flow (m/s)', '`2020`']
    """
    token, unbracketed = _TOKEN.fullmatch(name), re.sub(r"(?<=.)(\([^()]*\)|\[.*\])", "", name)
    operand = rf"(^|[-+*/^(] ?){re.escape(name)}($| ?[-+*/^)])"
    doubtful = (
        not name
        or name != name.strip()
        or (token and token.lastgroup != "word")
        or re.search(r"[-+*/^()·]", unbracketed)
        or any(other != name and name in other and re.search(operand, other) for other in names)
    )
    return f"`{name}`" if doubtful and "`" not in name else name


def is_real(expr: sympy.Expr) -> bool:
    """Whether every number in an expression is real and within the range of a float."""
    return not expr.has(sympy.I, sympy.zoo) and all(
        number.is_zero or (0 < abs(float(number)) < math.inf and (number.is_Float or number.q.bit_length() <= 1000))
        for number in expr.atoms(sympy.Number)
    )


def _tamed(exponent: sympy.Expr) -> sympy.Expr:
    """SymPy takes exp(n*log(2*x)) for (2*x)**n, and would work out every digit of 2**n for a whole n."""
    large = (n for n in exponent.atoms(sympy.Rational) if abs(n) > MAX_EXPONENT and exponent.has(sympy.log))
    return exponent.xreplace({number: sympy.Float(number, 17) for number in large})


def _unfolded(expr: sympy.Expr) -> int:
    """Return about how many terms the real and imaginary parts of an expression have, multiplied out."""
    parts = [min(_unfolded(part), 2 * MAX_UNFOLDED) for part in expr.args]
    if expr.is_Pow and expr.exp.is_Integer:
        return math.comb(parts[0] + abs(int(expr.exp)) - 1, abs(int(expr.exp)))
    if not parts or expr.is_number:
        return 2 if expr.is_Symbol else 1
    return sum(parts) if expr.is_Add else math.prod(parts) if expr.is_Mul else 4 * sum(parts)


def _tokens(text: str, names: list[str]) -> Iterator[Token]:
    at = 0
    while at < len(text):
        if text[at].isspace():
            at += 1
            continue
        match = _TOKEN.match(text, at)
        name = next((name for name in names if text.startswith(name, at)), "")
        end = match.end() if match else at
        if name and at + len(name) >= end + (match is not None and match.lastgroup in ("number", "sign")):
            yield Token("quoted", name, at)
            end = at + len(name)
        elif match and match.lastgroup:
            found = match[match.lastgroup]
            yield Token(match.lastgroup, _SPELLINGS.get(found, found), at)
        else:
            yield Token("stray", text[at], at)
            end = at + 1
        at = end
    yield Token("end", "", at)


class _Parser:
    """Recursive descent, with one method for each level of precedence."""

    def __init__(self, text: str, symbols: Mapping[str, sympy.Expr], kind: str) -> None:
        self.text, self.symbols, self.kind = text, symbols, kind
        self.tokens = _tokens(text, sorted((name for name in symbols if name in text), key=len, reverse=True))
        self.next = next(self.tokens)

    def take(self) -> Token:
        token, self.next = self.next, next(self.tokens, self.next)
        return token

    def at(self, signs: Iterable[str]) -> bool:
        return self.next.kind == "sign" and self.next.text in tuple(signs)

    def fail(self, token: Token, problem: str) -> InputError:
        shown = self.text if len(self.text) <= 80 else self.text[:77] + "..."
        return InputError(f"In the formula {shown!r}, at character {token.position + 1}: {problem}")

    def expect(self, wanted: str, description: str) -> None:
        token = self.take()
        if wanted != (token.text if token.kind == "sign" else token.kind):
            raise self.fail(token, f"expected {description}, but found {token.text or 'the end'!r}.")

    def summands(self, depth: int) -> list[sympy.Expr]:
        found = [self.product(depth)]
        while self.at("+-"):
            found.append(self.product(depth))  # the sign is read as part of its first factor
        return found

    def product(self, depth: int) -> sympy.Expr:
        start, factors = self.next, [self.signed(depth)]
        while self.at("*/"):
            sign = self.take()
            factor = self.signed(depth)
            factors.append(factor if sign.text == "*" else self.raised(sign, factor, sympy.S.NegativeOne))
        return self.checked(start, sympy.Mul(*factors))

    def signed(self, depth: int) -> sympy.Expr:
        if depth > MAX_NESTING:
            raise self.fail(self.next, f"it is nested more than {MAX_NESTING} deep.")
        if self.at("+-"):
            return (-1 if self.take().text == "-" else 1) * self.signed(depth + 1)
        base = self.operand(depth)
        return self.raised(self.take(), base, self.signed(depth + 1)) if self.at("^") else base

    def raised(self, token: Token, base: sympy.Expr, exponent: sympy.Expr) -> sympy.Expr:
        if exponent.is_number and abs(exponent) > MAX_EXPONENT:
            raise self.fail(token, f"exponents may be at most {MAX_EXPONENT} in size.")
        if not exponent.is_Integer:
            self.check_inner(token, base, exponent)
        return self.checked(token, base ** _tamed(exponent))

    def checked(self, token: Token, value: sympy.Expr) -> sympy.Expr:
        """Refuse a number that is not real or that would grow without bound, and a power too high."""
        if not is_real(value) or (value.is_number and not is_real(value.evalf())):
            raise self.fail(token, "this holds a number that is not real, or too large or small for a float.")
        if any(part.exp.is_number and abs(part.exp) > MAX_EXPONENT for part in value.atoms(sympy.Pow)):
            raise self.fail(token, f"exponents may be at most {MAX_EXPONENT} in size.")
        return value

    def check_inner(self, token: Token, *arguments: sympy.Expr) -> None:
        """To build a function of a hyperbolic one, SymPy multiplies out that one's argument, which can take hours."""
        inner = (part for argument in arguments for part in argument.atoms(sympy.sinh, sympy.cosh, sympy.tanh))
        if any(_unfolded(part.args[0]) > MAX_UNFOLDED for part in inner):
            raise self.fail(
                token, "inside it is a sinh, cosh or tanh of too intricate an argument. Write that with exp."
            )

    def bracketed(self, depth: int, end: str = ")") -> sympy.Expr:
        start, inside = self.next, sympy.Add(*self.summands(depth + 1))
        self.expect(end, repr(end))
        return self.checked(start, inside)

    def comparison(self, depth: int) -> sympy.Expr:
        left = sympy.Add(*self.summands(depth + 1))
        if not self.at(("<", "<=", ">", ">=")):
            raise self.fail(self.next, "square brackets hold a comparison, as in [x > 3].")
        sign, right = self.take(), self.bracketed(depth, "]")
        self.check_inner(sign, left, right)
        return compared(left, sign.text, right)

    def called(self, token: Token, argument: sympy.Expr) -> sympy.Expr:
        self.check_inner(token, argument)
        value = FUNCTIONS[token.text](_tamed(argument) if token.text == "exp" else argument)
        # Columns are real, but their Symbols do not say so, and SymPy takes abs(exp(x)) for exp(re(x)).
        return self.checked(token, value.replace(sympy.re, lambda part: part).replace(sympy.im, lambda _: 0))

    def operand(self, depth: int) -> sympy.Expr:
        token = self.take()
        if token.kind == "number":
            value = float(token.text)
            whole = value.is_integer() and abs(value) < 2**53
            return self.checked(token, sympy.Integer(int(value)) if whole else sympy.Float(value, 17))
        if token.kind == "sign" and token.text == "(":
            return self.bracketed(depth)
        if token.kind == "sign" and token.text == "[":
            return self.comparison(depth)
        if token.kind not in ("word", "quoted"):
            raise self.fail(token, f"expected a name or a number, but found {token.text or 'the end'!r}.")
        if token.text in FUNCTIONS and self.at("("):
            self.take()
            return self.called(token, self.bracketed(depth))
        if (switch := SWITCHES.get(token.text)) and self.at("("):
            self.take()
            arguments = [self.bracketed(depth, end) for end in (")" if issubclass(switch, Step) else ",)")]
            self.check_inner(token, *arguments)
            if switch is OnDay and any(argument.has(OnDay) for argument in arguments):
                raise self.fail(token, "a weekday is one of a time, and not of another weekday.")
            return self.checked(token, switch(*arguments))
        if token.text in self.symbols:
            return self.symbols[token.text]
        if token.text in CONSTANTS:
            return CONSTANTS[token.text]
        if self.at("("):
            raise self.fail(token, f"{token.text!r} is not a function. {suggestion(token.text, FUNCTIONS)}")
        raise self.fail(token, f"there is no {self.kind} {token.text!r}. {suggestion(token.text, self.symbols)}")
