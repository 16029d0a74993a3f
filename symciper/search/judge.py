"""A score at work on one problem: it turns fits, and the screen's estimates of them, into bits."""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from symciper.algebra.lattice import Degrees, Lattice
from symciper.algebra.refinement import Grid
from symciper.algebra.terms import Structure
from symciper.arrays import Array, Floats
from symciper.errors import InputError
from symciper.fitting.form import Fit
from symciper.fitting.problem import Problem
from symciper.model.evidence import Bits
from symciper.scores import codes
from symciper.scores.base import Candidates, Score
from symciper.scores.nml import NML


class Judge:
    """Scores the fits of one problem. Errors below ``precision`` count as that large, and so buy no terms."""

    def __init__(
        self,
        problem: Problem,
        lattice: Lattice,
        score: Callable[[Candidates], Floats],
        precision: float | None,
    ) -> None:
        self.problem, self.lattice, self.score = problem, lattice, score
        self.floor = problem.rows * max(problem.floor, (precision or 0.0) ** 2)
        self.previous = problem.rows * problem.unit
        self.follows: bool = getattr(score, "follows", False)
        self.screens = not hasattr(score, "residual_code")
        self.bounds = hasattr(score, "lower_bound")
        self.naming_bits = functools.cache(self._naming_bits)
        self._structure_bits = functools.cache(self._code_structure)

    def bits(self, fits: Sequence[Fit]) -> Floats:
        return self._call(self.score, self._of_fits(fits))

    def parts(self, fits: Sequence[Fit]) -> list[Bits]:
        """Divide each fit's bits. A user's score is asked what the structure and then the terms add."""
        candidates = self._of_fits(fits)
        if isinstance(self.score, Score):
            structure, coefficients, errors = self.score._code(candidates)
        else:
            none = np.zeros(len(fits), dtype=int)
            unshaped = replace(candidates, structure_bits=none * 0.0)
            errors = self.score(replace(unshaped, sizes=none, lengths=none, parameters=none, constants=none))
            structure, coefficients = (
                self.score(candidates) - self.score(unshaped),
                self.score(unshaped) - errors,
            )
        table = np.broadcast_arrays(structure + self.problem.form.bits, coefficients, errors, candidates.rss)[:3]
        return [Bits(*parts) for parts in np.transpose(table).tolist()]

    def lower_bounds(self, structures: Sequence[Structure]) -> Floats:
        sizes = np.array([len(structure) for structure in structures])
        constants = np.full(len(sizes), int(bool(self.problem.form.intercept)))
        candidates = self._of_structures(structures, np.zeros(len(sizes)), sizes, constants)
        return self._call(self.score.lower_bound, candidates)  # type: ignore[attr-defined]

    def estimates(self, parent: Fit, grid: Grid, rss: Floats, rows: Array, columns: Array) -> Floats:
        """Return the bits that some cells of a grid would have, if their residual sums of squares were these."""
        degrees, costs = self.lattice._degrees(parent.terms), grid.costs[columns]
        going = np.array([*degrees, 0])[rows]
        moves = list(zip(going.tolist(), costs.tolist(), strict=True))
        bits = {move: self._structure_bits(_after(degrees, *move)) for move in set(moves)}
        change = (costs > 0).astype(int) - (going > 0)
        lengths, constants = sum(degrees) - going + costs, np.array(int(parent.intercept is not None))
        return self._call(
            self.score if self.screens else NML(),
            self._record(
                rss,
                len(degrees) + change,
                lengths,
                np.array([bits[move] for move in moves]),
                parent.parameters + change,
                constants,
            ),
        )

    def _call(self, function: Callable[[Candidates], Any], candidates: Candidates) -> Floats:
        bits = np.asarray(function(candidates))
        if bits.dtype.kind not in "fiu" or bits.shape != candidates.rss.shape or np.isnan(bits).any():
            raise InputError(f"score must return a number of bits for each candidate, but {self.score!r} did not.")
        return np.asarray(bits + self.problem.form.bits)

    def _of_fits(self, fits: Sequence[Fit]) -> Candidates:
        # A hidden constant is paid for too, or it would be a cheap way round the written one.
        rss, parameters, constants = np.array(
            [(fit.rss, fit.parameters, fit.intercept is not None or fit.hides_constant) for fit in fits]
        ).T
        candidates = self._of_structures(
            [fit.terms for fit in fits], rss, parameters.astype(int), constants.astype(int)
        )
        if self.screens:
            return candidates
        code = self.score.residual_code  # type: ignore[attr-defined]
        return replace(
            candidates,
            residual_bits=self.problem.losses(
                fits, code, max(100 * self.problem.floor, self.floor / self.problem.rows)
            ),
        )

    def _of_structures(
        self, structures: Sequence[Structure], rss: Floats, parameters: Array, constants: Array
    ) -> Candidates:
        degrees = [tuple(sorted(self.lattice._degrees(structure))) for structure in structures]
        sizes, lengths, bits = (np.array(list(map(f, degrees))) for f in (len, sum, self._structure_bits))
        return self._record(rss, sizes, lengths, bits, parameters, constants)

    def _record(
        self, rss: Floats, sizes: Array, lengths: Array, bits: Floats, parameters: Array, constants: Array
    ) -> Candidates:
        problem, unit = self.problem, self.problem.unit
        known = None if problem.table.sample.sigma is None else problem.recipe.typical_error**2 / unit
        total, previous = (max(value, self.floor) / unit for value in (problem.total, self.previous))
        floored = np.maximum(rss, self.floor) / unit
        return Candidates(
            floored,
            problem.rows,
            sizes,
            lengths,
            bits,
            parameters,
            constants,
            total,
            unit,
            known,
            previous,
            self.monomials,
        )

    def _naming_bits(self, top: int) -> Floats:
        """Return roughly what a term of each cost up to ``top`` adds to a structure's code."""
        return np.array(
            [math.log2(max(self.problem.form.alphabet.count(cost), 1)) + cost / 2 for cost in range(top + 1)]
        )

    def monomials(self, degree: int) -> int:
        return sum(map(self.problem.form.alphabet.count, range(1, degree + 1)))

    def _code_structure(self, degrees: Degrees) -> float:
        return codes.structure_bits(degrees, self.lattice.group_size(degrees))


def _after(degrees: list[int], going: int, coming: int) -> Degrees:
    """Return sorted degrees after a move, where 0 stands for no term."""
    kept = degrees + [coming] if coming else degrees.copy()
    if going:
        kept.remove(going)
    return tuple(sorted(kept))
