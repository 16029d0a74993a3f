"""Every pair of features works together, or is refused for a stated reason.

One seeded table of combinations covers the pairs. Each combination is searched on a simulated table, held
against NumPy's least squares and its own constraints, and then put to every use that a model has.
"""

import ctypes
import itertools
import random
import shutil
import subprocess
from xml.etree import ElementTree

import dask.dataframe as dd
import formulas
import numpy as np
import pandas as pd
import pytest
import scipy.stats
import sympy
from matplotlib.figure import Figure

import symciper
from symciper.scores import SCORES

a, b, c = sympy.symbols("a b c")
LAWS = symciper.Language(
    half_exponents=False, fitted_exponents=False, functions=(), pairs=False, scaled=(), links=["log(y)"], ratios=False
)
UNITS = {"a": "m", "b": "m", "c": "m^2", "y": "m^2"}
LEVELS = {"text": ["north", "south"], "codes": [3.0, 7.0]}
NOISE, PRECISION = 0.02, 0.1

# Each feature's settings, and the options that they stand for. A feature may also be left off.
FEATURES = {
    "weights": {"weights": {"sample_weight": "n"}},
    "errors": {"error bars": {"sigma": "bar"}, "relative": {"noise": "relative"}, "auto noise": {"noise": "auto"}},
    "category": {"text": {}, "codes": {"categorical": ["g"]}},
    "missing": {"missing": {"missing": "drop"}},
    "table": {"dask": {}},
    "center": {"centred": {"center": True}, "raw": {"center": False}},
    "intercept": {"constant": {"intercept": True}, "no constant": {"intercept": False}},
    "limit": {"max_size": {"max_size": 4}, "max_length": {"max_length": 6}, "max_degree": {"max_degree": 2}},
    "require": {"require": {"require": "c"}},
    "forbid": {"forbid": {"forbid": "a^2"}},
    "sub_of": {"sub_of": {"sub_of": "a^2*b + c*g"}},
    "super_of": {"super_of": {"super_of": "b"}},
    "hierarchy": {"hierarchy": {"hierarchy": True}},
    "initial": {"initial": {"initial": "a*b + c"}},
    "language": {"laws": {"language": LAWS}},
    "units": {"units": {"units": UNITS}, "coefficient units": {"units": UNITS, "coefficient_units": True}},
    "score": {name: {"score": name} for name in SCORES if name != "nml"},
    "precision": {"precision": {"precision": PRECISION}},
    "time_limit": {"time limit": {"time_limit": 1e-9}},  # over at once, so that the outcome does not depend on speed
    "refinement": {"paper": {"refinement": "paper"}},
    "afterwards": {"plots": {}, "estimator": {}, "cross_validate": {}},  # too slow to follow every search
}
SETTINGS = {name: options for settings in FEATURES.values() for name, options in settings.items()}
REFUSED = {
    ("centred", "units"): "center=True needs centres that have units",
    ("constant", "units"): "constant",
    ("dask", "cross_validate"): "takes no Dask table",
    ("dask", "estimator"): "needs its rows in memory",
    ("centred", "laws"): "center=True",
    ("hierarchy", "units", "initial"): "contradict each other",  # the divisors of a*b are no areas
    ("hierarchy", "units", "super_of"): "contradict each other",
}


def pairs_in(settings):
    return set(map(frozenset, itertools.combinations(settings, 2)))


def covering(features, barred, rng):
    """Return combinations that hold every pair of settings but the barred ones. Each takes what adds most."""
    columns = [[f"{feature} off", *settings] for feature, settings in features.items()]
    left = pairs_in(itertools.chain(*columns)).difference(barred, *map(pairs_in, columns))
    while left:
        chosen = rng.choice(sorted(map(sorted, left)))
        for column in rng.sample(columns, len(columns)):
            if not set(column) & set(chosen):
                names = rng.sample(column, len(column))
                legal = [name for name in names if not any(bar <= {name, *chosen} for bar in barred)]
                chosen.append(max(legal, key=lambda name: sum(frozenset([name, other]) in left for other in chosen)))
        left -= pairs_in(chosen)
        yield tuple(name for name in SETTINGS if name in chosen)


COMBINATIONS = list(covering(FEATURES, set(map(frozenset, REFUSED)), random.Random(0)))


def truth(rows):
    return 2 * rows.a * rows.b + rows.c * (3 + rows.g.isin(["south", 7]))


def count_rows(on):
    """A Dask table is read only once if it fits in the sample of 5,000 rows, so most Dask tables are just larger."""
    return 5010 if "dask" in on and not {"plots", "time limit"} & set(on) else 48


def simulated(on, seed=0, gap="a"):
    """Return rows that a search has to use, and the table, in which they lie among rows that it must not."""
    rng, count = np.random.default_rng(seed), count_rows(on)
    rows = pd.DataFrame(rng.uniform(1, 3, (count, 3)), columns=list("abc"))
    rows["g"] = np.resize(next((LEVELS[kind] for kind in LEVELS if kind in on), ["north"]), count)
    rows["n"] = rng.integers(1, 4, count) if "weights" in on else 1
    rows["bar"] = NOISE * (
        rng.uniform(0.5, 2, count) if "error bars" in on else truth(rows) / 15 if "relative" in on else 1
    )
    rows["y"] = truth(rows) + rows.bar * rng.normal(size=count)
    wild = rows[:2].assign(y=1000.0)
    unused = [wild.assign(n=0)] * ("weights" in on) + [wild.assign(**{gap: np.nan})] * ("missing" in on)
    table = pd.concat([rows[:5], *unused, rows[5:]], ignore_index=True)
    table = table[[*"abcg", *["n"] * ("weights" in on), *["bar"] * ("error bars" in on), "y"]]
    return rows, dd.from_pandas(table, npartitions=2) if "dask" in on else table


def options_of(on, only=None):
    options = {"beam_width": 2} | {key: value for name in on for key, value in SETTINGS[name].items()}
    return {key: value for key, value in options.items() if only is None or key in only}


def evaluated(expr, rows):
    return np.broadcast_to(
        sympy.lambdify(sympy.symbols("a b c g"), expr)(*(rows[x].to_numpy() for x in "abcg")), len(rows)
    )


def check_least_squares(model, rows, on):
    """The coefficients, their errors and the prediction intervals are those of the textbook."""
    summary, predicted = model.summary(), model.predict(rows)
    assert model.rows == len(rows)
    np.testing.assert_allclose(evaluated(model.expr, rows), predicted, rtol=1e-9, atol=1e-9)
    assert model.rmse == pytest.approx(np.sqrt(np.average((rows.y - predicted) ** 2, weights=rows.n)), rel=1e-6)
    assert (summary.noise == "error bars") == ("error bars" in on)
    assert summary.noise == "relative" or "relative" not in on
    if model.link != sympy.Symbol("y") or not summary.rows:
        return
    bars = {"absolute": 1, "relative": predicted, "error bars": rows.bar}[summary.noise]
    close = 1e-2 if summary.noise == "relative" and "dask" in on else 1e-5  # there the last digits would cost passes
    root, constant = (np.sqrt(rows.n) / bars).to_numpy(), [1] * (model.intercept != 0)
    design = np.column_stack([evaluated(term, rows) * root for term in [*constant, *model.terms]])
    numbers, (rss,), *_ = np.linalg.lstsq(design, rows.y * root, rcond=None)
    variance = 1 if "error bars" in on else rss / (rows.n.sum() - len(numbers))
    errors = np.sqrt(variance) * np.linalg.norm(np.linalg.pinv(design), axis=1)
    np.testing.assert_allclose([row.value for row in summary.rows], numbers, rtol=close)
    np.testing.assert_allclose(model.standard_errors, errors[len(constant) :], rtol=close)
    low, high = model.predict_interval(rows, level=0.9, sigma=rows.bar if "error bars" in on else None)
    doubt = np.linalg.norm(np.linalg.qr(design)[0], axis=1) / root
    noise = predicted if summary.noise == "relative" else bars
    critical = scipy.stats.t.ppf(0.95, np.inf if "error bars" in on else rows.n.sum() - len(numbers))
    np.testing.assert_allclose((high - low) / 2, critical * np.sqrt(variance) * np.hypot(doubt, noise), rtol=close)


def check_constraints(model, on):
    """Constraints are read off the structure, in which a centred variable or a level is one symbol."""
    plain = {s: sympy.Symbol(s.name.strip("(")[0]) for s in model.structure.free_symbols}
    terms = set(sympy.Add.make_args(model.structure.xreplace(plain))) - {0}
    terms = {term.as_coeff_Mul()[1] for term in terms}

    def divides(small, large):
        return all(0 < small.as_powers_dict()[x] <= large.as_powers_dict()[x] for x in small.free_symbols)

    holds = {
        "max_size": model.size <= 4,
        "max_length": model.length <= 6,
        "max_degree": model.degree <= 2,
        "require": c in terms,
        "forbid": a**2 not in terms,
        "sub_of": all(divides(term, a**2 * b) or divides(term, c * sympy.Symbol("g")) for term in terms),
        "super_of": any(divides(b, term) for term in terms),
        "hierarchy": all(term / x in {1, *terms} for term in terms for x in term.free_symbols if divides(x, term)),
        "constant": model.intercept != 0,
        "no constant": model.intercept == 0,
        "raw": not any(term.has(sympy.Add) for term in model.terms),
        "centred": not terms & {a, b, c} & set(model.terms),
        "units": all(term.subs({a: 2, b: 2, c: 4, "g": 1}) == 4 for term in terms) and not model.intercept,
    }
    assert [name for name in on if not holds.get(name, True)] == [], model


def check_copies(model, rows, on, folder):
    """A saved model, and each export of it, predicts the same."""
    model.save(folder / "model.json")
    loaded, expected = symciper.load(folder / "model.json"), model.predict(rows)
    assert (loaded.expr, str(loaded.summary())) == (model.expr, str(model.summary()))
    assert loaded.to_latex() == model.to_latex()
    exec(loaded.to_python(), module := {})
    np.testing.assert_allclose(module["predict"](*(rows[x] for x in "abcg")), expected, rtol=1e-9)
    sheet = formulas.Parser().ast(loaded.to_excel())[1].compile()
    cells = dict(zip(["A2", "B2", "C2", "D2"], rows.iloc[1], strict=False))
    assert float(np.ravel(sheet(*map(cells.get, sheet.inputs)))[0]) == pytest.approx(expected[1], rel=1e-9)
    if shutil.which("cc"):
        (folder / "model.c").write_text(loaded.to_c(), encoding="utf-8")
        subprocess.run(
            ["cc", "-Wall", "-Werror", "-shared", "-fPIC", "model.c", "-o", "model.so", "-lm"], cwd=folder, check=True
        )
        function = ctypes.CDLL(str(folder / "model.so")).predict
        function.restype = ctypes.c_double
        row = [*rows.loc[1, list("abc")], 7 if "codes" in on else int("text" in on)]
        assert function(*map(ctypes.c_double, row)) == pytest.approx(expected[1], rel=1e-9)


def check_plots(found, rows, on, folder):
    dots = symciper.plot.residuals(found, ax=Figure().subplots())
    assert len(rows) in [len(each.get_offsets()) for each in dots.collections] + [
        len(x.get_xdata()) for x in dots.lines
    ]
    for draw in (symciper.plot.fit, symciper.plot.front):
        assert draw(found, ax=Figure().subplots()).has_data()
    symciper.draw_lattice(found, folder / "lattice.graphml")
    nodes = ElementTree.parse(folder / "lattice.graphml").findall(".//{*}node")
    assert len(nodes) == len(found.lattice.graph)


def estimated(table, on):
    options = {"criterion" if key == "score" else key: value for key, value in options_of(on).items()}
    columns = {key: table[options.pop(key)] for key in ("sample_weight", "sigma") if key in options}
    return symciper.CiperRegressor(**options).fit(table[list("abcg")], table.y, **columns)


def check_validation(rows, table, on):
    checked = symciper.cross_validate(table, "y", folds=2, **options_of(on))
    used = checked.folds >= 0
    assert used.sum() == len(rows)
    for fold, model in enumerate(checked.models):
        check_constraints(model, on)
        within = checked.folds == fold
        assert model.rows == len(rows) - within.sum()
        np.testing.assert_allclose(checked.predictions[within], model.predict(table[within]))
    squares = (checked.predictions[used] - rows.y) ** 2
    assert checked.rmse == pytest.approx(np.sqrt(np.average(squares, weights=rows.n)))


@pytest.mark.parametrize("on", COMBINATIONS, ids=", ".join)
def test_a_combination_works(on, tmp_path):
    rows, table = simulated(on)
    found = symciper.discover(table, "y", **options_of(on))
    best = found.best
    assert (found.stop_reason == "time_limit") == ("time limit" in on)
    assert any("2 rows were dropped" in note for note in found.notes) == ("missing" in on)
    for model in (best, *found.front, *found.runners_up):
        check_constraints(model, on)
    check_least_squares(best, rows, on)
    check_copies(best, rows, on, tmp_path)

    new_rows, new_table = simulated(on, seed=1, gap="y")  # a gap in an unused column costs no row here
    refitted = best.refit(new_table, **options_of(on, ("sample_weight", "sigma", "missing")))
    assert refitted.structure == best.structure
    check_least_squares(refitted, new_rows, on)
    snapped = best.snapped()
    assert np.all(np.abs(snapped.coefficients - best.coefficients) <= 4 * best.standard_errors)
    np.testing.assert_allclose(evaluated(snapped.expr, rows), snapped.predict(rows), rtol=1e-9)
    if is_within_reach(on):
        assert np.std(best.predict(new_rows) - truth(new_rows)) < PRECISION, best

    if "plots" in on:
        check_plots(found, rows, on, tmp_path)
    if "estimator" in on:
        np.testing.assert_allclose(estimated(table, on).predict(rows[list("abcg")]), best.predict(rows))
    if "cross_validate" in on:
        check_validation(rows, table, on)


def is_within_reach(on):
    """Whether the true equation is sure to be allowed. Centred, or with its divisors, it needs more terms."""
    longer, shorter = {"centred", "hierarchy"}, {"max_size", "max_length", "no constant"}
    clash = (longer & set(on) and shorter & set(on)) or {"hierarchy", "units"} <= set(on)
    coarse = "proper" in on  # that score ignores errors below a quarter of the spread
    return not (clash or coarse or "time limit" in on)


@pytest.mark.parametrize(("on", "message"), REFUSED.items(), ids=map(", ".join, REFUSED))
def test_a_pair_is_refused(on, message):
    table = simulated(on)[1]
    with pytest.raises(symciper.InputError, match=message):
        if "estimator" in on:
            estimated(table, on)
        else:
            (symciper.cross_validate if "cross_validate" in on else symciper.discover)(table, "y", **options_of(on))


def test_the_combinations_hold_every_other_pair():
    within_one_feature = set().union(*map(pairs_in, FEATURES.values()))
    covered = set().union(*map(pairs_in, COMBINATIONS))
    assert pairs_in(SETTINGS) - within_one_feature - covered == {frozenset(on) for on in REFUSED if len(on) == 2}
