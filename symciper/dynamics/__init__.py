"""Differential equations from time series: the same search, on integrals over windows of time."""
