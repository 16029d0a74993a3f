"""Checks of a fitted equation: patterns in its residuals, outliers, influential rows, poles, and the final verdict."""
