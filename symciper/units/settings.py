"""The tuning numbers of the search for dimensionally consistent terms."""

from dataclasses import dataclass


@dataclass(frozen=True)
class UnitsSettings:
    """How many consistent terms are listed, and how many are offered to a search."""

    # Consistent terms are too far apart for single moves, so every parent is offered extra stems that lead to them.
    # This is the number of columns of a move table that those stems may take.
    extra_stem_columns: int = 6000
    # The fewest extra stems, because a large alphabet still needs some.
    min_extra_stems: int = 24
    # The most extra stems, because a small alphabet does not need all that would fit.
    max_extra_stems: int = 300

    # How many of the simplest consistent terms a search starts from. Each is one more structure to fit.
    starting_terms: int = 4

    # The most combinations of free exponents that are tried when solving for the monomials of a dimension, and the
    # highest total cost of a combination. Raising either reaches more intricate monomials, and takes longer.
    max_exponent_combinations: int = 4_000
    max_free_exponent_cost: int = 12


UNITS_SETTINGS = UnitsSettings()
