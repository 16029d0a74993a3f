"""The symbolic vocabulary of the project. Nothing in this package reads data.

Take the equation ``y = 2 + 3*x**2*exp(-0.5*t) + 4*z``.

- Its *atoms* are the factors ``x``, ``exp(-0.5*t)`` and ``z`` (see `terms`).
- The *shape* of the second atom is the function ``exp(k0*u0)``, with the operand ``u0 = t`` and the parameter
  ``k0 = -0.5`` (see `shapes`).
- Its *terms* are the products ``x**2*exp(-0.5*t)`` and ``z``.
- Its *structure* is the set of those terms. An `Equation` adds the coefficients and the intercept.

An *alphabet* says which atoms a search may use and what they cost. A *refinement* changes a structure by one step,
and the *lattice* is the graph of the structures that a search has reached by refinements.
"""
