"""The options, which are defined once for the functions, the estimator and the command line.

Each field of `Options` is a public option. Its metadata holds the kind of value that it takes, the group that it is
listed in, and its help text. The checks here and the command line's flags are both derived from that metadata.
"""

import dataclasses
import functools
import math
import numbers
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from symciper.algebra.language import Language
from symciper.algebra.links import IDENTITY
from symciper.algebra.refinement import OPERATORS
from symciper.errors import InputError, find_closest_name, format_items, suggest_name
from symciper.noise.likelihood import NOISES, Noise
from symciper.noise.normal import ABSOLUTE, ERROR_BARS
from symciper.noise.relative import RELATIVE
from symciper.scores import SCORES
from symciper.scores.nml import NML

# The options whose values are formulas that name terms.
TERM_OPTIONS = ("initial", "sub_of", "super_of", "require", "forbid")
REQUIREMENT_OPTIONS = ("max_error", "max_relative_error", "increasing", "decreasing", "bounds", "coefficients")

_BREAK_LANGUAGES = ("piecewise", "tree")
# A noise with known error bars is not asked for by name, but through the option ``sigma``.
_NOISE_NAMES = tuple(name for name, noise in NOISES.items() if not noise.has_known_size)


class OptionKind(NamedTuple):
    """The kind of value that an option takes.

    Attributes
    ----------
    name
        Tells the command line how to parse the value from text.
    wanted
        Describes a valid value, for error messages.
    accepts
        Tests a value.
    choices
        The valid strings, if there is a fixed list of them.
    """

    name: str
    wanted: str
    accepts: Callable[[Any], bool]
    choices: tuple[str, ...] = ()


def _is_number(value: Any) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool)


def _is_flag(value: Any) -> bool:
    return isinstance(value, bool | np.bool_)


def _is_language(value: Any) -> bool:
    return isinstance(value, Language)


def _is_score(value: Any) -> bool:
    return callable(value) and not isinstance(value, type)


def _is_range(value: Any) -> bool:
    """Whether a value is a pair (low, high) with a finite number between its ends. None leaves an end open."""
    if not isinstance(value, tuple | list | np.ndarray) or len(value) != 2:
        return False
    low = -math.inf if value[0] is None else value[0]
    high = math.inf if value[1] is None else value[1]
    if not (_is_number(low) and _is_number(high)):
        return False
    return bool(low <= high and low < math.inf and high > -math.inf)


def _is_dict_of_ranges(value: Any) -> bool:
    """Whether a value is a mapping whose entries are ranges or single numbers."""
    if not isinstance(value, Mapping):
        return False
    return all(_is_range((entry, entry) if _is_number(entry) else entry) for entry in value.values())


def _whole_number(minimum: int) -> OptionKind:
    def accepts(value: Any) -> bool:
        return _is_number(value) and isinstance(value, numbers.Integral) and int(value) >= minimum

    return OptionKind("whole", f"a whole number, {minimum} or more", accepts)


def _choice(names: Collection[str], accepts_object: Callable[[Any], bool] = lambda _: False) -> OptionKind:
    """Return the kind that takes one of some names. ``accepts_object`` tests any value that is not a string."""

    def accepts(value: Any) -> bool:
        return value in names if isinstance(value, str) else accepts_object(value)

    return OptionKind("choice", f"one of {format_items(names)}", accepts, choices=tuple(names))


POSITIVE = OptionKind("number", "a number above 0", lambda value: _is_number(value) and 0 < value < math.inf)
FLAG = OptionKind("flag", "True or False", _is_flag)
AUTO = OptionKind("auto", '"auto", True or False', lambda value: _is_flag(value) or str(value) == "auto")
NAMES = OptionKind("names", "a list of column names", lambda value: isinstance(value, Collection))
UNITS = OptionKind("units", "a dict from column names to units", lambda value: isinstance(value, Mapping))
RANGE = OptionKind("range", "a pair (low, high), in which None leaves an end open", _is_range)
RANGES = OptionKind("ranges", "a dict from terms to numbers, or to pairs (low, high)", _is_dict_of_ranges)
COLUMN_NAME = OptionKind("column", "a column's name", lambda value: isinstance(value, str))
TEXT = OptionKind("text", 'text, such as "exp(-E/T)*?(c)"', lambda value: isinstance(value, str))
PARAMETERS = OptionKind("parameters", "a list of names, or a dict by name", lambda value: isinstance(value, Collection))
# These two can only be checked against the table, which happens later.
COLUMN = OptionKind("column", "an array or a column's name", lambda value: True)
FORMULA = OptionKind("formula", "a formula", lambda value: True)


def _option(default: Any, kind: OptionKind, group: str, help_text: str) -> Any:
    """Declare a field of `Options`."""
    return dataclasses.field(default=default, metadata={"kind": kind, "about": group, "help": help_text})


def list_column_names(value: Any) -> list[str]:
    """Return the names in an option of the kind `NAMES`, which may be None, one name, or a collection of them."""
    if value is None:
        return []
    if isinstance(value, str):
        return [value]
    return [str(name) for name in value]


@dataclass(frozen=True, eq=False)
class Options:
    """The user's options, which are checked on construction. `symciper.discover` describes each of them."""

    names: Any = _option(None, NAMES, "data", "names for the columns")
    inputs: Any = _option(None, NAMES, "data", "use only these columns as inputs")
    sample_weight: Any = _option(None, COLUMN, "data", "how many times each row counts")
    sigma: Any = _option(None, COLUMN, "data", "each row's error bar, in the target's units")
    categorical: Any = _option(None, NAMES, "data", "columns of numbers that stand for categories")
    missing: str = _option("raise", _choice(("raise", "drop", "fill")), "data", "what to do where a cell is missing")
    by: str | None = _option(None, COLUMN_NAME, "data", "the column of groups that share a form, such as runs")
    lags: int | None = _option(None, _whole_number(1), "data", "how many earlier rows an equation may use")

    max_size: int | None = _option(None, _whole_number(0), "constraints", "the most terms")
    max_length: int | None = _option(None, _whole_number(0), "constraints", "the largest sum of the terms' degrees")
    max_degree: int | None = _option(None, _whole_number(0), "constraints", "the highest degree of a term")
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
        None,
        _choice(("polynomial", "laws", "piecewise", "tree", "auto"), accepts_object=_is_language),
        "language",
        "what an equation may be made of (by default, polynomials and familiar laws, and more if those fail)",
    )
    form: str | None = _option(None, TEXT, "language", "a formula in which each ?(columns) is searched for")
    parameters: Any = _option(None, PARAMETERS, "language", "the names of the unknown numbers of the form")
    intercept: Any = _option("auto", AUTO, "language", "whether the equation has a constant")
    center: Any = _option("auto", AUTO, "language", "whether variables are measured from round centres")
    units: Any = _option(None, UNITS, "language", "a column's unit; give one for every column and the target")
    coefficient_units: bool = _option(False, FLAG, "language", "with units, whether fitted numbers may carry some")

    score: Any = _option(
        "nml",
        _choice(SCORES, accepts_object=_is_score),
        "score",
        "how equations are judged",
    )
    precision: float | None = _option(None, POSITIVE, "score", "the RMSE that is good enough")
    noise: str | None = _option(
        None,
        _choice(("auto", *_NOISE_NAMES)),
        "score",
        "the kind of error",
    )
    guard: Any = _option("auto", AUTO, "score", "pass over a high degree that leans on a few outlying rows")

    initial: Any = _option(None, FORMULA, "search", "the terms to start from")
    beam_width: int = _option(16, _whole_number(1), "search", "how many structures are kept at each step")
    refinement: str = _option("extended", _choice(OPERATORS), "search", "the refinement operator")
    improvement: float | None = _option(None, POSITIVE, "search", "the paper's improvement coefficient")
    screen: bool = _option(True, FLAG, "search", "rank refinements by cross products before fitting them")
    prune: bool = _option(True, FLAG, "search", "use the score's lower bound, if it has one")
    time_limit: float | None = _option(None, POSITIVE, "search", "seconds after which to return the best so far")
    progress: bool | None = _option(None, FLAG, "search", "show progress (by default, only on a terminal)")

    def __post_init__(self) -> None:
        self._check_each_value()
        self._check_noise_conflicts()
        self._check_language_conflicts()
        self._check_form_conflicts()

    @classmethod
    def from_keywords(cls, given: Mapping[str, Any], allowed: Collection[str] | None = None) -> "Options":
        """Build the options from a call's keyword arguments, of which only some may be ``allowed``."""
        known = [field.name for field in dataclasses.fields(cls) if allowed is None or field.name in allowed]
        for name in given:
            if name not in known:
                raise InputError(f"There is no option {name!r} here. {suggest_name(name, known)}")
        return cls(**given)

    @classmethod
    def for_fit(cls, given: Mapping[str, Any], allowed: Collection[str]) -> "Options":
        """Build the options of a fit that makes no search, and so has no language or noise to choose."""
        options = cls.from_keywords(given, allowed)
        return dataclasses.replace(options, language=options.language or "polynomial")

    @functools.cached_property
    def tries_familiar_laws(self) -> bool:
        """Whether the language has the familiar laws, and no option is set that is about the terms of polynomials."""
        if self.language not in (None, "laws", "auto", Language()):
            return False
        limits = (self.max_size, self.max_length, self.max_degree, self.precision, self.improvement, self.units)
        if any(limit is not None for limit in limits) or self.names_terms or self.hierarchy or self.has_requirements:
            return False
        is_centred = _is_flag(self.center) and self.center
        has_link = self.noise in NOISES and NOISES[self.noise].link != IDENTITY
        return type(self.score_function) is NML and self.refinement == "extended" and not (is_centred or has_link)

    @property
    def is_adaptive(self) -> bool:
        """Whether the table decides which languages are searched. That is the default."""
        return self.language is None and self.tries_familiar_laws

    @functools.cached_property
    def laws(self) -> Language | None:
        """The language of laws to search, or None if laws are not searched."""
        language = Language() if self.language in ("laws", "auto") else self.language
        if not isinstance(language, Language):
            return None
        if self.coefficients:
            # Inside a root or a ratio, a coefficient would not be the one that the user means.
            return dataclasses.replace(language, links=(), ratios=False)
        return language

    @property
    def break_languages(self) -> tuple[str, ...]:
        """The languages with breakpoints to search. "auto" leaves out a language that other options rule out."""
        requested = [language for language in _BREAK_LANGUAGES if self.language in (language, "auto")]
        return tuple(language for language in requested if self._find_conflict(language) is None)

    @property
    def has_requirements(self) -> bool:
        return any(getattr(self, name) is not None for name in REQUIREMENT_OPTIONS)

    @property
    def has_tolerance(self) -> bool:
        return self.max_error is not None or self.max_relative_error is not None

    @property
    def noises(self) -> tuple[Noise, ...]:
        """The noise models to choose among, with the default first."""
        if self.sigma is not None:
            return (ERROR_BARS,)
        name = self.noise
        if name is None:
            name = "auto" if self.laws or self.is_adaptive else ABSOLUTE.name
        if name == "auto":
            return (ABSOLUTE, RELATIVE)
        return (NOISES[name],)

    @property
    def chooses_noise(self) -> bool:
        """Whether the user has left the noise model to be chosen from the table."""
        return self.noise in (None, "auto")

    @property
    def uses_guard(self) -> bool:
        """The option ``guard`` as a boolean. "auto" trusts a user who sets a degree, and laws, which have few terms."""
        if not isinstance(self.guard, str):
            return bool(self.guard)
        return self.max_degree is None and (not self.laws or self.language == "auto")

    @property
    def has_unitless_coefficients(self) -> bool:
        """Whether there are units, and every term must have the target's dimension by itself."""
        return self.units is not None and not self.coefficient_units

    @property
    def names_terms(self) -> bool:
        """Whether any option names particular terms."""
        return bool(self.coefficients) or any(getattr(self, name) is not None for name in TERM_OPTIONS)

    @property
    def leaves_terms_open(self) -> bool:
        """Whether no option restricts what a term looks like, so that polynomials may have a logarithm."""
        return not (self.names_terms or self.hierarchy or self.units) and self.max_degree is None

    @property
    def score_function(self) -> Any:
        """The option ``score`` as a callable."""
        return SCORES[self.score] if isinstance(self.score, str) else self.score

    @property
    def score_name(self) -> str:
        """The name of the score, as a result reports it."""
        if isinstance(self.score, str):
            return self.score
        criterion = getattr(self.score, "criterion", None)
        if criterion:
            return str(criterion)
        return str(getattr(self.score, "__name__", type(self.score).__name__))

    @property
    def has_intercept(self) -> bool | None:
        """The option ``intercept``, with None for "auto"."""
        return None if isinstance(self.intercept, str) else bool(self.intercept)

    def _check_each_value(self) -> None:
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            kind = field.metadata["kind"]
            is_unset = value is None and field.default is None
            if not is_unset and not kind.accepts(value):
                hint = f" {suggest_name(value, kind.choices)}" if find_closest_name(value, kind.choices) else ""
                raise InputError(f"{field.name} must be {kind.wanted}, not {value!r}.{hint}")

    def _check_noise_conflicts(self) -> None:
        if self.noise not in (None, "auto", ABSOLUTE.name) and self.sigma is not None:
            raise InputError(
                f'sigma gives each row\'s error, so noise cannot also be "{self.noise}". Drop one of them.'
            )
        noise = self.noises[0]
        if noise.has_parameters and noise.is_nonlinear and hasattr(self.score_function, "residual_code"):
            raise InputError(
                f'This score has its own code for errors, and so has noise="{self.noise}". Drop one of them.'
            )
        if self.has_tolerance and self.noise not in (None, "auto", ABSOLUTE.name, RELATIVE.name):
            raise InputError(f'A tolerance holds for every row, and so cannot go with noise="{self.noise}". Drop one.')

    def _check_language_conflicts(self) -> None:
        if self.coefficient_units and self.units is None:
            raise InputError("coefficient_units=True means nothing without the columns' `units`. Pass those too.")
        if self.language in _BREAK_LANGUAGES:
            conflict = self._find_conflict(self.language)
            if conflict is not None:
                raise InputError(f'language="{self.language}" cannot be searched with {conflict}. Drop one of them.')
        is_centred = _is_flag(self.center) and self.center
        if is_centred and self.laws:
            raise InputError("center=True is for polynomials: a law is in its variables as they are. Drop it.")
        if is_centred and self.has_unitless_coefficients:
            raise InputError("center=True needs centres that have units. Pass coefficient_units=True, or drop it.")

    def _check_form_conflicts(self) -> None:
        if self.parameters is not None and self.form is None:
            raise InputError("`parameters` names the numbers of a `form`. Pass that too, or drop them.")
        if self.form is not None and self.lags is not None:
            raise InputError(
                "`form` cannot go with `lags`. Add the earlier values as columns, and name them in the form."
            )
        if self.form is None and (self.by is None or self.lags is not None):  # with lags, `by` only tells runs apart
            return
        option = "`by`" if self.form is None else "`form`"
        refused = [*REQUIREMENT_OPTIONS] if self.form is None else [*REQUIREMENT_OPTIONS, "units"]
        for name in refused:
            if getattr(self, name) is not None:
                raise InputError(f"{option} cannot go with `{name}`. Drop one of them.")
        if hasattr(self.score_function, "residual_code"):
            raise InputError(f"{option} cannot go with a score that has its own code for errors. Drop one of them.")

    def _find_conflict(self, language: str) -> str | None:
        """Return the first option that is set and that a language with breakpoints cannot honour, if any."""
        is_set = {
            "units": bool(self.units),
            'refinement="paper"': self.refinement == "paper",
            "center=True": _is_flag(self.center) and bool(self.center),
        }
        if language == "tree":
            is_set |= {name: getattr(self, name) is not None for name in TERM_OPTIONS}
            is_set["coefficients"] = bool(self.coefficients)
            is_set["hierarchy"] = self.hierarchy
            is_set["intercept=False"] = self.has_intercept is False
        return next((option for option in is_set if is_set[option]), None)
