"""Rediscover Kepler's third law from the eight planets, and draw it.

The figures are rounded textbook values: mean distance in astronomical units, period in years, and mass in Earths.

Usage: python examples/kepler.py [FOLDER]
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt

import symciper

planets = {
    "distance": [0.387, 0.723, 1.000, 1.524, 5.203, 9.537, 19.19, 30.07],
    "mass": [0.055, 0.815, 1.000, 0.107, 317.8, 95.2, 14.5, 17.1],
    "period": [0.241, 0.615, 1.000, 1.881, 11.86, 29.45, 84.02, 164.8],
}
found = symciper.discover(planets, "period")
print(found)
print("\nWith a simple coefficient:", found.best.snapped())

figure, ax = plt.subplots(figsize=(5, 3.2), layout="constrained")
symciper.plot.fit(found, ax=ax)
figure.savefig(Path(sys.argv[1] if len(sys.argv) > 1 else ".") / "kepler.png", dpi=110)
plt.close(figure)
