"""Saving and loading a system as JSON, which holds its names, its verdict, and a saved model for each state."""

import os
from typing import Any

from symciper.algebra.links import IDENTITY
from symciper.data.frame import MAX_COLUMNS
from symciper.dynamics.fitted_system import FittedSystem
from symciper.dynamics.time_series import Variables
from symciper.errors import InputError, format_items
from symciper.notes import Note, Topic
from symciper.results.estimates import Estimate
from symciper.results.fitted_model import FittedModel
from symciper.results.storage import models
from symciper.results.storage.document import JsonNode, convert_to_json_types

VERDICTS = ("law", "ambiguous", "approximation", "nothing")
_KEYS = ("time", "states", "controls", "order", "rows", "notes", "models", "verdict", "reason", "parameters")


def save_system(system: FittedSystem, path: str | os.PathLike[str]) -> None:
    """Write a system without its samples."""
    variables = system.variables
    data: dict[str, Any] = {
        "time": variables.time,
        "states": list(variables.states),
        "controls": list(variables.controls),
        "order": variables.order,
        "rows": system.sample_count,
        "notes": [str(note) for note in system.notes],
        "models": [models.encode_model(model) for model in system.models],
    }
    if system.verdict:
        data["verdict"] = system.verdict
        data["reason"] = system.reason
    if system.parameters is not None:
        estimates = [{"name": name, **estimate._asdict()} for name, estimate in system.parameters.items()]
        data["parameters"] = convert_to_json_types(estimates)
    models.write_file(data, path, decode_system)


def decode_system(data: Any, version: int) -> FittedSystem:
    """Check the data that `save_system` wrote in some version of the format, and return the system."""
    root = JsonNode(data).check_keys(*_KEYS)
    variables = _decode_variables(root)
    state_count = len(variables.states)
    state_models = tuple(
        _decode_model(node, version, variables, state)
        for node, state in zip(root["models"].read_list(state_count, state_count), variables.states, strict=True)
    )
    notes = tuple(Note(Topic.OTHER, note.read_text()) for note in root["notes"].read_list())
    system = FittedSystem(variables, models=state_models, sample_count=root["rows"].read_integer(1), notes=notes)
    if "verdict" in root:
        system = system._replace(verdict=root["verdict"].read_choice(VERDICTS), reason=root["reason"].read_text())
    if "parameters" in root:
        system = system._replace(parameters=_decode_estimates(root["parameters"]))
    return system


def _decode_variables(root: JsonNode) -> Variables:
    states = tuple(item.read_text() for item in root["states"].read_list(1, MAX_COLUMNS))
    controls = tuple(item.read_text() for item in root["controls"].read_list(0, MAX_COLUMNS))
    if root["order"].read_integer(1) > 2:
        raise root["order"].build_error("1 or 2")
    variables = Variables(time=root["time"].read_text(), states=states, controls=controls, order=root["order"].value)
    if variables.time in variables.first_order_states:
        raise root["time"].build_error("a name that no state has")
    return variables


def _decode_model(node: JsonNode, version: int, variables: Variables, state: str) -> FittedModel:
    """Decode a model, and check that it can be the right-hand side of a state."""
    model = models.decode_model(node.value, version, node.path)
    equation = model.equation
    target = variables.format_derivative(state)
    if equation.notation.target != target:
        raise node["target"].build_error(repr(target))
    if equation.notation.columns != variables.columns:
        raise node["columns"].build_error(f"the numeric columns {format_items(variables.inputs)}")
    if equation.link != IDENTITY:
        raise InputError(f"{node.path} has a link, which a differential equation cannot.")
    return model


def _decode_estimates(node: JsonNode) -> dict[str, Estimate]:
    items = [item.check_keys("name", *Estimate._fields) for item in node.read_list()]
    estimates = {}
    for item in items:
        name = item["name"].read_text()
        estimates[name] = Estimate(*(item[field].read_statistic() for field in Estimate._fields))
    return estimates
