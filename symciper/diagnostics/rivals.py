"""Finding the rivals of the winning equation, and a measurement that would tell them apart.

A *rival* is an equation of another form with nearly the same bits. Rivals are compared with the winner at *probes*:
points that could be measured, within the data and somewhat beyond.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from symciper.algebra.pieces import is_fixed_break, list_breakpoints
from symciper.algebra.recognition import is_polynomial
from symciper.algebra.terms import Term, erase_parameters, list_columns
from symciper.arrays import Array, Floats
from symciper.data.block import Block
from symciper.diagnostics.settings import DIAGNOSTICS_SETTINGS
from symciper.fitting.columns import DesignColumns
from symciper.fitting.linearization import Linearization, evaluate
from symciper.fitting.model_class import Fit
from symciper.fitting.problem import Problem
from symciper.results.fitted_model import FittedModel
from symciper.results.groups import project_jacobian
from symciper.results.outcome import Verdict

RIVAL_BITS = DIAGNOSTICS_SETTINGS.rival_bits
RESOLUTION = 1e-6  # No measurement is taken to be more precise than this share of the target's spread and size.


class Competitor(NamedTuple):
    """An equation that some search fitted to the same rows, and a function that gives it in the user's units."""

    bits: float
    fit: Fit
    problem: Problem
    finish: Callable[[], FittedModel]


class Rival(NamedTuple):
    """A competitor of another form, with its predictions at the probes."""

    competitor: Competitor
    predictions: Floats


class Rivalry:
    """The winner and its rivals.

    Attributes
    ----------
    rivals
        The first rivals, the best first. They include the first that is a contender, if any is.
    """

    def __init__(self, competitors: Iterable[Competitor], best: Competitor, model: FittedModel, count: int) -> None:
        self._best = best
        self._model = model
        self._table = best.problem.table
        is_numeric = [column.levels is None for column in self._table.notation.columns]
        for parameter in model.equation.per_group.values():
            is_numeric[parameter.groups.column] = False
        self._probes = _build_probes(self._table.points, model, is_numeric)
        self._predictions, self._uncertainties = _predict_with_uncertainty(best.problem, model, self._probes)
        self.rivals: list[Rival] = []
        self._contender: Rival | None = None
        for rival in self._generate_rivals(competitors):
            is_first_contender = self._contender is None and self._is_contender(rival)
            if is_first_contender:
                self._contender = rival
            if is_first_contender or len(self.rivals) < count:
                self.rivals.append(rival)
            if self._contender is not None and len(self.rivals) >= count:
                break

    def build_verdict(self) -> Verdict | None:
        """Return a verdict that names the first contender and a point to measure at, or None if there is none."""
        if self._contender is None:
            return None
        # The advice is of most use for a contender that one measurement can tell from the winner.
        separable = (rival for rival in self.rivals if self._is_contender(rival) and self._is_separable(rival))
        competitor, predictions = next(separable, self._contender)
        rival = competitor.finish()
        reason = f"Another equation fits about as well ({competitor.bits - self._best.bits:+.1f} bits)."
        if self._table.stand_in_points is None:
            action = "Measure"
            columns = list_columns([*self._model.equation.terms, *rival.equation.terms])
        else:
            action = "Start a run"
            columns = list(range(len(self._probes)))  # A run of a dynamical system needs every state.
        gaps = np.where(
            _mark_new_points(self._probes[columns], self._table.points.inputs[columns]),
            self._measure_gaps(predictions),
            0,
        )
        separation = DIAGNOSTICS_SETTINGS.rival_separation
        # The probes nearest to the data come first, so the first one with an ample gap is suggested.
        probe = int(np.flatnonzero(gaps >= min(gaps.max(), 2 * separation))[0])
        point = self._model.equation.notation.format_point(self._probes[:, probe].tolist(), columns)
        outcomes = f"this one gives {self._predictions[probe]:.4g} and the rival {predictions[probe]:.4g}"
        advice = f"{action} at {point}: {outcomes}."
        if gaps.max() < separation:
            advice += " That is within the noise, so repeat it several times, or go further."
        return Verdict("ambiguous", f"{reason} {advice}", rival)

    def _generate_rivals(self, competitors: Iterable[Competitor]) -> Iterator[Rival]:
        """Yield the competitors with about as few bits, but not those that repeat or merely extend a better one."""
        settings = DIAGNOSTICS_SETTINGS
        best = self._best
        window = RIVAL_BITS + settings.small_table_rival_bits / max(self._model.statistics.degrees_of_freedom, 1)
        close = [other for other in competitors if abs(other.bits - best.bits) < window]
        close = [other for other in close if not (_extends(other, best) or _only_moves_breaks(other, best))]
        close.sort(key=lambda other: other.bits)
        # Finishing may refit the winner, which must not then count as a rival of itself as the search left it.
        better = [Rival(best, self._predictions), Rival(best, self._predict(best))]
        for competitor in close[: settings.max_rivals]:
            if any(_extends(competitor, other.competitor) for other in better[1:]):
                continue
            if any(_only_changes_noise(competitor, other.competitor) for other in better):
                continue
            predictions = self._predict(competitor)
            with np.errstate(all="ignore"):
                gaps = (np.abs(predictions - other.predictions) / self._uncertainties for other in better)
                is_new = all(np.nan_to_num(gap, posinf=0).max() > settings.same_function_gap for gap in gaps)
            has_more_parameters = len(competitor.fit.equation.parameters) > len(best.fit.equation.parameters)
            can_imitate = has_more_parameters and not is_polynomial(competitor.fit.terms)
            only_imitates = can_imitate and self._measure_gaps(predictions).max() < settings.imitation_gap
            if is_new and not only_imitates:
                better.append(Rival(competitor, predictions))
                yield better[-1]

    @np.errstate(all="ignore")
    def _predict(self, competitor: Competitor) -> Floats:
        columns = DesignColumns(Block(self._probes, self._predictions), competitor.problem.scaling)
        return Linearization(columns, competitor.fit.equation).value

    def _is_contender(self, rival: Rival) -> bool:
        """Whether a rival leaves the winner in doubt."""
        fit = rival.competitor.fit
        is_separable = self._is_separable(rival)
        is_tied = rival.competitor.bits < self._best.bits + DIAGNOSTICS_SETTINGS.tie_bits
        is_tied = is_tied and self._table.stand_in_points is None
        if fit.equation.fitted_atoms and len(fit.equation.parameters) > len(self._best.fit.equation.parameters):
            return is_tied and is_separable  # With a spare parameter, a function can imitate the winner.
        return is_tied or is_separable

    def _is_separable(self, rival: Rival) -> bool:
        return bool(self._measure_gaps(rival.predictions).max() > DIAGNOSTICS_SETTINGS.rival_separation)

    @np.errstate(all="ignore")
    def _measure_gaps(self, predictions: Floats) -> Floats:
        """Return by how many standard deviations of a new measurement some predictions differ from the winner's."""
        return np.nan_to_num(np.abs(predictions - self._predictions) / self._uncertainties, posinf=0)


def _extends(other: Competitor, best: Competitor) -> bool:
    """Return whether an equation has all the terms of another and more, which the score has found not to pay."""
    if len(other.fit.equation.parameters) <= len(best.fit.equation.parameters) or not best.fit.terms:
        return False
    return Counter(map(erase_parameters, best.fit.terms)) <= Counter(map(erase_parameters, other.fit.terms))


def _only_changes_noise(other: Competitor, best: Competitor) -> bool:
    """Return whether an equation is another's form, fitted under another noise."""
    if other.problem.model_class.noise == best.problem.model_class.noise:
        return False
    forms = [Counter(map(erase_parameters, competitor.fit.terms)) for competitor in (other, best)]
    return forms[0] == forms[1] and other.fit.has_constant == best.fit.has_constant


def _only_moves_breaks(other: Competitor, best: Competitor) -> bool:
    """Return whether an equation has another's form with its breaks elsewhere, which their errors already allow for."""
    forms = [Counter(map(_erase_breakpoints, competitor.fit.terms)) for competitor in (other, best)]
    return bool(list_breakpoints(best.fit.terms)) and forms[0] == forms[1]


def _erase_breakpoints(term: Term) -> Term:
    factors = erase_parameters(term)
    return tuple((atom._replace(parameters=()) if is_fixed_break(atom) else atom, power) for atom, power in factors)


def _mark_new_points(probes: Floats, rows: Floats) -> Array:
    """Mark the probes that are not among some rows."""
    known = set(map(tuple, rows.T.tolist()))
    return np.array([tuple(probe) not in known for probe in probes.T.tolist()])


@np.errstate(all="ignore")
def _predict_with_uncertainty(problem: Problem, model: FittedModel, points: Floats) -> tuple[Floats, Floats]:
    """Return the predictions at some points, and the standard deviation of a new measurement about each."""
    statistics = model.statistics
    linearization = evaluate(model.equation, points)
    predictions = linearization.value
    noise_variances = np.square(statistics.noise.compute_deviation(statistics.sigma, predictions))
    fit_variances = np.square(project_jacobian(model, linearization.compute_jacobian(), points)).sum(axis=0)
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
    midpoints = (rows + mixtures) / 2
    is_flag = [len(np.unique(values)) <= 2 for values in sample.inputs]
    can_vary = np.array(is_numeric, bool) & ~np.array(is_flag, bool)
    can_vary = can_vary[:, None]
    inside = np.hstack([rows, mixtures, np.where(can_vary, midpoints, rows)])

    low = model.statistics.low[:-1, None]
    high = model.statistics.high[:-1, None]
    # An input that has kept its sign is taken to keep it. One that nears 1 or 100 from below may be a share.
    lower_limits = np.where(low >= 0, low / 2, -np.inf)
    upper_limits = np.where(high <= 0, high / 2, np.inf)
    for whole in (1, 100):
        is_share = (low >= 0) & (high <= whole) & (high >= DIAGNOSTICS_SETTINGS.share_fullness * whole)
        upper_limits = np.where(is_share & (sample.windows is None), whole, upper_limits)
    probes = [inside]
    for stretch in DIAGNOSTICS_SETTINGS.probe_stretches:
        outside = np.clip(inside + stretch * (inside - (low + high) / 2), lower_limits, upper_limits)
        probes.append(np.where(can_vary, outside, inside))

    points = np.hstack(probes)
    for index, values in enumerate(sample.inputs):
        if (values % 1 == 0).all():  # A count stays whole, and stays above 0 if it was.
            points[index] = np.maximum(points[index].round(), 1 if low[index, 0] > 0 else -np.inf)
    return points
