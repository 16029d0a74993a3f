"""How often textbook systems are found from two short runs, and how fast, beside PySINDy's weak form.

    python examples/benchmarks/systems.py SYSTEMS.csv

The file has a system in each row: its name, its equations in x0, x1, ... and two starts, each set apart by semicolons.
Each run has 150 samples from 0 to 10, times 1 + noise*N(0, 1). A system counts if every equation has the right form.

symciper has language="laws" and 20 s. PySINDy has all cubic monomials and, beside them, each true term with the numbers
inside it already right, which no user could give it. The truth also picks its threshold and its window from a grid.
"""

import itertools
from pathlib import Path

import numpy as np
import pandas as pd
import pysindy
import sympy
from common import parser, print_table, run_all, timed
from dynamics import THRESHOLDS
from laws import has_right_form
from scipy.integrate import solve_ivp

import symciper

TIMES, NOISES, WINDOWS = np.linspace(0, 10, 150), (0, 0.01), (10, 25, 60)


def ours(runs, states, rates):
    options = {"names": list(map(str, states)), "language": "laws", "time_limit": 20, "progress": False}
    system, seconds = timed(symciper.discover_dynamics, runs, TIMES, **options)
    seen, rng = np.vstack(runs), np.random.default_rng(0)
    box = seen.min(axis=0) + np.ptp(seen, axis=0) * rng.uniform(-0.2, 1.2, (400, len(states)))
    with np.errstate(all="ignore"):
        truth = np.array([sympy.lambdify(states, rate)(*box.T) for rate in rates])
        known = np.isfinite(truth).all(axis=0)
        pairs = zip(system.models.values(), truth, strict=True)
        right = all(has_right_form(model.expr, states, box[known], values[known], True) for model, values in pairs)
    return right, system.verdict == "law", seconds


def theirs(runs, states, rates):
    """Return whether each setting gives exactly the true terms."""
    truths = [{term.as_independent(*states)[1] for term in sympy.Add.make_args(sympy.expand_mul(r))} for r in rates]
    terms = sorted(set(sympy.itermonomials(states, 3)).union(*truths), key=str)
    functions = [sympy.lambdify(states, term) for term in terms]
    with np.errstate(all="ignore"):
        values = [np.nan_to_num(np.transpose([f(*run.T) + 0 * TIMES for f in functions])) for run in runs]
    hits = []
    for width in WINDOWS:
        np.random.seed(0)  # it places its windows at random
        library = pysindy.WeakPDELibrary(
            pysindy.IdentityLibrary(), spatiotemporal_grid=TIMES, K=200, H_xt=TIMES[width // 2]
        )
        columns = np.vstack([library.fit_transform(own) for own in values])
        targets = np.vstack([library.convert_u_dot_integral(run) for run in runs])
        scale = columns[:, terms.index(1)].mean()
        for threshold, ridge in itertools.product((1e-4, 1e-3, 3e-3, *THRESHOLDS), (0.05, 1e-8)):
            fitted = pysindy.STLSQ(threshold, ridge).fit(np.asarray(columns) / scale, np.asarray(targets) / scale)
            hits.append([set(itertools.compress(terms, row)) for row in fitted.coef_] == truths)
    return hits


def trial(equations, starts, noise):
    rates = [sympy.sympify(text) for text in equations.split(";")]
    states, rng = sympy.symbols(f"x:{len(rates)}"), np.random.default_rng(0)
    field, runs = sympy.lambdify(states, rates), []
    for start in starts.split(";"):
        run = solve_ivp(
            lambda _, v: field(*v), (0, 10), list(map(float, start.split())), "DOP853", TIMES, rtol=1e-12, atol=1e-14
        )
        runs.append(run.y.T * (1 + noise * rng.normal(size=run.y.T.shape)))
    return *ours(runs, states, rates), theirs(runs, states, rates)


def main():
    flags = parser(__doc__)
    flags.add_argument("systems", type=Path)
    given = flags.parse_args()
    systems, rows = pd.read_csv(given.systems), []
    for noise in NOISES:
        outcomes = run_all(trial, [(row.equations, row.starts, noise) for row in systems.itertuples()], given.jobs)
        right, called, seconds, hits = map(np.array, zip(*outcomes, strict=True))
        counts = right.sum(), called.sum(), (right & called).sum(), hits.sum(axis=0).max(), hits.any(axis=1).sum()
        rows.append([f"{noise:.0%}", *map(str, counts), f"{seconds.mean():.1f}"])
        print(f"At {noise:.0%} only PySINDy finds:", *systems.name[hits.any(axis=1) & ~right])
        print(f"At {noise:.0%} neither finds:", *systems.name[~hits.any(axis=1) & ~right])
    heads = "symciper", 'Called "law"', "Both", "PySINDy, one setting", "PySINDy, best setting", "symciper's seconds"
    print_table([f"Found, of {len(systems)}", *heads], rows)


if __name__ == "__main__":
    main()
