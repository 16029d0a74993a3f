"""Record 64 seeded searches of simulated tables, or compare two records: what a change to the engine did.

python searches.py record before.json
python searches.py compare before.json after.json
"""

import argparse
import json
import math
import time
from functools import partial
from pathlib import Path

import dask.dataframe
import numpy as np
import pandas as pd
import sympy
from planted import Kind, planted
from scipy.integrate import solve_ivp
from threadpoolctl import threadpool_limits

import symciper

POLYNOMIALS = {
    "clean": Kind(200, 5, 4, 4, 0.0),
    "noisy": Kind(1000, 8, 4, 5, 0.1),
    "positive": Kind(1000, 6, 4, 4, 0.01, low=1),
    "few rows": Kind(60, 6, 3, 3, 0.02),
    "deep": Kind(1000, 5, 7, 4, 0.01),
    "wide": Kind(1000, 50, 3, 5, 0.05),
    "tall": Kind(50_000, 8, 4, 5, 0.3),
    "noise": Kind(100, 10, 1, 0, 1.0),
}
OPTIONS = {
    "max_size": {"max_size": 3},
    "max_degree": {"max_degree": 2},
    "max_length": {"max_length": 6},
    "require": {"require": "x0*x1"},
    "forbid": {"forbid": "x0 + x1^2"},
    "sub_of": {"sub_of": "x0^2*x1^2*x2 + x3^3"},
    "super_of": {"super_of": "x0*x3"},
    "hierarchy": {"hierarchy": True},
    "precision": {"precision": 0.5},
    "bic": {"score": "bic"},
    "cp": {"score": "cp", "max_size": 8},
    "proper": {"score": "proper"},
    "paper": {"refinement": "paper", "score": "adhoc"},
    "published": {"refinement": "paper", "score": "proper", "improvement": 1.0, "intercept": True, "center": False},
    "counts": {"sample_weight": np.resize([1, 3, 0, 2], 300)},
    "error bars": {"sigma": np.resize([0.1, 0.4], 300)},
}
LAWS = (
    "3*a**2*sqrt(b)/c",
    "0.02*a**0.8*b**0.37",
    "sqrt(a**2 + 2*b*c)",
    "(a*c + b*d)/(a + b)",
    "d*exp(-2*a*b/c)",
    "c*sin(5*a + 1)",
    "a/(1/b + 2/c)",
    "d/(1 + 20*exp(-a*b))",
    "a*b*log(c/d) + b",
    "a*b/sqrt(1 - c**2/(12*d**2))",
)
SYSTEMS = {
    "predators": (lambda x, y: [x - 0.5 * x * y, 0.4 * x * y - 1.5 * y], [5, 1]),
    "limit cycle": (lambda x, y: [x - y - x * (x * x + y * y), x + y - y * (x * x + y * y)], [0.1, 0]),
    "pendulum": (lambda x, y: [y, -0.1 * y - np.sin(x)], [2.8, 0]),
}


def law(formula, noise, relative=False, **options):
    random, truth = np.random.default_rng(len(formula)), sympy.sympify(formula)
    table = {name: random.uniform(1, 3, 400) for name in sorted(map(str, truth.free_symbols))}
    y = sympy.lambdify(list(table), truth)(*table.values())
    y = y + noise * (y if relative else y.std()) * random.normal(size=len(y))
    return partial(symciper.discover, table, y, language="laws", **options)


def system(name, noise):
    (field, start), t = SYSTEMS[name], np.linspace(0, 15, 600)
    run = solve_ivp(lambda _, state: field(*state), (0, 15), start, t_eval=t, rtol=1e-10, atol=1e-10).y.T
    run += noise * run.std(axis=0) * np.random.default_rng(0).normal(size=run.shape)
    return partial(symciper.discover_dynamics, run, t, language="laws" if name == "pendulum" else "polynomial")


def cases():
    for name, kind in POLYNOMIALS.items():
        yield f"polynomial, {name}", partial(symciper.discover, *planted(kind, 0)[:2])
    X, y, _ = planted(Kind(300, 4, 3, 5, 0.1), 1)
    for name, options in OPTIONS.items():
        yield f"option {name}", partial(symciper.discover, X, y, **options)
    random = np.random.default_rng(0)
    year, size = 1990 + 30 * random.random(200), 10 ** random.uniform(0, 2, 200)
    yield "centred", partial(symciper.discover, year, (year - 2005) ** 3 + random.normal(0, 20, 200))
    for noise in ("relative", "auto"):
        yield f"noise {noise}", partial(symciper.discover, size, size**2 * random.normal(1, 0.05, 200), noise=noise)
    for rows in (200, 2000, 20_000):
        X = random.lognormal(0, 1, (rows, 2))
        y = 3 * np.log1p(X[:, 0]) + np.sqrt(X[:, 1]) + random.normal(0, 0.3, rows)
        yield f"long tails, {rows} rows", partial(symciper.discover, X, y)
    for seed in range(3):
        X, y, _ = planted(Kind(30_000, 5, 3, 4, 0.5), seed)
        table = dask.dataframe.from_pandas(pd.DataFrame(X).add_prefix("x").assign(y=y), npartitions=3)
        yield f"Dask {seed}", partial(symciper.discover, table, "y")
    for formula in LAWS:
        yield from ((f"{formula} at {noise:.0%}", law(formula, noise)) for noise in (0, 0.02))
    yield from ((f"{formula}, relative", law(formula, 0.03, relative=True)) for formula in LAWS[:5:2])
    yield "law with units", law("a*sqrt(b/c)", 0.01, units={"a": "1", "b": "m", "c": "m/s^2", "y": "s"})
    yield "law with require", law("a*b + 2/c", 0.01, require="a*b")
    for name in SYSTEMS:
        yield from ((f"{name} at {noise:.0%}", system(name, noise)) for noise in (0, 0.01))


def outcome(search):
    start = time.process_time()
    found = search()
    models = found.models.values() if isinstance(found, symciper.System) else [found.best]
    return {
        "terms": "; ".join(str(model.structure) for model in models),
        "bits": sum(model.bits for model in models),
        "fitted": found.stats.fitted if isinstance(found, symciper.Result) else 0,
        "seconds": time.process_time() - start,
    }


def compare(before, after):
    for name, old in before.items():
        new = after[name]
        if old["terms"] != new["terms"] or abs(old["bits"] - new["bits"]) > 0.05:
            print(f"{name}: {new['bits'] - old['bits']:+.2f} bits, {old['terms'][:70]}  ->  {new['terms'][:70]}")
        if old["fitted"] != new["fitted"]:
            print(f"{name}: {old['fitted']} -> {new['fitted']} fits, {old['seconds']:.2f} -> {new['seconds']:.2f} s")
    for figure in ("bits", "fitted", "seconds"):
        old, new = (math.fsum(case[figure] for case in record.values()) for record in (before, after))
        print(f"{figure} in all {len(before)}: {old:,.1f} -> {new:,.1f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("action", choices=["record", "compare"])
    parser.add_argument("paths", type=Path, nargs="+")
    arguments = parser.parse_args()
    if arguments.action == "record":
        with threadpool_limits(1):
            arguments.paths[0].write_text(json.dumps({name: outcome(search) for name, search in cases()}, indent=1))
    else:
        compare(*(json.loads(path.read_text()) for path in arguments.paths))
