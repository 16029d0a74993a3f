"""Each language, noise and requirement together: it works from end to end, or is refused before any search."""

import ctypes
import itertools
import shutil
import subprocess

import numpy as np
import pytest

import symciper
from symciper.search.loop import Search

LANGUAGES = "polynomial", "laws", "piecewise", "tree", "auto"
NOISES = "auto", "absolute", "relative", "robust", "serial", "binomial", "counts"
# The language "laws" with few functions, which keeps its many cases quick.
SMALL_LAWS = symciper.Language(functions=["log"], scaled=["exp"], links=(), half_exponents=False, pairs=False)
X = np.linspace(1, 5, 48)
GRID = {"x": np.linspace(1, 5, 201)}
REQUIREMENTS = {
    "none": ({}, lambda model, y: True),
    "error": ({"max_error": 0.5}, lambda model, y: np.abs(model.predict({"x": X}) - y).max() <= 0.5),
    "share": ({"max_relative_error": 0.05}, lambda model, y: np.abs(model.predict({"x": X}) / y - 1).max() <= 0.05),
    "shape": ({"increasing": "x"}, lambda model, y: np.diff(model.predict(GRID)).min() >= -1e-9),
    "bounds": ({"bounds": (0.2, None)}, lambda model, y: model.predict(GRID).min() >= 0.2 - 1e-9),
    "sign": (
        {"coefficients": {"x": (0.1, None)}},
        lambda model, y: model.coefficients[model.terms.index(*model.symbols)] >= 0.1,
    ),
}


def target(noise):
    random = np.random.default_rng(0)
    if noise == "binomial":
        return (random.random(len(X)) < 1 / (1 + np.exp(6 - 2 * X))).astype(float)
    return random.poisson(np.exp(0.8 * X)) if noise == "counts" else 2 + 3 * X + random.normal(0, 0.05, len(X))


def is_impossible(language, noise, requirement):
    tolerance = requirement in ("error", "share") and noise not in ("auto", "absolute", "relative")
    return tolerance or (language, requirement) == ("tree", "sign")


def cases():
    """A search for laws is expensive, so the quick run gives it each noise and each requirement, but not each pair."""
    quick = set(zip(NOISES, ("error", "shape", "share", "sign", "none", "bounds", "none"), strict=True))
    for case in itertools.product(LANGUAGES, NOISES, REQUIREMENTS):
        slow = case[0] in ("laws", "auto") and case[1:] not in quick and not is_impossible(*case)
        marks = [pytest.mark.slow] if slow else []
        yield pytest.param(*case, marks=marks)


@pytest.mark.parametrize(("language", "noise", "requirement"), list(cases()))
def test_it_works_throughout_or_is_refused_at_once(language, noise, requirement, tmp_path, monkeypatch):
    (options, is_met), y = REQUIREMENTS[requirement], target(noise)
    options = options | {"language": SMALL_LAWS if language == "laws" else language, "noise": noise, "max_size": 3}
    if is_impossible(language, noise, requirement):
        monkeypatch.setattr(Search, "seed", pytest.fail)
        with pytest.raises(symciper.InputError, match="Drop one"):
            symciper.discover({"x": X}, y, **options)
        return
    model = (found := symciper.discover({"x": X}, y, **options)).best
    assert found.verdict in str(found) and model.size and is_met(model, y)
    model.save(tmp_path / "model.json")
    loaded, expected, exported = symciper.load(tmp_path / "model.json"), model.predict(GRID), {}
    np.testing.assert_array_equal(loaded.predict(GRID), expected)
    np.testing.assert_array_equal(loaded.predict_interval(GRID), model.predict_interval(GRID))
    assert loaded.to_latex() == model.to_latex() and loaded.to_excel().startswith("=")
    exec(loaded.to_python(), exported)
    np.testing.assert_allclose(exported["predict"](GRID["x"]), expected, rtol=1e-9)
    if shutil.which("cc"):
        words = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "model.so", "-lm"]
        subprocess.run(words, input=loaded.to_c(), text=True, check=True)
        function = ctypes.CDLL(str(tmp_path / "model.so")).predict
        function.restype = ctypes.c_double
        np.testing.assert_allclose([function(ctypes.c_double(x)) for x in GRID["x"]], expected, rtol=1e-9)
