"""How often partial differential equations are found in one noisy simulation, and how fast, beside PySINDy's weak form.

    python examples/benchmarks/pdes.py [--jobs 2] [--cases Fisher beam]

The noise is a share of each field's standard deviation. A case counts as found if it has the true order in time and
exactly the true terms, with coefficients within 20%. Its error is the norm of the errors of all coefficients, false
terms included, over the norm of the true ones.

symciper has its defaults. PySINDy is told the order in time and the highest derivative, and that products are at most
cubic. It is run with STLSQ on a grid of thresholds, ridges and windows, with plain and normalised columns. The truth
then picks from the grid, which a user cannot do: once for each noise level ("one setting"), and once for each run
("best setting"). Its time is that of a single setting. It is left out where its library cannot write the truth.
"""

import itertools
import math
import re
from typing import NamedTuple

import numpy as np
import pysindy
import sympy
from common import parser, print_table, run_all, timed
from simulated_fields import CASES, read_equations, simulate

import symciper

NOISES = 0, 0.01, 0.1, 0.2, 0.5
THRESHOLDS = 0.003, 0.01, 0.02, 0.04, 0.08, 0.15, 0.3
RIDGES = 1e-10, 1e-5, 0.05
WINDOWS = 1 / 20, 1 / 10, 1 / 5  # half widths, as shares of each axis
WINDOW_COUNT = 300


class Outcome(NamedTuple):
    """For each setting of a method, whether it found the truth and its error. Then the seconds of one setting."""

    found: list[bool]
    errors: list[float]
    seconds: float
    verdict: str = ""


def list_coefficients(sides):
    """Return the coefficients of some right sides, by field and term."""
    return {
        (field, term): float(value)
        for field, side in sides.items()
        for term, value in sympy.expand(side).as_coefficients_dict().items()
        if value
    }


def judge(coefficients, truth):
    """Return whether some coefficients count as the truth, and their error."""
    found = coefficients.keys() == truth.keys() and all(abs(coefficients[key] / truth[key] - 1) <= 0.2 for key in truth)
    errors = [coefficients.get(key, 0) - truth.get(key, 0) for key in coefficients | truth]
    return found, math.hypot(*errors) / math.hypot(*truth.values())


def run_symciper(fields, axes, order, truth):
    system, seconds = timed(symciper.discover_pde, fields, *axes)
    sides = {field: model.expr for field, model in system.models.items()}
    found, error = judge(list_coefficients(sides), truth) if system.order == order else (False, 1.0)
    return Outcome([found], [error], seconds, system.verdict)


def build_weak_form(fields, axes, derivative_order, window):
    """Return PySINDy's terms, their columns and the rates."""
    np.random.seed(0)  # it places its windows at random
    axes = [*axes[1:], axes[0]]  # it takes the time last
    values = np.moveaxis(np.stack(list(fields.values()), axis=-1), 0, -2)
    library = pysindy.WeakPDELibrary(
        pysindy.PolynomialLibrary(3, include_bias=False),
        derivative_order=derivative_order,
        spatiotemporal_grid=np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1),
        include_bias=True,
        K=WINDOW_COUNT,
        H_xt=[window * np.ptp(axis) for axis in axes],
    )
    columns, rates = np.asarray(library.fit_transform(values)), np.asarray(library.convert_u_dot_integral(values))
    return library.get_feature_names(list(fields)), columns, rates


def read_term(name):
    """Return a term that PySINDy writes as "u^2 vu_11"."""
    term = sympy.Integer(1)
    for field, axes, exponent in re.findall(r"([a-z])(_\d+)?(?:\^(\d))?", name):
        term *= sympy.Symbol(field + axes.translate(str.maketrans("123", "xyz"))) ** int(exponent or 1)
    return term


def run_pysindy(fields, axes, truth):
    """Return None if the library lacks a true term."""
    derivative_order = max(len(symbol.name) - 2 for _, term in truth for symbol in term.free_symbols)
    judgements, seconds = [], []
    for window in WINDOWS:
        (names, columns, rates), setting_up = timed(build_weak_form, fields, axes, derivative_order, window)
        terms = [read_term(name) for name in names]
        if any(term not in terms for _, term in truth):
            return None
        for threshold, ridge, is_normalised in itertools.product(THRESHOLDS, RIDGES, (False, True)):
            # The scales give the ridge the same weight in every case. Normalised, a threshold is a share of the rate.
            column_scales = np.linalg.norm(columns if is_normalised else columns[:, :1], axis=0)
            rate_scales = np.linalg.norm(rates, axis=0) if is_normalised else column_scales
            optimizer = pysindy.STLSQ(threshold, alpha=ridge)
            fitted, solving = timed(optimizer.fit, columns / column_scales, rates / rate_scales)
            matrix = fitted.coef_ * rate_scales[:, None] / column_scales
            keys = itertools.product(fields, terms)
            judgements.append(judge({key: value for key, value in zip(keys, matrix.flat, strict=True) if value}, truth))
            seconds.append(setting_up + solving)
    return Outcome(*zip(*judgements, strict=True), np.mean(seconds))


def run_case(name):
    """Return the outcomes of symciper and of PySINDy for each level of noise."""
    order, sides = read_equations(CASES[name].equations)
    truth = list_coefficients(sides)
    clean, axes = simulate(CASES[name])
    outcomes = []
    for noise in NOISES:
        rng = np.random.default_rng(1)
        fields = {key: field + noise * field.std() * rng.normal(size=field.shape) for key, field in clean.items()}
        theirs = run_pysindy(fields, axes, truth) if order == 1 else None
        outcomes.append((run_symciper(fields, axes, order, truth), theirs))
    return outcomes


def summarise(found, errors):
    return f"{np.sum(found)}, {100 * np.median(errors):.2g}%"


def print_results(results):
    rows = []
    for noise, pairs in zip(NOISES, zip(*results, strict=True), strict=True):
        all_ours = [ours for ours, _ in pairs]
        ours, theirs = zip(*(pair for pair in pairs if pair[1]), strict=True)
        found, errors = np.array([each.found for each in theirs]), np.array([each.errors for each in theirs])
        setting = np.lexsort([np.median(errors, axis=0), -found.sum(axis=0)])[0]
        rows.append(
            [
                f"{noise:.0%}",
                summarise([each.found for each in all_ours], [each.errors for each in all_ours]),
                sum(each.verdict == "law" and not each.found[0] for each in all_ours),
                summarise([each.found for each in ours], [each.errors for each in ours]),
                summarise(found[:, setting], errors[:, setting]),
                summarise(found.any(axis=1), errors.min(axis=1)),
            ]
        )
    pairs = list(itertools.chain(*results))
    shared = [pair for pair in pairs if pair[1]]
    groups = [ours for ours, _ in pairs], [ours for ours, _ in shared], [theirs for _, theirs in shared]
    seconds = [f"{np.median([each.seconds for each in group]):.2f}" for group in groups]
    rows.append(["Median seconds", seconds[0], "", seconds[1], seconds[2], ""])
    headings = ["Noise", f"symciper, all {len(results)}", 'Wrong, yet "law"', f"symciper, {len(theirs)} shared"]
    print_table([*headings, "PySINDy, one setting", "PySINDy, best setting"], rows)


def main():
    flags = parser(__doc__)
    flags.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    arguments = flags.parse_args()
    results = run_all(run_case, [(name,) for name in arguments.cases], arguments.jobs)
    print_results(results)
    for name, outcomes in zip(arguments.cases, results, strict=True):
        missed = [f"{noise:.0%}" for noise, (ours, _) in zip(NOISES, outcomes, strict=True) if not ours.found[0]]
        if missed:
            print(f"symciper missed {name} at {', '.join(missed)}")


if __name__ == "__main__":
    main()
