"""How often the Feynman and Strogatz formulas are found, with and without units, beside Operon.

    python examples/benchmarks/laws.py FEYNMAN.csv STROGATZ_FOLDER [--noises 0 0.01]

FEYNMAN.csv has the columns name, formula and ranges ("x:1:5 y:1:3"); 1,000 rows are drawn for each formula. The
folder has formulas.csv (name, formula) and, for each name, a file of the columns x, y and label. Noise is a share of
the target's root mean square. Operon gets the seconds that symciper took on the same table, rounded up.

Three rules are applied, all on noise-free rows:

- SRBench's: the expression differs from the truth by a constant or a constant factor, with its numbers as they are
  or rounded to three decimals. It is tested on numbers, to 1e-6, and not by simplifying.
- Right form: with its numbers refitted, exponents aside, it is the truth to 1e-8, and it needs each of them but
  an added constant, which Operon always has.
- Accurate: R² is over 0.999.
"""

import math
from pathlib import Path

import numpy as np
import pandas as pd
import sympy
from common import discovered, parser, print_table, run_all, timed
from feynman_units import units_of
from pyoperon.sklearn import SymbolicRegressor
from scipy.optimize import least_squares
from sympy.utilities.lambdify import implemented_function

from symciper.algebra.parser import parse

ROWS = 1000
MOST_NUMBERS = 16
RULES = "SRBench's rule", "Right form", "Accurate"


def expression(text, symbols):
    return sympy.Add(*parse(text.replace("cot(", "1/tan("), {symbol.name: symbol for symbol in symbols}))


def values(expr, symbols, X):
    return sympy.lambdify(symbols, expr, dummify=True)(*X.T) + np.zeros(len(X))


def feynman_laws(path):
    """Yield each law's suite, name, formula, variables, rows to search and rows to test."""
    for law in pd.read_csv(path).itertuples():
        names, *ends = zip(*(entry.split(":") for entry in law.ranges.split()), strict=True)
        X = np.random.default_rng(1).uniform(*np.array(ends, float), (2, ROWS, len(names)))
        yield "Feynman", law.name, law.formula, names, *X


def strogatz_laws(folder):
    for law in pd.read_csv(folder / "formulas.csv").itertuples():
        X = np.random.default_rng(1).permutation(pd.read_csv(folder / f"{law.name}.csv")[["x", "y"]].to_numpy())
        yield "Strogatz", law.name, law.formula, ("x", "y"), *np.split(X, [3 * len(X) // 4])


def operon(X, y, symbols, seconds):
    """Run Operon with the functions that the formulas use, and let it choose from its front by code length."""
    search = SymbolicRegressor(
        "add,sub,mul,div,square,sqrt,exp,log,sin,cos,tanh,asin,constant,variable",
        objectives=["r2", "length"],
        optimizer_iterations=5,
        population_size=500,
        max_length=30,
        generations=10**6,
        max_evaluations=10**9,
        max_time=math.ceil(seconds),
        uncertainty=[0.01 * float(y.std())],
        random_state=0,
    ).fit(X, y)
    # The text is all Operon's, names too. It nests tanh past what our parser allows, as SymPy can take hours over
    # that, so SymPy gets a tanh of which it knows only the values.
    names = {f"X{place}": symbol for place, symbol in enumerate(symbols)}
    text = search.get_model_string(search.model_, 12, list(names)).replace("^", "**")
    return sympy.parse_expr(text, names | {"tanh": implemented_function("tanh", np.tanh)})


def rounded(expr):
    return expr.xreplace({number: sympy.Float(round(float(number), 3)) or 0 for number in expr.atoms(sympy.Float)})


def differs_by_a_constant(found, truth):
    shifted, scaled = (
        np.ptp(found - truth) < 1e-6 * truth.std(),
        np.ptp(found / truth) < 1e-6 * abs(found / truth).mean(),
    )
    return bool(shifted or scaled)


def has_right_form(expr, symbols, X, truth, exponents=False):
    held = set() if exponents else {power.exp for power in expr.atoms(sympy.Pow)}
    numbers = sorted(expr.atoms(sympy.Float) - held)
    if len(numbers) > MOST_NUMBERS:
        return False
    knobs = [sympy.Dummy() for _ in numbers]
    free = expr.xreplace({number: number * knob for number, knob in zip(numbers, knobs, strict=True)})
    function = sympy.lambdify([knobs, symbols], free, dummify=True)

    def errors(turned):
        return np.nan_to_num((function(turned, X.T) - truth) / truth.std(), nan=10).clip(-10, 10)

    best = least_squares(errors, np.ones(len(knobs)), xtol=1e-15, ftol=1e-15, max_nfev=60).x if knobs else np.ones(0)
    dropped = np.eye(len(knobs))[[number != expr.as_coeff_Add()[0] for number in numbers]] if knobs else []
    return abs(errors(best)).max() < 1e-8 <= min((abs(errors(best - best * one)).max() for one in dropped), default=1)


def verdicts(expr, truth, symbols, X):
    found, wanted = (values(e, symbols, X) for e in (expr, truth))
    short = (values(rounded(e), symbols, X) for e in (expr, truth.evalf()))
    return (
        differs_by_a_constant(found, wanted) or differs_by_a_constant(*short),
        has_right_form(expr, symbols, X, wanted),
        np.mean((found - wanted) ** 2) < 0.001 * wanted.var(),
    )


def trial(law, noise):
    """Return, for each method, the three verdicts and the seconds."""
    suite, _, formula, names, X, fresh = law
    symbols = [sympy.Symbol(name) for name in names]
    truth = expression(formula, symbols)
    y = values(truth, symbols, X)
    y = y + np.random.default_rng(2).normal(0, noise * np.sqrt(np.mean(y**2)), len(y))
    table = dict(zip(names, X.T, strict=True)) | {"target": y}
    model, seconds = timed(discovered, table, "target", language="laws")
    found = {"symciper": (model.expr, seconds), "Operon": timed(operon, X, y, symbols, seconds)}
    if suite == "Feynman":
        model, seconds = timed(discovered, table, "target", language="laws", units=units_of(truth, symbols))
        found["symciper with units"] = model.expr, seconds
    return {method: (*verdicts(expr, truth, symbols, fresh), seconds) for method, (expr, seconds) in found.items()}


def main():
    arguments = parser(__doc__)
    arguments.add_argument("feynman", type=Path)
    arguments.add_argument("strogatz", type=Path)
    arguments.add_argument("--noises", type=float, nargs="+", default=[0, 0.01])
    given = arguments.parse_args()
    laws = [*feynman_laws(given.feynman), *strogatz_laws(given.strogatz)]
    rows = []
    for noise in given.noises:
        outcomes = run_all(trial, [(law, noise) for law in laws], given.jobs)
        for suite in ("Feynman", "Strogatz"):
            own = [outcome for law, outcome in zip(laws, outcomes, strict=True) if law[0] == suite]
            for method in sorted(own[0], key=str.lower, reverse=True):
                *shares, seconds = np.mean([outcome[method] for outcome in own], axis=0)
                rows.append([f"{suite}, {noise:.0%}", method, *(f"{share:.0%}" for share in shares), f"{seconds:.1f}"])
        missed = (law[1] for law, outcome in zip(laws, outcomes, strict=True) if not outcome["symciper"][1])
        print(f"Not in the right form at {noise:.0%} noise:", *missed, flush=True)
    print_table(["Formulas, noise", "Method", *RULES, "Mean seconds"], rows)


if __name__ == "__main__":
    main()
