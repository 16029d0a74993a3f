"""Least squares over blocks of rows. Nothing here knows of scores or of the search.

Start at `problem.Problem`, which is the search's only way to the rows. `linear` explains the triangular factor that
stands in for the rows everywhere, `solver` and `nonlinear` fit the equations that need iteration, and `screen`
predicts the loss of an equation's refinements without fitting them.
"""
