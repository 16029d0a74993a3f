"""The optional features of the saved format.

A file lists under "uses" what it needs beyond a plain equation. A version of symciper that does not know an entry
refuses the file, so a model is never read in part.
"""

from collections.abc import Callable, Sequence

from symciper.algebra.links import LOGIT
from symciper.algebra.pieces import is_fixed_break
from symciper.algebra.switches import Larger, Step
from symciper.algebra.terms import Term, has_special_functions, list_atoms, list_fitted_atoms
from symciper.noise.likelihood import NOISES
from symciper.noise.normal import ABSOLUTE, ERROR_BARS
from symciper.noise.relative import RELATIVE
from symciper.results.fitted_model import FittedModel
from symciper.results.storage.inference import collect_profile_intervals, has_likelihood

PLAIN_NOISES = (ABSOLUTE.name, RELATIVE.name, ERROR_BARS.name)
MAX_PLAIN_ATOM_PARAMETERS = 2
# The covariance root of fewer parameters takes at most 100 kB as text, which people can read.
MIN_PACKED_PARAMETERS = 65

# Each feature, with the test of whether a model uses it.
FEATURES: dict[str, Callable[[FittedModel], bool]] = {
    "nested atoms": lambda model: _has_nested_atoms(model),
    "parameters": lambda model: bool(model.statistics.named_parameters),
    "noise": lambda model: model.statistics.noise.name not in PLAIN_NOISES,
    "noise numbers": lambda model: model.statistics.noise.plain != NOISES[model.statistics.noise.name],
    "outliers": lambda model: bool(model.statistics.outliers),
    "classes": lambda model: bool(model.equation.notation.classes) or model.equation.link == LOGIT,
    "breaks": lambda model: _has_kinks_or_steps(model.equation.terms),
    "special functions": lambda model: has_special_functions(model.equation.terms),
    "requirements": lambda model: model.statistics.has_requirements,
    "tolerance": lambda model: model.statistics.tolerance is not None,
    "dates": lambda model: any(column.epoch for column in model.equation.notation.columns),
    "fill": lambda model: any(column.fill is not None for column in model.equation.notation.columns),
    "number formats": lambda model: _has_number_formats(model),
    "groups": lambda model: bool(model.equation.per_group),
    "likelihood": has_likelihood,
    "profiles": lambda model: bool(collect_profile_intervals(model)),
    "lags": lambda model: model.equation.notation.lags is not None,
    "packed": lambda model: len(model.statistics.covariance_root) >= MIN_PACKED_PARAMETERS,
}


def list_features(model: FittedModel) -> list[str]:
    """Return the features that a model uses."""
    return [feature for feature, is_used in FEATURES.items() if is_used(model)]


def _has_nested_atoms(model: FittedModel) -> bool:
    return any(
        len(atom.parameters) > MAX_PLAIN_ATOM_PARAMETERS or list_fitted_atoms(atom.operands)
        for atom in model.equation.fitted_atoms
    )


def _has_kinks_or_steps(terms: Sequence[Term]) -> bool:
    for atom in list_atoms(terms):
        has_shape = bool(atom.operands) or is_fixed_break(atom)
        if has_shape and (atom.shape.template.has(Larger, Step) or _has_kinks_or_steps(atom.operands)):
            return True
    return False


def _has_number_formats(model: FittedModel) -> bool:
    notation = model.equation.notation
    return bool(notation.target_format) or any(column.number_format for column in notation.columns)
