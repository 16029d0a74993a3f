"""Random starting values for the parameters of any formula, on the scales that its structure and the rows call for.

The method walks down the formula's expression tree, and tells each part how large it should be:

- The whole formula should be about as large as the target.
- The parts of a sum should be alike in size, and a parameter that is added to a column marks a value near that column.
- The argument of a function should vary by a few units over the rows.

When the walk reaches a parameter, the desired size becomes that parameter's guess. Every size is taken from the rows,
so no guess depends on their units. The ranges and probabilities of the random draws are broad, empirical priors. Each
stands at the one place where it applies, because it means little apart from that case.
"""

import functools
from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np
import sympy

from symciper.algebra.special import SpecialCall
from symciper.algebra.switches import Switch
from symciper.arrays import Floats

# NumPy's names for the SymPy functions whose names differ.
_NUMPY_NAMES = {
    "Add": "add",
    "Mul": "multiply",
    "Pow": "power",
    "Abs": "abs",
    "asin": "arcsin",
    "acos": "arccos",
    "atan": "arctan",
}


class PeriodCounts(NamedTuple):
    """How many periods of a wave the rows may span: the most that they could show, and the periodogram's peaks."""

    maximum: float
    likely: Floats


class Guesser:
    """Makes many guesses at once. Every array has a row for each guess, and either one column or one for each sample.

    Each guess has an *anchor*, which is one random sample. The walk passes two wishes down to each part of the formula:
    ``value`` is what the part should be at the anchor, and ``spread`` is its range over the samples. The spread has
    priority if the part varies over the samples. NaN stands for no wish.

    Parameters
    ----------
    values
        The operands, and the parameters that are known. The guesses are added to this dict.
    linear
        The parameters that are solved for later, and so need no guess.
    count
        The number of guesses.
    waves
        The period counts for the argument of each sine, cosine or other wave that varies over the samples.
    """

    def __init__(
        self,
        values: dict[sympy.Symbol, Floats],
        linear: Collection[sympy.Symbol],
        count: int,
        waves: Mapping[sympy.Expr, PeriodCounts],
        random: np.random.Generator,
    ) -> None:
        self._values = values
        self._linear = linear
        self._count = count
        self._waves = waves
        self._random = random
        self._operands = [symbol for symbol, array in values.items() if array.shape[1] > 1]
        self._sample_count = max((array.shape[1] for array in values.values()), default=1)
        self._anchors = random.integers(self._sample_count, size=count)
        self._no_wish = np.full((count, 1), np.nan)

    def guess_all(self, expr: sympy.Expr, target: Floats) -> None:
        """Guess every unknown parameter of an expression that should fit a target."""
        self._guess(expr, value=target[self._anchors, None])

    def _guess(self, expr: sympy.Expr, value: Floats | None = None, spread: Floats | None = None) -> None:
        """Guess the unknown parameters of one part of the formula, so that the part about meets the wishes."""
        if self._is_known(expr):
            return
        if value is None:
            value = self._no_wish
        if spread is None:
            spread = self._no_wish

        if expr.has(*self._linear):  # a linear parameter will set this part's size
            self._guess_beside_linear(expr, value)
        elif expr.is_Symbol:
            self._values[expr] = _take_first_finite(value, spread, self._draw_signs(0.8) * self._draw_sizes(0.1, 10))
        elif expr.is_Add:
            self._guess_sum(expr, value, spread)
        elif expr.is_Mul:
            self._guess_product(expr, value, spread)
        elif expr.is_Pow and expr.exp.is_number:
            self._guess_fixed_power(expr.base, expr.exp, value, spread)
        elif expr.is_Pow:
            self._guess_free_power(expr.base, expr.exp, value)
        elif isinstance(expr, Switch):
            self._guess_switch(expr, value)
        elif isinstance(expr, SpecialCall):
            self._guess_special_call(expr)
        else:
            self._guess_function(expr, value, spread)

    def _guess_beside_linear(self, expr: sympy.Expr, value: Floats) -> None:
        """Guess around a linear parameter. It cannot set the size of another summand, such as x/E in x/E + a*x^n."""
        for part in self._sort_varying_first(expr):
            if not expr.is_Add:
                self._guess(part)
            elif part.has(*self._linear):
                self._guess(part, value)
            else:
                self._guess(part, value * self._draw_signs(0.8) * self._draw_sizes(0.02, 1.5))

    def _guess_sum(self, expr: sympy.Expr, value: Floats, spread: Floats) -> None:
        """Guess the summands one at a time, each like the sum of those that are known by then."""
        parts = self._sort_varying_first(expr)
        several_vary = sum(map(self._varies, parts)) > 1
        while unknown := [part for part in parts if not self._is_known(part)]:
            part = unknown[0]
            known_sum = sympy.Add(*(other for other in parts if other not in unknown))
            share = self._draw_sizes(0.1, 1.5)

            part_value: Floats
            if known_sum == 0:
                part_value = value * share
            else:
                part_value = self._evaluate_at_anchors(known_sum) * self._draw_signs(0.7) * self._draw_sizes(0.02, 50)
            if self._varies(known_sum) and not self._varies(part):
                part_value = self._draw_offsets(known_sum, part_value)
            if len(unknown) == 1 and known_sum != 0:
                # In half of the guesses, the last summand makes up the wished value exactly.
                remainder = self._draw_among(value - self._evaluate_at_anchors(known_sum), self._no_wish)
                part_value = _take_first_finite(remainder, part_value)

            part_spread = self._no_wish
            if self._varies(part):
                # The only varying summand gets the whole spread, as a frequency has to arrive unchanged.
                part_spread = spread * share if several_vary else spread
                part_spread = part_spread * self._draw_signs(0.7)
            self._guess(part, part_value, part_spread)

    def _draw_offsets(self, expr: sympy.Expr, default: Floats) -> Floats:
        """Draw constants c that put the zero of ``expr + c`` at a random sample, or outside the samples' range.

        A quarter of the guesses keep the ``default``.
        """
        values = self._evaluate_on_all_samples(expr)
        low = values.min(axis=1, keepdims=True)
        high = values.max(axis=1, keepdims=True)
        samples = self._random.integers(self._sample_count, size=self._count)
        inside = -values[np.arange(self._count), samples, None]
        gap = (high - low) * self._draw_sizes(0.01, 30)
        outside = self._draw_among(gap - low, -gap - high)
        return self._draw_among(inside, inside, outside, default)

    def _guess_product(self, expr: sympy.Expr, value: Floats, spread: Floats) -> None:
        """Leave the product's size to its last unknown factor: a plain parameter if there is one, and no function."""
        factors = sorted(expr.args, key=lambda factor: (not self._varies(factor), not factor.has(sympy.Function)))
        unknown = [factor for factor in factors if not self._is_known(factor)]
        while len(unknown) > 1:
            self._guess(unknown[0])
            unknown = [factor for factor in factors if not self._is_known(factor)]
        if not unknown:
            return

        last = unknown[0]
        others = expr.func(*(factor for factor in factors if factor != last))
        others_at_anchors = self._evaluate_at_anchors(others)
        if self._varies(last):
            self._guess(last, value / others_at_anchors, spread / others_at_anchors)
        else:
            others_spread = self._compute_spread(others, if_constant=np.nan)
            self._guess(last, _take_first_finite(spread / others_spread, value / others_at_anchors))

    def _guess_fixed_power(self, base: sympy.Expr, exponent: sympy.Expr, value: Floats, spread: Floats) -> None:
        """Pass the roots of the wishes on to the base."""
        root = 1 / float(exponent)
        sign = np.sign(value) if exponent.is_odd else 1
        base_spread = np.abs(spread) ** root if root > 0 else self._no_wish
        self._guess(base, sign * np.abs(value) ** root, base_spread)

    def _guess_free_power(self, base: sympy.Expr, exponent: sympy.Expr, value: Floats) -> None:
        """Guess the exponent and then the base, of a power law such as x^k or of an exponential such as k^x."""
        if self._varies(base):
            usual = self._draw_sizes(0.2, 6)
            steep = self._draw_sizes(6, 40)
            self._guess(exponent, self._draw_signs(0.6) * self._draw_among(usual, usual, usual, steep))
            root = np.abs(value) ** (1 / self._evaluate_at_anchors(exponent))
            self._guess(base, _take_first_finite(root, self._draw_sizes(0.3, 3)))
        else:
            self._guess_argument(exponent, self._no_wish)
            exponent_spread = self._compute_spread(exponent, if_constant=10)
            self._guess(base, np.exp(self._draw_signs(0.5) * self._draw_sizes(0.2, 20) / exponent_spread))

    def _guess_switch(self, expr: sympy.Expr, value: Floats) -> None:
        """Make the two sides of a kink or a step meet at the anchor. A step compares its one argument with 0."""
        sides = (*expr.args, sympy.S.Zero)[:2]
        first, second = sorted(sides, key=lambda side: not self._is_known(side))
        self._guess(first, value)
        self._guess(second, self._evaluate_at_anchors(first))

    def _guess_function(self, expr: sympy.Expr, value: Floats, spread: Floats) -> None:
        """Guess the argument of a function of one argument."""
        (argument,) = expr.args
        argument_value = np.log(np.abs(value)) if expr.func == sympy.exp else self._no_wish
        if expr.func == sympy.Abs:
            self._guess(argument, value, spread)
        elif not self._varies(argument):
            self._guess(argument, argument_value)
        elif expr.func in (sympy.sin, sympy.cos):
            self._guess_wave(argument)
        elif expr.func == sympy.log:
            self._guess(argument, self._draw_sizes(0.03, 30))
        elif expr.func in (sympy.asin, sympy.acos):
            self._guess(argument, self._draw_sizes(0.03, 1))
        else:
            self._guess_argument(argument, argument_value)

    def _guess_special_call(self, expr: SpecialCall) -> None:
        """Guess the arguments of a special function, by its kind."""
        kind = expr.function.kind
        if kind == "density":
            self._guess_density(*expr.args)
            return
        if expr.function.has_order:
            self._guess(expr.args[0], self._draw_sizes(0.1, 10))
        argument = expr.args[-1]
        if kind == "positive" or not self._varies(argument):
            self._guess(argument, self._draw_signs(0.9) * self._draw_sizes(0.03, 30))
        elif kind == "wave":
            self._guess_wave(argument)
        else:
            self._guess_argument(argument, self._no_wish)

    def _guess_density(self, position: sympy.Expr, *widths: sympy.Expr) -> None:
        """Place a peak, and then give it widths from a sliver of the position's range to all of it."""
        self._guess_argument(position, self._no_wish)
        spread = self._compute_spread(position, if_constant=1)
        for width in widths:
            self._guess(width, spread * self._draw_sizes(0.001, 1))

    def _guess_wave(self, argument: sympy.Expr) -> None:
        """Make a wave's argument span any number of periods, a moderate number, or one that the periodogram shows."""
        maximum, likely = self._waves[argument]
        periods = self._draw_among(self._draw_sizes(0.1, maximum), self._draw_sizes(1, min(maximum, 40)))
        if len(likely):
            periods = self._draw_among(periods, self._random.choice(likely, (self._count, 1)))
        self._guess(argument, spread=2 * np.pi * periods * self._draw_signs(0.8))

    def _guess_argument(self, expr: sympy.Expr, value: Floats) -> None:
        """Make an exponent vary by a few units, vary by many as in a narrow peak, or be a few units at the anchor."""
        signs = self._draw_signs(0.5)
        spread = signs * self._draw_among(self._draw_sizes(0.2, 20), self._draw_sizes(5, 5000), self._no_wish)
        few_units = self._draw_signs(0.5) * self._draw_sizes(0.1, 10)
        self._guess(expr, _take_first_finite(value, np.where(np.isnan(spread), few_units, np.nan)), spread)

    def _is_known(self, expr: sympy.Expr) -> bool:
        return all(symbol in self._values or symbol in self._linear for symbol in expr.free_symbols)

    def _varies(self, expr: sympy.Expr) -> bool:
        """Whether an expression depends on the samples."""
        return not expr.free_symbols.isdisjoint(self._operands)

    def _sort_varying_first(self, expr: sympy.Expr) -> list[sympy.Expr]:
        return sorted(expr.args, key=lambda part: not self._varies(part))

    def _evaluate_on_all_samples(self, expr: sympy.Expr) -> Floats:
        return np.broadcast_to(evaluate_expression(expr, self._values), (self._count, self._sample_count))

    def _evaluate_at_anchors(self, expr: sympy.Expr) -> Floats:
        return self._evaluate_on_all_samples(expr)[np.arange(self._count), self._anchors, None]

    def _compute_spread(self, expr: sympy.Expr, if_constant: float) -> Floats:
        """Return a known expression's range over the samples, with ``if_constant`` in place of 0."""
        spread = np.ptp(evaluate_expression(expr, self._values), axis=1, keepdims=True)
        return np.where(spread == 0, if_constant, spread)

    def _draw_sizes(self, low: float, high: float) -> Floats:
        """Draw from the log-uniform distribution between two positive numbers."""
        return np.asarray(low * (high / low) ** self._random.random((self._count, 1)))

    def _draw_signs(self, positive_share: float) -> Floats:
        return np.where(self._random.random((self._count, 1)) < positive_share, 1.0, -1.0)

    def _draw_among(self, *choices: Floats) -> Floats:
        """Pick one of some arrays at random for each guess."""
        return np.asarray(np.choose(self._random.integers(len(choices), size=(self._count, 1)), choices))


def evaluate_expression(expr: sympy.Expr, values: Mapping[sympy.Symbol, Floats]) -> Floats:
    """Evaluate a part of a formula by walking its tree. Each part is needed too seldom to be worth a ``lambdify``."""
    if expr.is_Symbol:
        return values[expr]
    if expr.is_number:
        return np.full((1, 1), float(expr))
    arguments = [evaluate_expression(argument, values) for argument in expr.args]
    if isinstance(expr, Switch | SpecialCall):
        return np.asarray(expr._imp_(*arguments))
    name = expr.func.__name__
    function = getattr(np, _NUMPY_NAMES.get(name, name))
    if len(arguments) == 1:
        return np.asarray(function(arguments[0]))
    return np.asarray(functools.reduce(function, arguments))


def _take_first_finite(*wishes: Floats) -> Floats:
    """Return, for each guess, the first wish that is finite, or else the last wish."""
    chosen = wishes[-1]
    for wish in reversed(wishes[:-1]):
        chosen = np.where(np.isfinite(wish), wish, chosen)
    return chosen
