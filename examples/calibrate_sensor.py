"""Calibrate a thermistor: the cheapest equation that is never 0.25 °C out, as C and as a spreadsheet formula.

The readings are simulated: see data/simulate.py.

Usage: python examples/calibrate_sensor.py [FOLDER]
"""

import sys
from pathlib import Path

import symciper

folder = Path(sys.argv[1] if len(sys.argv) > 1 else ".")
table = symciper.read_table(Path(__file__).parent / "data" / "thermistor.csv")

found = symciper.discover(table, "celsius", max_error=0.25)
model = found.best

(folder / "celsius.c").write_text(model.to_c("celsius", dtype="float", clamp=True), encoding="utf-8")
(folder / "celsius.txt").write_text(model.to_excel(), encoding="utf-8")
model.save(folder / "celsius.json")

print(model)
print(f"{model.size} terms, and at most {model.max_error:.2f} degrees out on {model.rows} readings.")
print(f"Wrote celsius.c, celsius.txt (the formula, for counts in A2) and celsius.json in {folder.resolve()}")
