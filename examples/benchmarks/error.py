"""Ten-fold error on real tables, beside a straight line, selection from all monomials, and boosted trees.

    python examples/benchmarks/error.py TABLE.csv...

The last column of each file is its target. The error is the root relative squared error: 1 is no better than the
mean. symciper has its defaults, and then language="piecewise". The peers' library is of the standardised inputs, up
to the highest degree, at most 3, that gives no more than 600 columns.
"""

import math
from functools import partial
from pathlib import Path

import numpy as np
from common import PEERS, Library, discovered, geometric_mean, parser, print_table, read_numbers, run_all, ten_folds
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LinearRegression

import symciper


def selected(peer, X, y):
    degree = next((degree for degree in (3, 2) if math.comb(X.shape[1] + degree, degree) <= 600), 1)
    return Library(peer, degree, X, y, centre=True)


METHODS = {
    "symciper": discovered,
    "piecewise": lambda X, y: symciper.discover(X, y, language="piecewise", progress=False).best,
    "line": lambda X, y: LinearRegression().fit(X, y),
    **{peer: partial(selected, peer) for peer in PEERS},
    "boosted trees": lambda X, y: HistGradientBoostingRegressor(random_state=0).fit(X, y),
}


def trial(path, method):
    error, models, seconds = ten_folds(METHODS[method], *read_numbers(path))
    sizes = [len(m.exponents) if method in PEERS else getattr(m, "size", np.nan) for m in models]
    return error, np.mean(sizes), seconds


def main():
    arguments = parser(__doc__)
    arguments.add_argument("tables", nargs="+", type=Path)
    given = arguments.parse_args()
    outcomes = run_all(trial, [(path, method) for path in given.tables for method in METHODS], given.jobs)
    errors, sizes, seconds = np.reshape(outcomes, (len(given.tables), len(METHODS), 3)).transpose(2, 0, 1)
    rows = [
        [path.stem, "{:,} × {}".format(*read_numbers(path)[0].shape), *(f"{error:.3f}" for error in own)]
        for path, own in zip(given.tables, errors, strict=True)
    ]
    rows.append(["Geometric mean", "", *(f"{geometric_mean(own):.3f}" for own in errors.T)])
    rows.append(["Median terms", "", *("" if np.isnan(size) else f"{size:.0f}" for size in np.median(sizes, axis=0))])
    rows.append(["Median seconds", "", *(f"{value:.2f}" for value in np.median(seconds, axis=0))])
    print_table(["Table", "Size", *METHODS], rows)


if __name__ == "__main__":
    main()
