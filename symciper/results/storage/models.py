"""Writing and reading a whole model as versioned JSON.

A file is only ever read as data, and all of it is checked when it is loaded. Before a file is written, the same
checks are run on its data, so that no model is saved that could not be loaded.
"""

import os
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

import numpy as np
import sympy

from symciper.algebra.equation import Equation
from symciper.algebra.links import IDENTITY, LOG_RATE, LOGIT
from symciper.algebra.notation import Notation
from symciper.algebra.terms import list_atoms
from symciper.atomic import write_atomically
from symciper.errors import InputError, format_items
from symciper.fitting.linearization import evaluate
from symciper.results.fitted_model import FittedModel
from symciper.results.storage.columns import (
    decode_columns,
    decode_levels,
    decode_number_format,
    encode_column,
    encode_number_format,
)
from symciper.results.storage.document import JsonNode, convert_to_json_types, format_json, parse_json
from symciper.results.storage.features import FEATURES, list_features
from symciper.results.storage.inference import decode_likelihood, decode_profiles, encode_profiles
from symciper.results.storage.lags import decode_lags, encode_lags
from symciper.results.storage.migration import INVERSE_LINKS, LAST_FORMAT_WITH_DENOMINATORS, migrate_law
from symciper.results.storage.statistics import (
    decode_named_parameters,
    decode_statistics,
    encode_named_parameters,
    encode_statistics,
)
from symciper.results.storage.terms import TermDecoder, decode_parameter, encode_parameter, encode_summands

Decoded = TypeVar("Decoded")

FORMAT = 3
MAX_BYTES = 128 << 20
LINKS = {link.name: link for link in (IDENTITY, LOG_RATE, LOGIT)}


class NewerFormatError(InputError):
    """A file is sound, but a later version of symciper wrote it."""


class SavedEquation(NamedTuple):
    """An equation as it was read. In formats 1 and 2 it may still have to be migrated.

    Attributes
    ----------
    equation
        One sum, with the terms of the numerator and then those of the denominator, if there is one.
    link_name
        The link that the file names.
    numerator_size
        How many of the terms belong to the numerator.
    """

    equation: Equation
    link_name: str
    numerator_size: int


def write_file(data: dict[str, Any], path: str | os.PathLike[str], decode: Callable[[Any, int], object]) -> None:
    """Write the number of the format and then some fields, provided that ``decode`` accepts those fields."""
    try:
        decode(data, FORMAT)
    except InputError as error:
        raise InputError(f"This model cannot be saved, as it could not be loaded again: {error}") from error
    text = format_json({"format": FORMAT} | data) + "\n"
    # Half a surrogate pair has no UTF-8, and Python's escape for it is also JSON's.
    content = text.encode(errors="backslashreplace")
    if len(content) > MAX_BYTES:
        raise InputError(f"A saved model may take {MAX_BYTES >> 20} MB, and this takes more. Fit fewer terms.")
    write_atomically(path, content)


def read_file(path: str | os.PathLike[str], decode: Callable[[Any, int], Decoded]) -> Decoded:
    """Read a file, and return what ``decode`` makes of its fields and of the number of its format."""
    try:
        with open(os.fspath(path), "rb") as stream:
            content = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}. Check the path.") from error
    if len(content) > MAX_BYTES:
        raise _build_damage_error(path, f"it is larger than {MAX_BYTES >> 20} MB.")
    try:
        data = parse_json(content)
        version = JsonNode(data)["format"].read_integer(1)
        if version > FORMAT:
            raise NewerFormatError(f"has format {version}, and this version of symciper reads up to format {FORMAT}.")
        del data["format"]
        return decode(data, version)
    except NewerFormatError as error:
        raise InputError(f"{path} {error} Upgrade symciper to load it.") from None
    except InputError as error:
        raise _build_damage_error(path, error) from error


def encode_model(model: FittedModel) -> dict[str, Any]:
    """Return the fields of a model, as values that strict JSON can hold."""
    equation, statistics = model.equation, model.statistics
    notation = equation.notation
    features = list_features(model)
    data: dict[str, Any] = {}
    if features:
        data["uses"] = features
    data["target"] = notation.target
    data["columns"] = [encode_column(column) for column in notation.columns]
    data["named"] = notation.named
    data["link"] = equation.link.name
    data["intercept"] = encode_parameter(equation.intercept)
    data["terms"] = encode_summands(equation)
    data["evidence"] = encode_statistics(statistics, features)
    if "parameters" in features:
        data["parameters"] = encode_named_parameters(statistics.named_parameters)
        data["converged"] = statistics.converged
    if "classes" in features:
        data["classes"] = notation.classes
    if "likelihood" in features:
        data["likelihood"] = statistics.likelihood._asdict()
    if "profiles" in features:
        data["profiles"] = encode_profiles(model)
    if notation.target_format:
        data["target_format"] = encode_number_format(notation.target_format)
    if notation.lags:
        data["lags"] = encode_lags(notation.lags)
    return {key: convert_to_json_types(value) for key, value in data.items()}


def decode_model(data: Any, version: int, json_path: str = "") -> FittedModel:
    """Return the model that some fields describe, or raise an `InputError` that names the damaged field.

    ``version`` is the number of the format. ``json_path`` says where the fields stand in a larger document.
    """
    root = JsonNode(data, json_path)
    features = _decode_features(root)
    is_old_format = version <= LAST_FORMAT_WITH_DENOMINATORS
    root.check_keys(*_list_allowed_keys(features, is_old_format))
    saved = _decode_equation(root, features, is_old_format)
    statistics = decode_statistics(root["evidence"], saved.equation, features)
    if "parameters" in features:
        named_parameters = decode_named_parameters(root["parameters"], saved.equation)
        statistics = replace(statistics, named_parameters=named_parameters, converged=root["converged"].read_boolean())
    if "likelihood" in features:
        statistics = replace(statistics, likelihood=decode_likelihood(root["likelihood"]))
    if "profiles" in features:
        further_values = sum(len(parameter.values) - 1 for parameter in saved.equation.per_group.values())
        count = len(saved.equation.parameters) + further_values
        statistics = replace(statistics, profiles=decode_profiles(root["profiles"], count))
    _check_computable(saved.equation)
    model = FittedModel(saved.equation, statistics)

    has_denominator = saved.numerator_size < len(saved.equation.terms)
    has_old_link = saved.link_name not in (IDENTITY.name, statistics.noise.link.name)
    if is_old_format and (has_denominator or has_old_link):
        model = migrate_law(model, saved.link_name, saved.numerator_size)
        _check_computable(model.equation)
    return model


def _build_damage_error(path: str | os.PathLike[str], problem: object) -> InputError:
    return InputError(f"{path} is damaged, or is not a saved model: {problem} Restore it, or save the model again.")


def _decode_features(root: JsonNode) -> list[str]:
    if "uses" not in root:
        return []
    features = [item.read_text() for item in root["uses"].read_list()]
    unknown = [feature for feature in features if feature not in FEATURES]
    if unknown:
        raise NewerFormatError(f"uses {format_items(unknown)}, which this version of symciper does not know.")
    return features


def _list_allowed_keys(features: list[str], is_old_format: bool) -> list[str]:
    keys = ["uses", "target", "columns", "named", "link", "intercept", "terms", "evidence"]
    if "parameters" in features:
        keys += ["parameters", "converged"]
    if "classes" in features:
        keys.append("classes")
    if "number formats" in features:
        keys.append("target_format")
    if "lags" in features:
        keys.append("lags")
    if is_old_format:
        keys.append("denominator")
    else:
        keys += [feature for feature in ("likelihood", "profiles") if feature in features]
    return keys


def _decode_equation(root: JsonNode, features: list[str], is_old_format: bool) -> SavedEquation:
    classes = None
    if "classes" in features and root["classes"].value is not None:
        classes = decode_levels(root["classes"], 2, 2)
    columns = decode_columns(root["columns"], features)

    allowed_links = list(INVERSE_LINKS) if is_old_format else list(LINKS)
    if "classes" not in features:
        allowed_links.remove(LOGIT.name)
    link_name = root["link"].read_choice(allowed_links)

    decoder = TermDecoder(columns)
    numerator = decoder.decode_summands(root["terms"])
    denominator = decoder.decode_summands(root["denominator"]) if is_old_format else []
    summands = numerator + denominator
    notation = Notation(
        columns=columns,
        target=root["target"].read_text(),
        named=root["named"].read_boolean(),
        classes=classes,
        target_format=decode_number_format(root, "target_format"),
        lags=decode_lags(root["lags"], columns, root["target"].read_text()) if "lags" in features else None,
    )
    equation = Equation(
        notation=notation,
        terms=tuple(term for _, term in summands),
        coefficients=tuple(coefficient for coefficient, _ in summands),
        intercept=None if root["intercept"].value is None else decode_parameter(root["intercept"]),
        link=LINKS.get(link_name, IDENTITY),
    )
    return SavedEquation(equation, link_name, len(numerator))


def _check_computable(equation: Equation) -> None:
    """Refuse an equation that fails whatever the rows, as ``u0 + 1/k0`` does when k0 is 0."""
    try:
        row_of_ones = np.ones((len(equation.notation.columns), 1))
        with np.errstate(all="ignore"):
            evaluate(equation, row_of_ones).compute_jacobian()
        for atom in list_atoms(equation.terms):
            equation.notation.build_lattice_symbol(atom)
        expr = equation.build_expr()
        # One over a step fails on one side of the step only, so steps are hidden from the test.
        steps = {part: sympy.Dummy() for part in expr.atoms(sympy.Piecewise) if part.args[0].expr == 1}
        if expr.xreplace(steps).has(sympy.zoo, sympy.nan):
            raise ZeroDivisionError
    except Exception as error:
        raise InputError(f"its equation cannot be computed ({type(error).__name__}).") from error
