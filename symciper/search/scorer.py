"""The scorer, which turns fits into description lengths in bits.

Under the minimum description length (MDL) principle, an equation is judged by the length of a message that states it
and then the data:

    bits = bits(model class) + bits(structure) + bits(parameters) + bits(residuals)

A *score* (see `symciper.scores`) is a vectorized formula for the last three parts. It reads a `Candidates` record,
which has one entry for each equation. The scorer builds that record for one problem, either from real fits or from the
losses that the screen predicts, calls the score, and adds the bits of the model class.

The code for a structure depends on the degrees of its terms and on its breakpoints, but not on which terms they are.
Many structures therefore share one cached value.
"""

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
from symciper.algebra.pieces import Breakpoint, list_breakpoints
from symciper.algebra.refinement import EXTENDED_OPERATOR, MoveTable, Refiner
from symciper.algebra.terms import Structure, Term, generate_lower_neighbours
from symciper.arrays import Array, Floats
from symciper.errors import InputError
from symciper.fitting.model_class import Fit
from symciper.fitting.problem import Problem
from symciper.request.options import Options
from symciper.results.fitted_model import Bits
from symciper.scores import codes
from symciper.scores.base import Candidates, split_score
from symciper.scores.informed import Informed
from symciper.scores.nml import NML
from symciper.search.hall_of_fame import ScoredFit


class FitSummaries(NamedTuple):
    """All that a score needs to know of some real or predicted fits. Each array has one entry for each fit.

    Attributes
    ----------
    loss
        The sum of the squared weighted residuals, or the deviance.
    sizes, lengths
        The number of terms, and the sum of their degrees.
    structure_bits
        The code length of the structure.
    parameters
        The number of fitted parameters.
    constants
        1 if the fit has an intercept, and otherwise 0.
    """

    loss: Floats
    sizes: Array
    lengths: Array
    structure_bits: Floats
    parameters: Array
    constants: Array


class Scorer:
    """Applies the user's score to the fits of one problem.

    Attributes
    ----------
    score
        The score function.
    loss_floor
        The loss of round-off, or of the user's ``precision``. A smaller loss counts as this large, and so buys no
        terms.
    can_estimate
        Whether the score needs only a fit's loss, which the screen can predict, and not its residuals.
    has_lower_bound
        Whether the score can bound a structure's bits before the structure is fitted.
    count_monomials
        Returns the number of legal monomials up to a degree.
    get_naming_bits
        Returns roughly what one term adds to a structure's code, for each degree from 0 up to its argument.
    """

    def __init__(
        self, problem: Problem, lattice_builder: LatticeBuilder, options: Options, constraints: Constraints
    ) -> None:
        self.problem = problem
        self.lattice_builder = lattice_builder
        self.loss_floor = problem.rows * max(problem.round_off, (options.precision or 0.0) ** 2)

        # NML assumes normal noise. Under a link (log odds, or a log rate) another default score takes its place.
        self._has_link = problem.model_class.noise.link != IDENTITY
        self._default_score = Informed() if self._has_link else NML()
        self.score: Any = self._default_score if type(options.score_function) is NML else options.score_function
        self._codes_only_top_terms = constraints.hierarchy and self.score is self._default_score
        self.can_estimate = not hasattr(self.score, "residual_code")
        self.has_lower_bound = hasattr(self.score, "lower_bound")
        self._screening_score = self.score if self.can_estimate else self._default_score
        # Some scores, such as Mallows' Cp, take the variance of the noise from the best fit so far.
        self._reference_loss = problem.rows * problem.target_variance

        # These caches belong to the instance, so that they are freed with the search.
        self.count_monomials = functools.cache(
            lambda degree: Refiner(EXTENDED_OPERATOR, lattice_builder.alphabet, constraints).count_terms(degree)
        )
        self.get_naming_bits = functools.cache(self._compute_naming_bits)
        self._get_degree_bits = functools.cache(functools.partial(self.compute_degree_bits, lattice_builder.lattice))
        self._get_breakpoints = functools.cache(lambda term: list_breakpoints([term]))
        self._get_breakpoint_uses = functools.lru_cache(1)(self._count_breakpoint_uses)
        # One entry is enough, as the fits of a structure come in pairs: with an intercept and without.
        self._get_measures = functools.lru_cache(1)(self._measure_structure)

    # Scoring fits

    def is_exact(self, fit: Fit) -> bool:
        """Whether a fit's loss is at the floor, so that no other fit has residuals that cost fewer bits."""
        return fit.loss <= self.loss_floor

    def compute_bits(self, fits: Sequence[Fit]) -> Floats:
        """Return the description length of each fit."""
        return self._apply(self.score, self._describe_fits(fits))

    def split_bits(self, fits: Sequence[Fit]) -> list[Bits]:
        """Return the description length of each fit in three parts: structure, parameters and residuals."""
        candidates = self._describe_fits(fits)
        structure_bits, parameter_bits, residual_bits = split_score(self.score, candidates)
        structure_bits = structure_bits + self.problem.model_class.bits
        # A score may give one number for a part, instead of one for each fit.
        parts = [
            np.broadcast_to(part, candidates.rss.shape) for part in (structure_bits, parameter_bits, residual_bits)
        ]
        return [Bits(*row) for row in np.transpose(parts).tolist()]

    def score_nodes(
        self, fits_per_node: Sequence[Sequence[Fit]], nodes: Sequence[sympy.Expr], overwrite: bool = False
    ) -> list[ScoredFit]:
        """Return the best fit of each node that has any, and record the bits of every node in the lattice.

        A node that was fitted before keeps its earlier bits if those are fewer, unless ``overwrite`` is set.
        """
        all_fits = [fit for fits in fits_per_node for fit in fits]
        all_bits = iter(self.compute_bits(all_fits).tolist() if all_fits else ())

        best_fits = []
        for node, fits in zip(nodes, fits_per_node, strict=True):
            record = self.lattice_builder.nodes[node]
            may_write = overwrite or record.get("state") != "fitted"
            if not fits:
                if may_write:
                    record.update(bits=math.inf, state="refused")
                continue
            best = min((ScoredFit(next(all_bits), fit, node) for fit in fits), key=ScoredFit.sort_key)
            if may_write or best.bits < record["bits"]:
                record.update(bits=best.bits, state="fitted")
            best_fits.append(best)
        return best_fits

    def update_reference_loss(self, best: Fit) -> bool:
        """Take the noise's variance from a new best fit, if the score wants that. Return whether all bits changed."""
        if not getattr(self.score, "follows", False) or self._reference_loss == best.loss:
            return False
        self._reference_loss = best.loss
        return True

    # Scoring structures that have not been fitted

    def compute_lower_bounds(self, structures: Sequence[Structure]) -> Floats:
        """Return the fewest bits that each structure could have, which are those of a perfect fit."""
        count = len(structures)
        summaries = self._summarize_structures(
            structures,
            loss=np.zeros(count),
            parameters=np.array([len(structure) for structure in structures]),
            constants=np.full(count, 1 if self.problem.model_class.intercept else 0),
        )
        return self._apply(self.score.lower_bound, self._build_candidates(summaries))

    def estimate_bits(self, parent: Fit, structure: Structure, loss: float) -> float:
        """Return the bits that one refinement of a parent would have at a predicted loss."""
        summaries = self._summarize_structures(
            [structure],
            loss=np.array([loss]),
            parameters=np.array([parent.parameter_count + len(structure) - len(parent.terms)]),
            constants=np.array([int(parent.has_constant)]),
        )
        return float(self.estimate_all(summaries)[0])

    def estimate_all(self, summaries: FitSummaries) -> Floats:
        """Return the bits of some predicted fits. The default score stands in for a score that needs residuals."""
        return self._apply(self._screening_score, self._build_candidates(summaries))

    def summarize_moves(self, parent: Fit, table: MoveTable, loss: Floats, rows: Array, columns: Array) -> FitSummaries:
        """Summarize some refinements of a parent, without building their structures.

        Each refinement is a cell of the parent's move table, and has a predicted ``loss``. The cell's row is the term
        that is removed, and its column is the term that is added. The last row and the last column stand for no term,
        which has degree 0 here.
        """
        degrees = [self.lattice_builder.degree(term) for term in parent.terms]
        removed_degrees = np.array([*degrees, 0])[rows]
        added_degrees = table.costs[columns]

        moves = list(zip(removed_degrees.tolist(), added_degrees.tolist(), strict=True))
        sorted_degrees = sorted(degrees)
        bits_by_move = {move: self._get_degree_bits(_replace_degree(sorted_degrees, *move)) for move in set(moves)}
        structure_bits = np.array([bits_by_move[move] for move in moves])
        if self.lattice_builder.alphabet.breakpoints:
            # The parent's breakpoints stay, except those that only the removed term uses.
            saved_bits = [self.compute_unshared_breakpoint_bits(parent.terms, term) for term in parent.terms]
            structure_bits += self._compute_breakpoint_bits(parent.terms) - np.array([*saved_bits, 0])[rows]

        size_change = np.sign(added_degrees) - np.sign(removed_degrees)
        return FitSummaries(
            loss=loss,
            sizes=len(degrees) + size_change,
            lengths=sum(degrees) - removed_degrees + added_degrees,
            structure_bits=structure_bits,
            parameters=parent.parameter_count + size_change,
            constants=np.full(len(rows), int(parent.has_constant)),
        )

    # The code for a structure

    def compute_structure_bits(self, structure: Structure) -> float:
        """Return the code length of a structure: that of its terms, and that of its breakpoints."""
        named_terms = structure
        if self._codes_only_top_terms:  # Under a hierarchy, a term's divisors come with it and need no names.
            implied = {lower for term in structure for lower in generate_lower_neighbours(term)}
            named_terms = tuple(term for term in structure if term not in implied)
        degrees = tuple(sorted(map(self.lattice_builder.degree, named_terms)))
        return self._get_degree_bits(degrees) + self._compute_breakpoint_bits(structure)

    def compute_degree_bits(self, lattice: Lattice, degrees: Degrees) -> float:
        """Return the bits that state some sorted degrees, and then pick one of a lattice's structures with them."""
        if not self._has_link:
            return codes.compute_structure_bits(degrees, lattice.group_size(degrees))

        # Under a link, a plain column is likely to matter. So the terms of degree 1 are nearly free to name, until
        # there are as many columns as rows.
        linear_count = degrees.count(1)
        linear = degrees[:linear_count]
        higher = degrees[linear_count:]
        charged_share = min(lattice.group_size([1]) / self.problem.rows, 1)
        linear_bits = math.log2(max(lattice.group_size(linear), 1))
        return codes.compute_structure_bits(higher, lattice.group_size(higher)) + charged_share * linear_bits

    def compute_unshared_breakpoint_bits(self, structure: Structure, term: Term) -> float:
        """Return the code length of the breakpoints that one term of a structure has, and no other term."""
        alphabet = self.lattice_builder.alphabet
        uses = self._get_breakpoint_uses(structure)
        return sum(
            alphabet.compute_breakpoint_bits(point[0]) for point in self._get_breakpoints(term) if uses[point] == 1
        )

    def _compute_breakpoint_bits(self, structure: Structure) -> float:
        """Return the code length of a structure's breakpoints. Each is paid for once, however many terms use it."""
        alphabet = self.lattice_builder.alphabet
        if not alphabet.breakpoints:
            return 0.0
        return sum(alphabet.compute_breakpoint_bits(column) for column, _ in self._get_breakpoint_uses(structure))

    def _count_breakpoint_uses(self, structure: Structure) -> Counter[Breakpoint]:
        return Counter(point for term in structure for point in self._get_breakpoints(term))

    def _compute_naming_bits(self, max_degree: int) -> Floats:
        alphabet = self.problem.model_class.alphabet
        return np.array(
            [math.log2(max(alphabet.count_terms(degree), 1)) + degree / 2 for degree in range(max_degree + 1)]
        )

    # Building the record that a score reads

    def _describe_fits(self, fits: Sequence[Fit]) -> Candidates:
        # An intercept that is hidden among the terms is paid for too, or it would be a cheap way round the written one.
        constants = [fit.has_constant or fit.hides_constant for fit in fits]
        summaries = self._summarize_structures(
            [fit.terms for fit in fits],
            loss=np.array([fit.loss for fit in fits], dtype=float),
            parameters=np.array([fit.parameter_count for fit in fits], dtype=int),
            constants=np.array(constants, dtype=int),
        )
        candidates = self._build_candidates(summaries)
        if self.can_estimate:
            return candidates

        # The score has its own code for residuals, which takes another pass over the rows.
        variance_floor = max(100 * self.problem.round_off, self.loss_floor / self.problem.rows)
        return replace(
            candidates, residual_bits=self.problem.sum_residual_costs(fits, self.score.residual_code, variance_floor)
        )

    def _summarize_structures(
        self, structures: Sequence[Structure], loss: Floats, parameters: Array, constants: Array
    ) -> FitSummaries:
        sizes, lengths, structure_bits = zip(*map(self._get_measures, structures), strict=True)
        return FitSummaries(
            loss=loss,
            sizes=np.array(sizes),
            lengths=np.array(lengths),
            structure_bits=np.array(structure_bits),
            parameters=parameters,
            constants=constants,
        )

    def _measure_structure(self, structure: Structure) -> tuple[int, int, float]:
        """Return a structure's number of terms, the sum of their degrees, and its code length."""
        return len(structure), sum(map(self.lattice_builder.degree, structure)), self.compute_structure_bits(structure)

    def _build_candidates(self, summaries: FitSummaries) -> Candidates:
        """Convert losses to sums of squares in units of the target's variance, and add the facts of the problem."""
        problem = self.problem
        noise = problem.model_class.noise
        rows = problem.table.measured_weight  # a limit says too little of the noise to count as a row

        unit = problem.target_variance
        information = None
        if self._has_link:  # the loss is a deviance, and is not in the target's units
            unit = float(noise.compute_equivalent_squares(np.array(problem.constant_loss), rows)) / rows
            information = noise.estimate_information(summaries.loss, rows, problem.target_mean)

        def convert_to_rss(loss: Floats) -> Floats:
            return np.maximum(noise.compute_equivalent_squares(loss, rows), self.loss_floor) / unit

        constant_rss, reference_rss = convert_to_rss(np.array([problem.constant_loss, self._reference_loss]))
        return Candidates(
            rss=convert_to_rss(summaries.loss),
            rows=rows,
            sizes=summaries.sizes,
            lengths=summaries.lengths,
            structure_bits=summaries.structure_bits,
            parameters=summaries.parameters,
            constants=summaries.constants,
            total=constant_rss,
            unit=unit,
            known_variance=problem.scaling.typical_error**2 / unit if noise.has_known_size else None,
            previous_rss=reference_rss,
            monomials=self.count_monomials,
            residual_bits=None,
            information=information,
        )

    def _apply(self, score: Callable[[Candidates], Any], candidates: Candidates) -> Floats:
        """Call a score, which may be the user's own, check its answer, and add the bits of the model class."""
        bits = np.asarray(score(candidates))
        if bits.dtype.kind not in "fiu" or bits.shape != candidates.rss.shape or np.isnan(bits).any():
            raise InputError(f"score must return a number of bits for each candidate, but {self.score!r} did not.")
        return np.asarray(bits + self.problem.model_class.bits)


def _replace_degree(degrees: list[int], removed: int, added: int) -> Degrees:
    """Return the sorted degrees of a structure after a move. A degree of 0 stands for no term."""
    remaining = degrees.copy()
    if added:
        remaining.append(added)
    if removed:
        remaining.remove(removed)
    return tuple(sorted(remaining))
