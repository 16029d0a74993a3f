"""Finding a system's numbers with no starts: several attempts, each of which lets the drift fall step by step."""

import contextlib
import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from symciper.arrays import Floats
from symciper.dynamics import descent
from symciper.dynamics.linearized import LinearizedODE
from symciper.dynamics.mesh import Path, Track
from symciper.dynamics.own_equations import OwnSystem
from symciper.dynamics.record import Run
from symciper.dynamics.settings import DYNAMICS_SETTINGS
from symciper.dynamics.variances import NoiseVariances, WhitenedResiduals
from symciper.fitting.least_squares import solve_scaled
from symciper.fitting.linear import norms
from symciper.formula.parameters import bounds_of
from symciper.formula.thresholds import grid_search, threshold_candidates, threshold_formulas

LEAST = 1e-14  # of a state's square: errors below that are those of integration
FIRST_DRIFT, COOLING = 1e-2, 0.1
SCANNED_DRIFT = 2e-6  # above which switches are tried anew: with less, the path has bent to them
LEAP = 9.0  # times itself that a number may change by in one step


class Attempts:
    """Fits of the user's system from many starts."""

    def __init__(self, system: OwnSystem) -> None:
        self.system, count, runs = system, len(system.sides), [run.from_zero for run in system.runs]
        values = np.hstack([run.values[:count] for run in runs]).T
        labels = np.repeat(range(len(runs)), [len(run.t) for run in runs])
        controls = [functools.partial(_joined, Run(run.t, run.values[count:])) for run in runs]
        self.track = Track(np.concatenate([run.t for run in runs]), labels, values, controls)
        self.low, self.high = np.array(list(map(bounds_of, system.unknowns.values()))).reshape(-1, 2).T
        self.given = np.array([math.nan if one.start is None else one.start for one in system.unknowns.values()])
        self.measured = np.asarray(self.track.seen.any(axis=0))
        sizes = np.abs(np.nan_to_num(values)).max(axis=0)
        self.sizes = np.where(sizes > 0, sizes, sizes.max() or 1.0)
        self.switches = sorted(
            {side.places[place] for side in system.sides for place in threshold_formulas(side.shape, kinks=True)}
        )

    def fits(self, check: Callable[[], None]) -> Iterator[WhitenedResiduals]:
        """Yield the start, the middle and the end of each attempt, so that there is an answer at any time."""
        random, found = np.random.default_rng(0), None
        pairs = itertools.combinations(
            np.flatnonzero(self.low < self.high)[: len(self.low) - len(self.system.owners)], 2
        )
        for attempt in range(DYNAMICS_SETTINGS.attempts):
            with contextlib.suppress(ArithmeticError):
                # Rates in a chain can often change places, so every other attempt has two of the last fit's do so.
                swapped: list[int] = list(next(pairs, ())) if attempt % 2 and found is not None else []
                yield (here := self._first(random, attempt, found, swapped))
                here = self._scan_switches(here, check)
                leash = functools.partial(self.leash, plus=attempt % 4 != 2, held=swapped)
                yield (here := self._cooled(here, leash, check))
                if here.scatter.drift.max() <= LEAST:
                    yield (here := descent.descended(here, check, self.leash, drifts=False))
                    found = here.chain.numbers if here.settled else found

    def leash(self, here: WhitenedResiduals, plus: bool = False, held: Sequence[int] = ()) -> Floats:
        """Return how far each number may move. With ``plus`` it keeps its sign, as rates and amounts mostly do."""
        numbers = here.chain.numbers
        reach = LEAP * np.abs(numbers) + (0 if plus else 3 / (norms(here.by_numbers) + 1e-100))
        reach = np.minimum(reach, 1e3 * np.abs(numbers) + self.sizes.max())
        low, high = np.array([-reach, reach])
        if plus:
            keeps = ~np.isin(
                range(len(numbers)), [at for at, (_, state) in self.system.owners.items() if self.measured[state]]
            )
            low = np.where(keeps, np.where(numbers > 0, -0.9 * numbers, low), -np.inf)
            high = np.where(keeps, np.where(numbers < 0, -0.9 * numbers, high), np.inf)
        low[list(held)] = high[list(held)] = 0
        return np.array([np.maximum(low, self.low - numbers), np.minimum(high, self.high - numbers)])

    def _first(
        self, random: np.random.Generator, attempt: int, found: Floats | None, swapped: list[int]
    ) -> WhitenedResiduals:
        """Guess the numbers, and join the samples. A state that was not measured stays at its start."""
        track, field, count = self.track, self.system.field, len(self.given)
        interval = float(np.mean(track.t[track.before + 1] - track.t[track.before])) or 1.0
        rate = 1 / math.sqrt(interval * track.t.max() or 1)
        # A number is mostly a rate, an amount, one over the other, or near 1.
        kinds = [rate, rate, self.sizes.max(), rate / self.sizes.max(), 1]
        guess = random.choice(kinds[: 1 + 4 * bool(attempt)], count) * 10 ** random.normal(
            0, min(0.3 + attempt / 6, 1.5), count
        )
        samples = np.zeros(track.values.shape)
        for run, state in np.ndindex(len(track.firsts), len(self.sizes)):
            if (seen := (rows := track.run == run) & track.seen[:, state]).any():
                samples[rows, state] = np.interp(track.t[rows], track.t[seen], track.values[seen, state])
        for place, (run, state) in self.system.owners.items():
            seen = track.seen[track.run == run, state].any()
            guess[place] = (
                samples[track.firsts[run], state] if seen else self.sizes[state] * 10 ** random.normal(0, 0.5)
            )
        if found is not None and swapped:
            guess = found.copy()
            guess[swapped] = guess[swapped[::-1]]
        inside = np.where(
            np.isfinite(self.high - self.low), random.uniform(0.1, 0.9, count) * (self.high - self.low), np.abs(guess)
        )
        inside = np.where(np.isfinite(self.low), self.low + inside, self.high - inside)
        guess = np.where((self.low < guess) & (guess < self.high), guess, inside)
        guess = np.where(np.isnan(self.given) | (attempt > 0 and (found is not None or attempt > 4)), guess, self.given)
        assert field.starts is not None
        starts = field.starts(guess)[0]
        sizes = np.where(self.measured | ~starts.any(axis=0), self.sizes, np.abs(starts).max(axis=0))
        samples = np.where(self.measured, samples, (starts + 0.01 * sizes)[track.run])
        samples[track.firsts] = starts
        drift = FIRST_DRIFT * np.where(self.measured, 1, 0.01)
        scatter = NoiseVariances(
            sizes, interval, np.full(len(sizes), 1e-4), drift, np.ones(samples.shape), LEAST, self.measured
        )
        path = Path.through(track, samples)
        for place in self.switches:
            candidates = self._thresholds(path.inputs.reshape(len(path.inputs), -1), guess, place)
            if len(candidates) and guess[place] != self.given[place]:
                guess[place] = random.choice(candidates)
        return WhitenedResiduals(LinearizedODE(field, guess, path, sizes), scatter)

    def _thresholds(self, inputs: Floats, numbers: Floats, place: int) -> Floats:
        """Return the values of a number, within its bounds, at which one of its switches falls between some points."""
        for side in self.system.sides:
            formulas = threshold_formulas(side.shape, kinks=True)
            if place in side.places and side.places.index(place) in formulas:
                formula = formulas[side.places.index(place)]
                values = threshold_candidates(side.shape, formula, inputs[side.inputs], numbers[side.places])
                return np.asarray(values[(self.low[place] < values) & (values < self.high[place])])
        return np.zeros(0)

    def _scan_switches(self, here: WhitenedResiduals, check: Callable[[], None]) -> WhitenedResiduals:
        """Try each switch that has no start all along the runs. Its slope sees only the interval that it is in."""

        def moved(place: int, value: float) -> WhitenedResiduals:
            numbers = here.chain.numbers.copy()
            numbers[place] = value
            return WhitenedResiduals(
                LinearizedODE(here.chain.field, numbers, here.chain.path, here.scatter.sizes), here.scatter
            )

        def misfit(place: int, value: float) -> float:
            """Return what is left once the other numbers have followed by one linear step."""
            check()
            try:
                there = moved(place, value)
            except ArithmeticError:
                return math.inf
            design = there.by_numbers[:, others]
            if not np.isfinite(design).all():
                return math.inf
            left = there.misses - design @ solve_scaled(design, there.misses, 1e-10)
            return float(left @ left)

        others = np.setdiff1d(np.flatnonzero(self.low < self.high), self.switches)
        for place in self.switches:
            candidates = self._thresholds(here.chain.inputs, here.chain.numbers, place)
            if len(candidates) and np.isnan(self.given[place]):
                least, value = grid_search(functools.partial(misfit, place), candidates)
                if least < misfit(place, here.chain.numbers[place]):
                    here = moved(place, value)
        return here

    def _cooled(self, here: WhitenedResiduals, leash: descent.Leash, check: Callable[[], None]) -> WhitenedResiduals:
        """Lower the drift whenever the steps have caught up with it, until it is nothing beside the noise."""
        waited = 0
        for _ in range(DYNAMICS_SETTINGS.cooling_steps):
            check()
            with contextlib.suppress(ArithmeticError):
                promise = 0.0
                here, promise = descent.stepped(here, leash)
            if (waited := waited + 1) < DYNAMICS_SETTINGS.cooling_wait and promise > 1:
                continue
            if here.scatter.drift.max() > SCANNED_DRIFT:
                here = self._scan_switches(here, check)
            scatter, waited = here.scatter, 0
            reached = np.abs(here.chain.path.samples).max(axis=0)
            sizes = np.where(self.measured | ~(reached > 0), scatter.sizes, np.sqrt(reached * scatter.sizes))
            drift = np.maximum(scatter.drift * COOLING, LEAST)
            if (
                calm := drift.max() * len(self.track.t) ** 2 < scatter.noise[self.measured].min()
                or drift.max() <= LEAST
            ):
                drift[:] = LEAST
            here = WhitenedResiduals(here.chain, replace(scatter, sizes=sizes, drift=drift))
            # While there is much drift, the noise would vanish in it, and then could not come back.
            tuned = here.tuned(drifts=False).scatter
            here = WhitenedResiduals(here.chain, replace(tuned, noise=np.maximum(tuned.noise, drift.max() / 100)))
            if calm:
                break
        return here


def _joined(controls: Run, times: Floats) -> Floats:
    """Join controls by straight lines, as a simulation does."""
    return np.array([np.interp(times, controls.t, values) for values in controls.values]).reshape(-1, *times.shape)
