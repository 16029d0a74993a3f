"""Fields are read from arrays and from xarray, and bad input gets an error that names its cause."""

import numpy as np
import pytest

from symciper import InputError, discover_pde
from tests.fields.solutions import T, X, assert_equation, heat

U = heat()


def replace(array, index, value):
    changed = array.copy()
    changed[index] = value
    return changed


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((U.T, T, X), "Transpose"),
        ((U, T, X[:-1]), "x has 89 values"),
        ((U, T), "needs the axes 't', 'x'"),
        ((U, T, replace(X, 7, X[7] + 0.05)), r"x is not evenly spaced: from x\[[67]\]"),
        ((U, replace(T, 2, np.nan), X), r"t\[2\] is not a finite"),
        ((U, 0, X), "step of t is 0"),
        ((replace(U, (3, 5), np.nan), T, X), r"NaN or infinite at 1 of its points, first at \[3, 5\]"),
        ((np.ma.masked_greater(U, 1), T, X), "masked"),
        ((U + 1j, T, X), "complex"),
        ((U[0], X), "discover_dynamics"),
        ((U[:5], T[:5], X), "at least 16"),
        (({"u": U, "v": U[1:]}, T, X), "one grid"),
        (({"u": U, "u_x": U}, T, X), "Rename"),
        (({"x": U}, T, X), "cannot name a field"),
        (({}, T, X), "0 fields"),
    ],
)
def test_bad_fields_and_axes(arguments, message):
    with pytest.raises(InputError, match=message):
        discover_pde(*arguments)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"order": 3}, "1 or 2"),
        ({"require": "u_y"}, "'u_y'"),
        ({"require": "u_xx", "forbid": "u_xx"}, "both name u_xx"),
        ({"require": "u_t", "order": 1}, "order 2"),
        ({"require": "log(u)"}, "undefined"),
        ({"forbid": {"v": "u"}}, "gets no equation"),
        ({"controls": ["u"]}, "Every field"),
        ({"controls": ["w"]}, "no field"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(InputError, match=message):
        discover_pde(U, T, X, **options)


def test_steps_do_as_well_as_coordinates():
    assert_equation(discover_pde(U.astype(np.float32), T[1], X[1]).models["u"], "0.3*u_xx")


def test_xarray_brings_its_axes_in_any_order():
    import xarray

    dates = np.datetime64("2020-01-01") + (T * 1e9).astype("timedelta64[ns]")
    array = xarray.DataArray(U.T, coords={"depth": X, "time": dates}, name="c")
    for data in (array, array.to_dataset()):
        system = discover_pde(data)
        assert_equation(system.models["c"], "0.3*c_xx")
        assert system.notes == ("x is the dimension 'depth'.", "t is counted in seconds.")

    renamed = array.rename(time="age")
    assert discover_pde(renamed, t="age").models["c"].expr == system.models["c"].expr
    with pytest.raises(InputError, match="is the time"):
        discover_pde(renamed)
    with pytest.raises(InputError, match="no coordinates"):
        discover_pde(array.drop_vars("depth"))
