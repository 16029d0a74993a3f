"""Fit NIST's nonlinear reference problems with symciper, curve_fit and lmfit, with and without starts.

FOLDER holds a CSV file for each problem, whose target is y, and certified.json, which gives for each its formula in
b1, b2, ..., its target, start1, start2, values and rss. A problem is solved if its sum of squares is within a
millionth of the certified one. Without a start, curve_fit and lmfit set out from ones, which is curve_fit's default.
"""

import json
from pathlib import Path

import lmfit
import numpy as np
import pandas as pd
import sympy
from common import parser, print_table, run_all, timed
from scipy.optimize import curve_fit

import symciper
from symciper.algebra.parser import parse

STARTS = {"no start": None, "far start": "start1", "near start": "start2"}


def by_symciper(formula, function, X, y, starts):
    return [estimate.value for estimate in symciper.fit(X, y, formula, parameters=starts).parameters.values()]


def by_curve_fit(formula, function, X, y, starts):
    return curve_fit(function, X.to_numpy().T, y, ones_for_none(starts), maxfev=20_000)[0]


def by_lmfit(formula, function, X, y, starts):
    parameters, inputs = lmfit.create_params(**dict(zip(starts, ones_for_none(starts), strict=True))), X.to_numpy().T
    found = lmfit.minimize(lambda now: function(inputs, *now.valuesdict().values()) - y, parameters, max_nfev=20_000)
    return list(found.params.valuesdict().values())


def ones_for_none(starts):
    return [1.0 if start is None else start for start in starts.values()]


TOOLS = {"symciper": by_symciper, "curve_fit": by_curve_fit, "lmfit": by_lmfit}


def attempt(path, problem, tool, start):
    """Return whether a tool solved a problem, and its processor seconds."""
    X = pd.read_csv(path)
    y = X.pop("y").to_numpy(float)
    y = np.log(y) if problem["target"] == "log(y)" else y
    names = [f"b{place + 1}" for place in range(len(problem["values"]))]
    symbols = {name: sympy.Symbol(name) for name in [*X, *names]}
    expression = sympy.Add(*parse(problem["formula"], symbols))
    function = sympy.lambdify([[symbols[name] for name in X], *map(symbols.get, names)], expression)
    starts = dict(zip(names, problem[start], strict=True)) if start else dict.fromkeys(names)
    values, seconds = timed(tried, TOOLS[tool], problem["formula"], function, X, y, starts)
    misfit = np.inf if values is None else np.square(function(X.to_numpy().T, *values) - y).sum()
    return bool(misfit <= problem["rss"] * (1 + 1e-6) + 1e-22), seconds


def tried(fit, *arguments):
    try:
        return fit(*arguments)
    except (RuntimeError, ValueError):  # each tool's way to give up
        return None


def main():
    options = parser(__doc__)
    options.add_argument("folder", type=Path)
    arguments = options.parse_args()
    problems, rows = json.loads((arguments.folder / "certified.json").read_text()), []
    for tool in TOOLS:
        cases = [
            (arguments.folder / f"{name}.csv", problem, tool, start)
            for start in STARTS.values()
            for name, problem in problems.items()
        ]
        solved, seconds = np.array(run_all(attempt, cases, arguments.jobs)).T.reshape(2, len(STARTS), -1)
        times = (f"{1000 * np.median(taken):.1f} ms" for taken in (seconds[0], seconds[1:]))
        rows.append([tool, *(f"{count:.0f}" for count in solved.sum(axis=1)), *times])
    print_table([f"Solved, of {len(problems)}", *STARTS, "median time, no start", "with a start"], rows)


if __name__ == "__main__":
    main()
