"""Draw the lattice of a search: why it chose its equation, and what came close. The data are simulated.

Usage: python draw_search_lattice.py [FOLDER]
"""

import sys
from pathlib import Path

import numpy as np

import symciper

folder = Path(sys.argv[1] if len(sys.argv) > 1 else ".")
folder.mkdir(parents=True, exist_ok=True)

rng = np.random.default_rng(0)
a, b, c, d = rng.uniform(-2, 2, (4, 200))
y = 1 + 2 * a**2 * b - 3 * c * d + b + 0.5 * a**2 + rng.normal(0, 1, 200)

found = symciper.discover({"a": a, "b": b, "c": c, "d": d}, y)
print(found.best)
for suffix in ("png", "svg", "pdf", "graphml"):
    path = folder / f"search_lattice.{suffix}"
    symciper.draw_lattice(found, path)
    print("Wrote", path)
