"""Equations as the source of a C99 function, term by term as they print. `firmware` builds on this module."""

import re
from collections.abc import Sequence

from symciper.algebra.equation import Equation
from symciper.algebra.groups import PerGroup
from symciper.algebra.labels import Level
from symciper.algebra.notation import Column
from symciper.algebra.special import SPECIAL_FUNCTIONS, SpecialFunction
from symciper.algebra.terms import Term, list_columns, list_per_group
from symciper.errors import InputError
from symciper.export.printer import POWER, PRODUCT, Piece
from symciper.export.programs import ProgramPrinter
from symciper.export.settings import EXPORT_SETTINGS
from symciper.results.fitted_model import FittedModel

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
_SPECIAL_NAMES = [function.c + suffix for function in SPECIAL_FUNCTIONS if function.c for suffix in ("", "f")]
_TYPE_SUFFIX = r"(?:[fl]|[fd](?:16|32|64|128)x?)?"  # as in sinf and sinl, for the other floating-point types
# The macros of math.h, which no identifier may share.
_MACRO = re.compile(
    rf"(FP|HUGE|MATH)_[A-Z]\w*|M_(E|LOG2E|LOG10E|LN2|LN10|PI|PI_[24]|[12]_PI|(2_)?SQRT\w+){_TYPE_SUFFIX}|SNAN[FL]?"
)
# What math.h declares, and GCC's built-in mathematics. An argument may shadow these, but the function must not.
_LIBRARY = re.compile(
    r"(c?a?(sin|cos|tan)h?|c?(exp|log|log10|pow|sqrt)|(c|f|l|ll|imax)?abs|atan2|cbrt|ceil|copysign|drem|erfc?|exp2"
    r"|exp10|expm1|fdim|finite|floor|fma|fmax|fmin|fmod|fpclassify|frexp|[lt]?gamma|hypot|i?logb|[jy][01n]|ldexp|log1p"
    r"|log2|l{0,2}(rint|round)|modf|nan|nearbyint|next(after|toward)|pow10|remainder|remquo|roundeven|scalb(l?n)?"
    r"|signbit|significand|sincos|trunc|carg|cimag|conj|cproj|creal"
    rf"|is(finite|inf|nan|normal|unordered|lessgreater|(less|greater)(equal)?)){_TYPE_SUFFIX}"
    r"|l?gamma[fl]?_r|signgam|(double|float)_t"
)


def generate_source(model: FittedModel, name: str = "predict") -> str:
    """Write a model as a function of doubles."""
    equation = model.equation
    printer = CPrinter(equation.notation.columns, name)
    body = [*printer.build_preamble(equation.terms), f"    return {printer.format_equation(equation)};"]
    return printer.build_file(f"Returns {equation.notation.target!r}. Written by symciper.", body)


def format_comment(text: str) -> str:
    """Put text in a comment, with a backslash in anything that would end one, start one or be a trigraph."""
    return "/* " + re.sub(r"(?<=\*)/|(?<=/)\*|(?<=\?)\?", r"\\\g<0>", text) + " */"


class CPrinter(ProgramPrinter):
    """Writes C in which every argument is a number. A category with text among its levels takes their indices.

    Attributes
    ----------
    dtype
        The C type of all numbers.
    argument_count
        How many of the columns, from the first, are arguments of the function.
    """

    language = "C"
    reserved = frozenset([*_RESERVED.split(), *_SPECIAL_NAMES])
    dtype = "double"

    def __init__(self, columns: Sequence[Column], function_name: str) -> None:
        super().__init__(columns, function_name)
        if _LIBRARY.fullmatch(function_name):
            raise InputError(f"{function_name!r} has a meaning of its own in C's math library. Choose another name.")
        self.function_name = function_name
        self.argument_count = len(columns)

    def is_reserved(self, name: str) -> bool:
        return name in self.reserved or bool(_MACRO.fullmatch(name))

    def build_file(self, description: str, body: list[str]) -> str:
        """Return a source file with the function, given the text of its comment and the lines of its body."""
        declarations = [self._declare_argument(index) for index in range(self.argument_count)]
        lines = [
            "#include <math.h>",
            "",
            format_comment(description),
            f"{self.dtype} {self.function_name}(",
            *(declarations or ["    void"]),
            ")",
            "{",
            *body,
            "}",
        ]
        return "\n".join(lines) + "\n"

    def build_preamble(self, terms: Sequence[Term]) -> list[str]:
        """Return the lines that mark unused arguments, fill missing ones, and return NAN for invalid ones."""
        used = set(list_columns(terms))
        lines = [f"    (void){self.names[index]};" for index in range(self.argument_count) if index not in used]
        for index in sorted(used):
            column = self.columns[index]
            if column.fill is None:
                continue
            if column.levels:
                fill = self._encode_level(index, column.fill)
            else:
                fill = self.render(self.format_number(float(column.fill)))
            name = self.names[index]
            lines.append(f"    if ({name} != {name}) {{ {name} = {fill}; }}")
        for name in self.find_nan_checks(terms):
            lines.append(f"    if (isnan({name})) {{ return NAN; }}")
        for index, levels in self.find_categories(terms).items():
            is_unknown = " && ".join(self.format_level_condition(index, level, equal=False) for level in levels)
            lines.append(f"    if ({is_unknown}) {{ return NAN; }}")
        for parameter in list_per_group(terms):
            lines += self._build_lookup(parameter)
        return lines

    def _build_lookup(self, parameter: PerGroup) -> list[str]:
        """Return the lines that give a variable the value of the argument's group."""
        name = self.format_per_group(parameter).text
        column, keys = parameter.groups
        lines = [f"    {self.dtype} {name} = {self.render(self.format_number(float(parameter)))};"]
        for key, value in zip(keys, parameter.values.tolist(), strict=True):
            number = self.render(self.format_number(value))
            lines.append(f"    if ({self.format_membership(column, key)}) {{ {name} = {number}; }}")
        return lines

    def format_indicator(self, column: int, level: Level) -> Piece:
        return self.format_truth_value(self.format_level_condition(column, level, equal=True))

    def format_level_condition(self, column: int, level: Level, equal: bool) -> str:
        operator = "==" if equal else "!="
        return f"{self.names[column]} {operator} {self._encode_level(column, level)}"

    def format_truth_value(self, condition: str) -> Piece:
        return Piece(f"({self.dtype})({condition})", POWER)

    def format_extremum(self, function: str, first: Piece, second: Piece) -> Piece:
        """Write fmax or fmin, but pass on a NaN, for which those would return the other side."""
        call = super().format_extremum(f"f{function}", first, second).text
        return Piece(f"(isunordered({self.render(first)}, {self.render(second)}) ? ({self.dtype})NAN : {call})")

    def format_tree(self, equation: Equation) -> str:
        return self.format_conditionals(equation, "({test}{line}? {yes}{line}: {no})", indent="    ")

    def format_call(self, function: str, argument: Piece) -> Piece:
        name = "fabs" if function == "Abs" else function
        return Piece(f"{name}({self.render(argument)})")

    def format_special_call(self, function: SpecialFunction, arguments: Sequence[Piece]) -> Piece:
        if function.c is None:
            raise InputError(
                f"The equation uses {function.name}, which standard C does not have. Export it as Python instead."
            )
        return self.format_call(function.c, Piece(", ".join(map(self.render, arguments))))

    def format_power(self, base: Piece, exponent: Piece) -> Piece:
        return Piece(f"pow({self.render(base)}, {self.render(exponent)})")

    def format_simple_power(self, base: Piece, exponent: float) -> Piece:
        """Write x^2.5 as ``x*x*sqrt(x)``, unless that would be too long."""
        if self.is_too_long_to_multiply(base, exponent):
            return super().format_simple_power(base, exponent)
        factors = [self.render(base, POWER)] * int(exponent)
        if exponent % 1:
            factors.append(self.format_call("sqrt", base).text)
        return Piece(self.join_factors(factors), PRODUCT)

    def is_too_long_to_multiply(self, base: Piece, exponent: float) -> bool:
        """Tell whether a power should call pow instead of being written as a product."""
        return (
            exponent > EXPORT_SETTINGS.max_multiplied_exponent
            or len(base.text) > EXPORT_SETTINGS.max_multiplied_base_length
        )

    def _declare_argument(self, index: int) -> str:
        """Return the line that declares an argument, with a comment on what it takes."""
        column = self.columns[index]
        name = self.names[index]
        remarks = []
        if name != column.name:
            remarks.append(repr(column.name))
        if column.levels:
            remarks.append(", ".join(self._describe_level(index, level) for level in column.levels))
        if column.epoch:
            remarks.append(str(column.epoch))
        if column.number_format and column.number_format.unit:
            remarks.append(f"in {column.number_format.unit!r}")
        if column.fill is not None:
            remarks.append("NAN if missing")

        line = f"    {self.dtype} {name}"
        if index < self.argument_count - 1:
            line += ","
        if remarks:
            line += f"  {format_comment(': '.join(remarks))}"
        return line

    def _encode_level(self, column: int, level: Level) -> str:
        """Write the number that a caller passes for a level: its index if any level is text, or else its value."""
        if has_text_levels(self.columns[column]):
            levels = self.columns[column].levels or ()
            return str(levels.index(level))
        return self.render(self.format_number(float(level))).removesuffix(".0")

    def _describe_level(self, column: int, level: Level) -> str:
        """Write a level's code, and what the code stands for unless that is the same number."""
        code = self._encode_level(column, level)
        if isinstance(level, float) and not has_text_levels(self.columns[column]):
            return code
        return f"{code} for {level!r}"


def has_text_levels(column: Column) -> bool:
    return any(isinstance(level, str) for level in column.levels or ())
