"""Time, passes and peak memory of a search through Dask, on simulated Parquet files.

    python examples/benchmarks/scale.py 2000000 20000000

The table has ten inputs and y = x0²·x1 − x2·x3·x4 + x5 + 0.002·x8·x9, with noise of 1. The last term takes
millions of rows to show. A million rows need 88 MB in the temporary folder. Runs on Linux and macOS.
The last row is not measured: it is scaled up from the largest table that is.
"""

import argparse
import multiprocessing
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import dask
import dask.dataframe
import numpy as np
import pandas as pd

import symciper
from symciper.data import partitions

FILE_ROWS = 200_000
TRUE_TERMS = {"x0**2*x1", "x2*x3*x4", "x5", "x8*x9"}
HEADINGS = "Rows", "GB", "Search, s", "Passes", "In passes, s", "One read, s", "Search / read", "Peak, MB", "Terms"


class Figures(NamedTuple):
    rows: int
    size: float
    seconds: float
    passes: int
    in_passes: float
    read: float
    peak: float
    terms: str


def simulate(folder, rows):
    for number, start in enumerate(range(0, rows, FILE_ROWS)):
        random = np.random.default_rng(number)
        x = random.uniform(-2, 2, (10, min(FILE_ROWS, rows - start)))
        x[5] += 2 * start / rows  # files differ, as they do in logs sorted by time
        y = x[0] ** 2 * x[1] - x[2] * x[3] * x[4] + x[5] + 0.002 * x[8] * x[9] + random.normal(size=x.shape[1])
        table = pd.DataFrame(x.T).add_prefix("x").assign(y=y)
        table.to_parquet(Path(folder, f"{number:05}.parquet"), compression=None, use_dictionary=False)


def timed(function, times):
    def call(*arguments):
        start = time.perf_counter()
        result = function(*arguments)
        times.append(time.perf_counter() - start)
        return result

    return call


def measure(folder, threads):
    """Search a folder. In a new process, the peak memory is the search's own."""
    dask.config.set(scheduler="threads", num_workers=threads)
    table, reads, passes, searches = dask.dataframe.read_parquet(folder), [], [], []
    for _ in range(2):  # the first read fills the file cache
        timed(table.sum().compute, reads)()
    with mock.patch.object(partitions, "run_and_merge", timed(partitions.run_and_merge, passes)):
        model = timed(symciper.discover, searches)(table, "y").best
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    terms = set(map(str, model.terms))
    size = sum(file.stat().st_size for file in Path(folder).iterdir())
    found = f"{len(terms & TRUE_TERMS)} of {len(TRUE_TERMS)}, and {len(terms - TRUE_TERMS)} false"
    return Figures(model.rows, size, searches[0], len(passes), sum(passes), reads[-1], peak, found)


def estimate(measured, rows):
    """Scale the passes up. The work on the sample and the memory stay as they are."""
    ratio = rows / measured.rows
    return measured._replace(
        rows=rows,
        size=measured.size * ratio,
        seconds=measured.seconds + measured.in_passes * (ratio - 1),
        in_passes=measured.in_passes * ratio,
        read=measured.read * ratio,
        terms="not run",
    )


def cells(figures, mark=""):
    return (
        f"{figures.rows:,}{mark}",
        f"{figures.size / 1e9:,.2f}",
        f"{figures.seconds:,.1f}",
        figures.passes,
        f"{figures.in_passes:,.1f}",
        f"{figures.read:,.2f}",
        f"{figures.seconds / figures.read:.1f}",
        f"{figures.peak / 1e6:,.0f}",
        figures.terms,
    )


def show(row):
    print("|", " | ".join(map(str, row)), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("rows", nargs="*", type=int, default=[2_000_000, 20_000_000], help="the sizes to try")
    parser.add_argument("--threads", type=int, default=2, help="for Dask's local scheduler (default: 2)")
    arguments = parser.parse_args()
    show(HEADINGS)
    show(["---:"] * len(HEADINGS))
    for rows in sorted(arguments.rows):
        fresh = multiprocessing.get_context("spawn")
        with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1, fresh) as process:
            simulate(folder, rows)
            figures = process.submit(measure, folder, arguments.threads).result()
        show(cells(figures))
    show(cells(estimate(figures, 10**9), " (an estimate)"))


if __name__ == "__main__":
    main()
