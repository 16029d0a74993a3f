"""One walk over an equation, for every format. A format subclasses `Printer` and says how it spells things.

The walk is over terms and atoms, not over `Model.expr`, so terms keep their order and centres stay unexpanded.
"""

import abc
import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from fractions import Fraction
from typing import NamedTuple

import sympy

from symciper.algebra.equation import Equation, Summand
from symciper.algebra.exact import Exact
from symciper.algebra.labels import Level
from symciper.algebra.links import IDENTITY
from symciper.algebra.notation import Column
from symciper.algebra.pieces import Fork, Summands, freed, is_held, is_test, leaves, needed, tested
from symciper.algebra.shapes.breaks import ABOVE, IS
from symciper.algebra.shapes.shape import NUMBERS, OPERANDS, Shape
from symciper.algebra.switches import Larger, OnDay, Step, Turn
from symciper.algebra.terms import COMPOUND, Atom, Term, columns_in
from symciper.algebra.times import day_of

SUM, PRODUCT, POWER, WHOLE = range(4)


# The formats by name: how each is written from a finding, and the options that it takes.
FORMATS: dict[str, tuple[Callable[..., str], tuple[str, ...]]] = {}


class Piece(NamedTuple):
    """Part of a formula: its text without a leading sign, how tightly that holds together, and the sign."""

    text: str
    binding: int = WHOLE
    negative: bool = False


class Printer(abc.ABC):
    """Writes equations over some columns, each of which goes by one of ``names``."""

    def __init__(self, columns: Sequence[Column], names: Sequence[str]) -> None:
        self.columns, self.names = columns, names

    def formula(self, equation: Equation) -> str:
        """Write an equation's right-hand side."""
        return self.tree(equation) if isinstance(equation.tree, Fork) else self.flat(equation)

    def flat(self, equation: Equation) -> str:
        """Write it as one sum, even if it is a tree."""
        total = self.series(equation.summands_with_constant or [(0.0, ())])
        return self.text(self.shape(equation.link.inverse, [total]))

    def categories(self, terms: Iterable[Term]) -> dict[int, tuple[Level, ...]]:
        """Return the levels of each category that some terms read."""
        return {index: levels for index in columns_in(terms) if (levels := self.columns[index].levels)}

    # What a format spells in its own way.

    @abc.abstractmethod
    def indicator(self, column: int, level: Level) -> Piece:
        """Write the number that is 1 where a category has a level, and 0 elsewhere."""

    @abc.abstractmethod
    def call(self, function: str, argument: Piece) -> Piece:
        """Apply a function, named as in SymPy."""

    @abc.abstractmethod
    def power(self, base: Piece, exponent: Piece) -> Piece: ...

    def extreme(self, word: str, first: Piece, second: Piece) -> Piece:
        """Write the "max" or the "min" of two."""
        return self.call(word, Piece(f"{self.text(first)}, {self.text(second)}"))

    def comparison(self, left: Piece, sign: str, right: Piece) -> str:
        """Write a condition, in which the sign is ">", "<=" or "=="."""
        return f"{self.text(left)} {sign} {self.text(right)}"

    def is_level(self, column: int, level: Level, wanted: bool) -> str:
        """Write the condition that a category has a level, or that it has another."""
        return self.comparison(self.indicator(column, level), ">" if wanted else "<=", self.number(0))

    def truth(self, condition: str) -> Piece:
        """Write the number that is 1 where a condition holds, and 0 elsewhere."""
        return Piece(f"[{condition}]")

    def weekday(self, column: int, day: int) -> Piece:
        """Write the number that is 1 on a day of the week, counted from that of the column's origin."""
        return self._on_day(self.variable(column), self.number(day))

    def tree(self, equation: Equation) -> str:
        return self.flat(equation)

    def raised(self, base: Piece, exponent: float) -> Piece:
        """Raise to a multiple of a half, above 1."""
        return self.power(base, self.number(exponent))

    def rational(self, exponent: Fraction) -> Piece:
        """Write an exponent that is a fraction."""
        return self.number(Exact(exponent))

    def digits(self, size: float) -> Piece:
        return Piece(repr(size))

    def constant(self, constant: sympy.NumberSymbol) -> Piece:
        return self.number(constant)

    def variable(self, column: int) -> Piece:
        return Piece(self.names[column])

    def bracket(self, text: str) -> str:
        return f"({text})"

    def minus(self, text: str) -> str:
        return f"-{text}"

    def times(self, factors: list[str]) -> str:
        return "*".join(factors)

    def over(self, above: Piece, below: Piece) -> Piece:
        return Piece(f"{self.text(above, PRODUCT)}/{self.text(below, POWER)}", PRODUCT)

    def lines(self, summands: list[str]) -> str:
        """Join the summands of an equation. All but the first start with their sign."""
        return " ".join(summands)

    # The walk.

    def text(self, piece: Piece, binding: int = SUM) -> str:
        """Write a piece with its sign, in brackets unless it holds together as tightly as is asked."""
        if piece.negative:
            piece = Piece(self.minus(self.text(_size(piece), PRODUCT)), SUM)
        return piece.text if piece.binding >= binding else self.bracket(piece.text)

    def number(self, value: float) -> Piece:
        if isinstance(value, Exact):
            return self._monomial(value, [])
        return self.digits(abs(float(value)))._replace(negative=bool(value < 0))

    def series(self, summands: list[Summand]) -> Piece:
        pieces = [self.term(term, coefficient) for coefficient, term in summands]
        return pieces[0] if len(pieces) == 1 else Piece(self.lines(self._signed(pieces)), SUM)

    def term(self, term: Term, coefficient: float = 1) -> Piece:
        return self._monomial(coefficient, [self._factor(*factor) for factor in sorted(term, key=_position)])

    def test(self, test: Atom) -> str:
        column, level = tested(test)
        if level is not None:
            return self.is_level(column, (self.columns[column].levels or ())[level], test.shape == IS)
        return self.comparison(
            self.variable(column), ">" if test.shape == ABOVE else "<=", self.number(*test.parameters)
        )

    def leaf(self, equation: Equation, summands: Summands, figures: int = 17) -> str:
        """Write the target in one leaf. Under a link, a constant is worked out to so many figures."""
        if equation.link != IDENTITY and not any(term for _, term in summands):
            return self.text(self.number(float(f"{equation.link.inverse.value(summands[0][0]):.{figures}g}")))
        return self.text(self.shape(equation.link.inverse, [self.series(summands)]))

    def rules(self, equation: Equation) -> list[tuple[str, list[str]]]:
        """Write each leaf of a tree for a reader, with its conditions."""
        return [(self.leaf(equation, leaf, 4), [*map(self.test, needed(path))]) for path, leaf in leaves(equation.tree)]

    def nested(self, equation: Equation, model_class: str, indent: str = "") -> str:
        """Write a tree in a form that has places for a ``test``, for ``yes`` and ``no``, and for a new ``line``."""

        def written(tree: Fork[Summands] | Summands, line: str) -> str:
            if not isinstance(tree, Fork):
                return self.leaf(equation, tree).replace("\n        ", line)
            yes, no = (written(branch, line + indent) for branch in (tree.yes, tree.no))
            return model_class.format(test=self.test(tree.test), yes=yes, no=no, line=line + indent)

        return written(equation.tree, "\n        " if indent else "")

    def atom(self, atom: Atom) -> Piece:
        if is_test(atom):
            return self.truth(self.test(atom))
        if (day := day_of(atom)) and self.columns[day[0]].epoch:
            return self.weekday(*day)
        if (atom := freed(atom)).column == COMPOUND:
            # A scale is the coefficient of its operand, so that it reads -500/T and not -500*1/T.
            template, scaled = _with_scaled(atom.shape)
            values = dict(zip(OPERANDS, map(self.term, atom.operands), strict=False))
            values |= dict(zip(NUMBERS, map(self.number, atom.parameters), strict=False))
            values |= {symbol: self.term(atom.operands[u], atom.parameters[k]) for symbol, (k, u) in scaled.items()}
            return self._part(template, values)
        if atom.level is not None:
            return self.indicator(atom.column, (self.columns[atom.column].levels or ())[atom.level])
        variable = self.variable(atom.column)
        return self._sum([variable, self.number(-atom.centre)]) if atom.centre else variable

    def shape(self, shape: Shape, operands: Sequence[Piece], numbers: Sequence[Piece] = ()) -> Piece:
        values = dict(zip(OPERANDS, operands, strict=False))
        values |= dict(zip(NUMBERS, numbers, strict=False))
        return self._part(shape.template, values)

    def fraction(self, above: list[Piece], below: list[Piece]) -> Piece:
        piece = self.over(self._product(above), self._product(below)) if below else self._product(above)
        return piece._replace(negative=sum(factor.negative for factor in above + below) % 2 == 1)

    def _factor(self, atom: Atom, exponent: float) -> tuple[Piece, float]:
        """Return a base and its exponent. A power of a root, of a fitted power or of exp is written as one."""
        if atom.shape.absorbs:
            return self.shape(atom.shape, [self.term(atom.operands[0], Exact(Fraction(exponent)))]), 1
        if not isinstance(ratio := atom.shape.exponent(atom.parameters), Fraction):
            return self.atom(atom), exponent
        ratio *= Fraction(exponent)
        base = self.term(atom.operands[0])
        if ratio.denominator <= 2:
            return base, float(ratio)
        return self.power(base, self.rational(abs(ratio))), 1 if ratio > 0 else -1

    def _part(self, part: sympy.Expr, values: Mapping[sympy.Symbol, Piece]) -> Piece:
        if part.is_Symbol:
            return values[part]
        if part.is_NumberSymbol:
            return self.constant(part)
        if part.is_Add:
            pieces = [self._part(summand, values) for summand in _in_order(part)]
            return self._sum(sorted(pieces, key=lambda piece: piece.negative) if pieces[0].negative else pieces)
        if isinstance(part, Larger):
            return self.extreme(part.word, *(self._part(side, values) for side in part.args))
        if isinstance(part, Step):
            left, right = _sides(part.args[0])
            return self.truth(self.comparison(self._part(left, values), part.sign, self._part(right, values)))
        if isinstance(part, OnDay):
            return self._on_day(*(self._part(side, values) for side in part.args))
        if isinstance(part, Turn):
            time, period = (self._part(side, values) for side in part.args)
            return self._monomial(2, [(self.constant(sympy.pi), 1), (time, 1), (period, -1)])
        if part.is_Function:
            return self.call(part.func.__name__, self._part(part.args[0], values))
        if part.is_Pow and not _is_power(part):
            base, exponent = (self._part(side, values) for side in part.args)
            return base if exponent == self.number(1) else self.power(base, exponent)
        coefficient, factors = part.as_coeff_mul(rational=False)
        powers = [factor.args if _is_power(factor) else (factor, 1) for factor in factors]
        number = Exact(Fraction(coefficient.p, coefficient.q)) if coefficient.is_Rational else float(coefficient)
        return self._monomial(number, [(self._part(base, values), float(exponent)) for base, exponent in powers])

    def _on_day(self, time: Piece, day: Piece) -> Piece:
        weeks = self.call("floor", self.fraction([time], [self.number(7)]))
        return self.truth(
            self.comparison(self._sum([self.call("floor", time), self._monomial(-7, [(weeks, 1)])]), "==", day)
        )

    def _monomial(self, coefficient: float, powers: list[tuple[Piece, float]]) -> Piece:
        if isinstance(coefficient, Exact):
            below_line = [(self.number(coefficient.ratio.denominator), -1)] * (coefficient.ratio.denominator != 1)
            powers = [*below_line, (self.constant(sympy.pi), coefficient.pi), *powers]
            coefficient = coefficient.ratio.numerator
        powers = [(base, exponent) for base, exponent in powers if base != self.number(1)]
        above = [self._raised(base, exponent) for base, exponent in powers if exponent > 0]
        below = [self._raised(base, -exponent) for base, exponent in powers if exponent < 0]
        piece = self.fraction(above if abs(coefficient) == 1 else [self.number(abs(coefficient)), *above], below)
        return piece._replace(negative=piece.negative != (coefficient < 0))

    def _raised(self, base: Piece, exponent: float) -> Piece:
        return base if exponent == 1 else self.call("sqrt", base) if exponent == 0.5 else self.raised(base, exponent)

    def _product(self, factors: list[Piece]) -> Piece:
        """Multiply some pieces, whatever their signs."""
        if len(factors) < 2:
            return _size(factors[0]) if factors else self.number(1)
        return Piece(self.times([self.text(_size(factor), PRODUCT) for factor in factors]), PRODUCT)

    def _sum(self, pieces: list[Piece]) -> Piece:
        return Piece(" ".join(self._signed(pieces)), SUM)

    def _signed(self, pieces: list[Piece]) -> list[str]:
        first, *others = pieces
        rest = (f"{'-' if piece.negative else '+'} {self.text(_size(piece), PRODUCT)}" for piece in others)
        return [self.text(first, SUM if first.negative else PRODUCT), *rest]


def _position(factor: tuple[Atom, float]) -> tuple[int, bool]:
    """Keep a power of a column among the columns, and functions after them."""
    atom = factor[0]
    inner = atom if atom.shape.exponent(atom.parameters) is None else atom.operands[0][0][0]
    return (COMPOUND + is_test(atom), True) if is_held(atom) else (inner.column, atom.column == COMPOUND)


@functools.lru_cache(maxsize=1024)
def _with_scaled(shape: Shape) -> tuple[sympy.Expr, dict[sympy.Symbol, tuple[int, int]]]:
    """Return a shape with a symbol for each number times an operand, and the places of those two."""
    pairs = (part.args for part in shape.template.atoms(sympy.Mul) if len(part.args) == 2)
    places = [(NUMBERS.index(k), OPERANDS.index(u)) for k, u in pairs if k in shape.parameters and u in shape.operands]
    scaled = {sympy.Symbol(f"u{u}k{k}"): (k, u) for k, u in places}
    return shape.template.xreplace({NUMBERS[k] * OPERANDS[u]: symbol for symbol, (k, u) in scaled.items()}), scaled


def _in_order(total: sympy.Expr) -> list[sympy.Expr]:
    """Put a 1 first. In a plain sum the operands follow in their order, and a shift or a phase is last."""
    summands = total.as_ordered_terms()
    if all(summand.is_Atom for summand in summands):
        summands.sort(key=lambda summand: str(summand) if str(summand).startswith("u") else "z")
    return sorted(summands, key=lambda summand: summand != 1)


def _sides(difference: sympy.Expr) -> tuple[sympy.Expr, sympy.Expr]:
    """Return the two sides of a comparison with 0. Numbers go to the right, and so does what is subtracted."""
    summands = sympy.Add.make_args(difference)
    left = sympy.Add(*(part for part in summands if not (part.is_number or part.could_extract_minus_sign())))
    return left, left - difference


def _size(piece: Piece) -> Piece:
    return piece._replace(negative=False)


def _is_power(part: sympy.Expr) -> bool:
    """Whether a part has an exponent of the kind that terms have."""
    return bool(part.is_Pow and part.exp.is_Rational and part.exp.q <= 2)
