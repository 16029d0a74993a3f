"""The `Shape` class and the registry of shapes.

A shape is a formula in *operands* ``u0, u1, ...``, which stand for terms, and *parameters* ``k0, k1, ...``, which are
fitted. The atom ``exp(-0.5*x*t)`` is the shape ``exp(k0*u0)`` with the operand ``x*t`` and the parameter -0.5. A shape
gives its formula as a SymPy expression, and its value and derivatives as NumPy functions.

Shapes use these internal symbols alone, so no name from a user ever reaches `sympy.lambdify`. Saved files identify a
shape by its text, which therefore must not change.
"""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, Self, TypeVar

import numpy as np
import sympy

from symciper.algebra.parser import ALLOWED_FUNCTIONS, FUNCTION_NAMES, parse
from symciper.algebra.settings import ALGEBRA_SETTINGS
from symciper.algebra.special import SpecialCall
from symciper.algebra.switches import Switch
from symciper.arrays import Floats
from symciper.errors import InputError

OPERANDS = sympy.symbols("u:256")
PARAMETERS = sympy.symbols("k:200")
SHAPE_REGISTRY: "dict[str, Shape]" = {}

ShapeT = TypeVar("ShapeT", bound="Shape")

_SYMBOLS_BY_NAME = {symbol.name: symbol for symbol in (*OPERANDS, *PARAMETERS)}
# The values of max|k0*u0| in the starting grid of a shape with one parameter.
_GRID_ARGUMENTS = np.array(
    [*ALGEBRA_SETTINGS.small_grid_arguments, *np.geomspace(*ALGEBRA_SETTINGS.large_grid_arguments)]
)


@dataclass(eq=False, repr=False)
class Shape(str):
    """A formula in operands and parameters. A shape is a string, so it sorts, hashes and compares as its text.

    Attributes
    ----------
    formula
        The text, such as ``"exp(k0*u0)"``.
    family
        The shape's name in a `Language`, if any. A shape with a family and parameters reads its operand only as
        ``k0*u0`` or ``k0*u0 + k1``.
    price
        The shape's cost, which is added to the costs of its operand and its exponent.
    exponents
        The powers of the shape that are worth trying.
    signs
        The signs of ``k0*u0`` that give different functions.
    parity
        1 if the value stays the same when all parameters change sign, -1 if it changes sign too, and otherwise 0.
    """

    formula: str
    family: str = ""
    price: int = 0
    exponents: tuple[float, ...] = (1,)
    signs: tuple[int, ...] = (1, -1)
    parity: int = 0

    # Traits that subclasses switch on.
    is_periodic = False  # a periodogram gives the starting parameters, in place of `build_start_grid`
    has_log_coefficient = False  # the logarithm of the best coefficient moves with the parameters
    absorbs_powers = False  # a power of the shape is the shape of a multiple of its operand, as exp(u)**2 = exp(2*u)
    is_difference = False  # the shape is u0 - u1, in which the arbitrary zero of a unit cancels
    needs_equal_units = False  # the operands must have the same unit

    def __new__(cls, formula: str, *_: Any, **__: Any) -> Self:
        return super().__new__(cls, formula)

    def __reduce__(self) -> tuple[Any, ...]:
        # Registered shapes are compared by identity, so unpickling must return the registered object.
        return get_shape, (self.formula,)

    @functools.cached_property
    def template(self) -> sympy.Expr:
        """The formula as a SymPy expression."""
        return sympy.Add(*parse(self.formula, _SYMBOLS_BY_NAME))

    @functools.cached_property
    def _symbols(self) -> set[sympy.Symbol]:
        return set(self.template.free_symbols)

    @functools.cached_property
    def operands(self) -> list[sympy.Symbol]:
        """The operand symbols in the formula, in order."""
        return [symbol for symbol in OPERANDS if symbol in self._symbols]

    @functools.cached_property
    def parameters(self) -> list[sympy.Symbol]:
        """The parameter symbols in the formula, in order."""
        return [symbol for symbol in PARAMETERS if symbol in self._symbols]

    @functools.cached_property
    def value(self) -> Callable[..., Floats]:
        """The NumPy function. Like all the compiled functions here, it takes the operands and then the parameters."""
        return self._compile(self.template)

    @functools.cached_property
    def parameter_derivatives(self) -> Callable[..., list[Floats]]:
        """The NumPy function that returns the derivative by each parameter."""
        return self._compile(_differentiate(self.template, self.parameters))

    @functools.cached_property
    def operand_derivatives(self) -> Callable[..., list[Floats]]:
        """The NumPy function that returns the derivative by each operand."""
        return self._compile(_differentiate(self.template, self.operands))

    @functools.cached_property
    def denominators(self) -> Callable[..., list[Floats]]:
        """The NumPy function that returns everything that the formula divides by. Their zeros are its poles."""
        denominators = [part.base for part in self.template.atoms(sympy.Pow) if part.exp.is_negative]
        denominators += [sympy.cos(*part.args) for part in self.template.atoms(sympy.tan)]
        denominators += [1 / part for part in self.template.atoms(SpecialCall) if part.function.has_poles]
        if not denominators:
            return lambda *_: []
        return self._compile(denominators)

    def choose_linear_parameters(self, indices: Sequence[int]) -> tuple[int, ...]:
        """Choose, among the parameters with these indices, a set in which the formula is jointly linear.

        The choice is greedy, and starts with the outermost parameters. ``k0*u0 + k1*exp(k2*u0)`` gives (0, 1).
        """
        return _choose_linear_parameters(self, tuple(indices))

    @functools.lru_cache(maxsize=64)  # noqa: B019  # shapes are few, and are kept anyway
    def compile_with_derivatives(self, indices: tuple[int, ...]) -> Callable[..., list[Floats]]:
        """Return a NumPy function for the value, followed by the derivatives by the parameters with these indices."""
        derivatives = _differentiate(self.template, [self.parameters[index] for index in indices])
        return self._compile([self.template, *derivatives])

    def substitute(self, operands: Sequence[sympy.Expr], parameters: Sequence[sympy.Expr] = ()) -> sympy.Expr:
        """Return the formula in standard SymPy functions, with expressions for its operands and parameters."""
        values = dict(zip(OPERANDS, operands, strict=False)) | dict(zip(PARAMETERS, parameters, strict=False))

        def rebuild(part: sympy.Expr) -> sympy.Expr:
            if not part.args:
                return values.get(part, part)
            arguments = [rebuild(argument) for argument in part.args]
            if part.is_Mul:
                return multiply_unexpanded(*arguments)
            if isinstance(part, Switch | SpecialCall):
                return part.to_standard_sympy(*arguments)
            return part.func(*arguments)

        return rebuild(self.template)

    def describe_parameter(self, index: int) -> str:
        """Return the word for a parameter in a table of results."""
        if f"**k{index}" in self.formula:
            return "exponent"
        if f"k{index}*" in self.formula:
            return "scale"
        return "offset"

    def build_start_grid(self, sorted_values: Floats) -> Floats:
        """Return starting values for the parameters, one row for each start, given the operand's sorted values."""
        if len(self.parameters) > 1:
            return self._build_scale_and_offset_grid(sorted_values)
        extreme = max(sorted_values[-1], sorted_values[0], key=abs)
        lower_quartile = np.sort(np.abs(sorted_values))[len(sorted_values) // 4]
        is_informative = _GRID_ARGUMENTS * lower_quartile < ALGEBRA_SETTINGS.saturated_argument * abs(extreme)
        return np.asarray(np.outer(self.signs, _GRID_ARGUMENTS[is_informative]).reshape(-1, 1) / extreme)

    def _build_scale_and_offset_grid(self, sorted_values: Floats) -> Floats:
        """Return rows (k0, k1) for which ``k0*u0 + k1`` crosses 0 inside the data, at several points and slopes."""
        width = sorted_values[-1] - sorted_values[0]
        scales = np.outer(self.signs, ALGEBRA_SETTINGS.grid_steepnesses).ravel() / width
        quantiles = ALGEBRA_SETTINGS.grid_midpoint_quantiles
        midpoints = [sorted_values[int(quantile * len(sorted_values))] for quantile in quantiles]
        return np.array([(scale, -scale * midpoint) for scale in scales for midpoint in midpoints])

    def suits_range(self, low: float, high: float) -> bool:
        """Return whether the shape, with no fitted scale, is defined and neither straight nor wild over a range."""
        is_wide_enough = high - low > ALGEBRA_SETTINGS.min_unscaled_range
        return is_wide_enough and max(-low, high) < ALGEBRA_SETTINGS.max_unscaled_argument

    def get_exponent(self, parameters: Sequence[float]) -> Fraction | float | None:
        """Return p if the shape is ``u0**p``, and otherwise None."""
        return None

    def canonicalize_parameters(
        self, parameters: Sequence[float], first_coefficient: float
    ) -> tuple[list[float], int, int]:
        """Bring the parameters into canonical form, in which a symmetric shape has a positive first parameter.

        Parameters
        ----------
        parameters
            The present values.
        first_coefficient
            The first coefficient of the equation that changes sign with the shape's value, or 0 if there is none.

        Returns
        -------
        The new values, their derivative (±1) by the old values, and the factor (±1) by which the shape's value changes.
        """
        if self.parity and parameters[0] < 0:
            return [-value for value in parameters], -1, self.parity
        return list(parameters), 1, 1

    def _compile(self, expr: Any) -> Callable[..., Any]:
        symbols = [*self.operands, *self.parameters]
        function: Callable[..., Any] = sympy.lambdify(symbols, expr, np, cse=len(symbols) > 3, docstring_limit=0)
        return function


def register(shape: ShapeT) -> ShapeT:
    """Enter a shape in the registry under its text, and return it."""
    SHAPE_REGISTRY[shape.formula] = shape
    return shape


_build_unregistered_shape = functools.lru_cache(maxsize=1024)(Shape)


def get_shape(formula: str) -> Shape:
    """Return the registered shape with this text or, if there is none, a plain `Shape`."""
    if formula in SHAPE_REGISTRY:
        return SHAPE_REGISTRY[formula]
    return _build_unregistered_shape(formula)


def build_shape(expr: sympy.Expr) -> Shape:
    """Return the shape that computes an expression in operand and parameter symbols, just as it is written.

    Raises
    ------
    InputError
        If the expression has an unsupported function, or its text cannot be read back.
    """
    for part in sympy.preorder_traversal(expr):
        is_arithmetic = part.is_Add or part.is_Mul or part.is_Pow
        is_leaf = part.is_Symbol or part.is_Number or part in (sympy.pi, sympy.E)
        if not (is_arithmetic or is_leaf or part.func in ALLOWED_FUNCTIONS):
            raise InputError(f"A formula cannot hold {part.func}. Its functions are {', '.join(FUNCTION_NAMES)}.")
    full_precision = {number: sympy.Float(float(number), 17) for number in expr.atoms(sympy.Float)}
    shape = get_shape(str(expr.xreplace(full_precision)))
    if not _is_valid_shape(shape, expr):
        raise InputError("A part of the formula is too long, too deeply nested, too extreme or undefined in places.")
    return shape


def _is_valid_shape(shape: Shape, expr: sympy.Expr) -> bool:
    """Return whether the shape made from an expression parses to the same symbols, and is defined on every branch."""
    try:
        if shape.template.free_symbols != expr.free_symbols:
            return False
        if not expr.has(Switch):
            return True
        # Only in standard SymPy functions does it show that 1/[x > 0] divides by 0, or that sqrt(-[x > 0]) is not real.
        return not shape.substitute(OPERANDS, PARAMETERS).has(sympy.zoo, sympy.nan, sympy.I)
    except (InputError, TypeError, ValueError, ZeroDivisionError):
        return False


def _differentiate(expr: sympy.Expr, symbols: Sequence[sympy.Symbol]) -> list[sympy.Expr]:
    """Return the derivative of an expression by each symbol.

    The chain rule is applied by hand at each long inner sum. The derivative by that sum is then worked out once, and
    is shared by the many parameters inside it.
    """
    long_sums = sorted((part for part in expr.atoms(sympy.Add) if len(part.args) > 3 and part != expr), key=str)
    sum_dummies = {part: sympy.Dummy(real=True) for part in long_sums}
    # SymPy can differentiate abs only if the symbols are declared real.
    symbol_dummies = {symbol: sympy.Dummy(real=True) for symbol in expr.free_symbols}
    dummies = sum_dummies | symbol_dummies
    originals = {dummy: part for part, dummy in dummies.items()}
    outer = expr.xreplace(dummies)

    by_sum = {part: outer.diff(dummy).xreplace(originals) for part, dummy in sum_dummies.items() if outer.has(dummy)}
    sum_derivatives = {part: _differentiate(part, symbols) for part in by_sum}
    derivatives = []
    for index, symbol in enumerate(symbols):
        derivative = sympy.S.Zero
        if symbol in symbol_dummies:
            derivative = outer.diff(symbol_dummies[symbol]).xreplace(originals)
        for part, outer_derivative in by_sum.items():
            derivative += outer_derivative * sum_derivatives[part][index]
        # A power of a negative number, as in (-1)^u, is real only at whole exponents, and has no slope along them.
        derivatives.append(sympy.nan if derivative.has(sympy.I) else derivative)
    return derivatives


@functools.lru_cache(maxsize=256)
def _choose_linear_parameters(shape: Shape, indices: tuple[int, ...]) -> tuple[int, ...]:
    outermost_first = sorted(indices, key=lambda index: _compute_depth(shape.template, shape.parameters[index]))
    chosen: list[int] = []
    for candidate in outermost_first:
        symbols = {shape.parameters[index] for index in (*chosen, candidate)}
        if _compute_degree(shape.template, symbols) <= 1:
            chosen.append(candidate)
    return tuple(sorted(chosen))


def _compute_degree(expr: sympy.Expr, symbols: set[sympy.Symbol]) -> float:
    """Return the total degree of an expression in some symbols, or infinity if one is inside a power or function."""
    degrees = [_compute_degree(argument, symbols) for argument in expr.args]
    if expr.is_Add:
        return max(degrees)
    if expr.is_Mul:
        return sum(degrees)
    if any(degrees):
        return math.inf
    return 1 if expr in symbols else 0


def _compute_depth(expr: sympy.Expr, symbol: sympy.Symbol) -> float:
    """Return the depth of the outermost occurrence of a symbol in an expression tree, or infinity if there is none."""
    if expr == symbol:
        return 0
    return 1 + min((_compute_depth(argument, symbol) for argument in expr.args), default=math.inf)


def multiply_unexpanded(*factors: sympy.Expr) -> sympy.Expr:
    """Multiply, but leave ``2.5*(x - 2010)`` as it stands, where SymPy would multiply it out."""
    first = factors[0]
    coefficient, rest = sympy.Mul(*factors[1:]).as_coeff_Mul()
    if first.is_Number and rest.is_Add and first * coefficient != 1:
        return sympy.Mul(first * coefficient, rest, evaluate=False)
    return sympy.Mul(*factors)
