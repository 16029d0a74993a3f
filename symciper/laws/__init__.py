"""The search for laws: equations with any powers and with nested functions of sums.

It is the ordinary search loop with an alphabet, a scorer, a beam and proposers of its own. docs/search.md gives the
method. Throughout this folder an equation is handled as a `Sum`, a dictionary from terms to coefficients, in which the
key `ONE` holds the intercept.

What can be written, and what it costs:

- `letters` lists the powers and functions that the columns of a table allow.
- `alphabet` adds the functions of sums, which are too many to list, and prices them by what they contain.
- `scorer` codes a law in the smallest alphabet that has all its terms.

How the search runs:

- `space` puts the parts together, and `rules` tells the scheduler when to search and under which noise.
- `beam` chooses each step. A step *simplifies* a new best equation, or *explores* from one parent, or has no parent and
  proposes *transform fits*: whole equations from a linear fit to a transformed target, such as log(y) or 1/y.
- `stopping` ends the search, and `settings` has the tuning numbers.

What a step proposes. The four proposers are in `proposers`, and `context` is what they are handed:

- `proposers.transforms` makes the transform fits, with `stepwise` (sums of monomials), `rational` (ratios of
  polynomials) and `pairs` (the best two functions).
- `proposers.inner_sums` adds, replaces or removes a term in any sum of the parent. `sites` finds those sums, `grids`
  tabulates candidate functions, `library` stacks and prices them, and `grid_screen` estimates the loss with each.
  `simplify` rewrites an equation as a shorter one.
- `proposers.exponents` fits all exponents as real numbers and rounds them, with `relaxation`.
- `proposers.scales` finds a missing function of a product of variables, with `scan`.
"""
