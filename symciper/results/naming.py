"""The name of a model that is a familiar law, and that law's own parameters."""

import re
from typing import NamedTuple

import numpy as np
import sympy

from symciper.algebra.links import IDENTITY
from symciper.algebra.parser import quote_name
from symciper.algebra.recognition import Match, find_match, match_formula
from symciper.algebra.shapes.shape import build_shape
from symciper.algebra.terms import compound
from symciper.results.estimates import Estimate, estimate_function
from symciper.results.fitted_model import FittedModel, WeightedSum

BASELINE = "baseline"


class NamedLaw(NamedTuple):
    """A model as a law of the catalog.

    Attributes
    ----------
    name
        The law's name, with a word on any cofactor or baseline.
    formula
        The law in the table's columns and the names of its parameters.
    parameters
        Each parameter as a linear function of the equation's parameters, which `list_symbols` names.
    """

    name: str
    formula: str
    parameters: dict[str, sympy.Expr]


def name_law(model: FittedModel) -> NamedLaw | None:
    """Return the familiar law that a model is, if any. Terms that the user listed keep their own labels."""
    equation = model.equation
    if equation.per_group:
        return None
    if model.statistics.named_parameters or not (model.statistics.candidate_count or equation.fitted_atoms):
        return None
    match = find_match(equation.terms, equation.intercept is not None) if equation.link == IDENTITY else None
    if match is None or match.other_terms:
        return None

    law = match.split.law
    names = [equation.notation.columns[column].name for column in match.columns]
    if set(names).isdisjoint([*law.parameters, BASELINE]):
        all_names = [column.name for column in equation.notation.columns]
        quoted = {letter: quote_name(name, all_names) for letter, name in zip(law.inputs, names, strict=True)}
        formula = re.sub(r"[A-Za-z]\w*", lambda word: quoted.get(word[0], word[0]), law.formula)
        legend = ""
    else:  # A column has the name of a parameter, so the law keeps its own letters.
        formula = law.formula
        legend = "".join(f", where {letter} is {name!r}" for letter, name in zip(law.inputs, names, strict=True))
    name = law.name
    parameters = _express_parameters(model, match)
    if match.cofactor:
        cofactor = equation.notation.format_term(match.cofactor)
        name += f", times {cofactor}"
        formula = f"{cofactor}*({formula})"
    if equation.intercept is not None and not match.split.has_intercept:
        name += ", on a baseline"
        formula += f" + {BASELINE}"
        parameters[BASELINE] = list_symbols(model)[0]
    return NamedLaw(name, formula + legend, parameters)


def name_formula(model: FittedModel) -> str | None:
    """Return the name of the familiar law that a user's own formula is, if any."""
    if not model.statistics.named_parameters:
        return None
    atom, _ = model.equation.terms[0][0]
    if match := match_formula(atom):
        return match.split.law.name
    # A baseline is a last parameter that is only added.
    last = atom.shape.parameters[-1]
    rest = atom.shape.template - last
    if rest.has(last) or not atom.operands:
        return None
    match = match_formula(compound(build_shape(rest), *atom.operands, parameters=atom.parameters[:-1]))
    return None if match is None else f"{match.split.law.name}, on a baseline"


def estimate_parameters(model: FittedModel, law: NamedLaw, level: float) -> dict[str, Estimate]:
    """Return each parameter of a model's law with its confidence interval."""
    names = [symbol.name for symbol in list_symbols(model)]
    return {name: estimate_function(model, names, expr, level) for name, expr in law.parameters.items()}


def list_weighted_sums(model: FittedModel, law: NamedLaw) -> list[WeightedSum]:
    """Return each parameter of a model's law as the indices and the weights of some of the equation's parameters."""
    indices = {symbol: index for index, symbol in enumerate(list_symbols(model))}
    return [
        tuple(sorted((indices[symbol], float(weight)) for symbol, weight in expr.as_coefficients_dict().items()))
        for expr in law.parameters.values()
    ]


def list_symbols(model: FittedModel) -> list[sympy.Symbol]:
    """Return a symbol for each parameter of a model's equation, in their order."""
    return [sympy.Symbol(f"parameter {index}") for index in range(len(model.equation.parameters))]


def _express_parameters(model: FittedModel, match: Match) -> dict[str, sympy.Expr]:
    equation = model.equation
    symbols = list_symbols(model)
    coefficients = [symbols[equation.coefficient_slice.start + equation.terms.index(term)] for term in match.terms]
    if match.split.has_intercept:
        coefficients.insert(0, symbols[0])
    weights = np.rint(match.split.from_coefficients).astype(int).tolist()  # they are sums and differences
    expressions = {
        name: sympy.Add(*(weight * symbol for weight, symbol in zip(row, coefficients, strict=True)))
        for name, row in zip(match.split.linear_parameters, weights, strict=True)
    }
    for name, (atom, index, sign) in match.atoms.items():
        expressions[name] = sign * symbols[equation.fitted_atoms[atom].start + index]
    return {name: expressions[name] for name in match.split.law.parameters}
