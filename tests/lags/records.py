"""Simulated records, and an independent simulation to compare with."""

import functools

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import symciper

LAGS = 4
TERMS = {"y[t-1]", "u[t-3]"}


def make_record(rows=200, seed=0, noise=0.02):
    """Return a record of y[t] = 0.6*y[t-1] + u[t-3], with noise in the equation."""
    random = np.random.default_rng(seed)
    u = random.uniform(-1, 1, rows + 3)
    y = lfilter([1], [1, -0.6], u[:-3] + random.normal(0, noise, rows))
    return pd.DataFrame({"u": u[3:], "y": y})


def make_runs():
    """Return two runs, of 120 and 80 rows."""
    return pd.concat([make_record(120, 1).assign(run="a"), make_record(80, 2).assign(run="b")], ignore_index=True)


@functools.cache
def search_plain_record():
    return symciper.discover(make_record(), "y", lags=LAGS)


def get_coefficients(model):
    return dict(zip(map(str, model.terms), model.coefficients, strict=True))


def simulate_by_hand(model, record):
    """Run a model that has the true terms."""
    coefficients = get_coefficients(model)
    u, y = record.u.to_numpy(), record.y.to_numpy().copy()
    for t in range(LAGS, len(y)):
        y[t] = model.intercept + coefficients["y[t-1]"] * y[t - 1] + coefficients["u[t-3]"] * u[t - 3]
    return y
