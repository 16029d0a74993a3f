"""The tuning numbers of this folder."""

from dataclasses import dataclass


@dataclass(frozen=True)
class AlgebraSettings:
    """Each setting stands with its unit and its reason."""

    # unless max_degree says otherwise: only there to end a search
    max_degree: int = 100
    # of a variable in a law, which is what a Lennard-Jones potential has
    max_exponent: int = 12
    # for all monomials of a low degree: they are then screened in about the time of one fit
    pool_cells: int = 1500
    # terms: the common multiples of more grow with their square
    merging_size: int = 10


ALGEBRA_SETTINGS = AlgebraSettings()
