"""Decides whether the winning equation is a law, from its residuals and from the rivals that the searches met.

The verdict is "nothing" if no term pays for itself, "approximation" if the residuals are not noise or the equation is a
series, "ambiguous" if the data cannot settle the matter, and otherwise "law".
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from symciper.algebra.links import IDENTITY
from symciper.arrays import Floats
from symciper.data.block import Block
from symciper.diagnostics import patterns
from symciper.diagnostics.outliers import OutlierAnalysis
from symciper.diagnostics.rivals import Competitor, Rivalry
from symciper.diagnostics.settings import DIAGNOSTICS_SETTINGS
from symciper.fitting.censoring import impute_limits
from symciper.fitting.columns import DesignColumns
from symciper.fitting.linearization import Linearization, evaluate
from symciper.noise.relative import spans_decades
from symciper.notes import Topic
from symciper.results.fitted_model import FittedModel
from symciper.results.outcome import Verdict

SERIES_REASON = "Each further term adds a few digits, as in a series."
SERIAL_ADVICE = ' Try noise="serial".'


class SearchSummary(NamedTuple):
    """What the verdict needs to know of the searches.

    Attributes
    ----------
    rivalry
        The winner's rivals among all that they fitted.
    has_skipped_familiar_laws
        Whether familiar laws could have fitted the table, and the options ruled them out.
    has_passed_over_forms
        Whether an unusual form had somewhat fewer bits than the winner.
    is_series
        Whether one of them reached round-off as a series does, with no more parameters than the winner has.
    cut_short
        Whether they ended at the time limit or were interrupted.
    advice
        What the user could try next, if the winner is no law.
    """

    rivalry: Rivalry
    has_skipped_familiar_laws: bool
    has_passed_over_forms: bool
    is_series: bool
    cut_short: bool
    advice: str


def decide_verdict(best: Competitor, model: FittedModel, searches: SearchSummary) -> Verdict:
    """Return the verdict on the winner. ``model`` is the same equation in the user's units."""
    problem = best.problem
    if problem.table.sample.windows is not None:  # In dynamics the residuals are tested for the whole system.
        rivalry = searches.rivalry.build_verdict()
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


@np.errstate(all="ignore")
def _explain_approximation(best: Competitor, model: FittedModel, searches: SearchSummary, is_exact: bool) -> str | None:
    """Say why the winner is only an approximation, if it is."""
    flaw = _describe_series(searches, model) if is_exact else next(_describe_residual_flaws(best, model), None)
    if flaw is not None:
        return f"{flaw} Use it only within the range of the data. For a law, {searches.advice}."

    table = best.problem.table
    if spans_decades(table):
        error = _compute_median_relative_error(table.sample.select_measured(), model)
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


def _describe_residual_flaws(best: Competitor, model: FittedModel) -> Iterator[str]:
    """Yield the ways in which the residuals differ from noise. Each test is made only when its answer is asked for."""
    problem = best.problem
    table = problem.table
    noise = problem.model_class.noise
    columns = impute_limits(problem.sample, best.fit.equation)
    linearization = Linearization(columns, best.fit.equation)
    residuals = linearization.compute_weighted_residuals()

    descriptions = [_describe_pattern(linearization, residuals), _describe_serial_correlation(best)]
    if any(descriptions):
        yield " ".join(text for text in descriptions if text is not None)

    root_weights = columns.root_weights
    if root_weights is None:
        root_weights = np.ones(len(residuals))
    inputs = columns.block.inputs
    p_value = patterns.compute_lack_of_fit_p_value(residuals, root_weights, inputs, best.fit.parameter_count)
    if p_value < patterns.PATTERN_P_VALUE:
        yield "Its errors are larger than the scatter between repeated measurements."

    if noise.has_known_size:
        freedom = model.statistics.degrees_of_freedom
        chi_squared = model.statistics.sigma**2 * freedom
        if patterns.compute_chi_squared_p_value(chi_squared, freedom) < patterns.PATTERN_P_VALUE:
            yield f"Its errors are {np.sqrt(chi_squared / table.measured_weight):.2g} times the error bars."

    if noise.link == IDENTITY and not noise.has_parameters:  # The other noise models expect large or skewed residuals.
        if _compute_quartile_ratio(residuals) > DIAGNOSTICS_SETTINGS.max_quartile_ratio:
            yield "Its errors differ in size by decades, as those of a series do. If they are noise, name its kind."
        missed_signal = OutlierAnalysis(model.equation, noise.plain, table, columns.block).describe_missed_signal()
        if missed_signal is not None:
            yield missed_signal


def _describe_pattern(linearization: Linearization, residuals: Floats) -> str | None:
    """Say where the residuals have their most significant pattern, if they have one."""
    p_values = patterns.compute_pattern_p_values(residuals, linearization.inputs, linearization.value)
    if not p_values.min() < patterns.PATTERN_P_VALUE:
        return None
    directions = [f"along {column.name!r}" for column in linearization.equation.notation.columns]
    directions += ["along the prediction", "among nearby rows"]
    return f"Its errors have a pattern {directions[p_values.argmin()]}."


def _describe_serial_correlation(best: Competitor) -> str | None:
    """Say so if the residuals of the table's first rows are correlated in the order of those rows."""
    problem = best.problem
    first_rows = problem.table.first_rows
    if first_rows is None:
        return None
    columns = impute_limits(DesignColumns(first_rows, problem.scaling), best.fit.equation)
    linearization = Linearization(columns, best.fit.equation)
    if not patterns.is_serial(linearization.compute_weighted_residuals(), first_rows.target):
        return None
    text = "Its errors are alike from row to row, which buys terms and narrows the errors."
    noise = problem.model_class.noise
    if not noise.is_order_dependent and noise.link == IDENTITY and not problem.table.is_censored:
        text += SERIAL_ADVICE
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

    rivalry = searches.rivalry.build_verdict()
    if rivalry is not None:
        return rivalry

    if is_exact:
        return None
    share = 1 - best.fit.loss / best.problem.constant_loss
    is_amply_measured = share > 1 / 2 and best.problem.rows * share > settings.ample_signal * (1 - share)
    is_weak = share < settings.min_law_share and not is_amply_measured
    if is_weak and statistics.noise.link == IDENTITY and not statistics.noise.has_known_size:
        reason = (
            f"It explains only {max(share, 0):.0%} of the variation, so it is a trend, whose form the rows cannot show."
        )
        return Verdict("ambiguous", f"{reason} Look for a missing input.")
    if statistics.degrees_of_freedom < settings.spare_rows:
        return Verdict("ambiguous", "It has nearly as many numbers as there are rows, so others fit as well. Add rows.")
    if model.equation.fitted_atoms and statistics.bits.structure > settings.long_structure_bits:
        return Verdict("ambiguous", "It is so long that many others must fit as well. Widen the range of the data.")
    if searches.cut_short:
        return Verdict("ambiguous", "The search ended before it had tried the rivals. Give it more time.")
    if searches.has_passed_over_forms:
        return Verdict("ambiguous", 'An unusual form fits a little better. To see it, try language="auto".')
    if searches.has_skipped_familiar_laws:
        reason = "The options allow only polynomials, and a familiar law may fit as well. Try the default options."
        return Verdict("ambiguous", reason)
    return None
