"""Seeded random input for the formula parser and the loader. It runs as a process, to be held to limits.

python tests/fuzzing.py formulas SEED COUNT
python tests/fuzzing.py files SEED COUNT
"""

import copy
import faulthandler
import json
import random
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np

import symciper
from symciper.algebra.parser import FUNCTIONS
from symciper.results.public.model import unwrap_model

MEMORY = 3 << 30
HUNG = 30  # seconds for one case, which takes a hundredth of that: this is no test of speed

TABLE = dict(zip("abcy", np.random.default_rng(0).uniform(1, 2, (4, 12)), strict=True)) | {"g": ["p", "q", "r"] * 4}
LEAVES = [*"ababcg012k", "g[p]", "100", "99", "0.5", "1e300", "1e-300", "pi", "E", "99999999999", "`a`", "(1/3)"]
FORMS = [
    *(f"({{}}{sign}{{}})" for sign in ("+", "-", "*", "/", "^", "^") * 3),
    *(f"{name}({{}})" for name in (*FUNCTIONS, "-", "Step")),
    *("max({}, {})", "min({}, {})", "[{} > {}]", "[{} <= {}]", "OnDay({}, {})", "Turn({}, {})"),
]
JUNK = [None, True, 0, 1, -1, 2, 0.5, -2.5, 200, 1e308, -1e308, 5e-324, 10**30, 10**400, [], [[]], {}]
JUNK += ["", "a", "NaN", "Infinity", "1/y", "logit(y)", "relative", "counts", "error bars", "\ud800", "AAAA", "packed"]
JUNK += ["u0**k0", "k0**u0", "log(k0)*u0", "Abs(k0*u0)", "asin(u0 - k0)", "0001-01-01T00:00:00", "9999-12-31T00:00:00"]


def formula(rng, depth, leaves=LEAVES):
    if not depth or rng.random() < 0.15:
        return rng.choice(leaves)
    return (form := rng.choice(FORMS)).format(*(formula(rng, depth - 1, leaves) for _ in range(form.count("{}"))))


def text(rng):
    """Return a formula that is mostly well formed, and at times mistyped or very long."""
    if rng.random() < 0.08:
        form, built = rng.choice(FORMS), "a"
        for _ in range(rng.choice([5, 25, 400])):
            built = form.format(built, rng.choice(LEAVES))
        return built
    letters = list(formula(rng, rng.randint(1, 4)))
    if rng.random() < 0.3:
        letters[rng.randrange(len(letters))] = rng.choice(["", *"()`^*.e9 \n\0²'[],<", "**"])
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


def use(model):
    columns = unwrap_model(model).equation.notation.columns
    rows = {column.name: [(column.levels or [1.5])[-1]] for column in columns}
    assert model.predict(rows).shape == model.predict_interval(rows)[0].shape == (1,)
    assert all([str(model), str(model.summary()), model.to_latex(), model.to_c(), model.to_excel()])
    compile(model.to_python(), "model", "exec")


def formulas(rng, path):
    path.write_text(written := text(rng))
    own = ["k"] if "k" in written else None
    model = symciper.fit(TABLE, "y", written, parameters=own and {"k": symciper.Parameter(1.5, 1.5, 1.5)})
    model.save(path.with_suffix(".saved"))
    np.testing.assert_array_equal(symciper.load(path.with_suffix(".saved")).predict(TABLE), model.predict(TABLE))
    use(model)


def files(rng, path):
    path.write_bytes(
        damaged(rng, rng.choice(sorted((Path(__file__).parent / "fixtures").rglob("*.json"))).read_bytes())
    )
    loaded = symciper.load(path)
    assert str(loaded) and loaded.to_latex()
    for model in loaded.models.values() if isinstance(loaded, symciper.System) else [loaded]:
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
