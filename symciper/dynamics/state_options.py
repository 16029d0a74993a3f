"""The options of `discover_dynamics`: those of `discover` that suit differential equations, for each state."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from symciper.dynamics.time_series import Variables
from symciper.errors import InputError, suggest_name
from symciper.request.options import TERM_OPTIONS, Options

# The options that hold for the whole system.
SHARED_OPTIONS = ("names", "missing", "time_limit", "progress")
# The options that may differ from state to state.
PER_STATE_OPTIONS = (
    *TERM_OPTIONS,
    "max_size",
    "max_length",
    "max_degree",
    "hierarchy",
    "language",
    "intercept",
    "center",
    "score",
    "precision",
    "beam_width",
)
# The guard against outliers is off, because it would take a short transient for one.
_STATE_DEFAULTS = {"center": False, "noise": "absolute", "guard": False}


def read_shared_options(given: Mapping[str, Any]) -> Options:
    """Check the names of all options, and the values of those that hold for the whole system."""
    if "units" in given:
        raise InputError(
            "Differential equations take no units: their coefficients are rates and the like, which carry units "
            "of their own. Leave units out, and rule terms out with forbid or sub_of."
        )
    if given.get("missing") == "fill":
        raise InputError('A mean is no stand-in for a sample of a time series. Use missing="drop".')
    shared = {name: value for name, value in given.items() if name not in PER_STATE_OPTIONS}
    return Options.for_fit(shared, SHARED_OPTIONS + PER_STATE_OPTIONS)


def read_state_options(given: Mapping[str, Any], variables: Variables) -> list[Options]:
    """Return each state's options. An option whose value is a dict holds only for the states that the dict names."""
    by_state: dict[str, dict[str, Any]] = {state: dict(_STATE_DEFAULTS) for state in variables.states}
    for name, value in given.items():
        values = value if isinstance(value, Mapping) else dict.fromkeys(by_state, value)
        for state, state_value in values.items():
            if state not in by_state:
                raise InputError(f"{name} names {state!r}, which is no state. {suggest_name(state, by_state)}")
            by_state[state][name] = state_value

    checked = []
    for arguments in by_state.values():
        options = Options.from_keywords(arguments)
        if options.language in ("piecewise", "tree", "auto"):  # a smooth trajectory has no breakpoints
            raise InputError(
                f'Differential equations have no language="{options.language}". Use "polynomial" or "laws".'
            )
        checked.append(options)
    return checked


def default_to_polynomials(options: Options) -> Options:
    """Return a state's options for the searches that come first, in which no language means polynomials."""
    return replace(options, language=options.language or "polynomial")
