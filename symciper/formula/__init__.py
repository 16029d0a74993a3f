"""Fitting the user's own terms or formula, with no search. This is what `symciper.fit` and `Model.refit` do.

`terms.py` fits a list of terms. `fitting.py` fits a formula with named parameters, and `multistart.py` finds the
starting values for those. `groups.py` fits parameters that differ between groups. `pricing.py` gives
each fit the bits that a search would have given it.
"""
