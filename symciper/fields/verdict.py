"""The verdict on some equations, from what they miss beyond the noise and from their rivals."""

from collections.abc import Mapping, Sequence

from symciper.errors import format_items
from symciper.fields.library import Candidate, Variables
from symciper.fields.models import expand_fit
from symciper.fields.regression import CorrectedFit
from symciper.fields.selection import Selection
from symciper.fields.settings import FIELD_SETTINGS

_ADVICE = "A field or a term may be missing, a coefficient may vary, the grid may be coarse or the noise smoothed."


def decide_verdict(
    variables: Variables, library: Sequence[Candidate], selections: Mapping[str, Selection]
) -> tuple[str, str]:
    """Return the verdict and its reason. ``selections`` go by the name of the rate."""
    settings = FIELD_SETTINGS
    if not any(selection.regression.values[selection.choices.target].any() for selection in selections.values()):
        return "nothing", "The fields do not change in time."
    if not any(selection.best.columns for selection in selections.values()):
        return "nothing", "No term pays for itself. Record for longer or on a finer grid, or look for a missing field."

    rate, worst = max(selections.items(), key=lambda item: item[1].misfit.low)
    if worst.misfit.low > settings.max_law_misfit:
        return "approximation", f"Beyond the noise, it misses at least {worst.misfit.low:.0%} of {rate}. {_ADVICE}"

    for rate, selection in selections.items():
        if len(selection.best.columns) - len(selection.choices.required) >= settings.max_size:
            return "approximation", f"The equation of {rate} has as many terms as it may, as a series would. {_ADVICE}"
        own_terms = _name_terms(variables, library, selection.best)
        for fit in selection.near:
            terms = _name_terms(variables, library, fit)
            if not set(terms) >= set(own_terms):
                return "ambiguous", (
                    f"For {rate}, the terms {format_items(terms) or 'of no equation'} do about as well. "
                    "Record from a richer start, or with less noise, or use require and forbid."
                )

    hidden = max(settings.min_error, *(selection.misfit.high for selection in selections.values()))
    if hidden > settings.max_hidden_share:
        return "ambiguous", f"The noise could hide other terms that make up {hidden:.0%} of a rate. Record more values."
    return "law", f"Beyond the noise it misses at most {100 * hidden:.2g}% of a rate, and no rival is near."


def _name_terms(variables: Variables, library: Sequence[Candidate], fit: CorrectedFit) -> list[str]:
    terms, _ = expand_fit(library, fit)
    return [variables.notation.format_term(term) for term in terms]
