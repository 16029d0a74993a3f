"""The proposers of the search for laws. Each takes a `LawContext` and the step's parents, and yields proposals.

- `transforms` works in the steps that have no parent. It proposes whole equations from linear fits to a transformed
  target.
- `exponents` lets all exponents of a parent vary continuously, and rounds them again.
- `scales` multiplies a parent's terms by a function of a monomial, or adds a wave of one.
- `inner_sums` screens changes of one term in any sum of a parent, at any depth, and proposes its simplifications.

A proposer only estimates, mostly on a few hundred rows. The search then fits and scores the proposals on all its rows.
"""
