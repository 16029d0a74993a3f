"""`make lint` enforces the layers. Its exceptions, by which a model reaches its exports, must stay one line each."""

import ast
from pathlib import Path

import pytest

import symciper.model


def reaches_down(node):
    return isinstance(node, ast.ImportFrom) and any(
        f"{node.module}.{alias.name}".startswith(("symciper.export", "symciper.api")) for alias in node.names
    )


@pytest.mark.parametrize("module", ["model", "result", "summary"])
def test_a_method_that_reaches_down_only_delegates(module):
    tree = ast.parse(Path(symciper.model.__file__).with_name(f"{module}.py").read_text(encoding="utf-8"))
    bodies = [
        node.body[bool(ast.get_docstring(node)) :] for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)
    ]
    delegations = [body[1:] for body in bodies if body and reaches_down(body[0])]
    assert len(delegations) == sum(map(reaches_down, ast.walk(tree)))
    for rest in delegations:
        assert len(rest) == 1 and isinstance(rest[0].value, ast.Call) and rest[0].lineno == rest[0].end_lineno
