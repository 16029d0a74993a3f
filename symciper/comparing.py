"""The public function `compare`, which names the models that it is given and puts them in one table."""

from collections.abc import Iterable, Mapping
from typing import Any

from symciper.errors import InputError
from symciper.export.formats import results, text
from symciper.export.settings import EXPORT_SETTINGS
from symciper.results.comparison.table import build_comparison_table
from symciper.results.fitted_model import FittedModel
from symciper.results.public.comparison import Comparison
from symciper.results.public.model import Model, unwrap_model
from symciper.results.public.result import Result

MAX_MODELS = 1000


def compare(models: Mapping[Any, Model | Result] | Iterable[Model | Result] | Result) -> Comparison:
    """Compare models of the same rows, by their bits, by AIC and BIC, and by tests. No rows are needed.

    Each model is tested against the one before it, if one of the two is a special case of the other. That is the F
    test of the extra sum of squares or, where the size of the noise is known or the noise has parameters of its own,
    the likelihood-ratio test. Where rows are replicated, each model is also tested for lack of fit.

    Parameters
    ----------
    models : dict, list or Result
        The models by name, or a list such as ``found.rivals``, whose models are named by their laws or equations. A
        result alone stands for its best model and its rivals, and among others for its best model.

    Returns
    -------
    Comparison

    Raises
    ------
    InputError
        If the models were not fitted to the same rows.

    Examples
    --------
    >>> import symciper
    >>> table = {"x": [1, 2, 3, 4, 5, 6], "y": [1.2, 3.9, 9.3, 15.8, 25.1, 36.2]}
    >>> line, parabola = (symciper.fit(table, "y", terms) for terms in ("x", "x + x^2"))
    >>> last = symciper.compare({"line": line, "parabola": parabola}).rows[-1]
    >>> last.name, last.test, last.p < 0.001
    ('parabola', 'F', True)
    """
    if isinstance(models, Result):
        models = [models.best, *models.rivals]
    if not isinstance(models, Iterable) or isinstance(models, str):
        raise InputError(f"compare takes a dict or a list of models, or a result, not a {type(models).__name__}.")
    if isinstance(models, Mapping):
        fitted = [_unwrap(model) for model in models.values()]
        names = [str(name) for name in models]
    else:
        fitted = [_unwrap(model) for model in models]
        names = [_name_model(model) for model in fitted]
    if not 0 < len(fitted) <= MAX_MODELS:
        raise InputError(
            f"compare takes 1 to {MAX_MODELS:,} models, not {len(fitted):,}. For a search, pass the result itself."
        )

    named: dict[str, FittedModel] = {}
    for position, (name, model) in enumerate(zip(names, fitted, strict=True), start=1):
        while name in named:
            name = f"{name} ({position})"
        named[name] = model
    return Comparison(**vars(build_comparison_table(named)))


def _unwrap(model: object) -> FittedModel:
    if isinstance(model, Result):
        model = model.best
    if not isinstance(model, Model):
        raise InputError(f"Only models can be compared, such as those of fit, not a {type(model).__name__}.")
    return unwrap_model(model)


def _name_model(model: FittedModel) -> str:
    """Name a model by its familiar law, or else by its equation."""
    name = results.format_short_name(model) or results.format_on_one_line(model)
    return text.truncate(name, EXPORT_SETTINGS.compared_name_width)
