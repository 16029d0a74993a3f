"""A saved model comes back exactly, and a damaged file is refused when it is loaded."""

import dataclasses
import json
import pickle

import numpy as np
import pytest

import symciper
from symciper.algebra.terms import Atom, power
from symciper.results.public.model import unwrap_model
from tests import paths, zoo

POLYNOMIAL, LAW = paths.FIXTURES / "polynomial-1.json", paths.FIXTURES / "law-1.json"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.json"


def reloaded(model, path):
    model.save(path)
    json.loads(path.read_text(encoding="utf-8"), parse_constant=pytest.fail)
    loaded = symciper.load(path)
    assert unwrap_model(loaded).equation == unwrap_model(model).equation
    for field in dataclasses.fields(unwrap_model(model).statistics):
        before, after = (getattr(unwrap_model(each).statistics, field.name) for each in (model, loaded))
        if field.name == "notes":  # their text is saved, and their topics have served
            before, after = model.notes, loaded.notes
        if field.name == "profiles":  # the rows are not saved, and the intervals are
            before, after = (list(map(tuple, each.parameters.values())) for each in (model, loaded))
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


@pytest.mark.parametrize(
    ("name", "row", "expected"),
    [
        ("nested", {"a": 2.1, "b": 1}, 3 + np.sin(1.8)),
        ("parameters", {"x": 1.3, "strain": "wild"}, 3.5),
        ("kinks", {"a": 2.6, "b": 2}, 10.3),
        ("tree", {"a": 2, "b": 2, "site": "north"}, 36),
        ("dates", {"day": "2024-01-06", "x": np.nan}, 5),
        ("outliers", {"x": 3}, 9),
        ("robust", {"x": 4}, 4),
        ("classes", {"x": 4}, 0.98),
    ],
)
def test_a_model_of_format_2_gives_the_law_that_it_was_fitted_to(name, row, expected):
    model = symciper.load(paths.FIXTURES / f"{name}-2.json")
    assert model.predict({key: [value] for key, value in row.items()}) == pytest.approx([expected], rel=0.06)


def test_a_system_of_format_2():
    assert symciper.load(paths.FIXTURES / "system-2.json").parameters["k"].value == pytest.approx(0.7, rel=0.02)


def test_a_newer_format_says_so(path):
    path.write_text('{"format": 4, "anything": []}')
    with pytest.raises(symciper.InputError, match="format 4.*Upgrade"):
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


def test_a_missing_or_oversized_file_is_refused(path):
    with pytest.raises(symciper.InputError, match="Cannot read"):
        symciper.load(path)
    with path.open("wb") as stream:
        stream.truncate((128 << 20) + 1)  # a sparse file, one byte over the limit
    with pytest.raises(symciper.InputError, match="larger than"):
        symciper.load(path)


def nested(depth):
    factor = {"shape": "sin(u0)", "operands": [nested(depth - 1)], "numbers": []} if depth else {"column": "a"}
    return [factor | {"power": 1}]


@pytest.mark.parametrize(
    "source, place, value, message",
    [
        (POLYNOMIAL, "intercept", float("nan"), "NaN is not a number"),
        (POLYNOMIAL, "intercept", 10**400, "intercept should be a finite number"),
        (POLYNOMIAL, "terms.0.coefficient", "NaN", r"terms\[0\].coefficient"),
        (POLYNOMIAL, "terms.0.factors", [], "1 to 5,000 items"),
        (POLYNOMIAL, "terms.0.factors.0.center", 3, "unknown field 'center'"),
        (POLYNOMIAL, "terms.0.factors.0.column", "yaer", "one of 'year'"),
        *((POLYNOMIAL, "terms.0.factors.0.power", value, "multiple of 0.5") for value in (0, 0.3, 1e9)),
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


def test_a_model_that_would_not_load_is_not_written(path):
    path.write_text("earlier")
    fitted = unwrap_model(symciper.fit({"x": [1, 2, 3, 4]}, [3, 9, 19, 33], "x^2"))
    too_high = dataclasses.replace(fitted.equation, terms=(power(Atom(0), 201),))  # the format takes powers up to 200
    model = symciper.Model(dataclasses.replace(fitted, equation=too_high))
    with pytest.raises(symciper.InputError, match="cannot be saved"):
        model.save(path)
    assert path.read_text() == "earlier"


@pytest.mark.parametrize("degree", [3, 5])
def test_a_long_model_is_packed_and_comes_back_exactly(degree, path):
    inputs = zoo.columns("abcdef", -1, 1, 600)
    model = symciper.fit(inputs, zoo.noisy(np.exp(sum(inputs.values()))), f"(a + b + c + d + e + f + 1)^{degree}")
    reloaded(model, path)
    assert json.loads(path.read_text())["uses"] == ["likelihood", "packed"]
    assert path.stat().st_size < 5.4 * model.size**2 + 500 * model.size  # a triangle of 8-byte floats, in base64


def test_a_term_may_have_as_many_factors_as_there_are_columns(path):
    inputs = zoo.columns([f"v{index}" for index in range(150)], 0.9, 1.1, 20)
    assert reloaded(symciper.fit(inputs, np.prod(list(inputs.values()), axis=0), "*".join(inputs)), path).degree == 150


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("groups", [3.2905434, 3.4143896, 0.40320097]),
        ("offsets", [13.995853, 14.158343, 10.074516]),
        ("profiles", [3.4835247, 4.0322872, 5.0869015]),
        ("special", [2.27193, 2.4375362, 3.1422373]),
    ],
)
def test_format_3_opens_with_its_prediction_and_intervals(name, expected):
    model = symciper.load(paths.FIXTURES / f"{name}-3.json")
    row = {"g": [2], "x": [2.5]}
    *_, last = model.parameters.values()
    assert [model.predict(row)[0], model.predict_interval(row)[1][0], last.high] == pytest.approx(expected)
