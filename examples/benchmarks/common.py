"""What the benchmarks share: their arguments, data folders, folds, peers and tables."""

import argparse
import math
import multiprocessing
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import abess
import numpy as np
import pandas as pd
from sklearn.linear_model import LassoLarsIC, OrthogonalMatchingPursuit, OrthogonalMatchingPursuitCV
from sklearn.model_selection import KFold
from sklearn.preprocessing import PolynomialFeatures
from threadpoolctl import threadpool_limits

import symciper

PEERS = "OMP", "abess", "lasso"


def parser(description):
    made = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    made.add_argument("--jobs", type=int, default=2, help="processes, each with one thread (default: 2)")
    return made


def run_all(function, cases, jobs, fresh=False):
    """Return the outcomes of some cases. With `fresh`, each gets a new process, whose peak memory is its own."""
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(jobs, context, max_tasks_per_child=1 if fresh else None) as pool:
        return list(pool.map(partial(_on_one_thread, function), cases))


def _on_one_thread(function, case):
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        return function(*case)


def timed(function, *arguments, **options):
    """Return a call's result and its processor seconds."""
    start = time.process_time()
    return function(*arguments, **options), time.process_time() - start


def print_table(headings, rows):
    lines = headings, ["---", *["---:"] * (len(headings) - 1)], *rows
    print("", *(f"| {' | '.join(map(str, cells))} |" for cells in lines), sep="\n", flush=True)


def geometric_mean(values):
    return math.exp(np.mean(np.log(list(values))))


def read_numbers(path):
    """Return a CSV file's complete rows as inputs, with text as indicators, and its last column as the target."""
    table = pd.read_csv(path).dropna()
    return pd.get_dummies(table.iloc[:, :-1], drop_first=True).to_numpy(float), table.iloc[:, -1].to_numpy(float)


def ten_folds(fit, X, y):
    """Return the root relative squared error on rows left out, the ten models, and the mean seconds of a fit."""
    errors, plain, models, seconds = 0.0, 0.0, [], 0.0
    for known, new in KFold(10, shuffle=True, random_state=0).split(X):
        model, taken = timed(fit, X[known], y[known])
        errors += np.square(y[new] - model.predict(X[new])).sum()
        plain += np.square(y[new] - y[known].mean()).sum()
        models.append(model)
        seconds += taken
    return math.sqrt(errors / plain), models, seconds / 10


def discovered(X, y, **options):
    return symciper.discover(X, y, progress=False, **options).best


class Library:
    """A peer: every monomial up to a degree, scaled to unit variance, and a method that selects among them.

    OMP chooses its size by five-fold cross-validation, or is given `most` where that would not fit in memory.
    abess and the lasso choose theirs by an information criterion.
    """

    def __init__(self, peer, degree, X, y, most=60, centre=False):
        self.origin, self.unit = (X.mean(axis=0), X.std(axis=0) + (np.ptp(X, axis=0) == 0)) if centre else (0, 1)
        self.monomials = PolynomialFeatures(degree, include_bias=False).fit(X)
        columns = self.monomials.transform((X - self.origin) / self.unit)
        self.mean, self.spread = columns.mean(axis=0), columns.std(axis=0)
        self.varying = self.spread > 1e-9 * np.abs(self.mean)
        self.level, self.size = y.mean(), y.std()
        columns, most = self._scaled(columns), min(most, self.varying.sum(), len(y) // 2)
        self.selector = _selector(peer, *columns.shape, most).fit(columns, (y - self.level) / self.size)

    @property
    def exponents(self):
        """The chosen monomials, without those whose coefficient is round-off."""
        return set(map(tuple, self.monomials.powers_[self.varying][np.abs(self.selector.coef_) > 1e-8].tolist()))

    def predict(self, X):
        columns = self._scaled(self.monomials.transform((X - self.origin) / self.unit))
        return self.level + self.size * np.ravel(self.selector.predict(columns))

    def _scaled(self, columns):
        columns -= self.mean
        columns /= np.where(self.varying, self.spread, 1)
        return columns if self.varying.all() else columns[:, self.varying]


def _selector(peer, rows, columns, most):
    if peer == "abess":
        return abess.LinearRegression(support_size=list(range(most + 1)))
    if peer == "lasso":
        # With more columns than rows it cannot estimate the noise, and is told 1% of the target's variance.
        return LassoLarsIC("bic", max_iter=4 * most, noise_variance=None if rows > columns + 1 else 0.01)
    if columns > 20_000:
        return OrthogonalMatchingPursuit(n_nonzero_coefs=most, precompute=False)
    return OrthogonalMatchingPursuitCV(max_iter=most)
