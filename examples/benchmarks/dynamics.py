"""How often differential equations are recovered from one noisy simulated run, and how fast, beside PySINDy.

    python examples/benchmarks/dynamics.py [--seeds 5] [--jobs 2] [--systems lorenz duffing]

A run has 2,000 samples, and its noise is a share of each state's standard deviation. It counts as recovered if
every equation has exactly the true terms, the constant included.

symciper has its defaults. PySINDy is told that the equations are at most cubic, and is run with STLSQ on a grid of
thresholds and of widths: those of its Savitzky-Golay filter in the plain form, and of its windows in the weak one.
The truth then picks from the grid, which a user cannot do: once for each noise level ("one setting"), and once for
each run ("best setting"). Its time is that of a single setting.
"""

import itertools

import numpy as np
import pysindy
import sympy
from common import parser, print_table, run_all, timed
from scipy.integrate import solve_ivp

import symciper

x, y, z, w = STATES = sympy.symbols("x0:4")
SYSTEMS = {  # right-hand sides, start, duration
    "lorenz": ([10 * (y - x), x * (28 - z) - y, x * y - 8 * z / 3], [-8, 7, 27], 10),
    "rossler": ([-y - z, x + 0.2 * y, 0.2 + z * (x - 5.7)], [3, 5, 0], 40),
    "lotka-volterra": ([x - 0.5 * x * y, 0.4 * x * y - 1.5 * y], [6, 1], 30),
    "van-der-pol": ([y, 2 * (1 - x**2) * y - x], [0.5, 0], 30),
    "duffing": ([y, -0.2 * y - x - x**3], [2, 0], 25),
    "brusselator": ([1 - 4 * x + x**2 * y, 3 * x - x**2 * y], [1, 1], 25),
    "fitzhugh-nagumo": ([x - x**3 / 3 - y + 0.5, 0.08 * (x + 0.7 - 0.8 * y)], [-1, 1], 120),
    "henon-heiles": ([z, w, -x - 2 * x * y, y**2 - y - x**2], [0.1, 0.2, 0.35, 0.2], 60),
    "hopf": ([x / 2 - y - x * (x**2 + y**2), x + y / 2 - y * (x**2 + y**2)], [2, 0], 15),
}
SAMPLES = 2000
NOISES = 0, 0.01, 0.05, 0.1, 0.2
THRESHOLDS = 0.01, 0.02, 0.035, 0.05, 0.075, 0.1, 0.15, 0.25, 0.4, 0.7
FILTERS = 5, 15, 41, 101  # samples
WINDOWS = 30, 80, 200  # samples


def simulated(name, noise, seed):
    """Return a run, its times, and the true exponents of each equation's terms."""
    sides, start, duration = SYSTEMS[name]
    states, t = STATES[: len(sides)], np.linspace(0, duration, SAMPLES)
    field = sympy.lambdify(states, sides)
    run = solve_ivp(lambda _, v: field(*v), (0, duration), start, "DOP853", t, rtol=1e-12, atol=1e-12).y.T
    run += noise * run.std(axis=0) * np.random.default_rng(seed).normal(size=run.shape)
    return run, t, [set(sympy.Poly(side, *states).monoms()) for side in sides]


def ours(run, t):
    """Return the terms for each setting, of which there is one, and the seconds that a setting takes."""
    system, seconds = timed(symciper.discover_dynamics, run, t, progress=False)
    return [[set(sympy.Poly(model.expr, *model.symbols).monoms()) for model in system.models.values()]], seconds


def plain(run, t, width):
    smoothing = pysindy.SmoothedFiniteDifference(smoother_kws={"window_length": width}, order=4)
    rates = smoothing(run, t)
    return pysindy.PolynomialLibrary(3).fit_transform(np.asarray(smoothing.smoothed_x_)), rates


def weak(run, t, width):
    np.random.seed(0)  # it places its windows at random
    library = pysindy.WeakPDELibrary(pysindy.PolynomialLibrary(3), spatiotemporal_grid=t, K=200, H_xt=t[width // 2])
    return library.fit_transform(run), library.convert_u_dot_integral(run)


def theirs(form, widths, run, t):
    """As `ours`. The regression is set up once for all thresholds."""
    powers = pysindy.PolynomialLibrary(3).fit(run).powers_.tolist()
    found, seconds = [], []
    for width in widths:
        regression, setting_up = timed(form, run, t, width)
        columns, rates = map(np.asarray, regression)
        scale = np.linalg.norm(columns[:, 0]) / len(t) ** 0.5  # so that the ridge weighs the same in both forms
        for threshold in THRESHOLDS:
            fitted, solving = timed(pysindy.STLSQ(threshold).fit, columns / scale, rates / scale)
            seconds.append(setting_up + solving)
            found.append([set(map(tuple, itertools.compress(powers, row))) for row in fitted.coef_])
    return found, np.mean(seconds)


def trial(name, noise, seed):
    run, t, truth = simulated(name, noise, seed)
    outcomes = ours(run, t), theirs(plain, FILTERS, run, t), theirs(weak, WINDOWS, run, t)
    return [([terms == truth for terms in found], seconds) for found, seconds in outcomes]


def hits(outcomes, method):
    """Return, for each run and each setting of a method, whether it gave the truth."""
    return np.array([outcome[method][0] for outcome in outcomes])


def main():
    flags = parser(__doc__)
    flags.add_argument("--seeds", type=int, default=5)
    flags.add_argument("--systems", nargs="+", choices=SYSTEMS, default=list(SYSTEMS))
    arguments = flags.parse_args()
    cases = [(s, n, seed) for s in arguments.systems for n in NOISES for seed in range(arguments.seeds if n else 1)]
    outcomes = dict(zip(cases, run_all(trial, cases, arguments.jobs), strict=True))

    rows = []
    for noise in NOISES:
        own = [outcome for case, outcome in outcomes.items() if case[1] == noise]
        shares = [hits(own, 0).mean()]
        for method in (1, 2):
            shares += [hits(own, method).mean(axis=0).max(), hits(own, method).any(axis=1).mean()]
        rows.append([f"{noise:.0%}", *(f"{share:.0%}" for share in shares)])
    seconds = [f"{np.median([o[method][1] for o in outcomes.values()]):.2f}" for method in range(3)]
    rows.append(["Median seconds", seconds[0], seconds[1], "", seconds[2], ""])
    settings = [f"PySINDy {form}, {kind} setting" for form in ("plain", "weak") for kind in ("one", "best")]
    print_table(["Noise", "symciper", *settings], rows)

    rows = []
    for name in arguments.systems:
        cells = ([o for case, o in outcomes.items() if case[:2] == (name, noise)] for noise in NOISES)
        rows.append(
            [name, *(f"{hits(own, 0).sum()} ({hits(own, 2).any(axis=1).sum()}) of {len(own)}" for own in cells)]
        )
    print_table(["symciper (PySINDy weak, best setting)", *(f"{noise:.0%}" for noise in NOISES)], rows)


if __name__ == "__main__":
    main()
