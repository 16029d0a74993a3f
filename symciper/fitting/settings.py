"""The tuning numbers of this folder."""

from dataclasses import dataclass


@dataclass(frozen=True)
class FittingSettings:
    """Each setting stands with its unit and its reason."""

    # for a candidate: one that needs more set out from the wrong place
    solver_steps: int = 14
    # in a periodogram, which then takes a tenth of a second
    max_cycles: int = 65536
    # these cost less to sweep than one step of the search
    sweep_monomials: int = 4000
    # rows times monomials that are worth spending to reach the third degree
    sweep_work: float = 10000000000.0
    # monomials from a sweep: weaker ones are shadows of the stronger
    sweep_results: int = 12
    # that steps are placed among, and trees grown on
    gathered_rows: int = 50000
    # of the box, at which every fit of a search keeps its shapes: only finalists are held to all of it
    constraint_points: int = 256
    # in search of a breach: together they cost as much as a few fits
    box_walks: int = 64
    # in search of a breach: together they cost as much as a few fits
    box_steps: int = 14
    # in search of a breach: together they cost as much as a few fits
    box_tries: int = 10
    # for an equation that is not linear in its numbers
    constrained_steps: int = 12


FITTING_SETTINGS = FittingSettings()
