"""Analyse a factorial experiment: which factors move a reactor's yield, how surely, and which settings are best.

The runs are simulated: see data/simulate.py.

Usage: python examples/analyse_experiment.py [FOLDER]
"""

import sys
from pathlib import Path

import symciper

folder = Path(sys.argv[1] if len(sys.argv) > 1 else ".")
table = symciper.read_table(Path(__file__).parent / "data" / "reactor.csv")

# Effects are measured from the middle of the design, and an interaction comes only with its main effects.
options = {"center": True, "intercept": True, "hierarchy": True}
found = symciper.discover(table, "yield", **options)
validation = symciper.cross_validate(table, "yield", **options)
found.report(folder / "reactor.html")

print(found.best.summary(), validation, found.best.optimum("max"), sep="\n\n")
print(f"\nWrote reactor.html in {folder.resolve()}")
