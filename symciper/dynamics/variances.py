"""Why samples miss a solution: noise in each state's measurements, and drift, which is what its equation leaves out."""

import functools
from dataclasses import dataclass, replace

import numpy as np

from symciper.arrays import Array, Floats
from symciper.dynamics.linearized import LinearizedODE, Whitener

UNKNOWN = 3e3  # times the noise, for a state that was not measured: with more, round-off would swamp the rest
PROBES = 12  # random errors, which tell what each kind of variance should explain
SHARES = (1, 0.1, 1e-2, 1e-3, 1e-4, 1e-5)  # of the variance that noise in proportion to the value keeps at 0
EVIDENCE = 4.0  # nats that such noise must gain


@dataclass(frozen=True, eq=False)
class NoiseVariances:
    """Variances, as shares of the square of each state's size. Drift is counted over a usual interval.

    Attributes
    ----------
    profile
        How the noise's variance differs from sample to sample.
    least
        The variance below which an error is put down to round-off and integration.
    drifting
        The states whose equations may leave something out.
    """

    sizes: Floats
    interval: float
    noise: Floats
    drift: Floats
    profile: Floats
    least: float
    drifting: Array

    @property
    def strengths(self) -> Floats:
        """Those of the white noise in each rate."""
        return self.drift * self.sizes**2 / self.interval

    @property
    def calm(self) -> "NoiseVariances":
        """No drift, and noise in its place."""
        noise = np.maximum(self.noise, self.drift / 2 / self.profile.mean(axis=0) * (self.drift > 4 * self.least))
        return replace(self, noise=noise, drift=np.full_like(self.drift, self.least))


class WhitenedResiduals:
    """A chain under some scatter.

    Attributes
    ----------
    misses, by_numbers
        The chain's, whitened.
    misfit, nats
        The sum of their squares, and the code for the samples.
    settled
        Whether a descent has ended here because no step gained.
    """

    def __init__(self, chain: LinearizedODE, scatter: NoiseVariances, vague: float | None = None) -> None:
        self.chain, self.scatter, track = chain, scatter, chain.path.mesh.track
        measured = track.seen.any(axis=0)
        self.vague = vague or UNKNOWN**2 * float(np.maximum(scatter.noise, scatter.drift / 100)[measured].min())
        hidden = ~track.seen
        if chain.field.starts:
            hidden[track.firsts] = False
        self.noises = np.where(track.seen, scatter.noise * scatter.profile * scatter.sizes**2, 0)
        self.variances = np.where(hidden, self.vague * scatter.sizes**2, self.noises)
        self.settled = False
        self.whiten = Whitener(chain, self.variances, scatter.strengths)
        self.misses = self.whiten(chain.misses)[:, 0]
        self.misfit = float(self.misses @ self.misses)
        self.nats = self.misfit / 2 + self.whiten.log_size - float(np.log(self.variances[hidden]).sum()) / 2
        self.rows = self.misses.size - int(hidden.sum())
        if not np.isfinite(self.nats):
            raise ArithmeticError

    @functools.cached_property
    def by_numbers(self) -> Floats:
        return np.asarray(self.whiten(self.chain.by_numbers))

    @property
    def noise_share(self) -> float:
        """The share of the rows' variance that is noise, and not drift."""
        pulls = self.whiten(_probes(len(self.misses)), True).reshape(*self.chain.misses.shape, -1)
        share = np.einsum("ki,kic->", self.noises, np.square(self.chain.pulled(pulls))) / PROBES / self.rows
        return float(share)

    def explained(self, misses: Floats) -> tuple[Floats, Floats]:
        """Return the likeliest noise in each sample and forcing at each node, for some whitened misses."""
        pulls = self.whiten(misses, True).reshape(self.chain.misses.shape)
        return self.variances * self.chain.pulled(pulls[..., None])[..., 0], self.chain.pushed(
            pulls, self.scatter.strengths
        )

    def cost(self, chain: LinearizedODE) -> float:
        """Return the misfit of a chain's own path, which needs no equation to be linear."""
        noise = np.square(chain.errors) / np.where(self.noises > 0, self.noises, np.inf)
        drift = np.square(chain.forcing) * chain.path.mesh.weights[..., None] / self.scatter.strengths
        return float(noise.sum() + drift.sum())

    def tuned(self, drifts: bool = True) -> "WhitenedResiduals":
        """Scale each variance by how much it explains, over how much it would of errors that had these variances."""
        chain, scatter = self.chain, self.scatter
        probes, basis = _probes(len(self.misses)), np.linalg.qr(self.by_numbers)[0]
        columns = np.column_stack([self.misses, probes - basis @ (basis.T @ probes)])
        pulls = self.whiten(columns, True).reshape(*chain.misses.shape, -1)
        shares = [np.einsum("ki,kic->ic", self.noises, np.square(chain.pulled(pulls)))]
        shares += [(pulls * (chain.drifts @ pulls)).sum(axis=(1, 2))] if drifts else []
        factors = [(share[:, 0] / (share[:, 1:].mean(axis=1) + 1e-300)).clip(1e-3, 1e3) for share in shares]
        noise = (scatter.noise * factors[0]).clip(scatter.least, 1)
        drift = np.where(scatter.drifting, scatter.drift * factors[-1], 0) if drifts else scatter.drift
        return WhitenedResiduals(chain, replace(scatter, noise=noise, drift=drift.clip(scatter.least, 1)))

    def profiled(self) -> "WhitenedResiduals":
        """Let each state's noise grow with its value, if its errors clearly do."""
        scatter, seen = self.scatter, self.chain.path.mesh.track.seen
        errors, values = self.explained(self.misses)[0] / scatter.sizes, self.chain.path.samples / scatter.sizes
        noise, profile = scatter.noise.copy(), scatter.profile.copy()
        for state in np.flatnonzero(seen.any(axis=0) & (scatter.noise > 100 * scatter.least)):
            trials = [share + (1 - share) * values[:, state] ** 2 for share in SHARES]
            squares, rows = errors[seen[:, state], state] ** 2 + scatter.least, seen[:, state]
            means = [np.mean(squares / trial[rows]) for trial in (*trials, profile[:, state])]
            nats = [np.log(mean * trial[rows]).sum() / 2 for mean, trial in zip(means, trials, strict=False)]
            best = int(np.argmin(nats)) if min(nats) < nats[0] - EVIDENCE else 0
            noise[state], profile[:, state] = noise[state] * means[best] / means[-1], trials[best]
        return WhitenedResiduals(self.chain, replace(scatter, noise=noise, profile=profile))


@functools.lru_cache(maxsize=4)
def _probes(rows: int) -> Floats:
    return np.random.default_rng(0).choice([-1.0, 1.0], (rows, PROBES))
