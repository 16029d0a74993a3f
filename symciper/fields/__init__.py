"""Partial differential equations from fields on a regular grid.

Differentiating noisy values amplifies their noise. So both sides of an equation are integrated against smooth *test
functions*, which take over the derivatives. That is the *weak form*. It is linear in the terms, and so gives a table
that the ordinary search can work on, with a row for each test function and a column for each candidate term.

The *rate* is the left side of an equation: a field's first or second derivative in time. `discovery` holds
`discover_pde`, which runs these stages.

1. `grid` checks the fields and the axes, which `files` reads for the command. `options` checks the rest.
2. `library` lists the candidates.
3. `spectrum` estimates the noise, and the frequencies that stand above it. `basis` builds test functions for those.
4. `weak_form` integrates the candidates, and gets replicas of the noise in those integrals.
5. `selection` searches the table for each field and each order in time. `regression` weights the rows, and fits with
   allowance for the noise in the columns.
   If more than noise is left, stages 3 to 5 are tried on fewer times, whose noise may be independent.
6. `models` writes the chosen fit in the fields' derivatives, and `verdict` judges it.

The result is a `system.PDESystem`, the public wrapper of a `fitted_pde.FittedPDE`. `formatting` writes it as text and
LaTeX, `saving` stores it as JSON, and `picture` draws it. The tuning numbers are in `settings`.
"""
