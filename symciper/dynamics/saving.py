"""Systems as JSON: their names, and a saved model for each state."""

import os
from collections.abc import Sequence
from typing import Any

from symciper.algebra.links import IDENTITY
from symciper.data.frame import MAX_COLUMNS
from symciper.dynamics.record import Variables
from symciper.errors import InputError, listing
from symciper.model import storage
from symciper.model.document import Node
from symciper.model.model import Model


def save(
    variables: Variables, models: Sequence[Model], rows: int, notes: Sequence[str], path: str | os.PathLike[str]
) -> None:
    data = {
        "time": variables.time,
        "states": list(variables.states),
        "controls": list(variables.controls),
        "order": variables.order,
        "rows": rows,
        "notes": list(notes),
        "models": [storage.to_data(model._equation, model._evidence) for model in models],
    }
    storage.write(data, path, from_data)


def from_data(data: Any) -> tuple[Variables, list[Model], int, list[str]]:
    """Check the fields that `save` wrote, and return what it was given."""
    root = Node(data).only("time", "states", "controls", "order", "rows", "notes", "models")
    states = tuple(item.text() for item in root["states"].items(1, MAX_COLUMNS))
    controls = tuple(item.text() for item in root["controls"].items(0, MAX_COLUMNS))
    if root["order"].integer(1) > 2:
        raise root["order"].wrong("1 or 2")
    variables = Variables(root["time"].text(), states, controls, root["order"].value)
    if variables.time in variables.phase:
        raise root["time"].wrong("a name that no state has")
    nodes = root["models"].items(len(states), len(states))
    models = [_model(node, variables, state) for node, state in zip(nodes, states, strict=True)]
    return variables, models, root["rows"].integer(1), [note.text() for note in root["notes"].items()]


def _model(node: Node, variables: Variables, state: str) -> Model:
    equation, evidence = storage.from_data(node.value, node.place)
    if equation.notation.target != variables.target(state):
        raise node["target"].wrong(repr(variables.target(state)))
    if equation.notation.columns != variables.columns:
        raise node["columns"].wrong(f"the numeric columns {listing(variables.inputs)}")
    if equation.link != IDENTITY or equation.denominator:
        raise InputError(f"{node.place} has a link or a denominator, which a differential equation cannot.")
    return Model(equation, evidence)
