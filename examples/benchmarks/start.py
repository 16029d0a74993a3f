"""Time the command from its start to its first equation, and to its end, on a simulated table of 300 rows.

python start.py                # this checkout
python start.py ../old-checkout
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
from planted import Kind, planted

RUNS = 5


def timed(words, folder, environment):
    start = time.perf_counter()
    with subprocess.Popen([sys.executable, "-u", *words], cwd=folder, env=environment, stdout=subprocess.PIPE) as run:
        run.stdout.readline()
        first = time.perf_counter() - start
        run.communicate()
    if run.returncode:
        raise SystemExit(f"{words} failed.")
    return first, time.perf_counter() - start


if __name__ == "__main__":
    checkout = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parents[2]
    with tempfile.TemporaryDirectory() as folder:
        # As after an install, all source is compiled beforehand: the first run does that.
        environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": folder}
        X, y, _ = planted(Kind(300, 5, 3, 4, 0.05), 0)
        table, plain, other = pd.DataFrame(X).add_prefix("x").assign(y=y), f"{folder}/a.csv", f"{folder}/b.csv"
        table.to_csv(plain, index=False)
        table.to_csv(other, index=False, sep=";", decimal=",")
        print("| Run | First line, s | End, s |\n| --- | --- | --- |")
        for name, words in {
            "a plain CSV file": ["-m", "symciper", "discover", plain, "--target", "y"],
            "one with decimal commas": ["-m", "symciper", "discover", other, "--target", "y"],
            "importing SymPy, NumPy and networkx alone": ["-c", "import sympy, numpy, networkx; print()"],
        }.items():
            times = [timed(words, checkout, environment) for _ in range(RUNS + 1)][1:]
            print(f"| {name} |", *(f"{statistics.median(column):.2f} |" for column in zip(*times, strict=True)))
