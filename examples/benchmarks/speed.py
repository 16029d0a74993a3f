"""Seconds and peak memory of one fit to a simulated table, beside selection from all monomials.

    python examples/benchmarks/speed.py

Each fit has a new process and one thread. symciper has its defaults, and the peers are told the true degree. A peer
is not run where its library would take over 2 GB. Runs on Linux and macOS.
"""

import math
import resource
import sys

from common import PEERS, Library, discovered, parser, print_table, run_all, timed
from planted import Kind, exponents_of, planted

KINDS = (
    Kind(300, 5, 3, 4, 0.05),
    Kind(1000, 80, 3, 5, 0.05),
    Kind(2000, 200, 3, 5, 0.05),
    Kind(100_000, 10, 4, 5, 0.05),
    Kind(1_000_000, 10, 4, 5, 0.05),
)
METHODS = "symciper", *PEERS
LARGEST_LIBRARY = 2e9  # bytes


def trial(kind, method):
    size = 8 * kind.rows * math.comb(kind.variables + kind.degree, kind.degree)
    if method != "symciper" and size > LARGEST_LIBRARY:
        return f"needs {size / 1e9:.0f} GB"
    X, y, truth = planted(kind, 0)
    if method == "symciper":
        model, seconds = timed(discovered, X, y)
        found = exponents_of(model)
    else:
        library, seconds = timed(Library, method, kind.degree, X, y, most=15)
        found = library.exponents
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return f"{seconds:.2f} s, {peak / 1e6:,.0f} MB{'' if found == truth else ' †'}"


def main():
    arguments = parser(__doc__)
    arguments.set_defaults(jobs=1)
    cases = [(kind, method) for kind in KINDS for method in METHODS]
    cells = iter(run_all(trial, cases, arguments.parse_args().jobs, fresh=True))
    rows = [[f"{kind.rows:,} × {kind.variables}", kind.degree, *(next(cells) for _ in METHODS)] for kind in KINDS]
    print_table(["Table", "Degree", *METHODS], rows)
    print("\n† Not exactly the true terms.")


if __name__ == "__main__":
    main()
