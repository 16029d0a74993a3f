"""Scans for a function of an unknown monomial, with an unknown scale, that a term is lacking.

Two things are unknown, so there are two stages. The operand comes from the residual's curvature in the
logarithms of the variables or, for a wave, from a periodogram. The shape and the scale come from a grid.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from symciper.algebra import shapes
from symciper.algebra.language import Scaled
from symciper.algebra.terms import Atom, Term, compound, term_of
from symciper.arrays import Floats
from symciper.fitting.relax import Logs

BINS = 256
MAX_WAVE_OPERANDS = 160
_SPANS = np.array([0.15, 0.35, 0.6, 0.85, 0.97, 1.5, 2.5, 4, 7, 12, 25, 60])  # the largest size of k0*u0


class Find(NamedTuple):
    """A factor, the share of the residual that it leaves, and the coefficient and bend that go with it."""

    left: float
    factor: Term
    coefficient: float
    bend: Floats


def operand_values(logs: Logs, operand: Term) -> Floats:
    return logs.columns.term(operand) * logs.columns.recipe.scale(operand)


def curved_operands(logs: Logs, wanted: Floats, weights: Floats) -> list[Term]:
    """Return the monomials along which ``wanted`` curves most, as a function of the logarithms.

    A function of one monomial has a second derivative of rank one, whose direction is the exponents.
    """
    count = len(logs.atoms)
    if not count or len(wanted) < count * (count + 3):
        return [term_of({atom: sign}) for atom in logs.atoms[:4] for sign in (1, -1)]
    spread = logs.values.std(axis=1)
    values, pairs = logs.values / spread[:, None], np.triu_indices(count)
    design = np.vstack([values[pairs[0]] * values[pairs[1]], values, np.ones(len(wanted))]) * weights
    curvature = np.zeros((count, count))
    curvature[pairs] = np.linalg.lstsq(design @ design.T, design @ (wanted * weights), rcond=None)[0][: len(pairs[0])]
    sizes, vectors = np.linalg.eigh(curvature + curvature.T)
    direction = vectors[:, np.abs(sizes).argmax()]
    direction = np.where(np.abs(direction) > 0.15 * np.abs(direction).max(), direction / spread, 0)
    rows = [np.round(direction / np.abs(direction).max() * top) for top in (1.25, 2)]
    rows.append(np.eye(count)[np.abs(np.diag(curvature)).argmax()])
    operands = (term_of(dict(zip(logs.atoms, (sign * row).tolist(), strict=True))) for row in rows for sign in (1, -1))
    return list(dict.fromkeys(operands))


def smooth_factors(
    logs: Logs, families: Sequence[Scaled], operands: Sequence[Term]
) -> Iterator[tuple[Scaled, Term, Floats, Floats]]:
    """Yield each family and operand with a grid of scales, and a row of the function's values for each."""
    for operand in operands:
        values = operand_values(logs, operand)
        peak = float(values[np.abs(values).argmax()])
        for family in families:
            if family.signs and 0 < abs(peak) < math.inf:
                scales = np.outer(family.signs, _SPANS).ravel() / peak
                yield family, operand, scales, shapes.compiled(family.shape, 1, 1)(values, scales[:, None])


def multipliers(
    logs: Logs, families: Sequence[Scaled], others: Sequence[Term], ratio: Floats, weights: Floats
) -> list[Find]:
    """Find the factors that best explain ``ratio``, by which a term is off, along with a change of exponents.

    In logarithms that change is linear, so one projection serves every candidate.
    """
    weights = np.where(np.isfinite(ratio) & (ratio > 0), weights, 0)
    wanted = np.log(np.where(weights != 0, ratio, 1))
    basis, triangle = np.linalg.qr((np.vstack([np.ones(len(ratio)), logs.values]) * weights).T)
    left = wanted * weights - basis @ (basis.T @ (wanted * weights))
    whole, finds = float(left @ left), []
    operands = [*curved_operands(logs, wanted, weights), *others]
    for family, operand, scales, values in smooth_factors(logs, families, operands):
        logged = np.log(np.abs(values)) * weights
        explained = logged @ basis
        cross, square = (
            logged @ left,
            np.einsum("ij,ij->i", logged, logged) - np.einsum("ij,ij->i", explained, explained),
        )
        low, high = values.min(axis=1), values.max(axis=1)
        for exponent in family.exponents:
            # The grid of scales is coarse, so the size of the effect is allowed a little play.
            amount = exponent * np.clip(cross / square / exponent, 0.75, 1.35)
            remains = np.nan_to_num(whole - 2 * amount * cross + amount**2 * square, nan=np.inf)
            remains[~((low > 0) | ((high < 0) & (exponent % 1 == 0)))] = np.inf
            best = int(remains.argmin())
            if remains[best] < whole:
                fitted = np.linalg.lstsq(
                    triangle, basis.T @ (wanted * weights) - exponent * explained[best], rcond=None
                )[0]
                atom = compound(family.shape, operand, numbers=[scales[best]])
                sign = float(np.sign(low[best]) ** round(exponent))
                finds.append(
                    Find(float(remains[best] / whole), ((atom, exponent),), sign * float(np.exp(fitted[0])), fitted[1:])
                )
    return finds


def addends(
    logs: Logs, families: Sequence[Scaled], operands: Sequence[Term], carrier: Floats, basis: Floats, residual: Floats
) -> list[Find]:
    """Find the smooth factors that, times ``carrier``, best explain a residual beside an orthonormal basis."""
    finds = []
    for family, operand, scales, values in smooth_factors(logs, families, operands):
        rows = logs.columns.mix(values * carrier)
        rows -= rows @ basis @ basis.T
        cross, square = rows @ residual, np.einsum("ij,ij->i", rows, rows)
        gains = np.nan_to_num(cross**2 / square, posinf=0)
        best = int(gains.argmax())
        factor = ((compound(family.shape, operand, numbers=[scales[best]]), 1),)
        finds.append(
            Find(1 - float(gains[best] / (residual @ residual)), factor, float(cross[best] / square[best]), np.zeros(0))
        )
    return finds


def wave_operands(variables: Sequence[Atom], positive: Sequence[Atom], differences: Sequence[Term]) -> list[Term]:
    """Return what a wave is most often a function of: a variable, a difference, or a short product."""
    operands = [*(term_of({atom: 1}) for atom in variables), *differences]
    for count in (2, 3):
        for atoms in itertools.combinations(variables, count):
            signs = itertools.product(*((1, -1) if atom in positive else (1,) for atom in atoms))
            operands += (term_of(dict(zip(atoms, row, strict=True))) for row in signs if sum(row) >= 0)
    return operands[:MAX_WAVE_OPERANDS]


def waves(logs: Logs, operands: Sequence[Term], pulled: Floats) -> list[tuple[float, Term, float]]:
    """Return the strength, operand and frequency of the strongest waves in some weighted residuals."""
    values = np.array([operand_values(logs, operand) for operand in operands])
    low, span = values.min(axis=1, keepdims=True), np.ptp(values, axis=1, keepdims=True)
    bins = (
        np.nan_to_num((values - low) / span * (BINS - 1), posinf=0).round().astype(int)
        + BINS * np.arange(len(values))[:, None]
    )
    sums = np.bincount(bins.ravel(), np.tile(pulled, len(values)), BINS * len(values)).reshape(-1, BINS)
    # A wave needs a few rows to a period, and half a period to be told from a curve.
    strength = np.abs(np.fft.rfft(sums, 8 * BINS))[:, 4 : max(5, min(3 * BINS, 2 * len(pulled)))]
    peaks = strength.argmax(axis=1)
    frequencies = 2 * math.pi * (peaks + 4) / (8 * BINS) * (BINS - 1) / span[:, 0]
    return sorted(zip(strength.max(axis=1).tolist(), operands, frequencies.tolist(), strict=True), reverse=True)
