"""Plots of a fit, and pictures of a lattice."""
