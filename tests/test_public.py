"""The public surface is what fixtures/public.txt lists. A released line of it is never changed or removed.

After adding to it, run: python tests/test_public.py > tests/fixtures/public.txt
"""

import argparse
import dataclasses
import inspect
import re
from pathlib import Path

import pytest

import symciper
from symciper.command import COMMANDS
from symciper.dynamics import state_options
from symciper.request.options import Options

PINNED = Path(__file__).parent / "fixtures" / "public.txt"
REFERENCE = Path(__file__).parents[1] / "docs" / "reference.md"


def signature(function):
    """Return how a function is called: its parameters' names, kinds and defaults."""
    parameters = inspect.signature(function).parameters.values()
    return str(inspect.Signature([p.replace(annotation=p.empty) for p in parameters if p.name != "self"]))


def attributes(name, value, inherited=()):
    for attribute in sorted(set(dir(value)) - set(inherited)):
        if not attribute.startswith("_"):
            member = inspect.getattr_static(value, attribute)
            is_method = inspect.isfunction(member) or isinstance(member, classmethod | staticmethod)
            yield f"{name}.{attribute}{signature(getattr(value, attribute)) if is_method else ''}"


def names():
    built_by_users = (symciper.Language, symciper.Parameter, symciper.scores.Penalized, symciper.scores.Proper)
    for module in (symciper, symciper.plot, symciper.scores):
        for name in sorted(module.__all__):
            value, full = getattr(module, name), f"{module.__name__}.{name}"
            if inspect.isfunction(value) or value in built_by_users:
                yield full + signature(value)
            elif inspect.isclass(value) and issubclass(value, Exception):
                yield f"{full}: {', '.join(base.__name__ for base in value.__bases__)}"
            else:
                yield full


def members():
    """List the attributes of instances, since a class does not show those that its constructor sets."""
    table = {"x": list(range(12)), "y": [x * x for x in range(12)]}
    seen = []
    symciper.fit(table, "y", "x", score=lambda fits: seen.append(fits) or fits.rss)
    found = symciper.discover(table, "y")
    for value in (
        found,
        found.best,
        found.best.summary(),
        found.lattice,
        symciper.cross_validate(table, "y", max_size=1),
        symciper.discover_dynamics({"y": table["y"]}, 1.0, max_size=1),
        symciper.discover_pde([[0] * 16] * 16, 1.0, 1.0),
        symciper.Language(),
        symciper.Parameter(),
        symciper.scores.Penalized("bic"),
        symciper.scores.Proper(),
        seen[0],
    ):
        yield from attributes(type(value).__name__, value)
    records = {
        "Result.stats": found.stats,
        "Model.parameters[name]": found.best.parameters["x^2"],
        "Model.code": found.best.code,
        "Summary.rows[i]": found.best.summary().rows[0],
    }
    for name, record in records.items():
        yield from attributes(name, record, dir(tuple))
        if isinstance(record, tuple):
            yield f"{name} unpacks as {', '.join(record._fields)}"


def options():
    yield from (f"option {field.name}={field.default!r}" for field in dataclasses.fields(Options))
    yield f"options of dynamics: {', '.join(sorted(state_options.SHARED_OPTIONS + state_options.PER_STATE_OPTIONS))}"
    yield f"scores: {', '.join(sorted(symciper.scores.SCORES))}"


def flags():
    for name, command in COMMANDS.items():
        command.add_arguments(parser := argparse.ArgumentParser(add_help=False))
        for action in parser._actions:
            words = " ".join(action.option_strings) or action.metavar or action.dest.upper()
            yield f"symciper {name} {words}" + (f" {{{','.join(action.choices)}}}" if action.choices else "")


def estimator():
    pytest.importorskip("sklearn")
    regressor = symciper.CiperRegressor()
    inherited = [name for base in type(regressor).__bases__ for name in dir(base)]
    inherited += ["set_fit_request", "set_score_request"]  # scikit-learn adds these
    yield f"CiperRegressor({', '.join(sorted(regressor.get_params()))})"
    yield from attributes("CiperRegressor", regressor.fit([[1], [2], [3], [4]], [1, 4, 9, 16]), inherited)
    classifier = symciper.CiperClassifier()
    yield f"CiperClassifier({', '.join(sorted(classifier.get_params()))})"
    inherited = [*inherited, *(name for base in type(classifier).__bases__ for name in dir(base))]
    yield from attributes("CiperClassifier", classifier.fit([[1], [2], [3], [4]], [0, 1, 0, 1]), inherited)


PARTS = (names, members, options, flags, estimator)


@pytest.mark.parametrize("part", PARTS)
def test_the_surface_is_as_pinned(part):
    sections = dict(re.findall(r"^\[(\w+)\]\n((?:.+\n)*)", PINNED.read_text(encoding="utf-8"), re.MULTILINE))
    assert sorted(part()) == sorted(sections[part.__name__].splitlines())


def test_the_reference_has_every_public_name():
    listed = re.findall(r"^::: symciper\.(\w+)$", REFERENCE.read_text(encoding="utf-8"), re.MULTILINE)
    assert sorted(listed) == sorted([*symciper.__all__, "CiperClassifier", "CiperRegressor"])


if __name__ == "__main__":
    print("\n\n".join("\n".join([f"[{part.__name__}]", *part()]) for part in PARTS))
