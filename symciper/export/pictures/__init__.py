"""Plots of a fit, and pictures of a tree or a lattice. Matplotlib is imported only when something is drawn."""
