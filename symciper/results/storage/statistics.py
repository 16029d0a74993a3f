"""Encoding and decoding the statistics of a saved model, which the file calls "evidence", and its named parameters."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from symciper.algebra.equation import Equation
from symciper.algebra.groups import PerGroup
from symciper.algebra.links import IDENTITY
from symciper.algebra.pieces import is_fixed_break, list_breakpoints
from symciper.algebra.terms import power
from symciper.arrays import Floats
from symciper.errors import InputError
from symciper.noise.likelihood import NOISES, Noise
from symciper.notes import Note, Topic
from symciper.results.fitted_model import Bits, FitStatistics, MetTolerance, NamedParameter
from symciper.results.storage.document import JsonNode, pack_row
from symciper.results.storage.noise import decode_noise_parameters, encode_noise_parameters
from symciper.results.storage.terms import MAX_TERMS

MAX_PARAMETERS = 2 * MAX_TERMS + 500
MAX_OUTLIERS = 1_000_000
MAX_GROUP_ROOT_SIZE = 12_000_000  # numbers, which is about what a file of the largest size holds

REQUIRED_KEYS = (
    *("rows", "freedom", "rmse", "r2", "max_error", "noise", "sigma", "spread"),
    *("reach", "low", "high", "degrees", "score", "bits", "choices", "notes"),
)
# The key that each optional feature adds.
FEATURE_KEYS = {
    "noise numbers": "noise_numbers",
    "outliers": "outliers",
    "breaks": "break_errors",
    "tolerance": "tolerance",
    "groups": "group_spread",
}


def encode_statistics(statistics: FitStatistics, features: list[str]) -> dict[str, Any]:
    """Return the "evidence" of a model that uses some features."""
    bits = statistics.bits
    data: dict[str, Any] = {
        "rows": statistics.rows,
        "freedom": statistics.degrees_of_freedom,
        "rmse": statistics.rmse,
        "r2": statistics.r2,
        "max_error": statistics.max_error,
        "noise": statistics.noise.name,
        "sigma": statistics.sigma,
        "spread": statistics.covariance_root,
        "reach": statistics.sensitivities,
        "low": statistics.low,
        "high": statistics.high,
        "degrees": statistics.degrees,
        "score": statistics.score,
        "bits": {"structure": bits.structure, "coefficients": bits.coefficients, "errors": bits.errors},
        "choices": statistics.candidate_count,
        "notes": [str(note) for note in statistics.notes],
    }
    if "packed" in features:
        data["spread"] = [pack_row(row) for row in statistics.covariance_root]
    if "noise numbers" in features:
        data["noise_numbers"] = encode_noise_parameters(statistics.noise)
    if "outliers" in features:
        data["outliers"] = statistics.outliers
    if "breaks" in features:
        data["break_errors"] = statistics.break_errors
    if "groups" in features:
        data["group_spread"] = {
            "columns": statistics.group_roots[0].shape[1],
            "private": statistics.private_columns,
            "rows": [pack_row(roots.ravel()) for roots in statistics.group_roots],
        }
    if statistics.tolerance is not None:
        data["tolerance"] = {
            "max_error": statistics.tolerance.max_error,
            "max_relative_error": statistics.tolerance.max_relative_error,
            "share": statistics.tolerance.share,
        }
    return data


def encode_named_parameters(parameters: Sequence[NamedParameter]) -> list[dict[str, Any]]:
    return [{"name": parameter.name, "low": parameter.low, "high": parameter.high} for parameter in parameters]


def decode_statistics(node: JsonNode, equation: Equation, features: list[str]) -> FitStatistics:
    """Undo `encode_statistics`, and check that each list has the length that the equation calls for."""
    optional_keys = [key for feature, key in FEATURE_KEYS.items() if feature in features]
    node.check_keys(*REQUIRED_KEYS, *optional_keys)
    term_count = len(equation.terms)
    range_count = len(equation.notation.columns) + 1  # the inputs and the target
    parameter_count = len(equation.parameters)
    if parameter_count > MAX_PARAMETERS:
        raise InputError(f"its equation has {parameter_count:,} numbers, and the limit is {MAX_PARAMETERS:,}.")
    covariance_root = _decode_square_matrix(node["spread"], parameter_count, is_packed="packed" in features)
    if bool(equation.per_group) != ("groups" in features):
        raise InputError('it has to list "groups" under "uses" if, and only if, a number has a value for each group.')
    return FitStatistics(
        rows=node["rows"].read_integer(1),
        degrees_of_freedom=node["freedom"].read_number(),
        rmse=node["rmse"].read_statistic(0),
        r2=node["r2"].read_statistic(),
        max_error=node["max_error"].read_statistic(0),
        noise=_decode_noise(node, features),
        sigma=node["sigma"].read_statistic(0),
        covariance_root=covariance_root,
        sensitivities=node["reach"].read_array(parameter_count, minimum=0),
        low=node["low"].read_array(range_count),
        high=node["high"].read_array(range_count),
        degrees=tuple(item.read_integer(1) for item in node["degrees"].read_list(term_count, term_count)),
        score=node["score"].read_text(),
        bits=_decode_bits(node["bits"]),
        candidate_count=node["choices"].read_integer(0),
        notes=tuple(Note(Topic.OTHER, item.read_text()) for item in node["notes"].read_list()),
        outliers=_decode_outliers(node["outliers"]) if "outliers" in features else (),
        has_requirements="requirements" in features,
        tolerance=_decode_tolerance(node["tolerance"]) if "tolerance" in features else None,
        break_errors=_decode_break_errors(node["break_errors"], equation) if "breaks" in features else (),
        group_roots=_decode_group_roots(node["group_spread"], equation) if "groups" in features else (),
        private_columns=node["group_spread"]["private"].read_integer(0) if "groups" in features else 0,
    )


def decode_named_parameters(node: JsonNode, equation: Equation) -> tuple[NamedParameter, ...]:
    """Undo `encode_named_parameters`. The equation has to be one atom with the coefficient 1, as `fit` makes it."""
    atoms = list(equation.fitted_atoms)
    if len(atoms) != 1 or equation.summands_with_constant != [(1, power(atoms[0]))] or equation.link != IDENTITY:
        raise InputError(f"{node.path} names the numbers of one shape, but the equation is more than that.")
    count = len(atoms[0].parameters)
    items = [item.check_keys("name", "low", "high") for item in node.read_list(count, count)]
    parameters = tuple(
        NamedParameter(item["name"].read_text(), item["low"].read_statistic(), item["high"].read_statistic())
        for item in items
    )
    for item, parameter in zip(items, parameters, strict=True):
        if not parameter.name:
            raise item["name"].build_error("a name")
        if not parameter.low <= parameter.high:
            raise item["high"].build_error(f"at least the low bound, {parameter.low:g}")
    node.check_distinct([parameter.name for parameter in parameters])
    return parameters


def _decode_square_matrix(node: JsonNode, size: int, is_packed: bool) -> Floats:
    items = node.read_list(size, size)
    rows = [item.read_packed_row(size) if is_packed else item.read_array(size) for item in items]
    return np.array(rows).reshape(size, size)


def _decode_group_roots(node: JsonNode, equation: Equation) -> tuple[Floats, ...]:
    node.check_keys("columns", "private", "rows")
    width = node["columns"].read_integer(node["private"].read_integer(0))
    heights = [len(value.values) + 1 if isinstance(value, PerGroup) else 1 for value in equation.parameters]
    if sum(heights) * width > MAX_GROUP_ROOT_SIZE:
        raise node.build_error(f"at most {MAX_GROUP_ROOT_SIZE:,} numbers")
    items = node["rows"].read_list(len(heights), len(heights))
    return tuple(
        item.read_packed_row(height * width).reshape(height, width) for item, height in zip(items, heights, strict=True)
    )


def _decode_noise(evidence: JsonNode, features: list[str]) -> Noise:
    default = NOISES[evidence["noise"].read_choice(list(NOISES))]
    if "noise numbers" in features:
        return decode_noise_parameters(evidence["noise_numbers"], default)
    return default


def _decode_bits(node: JsonNode) -> Bits:
    node.check_keys("structure", "coefficients", "errors")
    return Bits(
        structure=node["structure"].read_statistic(),
        coefficients=node["coefficients"].read_statistic(),
        errors=node["errors"].read_statistic(),
    )


def _decode_outliers(node: JsonNode) -> tuple[int, ...]:
    return tuple(item.read_integer(0) for item in node.read_list(1, MAX_OUTLIERS))


def _decode_tolerance(node: JsonNode) -> MetTolerance:
    node.check_keys("max_error", "max_relative_error", "share")
    return MetTolerance(
        max_error=node["max_error"].read_statistic(0),
        max_relative_error=node["max_relative_error"].read_statistic(0),
        share=node["share"].read_statistic(0),
    )


def _decode_break_errors(node: JsonNode, equation: Equation) -> tuple[float, ...]:
    breakpoint_count = len(list_breakpoints(equation.terms, is_fixed_break))
    return tuple(node.read_array(breakpoint_count, minimum=0).tolist())
