"""Recover the Lorenz equations from one noisy run, and write them as LaTeX, C and a picture.

The measurements are simulated, with noise of 5% of each state's spread.

Usage: python examples/lorenz.py [FOLDER]
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from scipy.integrate import solve_ivp

import symciper


def lorenz(t, state):
    x, y, z = state
    return [10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z]


folder = Path(sys.argv[1] if len(sys.argv) > 1 else ".")
t = np.linspace(0, 10, 2000)
clean = solve_ivp(lorenz, (0, 10), [-8, 7, 27], t_eval=t, rtol=1e-10, atol=1e-10).y.T
noisy = clean + 0.05 * clean.std(axis=0) * np.random.default_rng(0).normal(size=clean.shape)

system = symciper.discover_dynamics(noisy, t, names=["x", "y", "z"])
print(system)

error = np.abs(system.simulate(clean[0], t) - clean).max(axis=1)
print(f"\nFrom the true start, the simulation stays within 1 of the true run until t = {t[np.argmax(error > 1)]:.1f}.")

figure = symciper.plot.dynamics(system)[0].figure
figure.savefig(folder / "lorenz.png", dpi=150)
plt.close(figure)
(folder / "lorenz.tex").write_text(system.to_latex(), encoding="utf-8")
(folder / "lorenz.c").write_text(system.to_c("lorenz"), encoding="utf-8")
system.save(folder / "lorenz.json")
print(f"Wrote lorenz.png, .tex, .c and .json in {folder.resolve()}")
