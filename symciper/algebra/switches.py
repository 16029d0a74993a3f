"""The functions of kinks, steps and calendars. SymPy's own are too slow to build, and rewrite themselves."""

from typing import Any

import numpy as np
import sympy


class Switch(sympy.Function):  # type: ignore[misc]
    """Each kind has its NumPy function as ``_imp_``, where `sympy.lambdify` looks for it."""

    @classmethod
    def eval(cls, *arguments: sympy.Expr) -> sympy.Expr | None:
        return cls.public(*arguments) if all(argument.is_number for argument in arguments) else None

    @classmethod
    def public(cls, *arguments: sympy.Expr) -> sympy.Expr:
        """Return it as users know it from SymPy."""
        raise NotImplementedError


class Step(Switch):
    """1 above 0, and 0 elsewhere."""

    nargs, sign = 1, ">"

    @staticmethod
    def _imp_(value: Any) -> Any:
        return np.greater(value, 0).astype(float)

    @classmethod
    def test(cls, argument: sympy.Expr) -> sympy.Basic:
        number, rest = argument.as_coeff_Add()
        return sympy.Rel(rest, -number, cls.sign)

    @classmethod
    def public(cls, *arguments: sympy.Expr) -> sympy.Expr:
        return sympy.Piecewise((1, cls.test(*arguments)), (0, True))

    def fdiff(self, argindex: int = 1) -> sympy.Expr:
        return sympy.S.Zero


class Upto(Step):
    """1 up to 0, and 0 above."""

    sign = "<="

    @staticmethod
    def _imp_(value: Any) -> Any:
        return np.less_equal(value, 0).astype(float)


class Larger(Switch):
    nargs, word = 2, "max"
    _imp_: np.ufunc = np.maximum

    @classmethod
    def public(cls, *arguments: sympy.Expr) -> sympy.Expr:
        return sympy.Max(*arguments)

    def fdiff(self, argindex: int = 1) -> sympy.Expr:
        return (Step if argindex == 1 else Upto)(self.args[0] - self.args[1])


class Smaller(Larger):
    word, _imp_ = "min", np.minimum

    @classmethod
    def public(cls, *arguments: sympy.Expr) -> sympy.Expr:
        return sympy.Min(*arguments)

    def fdiff(self, argindex: int = 1) -> sympy.Expr:
        return super().fdiff(3 - argindex)


class OnDay(Switch):
    """1 where a time in days falls so many days after the start of a week, and 0 elsewhere."""

    nargs = 2

    @staticmethod
    def _imp_(time: Any, day: Any) -> Any:
        return np.equal(np.floor(time) % 7, day).astype(float)

    @classmethod
    def public(cls, *arguments: sympy.Expr) -> sympy.Expr:
        return sympy.Piecewise((1, sympy.Eq(sympy.Mod(sympy.floor(arguments[0]), 7), arguments[1])), (0, True))

    def fdiff(self, argindex: int = 1) -> sympy.Expr:
        return sympy.S.Zero


class Turn(Switch):
    """The angle that a time makes in a period, which stays in sight."""

    nargs = 2

    @staticmethod
    def _imp_(time: Any, period: Any) -> Any:
        return 2 * np.pi * time / period

    @classmethod
    def public(cls, *arguments: sympy.Expr) -> sympy.Expr:
        return 2 * sympy.pi * arguments[0] / sympy.nsimplify(arguments[1], rational=True)

    def fdiff(self, argindex: int = 1) -> sympy.Expr:
        return 2 * sympy.pi / self.args[1] if argindex == 1 else -self / self.args[1]


def compared(left: sympy.Expr, sign: str, right: sympy.Expr) -> sympy.Expr:
    """Return the number that is 1 where a comparison holds, and 0 elsewhere."""
    return (Step if sign in "><" else Upto)(left - right if sign in (">", "<=") else right - left)


def with_switches(expr: sympy.Expr) -> sympy.Expr:
    """Undo `Switch.public`, in an expression of the user's."""

    def converted(part: sympy.Expr) -> sympy.Expr:
        if isinstance(part, sympy.Piecewise):
            (one, test), (zero, otherwise) = part.args[0], part.args[-1]
            plain = len(part.args) == 2 and (one, zero, otherwise) == (1, 0, True)
            return compared(test.lhs, test.rel_op, test.rhs) if plain and hasattr(test, "gts") else part
        first, *others = sorted(part.args, key=lambda argument: argument.is_number)
        return (Larger if isinstance(part, sympy.Max) else Smaller)(first, converted_or(part.func, others))

    def converted_or(function: Any, arguments: list[sympy.Expr]) -> sympy.Expr:
        return converted(function(*arguments)) if arguments[1:] else arguments[0]

    return expr.replace(lambda part: isinstance(part, sympy.Max | sympy.Min | sympy.Piecewise), converted)
