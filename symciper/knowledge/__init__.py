"""Searching with what the user knows: that the rows come in groups, or a part of the formula.

Both are one problem. A *template* is a formula with frozen parts and with *holes*, and each parameter of the filled
template is shared or has a value for each group. ``by=`` alone gives the template that is one hole. The offsets of a
category give the template "offset + hole".

The holes are filled by the ordinary search. It runs on a *view*: a table in memory that shows one hole as a plain
regression. Each of its finalists gives a *candidate*, whose parameters are then fitted jointly to the real rows, in a
*trial*. The best trial gives the next views, until no better one is found.

`template.py` fills a template, with the parts that `parts.py` writes. `pilots.py` makes the first fillings, `views.py`
the views, and `trials.py` fits and prices candidates. `covariates.py` proposes what no view shows. `search.py` is
the loop, and `conclusion.py` builds its outcome. `offsets.py` decides whether a default search offers offsets.
"""
