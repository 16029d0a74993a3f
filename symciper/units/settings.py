"""The tuning numbers of this folder."""

from dataclasses import dataclass


@dataclass(frozen=True)
class UnitsSettings:
    """Each setting stands with its unit and its reason."""

    # for the terms that units allow, which are too far apart for single moves
    lead_cells: int = 6000
    # such terms: a large alphabet still needs some, and a small one not all
    min_leads: int = 24
    # such terms: a large alphabet still needs some, and a small one not all
    max_leads: int = 300


UNITS_SETTINGS = UnitsSettings()
