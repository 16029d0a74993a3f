"""Whether a winner is a law: from what its errors show, and from the rivals that the searches met."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from symciper.algebra.links import IDENTITY
from symciper.algebra.terms import columns_in, without_parameters
from symciper.arrays import Floats
from symciper.data.block import Block
from symciper.diagnostics import patterns
from symciper.diagnostics.outliers import Residuals
from symciper.diagnostics.settings import DIAGNOSTICS_SETTINGS
from symciper.fitting.columns import DesignColumns
from symciper.fitting.linearization import Linearization, evaluate
from symciper.fitting.model_class import Fit
from symciper.fitting.problem import Problem
from symciper.noise.relative import spans_decades
from symciper.notes import Topic
from symciper.results.fitted_model import FittedModel
from symciper.results.outcome import Verdict

NEAR = 8.0  # bits within which another equation is a rival: odds of 256 to 1
APART = 3.0  # standard deviations by which a new measurement must be able to tell it from the best
ALIKE = 1e-4  # of their size: equations that differ by less, even beyond the data, are one
SPARE_ROWS = 3  # beyond an equation's numbers: fewer cannot refute it
UNEVEN = 12.0  # for `_spread_of_sizes`, which is 3.6 for normal errors and 5.8 for Cauchy's
LONG_STRUCTURE = 90.0  # bits: of nested equations so long, a search meets too few to know the rivals
LARGE_MISS = 0.3  # of a value: an equation that misses most rows by more is no law
SERIES = "Each further term adds a few digits, as in a series."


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
        Whether one of them reached round-off as a series does, with no more numbers than the winner has.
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
    """Judge the winner, which is ``finding`` in the user's units."""
    problem, advice, cut_short = best.problem, searches.advice, searches.cut_short
    if problem.table.sample.windows is not None:  # whether their errors have a pattern is for the whole system to say
        return next(_rivals(searches.competitors, best, model), Verdict("law", ""))
    exact = _is_round_off(problem, best)
    if not best.fit.terms:
        reason = "The target does not vary." if exact else f"No term pays for itself. Add rows, or {advice}."
        return Verdict(
            "nothing", "The search ended before any term had paid. Give it more time." if cut_short else reason
        )
    if flaw := next(_series(searches, model) if exact else _flaws(problem, best, model), None):
        return Verdict("approximation", f"{flaw} Use it only within the range of the data. For a law, {advice}.")
    if spans_decades(problem.table) and (miss := _typical_miss(problem.table.sample, model)) > LARGE_MISS:
        reason = f"The target spans decades, and it misses half of the rows by {miss:.0%} of their value or more."
        return Verdict("approximation", f"{reason} For a law, {advice}.")
    if not exact and any(note.topic == Topic.REPEATS for note in problem.table.remarks):
        return Verdict("ambiguous", "Copies of rows may have paid for its terms. Drop the copies.")
    is_proven = exact and model.statistics.degrees_of_freedom > 3 * len(model.equation.parameters) + SPARE_ROWS
    if not is_proven and any(note.topic == Topic.HAZARD for note in model.statistics.notes):
        return Verdict("ambiguous", "Too few rows decide a part of it. Measure where the note says.")
    if rival := next(_rivals(searches.competitors, best, model), None):
        return rival
    if not exact and model.statistics.degrees_of_freedom < SPARE_ROWS:
        return Verdict("ambiguous", "It has nearly as many numbers as there are rows, so others fit as well. Add rows.")
    if not exact and model.equation.fitted_atoms and model.statistics.bits.structure > LONG_STRUCTURE:
        return Verdict("ambiguous", "It is so long that many others must fit as well. Widen the range of the data.")
    if not exact and cut_short:
        return Verdict("ambiguous", "The search ended before it had tried the rivals. Give it more time.")
    return Verdict("law", f"It leaves {'only round-off' if exact else 'no pattern'}, and no rival is near.")


def _typical_miss(rows: Block, model: FittedModel) -> float:
    """Return the median error as a share of the target. Counts and classes may be small and yet well foretold."""
    if model.equation.link != IDENTITY or model.statistics.noise.known:
        return 0.0
    rows = rows[rows.target != 0]
    return float(np.median(np.abs(evaluate(model.equation, rows.inputs).value / rows.target - 1)))


def _spread_of_sizes(errors: Floats) -> float:
    """Return how many times larger the upper quartile of the errors' sizes is than the lower."""
    if len(errors) < DIAGNOSTICS_SETTINGS.few_rows:
        return 1.0
    low, high = np.quantile(np.abs(errors), [0.25, 0.75])
    return float(high / low) if low > 0 else 1.0


def _is_round_off(problem: Problem, scored: Competitor) -> bool:
    return problem.rms_residual(scored.fit) ** 2 <= 100 * problem.round_off


def _series(searches: SearchSummary, model: FittedModel) -> Iterator[str]:
    """Say if round-off was reached as by a series, or in a limit."""
    if searches.is_series:
        yield SERIES
    inner = slice(model.equation.coefficient_slice.stop, None)
    if (
        np.linalg.norm(model.statistics.covariance_root[inner], axis=1)
        > 1e-5 * np.abs(model.equation.parameters[inner])
    ).any():
        yield "It fits to round-off, and yet its numbers are loose: it is near the limit of another form."


@np.errstate(all="ignore")
def _flaws(problem: Problem, best: Competitor, model: FittedModel) -> Iterator[str]:
    """Say how the errors differ from noise."""
    table, linearization = problem.table, Linearization(problem.sample, best.fit.equation)
    errors, inputs = linearization.weighted_residuals(), table.sample.inputs
    places = [*(f"along {column.name!r}" for column in table.notation.columns), "along the prediction"]
    chances, found = patterns.chances(errors, inputs, linearization.value), []
    if chances.min() < patterns.CHANCE:
        found.append(f"Its errors have a pattern {[*places, 'among nearby rows'][chances.argmin()]}.")
    first = table.first
    # Rows that were sorted by the target have their noise in order too.
    if first is not None and np.ptp(np.sign(np.diff(first.target))) > 1:
        in_order = Linearization(DesignColumns(first, problem.scaling), best.fit.equation).weighted_residuals()
        if patterns.chance_along(in_order, np.arange(len(first), dtype=float)) < patterns.CHANCE:
            advice = ' Try noise="serial".' * (
                not problem.model_class.noise.ordered and problem.model_class.noise.link == IDENTITY
            )
            found.append(f"Its errors are alike from row to row, which buys terms and narrows the errors.{advice}")
    if found:
        yield " ".join(found)
    weights = np.ones(len(errors)) if problem.sample.root_weights is None else problem.sample.root_weights
    if patterns.chance_between_replicates(errors, weights, inputs, best.fit.parameter_count) < patterns.CHANCE:
        yield "Its errors are larger than the scatter between repeated measurements."
    size = problem.rms_residual(best.fit) / problem.scaling.typical_error
    if (
        problem.model_class.noise.known
        and patterns.chance_of_size(size**2 * problem.rows, model.statistics.degrees_of_freedom) < patterns.CHANCE
    ):
        yield f"Its errors are {size:.2g} times the error bars."
    noise = problem.model_class.noise
    if noise.link == IDENTITY and not noise.has_parameters and _spread_of_sizes(errors) > UNEVEN:
        yield "Its errors differ in size by decades, as those of a series do. If they are noise, name its kind."
    if noise.link == IDENTITY and not noise.has_parameters:  # the other kinds expect large or skewed errors
        missed = Residuals(model.equation, noise, table, table.sample).describe_missed_signal()
        if missed:
            yield missed


def _rivals(competitors: Iterable[Competitor], best: Competitor, model: FittedModel) -> Iterator[Verdict]:
    """Yield the equations that are about as good, nearest first, if a new measurement could tell them from the best."""
    own, statistics = best.problem, model.statistics
    # On a few rows chance alone is worth many bits to one of so many equations.
    window = NEAR + 30 / max(statistics.degrees_of_freedom, 1)
    near = [other for other in competitors if abs(other.bits - best.bits) < window and not _extends(other, best)]
    probes = _probes(own.table.points, model, [c.levels is None for c in own.table.notation.columns])
    with np.errstate(all="ignore"):
        mine = evaluate(model.equation, probes)
        noise = np.square(statistics.noise.deviation(statistics.sigma, mine.value))
        doubt = np.sqrt(noise + np.square(statistics.covariance_root.T @ mine.jacobian()).sum(axis=0)) + 1e-6 * (
            own.target_variance**0.5 + np.abs(mine.value)
        )
    for scored in sorted(near, key=lambda other: other.bits)[: DIAGNOSTICS_SETTINGS.max_rivals]:
        with np.errstate(all="ignore"):
            theirs = Linearization(
                DesignColumns(Block(probes, mine.value), scored.problem.scaling), scored.fit.equation
            ).value
            gaps = np.nan_to_num(np.abs(theirs - mine.value) / doubt, posinf=0)
        if gaps.max() > APART:
            rival = scored.finish()
            row = int(np.flatnonzero(gaps >= min(gaps.max(), 2 * APART))[0])
            used = columns_in([*model.equation.terms, *rival.equation.terms])
            used = used if own.table.stand_in is None else list(range(len(probes)))  # a run needs every state
            where = model.equation.notation.point(probes[:, row].tolist(), used)
            action = "Measure" if own.table.stand_in is None else "Start a run"
            reason = f"Another equation fits about as well ({scored.bits - best.bits:+.1f} bits)."
            yield Verdict(
                "ambiguous",
                f"{reason} {action} at {where}: this one gives {mine.value[row]:.4g} and the rival {theirs[row]:.4g}.",
                rival,
            )


@np.errstate(all="ignore")
def parted(model: FittedModel, rival: FittedModel, rows: Block) -> Verdict | None:
    """Return the verdict on a right-hand side that only just beat a rival, with the start where they differ most.

    Two spellings of one function are no rivals, and give None.
    """
    notation, probes = model.equation.notation, _probes(rows, model, [True] * len(rows.inputs))
    mine, theirs = (evaluate(one.equation, probes).value for one in (model, rival))
    gaps = np.nan_to_num(np.abs(mine - theirs), posinf=0)
    if gaps.max() <= ALIKE * np.nanmedian(np.abs(mine)):
        return None
    row = int(gaps.argmax())
    where = notation.point(probes[:, row].tolist(), range(len(probes)))
    reason = f"Start a run at {where}: this one gives {mine[row]:.4g} and the rival {theirs[row]:.4g}."
    return Verdict("ambiguous", f"Another equation fits about as well. {reason}", rival)


def _extends(longer: Competitor, best: Competitor) -> bool:
    """Whether an equation is the best with something more, which the score has already found not to pay."""
    if longer.fit.equation.fitted_atoms:
        return longer.fit.parameter_count > best.fit.parameter_count
    return longer.fit.parameter_count > best.fit.parameter_count and set(
        map(without_parameters, best.fit.terms)
    ) <= set(map(without_parameters, longer.fit.terms))


def _probes(sample: Block, model: FittedModel, numeric: list[bool]) -> Floats:
    """Return places to measure at, the nearest first: the rows, new mixtures of their values, and both further out."""
    rows, low, high = sample.inputs[:, :200], model.statistics.low[:-1, None], model.statistics.high[:-1, None]
    mixed = np.hstack([rows, np.random.default_rng(0).permuted(rows, axis=1)])
    # A quantity that has kept its sign is taken to keep it.
    least, most = np.where(low >= 0, low / 2, -np.inf), np.where(high <= 0, high / 2, np.inf)
    further = (np.clip(mixed + stretch * (mixed - (low + high) / 2), least, most) for stretch in (0.3, 1))
    return np.hstack([mixed, *(np.where(np.array(numeric)[:, None], stretched, mixed) for stretched in further)])
