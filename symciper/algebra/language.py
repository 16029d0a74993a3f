"""The user's choice of the exponents, functions and nestings that a law may use."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from symciper.algebra.shapes.shape import SHAPE_REGISTRY, Shape
from symciper.errors import InputError, suggest_name


@dataclass(frozen=True)
class Language:
    """What an equation may be made of. The defaults are the language "laws".

    Every choice that is allowed adds to the code length of every equation, so a smaller language finds its
    laws under more noise, and sooner.

    Parameters
    ----------
    negative_exponents, half_exponents : bool
        Whether a variable may have such powers.
    fitted_exponents : bool
        Whether it may have any other, as in ``Re^0.8``. One that is a third, quarter, fifth or tenth as
        far as the data can tell is given exactly.
    functions : list of str
        Functions of one variable: any of "sin", "cos", "exp", "log" and "abs".
    pairs : bool
        Whether the difference and the sum of two variables are factors. With those `functions`, so are the logarithm
        of their ratio, and the size, the sine and the cosine of their difference.
    scaled : list of str
        Functions of ``z``, a monomial or a difference times a fitted scale: any of "exp", "sin" (with or
        without a phase), "cos", "binomial" (``1 + z`` or ``z - 1``), "bell" (``exp(-(z + c)^2)``), "expm1"
        (``exp(z) - 1``), "logistic" (``1/(1 + exp(z + c))``), "log1p" (``log(1 + z)``), "tanh" and "cosh" (with sinh).
    links : list of str
        Functions of the target that a sum may stand for: any of "1/y", "y^2", "1/y^2", "log(y)", "sin(y)" and
        "cos(y)". So with "y^2" the whole equation may be the root of a sum, even if nothing else is ``nested``.
    ratios : bool
        Whether the equation may be one sum divided by another.
    factors : list of formulas
        Factors of your own, as text or SymPy, such as ``"sqrt(x^2 + 1)"``.
    nested : bool
        Whether the "exp", "sin", "cos", "binomial" and "log1p" of ``scaled`` may take a sum of any terms, which may
        hold such functions again, as in ``exp(-(x - 656.3)^2/2.88)``.

    Examples
    --------
    >>> Language(links=(), ratios=False, factors=["abs(v)"]).factors
    ('abs(v)',)
    """

    negative_exponents: bool = True
    half_exponents: bool = True
    fitted_exponents: bool = True
    functions: Sequence[str] = ("sin", "cos", "exp", "log", "abs")
    pairs: bool = True
    scaled: Sequence[str] = ("exp", "sin", "cos", "binomial", "bell", "expm1", "logistic", "log1p", "tanh", "cosh")
    links: Sequence[str] = ("1/y", "y^2", "1/y^2", "log(y)", "sin(y)", "cos(y)")
    ratios: bool = True
    factors: Sequence[Any] = ()
    nested: bool = True

    def __post_init__(self) -> None:
        for field in ("negative_exponents", "half_exponents", "fitted_exponents", "pairs", "ratios", "nested"):
            if not isinstance(getattr(self, field), bool):
                raise InputError(f"{field} must be True or False, not {getattr(self, field)!r}.")
        self._store_as_tuple("functions", choices=_group_shapes_by_family(scaled=False))
        self._store_as_tuple("scaled", choices=_group_shapes_by_family(scaled=True))
        self._store_as_tuple("links", choices=Language.links)
        self._store_as_tuple("factors")

    def _store_as_tuple(self, field: str, choices: Collection[str] = ()) -> None:
        """Turn a field's list or single item into a tuple, and check the items against the choices, if any."""
        value = getattr(self, field)
        items = tuple(value) if isinstance(value, list | tuple) else (value,)
        object.__setattr__(self, field, items)  # the dataclass is frozen
        if not choices:
            return
        for item in items:
            if not isinstance(item, str) or item not in choices:
                raise InputError(f"{field} cannot hold {item!r}. {suggest_name(item, choices)}")


def list_family_shapes(names: Sequence[str], scaled: bool) -> list[Shape]:
    """Return the shapes of the named families, either those with a fitted scale or those without."""
    shapes = []
    for name, family in _group_shapes_by_family(scaled).items():
        if name in names:
            shapes.extend(family)
    return shapes


def _group_shapes_by_family(scaled: bool) -> dict[str, list[Shape]]:
    families: dict[str, list[Shape]] = {}
    for shape in SHAPE_REGISTRY.values():
        has_scale = "k0" in shape.formula
        if shape.family and has_scale == scaled:
            families.setdefault(shape.family, []).append(shape)
    return families
