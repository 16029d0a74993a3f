"""Tables of every kind, with columns as people write them, give the clean table's result or a clear error."""

import datetime
import decimal

import numpy as np
import pandas as pd
import pytest
import sympy

import symciper
from symciper import InputError
from symciper.command import main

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
    table = planted | {"g": spoilt(cycle("p", "q"), "east"), "y": spoilt(planted["y"], None)}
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


# Amounts, flags, row counts and names as people write them

RANDOM = np.random.default_rng(0)
X, OTHER, SCATTER = RANDOM.uniform(-3000, 3000, 90).round(2), RANDOM.uniform(0, 5, 90), RANDOM.normal(0, 0.1, 90)
Y = (7 + 0.01 * X + SCATTER).round(2)
ON = RANDOM.random(90) < 0.25


def in_german(value):
    return f"{value:,.2f} €".translate(str.maketrans(",.", ".,"))


def as_accountant(value):
    return f"(${-value:,.2f})" if value < 0 else f"${value:,.2f}"


def in_python(model):
    exec(model.to_python(), namespace := {})
    return namespace["predict"]


SPELLINGS = ["${:.2f}", "{:,.2f} kg", "{:.2f}%", "USD {:+,.2f}", "{:e}m/s²", "{:,.2f}"]


@pytest.mark.parametrize("spell", [*(form.format for form in SPELLINGS), in_german, as_accountant])
def test_amounts_are_the_numbers_that_they_show(spell, tmp_path):
    cells = list(map(spell, X))
    symciper.fit({"x": cells}, Y, "x").save(tmp_path / "model.json")
    model, wanted = symciper.load(tmp_path / "model.json"), np.polyval(np.polyfit(X, Y, 1), X)
    for predict in (lambda x: model.predict({"x": x}), in_python(model)):
        assert predict(cells) == pytest.approx(wanted) and predict(X) == pytest.approx(wanted)
        with pytest.raises(ValueError, match="'x' .*'5 lb'"):
            predict([cells[0], "5 lb"])


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["950 kg", "1,200 kg", "2,400 kg"], [950, 1200, 2400]),
        (["950 €", "1.200 €", "2.400 €"], [950, 1200, 2400]),
        (["1.125 V", "1.200 V", "2.400 V"], [1.125, 1.2, 2.4]),
        (["1 day", "2 days", "7 days"], [1, 2, 7]),
        (["$ -", "-$5", "$1,200"], [0, -5, 1200]),
    ],
)
def test_a_column_settles_what_one_cell_leaves_open(cells, values):
    model = symciper.fit({"x": cells}, values, "x")
    assert model.coefficients == pytest.approx([1]) and in_python(model)(cells) == pytest.approx(values, abs=1e-9)


def test_labels_with_digits_and_mixed_units_are_no_amounts():
    for labels in (["A1", "A2", "A3"], ["10 mg", "20 mg", "placebo"], ["1 m", "2 ms", "3 m"]):
        assert symciper.fit({"x": labels * 4}, [1, 9, 2] * 4, "x").predict({"x": labels}) == pytest.approx([1, 9, 2])
    mixed = [f"{value} {'g' if on else 'kg'}" for value, on in zip(X, ON, strict=True)]
    assert "several units, 'g', 'kg'" in symciper.discover({"x": mixed}, Y).best.notes[0]
    with pytest.raises(InputError, match="numbers in 'kg'.* '3 g' in row 0"):
        symciper.discover({"x": ["3 g", *map("{} kg".format, X[1:])]}, Y)


def test_a_target_may_be_an_amount_too(tmp_path):
    table = {"x": X, "y": list(map(as_accountant, Y))}
    symciper.discover(table, "y").best.save(tmp_path / "model.json")
    model = symciper.load(tmp_path / "model.json")
    assert model.expr == symciper.discover({"x": X}, Y).best.expr and "'y' holds numbers with '$'" in model.notes[0]
    assert model.refit(table).rmse == pytest.approx(model.rmse) and model.invert(["$8"]) == model.invert([8])
    assert symciper.cross_validate(table, "y", folds=2).rmse < 0.15
    with pytest.raises(InputError, match="'y' should hold numbers in '\\$'"):
        model.refit({"x": X, "y": list(map(in_german, Y))})


def test_gaps_among_amounts_are_filled_with_their_mean():
    model = symciper.fit({"x": ["1 kg", "n/a", "2 kg", None, "6 kg"]}, [2, 6, 4, 6, 12], "x", missing="fill")
    assert model.predict({"x": [None, "5 kg"]}) == pytest.approx([6, 10])


@pytest.mark.parametrize(("mark", "blank"), [("promo", ""), ("x", None), (True, None), (1, np.nan)])
@pytest.mark.parametrize("missing", ["raise", "drop"])
def test_the_blanks_of_a_flag_are_a_level(mark, blank, missing, tmp_path):
    table = pd.DataFrame({"x": X, "offer": [mark if on else blank for on in ON], "y": Y + 5 * ON})
    symciper.discover(table, "y", missing=missing).best.save(tmp_path / "model.json")
    model = symciper.load(tmp_path / "model.json")
    assert model.rows == 90 and np.abs(model.predict(table) - table.y).max() < 0.4
    assert in_python(model)(table.x, table.offer) == pytest.approx(model.predict(table))
    assert not any("filled" in note for note in model.notes)
    assert symciper.cross_validate(table, "y", folds=2, missing=missing).rmse < 0.15


@pytest.fixture
def sales():
    days = pd.date_range("2024-01-20", periods=90).strftime("%Y%m%d").astype(int)
    y = Y + 5 * ON + 0.1 * np.arange(90)
    return pd.DataFrame({"day": days, "cost": list(map(as_accountant, X)), "offer": np.where(ON, "promo", ""), "y": y})


def test_partitions_are_read_as_the_whole_table_is(sales):
    parts = pytest.importorskip("dask.dataframe").from_pandas(sales, 4)
    model = symciper.discover(parts, "y").best
    assert str(model) == str(symciper.discover(sales, "y").best) and model.size == 3 and model.rmse < 0.12
    assert model.predict(parts).compute().to_numpy() == pytest.approx(model.predict(sales))


def test_the_command_reads_them_from_a_file(sales, tmp_path):
    rows, model, out = (str(tmp_path / name) for name in ("rows.csv", "model.json", "out.csv"))
    sales.to_csv(rows, index=False)
    assert main(["discover", rows, "--target", "y", "--save", model]) == 0
    sales.assign(cost=["n/a", *sales.cost[1:]]).rename(columns=str.upper).to_csv(rows, index=False)
    assert main(["predict", model, rows, "--output", out]) == 0
    found = pd.read_csv(out)
    assert (found.predicted - sales.y).abs().max() < 0.4 and list(found.predicted_note.dropna()) == ["missing input"]


def test_a_spreadsheet_reads_them_as_it_stores_them(sales):
    sheet = pytest.importorskip("formulas").Parser()
    sales = sales.assign(cost=list(map("{}%".format, X)))
    model = symciper.fit(sales, "y", "day + cost + offer")
    evaluate = sheet.ast(model.to_excel())[1].compile()
    for row in (0, int(ON.argmax())):
        cells = {"A2": int(sales.day[row]), "B2": X[row] / 100, "C2": sales.offer[row]}
        value = evaluate(*(cells[name] for name in evaluate.inputs))
        assert float(np.ravel(value)[0]) == pytest.approx(model.predict(sales)[row])


@pytest.mark.parametrize("name", ["No.", "#", "row_number", "Sr No", "Obs", "rownames"])
def test_a_count_of_sorted_rows_is_set_aside(name):
    table = pd.DataFrame({"x": OTHER, "y": OTHER + 10 * SCATTER}).sort_values("y").assign(**{name: range(90)})
    model = symciper.discover(table[table[name] % 7 > 0], "y", max_size=2).best
    assert model.expr.free_symbols == {model.symbols[0]} and "counts the rows" in model.notes[0]


@pytest.mark.parametrize(("name", "step"), [("year", 1), ("n", 1), ("cycle number", 1), ("NO", 9)])
def test_a_quantity_that_counts_up_stays(name, step):
    model = symciper.discover({name: step * np.arange(1, 91), "x": OTHER}, np.arange(90) + SCATTER).best
    assert model.expr.free_symbols == {model.symbols[0]}


def test_new_rows_may_spell_names_in_another_case():
    model = symciper.fit({"load": X, "t": OTHER, "y": X + 2 * OTHER}, "y", "load + t")
    rows = {"LOAD": X, "T": OTHER, "Y": X + 2 * OTHER}
    assert model.predict(rows) == pytest.approx(rows["Y"]) and not model.outside(rows).any()
    assert model.refit(rows).coefficients == pytest.approx([1, 2]) and model.invert(5, {"T": 1}) == pytest.approx([3])
    with pytest.raises(InputError, match="needs the columns 'load'"):
        model.predict(rows | {"Load": X})
    with pytest.raises(InputError, match="needs the columns 't'"):
        symciper.fit({"t": OTHER, "T": X}, Y, "t").predict({"T": X})


def test_a_system_takes_names_in_another_case():
    t = np.linspace(0, 5, 60)
    system = symciper.fit_dynamics({"t": t, "x": np.exp(-t)}, "t", {"x": "-k*x"}, parameters="k")
    assert system.simulate({"X": 2}, [0, 1])[-1] == pytest.approx([2 / np.e], rel=1e-3)


# Labels that differ only in letter case

WOOD_RANDOM = np.random.default_rng(0)
GIRTH, WOOD = WOOD_RANDOM.uniform(0, 5, 90), WOOD_RANDOM.choice(["ash", "oak", "yew"], 90)
WEIGHT = GIRTH * (1 + 2 * (WOOD == "ash")) + WOOD_RANDOM.normal(0, 0.1, 90)


def mistyped(labels):
    return [[label, label, label.title(), label.upper()][row % 4] for row, label in enumerate(labels.tolist())]


CLEAN, MESSY = {"x": GIRTH, "wood": WOOD}, {"x": GIRTH, "wood": mistyped(WOOD)}


def test_labels_in_other_cases_are_one_level_in_a_search_and_in_new_rows():
    clean, messy = (symciper.discover(table, WEIGHT).best for table in (CLEAN, MESSY))
    assert str(messy) == str(clean)
    assert "differ only in letter case, and were read as one" in messy.notes[0]
    np.testing.assert_array_equal(clean.predict(MESSY), clean.predict(CLEAN))


def test_labels_in_other_cases_are_one_group_of_a_parameter_and_one_level_in_every_fold():
    model = symciper.fit(MESSY, WEIGHT, "k*x", parameters={"k": symciper.Parameter(by="wood")})
    assert list(model.parameters) == ["k[ash]", "k[oak]", "k[yew]"]
    assert symciper.cross_validate(MESSY, WEIGHT, folds=3).rmse == symciper.cross_validate(CLEAN, WEIGHT, folds=3).rmse


def test_labels_in_other_cases_are_one_class_of_a_target():
    answers = np.where(GIRTH + WOOD_RANDOM.logistic(size=90) > 2.5, "yes", "no")
    assert str(symciper.discover(GIRTH, mistyped(answers)).best) == str(symciper.discover(GIRTH, answers).best)


def test_in_a_named_category_letter_cases_stay_apart():
    genes = np.resize(["AA", "Aa", "aa"], 90)
    model = symciper.discover({"gene": genes, "x": GIRTH}, np.resize([0, 1, 5], 90), categorical=["gene"]).best
    assert model.predict({"gene": genes[:3]}) == pytest.approx([0, 1, 5], abs=1e-9)
    assert "were kept apart" in model.notes[0]
    with pytest.raises(symciper.InputError, match="has not seen"):
        model.predict({"gene": ["aA"]})
