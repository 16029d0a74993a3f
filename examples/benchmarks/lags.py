"""Equations with lags, beside SysIdentPy's FROLS: the error of a free-running simulation of a new record, and the time.

    python examples/benchmarks/lags.py [--seeds N] [SYSTEM ...] [--records FOLDER --lags N] [--memory]

Each simulated system gives one record to search and another to simulate. The error is the RMSE against the second
record's output without noise, over that output's standard deviation. FROLS gets the same lags. It is run at degrees 1
to 3, choosing its size by AIC and by BIC. The best of those six on the second record is shown, with the time of all.

With --records, each CSV file of a folder is a measured record, whose last column is the output. Its first half is
searched, and its second half is simulated. With --memory, symciper alone searches a million rows with 10 lags.
"""

import resource
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from common import geometric_mean, parser, print_table, run_all, timed

import symciper

ROWS = 800
LAGS = 6
MAX_ERROR = 10  # what a simulation that diverges counts as in the mean
FROLS_TERMS = 30

# For each system, y[t] from the earlier values y[-1], y[-2], ... and from u[0], u[-1], ..., and whether its noise
# enters the equation or only the measurement. The noise is 5% of the output's standard deviation.
SYSTEMS = {
    "dead time": (lambda y, u: 1.2 * y[-1] - 0.45 * y[-2] + 0.4 * u[-5], "equation"),
    "dead time, noisy sensor": (lambda y, u: 1.2 * y[-1] - 0.45 * y[-2] + 0.4 * u[-5], "measurement"),
    "bilinear": (lambda y, u: 0.5 * y[-1] + 0.8 * u[-2] - 0.3 * y[-2] * u[-1], "equation"),
    "Hammerstein": (lambda y, u: 0.8 * y[-1] + u[-3] + 0.6 * u[-3] ** 2 - 0.4 * u[-3] ** 3, "equation"),
    "Duffing": (lambda y, u: 1.5 * y[-1] - 0.8 * y[-2] - 0.1 * y[-1] ** 3 + 0.3 * u[-1], "equation"),
    "Duffing, noisy sensor": (lambda y, u: 1.5 * y[-1] - 0.8 * y[-2] - 0.1 * y[-1] ** 3 + 0.3 * u[-1], "measurement"),
    "saturating valve": (lambda y, u: 0.85 * y[-1] + np.tanh(3 * u[-2]), "equation"),
    "dead band": (lambda y, u: 0.7 * y[-1] + max(u[-1] - 0.3, 0) + min(u[-1] + 0.3, 0), "equation"),
    "draining tank": (lambda y, u: y[-1] - 0.3 * np.sqrt(abs(y[-1])) + 0.25 * (u[-1] + 1.5), "measurement"),
    "ratio": (lambda y, u: y[-1] / (1 + y[-1] ** 2) + u[-1] ** 3, "equation"),
}


def run_system(step, u, disturbances):
    y = np.zeros(len(u))
    for t in range(LAGS, len(u)):
        inputs = {-lag: u[t - lag] for lag in range(LAGS + 1)}
        y[t] = step(y[:t], inputs) + disturbances[t]
    return y


def simulate_records(name, seed):
    """Return a noisy record and a clean one. The input holds each random value for three rows."""
    step, noise_place = SYSTEMS[name]
    random = np.random.default_rng(seed)
    u, new_u = random.uniform(-1, 1, (2, ROWS)).repeat(3, axis=1)[:, :ROWS]
    clean = run_system(step, new_u, np.zeros(ROWS))
    noise = random.normal(0, 0.05 * clean.std(), ROWS)
    y = run_system(step, u, noise) if noise_place == "equation" else run_system(step, u, np.zeros(ROWS)) + noise
    return pd.DataFrame({"u": u, "y": y})[50:], pd.DataFrame({"u": new_u, "y": clean})[50:]


def measure_error(simulated, record, lags):
    y = record.iloc[lags:, -1].to_numpy()
    error = np.sqrt(np.mean(np.square(np.ravel(simulated)[lags:] - y))) / y.std()
    return error if error < MAX_ERROR else MAX_ERROR


def run_frols(known, new, lags, degree, criterion):
    """Return the error, the number of terms and the seconds of one FROLS model."""
    from sysidentpy.basis_function import Polynomial
    from sysidentpy.model_structure_selection import FROLS
    from sysidentpy.parameter_estimation import LeastSquares

    input_count = known.shape[1] - 1
    model = FROLS(
        ylag=lags,
        xlag=lags if input_count == 1 else [list(range(1, lags + 1))] * input_count,
        basis_function=Polynomial(degree=degree),
        estimator=LeastSquares(),
        info_criteria=criterion,
        n_info_values=FROLS_TERMS,
    )
    _, seconds = timed(model.fit, X=known.to_numpy()[:, :-1], y=known.to_numpy()[:, -1:])
    simulated = model.predict(X=new.to_numpy()[:, :-1], y=new.to_numpy()[:lags, -1:])
    return measure_error(simulated, new, lags), len(model.final_model), seconds


def compare_methods(known, new, lags):
    found, seconds = timed(symciper.discover, known, known.columns[-1], lags=lags, progress=False)
    ours = measure_error(found.best.simulate(new), new, lags), found.best.size, seconds
    peers = [run_frols(known, new, lags, degree, criterion) for degree in (1, 2, 3) for criterion in ("aic", "bic")]
    error, size, _ = min(peers)
    return *ours, error, size, sum(seconds for _, _, seconds in peers)


def measure_memory():
    """Return a table's row for a long record: the equation, the seconds and the peak memory of the process."""
    random = np.random.default_rng(0)
    u = random.uniform(-1, 1, 1_000_000)
    y = run_system(SYSTEMS["bilinear"][0], u, random.normal(0, 0.03, len(u)))
    found, seconds = timed(symciper.discover, {"u": u, "y": y}, "y", lags=10, progress=False)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return found.best, f"{seconds:.1f}", f"{peak / 1e6:,.0f}"


def main():
    command = parser(__doc__)
    command.add_argument("systems", nargs="*", default=list(SYSTEMS), help="the systems to run (default: all)")
    command.add_argument("--seeds", type=int, default=3, help="records for each system (default: 3)")
    command.add_argument("--records", type=Path, help="a folder of measured records, in place of the systems")
    command.add_argument("--lags", type=int, default=LAGS, help=f"for measured records (default: {LAGS})")
    command.add_argument("--memory", action="store_true", help="measure the memory for a million rows instead")
    arguments = command.parse_args()

    if arguments.memory:
        print_table(["Equation", "seconds", "MB"], run_all(measure_memory, [()], jobs=1))
        return
    if arguments.records:
        tables = {path.stem: pd.read_csv(path).select_dtypes("number") for path in arguments.records.glob("*.csv")}
        names = sorted(tables)
        halves = [(tables[name][: len(tables[name]) // 2], tables[name][len(tables[name]) // 2 :]) for name in names]
        cases = [(*pair, arguments.lags) for pair in halves]
    else:
        names = arguments.systems
        cases = [(*simulate_records(name, seed), LAGS) for name in names for seed in range(arguments.seeds)]
    results = np.reshape(run_all(compare_methods, cases, arguments.jobs), (len(names), -1, 6))

    means = [[geometric_mean(values) for values in np.maximum(by_seed, 1e-12).T] for by_seed in results]
    means.append([geometric_mean(values) for values in np.transpose(means)])
    formats = 2 * ["{:.4f}", "{:.0f}", "{:.2f}"]
    rows = [[name, *map(str.format, formats, row)] for name, row in zip([*names, "Geometric mean"], means, strict=True)]
    print_table(["Record", "symciper", "terms", "seconds", "FROLS", "terms", "seconds"], rows)


if __name__ == "__main__":
    main()
