"""Systems as JSON: their names, and a saved model for each state."""

import os
from typing import Any

from symciper.algebra.links import IDENTITY
from symciper.data.frame import MAX_COLUMNS
from symciper.dynamics.record import Motion, Variables
from symciper.errors import InputError, listing
from symciper.notes import Note, Topic
from symciper.results.estimates import Estimate
from symciper.results.fitted_model import FittedModel
from symciper.results.storage import models
from symciper.results.storage.document import Node, plain

VERDICTS = "law", "ambiguous", "approximation", "nothing"


def save(motion: Motion, path: str | os.PathLike[str]) -> None:
    variables = motion.variables
    data: dict[str, Any] = {
        "time": variables.time,
        "states": list(variables.states),
        "controls": list(variables.controls),
        "order": variables.order,
        "rows": motion.rows,
        "notes": list(map(str, motion.notes)),
        "models": list(map(models.to_data, motion.findings)),
    }
    if motion.verdict:
        data |= {"verdict": motion.verdict, "reason": motion.reason}
    if motion.parameters is not None:
        data["parameters"] = plain([{"name": name, **one._asdict()} for name, one in motion.parameters.items()])
    models.write(data, path, from_data)


def from_data(data: Any, version: int) -> Motion:
    """Check the fields that `save` wrote, and return what it was given."""
    root = Node(data).only(
        "time", "states", "controls", "order", "rows", "notes", "models", "verdict", "reason", "parameters"
    )
    states = tuple(item.text() for item in root["states"].items(1, MAX_COLUMNS))
    controls = tuple(item.text() for item in root["controls"].items(0, MAX_COLUMNS))
    if root["order"].integer(1) > 2:
        raise root["order"].wrong("1 or 2")
    variables = Variables(root["time"].text(), states, controls, root["order"].value)
    if variables.time in variables.phase:
        raise root["time"].wrong("a name that no state has")
    nodes = root["models"].items(len(states), len(states))
    models = tuple(_finding(node, version, variables, state) for node, state in zip(nodes, states, strict=True))
    notes = tuple(Note(Topic.OTHER, note.text()) for note in root["notes"].items())
    motion = Motion(variables, models, root["rows"].integer(1), notes)
    if "verdict" in root:
        motion = motion._replace(verdict=root["verdict"].choice(VERDICTS), reason=root["reason"].text())
    if "parameters" in root:
        items = [item.only("name", *Estimate._fields) for item in root["parameters"].items()]
        estimates = {
            item["name"].text(): Estimate(*(item[field].statistic() for field in Estimate._fields)) for item in items
        }
        motion = motion._replace(parameters=estimates)
    return motion


def _finding(node: Node, version: int, variables: Variables, state: str) -> FittedModel:
    model = models.from_data(node.value, version, node.place)
    equation = model.equation
    if equation.notation.target != variables.target(state):
        raise node["target"].wrong(repr(variables.target(state)))
    if equation.notation.columns != variables.columns:
        raise node["columns"].wrong(f"the numeric columns {listing(variables.inputs)}")
    if equation.link != IDENTITY:
        raise InputError(f"{node.place} has a link, which a differential equation cannot.")
    return model
