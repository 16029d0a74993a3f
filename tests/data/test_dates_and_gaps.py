"""Dates and missing cells, from the table to every export. Tables are simulated."""

import ctypes
import datetime
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import symciper
from symciper import InputError
from symciper.command import main
from symciper.data import dates

START = pd.Timestamp("2021-03-03")


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    when = pd.Series(START + pd.to_timedelta(rng.integers(0, 24 * 400, 300) * np.sign(np.arange(300)), "h"))
    days, load, site = (when - START) / pd.Timedelta(days=1), rng.normal(5, 1, 300), rng.choice(list("nnns"), 300)
    y = 0.01 * days + 5 * (when.dt.day_name() == "Sunday") + 2 * np.sin(2 * np.pi * when.dt.hour / 24)
    y += 3 * np.cos(2 * np.pi * days / 365.25) + load + 4 * (site == "s") + rng.normal(0, 0.05, 300)
    return pd.DataFrame({"when": when, "load": load, "site": site, "y": y})


@pytest.fixture(scope="module")
def gappy(table):
    return table.assign(**{name: table[name].mask(table.index % 29 == at) for at, name in enumerate(table, 1)})


@pytest.fixture(scope="module")
def filled(gappy):
    formula = "when + when[Sun] + sin(2*pi*when) + load + site"
    return symciper.fit(gappy, "y", formula, missing="fill")


def test_the_week_the_day_and_the_year_are_found(table):
    model = symciper.discover(table, "y").best
    wanted = {"when": 0.01, "when[Sun]": 5, "sin(2*pi*when)": 2, "cos(2*pi*when/365.25)": 3, "load": 1, "site[s]": 4}
    assert {name: one.value for name, one in model.parameters.items()} == pytest.approx(wanted, rel=0.02)
    assert model.notes == ("'when' is counted in days since 2021-03-03.",)


@given(st.datetimes(datetime.datetime(1970, 1, 1), datetime.datetime(2068, 1, 1)))
@settings(derandomize=True)
def test_every_spelling_reads_back(moment):
    moment = moment.replace(second=0, microsecond=0)
    days = ["%Y-%m-%dT", "%Y/%m/%d ", "%d.%m.%Y ", "%d %b %Y ", "%d-%b-%y ", "%B %d, %Y ", "%d/%m/%Y ", "%m/%d/%y, "]
    cells = [moment.strftime(day + time) for day in days for time in ("%H:%M", "%H:%M:%S+02:00", "%I:%M %p")]
    wanted = (moment - datetime.datetime(1970, 1, 1)).total_seconds()
    assert (dates.read_both_orders(np.array([moment, *cells], dtype=object)) == wanted).any(axis=0).all()


@pytest.mark.parametrize("spelling", ["%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M %p", "zone", "xlsx", "dask"])
def test_other_forms_of_dates_give_the_same_model(table, spelling, tmp_path):
    if spelling == "xlsx":
        table.to_excel(tmp_path / "rows.xlsx", index=False)
        other = symciper.read_table(tmp_path / "rows.xlsx")
    elif spelling == "dask":
        other = pytest.importorskip("dask.dataframe").from_pandas(table, 3)
    elif spelling == "zone":
        other = table.assign(when=table.when.dt.tz_localize(datetime.timezone(datetime.timedelta(hours=9))))
    else:
        other = table.assign(when=table.when.dt.strftime(spelling))
    assert str(symciper.discover(other, "y").best) == str(symciper.discover(table, "y").best)


def test_a_new_date_that_is_ambiguous_is_read_as_the_old_ones_were(table):
    texts = table.assign(when=table.when.dt.strftime("%m/%d/%Y %H:%M"))
    model = symciper.fit(texts, "y", "when")
    assert model.predict({"when": ["04/03/2021"]}) == model.predict({"when": [31]})
    with pytest.raises(InputError, match="day/month or month/day"):
        symciper.fit(table, "y", "when").predict({"when": ["04/03/2021"]})
    with pytest.raises(InputError, match="'soon' in row 1"):
        model.predict({"when": ["2021-04-03", "soon"]})


def test_a_short_log_is_counted_in_seconds():
    when = np.datetime64("2024-05-06T10:20:30") + np.arange(50) * np.timedelta64(250, "ms")
    model = symciper.fit({"t": when}, np.arange(50) / 4, "t")
    assert (model.intercept, *model.coefficients) == pytest.approx((-30, 1)) and "seconds since" in model.notes[0]


def test_filling_is_fitting_the_filled_table(gappy, filled):
    kept = gappy.dropna(subset="y")
    middle = START + pd.Timedelta(days=round((gappy.when.max() - START) / pd.Timedelta(days=2)))
    whole = kept.fillna({"when": middle, "load": round(gappy.load.mean(), 3), "site": "n"})
    assert filled.rows == len(kept) and filled.predict(kept) == pytest.approx(filled.predict(whole))
    assert filled.coefficients == pytest.approx(symciper.fit(whole, "y", list(filled.terms)).coefficients)
    assert "11 in 'site' with 'n'" in filled.notes[-1] and "dropped for a missing cell in 'y'" in filled.notes[0]
    with pytest.raises(InputError, match='missing="fill"'):
        symciper.discover(gappy, "y")


def test_filled_rows_buy_no_terms():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 12))
    y = 3 * X[:, 0] + X[:, 1] + rng.normal(0, 0.1, 400)
    X[::40, 0] = np.nan
    model = symciper.discover(X, y, missing="fill").best
    assert (model.size, model.rows, len(model.outliers)) == (2, 400, 0)
    assert symciper.cross_validate(X, y, missing="fill", folds=2).r2 > 0.95


def test_saved_files_python_and_spreadsheets_read_dates_and_fill_alike(gappy, filled, tmp_path):
    rows = gappy[:30].drop(columns="y")
    wanted = filled.predict(rows)
    filled.save(tmp_path / "model.json")
    assert (symciper.load(tmp_path / "model.json").predict(rows) == wanted).all()
    exec(filled.to_python(), namespace := {})
    assert namespace["predict"](**rows) == pytest.approx(wanted)
    sheet = pytest.importorskip("formulas").Parser().ast(filled.to_excel())[1].compile()
    cells = rows.assign(when=(rows.when - pd.Timestamp("1899-12-30")) / pd.Timedelta(days=1)).astype(object).fillna("")
    assert [float(sheet(*row)) for row in cells.to_numpy()] == pytest.approx(wanted)


@pytest.mark.skipif(not shutil.which("cc"), reason="there is no C compiler")
def test_c_counts_days_and_fills(gappy, filled, tmp_path):
    source, rows = filled.to_c(), gappy[:30].drop(columns="y")
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "m.so", "-lm"], input=source.encode(), check=True
    )
    function = ctypes.CDLL(str(tmp_path / "m.so")).predict
    function.restype = ctypes.c_double
    coded = rows.assign(when=(rows.when - START) / pd.Timedelta(days=1), site=rows.site.map({"n": 0, "s": 1}))
    assert [function(*map(ctypes.c_double, row)) for row in coded.to_numpy()] == pytest.approx(filled.predict(rows))
    assert "days since 2021-03-03: NAN if missing" in source


def test_the_command_marks_the_rows_that_it_filled(gappy, filled, tmp_path):
    filled.save(model := str(tmp_path / "model.json"))
    gappy.to_csv(rows := str(tmp_path / "rows.csv"), index=False)
    assert main(["predict", model, rows, "--output", str(tmp_path / "out.csv")]) == 0
    out = pd.read_csv(tmp_path / "out.csv")
    assert out.predicted.to_numpy() == pytest.approx(filled.predict(gappy))
    assert (out.predicted_note == "input filled").equals(gappy.drop(columns="y").isna().any(axis=1))


def test_the_estimator_takes_gaps_in_an_array():
    pytest.importorskip("sklearn")
    X = np.array([[1.0], [2], [np.nan], [4], [5], [3]])
    assert symciper.CiperRegressor(missing="fill").fit(X, [2, 4, 6, 8, 10, 6]).predict([[np.nan]]) == pytest.approx(6)


DAYS = pd.Series(pd.date_range("2024-03-20 00:30", periods=30))  # across a change of the clocks


def in_python(model):
    exec(model.to_python(), namespace := {})
    return namespace["predict"]


@pytest.fixture(scope="module")
def counter():
    """A model that returns the days since 2024-03-20."""
    return symciper.fit({"day": DAYS}, np.arange(30) + 1 / 48, "day")


@pytest.mark.parametrize("library", ["pandas", "polars", "Arrow", "Arrow in pandas", "Dask"])
def test_a_zoned_time_is_read_by_its_wall_clock(counter, library):
    pa, rows = pytest.importorskip("pyarrow"), pd.DataFrame({"day": DAYS.dt.tz_localize("Europe/Berlin")})
    if library == "polars":
        rows = pytest.importorskip("polars").from_pandas(rows)
    elif library != "pandas":
        rows = pa.table(rows) if library == "Arrow" else pa.table(rows).to_pandas(types_mapper=pd.ArrowDtype)
    wanted = pytest.approx(np.arange(30) + 1 / 48)
    assert in_python(counter)(rows["day"]) == wanted
    if library == "Dask":
        rows = pytest.importorskip("dask.dataframe").from_pandas(rows, 2)
    assert np.asarray(counter.predict(rows)) == wanted


@pytest.mark.parametrize("dtype", ["date32[pyarrow]", "date64[pyarrow]", "timestamp[s][pyarrow]"])
def test_dates_of_arrow_may_have_gaps_and_partitions(dtype):
    table = pd.DataFrame({"day": DAYS.dt.normalize().mask(DAYS.index == 3).astype(dtype), "y": np.arange(30.0)})
    for rows in (table, pytest.importorskip("dask.dataframe").from_pandas(table, 3)):
        model = symciper.fit(rows, "y", "day", missing="drop")
        assert model.rows == 29 and model.predict({"day": ["2024-03-25"]}) == pytest.approx([5])


@pytest.mark.parametrize("years", [(1955, 1966), (1960, 2010), (1925, 2005), (2001, 2040)])
@pytest.mark.parametrize("spelling", ["%d-%b-%y", "%m/%d/%y"])
def test_years_of_two_digits_stay_together(years, spelling, tmp_path):
    days = pd.date_range(*map(str, years), freq="200D")
    symciper.fit({"day": list(days.strftime(spelling))}, 200.0 * np.arange(len(days)), "day").save(tmp_path / "m.json")
    model, later = symciper.load(tmp_path / "m.json"), days[-1:] + pd.Timedelta(days=2000)
    assert model.rmse < 1e-6 and model.predict({"day": days[:1]}) == pytest.approx([0], abs=1e-6)
    assert model.predict({"day": list(later.strftime(spelling))}) == model.predict({"day": later})


def test_one_cell_does_not_turn_the_order_of_a_model():
    model = symciper.fit({"day": list(DAYS.dt.strftime("%d/%m/%Y"))}, np.arange(30), "day")
    with pytest.raises(InputError, match="day first, but has '03/13/2024' in row 1"):
        model.predict({"day": ["03/02/2024", "03/13/2024"]})


@pytest.mark.parametrize("frequency", ["W", "M", "Q", "Q-MAR", "Y"])
def test_a_period_counts_from_its_start(frequency):
    periods = pd.period_range("2001-01-01", periods=20, freq=frequency)
    days = (periods.start_time - periods.start_time[0]).days
    model = symciper.fit(pd.DataFrame({"when": periods}), days, "when")
    assert model.rmse < 1e-6 and in_python(model)(periods) == pytest.approx(days, abs=1e-6)
    if frequency in "WMQ":
        assert model.predict({"when": list(map(str, periods))}) == pytest.approx(days, abs=1e-6)


@pytest.mark.parametrize(
    "cell", [20240401, 20240401.0, "20240401", "2024-W14", "Q2 2024", "APRIL 2024", "01.04.24", 12]
)
def test_more_spellings_of_a_day(counter, cell):
    assert counter.predict({"day": [cell]}) == pytest.approx([12])


def test_eight_digits_are_dates_only_if_nearly_all_can_be():
    model = symciper.fit({"day": DAYS.dt.strftime("%Y%m%d").astype(int)}, np.arange(30), "day")
    assert model.rmse < 1e-9 and in_python(model)([20240401]) == pytest.approx([12])
    hertz = 20_000_101 + 3 * np.arange(30)
    assert symciper.fit({"hertz": hertz}, np.arange(30), "hertz").coefficients == pytest.approx([1 / 3])


def test_a_serial_number_is_refused(counter):
    for predict in (lambda day: counter.predict({"day": day}), in_python(counter)):
        assert predict([365]) == pytest.approx([365])
        with pytest.raises(ValueError, match="'day' has the number 45300"):
            predict([5, 45300])
    with pytest.raises(InputError, match="45300"):
        counter.refit({"day": 45300 + np.arange(9)}, np.arange(9))


def test_a_missing_date_is_no_weekday():
    model = symciper.fit({"day": DAYS}, 1.0 * (DAYS.dt.day_name() == "Saturday"), "day[Sat]")
    assert np.isnan(in_python(model)([DAYS[0], None, pd.NaT, ""])).tolist() == [False, True, True, True]
    assert str(np.ravel(pytest.importorskip("formulas").Parser().ast(model.to_excel())[1].compile()(""))[0]) == "#N/A"


@pytest.mark.parametrize("seed", range(3))
def test_the_errors_of_filled_cells_buy_no_terms(seed):
    rng = np.random.default_rng(seed + 10)
    table = pd.DataFrame(rng.normal(size=(400, 12))).add_prefix("v")
    y = 3 * table.v0 - 2 * table.v1 * table.v2 + rng.normal(0, 0.1, 400)
    gappy = table.mask(rng.uniform(size=table.shape) < np.r_[0.03, 0, 0, np.full(9, 0.3)])
    model = symciper.discover(gappy, y, missing="fill").best
    assert model.rows == 400 and set(map(str, model.terms)) == {"v0", "v1*v2"}
