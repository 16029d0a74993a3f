"""Seeded random input for the formula parser and the loader. It runs as a process, to be held to limits.

python tests/fuzzing.py formulas SEED COUNT
python tests/fuzzing.py forms SEED COUNT
python tests/fuzzing.py files SEED COUNT
"""

import contextlib
import copy
import faulthandler
import functools
import json
import random
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np

import symciper
from symciper.algebra.parser import FUNCTIONS
from symciper.algebra.special import SPECIAL_FUNCTIONS
from symciper.results.public.model import unwrap_model

MEMORY = 3 << 30
HUNG = 30  # seconds for one case, which takes a hundredth of that: this is no test of speed

TABLE = dict(zip("abcy", np.random.default_rng(0).uniform(1, 2, (4, 12)), strict=True)) | {"g": ["p", "q", "r"] * 4}
LEAVES = [*"ababcg012k", "g[p]", "100", "99", "0.5", "1e300", "1e-300", "pi", "E", "99999999999", "`a`", "(1/3)"]
FORMS = [
    *(f"({{}}{sign}{{}})" for sign in ("+", "-", "*", "/", "^", "^") * 3),
    *(f"{name}({{}})" for name in (*FUNCTIONS, "-", "Step")),
    *("max({}, {})", "min({}, {})", "[{} > {}]", "[{} <= {}]", "OnDay({}, {})", "Turn({}, {})"),
    *(f"{special.name}({', '.join(['{}'] * len(special.arguments))})" for special in SPECIAL_FUNCTIONS),
]
HOLES = ["?(a)", "?(b)", "?(a, b)"] * 3 + ["?(g)", "?(a, g)", "?(a, a)", "?(k)", "?(y)", "?(pi)", "?()", "?(g[p])"]
JUNK = [None, True, 0, 1, -1, 2, 0.5, -2.5, 200, 1e308, -1e308, 5e-324, 10**30, 10**400, [], [[]], {}]
JUNK += ["", "a", "NaN", "Infinity", "1/y", "logit(y)", "relative", "counts", "error bars", "\ud800", "AAAA", "packed"]
JUNK += ["u0**k0", "k0**u0", "log(k0)*u0", "Abs(k0*u0)", "asin(u0 - k0)", "0001-01-01T00:00:00", "9999-12-31T00:00:00"]
JUNK += ["-Infinity", "groups", "lags", "a[t-1]", "y[t]", "y[t-0]", "u_xx", "t", "AAAAAAAA8H8=", "AAAAAAAA+H8="]


def formula(rng, depth, leaves=LEAVES):
    if not depth or rng.random() < 0.15:
        return rng.choice(leaves)
    return (form := rng.choice(FORMS)).format(*(formula(rng, depth - 1, leaves) for _ in range(form.count("{}"))))


def text(rng, leaves=LEAVES):
    """Return a formula that is mostly well formed, and at times mistyped or very long."""
    if rng.random() < 0.08:
        form, built = rng.choice(FORMS), "a"
        for _ in range(rng.choice([5, 25, 400])):
            built = form.format(built, rng.choice(leaves), rng.choice(leaves))
        return built
    letters = list(formula(rng, rng.randint(1, 4), leaves))
    if rng.random() < 0.3:
        letters[rng.randrange(len(letters))] = rng.choice(["", *"()`^*.e9 \n\0²'[],<?", "**"])
    return "".join(letters)


def slots(value):
    for key in list(value) if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from slots(value[key])


def damaged(rng, content):
    """Return a saved file with a field or two changed, or with some bytes lost."""
    if rng.random() < 0.1:
        start = rng.randrange(len(content))
        return content[:start] + rng.choice([b"", b"\xff", b"9", b"[" * 5000]) + content[start + rng.choice([1, 50]) :]
    data = json.loads(content)
    for _ in range(rng.randint(1, 2)):
        places = list(slots(data))
        (parent, key), (other, other_key) = rng.choice(places), rng.choice(places)
        if rng.random() < 0.15 and (shapes := [place for place in places if place[1] == "shape"]):
            rng.choice(shapes)[0]["shape"] = formula(rng, 3, ["u0", "u0", "k0", "k1", "2", "1e300", "99"])
        elif rng.random() < 0.1:
            del parent[key]
        else:
            parent[key] = copy.deepcopy(rng.choice(JUNK) if rng.random() < 0.7 else other[other_key])
    return json.dumps(data).encode()


@functools.cache
def list_saved_files():
    """Return the contents of the files of earlier versions, and of a new one for each of the latest features."""
    rng = np.random.default_rng(0)
    a, g, noise = np.tile(np.linspace(0.5, 4, 8), 6), np.repeat(np.arange(1, 7), 8), rng.normal(0, 0.2, 48)
    rows = {"a": a, "g": g, "y": (5 + g) * a / (2 + a) + noise}
    named = rows | {"g": np.array([*"pqrstu"])[g - 1]}
    limited = {"a": a, "y": ["<2" if y < 2 else y for y in rows["y"]]}
    drive, response = rng.normal(size=48), noise.copy()
    for row in range(1, 48):
        response[row] += 0.7 * response[row - 1] + drive[row - 1]
    record = {"t": np.arange(48.0), "g": named["g"], "a": drive, "y": response}
    t, x = np.linspace(0, 1, 40)[:, None], np.linspace(0, 6, 50)
    field = sum(np.exp(-0.3 * wave**2 * t) * np.sin(wave * x + wave) for wave in (1, 2, 3))
    each = {"V": symciper.Parameter(by="g"), "K": None}
    results = [
        symciper.fit(named, "y", "V*a/(K + a)", parameters=each),
        symciper.fit(rows, "y", "V*erf(a/K)", parameters=each),
        symciper.fit(limited, "y", "V*a/(K + a)", parameters="V,K"),
        symciper.fit(rows, "y", "a", sigma={"a": 0.1, "y": 0.2}),
        symciper.discover(named, "y", form="?(a)/(2 + a)", language="polynomial", by="g").best,
        symciper.discover(rows | {"y": a + rng.normal(0, 3, 7)[g] + noise}, "y").best,  # with offsets
        symciper.discover(record, "y", lags=2, by="g", language="polynomial").best,
        symciper.discover_pde({"u": field + rng.normal(0, 1e-3, field.shape)}, t[:, 0], x),
    ]
    with tempfile.TemporaryDirectory() as folder:
        for index, result in enumerate(results):
            result.save(Path(folder, f"{index}.json"))
        new = [path.read_bytes() for path in sorted(Path(folder).iterdir())]
    return 3 * new + [path.read_bytes() for path in sorted((Path(__file__).parent / "fixtures").rglob("*.json"))]


def make_rows(model):
    """Return some rows with every column that a model may need."""
    notation = unwrap_model(model).equation.notation
    if not notation.lags:
        return {column.name: [(column.levels or [1.5])[-1]] for column in notation.columns}, 1
    count = notation.lags.count + 3
    rows = {column.name.rpartition("[")[0]: [(column.levels or [1.5])[-1]] * count for column in notation.columns}
    return rows | {notation.target.rpartition("[")[0]: [1.5] * count, notation.lags.by or "run": ["p"] * count}, count


def use(model):
    """Do all that one can with a model. Each step may be refused, and the others are still tried."""
    assert all([str(model), repr(model), str(model.summary()), model.summary().to_latex(), model._repr_html_()])
    rows, count = make_rows(model)
    with contextlib.suppress(symciper.InputError):
        assert model.predict(rows).shape == model.predict_interval(rows)[0].shape == (count,)
    for step in (
        model.to_latex,
        model.to_c,
        model.to_excel,
        lambda: compile(model.to_python(), "model", "exec"),
        lambda: model.simulate(rows),
        lambda: [str(model.derive(f"2*`{name}`")) for name in list(model.parameters)[-1:]],
        lambda: str(symciper.compare([model, model])),
    ):
        with contextlib.suppress(symciper.InputError):
            step()


def check_round_trip(model, path):
    model.save(path)
    np.testing.assert_array_equal(symciper.load(path).predict(TABLE), model.predict(TABLE))
    use(model)


def formulas(rng, path):
    path.write_text(written := text(rng))
    own = ["k"] if "k" in written else None
    model = symciper.fit(TABLE, "y", written, parameters=own and {"k": symciper.Parameter(1.5, 1.5, 1.5)})
    check_round_trip(model, path.with_suffix(".saved"))


def forms(rng, path):
    path.write_text(written := rng.choice(["", "?(a)*", "?(a, b) + "]) + text(rng, LEAVES + HOLES))
    options = {"parameters": "k" if "k" in written else None, "by": rng.choice([None, None, None, "g"])}
    found = symciper.discover(TABLE, "y", form=written, language="polynomial", max_size=1, max_degree=1, **options)
    assert str(found)
    check_round_trip(found.best, path.with_suffix(".saved"))


def files(rng, path):
    path.write_bytes(damaged(rng, rng.choice(list_saved_files())))
    loaded = symciper.load(path)
    assert str(loaded) and loaded._repr_html_() and loaded.parameters is not None
    with contextlib.suppress(symciper.InputError):
        loaded.to_latex()
    for model in [loaded] if isinstance(loaded, symciper.Model) else loaded.models.values():
        use(model)


if __name__ == "__main__":
    import resource

    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
    warnings.simplefilter("ignore")
    trial, first, count, worked = globals()[sys.argv[1]], int(sys.argv[2]), int(sys.argv[3]), 0
    with tempfile.TemporaryDirectory() as folder:
        for seed in range(first, first + count):
            print(seed, end=" ", file=sys.stderr, flush=True)
            faulthandler.dump_traceback_later(HUNG, exit=True)
            try:
                trial(random.Random(seed), Path(folder, "case"))
                worked += 1
            except symciper.InputError:
                pass
    print(worked)
