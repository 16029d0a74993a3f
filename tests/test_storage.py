"""A saved model comes back exactly, and a damaged file is refused when it is loaded."""

import contextlib
import copy
import dataclasses
import json
import pickle
import random
import warnings
from pathlib import Path

import numpy as np
import pytest
import zoo

import symciper
from symciper.findings import storage
from symciper.model.model import finding_of

FIXTURES = Path(__file__).parent / "fixtures"  # fitted to simulated data, and never to be written again
POLYNOMIAL, LAW = FIXTURES / "polynomial-1.json", FIXTURES / "law-1.json"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.json"


def reloaded(model, path):
    model.save(path)
    json.loads(path.read_text(encoding="utf-8"), parse_constant=pytest.fail)
    loaded = symciper.load(path)
    assert finding_of(loaded).equation == finding_of(model).equation
    for field in dataclasses.fields(finding_of(model).evidence):
        before, after = (getattr(finding_of(each).evidence, field.name) for each in (model, loaded))
        if field.name == "notes":  # their text is saved, and their topics have served
            before, after = model.notes, loaded.notes
        np.testing.assert_equal(after, before)  # this tells -0.0 from 0.0, and takes NaN for NaN
        assert np.shape(after) == np.shape(before)
    return loaded


def edited(source, place, value):
    data = json.loads(source.read_text(encoding="utf-8"))
    *parents, last = [int(key) if key.isdigit() else key for key in place.split(".")]
    parent = data
    for key in parents:
        parent = parent[key]
    parent[last] = value
    return json.dumps(data)


@pytest.mark.parametrize("kind", zoo.KINDS)
def test_every_kind_comes_back_exactly(kind, path):
    model, inputs, _ = zoo.specimen(kind)
    loaded = reloaded(model, path)
    assert loaded.predict(inputs).tobytes() == model.predict(inputs).tobytes()
    assert (str(loaded), loaded.expr, loaded.structure) == (str(model), model.expr, model.structure)
    first = path.read_bytes()
    loaded.save(path)
    assert path.read_bytes() == first


def test_a_whole_front_of_unnamed_columns_comes_back(path):
    _, inputs, y = zoo.specimen("plain")
    X = np.column_stack(list(inputs.values()))
    for model in symciper.discover(X, y, max_size=3).front:
        np.testing.assert_array_equal(reloaded(model, path).predict(X), model.predict(X))


def test_undefined_statistics_are_strict_json(path):
    assert np.isnan(reloaded(symciper.fit({"x": [1, 2]}, [1, 3], "x"), path).standard_errors).all()


def test_a_name_that_utf8_cannot_spell_comes_back(path):
    model = symciper.fit({"\udc80\\": [1, 2, 4], "x": [1, 2, 3]}, [1, 3, 4], "x")
    assert reloaded(model, path).symbols == model.symbols


def test_a_polynomial_of_format_1():
    rows = {"year": [2000, 2020], "débit (m³/s)": [2, 3], "supplier": ["south", "west"], "heated": [True, False]}
    predicted = symciper.load(POLYNOMIAL).predict(rows)
    np.testing.assert_allclose(predicted, [5.999354443302706, 4.999209256490477], rtol=1e-13)
    np.testing.assert_allclose(predicted, [3 + 2 + 3 - 2, 3 + 2], rtol=1e-3)  # the simulated truth


def test_a_law_of_format_1():
    a, b = np.array([1.0, 2.5]), np.array([3.0, 1.5])
    predicted = symciper.load(LAW).predict({"a": a, "b": b})
    np.testing.assert_allclose(predicted, [0.7865487139869156, 0.7522956198846944], rtol=1e-13)
    np.testing.assert_allclose(predicted**2, (2 * np.exp(-a / 2) + np.sqrt(a) / b) / (1 + a * b / 2), rtol=1e-3)


def test_a_newer_format_says_so(path):
    path.write_text('{"format": 3, "anything": []}')
    with pytest.raises(symciper.InputError, match="format 3.*Upgrade"):
        symciper.load(path)


@pytest.mark.parametrize(
    "content",
    [
        *(b"", b"[]", b"{}", b"\xff\xfe", b"x,y\n1,2\n", b"[" * 100_000, pickle.dumps({"format": 1})),
        *(b'{"format": true}', b'{"format": 0}', b'{"format": 1}', b'{"format": 2, "format": 1}'),
        POLYNOMIAL.read_bytes()[:-40],
    ],
    ids=lambda content: repr(content[:20]),
)
def test_other_files_are_refused(content, path):
    path.write_bytes(content)
    with pytest.raises(symciper.InputError, match="model.json is damaged"):
        symciper.load(path)


def test_a_missing_or_oversized_file_is_refused(path, monkeypatch):
    with pytest.raises(symciper.InputError, match="Cannot read"):
        symciper.load(path)
    monkeypatch.setattr(storage, "MAX_BYTES", 100)
    with pytest.raises(symciper.InputError, match="larger than"):
        symciper.load(LAW)


def nested(depth):
    factor = {"shape": "sin(u0)", "operands": [nested(depth - 1)], "numbers": []} if depth else {"column": "a"}
    return [factor | {"power": 1}]


@pytest.mark.parametrize(
    "source, place, value, message",
    [
        (POLYNOMIAL, "intercept", float("nan"), "NaN is not a number"),
        (POLYNOMIAL, "intercept", 10**400, "intercept should be a finite number"),
        (POLYNOMIAL, "terms.0.coefficient", "NaN", r"terms\[0\].coefficient"),
        (POLYNOMIAL, "terms.0.factors", [], "1 to 100 items"),
        (POLYNOMIAL, "terms.0.factors.0.center", 3, "unknown field 'center'"),
        (POLYNOMIAL, "terms.0.factors.0.column", "yaer", "one of 'year'"),
        *((POLYNOMIAL, "terms.0.factors.0.power", power, "multiple of 0.5") for power in (0, 0.3, 1e9)),
        (POLYNOMIAL, "terms.1.factors.1.level", "east", "one of 'north'"),
        (POLYNOMIAL, "terms.1.factors.1.power", -1, "1, for a level"),
        (POLYNOMIAL, "columns.2.levels.2", "", "not empty"),
        (POLYNOMIAL, "columns.1.name", "year", "columns lists something twice"),
        (POLYNOMIAL, "evidence.spread.1", [1.0], "list of 4 items"),
        (POLYNOMIAL, "evidence.rmse", -1, "at least 0"),
        (LAW, "link", "exp(y)", "link should be one of"),
        (LAW, "terms.0.factors.0.shape", "__import__('os').getcwd()", "not a formula"),
        (LAW, "terms.0.factors.0.shape", "k0*u0*9^9^9^9", "not a formula"),
        (LAW, "terms.0.factors.0.shape", "k0*u0 + u1", "formula in k0, u0"),
        (LAW, "terms.0.factors.0.shape", "tan(k0*u0 + pi/2)", "known functions"),
        (LAW, "terms.0.factors", nested(9), "nested at most 8 deep"),
        (LAW, "terms.0.factors.0", nested(1)[0] | {"shape": "u0 + 1/k0", "numbers": [0]}, "cannot be computed"),
    ],
)
def test_damage_is_named(source, place, value, message, path):
    path.write_text(edited(source, place, value))
    with pytest.raises(symciper.InputError, match=message):
        symciper.load(path)


def test_a_model_that_would_not_load_is_not_written(path, monkeypatch):
    path.write_text("earlier")
    monkeypatch.setattr(storage, "MAX_TERMS", 2)
    with pytest.raises(symciper.InputError, match="cannot be saved"):
        zoo.specimen("plain")[0].save(path)
    assert path.read_text() == "earlier"


JUNK = [
    None,
    True,
    0,
    1,
    -1,
    2,
    0.5,
    -2.5,
    200,
    1e308,
    -1e308,
    5e-324,
    10**400,
    "",
    "a",
    "NaN",
    "Infinity",
    [],
    [[]],
    {},
]
JUNK += ["u0**k0", "k0**u0", "log(k0)*u0", "Abs(k0*u0)", "asin(u0 - k0)", "1/y", "relative", "error bars", "\ud800"]


def slots(value):
    for key in list(value) if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from slots(value[key])


def mutate(data, rng):
    places = list(slots(data))
    (parent, key), (other, other_key) = rng.choice(places), rng.choice(places)
    if rng.random() < 0.1:
        del parent[key]
    else:
        parent[key] = copy.deepcopy(rng.choice(JUNK) if rng.random() < 0.7 else other[other_key])


@pytest.mark.parametrize("source", [POLYNOMIAL, LAW], ids=["polynomial", "law"])
def test_a_mutated_file_is_refused_or_works(source, path):
    rng, loaded = random.Random(0), []
    for _ in range(600):
        data = json.loads(source.read_text(encoding="utf-8"))
        for _ in range(rng.randint(1, 2)):
            mutate(data, rng)
        path.write_text(json.dumps(data))
        with contextlib.suppress(symciper.InputError):
            loaded.append(symciper.load(path))
    assert 30 < len(loaded) < 300
    for model in loaded:
        columns = finding_of(model).equation.notation.columns
        rows = {column.name: [(column.levels or [1.5])[-1]] for column in columns}
        with warnings.catch_warnings(action="ignore"):
            assert model.predict(rows).shape == model.predict_interval(rows)[0].shape == (1,)
            assert all([str(model), model.summary().rows, model.to_latex(), model.to_c(), model.to_excel()])
        compile(model.to_python(), "model", "exec")
