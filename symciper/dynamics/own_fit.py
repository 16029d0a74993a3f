"""`fit_dynamics`."""

import math
from collections.abc import Iterator
from fractions import Fraction
from typing import Any

import numpy as np

from symciper.algebra.equation import Equation
from symciper.algebra.exact import Exact
from symciper.algebra.notation import Notation
from symciper.algebra.terms import Atom, compound, power
from symciper.arrays import Floats
from symciper.diagnostics import patterns
from symciper.dynamics import descent
from symciper.dynamics.attempts import LEAST, Attempts
from symciper.dynamics.own_equations import OwnSystem, own_system
from symciper.dynamics.record import Motion, read
from symciper.dynamics.settings import DYNAMICS_SETTINGS
from symciper.dynamics.system import System
from symciper.dynamics.variances import WhitenedResiduals
from symciper.dynamics.verdict import straying
from symciper.errors import InputError, listing, warn
from symciper.fitting.identifiability import Identifiability
from symciper.fitting.linear import norms, upper
from symciper.formula.parameters import bounds_of
from symciper.noise.normal import ABSOLUTE
from symciper.notes import Note, Topic
from symciper.request.options import Options
from symciper.results.estimates import Estimate
from symciper.results.fitted_model import Bits, FitStatistics, FittedModel, NamedParameter
from symciper.search.clock import Timer

SAME = 1.0  # nats within which two fits are as good


def fit_dynamics(
    states: Any, t: Any, equations: Any, *, parameters: Any = None, start: Any = None, **options: Any
) -> System:
    """Fit differential equations of your own to time series. No starting values are needed.

    Parameters
    ----------
    states, t
        One run or several, as for `discover_dynamics`. Cells may be missing, a time may be repeated, and a state that
        was not measured needs no column. A column that has no equation is a control, joined by straight lines.
    equations : dict
        Each state's rate, as text or a SymPy expression in the states, the columns, the time and the parameters.
    parameters : list of str, or dict
        The names of the unknown numbers. A dict gives for each None, a start, or a `Parameter` with bounds.
    start : dict, or a list with one for each run, optional
        The states at the first time: each a number, a formula of the parameters, or a `Parameter`. One that is not
        given is fitted, as "gut(0)". If the run began before its first sample, give that time under the time's name.
    **options
        ``names`` and ``time_limit``, as for `discover`.

    Returns
    -------
    System
        With `System.parameters`. Unless its verdict is "law", a `SymciperWarning` gives the reason.

    Examples
    --------
    >>> t = np.arange(6.0)
    >>> system = fit_dynamics({"x": 8 * np.exp(-t / 4)}, t, {"x": "-k*x"}, parameters=["k"])
    >>> [round(system.parameters[name].value, 4) for name in ("k", "x(0)")]
    [0.25, 8.0]
    """
    checked = Options.of(options, ("names", "time_limit"))
    time = Timer(checked.time_limit, False)
    system = own_system(read(states, t, None, 1, checked.names, "keep"), equations, parameters, start)
    attempts, ends = Attempts(system), list[WhitenedResiduals]()
    if (rows := int(attempts.track.seen.sum())) <= (count := int((attempts.low < attempts.high).sum())):
        raise InputError(f"There are {rows} measurements for {count} unknown numbers. Measure more, or fix some.")
    with np.errstate(all="ignore"):
        time.within(lambda: _attempt(attempts, time, ends))
        if not ends:
            raise InputError(
                "The equations are undefined along the samples, for every value of their parameters that was tried. "
                "Look for a division by zero, or a root or logarithm of a number below zero, or give starts."
            )
        best = min(ends, key=lambda end: (not end.settled, round(end.nats)))
        spread, loose, tangled = _spread(best, attempts)
        estimates = _estimates(best, attempts, spread)
        flaws = list(_flaws(best, ends, attempts, estimates, time, [loose, tangled]))
        models = tuple(_finding(system, best, state, spread) for state in range(len(system.sides)))
    verdict, reason = flaws[0] if flaws else ("law", "Its solution misses the samples only by noise.")
    texts = *system.notes, *_on_bounds(estimates, attempts), *(text for _, text in flaws[1:])
    if flaws:
        warn(reason, stacklevel=2)
    starts = tuple(map(tuple, best.chain.path.samples[attempts.track.firsts].tolist()))
    notes = tuple(Note(Topic.NUMBERS, text) for text in texts)
    return System(Motion(system.variables, models, rows, notes, system.runs, verdict, reason, estimates, starts))


def _attempt(attempts: Attempts, time: Timer, ends: list[WhitenedResiduals]) -> None:
    """Gather fits until the best has been reached from several starts, and leaves only noise."""
    for end in attempts.fits(lambda: time.check() if ends else None):
        ends.append(end)
        solutions = [one.nats for one in ends if one.settled]
        if (
            end.settled
            and len(solutions) > DYNAMICS_SETTINGS.agreeing
            and sum(nats < min(solutions) + SAME for nats in solutions) >= DYNAMICS_SETTINGS.agreeing
        ):
            best = min((one for one in ends if one.settled), key=lambda one: one.nats)
            if len(solutions) >= 3 * DYNAMICS_SETTINGS.agreeing or not _strays(best, attempts):
                return


def _strays(best: WhitenedResiduals, attempts: Attempts) -> list[str]:
    """Return the states whose errors are alike from one sample to the next."""
    errors, seen = np.sign(best.chain.errors), attempts.track.seen  # a few large ones would hide the rest
    noisy = attempts.measured & (best.scatter.noise > 100 * LEAST)
    return [
        attempts.system.variables.states[state]
        for state in np.flatnonzero(noisy)
        if patterns.chance_along(errors[seen[:, state], state], np.flatnonzero(seen[:, state]) * 1.0) < patterns.CHANCE
    ]


def _spread(best: WhitenedResiduals, attempts: Attempts) -> tuple[Floats, list[str], list[str]]:
    """Return a root of the numbers' covariance, those that have no effect, and those that others make up for."""
    names, free = np.array(list(attempts.system.unknowns), dtype=object), attempts.low < attempts.high
    identifiability = Identifiability(best.by_numbers[:, free])
    sizes, values = identifiability.sizes, np.abs(best.chain.numbers[free])
    scatter = math.sqrt(best.misfit / (best.rows - free.sum())) if best.scatter.noise.min() > LEAST else 1.0
    spread = np.zeros((len(free), len(free)))
    spread[np.ix_(free, free)] = scatter * identifiability.covariance_root()
    # What acts only on unmeasured states seems to matter less when less is assumed of those.
    vaguer = norms(WhitenedResiduals(best.chain, best.scatter, 25 * best.vague).by_numbers[:, free])
    loose = (vaguer < sizes / 3) | (sizes * np.maximum(values, attempts.sizes.max()) < 1e-3)
    tangled = identifiability.confounded(scatter, values, descent.resolution(best)) & ~loose
    return spread, names[free][loose].tolist(), names[free][tangled].tolist()


def _estimates(best: WhitenedResiduals, attempts: Attempts, spread: Floats) -> dict[str, Estimate]:
    from scipy.special import stdtrit

    values, errors = best.chain.numbers, np.linalg.norm(spread, axis=1)
    half = errors * stdtrit(best.rows - np.count_nonzero(errors), 0.975)
    table = [values, errors, np.maximum(values - half, attempts.low), np.minimum(values + half, attempts.high)]
    return {
        name: Estimate(*row) for name, row in zip(attempts.system.unknowns, np.transpose(table).tolist(), strict=True)
    }


def _flaws(
    best: WhitenedResiduals,
    ends: list[WhitenedResiduals],
    attempts: Attempts,
    estimates: dict[str, Estimate],
    time: Timer,
    names: list[list[str]],
) -> Iterator[tuple[str, str]]:
    """Yield a verdict and its reason for each thing that the user should know, the gravest first."""
    loose, tangled = names
    if not best.settled:
        yield (
            "approximation",
            "The fit did not converge, so these numbers are not its result. Give starts, bounds or more time.",
        )
    elif strays := _strays(best, attempts):
        advice = "The equations miss something, or this is a local minimum, so the intervals are too narrow."
        yield "approximation", f"{straying(strays)} {advice}"
    if loose:
        yield "ambiguous", f"The samples do not depend on {listing(loose)}. Fix that, or measure what it acts on."
    if tangled:
        advice = "only a combination of them is fixed. Fix one, give a start, or measure another state."
        yield "ambiguous", f"The samples cannot tell {listing(tangled)} apart: {advice}"
    errors = np.array([estimate.standard_error for estimate in estimates.values()])
    for other in (end for end in ends if end.settled and end.nats < best.nats + SAME and not (loose or tangled)):
        if (
            apart := np.abs(other.chain.numbers - best.chain.numbers) > 4 * errors + 1e-4 * np.abs(best.chain.numbers)
        ).any():
            values = ", ".join(
                f"{n} = {v:.4g}" for n, v, far in zip(estimates, other.chain.numbers, apart, strict=True) if far
            )
            yield "ambiguous", f"Other values fit as well: {values}. Give bounds that rule one set out."
            break
    if time.stopped and best.settled:
        yield "ambiguous", "The fit ended before it had tried other starts. Give it more time."


def _on_bounds(estimates: dict[str, Estimate], attempts: Attempts) -> Iterator[str]:
    for (name, estimate), low, high in zip(estimates.items(), attempts.low, attempts.high, strict=True):
        if low < high and min(estimate.value - low, high - estimate.value) <= 1e-6 * estimate.standard_error:
            yield f"{name!r} sits on a bound, so the intervals are only a guide. Widen the bound, or fix it there."


def _finding(system: OwnSystem, best: WhitenedResiduals, state: int, spread: Floats) -> FittedModel:
    """Return a state's rate as a model, whose error is that which the numbers' own errors leave in it."""
    side, variables, chain = system.sides[state], system.variables, best.chain
    notation, rates = Notation(variables.columns, variables.target(variables.states[state])), chain.rates[..., state]
    slopes, own = np.nan_to_num(side.slopes(chain.inputs, chain.numbers)), spread[side.places]
    if side.inputs:
        atom = compound(side.shape, *(power(Atom(at)) for at in side.inputs), numbers=chain.numbers[side.places])
        equation = Equation(notation, (power(atom),), (Exact(Fraction(1)),), None)
        root = np.pad(upper(own.T).T.reshape(len(own), len(own)), (1, 0))
        reach = np.sqrt(np.square([rates.ravel(), *slopes[side.places]]).mean(axis=1))
    else:
        equation = Equation(notation, (), (), float(rates[0, 0]))
        root, reach = np.array([[np.linalg.norm(slopes[:, 0] @ spread)]]), np.ones(1)
    # A number that the samples leave open must not round the others away.
    error = min(math.sqrt(np.square(spread.T @ slopes).sum(axis=0).mean() * best.rows), float(np.abs(rates).max()))
    names = list(system.unknowns)
    named = tuple(NamedParameter(names[at], *bounds_of(system.unknowns[names[at]])) for at in side.places)
    values = np.vstack([chain.inputs, rates.ravel()])
    statistics = FitStatistics(
        rows=best.rows,
        degrees_of_freedom=best.rows - int(spread.any(axis=1).sum()),
        rmse=error,
        r2=math.nan,
        max_error=math.nan,
        noise=ABSOLUTE,
        sigma=error,
        covariance_root=root,
        sensitivities=reach,
        low=values.min(axis=1),
        high=values.max(axis=1),
        degrees=(1,) * len(equation.terms),
        score="nml",
        bits=Bits(0.0, 0.0, best.nats / math.log(2)),
        candidate_count=0,
        parameters=named if side.inputs else (),
        converged=best.settled or not (named and side.inputs),
    )
    return FittedModel(equation, statistics)
