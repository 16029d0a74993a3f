"""Lightweight SymPy functions for kinks, steps and calendars, which are called *switches*.

SymPy's ``Max``, ``Min`` and ``Piecewise`` are slow to build, and rewrite themselves. Shapes use the functions here
instead, and convert them only for the user. The class names occur in the text of shapes, and so in saved files.
"""

from typing import Any

import numpy as np
import sympy


class Switch(sympy.Function):  # type: ignore[misc]
    """The base of the switches.

    A subclass fills in SymPy's hooks: ``nargs`` is the number of arguments, ``_imp_`` is the NumPy function that
    `sympy.lambdify` calls, and ``fdiff`` gives the derivative by an argument, counted from 1.
    """

    @classmethod
    def eval(cls, *arguments: sympy.Expr) -> sympy.Expr | None:
        """Evaluate the function if all its arguments are numbers, and otherwise leave it as it is."""
        if all(argument.is_number for argument in arguments):
            return cls.to_standard_sympy(*arguments)
        return None

    @classmethod
    def to_standard_sympy(cls, *arguments: sympy.Expr) -> sympy.Expr:
        """Return the function of these arguments in terms of SymPy's standard functions."""
        raise NotImplementedError


class Step(Switch):
    """1 where the argument is above 0, and 0 elsewhere."""

    nargs = 1
    relation = ">"

    @staticmethod
    def _imp_(value: Any) -> Any:
        return np.greater(value, 0).astype(float)

    @classmethod
    def build_condition(cls, argument: sympy.Expr) -> sympy.Basic:
        """Return the condition under which the step is 1, with the constant on the right, as in ``x > 3``."""
        constant, rest = argument.as_coeff_Add()
        return sympy.Rel(rest, -constant, cls.relation)

    @classmethod
    def to_standard_sympy(cls, *arguments: sympy.Expr) -> sympy.Expr:
        return sympy.Piecewise((1, cls.build_condition(*arguments)), (0, True))

    def fdiff(self, argindex: int = 1) -> sympy.Expr:
        return sympy.S.Zero


class Upto(Step):
    """1 where the argument is at most 0, and 0 elsewhere."""

    relation = "<="

    @staticmethod
    def _imp_(value: Any) -> Any:
        return np.less_equal(value, 0).astype(float)


class Larger(Switch):
    """The maximum of two arguments."""

    nargs = 2
    function_name = "max"
    _imp_: np.ufunc = np.maximum

    @classmethod
    def to_standard_sympy(cls, *arguments: sympy.Expr) -> sympy.Expr:
        return sympy.Max(*arguments)

    def fdiff(self, argindex: int = 1) -> sympy.Expr:
        difference = self.args[0] - self.args[1]
        return Step(difference) if argindex == 1 else Upto(difference)


class Smaller(Larger):
    """The minimum of two arguments."""

    function_name = "min"
    _imp_ = np.minimum

    @classmethod
    def to_standard_sympy(cls, *arguments: sympy.Expr) -> sympy.Expr:
        return sympy.Min(*arguments)

    def fdiff(self, argindex: int = 1) -> sympy.Expr:
        # The minimum follows one argument wherever the maximum follows the other.
        other_index = 3 - argindex
        return super().fdiff(other_index)


class OnDay(Switch):
    """``OnDay(time, day)`` is 1 where ``floor(time) % 7 == day``, and 0 elsewhere. The time is in days."""

    nargs = 2

    @staticmethod
    def _imp_(time: Any, day: Any) -> Any:
        return np.equal(np.floor(time) % 7, day).astype(float)

    @classmethod
    def to_standard_sympy(cls, *arguments: sympy.Expr) -> sympy.Expr:
        time, day = arguments
        return sympy.Piecewise((1, sympy.Eq(sympy.Mod(sympy.floor(time), 7), day)), (0, True))

    def fdiff(self, argindex: int = 1) -> sympy.Expr:
        return sympy.S.Zero


class Turn(Switch):
    """``Turn(time, period)`` is the angle ``2*π*time/period``. As an argument, the period stays visible in print."""

    nargs = 2

    @staticmethod
    def _imp_(time: Any, period: Any) -> Any:
        return 2 * np.pi * time / period

    @classmethod
    def to_standard_sympy(cls, *arguments: sympy.Expr) -> sympy.Expr:
        time, period = arguments
        return 2 * sympy.pi * time / sympy.nsimplify(period, rational=True)

    def fdiff(self, argindex: int = 1) -> sympy.Expr:
        period = self.args[1]
        return 2 * sympy.pi / period if argindex == 1 else -self / period


def build_comparison(left: sympy.Expr, relation: str, right: sympy.Expr) -> sympy.Expr:
    """Return the switch that is 1 where a comparison holds. The relation is one of >, >=, < and <=."""
    difference = left - right if relation in (">", "<=") else right - left
    is_strict = relation in (">", "<")
    return Step(difference) if is_strict else Upto(difference)


def convert_to_switches(expr: sympy.Expr) -> sympy.Expr:
    """Replace ``Max``, ``Min`` and 0-or-1 ``Piecewise`` in a user's expression by switches."""
    return expr.replace(lambda part: isinstance(part, sympy.Max | sympy.Min | sympy.Piecewise), _convert_to_switch)


def _convert_to_switch(expr: sympy.Expr) -> sympy.Expr:
    if isinstance(expr, sympy.Piecewise):
        return _convert_piecewise(expr)
    # A switch takes two arguments, so max(a, b, 0) becomes Larger(a, Larger(b, 0)), with any number last.
    first, *others = sorted(expr.args, key=lambda argument: argument.is_number)
    second = _convert_to_switch(expr.func(*others)) if len(others) > 1 else others[0]
    return Larger(first, second) if isinstance(expr, sympy.Max) else Smaller(first, second)


def _convert_piecewise(expr: sympy.Piecewise) -> sympy.Expr:
    """Turn ``Piecewise((1, inequality), (0, True))`` into a step, and leave any other ``Piecewise`` as it is."""
    first_value, condition = expr.args[0]
    last_value, last_condition = expr.args[-1]
    is_indicator = len(expr.args) == 2 and (first_value, last_value, last_condition) == (1, 0, True)
    if is_indicator and hasattr(condition, "gts"):  # only an inequality has a "greater than" side
        return build_comparison(condition.lhs, condition.rel_op, condition.rhs)
    return expr
