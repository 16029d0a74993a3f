"""The code length of a familiar law, and the fits that are refused.

A law costs its price in the catalog, and the bits that say which columns its inputs are. A cofactor and each further
term cost what it takes to name them. So a refinement of a law is only a little longer than the law.
"""

import functools
import itertools
import math
from collections.abc import Sequence

import numpy as np
import sympy

from symciper.algebra.recognition import Match, find_match, find_matches
from symciper.algebra.terms import COMPOUND, Structure, Term, list_columns
from symciper.arrays import Floats
from symciper.diagnostics.poles import may_have_pole
from symciper.familiar.alphabet import is_power_product
from symciper.familiar.ranges import InputRange
from symciper.familiar.settings import FAMILIAR_SETTINGS
from symciper.fitting.columns import build_columns_at
from symciper.fitting.model_class import Fit
from symciper.results.fitted_model import Bits
from symciper.search.hall_of_fame import ScoredFit
from symciper.search.scorer import Scorer

ANY_POWERS_BITS = 1.0  # as for the second level of `LawScorer`


class FamiliarScorer(Scorer):
    """A scorer that gives the laws of the catalog short codes."""

    @functools.cached_property
    def ranges(self) -> dict[int, InputRange]:
        """The range of each column that can be a law's input."""
        letters = self.lattice_builder.alphabet.letters
        columns = [
            atom.column for atom, powers in letters.items() if atom.column != COMPOUND and powers.max_exponent > 1
        ]
        return {column: InputRange(self.problem, column) for column in columns}

    def compute_structure_bits(self, structure: Structure) -> float:
        prices = [self._compute_match_bits(match) for match in find_matches(structure)]
        if prices:
            return FAMILIAR_SETTINGS.catalog_bits + min(prices)
        extra_bits = FAMILIAR_SETTINGS.catalog_bits + ANY_POWERS_BITS if structure else 0.0
        return super().compute_structure_bits(structure) + extra_bits

    def compute_bits(self, fits: Sequence[Fit]) -> Floats:
        corrections = [_compute_baseline_bits(fit) - self._compute_rebate(fit) for fit in fits]
        return np.asarray(super().compute_bits(fits) + corrections)

    def split_bits(self, fits: Sequence[Fit]) -> list[Bits]:
        return [
            Bits(
                bits.structure + _compute_baseline_bits(fit), bits.coefficients - self._compute_rebate(fit), bits.errors
            )
            for fit, bits in zip(fits, super().split_bits(fits), strict=True)
        ]

    def score_nodes(
        self, fits_per_node: Sequence[Sequence[Fit]], nodes: Sequence[sympy.Expr], overwrite: bool = False
    ) -> list[ScoredFit]:
        """Return every admitted fit. A law with a baseline and the same law without one are rivals, but one node."""
        admitted = [[fit for fit in fits if self._is_admitted(fit)] for fits in fits_per_node]
        scored = super().score_nodes(admitted, nodes, overwrite)
        best_fits = {best.fit for best in scored}
        for node, fits in zip(nodes, admitted, strict=True):
            others = [fit for fit in fits if fit not in best_fits]
            scored += [ScoredFit(float(self.compute_bits([fit])[0]), fit, node) for fit in others]
        return scored

    def _compute_rebate(self, fit: Fit) -> float:
        """Return the bits by which the score overcharges a law's nonlinear parameters.

        The score codes each parameter as if it could move the prediction by the whole signal. A nonlinear parameter
        only bends a curve whose size the coefficients fix, and so has fewer values that the rows could tell apart.
        """
        count = fit.parameter_count - len(fit.terms)
        if count <= 0:
            return 0.0
        degrees_of_freedom = max(self.problem.rows - len(fit.equation.parameters), 1)
        variance = max(fit.loss, self.loss_floor) / degrees_of_freedom
        signal = max((self.problem.constant_loss - fit.loss) / fit.parameter_count, variance)
        spare_bits = math.log2(signal / variance) / 2 - FAMILIAR_SETTINGS.min_parameter_bits
        trust = min(degrees_of_freedom / FAMILIAR_SETTINGS.rebate_degrees_of_freedom, 1)
        return trust * count * min(max(spare_bits, 0.0), FAMILIAR_SETTINGS.parameter_rebate_bits)

    def _compute_match_bits(self, match: Match) -> float:
        law = match.split.law
        bits = law.bits + math.log2(max(math.perm(len(self.ranges), len(match.columns)), 1))
        for name, value in match.values.items():
            kind, index = law.get_kind(name)
            if match.columns[index] in self.ranges:
                bits += self.ranges[match.columns[index]].compute_search_bits(kind, value)
        if match.cofactor:
            bits += self._compute_term_bits(match.cofactor)
        return bits + sum(map(self._compute_term_bits, match.other_terms))

    def _compute_term_bits(self, term: Term) -> float:
        degree = self.lattice_builder.degree(term)
        return FAMILIAR_SETTINGS.refinement_bits + float(self.get_naming_bits(degree)[degree]) + degree / 2

    def _is_admitted(self, fit: Fit) -> bool:
        """Whether a fit is still a law, with parameters that the rows can show and with no pole near the data."""
        if not fit.terms:
            return True
        match = find_match(fit.terms, fit.has_constant)
        if match is None:
            return is_power_product(fit.terms) and not any(find_matches(fit.terms))
        by_kind = {match.split.law.get_kind(name)[0]: value for name, value in match.values.items()}
        for name, value in match.values.items():
            kind, index = match.split.law.get_kind(name)
            input_range = self.ranges.get(match.columns[index])
            if input_range is None or not input_range.admits(kind, value, by_kind):
                return False
        return not self._may_have_pole(fit)

    def _may_have_pole(self, fit: Fit) -> bool:
        """Look for a pole among some rows, and at the corners of their box once that is widened."""
        rows = self.problem.table.sample.inputs[:, : FAMILIAR_SETTINGS.screen_rows]
        columns = [column for column in list_columns(fit.terms) if column in self.ranges]
        ends = [_widen(self.ranges[column]) for column in columns]
        corners = np.repeat(rows[:, :1], 2 ** len(columns), axis=1)
        corners[columns] = np.transpose(list(itertools.product(*ends)))
        return may_have_pole(fit.equation, build_columns_at(np.hstack([rows, corners]), self.problem.scaling))


def _compute_baseline_bits(fit: Fit) -> float:
    """Return the bits that say that a law has a constant which its formula lacks."""
    match = find_match(fit.terms, has_intercept=True) if fit.has_constant else None
    return FAMILIAR_SETTINGS.baseline_bits if match is not None and not match.split.has_intercept else 0.0


def _widen(input_range: InputRange) -> tuple[float, float]:
    """Return a range with a margin at each end. An input that has kept its sign is taken to keep it."""
    margin = FAMILIAR_SETTINGS.pole_margin * input_range.span
    low = input_range.low - margin
    high = input_range.high + margin
    if input_range.low >= 0:
        low = max(low, input_range.low / 2)
    if input_range.high <= 0:
        high = min(high, input_range.high / 2)
    return low, high
