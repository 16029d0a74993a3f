"""The table that compares models of the same rows: information criteria, tests of nested models, and lack of fit."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy as np

from symciper.arrays import Floats
from symciper.errors import InputError, format_items
from symciper.noise.counts import Counts
from symciper.noise.robust import Robust
from symciper.results import significance
from symciper.results.comparison.nesting import is_nested
from symciper.results.fitted_model import FitStatistics, FittedModel, collect_bounds
from symciper.results.settings import RESULTS_SETTINGS

SAME_ROWS_TOLERANCE = 1e-9  # relative, for sums whose order may differ


class ComparedModel(NamedTuple):
    """One row of a comparison. A number that does not apply, or is not known, is NaN.

    Attributes
    ----------
    name
        The model's name in the comparison.
    parameters
        How many of the equation's parameters were fitted.
    rmse, bits
        The root mean squared error, and the description length.
    aic, bic
        Akaike's and Schwarz's criteria. Like R's, they also count the parameters of the noise.
    weight
        The Akaike weight: the model's share of exp(-AIC/2) among all in the table.
    test, statistic, p
        If this model and the one before are nested: "F" or "chi-squared", its value, and the p-value for the smaller
        model being enough. Otherwise ``test`` is empty.
    lack_of_fit
        Where rows are replicated, the p-value for the model missing their means by no more than chance.
    """

    name: str
    parameters: int
    rmse: float
    bits: float
    aic: float
    bic: float
    weight: float
    test: str
    statistic: float
    p: float
    lack_of_fit: float


@dataclass(frozen=True, eq=False, repr=False)
class ComparisonTable:
    """The fields of the public `Comparison`, which describes them. The exports print this class."""

    rows: tuple[ComparedModel, ...]
    observations: int
    notes: tuple[str, ...]


class _Test(NamedTuple):
    name: str = ""
    statistic: float = math.nan
    p: float = math.nan


def build_comparison_table(models: Mapping[str, FittedModel]) -> ComparisonTable:
    """Compare some models, in their order. Raise an error unless they were all fitted to the same rows."""
    names = list(models)
    for name in names[1:]:
        _check_same_rows(names[0], models[names[0]].statistics, name, models[name].statistics)

    all_statistics = [model.statistics for model in models.values()]
    dispersion = _estimate_count_dispersion(models.values())
    criteria = np.array([_compute_criteria(model, dispersion) for model in models.values()])
    if _mixes_kinds_of_target(all_statistics):
        criteria[:] = math.nan
    weights = _compute_akaike_weights(criteria[:, 0])

    rows = []
    previous = None
    for (name, model), (aic, bic), weight in zip(models.items(), criteria.tolist(), weights, strict=True):
        test = _Test() if previous is None else _test_nested(previous, model)
        rows.append(
            ComparedModel(
                name=name,
                parameters=_count_parameters(model),
                rmse=model.statistics.rmse,
                bits=model.bits,
                aic=aic,
                bic=bic,
                weight=weight,
                test=test.name,
                statistic=test.statistic,
                p=test.p,
                lack_of_fit=_test_lack_of_fit(model),
            )
        )
        previous = model
    return ComparisonTable(tuple(rows), all_statistics[0].rows, tuple(_write_notes(models, dispersion)))


def _count_parameters(model: FittedModel) -> int:
    """Count the fitted parameters. A snapped model, and one from an earlier version, has no count of its own."""
    count = model.statistics.likelihood.parameters
    if not math.isnan(count):
        return round(count)
    low, high = collect_bounds(model.equation, model.statistics.named_parameters)
    return int((low < high).sum()) + len(model.statistics.break_errors)


# The same rows


def _check_same_rows(first_name: str, first: FitStatistics, name: str, other: FitStatistics) -> None:
    """Refuse two models unless all that is known of their targets agrees."""
    if first.outliers != other.outliers:
        difference = "they set different rows aside as outliers"
        advice = 'Refit them to one table, or search with noise="absolute" to keep every row.'
    elif first.rows != other.rows:
        difference = f"one has {first.rows:,} and the other {other.rows:,}"
        advice = "Fit both to one table, with the same rows dropped."
    elif _differ(first.likelihood.weight, other.likelihood.weight):
        difference = "their sample_weight differs"
        advice = "Give both the same."
    elif _differ(first.likelihood.input_errors, other.likelihood.input_errors):
        difference = "the error bars of their inputs differ"
        advice = "Give both the same sigma."
    elif any(_differ(*pair) for pair in zip(_describe_target(first), _describe_target(other), strict=True)):
        difference = "the values of their targets differ"
        advice = "Fit both to the same column, on the same scale."
    else:
        return
    raise InputError(f"{first_name!r} and {name!r} were fitted to different rows: {difference}. {advice}")


def _describe_target(statistics: FitStatistics) -> list[float]:
    """Return the target's range, checksum and count of limits. A large table or an old file has only some."""
    likelihood = statistics.likelihood
    return [float(statistics.low[-1]), float(statistics.high[-1]), likelihood.checksum, likelihood.limits]


def _differ(first: float, second: float) -> bool:
    """Whether two numbers are both known, and not the same."""
    return abs(first - second) > SAME_ROWS_TOLERANCE * max(abs(first), abs(second))


# Information criteria


def _estimate_count_dispersion(models: Iterable[FittedModel]) -> float:
    """Return how much more counts vary than Poisson's, about the largest model. It is 1 for any other target."""
    of_counts = [model for model in models if isinstance(model.statistics.noise, Counts)]
    if not of_counts:
        return 1.0
    largest = max(of_counts, key=lambda model: (_count_parameters(model), -model.statistics.sigma))
    return float(np.fmax(np.square(largest.statistics.sigma), 1))


def _compute_criteria(model: FittedModel, dispersion: float) -> tuple[float, float]:
    """Return AIC and BIC. With a dispersion above 1, they are the quasi-likelihood's QAIC and QBIC."""
    statistics = model.statistics
    if not statistics.converged or (statistics.degrees_of_freedom <= 0 and statistics.noise.has_estimated_size):
        return math.nan, math.nan
    noise, likelihood = statistics.noise, statistics.likelihood
    count = _count_parameters(model)
    if noise.has_parameters:
        count += len(fields(noise))
    if noise.has_estimated_size and not isinstance(noise, Counts | Robust):  # Student's scale is among its fields.
        count += 1
    deviance = -2 * likelihood.log_likelihood / dispersion
    return deviance + 2 * count, deviance + math.log(likelihood.weight) * count


def _mixes_kinds_of_target(all_statistics: list[FitStatistics]) -> bool:
    """Whether some likelihoods are densities and others probabilities, which do not compare."""
    return len({statistics.noise.link.name for statistics in all_statistics}) > 1


def _compute_akaike_weights(aics: Floats) -> list[float]:
    if np.isnan(aics).all():
        return [math.nan] * len(aics)
    best = np.nanmin(aics)
    with np.errstate(invalid="ignore"):  # an exact fit has an AIC of minus infinity
        likelihoods = np.where(aics == best, 1.0, np.exp((best - aics) / 2))
    return list((likelihoods / np.nansum(likelihoods)).tolist())


# Tests


def _test_nested(first: FittedModel, second: FittedModel) -> _Test:
    """Test the smaller of two models against the larger, if it is nested in that."""
    from scipy.special import chdtrc, fdtrc

    smaller, larger = sorted((first, second), key=_count_parameters)
    extra = _count_parameters(larger) - _count_parameters(smaller)
    if not extra or not _share_noise(smaller.statistics, larger.statistics) or not is_nested(smaller, larger):
        return _Test()

    statistics = larger.statistics
    noise = statistics.noise
    if noise.has_estimated_size and not noise.has_parameters and not statistics.likelihood.limits:
        # The extra sum of squares. For a deviance, the dispersion is Pearson's, as in R's anova.glm.
        gain = max(smaller.statistics.likelihood.loss - statistics.likelihood.loss, 0)
        if significance.is_exact(smaller.statistics) or statistics.degrees_of_freedom <= 0:
            return _Test()
        f = gain / extra / np.square(statistics.sigma) if statistics.sigma else math.inf
        return _Test("F", f, float(fdtrc(extra, statistics.degrees_of_freedom, f)))
    ratio = max(2 * (statistics.likelihood.log_likelihood - smaller.statistics.likelihood.log_likelihood), 0)
    return _Test("chi-squared", ratio, float(chdtrc(extra, ratio)))


def _share_noise(first: FitStatistics, second: FitStatistics) -> bool:
    """Whether two fits have maximised the same likelihood."""
    for statistics in (first, second):
        if not statistics.converged or statistics.has_requirements or math.isnan(statistics.likelihood.loss):
            return False
    if first.noise.has_known_size and second.noise.has_known_size:
        # The part of the log-likelihood that is not the loss depends on the error bars alone.
        constants = [each.likelihood.log_likelihood + each.likelihood.loss / 2 for each in (first, second)]
        return abs(constants[0] - constants[1]) < 1e-6 * (1 + first.likelihood.loss + second.likelihood.loss)
    if first.noise.has_parameters:  # Each model has fitted its own.
        return first.noise.name == second.noise.name
    return first.noise.plain == second.noise.plain


def _test_lack_of_fit(model: FittedModel) -> float:
    """Test a model against the one that gives each set of replicates its own mean. Return the p-value."""
    from scipy.special import chdtrc, fdtrc

    statistics = model.statistics
    noise, likelihood = statistics.noise, statistics.likelihood
    extra = likelihood.settings - _count_parameters(model)
    replicates = likelihood.weight - likelihood.settings
    if not (extra > 0 and replicates > 0 and statistics.converged) or math.isnan(likelihood.pure_error):
        return math.nan

    gain = max(likelihood.loss - likelihood.pure_error, 0)
    if noise.has_implied_size and likelihood.weight < RESULTS_SETTINGS.min_binomial_replicates * likelihood.settings:
        return math.nan
    if not noise.has_estimated_size:
        return float(chdtrc(extra, gain))
    if likelihood.pure_error <= 1e-12 * likelihood.loss or significance.is_exact(statistics):
        return math.nan  # Copies of a row are no replicates.
    return float(fdtrc(extra, replicates, gain / extra / (likelihood.pure_error / replicates)))


def _write_notes(models: Mapping[str, FittedModel], dispersion: float) -> Iterator[str]:
    """Yield the reasons why a cell is empty, or is not to be taken at face value."""
    all_statistics = [model.statistics for model in models.values()]
    unknown = [name for name, model in models.items() if math.isnan(model.statistics.likelihood.loss)]
    if unknown:
        yield (
            f"No likelihood is known for {format_items(unknown)}, as for a model that was snapped or that an earlier "
            "version saved. Refit it to get AIC, BIC and the tests."
        )
    failed = [name for name, model in models.items() if not model.statistics.converged]
    if failed:
        yield f"The fit of {format_items(failed)} did not converge, so it has no AIC, BIC or tests."
    if _mixes_kinds_of_target(all_statistics):
        yield "The models take the target to be of different kinds, so their likelihoods do not compare."
    elif len({statistics.noise.name for statistics in all_statistics}) > 1:
        noises = ", ".join(f"{model.statistics.noise.name} for {name!r}" for name, model in models.items())
        yield f"The noise differs, and models of different noises are not tested against each other: {noises}."
    if dispersion > 1 and not _mixes_kinds_of_target(all_statistics):
        yield f"The counts vary {dispersion:.3g} times as much as Poisson's, which AIC and BIC allow for (QAIC)."
    column_names = {frozenset(column.name for column in model.equation.notation.columns) for model in models.values()}
    if len({statistics.score for statistics in all_statistics}) > 1:
        yield "The models have different scores, so their bits do not compare."
    elif len(column_names) > 1:
        yield "The tables had different columns, which moves the bits for a structure by a few."
    if any(statistics.candidate_count for statistics in all_statistics):
        yield "A search chose terms on these same rows. Only the bits allow for that: the other columns are optimistic."
