"""The tuning numbers of this folder."""

from dataclasses import dataclass


@dataclass(frozen=True)
class DiagnosticsSettings:
    """Each setting stands with its unit and its reason."""

    # numbers: with no more, an equation that fits to round-off is no series
    max_certain_law_parameters: int = 5
    # near equations that a verdict looks at: the rest are other spellings of them
    max_rivals: int = 40
    # beyond the parameters: with fewer, given starts are always compared with guesses
    few_rows: int = 30


DIAGNOSTICS_SETTINGS = DiagnosticsSettings()
