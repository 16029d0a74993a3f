"""The tuning numbers of this folder."""

from dataclasses import dataclass


@dataclass(frozen=True)
class RequestSettings:
    """Each setting stands with its unit and its reason."""

    # terms, unless max_size says otherwise: nobody reads more
    max_size: int = 60


REQUEST_SETTINGS = RequestSettings()
