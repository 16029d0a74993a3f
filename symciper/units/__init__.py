"""Dimensional analysis, which keeps every term of an equation in the dimension of the target.

`dimensions` reads units and works out the dimension of a term. `monomials` solves for the terms that have a given
dimension. `consistency` applies both to the alphabet and the constraints of a search.
"""
