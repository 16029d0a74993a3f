"""A record that is not evenly spaced, or is too short, is refused with the place of the fault."""

import numpy as np
import pandas as pd
import pytest

import symciper
from tests.lags.records import LAGS, TERMS, get_coefficients, make_record, make_runs

DAYS = pd.date_range("2024-01-01", periods=200)
HOURS = pd.date_range("2024-03-28", periods=200, freq="h", tz="Europe/Berlin")  # the clocks change on the 31st
MINUTES = pd.date_range("2024-01-01 23:00", periods=200, freq="min")
RECORD = make_record()


@pytest.mark.parametrize(
    "times",
    [
        *(DAYS, DAYS.strftime("%d/%m/%Y"), pd.date_range("2000", periods=200, freq="MS"), np.arange(200) / 10),
        *(HOURS.astype(str), MINUTES.strftime("%H:%M"), MINUTES.strftime("%I:%M:%S %p"), MINUTES.time),
    ],
)
def test_a_column_of_times_is_no_input(times):
    found = symciper.discover(RECORD.assign(when=times), "y", lags=LAGS)
    assert set(get_coefficients(found.best)) == TERMS
    assert "Column 'when' was taken for the time of the rows, and is no input." in found.notes


def test_days_and_times_of_day_in_two_columns_are_one_time():
    hours = pd.date_range("2024-01-01", periods=200, freq="h")
    table = RECORD.assign(Date=hours.strftime("%d/%m/%Y"), Time=hours.strftime("%H:%M"))
    model = symciper.discover(table, "y", lags=LAGS).best
    assert set(get_coefficients(model)) == TERMS
    np.testing.assert_array_equal(model.predict(table), model.predict(RECORD))
    with pytest.raises(symciper.InputError, match="before row 72"):
        model.predict(table.drop(range(48, 72)))  # a whole day, which the times of day do not show
    with pytest.raises(symciper.InputError, match="lags has no best settings"):
        model.optimum("max")


def test_times_of_day_that_are_a_measurement_are_not_the_time_of_the_rows():
    woke = [f"{hour}:30" for hour in np.random.default_rng(0).integers(5, 10, 200)]
    found = symciper.discover(RECORD.assign(day=DAYS, woke=woke), "y", lags=LAGS)
    assert set(get_coefficients(found.best)) == TERMS


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (RECORD.assign(day=DAYS).drop(50), {}, "'day' has a step of 2 days before row 51"),
        (RECORD.set_index(DAYS).drop(DAYS[50]), {}, "The index has a step of 2 days before row 2024-02-21"),
        (RECORD.assign(day=DAYS)[::-1], {}, "'day' goes back in row 198"),
        (RECORD.assign(time=np.r_[0:100, 99:199]), {}, "'time' stands still in row 100"),
        (RECORD.assign(time=np.r_[0:100, 0:100]), {}, "tell several runs apart with `by`"),
        (RECORD.assign(day=DAYS.where(RECORD.index != 7)), {}, "'day' has no time in row 7"),
        (RECORD.assign(u=RECORD.u.mask(RECORD.index == 40)), {}, "'u' has a missing value .* row 40"),
        (RECORD.assign(at=MINUTES.strftime("%H:%M")).drop(90), {}, "'at' has a step of 2 minutes before row 91"),
        (RECORD.assign(at=MINUTES.strftime("%H:%M"))[::-1], {}, "'at' goes back in row 198"),
        (RECORD.assign(year=np.arange(1800, 2000))[::-1], {}, "'year' goes back in row 198"),
        (RECORD.assign(at=HOURS), {}, "If the clocks changed there, give the times in UTC"),
        (RECORD[:10], {}, "too few rows for lags=4: 6 of the 10"),
        (make_runs()[:123], {"by": "run"}, "starts in row 120 .* has too few rows: 3"),
        (RECORD.assign(run=np.repeat(["a", "b", "a", "b"], 50)), {"by": "run"}, "breaks off, and goes on in row 100"),
        (RECORD, {"by": "run"}, "no column 'run'"),
        (RECORD, {"by": "y"}, "only tells the runs apart"),
        (RECORD, {"lags": 0}, "1 or more"),
        (RECORD, {"lags": 10**9}, "the limit is about 5,000"),
    ],
)
def test_a_faulty_record_is_refused(table, options, message):
    with pytest.raises(symciper.InputError, match=message):
        symciper.discover(table, "y", **{"lags": LAGS} | options)


def test_a_dropped_row_takes_with_it_the_rows_whose_history_it_is():
    record = RECORD.assign(y=RECORD.y.mask(RECORD.index == 40))
    model = symciper.discover(record, "y", lags=LAGS, missing="drop").best
    assert model.rows == 200 - LAGS - (1 + LAGS) and model.rmse < 0.025
    assert any("5 in all were not fitted" in note for note in model.notes)


def test_a_filtered_frame_gets_a_note():
    assert any("jump before row 51" in note for note in symciper.discover(RECORD.drop(50), "y", lags=LAGS).notes)


def test_a_model_refuses_a_record_with_another_step():
    model = symciper.discover(RECORD.assign(day=DAYS), "y", lags=LAGS).best
    hourly = RECORD.assign(day=pd.date_range("2024", periods=200, freq="h"))
    with pytest.raises(symciper.InputError, match="step of 1 hour, and the equation holds for a step of 1 day"):
        model.simulate(hourly)


def test_a_dask_table_is_refused():
    partitions = pytest.importorskip("dask.dataframe").from_pandas(RECORD, npartitions=2)
    with pytest.raises(symciper.InputError, match="must be in memory"):
        symciper.discover(partitions, "y", lags=LAGS)
