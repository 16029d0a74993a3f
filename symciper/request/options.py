"""The options, defined once for the functions, the estimator and the command line."""

import dataclasses
import functools
import math
import numbers
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from symciper.algebra.language import Language
from symciper.algebra.refinement import OPERATORS
from symciper.errors import InputError, listing, nearest, suggestion
from symciper.noise.likelihood import NOISES, Noise
from symciper.noise.normal import ABSOLUTE, ERROR_BARS
from symciper.noise.relative import RELATIVE
from symciper.scores import SCORES

NAMING = ("initial", "sub_of", "super_of", "require", "forbid")
REQUIREMENTS = ("max_error", "max_relative_error", "increasing", "decreasing", "bounds", "coefficients")


class Kind(NamedTuple):
    """What an option takes: in words, as a test, and the name of the way to read it from text."""

    name: str
    wanted: str
    accepts: Callable[[Any], bool]
    choices: tuple[str, ...] = ()


def _is_number(value: Any) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool)


def _is_flag(value: Any) -> bool:
    return isinstance(value, bool | np.bool_)


def _is_range(value: Any) -> bool:
    if not isinstance(value, tuple | list | np.ndarray) or len(value) != 2:
        return False
    low, high = (sign * math.inf if end is None else end for sign, end in zip((-1, 1), value, strict=True))
    return _is_number(low) and _is_number(high) and bool(low <= high and low < math.inf and high > -math.inf)


def _are_ranges(value: Any) -> bool:
    return isinstance(value, Mapping) and all(_is_range((v, v) if _is_number(v) else v) for v in value.values())


def _whole(least: int) -> Kind:
    return Kind(
        "whole",
        f"a whole number, {least} or more",
        lambda v: _is_number(v) and isinstance(v, numbers.Integral) and int(v) >= least,
    )


def _choice(names: Collection[str], other: Callable[[Any], bool] = lambda _: False) -> Kind:
    return Kind(
        "choice",
        f"one of {listing(names)}",
        lambda v: v in names if isinstance(v, str) else other(v),
        tuple(names),
    )


POSITIVE = Kind("number", "a number above 0", lambda value: _is_number(value) and 0 < value < math.inf)
FLAG = Kind("flag", "True or False", _is_flag)
AUTO = Kind("auto", '"auto", True or False', lambda value: _is_flag(value) or str(value) == "auto")
NAMES = Kind("names", "a list of column names", lambda value: isinstance(value, Collection))
COLUMN = Kind("column", "an array or a column's name", lambda value: True)
UNITS = Kind("units", "a dict from column names to units", lambda value: isinstance(value, Mapping))
RANGE = Kind("range", "a pair (low, high), in which None leaves an end open", _is_range)
RANGES = Kind("ranges", "a dict from terms to numbers, or to pairs (low, high)", _are_ranges)
FORMULA = Kind("formula", "a formula", lambda value: True)


def _option(default: Any, kind: Kind, about: str, help: str) -> Any:
    return dataclasses.field(default=default, metadata={"kind": kind, "about": about, "help": help})


@dataclass(frozen=True, eq=False)
class Options:
    """Checked options. `symciper.discover` describes each."""

    names: Any = _option(None, NAMES, "data", "names for the columns")
    sample_weight: Any = _option(None, COLUMN, "data", "how many times each row counts")
    sigma: Any = _option(None, COLUMN, "data", "each row's error bar, in the target's units")
    categorical: Any = _option(None, NAMES, "data", "columns of numbers that stand for categories")
    missing: str = _option("raise", _choice(("raise", "drop", "fill")), "data", "what to do where a cell is missing")

    max_size: int | None = _option(None, _whole(0), "constraints", "the most terms")
    max_length: int | None = _option(None, _whole(0), "constraints", "the largest sum of the terms' degrees")
    max_degree: int | None = _option(None, _whole(0), "constraints", "the highest degree of a term")
    sub_of: Any = _option(None, FORMULA, "constraints", "every term must divide one of these")
    super_of: Any = _option(None, FORMULA, "constraints", "each of these must divide some term")
    require: Any = _option(None, FORMULA, "constraints", "terms that must be there")
    forbid: Any = _option(None, FORMULA, "constraints", "terms that must not be there")
    hierarchy: bool = _option(False, FLAG, "constraints", "a term comes only with all its divisors")

    max_error: float | None = _option(None, POSITIVE, "requirements", "the largest error that a row may have")
    max_relative_error: float | None = _option(None, POSITIVE, "requirements", "the same, as a share of its value")
    increasing: Any = _option(None, NAMES, "requirements", "columns that the equation never falls with")
    decreasing: Any = _option(None, NAMES, "requirements", "columns that it never rises with")
    bounds: Any = _option(None, RANGE, "requirements", "the least and the most that it may give")
    coefficients: Any = _option(None, RANGES, "requirements", "the value or the range of a term's coefficient")

    language: Any = _option(
        "polynomial",
        _choice(("polynomial", "laws", "piecewise", "tree", "auto"), lambda value: isinstance(value, Language)),
        "language",
        "what an equation may be made of",
    )
    intercept: Any = _option("auto", AUTO, "language", "whether the equation has a constant")
    center: Any = _option("auto", AUTO, "language", "whether variables are measured from round centres")
    units: Any = _option(None, UNITS, "language", "a column's unit; give one for every column and the target")
    coefficient_units: bool = _option(False, FLAG, "language", "with units, whether fitted numbers may carry some")

    score: Any = _option(
        "nml",
        _choice(SCORES, lambda value: callable(value) and not isinstance(value, type)),
        "score",
        "how equations are judged",
    )
    precision: float | None = _option(None, POSITIVE, "score", "the RMSE that is good enough")
    noise: str | None = _option(
        None,
        _choice(("auto", *(name for name in NOISES if not NOISES[name].known))),
        "score",
        "the kind of error",
    )
    guard: Any = _option("auto", AUTO, "score", "pass over a high degree that leans on a few outlying rows")

    initial: Any = _option(None, FORMULA, "search", "the terms to start from")
    beam_width: int = _option(16, _whole(1), "search", "how many structures are kept at each step")
    refinement: str = _option("extended", _choice(OPERATORS), "search", "the refinement operator")
    improvement: float | None = _option(None, POSITIVE, "search", "the paper's improvement coefficient")
    screen: bool = _option(True, FLAG, "search", "rank refinements by cross products before fitting them")
    prune: bool = _option(True, FLAG, "search", "use the score's lower bound, if it has one")
    time_limit: float | None = _option(None, POSITIVE, "search", "seconds after which to return the best so far")
    progress: bool | None = _option(None, FLAG, "search", "show progress (by default, only on a terminal)")

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value, kind = getattr(self, field.name), field.metadata["kind"]
            if not (value is None and field.default is None) and not kind.accepts(value):
                hint = f" {suggestion(value, kind.choices)}" if nearest(value, kind.choices) else ""
                raise InputError(f"{field.name} must be {kind.wanted}, not {value!r}.{hint}")
        if self.noise not in (None, "auto", ABSOLUTE.name) and self.sigma is not None:
            raise InputError(
                f'sigma gives each row\'s error, so noise cannot also be "{self.noise}". Drop one of them.'
            )
        if (
            self.noises[0].has_parameters
            and self.noises[0].is_nonlinear
            and hasattr(self.score_function, "residual_code")
        ):
            raise InputError(
                f'This score has its own code for errors, and so has noise="{self.noise}". Drop one of them.'
            )
        if self.has_tolerance and self.noise not in (None, "auto", ABSOLUTE.name, RELATIVE.name):
            raise InputError(f'A tolerance holds for every row, and so cannot go with noise="{self.noise}". Drop one.')
        if self.coefficient_units and self.units is None:
            raise InputError("coefficient_units=True means nothing without the columns' `units`. Pass those too.")
        if self.language in ("piecewise", "tree") and (option := self._against(self.language)):
            raise InputError(f'language="{self.language}" cannot be searched with {option}. Drop one of them.')
        centred = _is_flag(self.center) and self.center
        if centred and self.laws:
            raise InputError("center=True is for polynomials: a law is in its variables as they are. Drop it.")
        if centred and self.pure_numbers:
            raise InputError("center=True needs centres that have units. Pass coefficient_units=True, or drop it.")

    @classmethod
    def of(cls, given: Mapping[str, Any], allowed: Collection[str] | None = None) -> "Options":
        """Check keyword arguments, of which only some may be ``allowed``."""
        known = [field.name for field in dataclasses.fields(cls) if allowed is None or field.name in allowed]
        for name in given:
            if name not in known:
                raise InputError(f"There is no option {name!r} here. {suggestion(name, known)}")
        return cls(**given)

    @functools.cached_property
    def laws(self) -> Language | None:
        """The language of laws, or None for polynomials."""
        laws = Language() if self.language in ("laws", "auto") else self.language
        if not isinstance(laws, Language):
            return None
        # Inside a root or a ratio, a coefficient would not be the one that the user means.
        return dataclasses.replace(laws, links=(), ratios=False) if self.coefficients else laws

    @property
    def has_requirements(self) -> bool:
        return any(getattr(self, name) is not None for name in REQUIREMENTS)

    @property
    def has_tolerance(self) -> bool:
        return self.max_error is not None or self.max_relative_error is not None

    @property
    def pieces(self) -> tuple[str, ...]:
        """The languages with breaks that are searched. "auto" leaves out one that the other options rule out."""
        wanted = ("piecewise", "tree")
        return tuple(name for name in wanted if self.language in (name, "auto") and not self._against(name))

    def _against(self, language: str) -> str | None:
        """Return an option that a language with breaks cannot keep to."""
        given = {
            "units": self.units,
            'refinement="paper"': self.refinement == "paper",
            "center=True": self.center is True,
        }
        if language == "tree":
            given |= {name: getattr(self, name) is not None for name in NAMING}
            given |= {
                "coefficients": self.coefficients,
                "hierarchy": self.hierarchy,
                "intercept=False": self.has_intercept is False,
            }
        return next((name for name, value in given.items() if value), None)

    @property
    def noises(self) -> tuple[Noise, ...]:
        """The kinds of error to choose among, the default first."""
        if self.sigma is not None:
            return (ERROR_BARS,)
        name = self.noise or ("auto" if self.laws else ABSOLUTE.name)
        return (ABSOLUTE, RELATIVE) if name == "auto" else (NOISES[name],)

    @property
    def chooses_noise(self) -> bool:
        """Whether the kind of error is left to the table."""
        return self.noise in (None, "auto")

    @property
    def guarded(self) -> bool:
        """``guard``, where "auto" trusts whoever sets a degree, and a law, which has few terms."""
        if not isinstance(self.guard, str):
            return bool(self.guard)
        return self.max_degree is None and (not self.laws or self.language == "auto")

    @property
    def pure_numbers(self) -> bool:
        """Whether every term must have the target's dimension by itself."""
        return self.units is not None and not self.coefficient_units

    @property
    def names_terms(self) -> bool:
        return bool(self.coefficients) or any(getattr(self, name) is not None for name in NAMING)

    @property
    def unbound(self) -> bool:
        """Whether the user has left the terms' form open, so that polynomials may have a logarithm."""
        return not (self.names_terms or self.hierarchy or self.units) and self.max_degree is None

    @property
    def score_function(self) -> Any:
        return SCORES[self.score] if isinstance(self.score, str) else self.score

    @property
    def score_name(self) -> str:
        name = getattr(self.score, "criterion", None) or getattr(self.score, "__name__", type(self.score).__name__)
        return self.score if isinstance(self.score, str) else str(name)

    @property
    def has_intercept(self) -> bool | None:
        """``intercept``, with None for "auto"."""
        return None if isinstance(self.intercept, str) else bool(self.intercept)
