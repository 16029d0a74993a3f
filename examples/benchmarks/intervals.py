"""How often the 95% intervals of a small nonlinear fit hold the true value, beside the symmetric intervals.

    python examples/benchmarks/intervals.py

Each design is simulated 500 times, so a share has a standard error of about 0.01. The symmetric interval is the
estimate plus or minus Student's t times its standard error.
"""

import numpy as np
from common import parser, print_table, run_all
from scipy import stats

import symciper

TRIALS = 500
SATURATION = "V*x/(K + x)", np.array([0.5, 1, 2, 3, 4, 6]), lambda x: 10 * x / (8 + x), {"K": 8, "V/K": 1.25}
DECAY = "a*exp(-x/tau)", np.linspace(0.2, 5, 8), lambda x: 12 * np.exp(-x / 4), {"tau": 4, "a*tau": 48}
DESIGNS = {
    "saturation, noise of 0.35": (SATURATION, "V,K", "absolute", lambda random, mean: random.normal(mean, 0.35)),
    "saturation, noise of 14%": (SATURATION, "V,K", "relative", lambda random, mean: random.gamma(50, mean / 50)),
    "decay, Poisson counts": (DECAY, "a,tau", "counts", lambda random, mean: random.poisson(mean)),
}


def measure(design):
    """Return a row of the table for each quantity of a design."""
    (formula, x, curve, truths), names, noise, draw = DESIGNS[design]
    parameters = {name: symciper.Parameter(low=0) for name in names.split(",")}
    random = np.random.default_rng(0)
    hits = {quantity: [] for quantity in truths}
    for _ in range(TRIALS):
        model = symciper.fit({"x": x}, draw(random, curve(x)), formula, parameters=parameters, noise=noise)
        critical_value = stats.t.ppf(0.975, len(x) - len(parameters))
        for quantity, truth in truths.items():
            value, error, low, high = model.derive(quantity)
            hits[quantity].append([low <= truth <= high, abs(value - truth) <= critical_value * error])
    return [
        [design, len(x), f"`{quantity}`", *(f"{share:.3f}" for share in np.mean(held, axis=0))]
        for quantity, held in hits.items()
    ]


if __name__ == "__main__":
    arguments = parser(__doc__).parse_args()
    tables = run_all(measure, [(design,) for design in DESIGNS], arguments.jobs)
    print_table(["Design", "Rows", "Quantity", "Profile", "Symmetric"], [row for table in tables for row in table])
