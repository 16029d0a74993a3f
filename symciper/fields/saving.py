"""Saving and loading partial differential equations as JSON, with a saved model for each equation."""

import os
from typing import Any

from symciper.algebra.links import IDENTITY
from symciper.algebra.notation import Column
from symciper.errors import InputError
from symciper.fields.fitted_pde import FittedPDE
from symciper.fields.grid import AXES, MAX_FIELDS
from symciper.fields.library import Variables
from symciper.results.fitted_model import FittedModel
from symciper.results.storage import models
from symciper.results.storage.document import JsonNode

VERDICTS = ("law", "ambiguous", "approximation", "nothing")
_KEYS = ("fields", "axes", "states", "order", "noise", "verdict", "reason", "notes", "models")


def save_pde(system: FittedPDE, path: str | os.PathLike[str]) -> None:
    """Write a system without its fields' values."""
    data = {
        "fields": list(system.fields),
        "axes": list(system.axes),
        "states": list(system.models),
        "order": system.order,
        "noise": [system.noise[field] for field in system.fields],
        "verdict": system.verdict,
        "reason": system.reason,
        "notes": list(system.notes),
        "models": [models.encode_model(model) for model in system.models.values()],
    }
    models.write_file(data, path, decode_pde)


def decode_pde(data: Any, version: int) -> FittedPDE:
    """Check the data that `save_pde` wrote, and return the system."""
    root = JsonNode(data).check_keys(*_KEYS)
    fields = [item.read_text() for item in root["fields"].read_list(1, MAX_FIELDS)]
    if not all(fields) or not set(fields).isdisjoint(AXES):
        raise root["fields"].build_error("names that no axis has")
    time, *space = root["axes"].read_list(2, len(AXES))
    axes = [time.read_choice(AXES[:1]), *(item.read_choice(AXES[1:]) for item in space)]
    states = [item.read_choice(fields) for item in root["states"].read_list(1, len(fields))]
    for key, names in {"fields": fields, "axes": axes, "states": states}.items():
        root[key].check_distinct(names)
    order = root["order"].read_integer(1)
    if order > 2:
        raise root["order"].build_error("1 or 2")

    variables = Variables(fields, axes)
    nodes = root["models"].read_list(len(states), len(states))
    return FittedPDE(
        fields=tuple(fields),
        axes=tuple(axes),
        order=order,
        models={
            state: _decode_model(node, version, variables, variables.format_rate(state, order))
            for state, node in zip(states, nodes, strict=True)
        },
        noise=dict(zip(fields, root["noise"].read_array(len(fields), minimum=0).tolist(), strict=True)),
        verdict=root["verdict"].read_choice(VERDICTS),
        reason=root["reason"].read_text(),
        notes=tuple(note.read_text() for note in root["notes"].read_list()),
    )


def _decode_model(node: JsonNode, version: int, variables: Variables, rate: str) -> FittedModel:
    """Decode a model, and check that it can be the right side of a rate."""
    model = models.decode_model(node.value, version, node.path)
    notation = model.equation.notation
    if notation.target != rate:
        raise node["target"].build_error(repr(rate))
    if not set(notation.columns) <= {Column(name) for name in variables.names if name != rate}:
        raise node["columns"].build_error("the fields and their derivatives")
    if model.equation.link != IDENTITY:
        raise InputError(f"{node.path} has a link, which a differential equation cannot.")
    return model
