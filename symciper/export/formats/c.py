"""Equations as C99."""

import re
from collections.abc import Sequence

from symciper.algebra.equation import Equation
from symciper.algebra.labels import Level
from symciper.algebra.notation import Column
from symciper.algebra.terms import Term, columns_in
from symciper.errors import InputError
from symciper.export.printer import POWER, PRODUCT, Piece
from symciper.export.programs import Program
from symciper.results.fitted_model import FittedModel

MOST_FACTORS = 12  # a higher power calls pow
LONGEST_FACTOR = 80  # and so does a power of anything longer, or nested powers would grow without bound

# Firmware is often compiled as C++, so its keywords are avoided too.
_RESERVED = """
    alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t char32_t class
    co_await co_return co_yield compl concept const const_cast consteval constexpr constinit continue decltype default
    delete do double dynamic_cast else enum explicit export extern false float for friend goto if inline int long
    mutable namespace new noexcept not not_eq nullptr operator or or_eq private protected public register
    reinterpret_cast requires restrict return short signed sizeof static static_assert static_cast struct switch
    template this thread_local throw true try typedef typeid typename typeof typeof_unqual union unsigned using
    virtual void volatile wchar_t while xor xor_eq
    acos asin atan cos cosh exp fabs floor fmax fmin log pow sin sinh sqrt tan tanh main
    DOMAIN HUGE INFINITY MAXFLOAT NAN NULL OVERFLOW PI PLOSS SING TLOSS UNDERFLOW errno i386 linux math_errhandling unix
"""
_SUFFIX = r"(?:[fl]|[fd](?:16|32|64|128)x?)?"  # for the other types of float
_MACRO = re.compile(
    rf"(FP|HUGE|MATH)_[A-Z]\w*|M_(E|LOG2E|LOG10E|LN2|LN10|PI|PI_[24]|[12]_PI|(2_)?SQRT\w+){_SUFFIX}|SNAN[FL]?"
)
# What math.h declares, and GCC's built-in mathematics. An argument may hide these, but the function cannot.
_LIBRARY = re.compile(
    r"(c?a?(sin|cos|tan)h?|c?(exp|log|log10|pow|sqrt)|(c|f|l|ll|imax)?abs|atan2|cbrt|ceil|copysign|drem|erfc?|exp2"
    r"|exp10|expm1|fdim|finite|floor|fma|fmax|fmin|fmod|fpclassify|frexp|[lt]?gamma|hypot|i?logb|[jy][01n]|ldexp|log1p"
    r"|log2|l{0,2}(rint|round)|modf|nan|nearbyint|next(after|toward)|pow10|remainder|remquo|roundeven|scalb(l?n)?"
    r"|signbit|significand|sincos|trunc|carg|cimag|conj|cproj|creal"
    rf"|is(finite|inf|nan|normal|unordered|lessgreater|(less|greater)(equal)?)){_SUFFIX}"
    r"|l?gamma[fl]?_r|signgam|(double|float)_t"
)


def source(model: FittedModel, name: str = "predict") -> str:
    equation = model.equation
    code = C(equation.notation.columns, name)
    body = [*code.preamble(equation.terms, "return NAN;"), f"    return {code.formula(equation)};"]
    return function(code, name, comment(f"Returns {equation.notation.target!r}. Written by symciper."), body)


def function(code: "C", name: str, about: str, body: list[str]) -> str:
    head = ["#include <math.h>", "", about, f"{code.type} {name}(", *(code.parameters() or ["    void"]), ")"]
    return "\n".join([*head, "{", *body, "}"]) + "\n"


class C(Program):
    """Writes C in which every argument is a double. A category with text among its levels takes their indices."""

    language, type = "C", "double"
    reserved = frozenset(_RESERVED.split())

    def __init__(self, columns: Sequence[Column], function: str) -> None:
        super().__init__(columns, function)
        self.arguments = len(columns)
        if _LIBRARY.fullmatch(function):
            raise InputError(f"{function!r} has a meaning of its own in C's math library. Choose another name.")

    def is_reserved(self, name: str) -> bool:
        return name in self.reserved or bool(_MACRO.fullmatch(name))

    def parameters(self) -> list[str]:
        """Return a line that declares each argument, and says what it takes."""
        lines = []
        for index, (column, name) in enumerate(zip(self.columns[: self.arguments], self.names, strict=False)):
            notes = [repr(column.name)] * (name != column.name)
            if column.levels:
                notes.append(", ".join(self._meaning(index, level) for level in column.levels))
            notes += [str(column.epoch)] if column.epoch else []
            if column.number_format and column.number_format.unit:
                notes.append(f"in {column.number_format.unit!r}")
            notes += ["NAN if missing"] * (column.fill is not None)
            comma = "," * (index < self.arguments - 1)
            lines.append(f"    {self.type} {name}{comma}" + (f"  {comment(': '.join(notes))}" if notes else ""))
        return lines

    def preamble(self, terms: Sequence[Term], refusal: str) -> list[str]:
        """Return lines that mark the arguments which some terms do not use, and that fill or refuse what is missing."""
        used = set(columns_in(terms))
        lines = [f"    (void){name};" for index, name in enumerate(self.names[: self.arguments]) if index not in used]
        for index in sorted(used):
            if (fill := self.columns[index].fill) is not None:
                value = self._code(index, fill) if self.columns[index].levels else self.text(self.number(float(fill)))
                lines.append(
                    f"    if ({self.names[index]} != {self.names[index]}) {{ {self.names[index]} = {value}; }}"
                )
        lines += [f"    if (isnan({name})) {{ {refusal} }}" for name in self.nan_checked(terms)]
        for index, levels in self.categories(terms).items():
            unseen = " && ".join(f"{self.names[index]} != {self._code(index, level)}" for level in levels)
            lines.append(f"    if ({unseen}) {{ {refusal} }}")
        return lines

    def indicator(self, column: int, level: Level) -> Piece:
        return self.truth(self.is_level(column, level, True))

    def is_level(self, column: int, level: Level, wanted: bool) -> str:
        return f"{self.names[column]} {'==' if wanted else '!='} {self._code(column, level)}"

    def truth(self, condition: str) -> Piece:
        return Piece(f"({self.type})({condition})", POWER)

    def extreme(self, word: str, first: Piece, second: Piece) -> Piece:
        """Keep a NaN, for which fmax and fmin would return the other side."""
        value = super().extreme(f"f{word}", first, second).text
        return Piece(f"(isunordered({self.text(first)}, {self.text(second)}) ? ({self.type})NAN : {value})")

    def tree(self, equation: Equation) -> str:
        return self.nested(equation, "({test}{line}? {yes}{line}: {no})", "    ")

    def call(self, function: str, argument: Piece) -> Piece:
        return Piece(f"{'fabs' if function == 'Abs' else function}({self.text(argument)})")

    def power(self, base: Piece, exponent: Piece) -> Piece:
        return Piece(f"pow({self.text(base)}, {self.text(exponent)})")

    def raised(self, base: Piece, exponent: float) -> Piece:
        if exponent > MOST_FACTORS or len(base.text) > LONGEST_FACTOR:
            return super().raised(base, exponent)
        root = [self.call("sqrt", base).text] if exponent % 1 else []
        return Piece(self.times([self.text(base, POWER)] * int(exponent) + root), PRODUCT)

    def _code(self, column: int, level: Level) -> str:
        levels = self.columns[column].levels or ()
        if any(isinstance(other, str) for other in levels):
            return str(levels.index(level))
        return self.text(self.number(float(level))).removesuffix(".0")

    def _meaning(self, column: int, level: Level) -> str:
        code = self._code(column, level)
        return (
            code
            if isinstance(level, float) and not any(isinstance(one, str) for one in self.columns[column].levels or ())
            else f"{code} for {level!r}"
        )


def comment(text: str) -> str:
    """Set text in a comment, with nothing in it that would end one, start one or be a trigraph."""
    return "/* " + re.sub(r"(?<=\*)/|(?<=/)\*|(?<=\?)\?", r"\\\g<0>", text) + " */"
