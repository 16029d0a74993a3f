"""How often textbook curves are found, and called laws, beside Operon at the same time and at ten times as much.

    python examples/benchmarks/curves.py CURVES.csv [--noises 0 0.01] [--times 1 10]

CURVES.csv has the columns name, formula and ranges ("t:0:8"); 200 rows are drawn for each formula, evenly in the
logarithm where a range spans over two decades. Noise is a share of the target's standard deviation.

Both tools have one judge, on noise-free rows from a range that is a fifth longer:

- Right form: with its numbers refitted, and any exponent that is no multiple of a half, the expression is the truth
  to 1e-8, and it needs each number but an added constant, which Operon always has.
- Accurate: R² is over 0.999 there, with no refit.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import sympy
from common import parser, print_table, run_all, timed
from laws import expression, has_right_form, operon, values

import symciper

ROWS = 200


def drawn(ranges, rng, reach=1.0):
    ends = [tuple(map(float, entry.split(":")[1:])) for entry in ranges.split()]
    shares = rng.uniform(0, reach, (len(ends), ROWS))
    return np.column_stack(
        [a * (b / a) ** s if 0 < 100 * a < b else a + (b - a) * s for (a, b), s in zip(ends, shares, strict=True)]
    )


def judged(expr, symbols, X, truth):
    loose = expr.replace(
        lambda part: part.is_Pow and part.exp.is_Rational and part.exp.q > 2, lambda part: part.base ** part.exp.evalf()
    )
    accurate = np.mean((values(expr, symbols, X) - truth) ** 2) < 0.001 * truth.var()
    return has_right_form(loose, symbols, X, truth, exponents=True), accurate


def trial(formula, ranges, noise, times):
    """Return, for each method, the judge's two answers and the seconds; and symciper's verdict."""
    symbols, rng = [sympy.Symbol(entry.split(":")[0]) for entry in ranges.split()], np.random.default_rng(1)
    truth, X, fresh = expression(formula, symbols), drawn(ranges, rng), drawn(ranges, rng, 1.2)
    y, fresh = values(truth, symbols, X), fresh[np.isfinite(values(truth, symbols, fresh))]
    y = y + rng.normal(0, noise * y.std(), ROWS)
    table = dict(zip(map(str, symbols), X.T, strict=True))
    found, seconds = timed(symciper.discover, table, y, language="laws", progress=False)
    methods = {"symciper": (found.best.expr, seconds)}
    methods |= {f"Operon, {factor}× the time": timed(operon, X, y, symbols, factor * seconds) for factor in times}
    wanted = values(truth, symbols, fresh)
    return {name: (*judged(expr, symbols, fresh, wanted), s) for name, (expr, s) in methods.items()}, found.verdict


def main():
    arguments = parser(__doc__)
    arguments.add_argument("curves", type=Path)
    arguments.add_argument("--noises", type=float, nargs="+", default=[0, 0.01])
    arguments.add_argument("--times", type=int, nargs="*", default=[1, 10], help="Operon's time, as multiples of ours")
    given = arguments.parse_args()
    curves, rows = pd.read_csv(given.curves), []
    for noise in given.noises:
        cases = [(curve.formula, curve.ranges, noise, given.times) for curve in curves.itertuples()]
        outcomes, verdicts = zip(*run_all(trial, cases, given.jobs), strict=True)
        scores = {method: np.array([outcome[method] for outcome in outcomes]) for method in outcomes[0]}
        right, called = scores["symciper"][:, 0] > 0, np.array(verdicts) == "law"
        print(f"At {noise:.0%} noise, {called.sum()} are called laws, of which {(called & right).sum()} are right.")
        print("  symciper misses:", *curves.name[~right])
        for method, score in scores.items():
            rows.append([f"{noise:.0%}", method, *(f"{n:.0f}" for n in score.sum(0)[:2]), f"{score[:, 2].mean():.1f}"])
            for rule, wins in zip(("right", "accurate"), (score > scores["symciper"]).T, strict=False):
                if wins.any():
                    print(f"  {method} alone is {rule}:", *curves.name[wins], flush=True)
    print_table(["Noise", "Method", f"Right form, of {len(curves)}", "Accurate", "Mean seconds"], rows)


if __name__ == "__main__":
    main()
