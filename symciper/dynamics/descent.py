"""Fitting equations to the samples themselves: their numbers and their path move together, by Gauss-Newton steps.

While the fit is poor it has drift, and each interval is on its own. As the drift falls, the path becomes one solution.
"""

import contextlib
import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from symciper.arrays import Floats
from symciper.dynamics.linearized import LinearizedODE
from symciper.dynamics.settings import DYNAMICS_SETTINGS
from symciper.dynamics.variances import UNKNOWN, WhitenedResiduals
from symciper.fitting.least_squares import solve_scaled
from symciper.fitting.linear import norms

DRIFT_EVIDENCE = 6.0  # nats, and one more for each state

Leash = Callable[[WhitenedResiduals], Floats]  # the least and the most by which each number may change in a step


def stepped(here: WhitenedResiduals, leash: Leash | None = None) -> tuple[WhitenedResiduals, float]:
    """Take a step, and refine the mesh. Return the end, and how much the step still promised."""
    chain, scatter = here.chain, here.scatter
    change = _change(here, leash)
    gain = here.by_numbers @ change
    samples, nodes = chain.step(change, *here.explained(here.misses - gain))
    moves = np.square(samples / scatter.sizes) / np.maximum(scatter.noise, scatter.drift)
    cost, promise = here.cost(chain), float(gain @ gain + moves.mean(axis=0).max())
    for share in (1, 0.4, 0.15, 0.05, 0.01):
        with contextlib.suppress(ArithmeticError):
            path = chain.path.moved(samples, nodes, share)
            there = WhitenedResiduals(
                LinearizedODE(chain.field, chain.numbers + share * change, path, scatter.sizes), scatter, here.vague
            )
            # The cost of the path makes too much of what the next step mends, and the misfit too little.
            if there.misfit < here.misfit + 1e-3 or here.cost(there.chain) < cost:
                return _refined(there), promise
    raise ArithmeticError


def descended(
    here: WhitenedResiduals, check: Callable[[], None], leash: Leash | None = None, drifts: bool = True
) -> WhitenedResiduals:
    """Step, and tune the scatter, until neither gains."""
    with contextlib.suppress(ArithmeticError):
        for turn in range(DYNAMICS_SETTINGS.path_steps):
            check()
            steps, before = len(here.chain.rates), here.nats
            here, promise = stepped(here, leash)
            here = here.profiled() if turn % 3 == 1 else here
            here = here.tuned(drifts).tuned(drifts)
            if turn and promise < 0.05 and abs(before - here.nats) < 0.3 and steps == len(here.chain.rates):
                here.settled = True
                break
    return here


def settled(here: WhitenedResiduals, check: Callable[[], None], leash: Leash | None = None) -> WhitenedResiduals:
    """Descend with drift, and then without if that is as good."""
    here = descended(here, check, leash)
    bar = here.nats + DRIFT_EVIDENCE + len(here.scatter.drift)
    with contextlib.suppress(ArithmeticError):
        calm = WhitenedResiduals(here.chain, here.scatter.calm)
        # What a step would gain is not noise.
        left = calm.misses - calm.by_numbers @ _change(calm, leash)
        hope = calm.nats - calm.misfit / 2 + calm.rows / 2 * (1 + math.log(max(left @ left / calm.rows, 1e-3)))
        if hope < bar + calm.rows and (calm := descended(calm, check, leash, drifts=False)).nats < bar:
            return calm
    return here


def has_drift(here: WhitenedResiduals) -> bool:
    return bool((here.scatter.drift > 4 * here.scatter.least).any())


def loosened(here: WhitenedResiduals, share: float) -> WhitenedResiduals:
    """Allow for drift of at least a share of the noise."""
    scatter = here.scatter
    drift = np.where(scatter.drifting, np.maximum(scatter.drift, share * scatter.noise), scatter.drift)
    return WhitenedResiduals(here.chain, replace(scatter, drift=drift))


def resolution(here: WhitenedResiduals) -> float:
    """Return the least share of a number's effect that shows beside others'. An unmeasured state lends them some."""
    return 1e-7 if here.chain.path.mesh.track.seen.any(axis=0).all() else 1 / UNKNOWN


def _change(here: WhitenedResiduals, leash: Leash | None) -> Floats:
    from scipy.optimize import lsq_linear

    sizes = norms(here.by_numbers) + 1e-300
    design = here.by_numbers / sizes
    if not np.isfinite(design).all():
        raise ArithmeticError
    change = solve_scaled(here.by_numbers, here.misses, resolution(here) if leash else 1e-10)
    if leash is None or not len(change):
        return change
    low, high = leash(here)
    if ((low <= change) & (change <= high)).all():
        return change
    free, change = (low * sizes < high * sizes) & (sizes > 1e-290), np.zeros(len(change))
    if free.any():
        ends = (low * sizes)[free], (high * sizes)[free]
        change[free] = lsq_linear(design[:, free], here.misses, ends, "bvls").x / sizes[free]
    return np.clip(change, low, high)


def _refined(here: WhitenedResiduals) -> WhitenedResiduals:
    """Split the steps whose error could be seen beside the scatter."""
    chain, scatter, mesh = here.chain, here.scatter, here.chain.path.mesh
    level = np.where(mesh.track.seen.any(axis=0), scatter.noise * scatter.profile.mean(axis=0), here.vague / 1e7)
    wanted = np.maximum(0.003 * np.sqrt(level + scatter.drift), 0.1 * scatter.least**0.5)
    counts = chain.splits(0.3 * wanted ** (2 / 3) * scatter.sizes)
    counts[np.bincount(mesh.interval)[mesh.interval] >= DYNAMICS_SETTINGS.interval_steps] = 1
    if not len(counts) < counts.sum() <= DYNAMICS_SETTINGS.mesh_steps + 3 * len(mesh.firsts):
        return here
    with contextlib.suppress(ArithmeticError):
        return WhitenedResiduals(
            LinearizedODE(chain.field, chain.numbers, chain.path.split(counts), scatter.sizes), scatter
        )
    return here
