"""Special functions, such as ``erf`` and ``besselj``. Each is one record of `SPECIAL_FUNCTIONS`.

The parser, the solver, the guesses, the units and the exports all read these records, so a new function is one more.

SymPy's own functions rewrite themselves: ``erfc(-x)`` becomes ``2 - erfc(x)``, which loses the digits of the tail, and
``gamma(10^9)`` takes hours. So shapes hold a `SpecialCall` instead, which is converted only for the user.
"""

import functools
import importlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np
import sympy

# About the cube root of a float's precision, at which a central difference is accurate to ten digits.
DIFFERENCE_STEP = sympy.Rational(1, 2**17)


@dataclass(frozen=True)
class SpecialFunction:
    """All that is known of one special function.

    Attributes
    ----------
    name, arguments
        How a formula writes it. Saved files hold the name. A first argument "n" is an *order*.
    compute
        Its value for arrays, or NaN where that is not real.
    differentiate
        Takes the arguments in SymPy, and returns the derivative by each.
    kind
        What its argument is like, for the guesses of starting values. That of a "gradual" function matters within
        a few units of 0, that of a "positive" one is mostly above 0, and that of a "wave" may span many periods. A
        "density" takes a position and then widths: they share a unit, and its value has the inverse of that unit.
    latex
        Its symbol, which gets any order as a subscript.
    python, excel
        Templates of a call, in which {0}, {1}, ... are the arguments. None means that the language lacks the function.
    c
        Its name in the math.h of C99, if it has one.
    sympy_class
        SymPy's own function. Without one, the user's expression keeps the `SpecialCall`.
    aliases
        The names of SciPy and SymPy for it, where they differ. A formula may use them too.
    has_poles
        Whether it passes through infinity, and changes its sign there.
    needs_whole_order
        Whether its order has to be written as a whole number, 0 or more.
    """

    name: str
    arguments: tuple[str, ...]
    compute: Callable[..., Any]
    differentiate: Callable[..., list[sympy.Expr]]
    kind: Literal["gradual", "positive", "wave", "density"]
    latex: str
    python: str
    c: str | None = None
    excel: str | None = None
    sympy_class: Any = None
    aliases: tuple[str, ...] = ()
    has_poles: bool = False
    needs_whole_order: bool = False

    @property
    def signature(self) -> str:
        return f"{self.name}({', '.join(self.arguments)})"

    @property
    def has_order(self) -> bool:
        return self.arguments[0] == "n"

    @functools.cached_property
    def call_class(self) -> "type[SpecialCall]":
        """The SymPy class of its calls. SymPy's printers choose by a class's name, so that must be none of theirs."""
        attributes = {"function": self, "nargs": len(self.arguments), "_imp_": staticmethod(self.compute)}
        return type(f"special_{self.name}", (SpecialCall,), attributes)


class SpecialCall(sympy.Function):  # type: ignore[misc]
    """A call of a special function in a SymPy expression. `sympy.lambdify` computes it by its ``_imp_``."""

    function: ClassVar[SpecialFunction]
    is_real = True

    @classmethod
    def eval(cls, *arguments: sympy.Expr) -> sympy.Expr | None:
        """Evaluate the function if all its arguments are numbers, and otherwise leave it as it is."""
        if not all(argument.is_number for argument in arguments):
            return None
        numbers = [complex(argument) for argument in arguments]
        if any(number.imag for number in numbers):
            return sympy.nan
        with np.errstate(all="ignore"):
            return sympy.Float(float(cls.function.compute(*(number.real for number in numbers))), 17)

    @classmethod
    def to_standard_sympy(cls, *arguments: sympy.Expr) -> sympy.Expr:
        """Return the function of these arguments as SymPy's own, if there is one."""
        if cls.function.sympy_class is None or all(argument.is_number for argument in arguments):
            return cls(*arguments)
        return cls.function.sympy_class(*arguments, evaluate=False)

    def fdiff(self, argindex: int = 1) -> sympy.Expr:
        return self.function.differentiate(*self.args)[argindex - 1]

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return call, (self.function.name, *self.args)  # pickle could not find the class by its name

    def _sympystr(self, printer: Any) -> str:
        return f"{self.function.name}({', '.join(map(printer.doprint, self.args))})"

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        text = rf"{self.function.latex}\left({', '.join(map(printer.doprint, self.args))}\right)"
        return text if exp is None else f"{text}^{{{exp}}}"


def call(name: str, *arguments: sympy.Expr) -> sympy.Expr:
    """Return the call of a special function."""
    return SPECIAL_BY_NAME[name].call_class(*arguments)


def convert_to_special_calls(expr: sympy.Expr) -> sympy.Expr:
    """Replace SymPy's own special functions in an expression, and any ``sympy.Function`` with the name of one."""
    arguments = [convert_to_special_calls(argument) for argument in expr.args]
    function = SPECIAL_BY_NAME.get(type(expr).__name__)
    if function is not None and len(arguments) == len(function.arguments):
        return function.call_class(*arguments)
    return expr if tuple(arguments) == expr.args else expr.func(*arguments)


def list_wave_arguments(expr: sympy.Expr) -> list[sympy.Expr]:
    """Return the arguments of the sines, cosines and oscillating special functions in an expression."""
    waves = [part for part in expr.atoms(SpecialCall) if part.function.kind == "wave"]
    return [wave.args[-1] for wave in (*expr.atoms(sympy.sin, sympy.cos), *waves)]


def _from_scipy(name: str) -> Callable[..., Any]:
    """Return a function of `scipy.special`, which is slow to import and so is imported at the first call."""

    def compute(*arguments: Any) -> Any:
        return getattr(importlib.import_module("scipy.special"), name)(*arguments)

    return compute


def _compute_lambertw(x: Any) -> Any:
    """Return the principal branch, which is real from -1/e on."""
    value = _from_scipy("lambertw")(x)
    return np.where(value.imag == 0, value.real, np.nan)


def _compute_polygamma(n: Any, x: Any) -> Any:
    """Return the function by reflection below 0, where SciPy would add one term for each unit of x, for hours."""
    polygamma = _from_scipy("polygamma")
    is_negative = np.less(x, 0)
    if not is_negative.any():
        return polygamma(n, x)
    with np.errstate(invalid="ignore"):  # at a pole
        fraction = np.where(is_negative, x - np.floor(x), x)
        mirrored = polygamma(n, np.abs(1 - fraction)) - polygamma(n, np.abs(1 - x))
        return polygamma(n, fraction) - np.where(is_negative, (-1.0) ** n * mirrored, 0)


def _compute_voigt(x: Any, sigma: Any, gamma: Any) -> Any:
    """Return the profile. It is made even in sigma, so that a fit can pass smoothly through a pure Lorentzian."""
    return _from_scipy("voigt_profile")(x, np.abs(sigma), gamma)


def _build_central_difference(name: str, arguments: list[sympy.Expr], index: int, scale: sympy.Expr) -> sympy.Expr:
    """Return the derivative by one argument, in which the function changes over distances of about ``scale``."""
    step = DIFFERENCE_STEP * scale
    above = list(arguments)
    below = list(arguments)
    above[index] += step
    below[index] -= step
    return (call(name, *above) - call(name, *below)) / (2 * step)


def _differentiate_voigt(x: sympy.Expr, sigma: sympy.Expr, gamma: sympy.Expr) -> list[sympy.Expr]:
    """Take differences. The closed forms divide by sigma^3, and lose all their digits near a pure Lorentzian."""
    width = sympy.sqrt(sigma**2 + gamma**2)
    return [_build_central_difference("voigt", [x, sigma, gamma], index, width) for index in range(3)]


def _define_bessel(
    letter: str, below: int, above: int, kind: Literal["gradual", "positive", "wave"], sympy_class: Any
) -> SpecialFunction:
    """Return the record of a Bessel function Z, whose derivative is ``(below*Z(n - 1, x) + above*Z(n + 1, x))/2``."""
    name = f"bessel{letter}"

    def differentiate(n: sympy.Expr, x: sympy.Expr) -> list[sympy.Expr]:
        by_order = _build_central_difference(name, [n, x], 0, sympy.S.One)  # this has no closed form
        return [by_order, (below * call(name, n - 1, x) + above * call(name, n + 1, x)) / 2]

    return SpecialFunction(
        name=name,
        arguments=("n", "x"),
        compute=_from_scipy(f"{letter}v"),
        differentiate=differentiate,
        kind=kind,
        latex=letter.upper(),
        python=f"scipy.special.{letter}v({{0}}, {{1}})",
        excel=f"{name.upper()}({{1}},{{0}})",
        sympy_class=sympy_class,
        aliases=(f"{letter}v",),
    )


_ERF_SLOPE = 2 / sympy.sqrt(sympy.pi)  # at 0

SPECIAL_FUNCTIONS = (
    SpecialFunction(
        name="erf",
        arguments=("x",),
        compute=_from_scipy("erf"),
        differentiate=lambda x: [_ERF_SLOPE * sympy.exp(-(x**2))],
        kind="gradual",
        latex=r"\operatorname{erf}",
        python="scipy.special.erf({0})",
        c="erf",
        excel="ERF({0})",
        sympy_class=sympy.erf,
    ),
    SpecialFunction(
        name="erfc",
        arguments=("x",),
        compute=_from_scipy("erfc"),
        differentiate=lambda x: [-_ERF_SLOPE * sympy.exp(-(x**2))],
        kind="gradual",
        latex=r"\operatorname{erfc}",
        python="scipy.special.erfc({0})",
        c="erfc",
        excel="ERFC({0})",
        sympy_class=sympy.erfc,
    ),
    SpecialFunction(
        name="erfcx",
        arguments=("x",),
        compute=_from_scipy("erfcx"),
        differentiate=lambda x: [2 * x * call("erfcx", x) - _ERF_SLOPE],
        kind="gradual",
        latex=r"\operatorname{erfcx}",
        python="scipy.special.erfcx({0})",
    ),
    SpecialFunction(
        name="gamma",
        arguments=("x",),
        compute=_from_scipy("gamma"),
        differentiate=lambda x: [call("gamma", x) * call("digamma", x)],
        kind="positive",
        latex=r"\Gamma",
        python="scipy.special.gamma({0})",
        c="tgamma",
        excel="GAMMA({0})",
        sympy_class=sympy.gamma,
        has_poles=True,
    ),
    SpecialFunction(
        name="lgamma",
        arguments=("x",),
        compute=_from_scipy("gammaln"),
        differentiate=lambda x: [call("digamma", x)],
        kind="positive",
        latex=r"\ln\Gamma",
        python="scipy.special.gammaln({0})",
        c="lgamma",
        excel="GAMMALN({0})",
        sympy_class=sympy.loggamma,
        aliases=("gammaln", "loggamma"),
    ),
    SpecialFunction(
        name="digamma",
        arguments=("x",),
        compute=_from_scipy("digamma"),
        differentiate=lambda x: [call("polygamma", sympy.S.One, x)],
        kind="positive",
        latex=r"\psi",
        python="scipy.special.digamma({0})",
        sympy_class=sympy.digamma,
        has_poles=True,
    ),
    SpecialFunction(
        name="polygamma",
        arguments=("n", "x"),
        compute=_compute_polygamma,
        differentiate=lambda n, x: [sympy.S.Zero, call("polygamma", n + 1, x)],
        kind="positive",
        latex=r"\psi",
        python="scipy.special.polygamma({0}, {1})",
        sympy_class=sympy.polygamma,
        needs_whole_order=True,
    ),
    SpecialFunction(
        name="lambertw",
        arguments=("x",),
        compute=_compute_lambertw,
        # The usual W/(x*(1 + W)) is 0/0 at 0.
        differentiate=lambda x: [sympy.exp(-call("lambertw", x)) / (1 + call("lambertw", x))],
        kind="positive",
        latex="W",
        python="(lambda w: np.where(w.imag == 0, w.real, np.nan))(scipy.special.lambertw({0}))",
        sympy_class=sympy.LambertW,
        aliases=("LambertW",),
    ),
    SpecialFunction(
        name="wrightomega",
        arguments=("x",),
        compute=_from_scipy("wrightomega"),
        differentiate=lambda x: [call("wrightomega", x) / (1 + call("wrightomega", x))],
        kind="gradual",
        latex=r"\omega",
        python="scipy.special.wrightomega({0})",
    ),
    SpecialFunction(
        name="expi",
        arguments=("x",),
        compute=_from_scipy("expi"),
        differentiate=lambda x: [sympy.exp(x) / x],
        kind="gradual",
        latex=r"\operatorname{Ei}",
        python="scipy.special.expi({0})",
        sympy_class=sympy.Ei,
        aliases=("Ei",),
    ),
    _define_bessel("j", below=1, above=-1, kind="wave", sympy_class=sympy.besselj),
    _define_bessel("y", below=1, above=-1, kind="wave", sympy_class=sympy.bessely),
    _define_bessel("i", below=1, above=1, kind="positive", sympy_class=sympy.besseli),
    _define_bessel("k", below=-1, above=-1, kind="positive", sympy_class=sympy.besselk),
    SpecialFunction(
        name="voigt",
        arguments=("x", "sigma", "gamma"),
        compute=_compute_voigt,
        differentiate=_differentiate_voigt,
        kind="density",
        latex=r"\operatorname{voigt}",
        python="scipy.special.voigt_profile({0}, np.abs({1}), {2})",
        aliases=("voigt_profile",),
    ),
)
SPECIAL_BY_NAME = {name: function for function in SPECIAL_FUNCTIONS for name in (function.name, *function.aliases)}
