"""The tuning numbers of this folder."""

from dataclasses import dataclass


@dataclass(frozen=True)
class RequirementsSettings:
    """Each setting stands with its unit and its reason."""

    # of adding the worst places: each cuts what is left by about four
    cutting_rounds: int = 25
    # that a linear program starts with: only as many as it has numbers will bind
    program_rows: int = 200
    # equations that might meet a tolerance and turn out not to, before the rest are given up
    levellings: int = 40
    # a tolerance over the RMSE that a search aims at: errors in few columns are nearly level
    tightenings: tuple[int, ...] = (3, 12, 50)
    # TIGHTENINGS = (3, 12, 50)  # a tolerance over the RMSE that a search aims at: errors in few columns are nearly l
    law_tightening: float = 10000.0


REQUIREMENTS_SETTINGS = RequirementsSettings()
