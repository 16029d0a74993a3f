"""Find an equation in simulated data: five inputs, of which three matter."""

import numpy as np

import symciper

random = np.random.default_rng(0)
table = {name: random.uniform(-2, 2, 200) for name in "abcde"}
table["y"] = 3 + 2 * table["a"] * table["b"] - 0.5 * table["c"] ** 3 + random.normal(0, 0.1, 200)

print("Simulated 200 rows of y = 3 + 2*a*b - 0.5*c^3, plus noise. symciper finds:\n")
found = symciper.discover(table, "y")
print(found)
