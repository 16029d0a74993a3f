"""Random values for the numbers of any formula, on the scales that its own structure and the rows call for.

The walk goes down the formula. A function's argument should vary by a few units, the parts of a sum should be
alike in size, a number that is added to a column marks a place near its values, and the whole should be like
the target. Every size is taken from the rows, so no guess depends on their units.
"""

import functools
from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np
import sympy

from symciper.algebra.switches import Switch
from symciper.arrays import Floats

_NUMPY = {
    "Add": "add",
    "Mul": "multiply",
    "Pow": "power",
    "Abs": "abs",
    "asin": "arcsin",
    "acos": "arccos",
    "atan": "arctan",
}


class Turns(NamedTuple):
    """The most periods that the rows could show of a wave, and the counts that they point to."""

    most: float
    likely: Floats


class Guesses:
    """Many guesses at once. Every array has a row for each guess, and one column or one for each sample.

    A wish for a part's size is either its value ``at`` the guess's own random sample or, where that is given
    and the part varies, its ``spread`` over the samples. NaN is no wish.

    Parameters
    ----------
    values
        The operands, and the numbers that are known. Guesses are added to it.
    linear
        Numbers that are solved for later, and so need no guess.
    waves
        For the argument of each sine and cosine that varies, its turns over the samples.
    """

    def __init__(
        self,
        values: dict[sympy.Symbol, Floats],
        linear: Collection[sympy.Symbol],
        count: int,
        waves: Mapping[sympy.Expr, Turns],
        random: np.random.Generator,
    ) -> None:
        self.values, self.linear, self.count, self.waves, self.random = values, linear, count, waves, random
        self.operands = [symbol for symbol, known in values.items() if known.shape[1] > 1]
        self.samples = max(known.shape[1] for known in values.values())
        self.anchors = random.integers(self.samples, size=count)
        self.none = np.full((count, 1), np.nan)

    def fill(self, expr: sympy.Expr, target: Floats) -> None:
        """Guess every number that an expression for some target lacks."""
        self._guess(expr, target[self.anchors, None], self.none)

    def _guess(self, expr: sympy.Expr, at: Floats, spread: Floats) -> None:
        if self._is_known(expr):
            return
        if expr.has(*self.linear):  # its size is free
            for part in sorted(expr.args, key=lambda part: not self._varies(part)):
                self._guess(part, self.none, self.none)
        elif expr.is_Symbol:
            self.values[expr] = _either(at, spread, self._signs(0.8) * self._sizes(0.1, 10))
        elif expr.is_Add:
            self._sum(expr, at, spread)
        elif expr.is_Mul:
            self._product(expr, at, spread)
        elif expr.is_Pow and expr.exp.is_number:
            sign, root = np.sign(at) if expr.exp.is_odd else 1, 1 / float(expr.exp)
            self._guess(expr.base, sign * np.abs(at) ** root, np.abs(spread) ** root if root > 0 else self.none)
        elif expr.is_Pow:
            self._power(expr.base, expr.exp, at)
        elif isinstance(expr, Switch):  # its sides meet at the sample
            first, second = sorted((*expr.args, sympy.S.Zero)[:2], key=lambda side: not self._is_known(side))
            self._guess(first, at, self.none)
            self._guess(second, self._here(first), self.none)
        else:
            self._function(expr, at, spread)

    def _function(self, expr: sympy.Expr, at: Floats, spread: Floats) -> None:
        (argument,) = expr.args
        if not self._varies(argument) or expr.func == sympy.Abs:
            inverse = {sympy.exp: np.log(np.abs(at)), sympy.Abs: at}
            self._guess(argument, inverse.get(expr.func, self.none), spread if expr.func == sympy.Abs else self.none)
        elif expr.func in (sympy.sin, sympy.cos):
            most, likely = self.waves[argument]
            turns = self._mixed(self._sizes(0.1, most), self._sizes(1, min(most, 40)))
            turns = self._mixed(turns, self.random.choice(likely, (self.count, 1))) if len(likely) else turns
            self._guess(argument, self.none, 2 * np.pi * turns * self._signs(0.8))
        elif expr.func in (sympy.log, sympy.asin, sympy.acos):
            self._guess(argument, self._sizes(0.03, 30 if expr.func == sympy.log else 1), self.none)
        else:
            self._argument(argument, np.log(np.abs(at)) if expr.func == sympy.exp else self.none)

    def _argument(self, expr: sympy.Expr, at: Floats) -> None:
        """Make what stands in an exponent vary by a few units, be a few units at one sample, or make a narrow peak."""
        spread = self._signs(0.5) * self._mixed(self._sizes(0.2, 20), self._sizes(5, 5000), self.none)
        self._guess(
            expr, _either(at, np.where(np.isnan(spread), self._signs(0.5) * self._sizes(0.1, 10), np.nan)), spread
        )

    def _power(self, base: sympy.Expr, exponent: sympy.Expr, at: Floats) -> None:
        if self._varies(base):
            self._guess(exponent, self._signs(0.6) * self._sizes(0.2, 6), self.none)
            self._guess(base, _either(np.abs(at) ** (1 / self._here(exponent)), self._sizes(0.3, 3)), self.none)
        else:
            self._argument(exponent, self.none)
            reach = np.ptp(self._value(exponent), axis=1, keepdims=True)
            self._guess(base, np.exp(self._signs(0.5) * self._sizes(0.2, 20) / np.where(reach, reach, 10)), self.none)

    def _product(self, expr: sympy.Expr, at: Floats, spread: Floats) -> None:
        """Leave the size to the last factor that is unknown: a plain number if there is one, and no function."""
        factors = sorted(expr.args, key=lambda part: (not self._varies(part), not part.has(sympy.Function)))
        while len(unknown := [factor for factor in factors if not self._is_known(factor)]) > 1:
            self._guess(unknown[0], self.none, self.none)
        for last in unknown:
            rest = expr.func(*(factor for factor in factors if factor != last))
            if self._varies(last):
                self._guess(last, at / self._here(rest), spread / self._here(rest))
            else:
                reach = np.ptp(self._value(rest), axis=1, keepdims=True)
                self._guess(last, _either(spread / np.where(reach, reach, np.nan), at / self._here(rest)), self.none)

    def _sum(self, expr: sympy.Expr, at: Floats, spread: Floats) -> None:
        parts = sorted(expr.args, key=lambda part: not self._varies(part))
        while unknown := [part for part in parts if not self._is_known(part)]:
            rest, share = sympy.Add(*(part for part in parts if part not in unknown)), self._sizes(0.1, 1.5)
            alike: Floats = self._here(rest) * self._signs(0.7) * self._sizes(0.02, 50) if rest != 0 else at * share
            if self._varies(rest) and not self._varies(unknown[0]):
                values = np.broadcast_to(self._value(rest), (self.count, self.samples))
                low, high = values.min(axis=1, keepdims=True), values.max(axis=1, keepdims=True)
                inside = values[np.arange(self.count), self.random.integers(self.samples, size=self.count), None]
                gap = (high - low) * self._sizes(0.01, 30)
                alike = self._mixed(-inside, -inside, self._mixed(gap - low, -gap - high), alike)
            last = len(unknown) == 1 and rest != 0
            wished = _either(self._mixed(at - self._here(rest), self.none), alike) if last else alike
            own = spread * (share if sum(map(self._varies, parts)) > 1 else 1)  # a frequency has to arrive unchanged
            self._guess(unknown[0], wished, own * (self._signs(0.7) if self._varies(unknown[0]) else np.nan))

    def _is_known(self, expr: sympy.Expr) -> bool:
        return all(symbol in self.values or symbol in self.linear for symbol in expr.free_symbols)

    def _varies(self, expr: sympy.Expr) -> bool:
        return not expr.free_symbols.isdisjoint(self.operands)

    def _value(self, expr: sympy.Expr) -> Floats:
        return value_of(expr, self.values)

    def _here(self, expr: sympy.Expr) -> Floats:
        """Return a known expression at each guess's own sample."""
        return np.broadcast_to(self._value(expr), (self.count, self.samples))[np.arange(self.count), self.anchors, None]

    def _sizes(self, low: float, high: float) -> Floats:
        return np.asarray(low * (high / low) ** self.random.random((self.count, 1)))

    def _signs(self, positive: float) -> Floats:
        return np.where(self.random.random((self.count, 1)) < positive, 1.0, -1.0)

    def _mixed(self, *choices: Floats) -> Floats:
        return np.asarray(np.choose(self.random.integers(len(choices), size=(self.count, 1)), choices))


def value_of(expr: sympy.Expr, values: Mapping[sympy.Symbol, Floats]) -> Floats:
    """Compute a part of a formula, which is too seldom needed to be worth compiling."""
    if expr.is_Symbol or expr.is_number:
        return values[expr] if expr.is_Symbol else np.full((1, 1), float(expr))
    parts = [value_of(part, values) for part in expr.args]
    if isinstance(expr, Switch):
        return np.asarray(expr._imp_(*parts))
    name = expr.func.__name__
    function = getattr(np, _NUMPY.get(name, name))
    return np.asarray(function(parts[0]) if len(parts) == 1 else functools.reduce(function, parts))


def _either(*wishes: Floats) -> Floats:
    """Return, for each guess, the first wish that is a number."""
    return wishes[0] if len(wishes) == 1 else np.where(np.isfinite(wishes[0]), wishes[0], _either(*wishes[1:]))
