"""Fitting the user's own terms or formula, with no search."""
