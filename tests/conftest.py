"""Shared fixtures, and skipping the tests whose optional packages are not installed."""

import gc
import importlib.util
import signal

import numpy as np
import pytest

pytest.register_assert_rewrite("tests.dynamics.systems", "tests.export.readers", "tests.pictures")

OPTIONAL = "dask distributed formulas matplotlib openpyxl pandas pint polars pyarrow sklearn statsmodels xarray xlrd"
ABSENT = {name for name in OPTIONAL.split() if importlib.util.find_spec(name) is None}


class SkipWithoutExtras:
    """Skips a file, a test or a doctest that fails to import an optional package which is not installed."""

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(self):
        report = yield
        return self.excused(report, report.call) if report.failed else report

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, call):
        report = yield
        return self.excused(report, call) if report.failed else report

    def excused(self, report, call):
        error = call.excinfo and call.excinfo.value
        error = error.exc_info[1] if hasattr(error, "exc_info") else error  # a doctest wraps it
        while error:
            if isinstance(error, ModuleNotFoundError) and error.name in ABSENT:
                report.outcome, report.longrepr = "skipped", (report.fspath, 0, f"{error.name} is not installed")
            error = error.__cause__ or error.__context__
        return report


def pytest_configure(config):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job starts with Ctrl-C ignored
    config.pluginmanager.register(SkipWithoutExtras())  # as hooks of this file, they would miss the doctests
    gc.set_threshold(50_000)  # collections are expensive with every extra imported


@pytest.fixture
def planted():
    """Simulated columns a, b, c and y = 1 + 2*a^2 - 3*a*b, with noise of 0.01."""
    rng = np.random.default_rng(0)
    a, b, c = rng.uniform(-2, 2, (3, 80))
    return {"a": a, "b": b, "c": c, "y": 1 + 2 * a**2 - 3 * a * b + 0.01 * rng.normal(size=80)}
