"""What a law may be made of, and what each kind of factor costs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from symciper.algebra.alphabet import Powers
from symciper.algebra.links import IDENTITY, LINKS
from symciper.algebra.shapes import BELL, PHASED
from symciper.errors import InputError, suggestion

FUNCTIONS = ("sin", "cos", "exp", "log")
ROOTS = {denominator: f"u0**(1/{denominator})" for denominator in (3, 4, 5, 10)}


class Scaled(NamedTuple):
    """A function of a monomial or a difference, with a fitted scale.

    Attributes
    ----------
    shape
        The formula, in which the operand only appears as ``k0*u0`` or ``k0*u0 + k1``.
    price
        Its cost, on top of its operand's and its exponent's.
    exponents
        The powers of it that are worth trying.
    signs
        The signs of ``k0*u0`` that give different functions, or none if it is periodic.
    """

    shape: str
    price: int
    exponents: tuple[float, ...] = (1,)
    signs: tuple[int, ...] = (1, -1)

    @property
    def powers(self) -> Powers:
        halves = any(exponent % 1 for exponent in self.exponents)
        return Powers(max(map(abs, self.exponents)), self.price, min(self.exponents) < 0, halves)


SCALED = {
    "exp": (Scaled("exp(k0*u0)", 0),),
    "sin": (Scaled("sin(k0*u0)", 0, (1, 2), ()), Scaled(PHASED, 1, (1,), ())),
    "cos": (Scaled("cos(k0*u0)", 0, (1, 2), ()),),
    "binomial": (
        Scaled("1 + k0*u0", 0, (1, -1, 0.5, -0.5, 1.5, -1.5, 2, -2)),
        Scaled("k0*u0 - 1", 1, (0.5, -0.5, 1.5), (1,)),  # a threshold, whose root 1 + z cannot take
    ),
    "bell": (Scaled(BELL, 2, (1,), (1,)),),
    "expm1": (Scaled("exp(k0*u0) - 1", 1, (1, -1)),),
    "logistic": (Scaled("1 + exp(k0*u0)", 1, (-1,)), Scaled("1 + exp(k0*u0 + k1)", 2, (-1,))),
    "log1p": (Scaled("log(1 + k0*u0)", 2),),
    "tanh": (Scaled("tanh(k0*u0)", 1, (1,), (1,)),),
    "cosh": (Scaled("cosh(k0*u0)", 2, (1, -1), (1,)),),
}


@dataclass(frozen=True)
class Language:
    """What an equation may be made of. The defaults are the language "laws".

    Every choice that is allowed adds to the code of every equation, so a smaller language finds its
    laws under more noise, and sooner.

    Parameters
    ----------
    negative_exponents, half_exponents : bool
        Whether a variable may have such powers.
    fitted_exponents : bool
        Whether it may have any other, as in ``Re^0.8``. One that is a third, quarter, fifth or tenth as
        far as the data can tell is given exactly.
    functions : list of str
        Functions of one variable: any of "sin", "cos", "exp" and "log".
    pairs : bool
        Whether the difference and the sum of two variables are factors, and with "log" the logarithm of their ratio.
    scaled : list of str
        Functions of ``z``, a monomial or a difference times a fitted scale: any of "exp", "sin" (with or
        without a phase), "cos", "binomial" (``1 + z`` or ``z - 1``), "bell" (``exp(-(z + c)^2)``), "expm1"
        (``exp(z) - 1``), "logistic" (``1/(1 + exp(z + c))``), "log1p" (``log(1 + z)``), "tanh" and "cosh".
    links : list of str
        Functions of the target that the terms may add up to: any of "1/y", "y^2", "1/y^2", "log(y)",
        "sin(y)" and "cos(y)".
    ratios : bool
        Whether the equation may be one sum divided by another.
    factors : list of formulas
        Factors of your own, as text or SymPy, such as ``"sqrt(x^2 + 1)"``.

    Examples
    --------
    >>> Language(links=(), ratios=False, factors=["abs(v)"]).factors
    ('abs(v)',)
    """

    negative_exponents: bool = True
    half_exponents: bool = True
    fitted_exponents: bool = True
    functions: Sequence[str] = FUNCTIONS
    pairs: bool = True
    scaled: Sequence[str] = tuple(SCALED)
    links: Sequence[str] = tuple(name for name in LINKS if name != IDENTITY.name)
    ratios: bool = True
    factors: Sequence[Any] = ()

    def __post_init__(self) -> None:
        for field in ("negative_exponents", "half_exponents", "fitted_exponents", "pairs", "ratios"):
            if not isinstance(getattr(self, field), bool):
                raise InputError(f"{field} must be True or False, not {getattr(self, field)!r}.")
        for field, known in (
            ("functions", FUNCTIONS),
            ("scaled", SCALED),
            ("links", Language.links),
            ("factors", None),
        ):
            given = getattr(self, field)
            items = tuple(given) if isinstance(given, list | tuple) else (given,)
            object.__setattr__(self, field, items)
            for item in items if known else ():
                if not isinstance(item, str) or item not in (known or ()):
                    raise InputError(f"{field} cannot hold {item!r}. {suggestion(item, known or ())}")

    @property
    def _scaled(self) -> list[Scaled]:
        return [family for name in SCALED if name in self.scaled for family in SCALED[name]]
