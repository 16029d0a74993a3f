import datetime
import decimal

import numpy as np
import pandas as pd
import pytest
import sympy

import symciper
from symciper import InputError

a, b, c = sympy.symbols("a b c")
LAW = {a**2, a * b}


def cycle(*cells):
    return [cells[row % len(cells)] for row in range(80)]


def spoilt(values, cell):
    return [cell if row == 17 else value for row, value in enumerate(values)]


@pytest.mark.parametrize(
    "dress",
    [
        pd.DataFrame,
        lambda table: {name: values.tolist() for name, values in table.items()},
        lambda table: pd.DataFrame(table).convert_dtypes(),
        lambda table: pd.DataFrame(table).convert_dtypes(dtype_backend="pyarrow"),
        lambda table: pd.DataFrame(table).to_records(index=False),
        lambda table: pd.DataFrame(table).map(decimal.Decimal),
        lambda table: pd.DataFrame(table).map(repr),
        lambda table: pd.DataFrame(table, index=[7] * 80),
    ],
)
def test_every_kind_of_table_gives_the_same_fit(planted, dress):
    plain, dressed = (symciper.fit(table, "y", "a^2 + c") for table in (planted, dress(planted)))
    assert dressed.expr == plain.expr


def test_arrays_are_named_by_place_or_by_names(planted):
    X, y = np.transpose([planted[name] for name in "abc"]), planted["y"]
    assert symciper.fit(X, y[:, None], "x0*x1").symbols == sympy.symbols("x:3")
    assert symciper.fit(X, y, "a*b", names=list("abc")).expr == symciper.fit(planted, "y", "a*b").expr
    assert symciper.fit(X[:, 0], pd.Series(y, name="speed"), "x0").target == "speed"


def test_the_users_table_is_not_touched(planted):
    for values in planted.values():
        values.flags.writeable = False
    assert set(symciper.discover(planted, "y", sigma=np.broadcast_to(0.01, 80)).best.terms) == LAW


@pytest.mark.parametrize("column", ["b", "y", "w"])
@pytest.mark.parametrize(
    "cell", [np.nan, None, pd.NA, np.inf, -np.inf, 1e200, 10**400, "n/a", "", 1j], ids=lambda v: str(v)[:5]
)
def test_a_bad_cell_is_named_by_column_and_row(planted, column, cell):
    table = planted | {"w": np.ones(80)}
    with pytest.raises(InputError, match=f"('{column}'|sample_weight) .*(row 17|complex)"):
        symciper.discover(table | {column: spoilt(table[column], cell)}, "y", sample_weight="w")


def test_a_row_is_named_by_its_label(planted):
    frame = pd.DataFrame(planted | {"b": spoilt(planted["b"], None)}, index=range(1000, 1080))
    with pytest.raises(InputError, match="'b' has a missing value .* row 1017"):
        symciper.discover(frame, "y")


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        ({}, [1], "no columns"),
        ({"a": [], "y": []}, "y", "no rows"),
        (np.empty((0, 2)), [], "no rows"),
        ({"a": [1, 2], "b": [1]}, [1, 2], "'b' has 1 values, but 'a' has 2"),
        ([[1, 2], [3]], [1, 2], "not all of one length"),
        ([1, 2, 3], [1, 2], "target has 2 values"),
        ([1, 2], np.eye(2), "target must be one column"),
        (np.ones((2, 2, 2)), [1, 2], r"shape \(2, 2, 2\)"),
        ("table.csv", "y", "not str"),
        ([{"a": 1, "y": 2}] * 3, "y", "list of records"),
        ({"a": [1, 2]}, None, "Say what to explain"),
        ({"a": [1, 2], "Speed": [1, 2]}, "speed", "Did you mean 'Speed'"),
        (pd.DataFrame(np.eye(3), columns=list("aay")), "y", "More than one column is named 'a'"),
        ({"a": [{}, {}]}, [1, 2], "'a' holds cells that are not numbers"),
        ({"a": [1, 2, 3]}, ["low", "high", "top"], "'y' should hold numbers or two labels"),
        ({"a": [1, 2]}, [1e-200, 2e-200], "'y' has no value above"),
        ({"a": [1, 2]}, pd.date_range("2020", periods=2), "'y' holds dates"),
        ({"a": [1, 2]}, pd.Series(pd.date_range("2020", periods=2, tz="UTC")), "'y' holds dates"),
        ({"a": [1, 2]}, [datetime.date(2020, 1, 1)] * 2, "'y' holds dates"),
    ],
    ids=lambda case: case if isinstance(case, str) else "",
)
def test_a_bad_table_is_named(X, y, message):
    with pytest.raises(InputError, match=message):
        symciper.discover(X, y)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_terms": 3}, "no option 'max_terms'"),
        ({"score": "mnl"}, "score must be"),
        ({"max_size": -1}, "max_size"),
        ({"max_degree": 2.5}, "max_degree"),
        ({"beam_width": 0}, "beam_width"),
        ({"precision": np.nan}, "precision"),
        ({"time_limit": "1"}, "time_limit"),
        ({"intercept": "yes"}, "intercept"),
        ({"missing": "skip"}, "missing"),
        ({"names": ["a"]}, "names must list"),
        ({"names": set("abcy")}, "names must list"),
        ({"categorical": ["y"]}, "categorical names 'y'"),
        ({"sample_weight": "y"}, "both the target and sample_weight"),
        ({"sigma": "y"}, "both the target and sigma"),
        ({"sample_weight": "c", "sigma": "c"}, "both sample_weight and sigma"),
        ({"sample_weight": spoilt(np.ones(80), -1)}, "sample_weight must not be negative.* row 17"),
        ({"sample_weight": np.zeros(80)}, "sample_weight is zero"),
        ({"sample_weight": np.full(80, 1 / 80)}, "sample_weight counts rows"),
        ({"sigma": spoilt(np.ones(80), 0)}, "sigma must be above 0.* row 17"),
        ({"sigma": [1, 2]}, "sigma has 2 values"),
        ({"sigma": 1, "noise": "relative"}, "sigma"),
    ],
    ids=lambda case: case if isinstance(case, str) else "",
)
def test_a_bad_option_is_named(planted, options, message):
    with pytest.raises(InputError, match=message):
        symciper.discover(planted, "y", **options)


@pytest.mark.parametrize(
    ("x", "y", "equation"),
    [([1], [2], "2"), ([1, 2], [2, 4], "3"), ([1, 2, 3], [2, 4, 6], "2*x"), ([1, 2, 3, 5], [1, 4, 9, 25], "x^2")],
)
def test_the_fewest_rows(x, y, equation):
    assert str(symciper.discover({"x": x}, y).best) == f"y = {equation}"


@pytest.mark.parametrize("search", [symciper.discover, symciper.ciper])
@pytest.mark.parametrize("inputs", [{}, {"seven": [7] * 4, "name": list("pqrs")}])
def test_with_no_usable_input_the_equation_is_the_mean(search, inputs):
    found = search(inputs | {"y": [11, 12, 13, 16]}, "y")
    assert (found.best.size, found.best.intercept, len(found.best.notes)) == (0, pytest.approx(13), len(inputs))
    assert found.verdict == "nothing"


@pytest.mark.parametrize(
    ("name", "cells", "reason"),
    [
        ("seven", [7] * 80, "is constant"),
        ("site", ["north"] * 80, "is constant"),
        ("serial", [f"s{row}" for row in range(80)], "holds identifiers"),
        ("part_id", range(80), "holds identifiers"),
        ("when", cycle("01/02/2020", "03/04/2020"), "holds dates that could be day/month or month/day"),
        ("when", cycle("13/02/2020", "02/13/2020", "14/02/2020"), "holds dates, but 27 of its cells"),
        ("when", cycle(datetime.date(2020, 1, 1), None), 'holds dates with gaps: to use it, pass missing="fill"'),
        ("lag", pd.to_timedelta(range(80)), "holds durations"),
        ("remark", ["seal leaked", *[None] * 78, "ok"], "holds text in few rows"),
        ("remark", [np.nan] * 80, "is empty"),
    ],
)
def test_a_useless_column_is_set_aside_and_reported(planted, name, cells, reason):
    best = symciper.discover(pd.DataFrame(planted | {name: cells}), "y", max_size=2).best
    assert set(best.terms) == LAW and len(best.notes) == 1 and f"{name!r} was set aside: it {reason}" in best.notes[0]
    assert best.symbols[-1].name == name and best.predict(planted).shape == (80,)


def test_of_identical_columns_the_first_is_kept(planted):
    best = symciper.discover({"first": planted["b"]} | planted, "y").best
    assert a * sympy.Symbol("first") in best.terms and best.notes == ("Column 'b' was set aside: it repeats 'first'.",)


@pytest.mark.parametrize(
    ("cells", "options"),
    [
        (cycle("north", "south", "west"), {}),
        (cycle(True, False, False), {}),
        (pd.array(cycle(True, False, False), dtype="boolean"), {}),
        (pd.Categorical(cycle(8, 4, 6), categories=[2, 4, 6, 8]), {}),
        (cycle(8, 4, 6), {"categorical": "g"}),
        (cycle(2**60, 2**60 + 1, 2**60 + 2), {"categorical": ["g"]}),
        (cycle(1, "x", "y", "1", "x", "y"), {"categorical": ["g"]}),
        (pd.to_datetime(cycle("2020", "2021", "2022")).as_unit("ns"), {"categorical": ["g"]}),
    ],
)
def test_a_category_interacts_with_other_terms(planted, cells, options):
    table = pd.DataFrame(planted | {"g": cells})
    table["y"] += 4 * table.c * (table.index % 3 == 0)
    best = symciper.discover(table, "y", max_size=4, **options).best
    assert best.size == 3 and best.expr.has(sympy.Piecewise)
    np.testing.assert_allclose(best.predict(table[::-1]), table.y[::-1], atol=0.05)


def test_levels_do_not_stand_in_for_the_constant():
    heat, dose, platinum = np.tile(np.indices((2, 2, 2)).reshape(3, -1), 4)
    y = 60 + 2 * heat - 5 * dose - 4 * platinum + 10 * heat * platinum + np.random.default_rng(0).normal(0, 0.5, 32)
    table = {"heat": 160 + 20 * heat, "dose": 20 + 20 * dose, "catalyst": np.where(platinum, "Pt", "Ni")}
    best = symciper.discover(table, y, center=False).best
    design = np.column_stack([np.ones(32), heat, dose, platinum, heat * platinum])
    assert best.size == 4
    assert best.predict(table) == pytest.approx(design @ np.linalg.lstsq(design, y, rcond=None)[0])


def test_a_level_that_was_only_in_rows_left_out_is_unseen(planted):
    table = planted | {"g": spoilt(cycle("p", "q"), "east"), "a": spoilt(planted["a"], None)}
    model = symciper.fit(table, "y", "g", missing="drop")
    assert model.size == 1
    with pytest.raises(InputError, match="'g' has the category 'east' in row 1.* knows 'p', 'q'"):
        model.predict({"g": ["p", "east"]})


def test_dropping_rows_is_reported_and_equals_leaving_them_out(planted):
    whole = pd.DataFrame(planted | {"n": pd.array(cycle(1, 2, 5), dtype="Int64"), "g": pd.Categorical(cycle(*"pq"))})
    holed = whole.copy()
    holed.loc[3, "y"] = holed.loc[5, "n"] = holed.loc[9, "g"] = None
    dropped, expected = symciper.discover(holed, "y", missing="drop").best, symciper.discover(holed.dropna(), "y").best
    assert (dropped.expr, dropped.rows) == (expected.expr, 77)
    assert dropped.notes == ("3 rows were dropped for a missing cell in 'g', 'n', 'y': row 3, row 5, row 9.",)
    with pytest.raises(InputError, match="No rows are left.*'y'"):
        symciper.discover(whole.assign(y=None), "y", missing="drop")


def test_a_masked_cell_is_missing(planted):
    assert symciper.fit(np.ma.masked_less(planted["a"], 0), planted["y"], "x0", missing="drop").rows == sum(
        planted["a"] >= 0
    )


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int32, np.int64])
def test_integers_never_wrap(dtype):
    x = np.linspace(1, np.iinfo(dtype).max * 0.99, 40).astype(dtype)
    best = symciper.discover({"a": x}, x.astype(float) ** 3).best
    assert best.terms == (a**3,)
    np.testing.assert_allclose(best.predict({"a": x}), x.astype(float) ** 3, rtol=1e-9)


@pytest.mark.parametrize("coarse", ["aby", "ab", "y"])
def test_the_rounding_of_float32_buys_no_terms(coarse):
    table = dict(zip("ab", np.random.default_rng(0).uniform(-2, 2, (2, 2000)), strict=True))
    table["y"] = 1 + 2 * table["a"] ** 2 - 3 * table["a"] * table["b"]
    assert set(symciper.discover(table | {name: table[name].astype("f4") for name in coarse}, "y").best.terms) == LAW


def test_a_coarse_column_does_not_blur_a_fine_target(planted):
    table = planted | {"a": planted["a"].astype("f4"), "one": np.ones(80, "f2"), "y": planted["y"] + 1e9}
    assert set(symciper.discover(table, "y", sample_weight=np.ones(80, "f2")).best.terms) == LAW


def test_only_a_caller_that_takes_categories_suggests_one(planted):
    table = planted | {"b": spoilt(planted["b"], "oops")}
    with pytest.raises(InputError, match="'oops' in row 17. Correct the cell or, .* `categorical`.$"):
        symciper.discover(table, "y")
    with pytest.raises(InputError, match="'oops' in row 17. Correct the cell.$"):
        symciper.discover_dynamics(table, 0.1)


@pytest.mark.parametrize("cells", [("oak", "ash"), (10, 20)])
def test_a_null_in_an_arrow_dictionary_is_missing(planted, cells):
    pa = pytest.importorskip("pyarrow")
    table = pa.table(planted | {"c": pa.array(spoilt(cycle(*cells), None)).dictionary_encode()})
    with pytest.raises(InputError, match="'c' has a missing value .* row 17"):
        symciper.fit(table, "y", "c")
    assert symciper.fit(table, "y", "c", missing="drop").rows == 79


@pytest.mark.parametrize("kind", ["Enum", "Categorical", "Arrow", "Arrow in pandas"])
def test_digits_whose_type_is_a_category_are_labels(planted, kind):
    pl, labels = pytest.importorskip("polars"), ["10", "20", "30"]
    table = pl.DataFrame({"c": cycle(*labels), "y": cycle(1.0, 7.0, 2.0)})
    table = table.cast({"c": pl.Categorical if kind == "Categorical" else pl.Enum(labels)})
    table = table.to_arrow() if "Arrow" in kind else table
    table = table.to_pandas(types_mapper=pd.ArrowDtype) if "pandas" in kind else table
    assert symciper.fit(table, "y", "c").predict({"c": labels}) == pytest.approx([1, 7, 2])


def test_a_lazy_frame_has_to_be_collected(planted):
    lazy, model = pytest.importorskip("polars").LazyFrame(planted), symciper.fit(planted, "y", "a")
    for call in (model.predict, lambda X: symciper.discover(X, "y"), lambda y: symciper.discover(planted, y)):
        with pytest.raises(InputError, match=r"LazyFrame .* collect\(\)"):
            call(lazy)


@pytest.mark.parametrize("dtype", ["Float32", "float32[pyarrow]"])
def test_the_float32_of_an_extension_type_buys_no_terms(dtype):
    table = pd.DataFrame(np.random.default_rng(0).uniform(-2, 2, (2000, 2)), columns=["a", "b"])
    table["y"] = 1 + 2 * table.a**2 - 3 * table.a * table.b
    assert set(symciper.discover(table.astype("f4").astype(dtype), "y").best.terms) == LAW
