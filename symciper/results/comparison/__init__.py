"""Comparing models of the same rows, by information criteria and by tests.

A comparison reads no rows, so it works on saved models too.

- `likelihood.py` sums up the rows at the end of a fit: a checksum, the likelihood, and the pure error of replicates.
- `nesting.py` tells whether one model is a special case of another.
- `table.py` computes the criteria and the tests.
"""
