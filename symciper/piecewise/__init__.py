"""The searches for piecewise equations and for trees. docs/breaks.md explains the methods.

A *break* is a kink, such as max(x - 3, 0), or a step, such as [x > 3]. During a search its breakpoint is *fixed*: the
breakpoint is part of the structure and not a parameter, so every fit is linear. Moving a breakpoint therefore proposes
a new structure. Only the kinks of the final equation are *freed*, which makes their breakpoints fitted parameters.

Both searches:

- `rules` tells the scheduler when to run them, `space` puts their parts together, and `settings` has the tuning
  numbers.
- `alphabet` adds candidate breakpoints, at quantiles of each column, to the alphabet of polynomials.

Piecewise equations use the ordinary beam search, with further proposers:

- `proposers` adds breaks, moves them, and merges them.
- `scorer` charges for a product with a kink that rests on few rows.
- `break_screen` estimates the loss with every candidate break, in one pass over the rows.
- `breakpoints` moves breakpoints to where the rows put them, and gives their standard errors.
- `paired_kinks` does so for two opposite kinks that share one breakpoint, as those of |x - 12| do.

A tree is a polynomial in steps, and is proposed whole:

- `tree_proposer` sets up a weighted linear problem, and proposes the trees that are grown on it.
- `tree_growth` splits, rearranges and prunes.
- `leaves` fits the equation of one leaf, and finds the best split of its rows.
- `tree_scorer` gives the code length of a tree.
"""
