"""The multiplications that standard curves need for a tolerance, beside the minimax polynomial.

    python examples/benchmarks/tolerance.py

Each curve is tabulated at 400 points. The count is of the C for firmware, with its scaling, and the error is that of
the equation at 10,001 points, as a share of the tolerance. The minimax polynomial is the one of the lowest degree that
meets the tolerance, by a linear program, and takes that many multiplications.
"""

import re

import numpy as np
from common import parser, print_table, run_all, timed
from numpy.polynomial import chebyshev
from scipy.optimize import linprog
from scipy.special import erf, gamma, j0

import symciper

CURVES = {
    "sin": (np.sin, 0, np.pi / 2, 1e-5),
    "exp": (np.exp, 0, 1, 1e-5),
    "log2": (np.log2, 1, 2, 1e-5),
    "atan": (np.arctan, -1, 1, 1e-4),
    "tanh": (np.tanh, 0, 4, 1e-3),
    "erf": (erf, 0, 3, 1e-4),
    "gamma": (gamma, 1, 2, 1e-5),
    "Bessel J0": (j0, 0, 8, 1e-4),
    "sRGB gamma": (lambda x: 1.055 * x ** (1 / 2.4) - 0.055, 0.02, 1, 2e-3),
    "thermistor": (lambda n: 1 / (1 / 298.15 + np.log(n / (4096 - n)) / 3435) - 273.15, 400, 3600, 0.1),
}
LANGUAGES = "polynomial", "laws"


def minimax_degree(x, y, tolerance):
    unit, ones = (2 * x - x[0] - x[-1]) / np.ptp(x), np.ones((len(x), 1))
    for degree in range(60):
        basis = chebyshev.chebvander(unit, degree) / tolerance
        limits = np.block([[basis, -ones], [-basis, -ones]])
        if linprog(np.eye(degree + 2)[-1], limits, np.append(y, -y) / tolerance, bounds=(None, None)).fun <= 1:
            return degree


def trial(name):
    curve, low, high, tolerance = CURVES[name]
    x, between = np.linspace(low, high, 400), np.linspace(low, high, 10_001)
    row = [name, f"{low:g} to {high:.4g}", f"{tolerance:g}", str(minimax_degree(x, curve(x), tolerance))]
    for language in LANGUAGES:
        options = {"max_error": tolerance, "language": language, "progress": False}
        found, seconds = timed(lambda options=options: symciper.discover({"x": x}, curve(x), **options))
        code = re.sub(r"/\*.*?\*/", "", found.best.to_c(dtype="float"), flags=re.DOTALL)
        others = code.count("/") + len(re.findall(r"[a-z]f\(", code))
        error = np.abs(found.best.predict({"x": between}) - curve(between)).max() / tolerance
        row += [f"{code.count('*')}" + f" + {others}" * bool(others), f"{error:.2f}", f"{seconds:.1f}"]
    return row


def main():
    rows = run_all(trial, [(name,) for name in CURVES], parser(__doc__).parse_args().jobs)
    print_table(["Curve", "Range", "Tolerance", "Minimax", "symciper", "Error", "s", "As a law", "Error", "s"], rows)


if __name__ == "__main__":
    main()
