"""Reading the options of `discover_pde`, which say which fields get an equation and what it may hold."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from symciper.algebra.term_reader import read_terms
from symciper.algebra.terms import ONE, Term, get_sole_atom
from symciper.errors import InputError, suggest_name
from symciper.fields.library import Variables
from symciper.request.options import Options, list_column_names

MAX_REQUIRED_TERMS = 30


class TermRules(NamedTuple):
    """The terms that one equation must have, and those that it must not."""

    require: tuple[Term, ...]
    forbid: tuple[Term, ...]


def list_states(fields: Sequence[str], controls: Any) -> list[str]:
    """Return the fields that get an equation."""
    if controls is not None and not isinstance(controls, str | Sequence):
        raise InputError("controls must be a list of the fields' names. Pass their values among the fields.")
    control_names = list_column_names(controls)
    for name in control_names:
        if name not in fields:
            raise InputError(f"controls names {name!r}, which is no field. {suggest_name(name, fields)}")
    states = [name for name in fields if name not in control_names]
    if not states:
        raise InputError("Every field is among the controls. Leave out one that is to get an equation.")
    return states


def read_term_rules(variables: Variables, states: Sequence[str], **options: Any) -> dict[str, TermRules]:
    """Read ``require``, ``forbid`` and ``intercept``. Each holds for all states, unless it is a dict by state."""
    for option, value in options.items():
        for name in value if isinstance(value, Mapping) else ():
            if name not in states:
                raise InputError(f"{option} names {name!r}, which gets no equation. {suggest_name(name, states)}")

    rules = {}
    for state in states:
        own = {}
        for option, value in options.items():
            if not isinstance(value, Mapping):
                own[option] = value
            elif state in value:
                own[option] = value[state]
        rules[state] = _read_rules(variables, Options(**own))
    return rules


def _read_rules(variables: Variables, options: Options) -> TermRules:
    require = _read_terms(variables, "require", options.require)
    forbid = _read_terms(variables, "forbid", options.forbid)
    if len(require) > MAX_REQUIRED_TERMS:
        raise InputError(f"require has {len(require)} terms, and the limit is {MAX_REQUIRED_TERMS}. Ask for fewer.")
    rate_atoms = [variables.get_rate_atom(field) for field in variables.fields]
    for term in require:
        name = variables.notation.format_term(term)
        if term in forbid:
            raise InputError(f"require and forbid both name {name}. Drop it from one.")
        if variables.has_rate(term) and get_sole_atom(term) not in rate_atoms:
            raise InputError(f"require names {name}, but a derivative in time can only be a term by itself.")

    if options.has_intercept is True:
        require += (ONE,)
    elif options.has_intercept is False:
        forbid += (ONE,)
    return TermRules(require, forbid)


def _read_terms(variables: Variables, option: str, formula: Any) -> tuple[Term, ...]:
    if formula is None:
        return ()
    try:
        terms = read_terms(formula, variables.notation)
    except InputError as error:
        raise InputError(f"{option}: {error}") from None
    if formula and not terms:
        raise InputError(f"{option} names no term. For the constant, pass intercept={option == 'require'}.")
    return terms


def list_orders(order: Any, variables: Variables, rules: Mapping[str, TermRules]) -> tuple[int, ...]:
    """Return the orders in time to try."""
    if order is not None and (isinstance(order, bool) or order not in (1, 2)):
        raise InputError(f"order must be 1 or 2, or left out, not {order!r}.")
    needs_second = any(variables.has_rate(term) for own in rules.values() for term in own.require)
    if needs_second and order == 1:
        raise InputError("require names a derivative in time, which only an equation of order 2 can have. Drop one.")
    if order is not None:
        return (int(order),)
    return (2,) if needs_second else (1, 2)
