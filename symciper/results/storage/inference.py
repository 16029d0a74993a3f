"""Encoding and decoding what stands in for a saved model's rows: its profile intervals, and its likelihood."""

import math
from typing import Any

from symciper.errors import silence_warnings
from symciper.results.fitted_model import FittedModel, LikelihoodSummary, Profiles, WeightedSum
from symciper.results.naming import estimate_parameters, list_weighted_sums, name_law
from symciper.results.profile.expansion import expand_groups
from symciper.results.profile.intervals import SAVED_LEVEL, Interval, IntervalFinder
from symciper.results.settings import RESULTS_SETTINGS
from symciper.results.storage.document import MAX_INTEGER, JsonNode


def collect_profile_intervals(model: FittedModel) -> dict[WeightedSum, Interval]:
    """Return those intervals of the parameters, and of a familiar law's, that are not the symmetric ones."""
    profiles = model.statistics.profiles
    if profiles.rows is None:
        return {weighted_sum: ends for (_, weighted_sum), ends in profiles.ends.items() if ends is not None}

    dense = expand_groups(model, RESULTS_SETTINGS.max_profiled_parameters)
    if dense is None:
        return {}
    finder = IntervalFinder(dense, SAVED_LEVEL)
    wanted: list[WeightedSum] = []
    for index in range(len(dense.equation.parameters)):
        finder.find_for_parameter(index)
        wanted.append(((index, 1.0),))
    law = name_law(model)
    if law is not None:
        with silence_warnings():
            estimate_parameters(model, law, SAVED_LEVEL)
        wanted += list_weighted_sums(model, law)
    found = {weighted_sum: profiles.ends.get((SAVED_LEVEL, weighted_sum)) for weighted_sum in wanted}
    return {weighted_sum: ends for weighted_sum, ends in found.items() if ends is not None}


def encode_profiles(model: FittedModel) -> list[dict[str, Any]]:
    return [
        {
            "numbers": [index for index, _ in weighted_sum],
            "weights": [weight for _, weight in weighted_sum],
            "low": low,
            "high": high,
        }
        for weighted_sum, (low, high) in collect_profile_intervals(model).items()
    ]


def decode_profiles(node: JsonNode, parameter_count: int) -> Profiles:
    """Undo `encode_profiles`."""
    profiles = Profiles()
    sums = []
    for item in node.read_list(1, 2 * parameter_count):
        item.check_keys("numbers", "weights", "low", "high")
        indices = []
        for index in item["numbers"].read_list(1, parameter_count):
            if index.read_integer(0) >= parameter_count:
                raise index.build_error(f"below {parameter_count}, the count of the equation's numbers")
            indices.append(index.value)
        item["numbers"].check_distinct(indices)
        weights = [weight.read_number() for weight in item["weights"].read_list(len(indices), len(indices))]
        low, high = item["low"].read_statistic(), item["high"].read_statistic()
        if not low <= high:
            raise item["high"].build_error(f"at least the low end, {low:g}")
        sums.append(tuple(sorted(zip(indices, weights, strict=True))))
        profiles.ends[SAVED_LEVEL, sums[-1]] = (low, high)
    node.check_distinct(sums)
    return profiles


def decode_likelihood(node: JsonNode) -> LikelihoodSummary:
    """Read the fields of a `LikelihoodSummary`. All but the weight may be NaN."""
    node.check_keys(*LikelihoodSummary._fields)
    if not node["weight"].read_number() > 0:
        raise node["weight"].build_error("above 0")
    if node["parameters"].read_statistic(0) > MAX_INTEGER:
        raise node["parameters"].build_error("a count")
    return LikelihoodSummary(
        weight=node["weight"].read_number(),
        checksum=node["checksum"].read_statistic(0),
        parameters=node["parameters"].read_statistic(0),
        log_likelihood=node["log_likelihood"].read_statistic(),
        loss=node["loss"].read_statistic(),
        settings=node["settings"].read_statistic(1),
        pure_error=node["pure_error"].read_statistic(),
        limits=node["limits"].read_statistic(0),
        input_errors=node["input_errors"].read_statistic(0),
    )


def has_likelihood(model: FittedModel) -> bool:
    return not math.isnan(model.statistics.likelihood.weight)
