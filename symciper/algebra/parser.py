"""A recursive-descent parser from formula text to SymPy. The text is only ever read: nothing in it is executed.

The grammar, from the loosest binding to the tightest, is:

    sum      = product (product that starts with + or -)*
    product  = signed (("*" | "/") signed)*
    signed   = ("+" | "-") signed | operand ("^" signed)?
    operand  = number | name | function "(" arguments ")" | "(" sum ")" | "[" sum comparison sum "]" | hole
    hole     = "?" "(" name ("," name)* ")"

SymPy evaluates as it builds, and a short formula such as ``9^9^9^9`` could keep it busy for hours. So the parser checks
each part against some limits before it builds on that part.
"""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple

import sympy

from symciper.algebra.catalog import LAWS
from symciper.algebra.special import SPECIAL_BY_NAME, SPECIAL_FUNCTIONS
from symciper.algebra.switches import Larger, OnDay, Smaller, Step, Switch, Turn, Upto, build_comparison
from symciper.errors import InputError, suggest_name

MAX_CHARACTERS = 20_000
MAX_NESTING = 30
MAX_LAW_ARGUMENT_PARTS = 200  # names, numbers and operations
MAX_EXPONENT = 100
MAX_EXPANDED_TERMS = 400  # in the argument of a hyperbolic function that is inside another function
MAX_DENOMINATOR_BITS = 1000
MAX_SHOWN_CHARACTERS = 80  # of a formula in an error message

FUNCTIONS: Mapping[str, Callable[[sympy.Expr], sympy.Expr]] = {
    "sin": sympy.sin,
    "cos": sympy.cos,
    "tan": sympy.tan,
    "asin": sympy.asin,
    "acos": sympy.acos,
    "atan": sympy.atan,
    "sinh": sympy.sinh,
    "cosh": sympy.cosh,
    "tanh": sympy.tanh,
    "exp": sympy.exp,
    "log": sympy.log,
    "sqrt": sympy.sqrt,
    "Abs": sympy.Abs,
    "abs": sympy.Abs,
    "ln": sympy.log,
    "log10": lambda x: sympy.log(x, 10),
    "log2": lambda x: sympy.log(x, 2),
}
SWITCHES: Mapping[str, type[Switch]] = {
    "max": Larger,
    "Max": Larger,
    "min": Smaller,
    "Min": Smaller,
    # The text of a shape calls the switches by their class names.
    "Larger": Larger,
    "Smaller": Smaller,
    "Step": Step,
    "Upto": Upto,
    "OnDay": OnDay,
    "Turn": Turn,
}
ALLOWED_FUNCTIONS = {*FUNCTIONS.values(), *SWITCHES.values(), *(special.call_class for special in SPECIAL_FUNCTIONS)}
FUNCTION_NAMES = (*FUNCTIONS, "max", "min", *(special.name for special in SPECIAL_FUNCTIONS))  # for messages
CONSTANTS = {"pi": sympy.pi, "E": sympy.E}

_TOKEN_PATTERN = re.compile(
    r"(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)"
    r"|(?P<word>[^\W\d]\w*)"
    r"|`(?P<quoted>[^`]*)`"
    r"|(?P<sign>\*\*|[<>]=|[-+*/^()·,<>\[\]?])"
)
_OPERATOR_SYNONYMS = {"**": "^", "·": "*"}


class Token(NamedTuple):
    """A piece of formula text.

    Attributes
    ----------
    kind
        One of "number", "word", "quoted" (a name in backticks, or a known name), "sign" (an operator, bracket or
        comma), "stray" (any other character) and "end".
    text, position
        The piece itself, and the index of its first character.
    """

    kind: str
    text: str
    position: int


class Hole(sympy.Function):  # type: ignore[misc]
    """A part of a formula that is to be searched for. Its arguments are its place in the text, and then its columns."""


def parse(
    text: str, symbols: Mapping[str, sympy.Expr], kind: str = "input column", allow_holes: bool = False
) -> list[sympy.Expr]:
    """Parse a sum, and return its summands in the order written.

    A name is written as it is, spaces and signs included, and the longest name that fits is taken.
    Backticks mark a name that would be read as something else.

    Parameters
    ----------
    text
        The formula.
    symbols
        The expression that each name stands for.
    kind
        What to call a name in the message for an unknown one.
    allow_holes
        Whether the formula may have parts such as ``?(a, b)``.

    Examples
    --------
    >>> rate, t = sympy.symbols("rate t")
    >>> parse("flow rate^2 - 3*sin(t)", {"flow rate": rate, "t": t})
    [rate**2, -3*sin(t)]
    """
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"A formula may have {MAX_CHARACTERS:,} characters, and this has {len(text):,}.")
    parser = _Parser(text, symbols, kind, allow_holes)
    summands = parser.parse_summands(depth=0)
    parser.expect("end", "an operator (+ - * / ^)")
    return summands


def quote_name(name: str, names: Iterable[str]) -> str:
    """Put a name in backticks if, in a formula over these names, it could be read as something else.

    >>> [quote_name(name, ["km/h", "h", "flow (m/s)"]) for name in ("km/h", "h", "flow (m/s)", "2020")]
    ['`km/h`', '`h`', 'flow (m/s)', '`2020`']
    """
    if _is_ambiguous(name, names) and "`" not in name:
        return f"`{name}`"
    return name


def _is_ambiguous(name: str, names: Iterable[str]) -> bool:
    if not name or name != name.strip():
        return True
    token = _TOKEN_PATTERN.fullmatch(name)
    if token and token.lastgroup != "word":  # the name looks like a number or an operator
        return True
    without_brackets = re.sub(r"(?<=.)(\([^()]*\)|\[.*\])", "", name)
    if re.search(r"[-+*/^()·]", without_brackets):  # the name looks like a formula
        return True
    # Another name may look like a formula that has this name as an operand, as "km/h" has "h".
    as_operand = rf"(^|[-+*/^(] ?){re.escape(name)}($| ?[-+*/^)])"
    return any(other != name and name in other and re.search(as_operand, other) for other in names)


def is_real(expr: sympy.Expr) -> bool:
    """Return whether every number in an expression is real and within the range of a float."""
    if expr.has(sympy.I, sympy.zoo):
        return False
    return all(map(_fits_in_float, expr.atoms(sympy.Number)))


def _fits_in_float(number: sympy.Number) -> bool:
    if number.is_zero:
        return True
    if not 0 < abs(float(number)) < math.inf:
        return False
    return bool(number.is_Float or number.q.bit_length() <= MAX_DENOMINATOR_BITS)


def _float_large_rationals(exponent: sympy.Expr) -> sympy.Expr:
    """Turn the large rational numbers in an exponent into floats, if the exponent has a logarithm.

    SymPy rewrites exp(n*log(2*x)) as (2*x)**n, and would work out every digit of 2**n for a whole n.
    """
    large_numbers = [number for number in exponent.atoms(sympy.Rational) if abs(number) > MAX_EXPONENT]
    if not large_numbers or not exponent.has(sympy.log):
        return exponent
    return exponent.xreplace({number: sympy.Float(number, 17) for number in large_numbers})


def _estimate_expanded_terms(expr: sympy.Expr) -> int:
    """Estimate how many terms the real and imaginary parts of an expression have when they are multiplied out."""
    counts = [min(_estimate_expanded_terms(part), 2 * MAX_EXPANDED_TERMS) for part in expr.args]
    if expr.is_Pow and expr.exp.is_Integer:
        exponent = abs(int(expr.exp))
        return math.comb(counts[0] + exponent - 1, exponent)  # the terms of a multinomial expansion
    if expr.is_Symbol:
        return 2  # a real part and an imaginary part
    if not counts or expr.is_number:
        return 1
    if expr.is_Add:
        return sum(counts)
    if expr.is_Mul:
        return math.prod(counts)
    return 4 * sum(counts)


def _tokenize(text: str, names: list[str]) -> Iterator[Token]:
    """Yield the tokens of a formula, and then an "end" token. The known names are given longest first."""
    position = 0
    while position < len(text):
        if text[position].isspace():
            position += 1
        else:
            token, position = _read_token(text, position, names)
            yield token
    yield Token("end", "", position)


def _read_token(text: str, start: int, names: list[str]) -> tuple[Token, int]:
    """Return the token that starts at a position, and the position after it."""
    match = _TOKEN_PATTERN.match(text, start)
    name = next((name for name in names if text.startswith(name, start)), "")

    # The longer of the known name and the ordinary token wins. A number or a sign wins a tie, and a word does not.
    min_name_length = 1
    if match:
        min_name_length = match.end() - start
        if match.lastgroup in ("number", "sign"):
            min_name_length += 1
    if len(name) >= min_name_length:
        return Token("quoted", name, start), start + len(name)

    if match and match.lastgroup:
        matched_text = match[match.lastgroup]
        return Token(match.lastgroup, _OPERATOR_SYNONYMS.get(matched_text, matched_text), start), match.end()
    return Token("stray", text[start], start), start + 1


class _Parser:
    """A recursive-descent parser, with one method for each rule of the grammar and one token of lookahead.

    The argument ``depth`` is the nesting so far. A token that is passed to a method locates any error in the text.
    """

    def __init__(self, text: str, symbols: Mapping[str, sympy.Expr], name_kind: str, allow_holes: bool) -> None:
        self.allow_holes = allow_holes
        self.text = text
        self.symbols = symbols
        self.name_kind = name_kind
        names = sorted((name for name in symbols if name in text), key=len, reverse=True)
        self.tokens = _tokenize(text, names)
        self.lookahead = next(self.tokens)

    def advance(self) -> Token:
        """Consume the next token, and return it. The "end" token repeats for ever."""
        token = self.lookahead
        self.lookahead = next(self.tokens, token)
        return token

    def is_at(self, *signs: str) -> bool:
        """Return whether the next token is one of these signs."""
        return self.lookahead.kind == "sign" and self.lookahead.text in signs

    def expect(self, expected: str, description: str) -> None:
        """Consume the next token, which must be the expected sign, or of the expected kind."""
        token = self.advance()
        actual = token.text if token.kind == "sign" else token.kind
        if actual != expected:
            raise self.build_error(token, f"expected {description}, but found {token.text or 'the end'!r}.")

    def build_error(self, token: Token, problem: str) -> InputError:
        shown = self.text
        if len(shown) > MAX_SHOWN_CHARACTERS:
            shown = shown[: MAX_SHOWN_CHARACTERS - 3] + "..."
        return InputError(f"In the formula {shown!r}, at character {token.position + 1}: {problem}")

    def parse_summands(self, depth: int) -> list[sympy.Expr]:
        summands = [self.parse_product(depth)]
        while self.is_at("+", "-"):
            summands.append(self.parse_product(depth))  # the sign is read as part of the first factor
        return summands

    def parse_product(self, depth: int) -> sympy.Expr:
        start = self.lookahead
        factors = [self.parse_signed(depth)]
        while self.is_at("*", "/"):
            operator = self.advance()
            factor = self.parse_signed(depth)
            if operator.text == "/":
                factor = self.build_power(operator, factor, sympy.S.NegativeOne)
            factors.append(factor)
        return self.validate(start, sympy.Mul(*factors))

    def parse_signed(self, depth: int) -> sympy.Expr:
        """Parse an operand with any signs before it and any exponent after it."""
        if depth > MAX_NESTING:
            raise self.build_error(self.lookahead, f"it is nested more than {MAX_NESTING} deep.")
        if self.is_at("+", "-"):
            sign = -1 if self.advance().text == "-" else 1
            return sign * self.parse_signed(depth + 1)
        base = self.parse_operand(depth)
        if not self.is_at("^"):
            return base
        operator = self.advance()
        return self.build_power(operator, base, self.parse_signed(depth + 1))

    def parse_operand(self, depth: int) -> sympy.Expr:
        token = self.advance()
        if token.kind == "number":
            value = float(token.text)
            is_exact_integer = value.is_integer() and abs(value) < 2**53
            return self.validate(token, sympy.Integer(int(value)) if is_exact_integer else sympy.Float(value, 17))
        if token.kind == "sign" and token.text == "(":
            return self.parse_sum_until(")", depth)
        if token.kind == "sign" and token.text == "[":
            return self.parse_comparison(depth)
        if token.kind == "sign" and token.text == "?":
            return self.parse_hole(token)
        if token.kind not in ("word", "quoted"):
            raise self.build_error(token, f"expected a name or a number, but found {token.text or 'the end'!r}.")
        if token.text in FUNCTIONS and self.is_at("("):
            return self.parse_function_call(token, depth)
        if token.text in SWITCHES and self.is_at("("):
            return self.parse_switch_call(token, depth)
        if token.text in SPECIAL_BY_NAME and self.is_at("("):
            return self.parse_special_call(token, depth)
        if token.text in LAWS and self.is_at("("):
            return self.parse_law_call(token, depth)
        return self.resolve_name(token)

    def parse_sum_until(self, closing_sign: str, depth: int) -> sympy.Expr:
        """Parse a sum, and the bracket or comma that ends it."""
        start = self.lookahead
        total = sympy.Add(*self.parse_summands(depth + 1))
        self.expect(closing_sign, repr(closing_sign))
        return self.validate(start, total)

    def parse_comparison(self, depth: int) -> sympy.Expr:
        """Parse the rest of an Iverson bracket, such as ``[x > 3]``, which is 1 where the comparison holds."""
        left = sympy.Add(*self.parse_summands(depth + 1))
        if not self.is_at("<", "<=", ">", ">="):
            raise self.build_error(self.lookahead, "square brackets hold a comparison, as in [x > 3].")
        relation = self.advance()
        right = self.parse_sum_until("]", depth)
        self.check_hyperbolic_arguments(relation, left, right)
        return build_comparison(left, relation.text, right)

    def parse_hole(self, mark: Token) -> sympy.Expr:
        """Parse the names that follow a question mark."""
        if not self.allow_holes:
            raise self.build_error(mark, "only the `form` of a discovery may have a part with a question mark.")
        advice = f"a hole lists the columns that it may use, as in ?({next(iter(self.symbols), 'x')})."
        if not self.is_at("("):
            raise self.build_error(mark, advice)
        columns: list[sympy.Expr] = []
        while not columns or self.is_at(","):
            self.advance()  # the opening bracket, or a comma
            name = self.advance()
            if name.kind not in ("word", "quoted"):
                raise self.build_error(name, advice)
            if name.text in CONSTANTS and name.text not in self.symbols:
                raise self.build_error(name, advice)
            columns.append(self.resolve_name(name))
        self.expect(")", "a comma or ')' after a column of the hole")
        return Hole(mark.position, *columns)

    def parse_function_call(self, name: Token, depth: int) -> sympy.Expr:
        self.advance()  # the opening bracket
        argument = self.parse_sum_until(")", depth)
        self.check_hyperbolic_arguments(name, argument)
        if name.text == "exp":
            argument = _float_large_rationals(argument)
        value = FUNCTIONS[name.text](argument)
        # Columns are real, but their Symbols do not say so, and SymPy rewrites abs(exp(x)) as exp(re(x)).
        value = value.replace(sympy.re, lambda part: part).replace(sympy.im, lambda _: 0)
        return self.validate(name, value)

    def parse_switch_call(self, name: Token, depth: int) -> sympy.Expr:
        switch = SWITCHES[name.text]
        self.advance()  # the opening bracket
        arguments = []
        if not issubclass(switch, Step):  # a step has one argument, and every other switch has two
            arguments.append(self.parse_sum_until(",", depth))
        arguments.append(self.parse_sum_until(")", depth))
        self.check_hyperbolic_arguments(name, *arguments)
        if switch is OnDay and any(argument.has(OnDay) for argument in arguments):
            raise self.build_error(name, "a weekday is one of a time, and not of another weekday.")
        return self.validate(name, switch(*arguments))

    def parse_arguments(self, name: Token, signature: str, count: int, depth: int) -> list[sympy.Expr]:
        """Parse the brackets of a call, which must hold so many arguments."""
        arguments: list[sympy.Expr] = []
        while not arguments or self.is_at(","):
            self.advance()  # the opening bracket, or a comma
            start = self.lookahead
            arguments.append(self.validate(start, sympy.Add(*self.parse_summands(depth + 1))))
        self.expect(")", "')'")
        if len(arguments) != count:
            wanted = "1 argument" if count == 1 else f"{count} arguments"
            raise self.build_error(name, f"{signature} takes {wanted}, and has {len(arguments)}.")
        return arguments

    def parse_special_call(self, name: Token, depth: int) -> sympy.Expr:
        function = SPECIAL_BY_NAME[name.text]
        arguments = self.parse_arguments(name, function.signature, len(function.arguments), depth)
        self.check_hyperbolic_arguments(name, *arguments)
        if function.needs_whole_order and not (arguments[0].is_Integer and arguments[0] >= 0):
            raise self.build_error(name, f"the n of {function.signature} must be a whole number, 0 or more.")
        return self.validate(name, function.call_class(*arguments))

    def parse_law_call(self, name: Token, depth: int) -> sympy.Expr:
        """Parse the arguments of a familiar law, and return the law's formula in them."""
        law = LAWS[name.text]
        names = [*law.inputs, *law.parameters]
        arguments = self.parse_arguments(name, law.signature, len(names), depth)
        # A law repeats its arguments, so calls within calls would grow exponentially.
        if sum(1 for argument in arguments for _ in sympy.preorder_traversal(argument)) > MAX_LAW_ARGUMENT_PARTS:
            raise self.build_error(name, f"the arguments of a law may have {MAX_LAW_ARGUMENT_PARTS} parts in all.")
        try:
            return self.validate(name, sympy.Add(*parse(law.formula, dict(zip(names, arguments, strict=True)))))
        except InputError:
            raise self.build_error(name, f"{law.formula} is undefined or too large with these arguments.") from None

    def resolve_name(self, token: Token) -> sympy.Expr:
        """Return the symbol or the constant that a name stands for."""
        name = token.text
        if name in self.symbols:
            return self.symbols[name]
        if name in CONSTANTS:
            return CONSTANTS[name]
        if self.is_at("("):
            raise self.build_error(token, f"{name!r} is not a function. {suggest_name(name, [*FUNCTION_NAMES, *LAWS])}")
        raise self.build_error(token, f"there is no {self.name_kind} {name!r}. {suggest_name(name, self.symbols)}")

    def build_power(self, token: Token, base: sympy.Expr, exponent: sympy.Expr) -> sympy.Expr:
        self.check_exponent(token, exponent)
        if not exponent.is_Integer:
            self.check_hyperbolic_arguments(token, base, exponent)
        return self.validate(token, base ** _float_large_rationals(exponent))

    def validate(self, token: Token, value: sympy.Expr) -> sympy.Expr:
        """Return a value, unless it has a number that is not real or not within a float, or too high a power."""
        if not is_real(value) or (value.is_number and not is_real(value.evalf())):
            raise self.build_error(token, "this holds a number that is not real, or too large or small for a float.")
        for part in value.atoms(sympy.Pow):
            self.check_exponent(token, part.exp)
        return value

    def check_exponent(self, token: Token, exponent: sympy.Expr) -> None:
        if exponent.is_number and abs(exponent) > MAX_EXPONENT:
            raise self.build_error(token, f"exponents may be at most {MAX_EXPONENT} in size.")

    def check_hyperbolic_arguments(self, token: Token, *arguments: sympy.Expr) -> None:
        """Refuse arguments that hold a hyperbolic function of an intricate expression.

        To build a function of a hyperbolic function, SymPy multiplies out the inner argument, which can take hours.
        """
        for argument in arguments:
            for call in argument.atoms(sympy.sinh, sympy.cosh, sympy.tanh):
                if _estimate_expanded_terms(call.args[0]) > MAX_EXPANDED_TERMS:
                    raise self.build_error(
                        token, "inside it is a sinh, cosh or tanh of too intricate an argument. Write that with exp."
                    )
