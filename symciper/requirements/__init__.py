"""Making an equation meet the user's requirements: tolerances, monotonicity, bounds and fixed coefficients.

A search enforces the requirements only at a few points. `cutting_plane.py` makes one fit meet them everywhere, and
`choice.py` chooses the answer among such fits.

The *excess* of an equation is its largest residual divided by the residual that the tolerance allows, so an excess of
at most 1 meets the tolerance. The *shape requirements* are monotonicity and bounds.
"""
