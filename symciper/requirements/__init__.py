"""Tolerances, monotonicity, bounds and fixed coefficients."""
