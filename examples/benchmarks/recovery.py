"""How often exactly the true terms of a simulated polynomial are found, beside selection from all monomials.

    python examples/benchmarks/recovery.py [--seeds 20]

symciper has its defaults. The peers are told the true degree.
"""

import numpy as np
from common import PEERS, Library, discovered, parser, print_table, run_all, timed
from planted import Kind, exponents_of, planted

KINDS = {
    "no noise": Kind(200, 5, 4, 4, 0),
    "10% noise": Kind(1000, 8, 4, 5, 0.1),
    "positive inputs": Kind(1000, 6, 4, 4, 0.01, low=1),
    "correlated inputs": Kind(1000, 8, 3, 5, 0.05, shared=0.6),
    "50 rows": Kind(50, 6, 3, 3, 0.02),
    "terms 300 times apart": Kind(1000, 6, 4, 5, 0.001, faintest=1 / 300),
    "degree 7": Kind(1000, 5, 7, 4, 0.01),
    "40 variables": Kind(1000, 40, 3, 5, 0.05),
    "15 terms": Kind(2000, 8, 3, 15, 0.05),
    "positive inputs, 10% noise": Kind(1000, 6, 4, 4, 0.1, low=1),
    "noise alone": Kind(100, 10, 2, 0, 1),
}
METHODS = "symciper", *PEERS


def trial(name, method, seed):
    kind = KINDS[name]
    X, y, truth = planted(kind, seed)
    if method == "symciper":
        model, seconds = timed(discovered, X, y)
        return exponents_of(model) == truth, seconds
    library, seconds = timed(Library, method, kind.degree, X, y, most=max(15, 2 * kind.terms))
    return library.exponents == truth, seconds


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--seeds", type=int, default=20)
    given = arguments.parse_args()
    cases = [(name, method, seed) for name in KINDS for method in METHODS for seed in range(given.seeds)]
    outcomes = np.reshape(run_all(trial, cases, given.jobs), (len(KINDS), len(METHODS), -1, 2))
    hits, seconds = outcomes[..., 0], outcomes[..., 1]
    rows = [
        [name, f"{kind.rows} × {kind.variables}", kind.degree, kind.terms, *own.sum(axis=1).astype(int)]
        for (name, kind), own in zip(KINDS.items(), hits, strict=True)
    ]
    rows.append(["All", "", "", "", *(f"{share:.1%}" for share in hits.mean(axis=(0, 2)))])
    rows.append(["Median seconds", "", "", "", *(f"{value:.2f}" for value in np.median(seconds, axis=(0, 2)))])
    print_table([f"Found, of {given.seeds}", "Table", "Degree", "Terms", *METHODS], rows)


if __name__ == "__main__":
    main()
