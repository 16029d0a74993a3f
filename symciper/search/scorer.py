"""A score at work on one problem: it turns fits, and the screen's estimates of them, into bits."""

import functools
import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import sympy

from symciper.algebra.constraints import Constraints
from symciper.algebra.lattice import Degrees, Lattice, LatticeBuilder
from symciper.algebra.links import IDENTITY
from symciper.algebra.pieces import breaks_in
from symciper.algebra.refinement import EXTENDED, MoveTable, Refiner
from symciper.algebra.terms import Structure, Term
from symciper.arrays import Array, Floats
from symciper.errors import InputError
from symciper.fitting.model_class import Fit
from symciper.fitting.problem import Problem
from symciper.request.options import Options
from symciper.results.fitted_model import Bits
from symciper.scores import codes
from symciper.scores.base import Candidates, code_of
from symciper.scores.informed import Informed
from symciper.scores.nml import NML
from symciper.search.hall_of_fame import ScoredFit


class Moves(NamedTuple):
    """All that a score needs to know of some refinements."""

    loss: Floats
    sizes: Array
    lengths: Array
    structure_bits: Floats
    parameters: Array
    constants: Array


class Scorer:
    """Scores the fits of one problem. Errors below ``precision`` count as that large, and so buy no terms."""

    def __init__(
        self, problem: Problem, lattice_builder: LatticeBuilder, options: Options, limits: Constraints
    ) -> None:
        self._linked = problem.model_class.noise.link != IDENTITY
        self._default = Informed() if self._linked else NML()
        score: Any = self._default if type(options.score_function) is NML else options.score_function
        self.problem, self.lattice_builder, self.score = problem, lattice_builder, score
        self.loss_floor = problem.rows * max(problem.round_off, (options.precision or 0.0) ** 2)
        self.monomials = functools.cache(
            lambda degree: Refiner(EXTENDED, lattice_builder.alphabet, limits).count(degree)
        )
        self.previous = problem.rows * problem.target_variance
        self.screens = not hasattr(score, "residual_code")
        self.bounds = hasattr(score, "lower_bound")
        self.naming_bits = functools.cache(self._naming_bits)
        self._structure_bits = functools.cache(functools.partial(self.code_structure, lattice_builder.lattice))
        self._coded = functools.lru_cache(1)(self._code)  # fits come in pairs, with a constant and without
        self._breaks = functools.cache(lambda term: breaks_in([term]))
        self._users = functools.lru_cache(1)(lambda terms: Counter(place for t in terms for place in self._breaks(t)))

    def is_exact(self, fit: Fit) -> bool:
        """Whether no other fit could have errors that cost less."""
        return fit.loss <= self.loss_floor

    def follow(self, best: Fit) -> bool:
        """Take the variance from a new best, if the score does, and return whether all bits have changed."""
        changed = getattr(self.score, "follows", False) and self.previous != best.loss
        self.previous = best.loss if changed else self.previous
        return changed

    def score_nodes(
        self, choices: Sequence[Sequence[Fit]], nodes: Sequence[sympy.Expr], again: bool = False
    ) -> list[ScoredFit]:
        """Return the best of each node's fits, and note its bits in the lattice. A node with none is refused."""
        fits = [fit for choice in choices for fit in choice]
        bits, found = iter(self.bits(fits).tolist() if fits else ()), []
        for node, choice in zip(nodes, choices, strict=True):
            best = min((ScoredFit(next(bits), fit, node) for fit in choice), key=ScoredFit.rank, default=None)
            about = self.lattice_builder.nodes[node]
            if again or about.get("state") != "fitted" or (best and best.bits < about["bits"]):  # it may be a retry
                about.update(bits=best.bits if best else math.inf, state="fitted" if best else "refused")
            found += [best] if best else []
        return found

    def bits(self, fits: Sequence[Fit]) -> Floats:
        return self._call(self.score, self._of_fits(fits))

    def split_bits(self, fits: Sequence[Fit]) -> list[Bits]:
        """Divide each fit's bits."""
        candidates = self._of_fits(fits)
        structure, coefficients, errors = code_of(self.score, candidates)
        table = np.broadcast_arrays(structure + self.problem.model_class.bits, coefficients, errors, candidates.rss)[:3]
        return [Bits(*parts) for parts in np.transpose(table).tolist()]

    def lower_bounds(self, structures: Sequence[Structure]) -> Floats:
        sizes = np.array([len(structure) for structure in structures])
        constants = np.full(len(sizes), int(bool(self.problem.model_class.intercept)))
        candidates = self._of_structures(structures, np.zeros(len(sizes)), sizes, constants)
        return self._call(self.score.lower_bound, candidates)

    def moves(self, parent: Fit, grid: MoveTable, loss: Floats, rows: Array, columns: Array) -> Moves:
        """Describe some cells of a grid, whose misfits would be these."""
        degrees, costs = list(map(self.lattice_builder.degree, parent.terms)), grid.costs[columns]
        going = np.array([*degrees, 0])[rows]
        moves, ordered = list(zip(going.tolist(), costs.tolist(), strict=True)), sorted(degrees)
        bits = {move: self._structure_bits(_after(ordered, *move)) for move in set(moves)}
        named = np.array(list(map(bits.__getitem__, moves)))
        if self.lattice_builder.alphabet.cuts:
            own = [self.own_bits(parent.terms, term) for term in parent.terms]
            named += self._place_bits(parent.terms) - np.array([*own, 0])[rows]
        change, constants = np.sign(costs) - np.sign(going), np.full(len(rows), int(parent.has_constant))
        lengths = sum(degrees) - going + costs
        return Moves(loss, len(degrees) + change, lengths, named, parent.parameter_count + change, constants)

    def estimates(self, moves: Moves) -> Floats:
        """Return the bits that some refinements would have."""
        return self._call(self.score if self.screens else self._default, self._record(*moves))

    def estimate(self, parent: Fit, structure: Structure, loss: float) -> float:
        """Return the bits that one refinement would have, if its misfit were this."""
        numbers = np.array([[parent.parameter_count + len(structure) - len(parent.terms)], [parent.has_constant]])
        candidates = self._of_structures([structure], np.array([loss]), *numbers)
        return float(self._call(self.score if self.screens else self._default, candidates)[0])

    def structure_bits(self, structure: Structure) -> float:
        return self._structure_bits(tuple(sorted(map(self.lattice_builder.degree, structure)))) + self._place_bits(
            structure
        )

    def own_bits(self, structure: Structure, term: Term) -> float:
        """Return the code for the breaks that no other term of a structure has."""
        users = self._users(structure)
        return sum(
            self.lattice_builder.alphabet.place_bits(place[0]) for place in self._breaks(term) if users[place] == 1
        )

    def _place_bits(self, structure: Structure) -> float:
        alphabet = self.lattice_builder.alphabet
        return sum(alphabet.place_bits(column) for column, _ in self._users(structure)) if alphabet.cuts else 0.0

    def _call(self, function: Callable[[Candidates], Any], candidates: Candidates) -> Floats:
        bits = np.asarray(function(candidates))
        if bits.dtype.kind not in "fiu" or bits.shape != candidates.rss.shape or np.isnan(bits).any():
            raise InputError(f"score must return a number of bits for each candidate, but {self.score!r} did not.")
        return np.asarray(bits + self.problem.model_class.bits)

    def _of_fits(self, fits: Sequence[Fit]) -> Candidates:
        # A hidden constant is paid for too, or it would be a cheap way round the written one.
        loss, parameters, constants = np.array(
            [(fit.loss, fit.parameter_count, fit.has_constant or fit.hides_constant) for fit in fits]
        ).T
        candidates = self._of_structures(
            [fit.terms for fit in fits], loss, parameters.astype(int), constants.astype(int)
        )
        if self.screens:
            return candidates
        code = self.score.residual_code
        return replace(
            candidates,
            residual_bits=self.problem.losses(
                fits, code, max(100 * self.problem.round_off, self.loss_floor / self.problem.rows)
            ),
        )

    def _of_structures(
        self, structures: Sequence[Structure], loss: Floats, parameters: Array, constants: Array
    ) -> Candidates:
        sizes, lengths, bits = (np.array(column) for column in zip(*map(self._coded, structures), strict=True))
        return self._record(loss, sizes, lengths, bits, parameters, constants)

    def _code(self, structure: Structure) -> tuple[int, int, float]:
        return len(structure), sum(map(self.lattice_builder.degree, structure)), self.structure_bits(structure)

    def _record(
        self, loss: Floats, sizes: Array, lengths: Array, bits: Floats, parameters: Array, constants: Array
    ) -> Candidates:
        problem, rows, unit, noise = (
            self.problem,
            self.problem.rows,
            self.problem.target_variance,
            self.problem.model_class.noise,
        )
        if self._linked:  # its misfits are not in the target's units
            unit = float(noise.squares(np.array(problem.constant_loss), rows)) / rows
        known = problem.scaling.typical_error**2 / unit if noise.known else None
        total, previous = (
            np.maximum(noise.squares(np.array([problem.constant_loss, self.previous]), rows), self.loss_floor) / unit
        )
        rss = np.maximum(noise.squares(loss, rows), self.loss_floor) / unit
        counts = sizes, lengths, bits, parameters, constants
        information = noise.information(loss, rows, problem.mean) if self._linked else None
        return Candidates(rss, rows, *counts, total, unit, known, previous, self.monomials, None, information)

    def _naming_bits(self, top: int) -> Floats:
        """Return roughly what a term of each cost up to ``top`` adds to a structure's code."""
        return np.array(
            [math.log2(max(self.problem.model_class.alphabet.count(cost), 1)) + cost / 2 for cost in range(top + 1)]
        )

    def code_structure(self, lattice: Lattice, degrees: Degrees) -> float:
        """Return the bits that name a structure with some degrees, among those of a lattice."""
        size = lattice.group_size
        if not self._linked:
            return codes.structure_bits(degrees, size(degrees))
        # A plain column is likely to matter, so naming it is nearly free until there are as many columns as rows.
        plain, rest = degrees[: degrees.count(1)], degrees[degrees.count(1) :]
        share = min(size([1]) / self.problem.rows, 1)
        return codes.structure_bits(rest, size(rest)) + share * math.log2(max(size(plain), 1))


def _after(degrees: list[int], going: int, coming: int) -> Degrees:
    """Return sorted degrees after a move, where 0 stands for no term."""
    kept = degrees + [coming] if coming else degrees.copy()
    if going:
        kept.remove(going)
    return tuple(sorted(kept))
