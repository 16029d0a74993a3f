"""Decides whether the winning equation is a law, from its residuals and from the rivals that the searches met.

The verdict is "nothing" if no term pays for itself, "approximation" if the residuals are not noise or the equation is a
series, "ambiguous" if the data cannot settle the matter, and otherwise "law". A *rival* is an equation with nearly the
same bits that a new measurement could tell from the winner.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from symciper.algebra.links import IDENTITY
from symciper.algebra.terms import erase_parameters, list_columns
from symciper.arrays import Floats
from symciper.data.block import Block
from symciper.diagnostics import patterns
from symciper.diagnostics.outliers import OutlierAnalysis
from symciper.diagnostics.settings import DIAGNOSTICS_SETTINGS
from symciper.fitting.columns import DesignColumns
from symciper.fitting.linearization import Linearization, evaluate
from symciper.fitting.model_class import Fit
from symciper.fitting.problem import Problem
from symciper.noise.relative import spans_decades
from symciper.notes import Topic
from symciper.results.fitted_model import FittedModel
from symciper.results.outcome import Verdict

RIVAL_BITS = DIAGNOSTICS_SETTINGS.rival_bits
SERIES_REASON = "Each further term adds a few digits, as in a series."
RESOLUTION = 1e-6  # No measurement is taken to be more precise than this share of the target's spread and size.


class Competitor(NamedTuple):
    """An equation that some search fitted to the same rows, and a function that gives it in the user's units."""

    bits: float
    fit: Fit
    problem: Problem
    finish: Callable[[], FittedModel]


class SearchSummary(NamedTuple):
    """What the verdict needs to know of the searches.

    Attributes
    ----------
    competitors
        Everything that they fitted, the winner included.
    is_series
        Whether one of them reached round-off as a series does, with no more parameters than the winner has.
    cut_short
        Whether they ended at the time limit or were interrupted.
    advice
        What the user could try next, if the winner is no law.
    """

    competitors: Iterable[Competitor]
    is_series: bool
    cut_short: bool
    advice: str


def decide_verdict(best: Competitor, model: FittedModel, searches: SearchSummary) -> Verdict:
    """Return the verdict on the winner. ``model`` is the same equation in the user's units."""
    problem = best.problem
    if problem.table.sample.windows is not None:  # In dynamics the residuals are tested for the whole system.
        rivalry = _find_rival(searches.competitors, best, model)
        return Verdict("law", "") if rivalry is None else rivalry

    is_exact = problem.compute_rms_residual(best.fit) ** 2 <= DIAGNOSTICS_SETTINGS.round_off_factor * problem.round_off
    if not best.fit.terms:
        return Verdict("nothing", _explain_no_terms(searches, is_exact))

    reason = _explain_approximation(best, model, searches, is_exact)
    if reason is not None:
        return Verdict("approximation", reason)

    ambiguity = _find_ambiguity(best, model, searches, is_exact)
    if ambiguity is not None:
        return ambiguity

    remainder = "only round-off" if is_exact else "no pattern"
    return Verdict("law", f"It leaves {remainder}, and no rival is near.")


def _explain_no_terms(searches: SearchSummary, is_exact: bool) -> str:
    if searches.cut_short:
        return "The search ended before any term had paid. Give it more time."
    if is_exact:
        return "The target does not vary."
    return f"No term pays for itself. Add rows, or {searches.advice}."


# Approximations


def _explain_approximation(best: Competitor, model: FittedModel, searches: SearchSummary, is_exact: bool) -> str | None:
    """Say why the winner is only an approximation, if it is."""
    flaw = _describe_series(searches, model) if is_exact else next(_describe_residual_flaws(best, model), None)
    if flaw is not None:
        return f"{flaw} Use it only within the range of the data. For a law, {searches.advice}."

    table = best.problem.table
    if spans_decades(table):
        error = _compute_median_relative_error(table.sample, model)
        if error > DIAGNOSTICS_SETTINGS.max_median_relative_error:
            reason = f"The target spans decades, and it misses half of the rows by {error:.0%} of their value or more."
            return f"{reason} For a law, {searches.advice}."
    return None


def _describe_series(searches: SearchSummary, model: FittedModel) -> str | None:
    """Say so if round-off was reached as a series reaches it, or in the limit of some parameter."""
    if searches.is_series:
        return SERIES_REASON
    inside_functions = slice(model.equation.coefficient_slice.stop, None)
    standard_errors = np.linalg.norm(model.statistics.covariance_root[inside_functions], axis=1)
    sizes = np.abs(model.equation.parameters[inside_functions])
    if (standard_errors > DIAGNOSTICS_SETTINGS.loose_parameter_share * sizes).any():
        return "It fits to round-off, and yet its numbers are loose: it is near the limit of another form."
    return None


@np.errstate(all="ignore")
def _describe_residual_flaws(best: Competitor, model: FittedModel) -> Iterator[str]:
    """Yield the ways in which the residuals differ from noise. Each test is made only when its answer is asked for."""
    problem = best.problem
    table = problem.table
    noise = problem.model_class.noise
    linearization = Linearization(problem.sample, best.fit.equation)
    residuals = linearization.compute_weighted_residuals()

    descriptions = [_describe_pattern(problem, residuals, linearization.value), _describe_serial_correlation(best)]
    if any(descriptions):
        yield " ".join(text for text in descriptions if text is not None)

    root_weights = problem.sample.root_weights
    if root_weights is None:
        root_weights = np.ones(len(residuals))
    inputs = table.sample.inputs
    p_value = patterns.compute_lack_of_fit_p_value(residuals, root_weights, inputs, best.fit.parameter_count)
    if p_value < patterns.PATTERN_P_VALUE:
        yield "Its errors are larger than the scatter between repeated measurements."

    if noise.has_known_size:
        size = problem.compute_rms_residual(best.fit) / problem.scaling.typical_error
        p_value = patterns.compute_chi_squared_p_value(size**2 * problem.rows, model.statistics.degrees_of_freedom)
        if p_value < patterns.PATTERN_P_VALUE:
            yield f"Its errors are {size:.2g} times the error bars."

    if noise.link == IDENTITY and not noise.has_parameters:  # The other noise models expect large or skewed residuals.
        if _compute_quartile_ratio(residuals) > DIAGNOSTICS_SETTINGS.max_quartile_ratio:
            yield "Its errors differ in size by decades, as those of a series do. If they are noise, name its kind."
        missed_signal = OutlierAnalysis(model.equation, noise, table, table.sample).describe_missed_signal()
        if missed_signal is not None:
            yield missed_signal


def _describe_pattern(problem: Problem, residuals: Floats, predictions: Floats) -> str | None:
    """Say where the residuals have their most significant pattern, if they have one."""
    p_values = patterns.compute_pattern_p_values(residuals, problem.table.sample.inputs, predictions)
    if not p_values.min() < patterns.PATTERN_P_VALUE:
        return None
    directions = [f"along {column.name!r}" for column in problem.table.notation.columns]
    directions += ["along the prediction", "among nearby rows"]
    return f"Its errors have a pattern {directions[p_values.argmin()]}."


def _describe_serial_correlation(best: Competitor) -> str | None:
    """Say so if the residuals of the table's first rows are correlated in the order of those rows."""
    problem = best.problem
    first_rows = problem.table.first_rows
    if first_rows is None:
        return None
    target_rises_and_falls = np.ptp(np.sign(np.diff(first_rows.target))) > 1
    if not target_rises_and_falls:  # Rows that were sorted by the target have their noise in order too.
        return None
    residuals = Linearization(
        DesignColumns(first_rows, problem.scaling), best.fit.equation
    ).compute_weighted_residuals()
    if (
        not patterns.compute_smoothness_p_value(residuals, np.arange(len(first_rows), dtype=float))
        < patterns.PATTERN_P_VALUE
    ):
        return None
    text = "Its errors are alike from row to row, which buys terms and narrows the errors."
    noise = problem.model_class.noise
    if not noise.is_order_dependent and noise.link == IDENTITY:
        text += ' Try noise="serial".'
    return text


def _compute_quartile_ratio(residuals: Floats) -> float:
    """Return the upper quartile of the residuals' sizes over the lower, or 1 if that cannot be judged."""
    if len(residuals) < DIAGNOSTICS_SETTINGS.few_rows:
        return 1.0
    lower, upper = np.quantile(np.abs(residuals), [0.25, 0.75])
    return float(upper / lower) if lower > 0 else 1.0


def _compute_median_relative_error(rows: Block, model: FittedModel) -> float:
    """Return the median residual as a share of the target.

    It is 0 for counts, classes and values with error bars, which may be small and yet predicted as well as they can be.
    """
    if model.equation.link != IDENTITY or model.statistics.noise.has_known_size:
        return 0.0
    rows = rows[rows.target != 0]
    return float(np.median(np.abs(evaluate(model.equation, rows.inputs).value / rows.target - 1)))


# Ambiguity and rivals


def _find_ambiguity(best: Competitor, model: FittedModel, searches: SearchSummary, is_exact: bool) -> Verdict | None:
    """Return the verdict "ambiguous" with the first reason that applies, if one does."""
    settings = DIAGNOSTICS_SETTINGS
    statistics = model.statistics
    if not is_exact and any(note.topic == Topic.REPEATS for note in best.problem.table.remarks):
        return Verdict("ambiguous", "Copies of rows may have paid for its terms. Drop the copies.")

    rows_for_proof = settings.proof_rows_per_parameter * len(model.equation.parameters) + settings.spare_rows
    is_proven = is_exact and statistics.degrees_of_freedom > rows_for_proof
    if not is_proven and any(note.topic == Topic.HAZARD for note in statistics.notes):
        return Verdict("ambiguous", "Too few rows decide a part of it. Measure where the note says.")

    rivalry = _find_rival(searches.competitors, best, model)
    if rivalry is not None:
        return rivalry

    if is_exact:
        return None
    if statistics.degrees_of_freedom < settings.spare_rows:
        return Verdict("ambiguous", "It has nearly as many numbers as there are rows, so others fit as well. Add rows.")
    if model.equation.fitted_atoms and statistics.bits.structure > settings.long_structure_bits:
        return Verdict("ambiguous", "It is so long that many others must fit as well. Widen the range of the data.")
    if searches.cut_short:
        return Verdict("ambiguous", "The search ended before it had tried the rivals. Give it more time.")
    return None


def _find_rival(competitors: Iterable[Competitor], best: Competitor, model: FittedModel) -> Verdict | None:
    """Return a verdict that names the best rival and a point to measure at, or None if there is no rival."""
    table = best.problem.table
    separation = DIAGNOSTICS_SETTINGS.rival_separation
    close_competitors = _list_close_competitors(competitors, best, model)
    is_numeric = [column.levels is None for column in table.notation.columns]
    probes = _build_probes(table.points, model, is_numeric)
    predictions, uncertainties = _predict_with_uncertainty(best.problem, model, probes)

    for competitor in close_competitors:
        with np.errstate(all="ignore"):
            columns = DesignColumns(Block(probes, predictions), competitor.problem.scaling)
            rival_predictions = Linearization(columns, competitor.fit.equation).value
            gaps = np.nan_to_num(np.abs(rival_predictions - predictions) / uncertainties, posinf=0)
        if not gaps.max() > separation:
            continue

        rival = competitor.finish()
        # The probes nearest to the data come first, so the first one with an ample gap is suggested.
        probe = int(np.flatnonzero(gaps >= min(gaps.max(), 2 * separation))[0])
        if table.stand_in_points is None:
            action = "Measure"
            shown_columns = list_columns([*model.equation.terms, *rival.equation.terms])
        else:
            action = "Start a run"
            shown_columns = list(range(len(probes)))  # A run of a dynamical system needs every state.
        point = model.equation.notation.format_point(probes[:, probe].tolist(), shown_columns)
        reason = (
            f"Another equation fits about as well ({competitor.bits - best.bits:+.1f} bits). {action} at {point}: "
            f"this one gives {predictions[probe]:.4g} and the rival {rival_predictions[probe]:.4g}."
        )
        return Verdict("ambiguous", reason, rival)
    return None


def _list_close_competitors(
    competitors: Iterable[Competitor], best: Competitor, model: FittedModel
) -> list[Competitor]:
    """Return the equations that have about as few bits as the winner and do not merely extend it, the best first."""
    settings = DIAGNOSTICS_SETTINGS
    window = RIVAL_BITS + settings.small_table_rival_bits / max(model.statistics.degrees_of_freedom, 1)
    close = [other for other in competitors if abs(other.bits - best.bits) < window and not _extends(other, best)]
    close.sort(key=lambda other: other.bits)
    return close[: settings.max_rivals]


def _extends(other: Competitor, best: Competitor) -> bool:
    """Return whether an equation is the best with something more, which the score has already found not to pay."""
    if other.fit.parameter_count <= best.fit.parameter_count:
        return False
    if other.fit.equation.fitted_atoms:  # Such an equation can imitate the best without sharing its terms.
        return True
    return set(map(erase_parameters, best.fit.terms)) <= set(map(erase_parameters, other.fit.terms))


@np.errstate(all="ignore")
def _predict_with_uncertainty(problem: Problem, model: FittedModel, points: Floats) -> tuple[Floats, Floats]:
    """Return the predictions at some points, and the standard deviation of a new measurement about each."""
    statistics = model.statistics
    linearization = evaluate(model.equation, points)
    predictions = linearization.value
    noise_variances = np.square(statistics.noise.compute_deviation(statistics.sigma, predictions))
    fit_variances = np.square(statistics.covariance_root.T @ linearization.compute_jacobian()).sum(axis=0)
    resolutions = RESOLUTION * (problem.target_variance**0.5 + np.abs(predictions))
    return predictions, np.sqrt(noise_variances + fit_variances) + resolutions


@np.errstate(all="ignore")
def compare_with_rival(model: FittedModel, rival: FittedModel, rows: Block) -> Verdict | None:
    """Return the verdict on a differential equation that only just beat a rival, with the start where they differ most.

    Two ways to write the same function are no rivals, and give None.
    """
    probes = _build_probes(rows, model, is_numeric=[True] * len(rows.inputs))
    predictions = evaluate(model.equation, probes).value
    rival_predictions = evaluate(rival.equation, probes).value
    gaps = np.nan_to_num(np.abs(predictions - rival_predictions), posinf=0)
    if gaps.max() <= DIAGNOSTICS_SETTINGS.same_function_share * np.nanmedian(np.abs(predictions)):
        return None
    probe = int(gaps.argmax())
    point = model.equation.notation.format_point(probes[:, probe].tolist(), range(len(probes)))
    reason = (
        f"Another equation fits about as well. Start a run at {point}: "
        f"this one gives {predictions[probe]:.4g} and the rival {rival_predictions[probe]:.4g}."
    )
    return Verdict("ambiguous", reason, rival)


def _build_probes(sample: Block, model: FittedModel, is_numeric: list[bool]) -> Floats:
    """Return points to measure at, the nearest first: some rows, new mixtures of their values, and both further out."""
    rows = sample.inputs[:, : DIAGNOSTICS_SETTINGS.probe_rows]
    mixtures = np.random.default_rng(0).permuted(rows, axis=1)
    inside = np.hstack([rows, mixtures])

    low = model.statistics.low[:-1, None]
    high = model.statistics.high[:-1, None]
    # An input that has kept its sign is taken to keep it.
    lower_limits = np.where(low >= 0, low / 2, -np.inf)
    upper_limits = np.where(high <= 0, high / 2, np.inf)
    can_stretch = np.array(is_numeric)[:, None]
    probes = [inside]
    for stretch in DIAGNOSTICS_SETTINGS.probe_stretches:
        outside = np.clip(inside + stretch * (inside - (low + high) / 2), lower_limits, upper_limits)
        probes.append(np.where(can_stretch, outside, inside))
    return np.hstack(probes)
