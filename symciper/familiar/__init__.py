"""The search among familiar laws, which is the prior over structures.

A small table fits many forms alike, so the code for structures decides the answer. Here the forms that scientists
expect have short codes. They are listed in `algebra/catalog.py`, and `algebra/recognition.py` writes them as terms.

`rules.py` starts this search once the polynomials have shown that few inputs matter. In its first step `proposers.py`
tries every law: `screen.py` finds a start on a grid, whose values `ranges.py` places in relation to the inputs, and the
promising laws are fitted. Later steps refine the best law by the ordinary moves. `scorer.py` prices a structure as a
law of the catalog plus its refinements, and refuses fits that would run wild just outside the data.
"""
