"""Piecewise equations and trees."""
