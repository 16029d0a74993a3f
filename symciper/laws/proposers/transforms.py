"""Outlines: whole equations from a linear problem in a transform of the target, such as its logarithm or its square.

The screen looks from a parent, and so misses parts that pay only together. Under the right transform they add up.
The transform only proposes: every outline is written as a nested sum, and fitted to the target itself.
"""

import contextlib
import functools
import itertools
import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from symciper.algebra import nests
from symciper.algebra.equation import Equation
from symciper.algebra.nests import Sum
from symciper.algebra.shapes.fixed import LOG
from symciper.algebra.shapes.sums import ACOS, ASIN, EXP, PLAIN, Outer
from symciper.algebra.terms import COMPOUND, ONE, Term, columns_in, compound, fitted_atoms, multiply, power, term_of
from symciper.arrays import Floats
from symciper.data.block import Block
from symciper.fitting.columns import DesignColumns
from symciper.fitting.least_squares import solve_scaled
from symciper.fitting.linearization import Linearization
from symciper.fitting.screen import orthonormal
from symciper.laws import simplify
from symciper.laws.context import UNWRITABLE, LawContext
from symciper.laws.library import CandidateMatrix
from symciper.laws.pairs import best_pairs
from symciper.laws.proposers.exponents import round_exponents
from symciper.laws.proposers.scales import scan_for_functions
from symciper.laws.rational import fit_ratio
from symciper.laws.relaxation import Logs, Relaxation
from symciper.laws.settings import LAW_SETTINGS
from symciper.noise.normal import ERROR_BARS
from symciper.search.beams import Proposal
from symciper.search.hall_of_fame import ScoredFit

NEAR_ZERO = 0.02  # of a row's usual size: nearer to 0, a transform's slope says more of the noise than of the row
MOST_SIGNS = 8  # variables that change sign, of which every subset is tried for the sign of a power law
FAINT = 1e-3  # of the strongest term: one that adds less only mends another's mistakes
EVIDENT = 0.7  # of the misfit, that one more factor of a power law may leave


class Transform(NamedTuple):
    """The target as a function of a sum, to some power."""

    outer: Outer
    exponent: float = 1

    def linearize(self, columns: DesignColumns) -> tuple[Floats, Floats] | None:
        """Return what the sum would be on each row, and the weights that make its errors the target's."""
        target, weights = columns.block.target, columns.whiten(np.ones(columns.samples))
        if self == (PLAIN, 1):
            return target, weights
        if self.outer in (ASIN, ACOS):
            low, high = np.quantile(target, [0.05, 0.95]) + (math.pi / 2 if self.outer is ASIN else 0)
            if not (0 < low < high - 0.3 and high < math.pi):
                return None
            total = np.sin(target) if self.outer is ASIN else np.cos(target)
            return total, weights / np.sqrt(1 - total**2 + NEAR_ZERO**2)
        target = target / np.abs(target).max()
        least = NEAR_ZERO * np.median(np.abs(target) * weights) / weights
        sizes = np.abs(target) if self.exponent < 0 or self.outer is EXP else np.hypot(target, least)
        if self.outer is EXP:
            total, slopes = np.log(np.abs(target)), sizes
        else:
            total = 1 / target if self.exponent == -1 else np.abs(target) ** (1 / self.exponent)
            slopes = sizes ** (1 - 1 / self.exponent)
        usable = np.isfinite(total) & np.isfinite(slopes)
        return np.where(usable, total, 0), np.where(usable, weights * slopes / (weights * slopes)[usable].max(), 0)

    def spell(self, inner: Sum) -> Iterator[Sum]:
        """Yield the target, given the sum. A factor that all of a power's terms share goes in front."""
        if self.outer is not PLAIN:
            yield nests.apply_outer(self.outer, inner | {ONE: 0.0} if self.outer is EXP else inner)
        elif self.exponent == 1:
            yield inner
        elif 2 * self.exponent % 1:
            yield nests.apply_outer(EXP, nests.add_sums([(nests.logarithm(inner), self.exponent)]))
        else:
            shared = simplify.common_factor(inner)
            if shared and not any(2 * exponent * self.exponent % 1 for _, exponent in shared):
                rest = {multiply(term, shared, -1): value for term, value in inner.items()}
                yield nests.product([({shared: 1.0}, self.exponent), (rest, self.exponent)])
            yield nests.product([(inner, self.exponent)])


SUM, LOGARITHM, RECIPROCAL = Transform(PLAIN), Transform(EXP), Transform(PLAIN, -1)
ROOTS = Transform(PLAIN, 0.5), Transform(PLAIN, -0.5)
SQUARES = Transform(PLAIN, 2), Transform(PLAIN, -2)
ANGLES = Transform(ASIN), Transform(ACOS)
BETWEEN = Transform(PLAIN, 8 / 3), Transform(PLAIN, -8 / 3)  # their exponent is fitted, and goes on from there

Outline = Callable[[LawContext], Iterator[Sum]]


def outlines(context: LawContext, parents: list[ScoredFit]) -> Iterator[Proposal]:
    """In each step that has no parent, propose the outlines of the next kind. The cheap kinds come first."""
    beam = context.beam
    if parents:
        return
    root = min(beam.hall_of_fame.fitted, key=lambda scored: scored.size)
    for outline in OUTLINES[beam.outlined - 1]:
        with contextlib.suppress(*UNWRITABLE):
            for top in outline(context):
                yield from context.propose(top, root)


def _power_laws(context: LawContext) -> Iterator[Sum]:
    """Fit a straight line in logarithms, with the logarithms of more and more listed factors beside the variables'."""
    logs, alphabet = context.library.logs, context.refiner.alphabet
    columns, linearized = logs.columns, LOGARITHM.linearize(logs.columns)
    assert linearized is not None
    target, weights = linearized[0], np.minimum(linearized[1], np.quantile(linearized[1], 0.9))
    letters = [atom for atom in alphabet.letters if atom.column == COMPOUND and columns.atom(atom).all()]
    values = np.log(np.abs(columns.stack(list(map(power, letters))))) * weights
    design, chosen = np.vstack([np.ones(len(target)), logs.values]) * weights, list[int]()
    for _ in range(LAW_SETTINGS.power_law_factors + 1):
        fitted = solve_scaled(design.T, target * weights, 1e-10)
        term = ONE
        for index, exponent in zip(chosen, fitted[1 + len(logs.atoms) :].tolist(), strict=True):
            halves = alphabet.letters[letters[index]].halves and columns.atom(letters[index]).min() > 0
            term = multiply(term, power(letters[index], round(2 * exponent) / 2 if halves else round(exponent)))
        if logs.atoms and (not term or alphabet.allows(term)):
            term = multiply(term, _signs_of(logs, columns.block.target * weights * np.sign(columns.term(term))))
            shifts = {term: fitted[1 : 1 + len(logs.atoms)] - logs.split(term)[0]}
            relaxation = Relaxation(logs, alphabet.notation, {term: 1.0}, shifts, frees_constant=True)
            yield from round_exponents(context, relaxation.descend(), any_exponent=not chosen)
        basis, residual = orthonormal(design), target * weights - fitted @ design
        spare = values - values @ basis @ basis.T
        gains = np.square(spare @ residual) / (np.square(spare).sum(axis=1) + 1e-12 * np.square(values).sum(axis=1))
        is_exact = residual @ residual < 1e-20 * (weights @ weights)
        if is_exact or not gains.max(initial=0) > (1 - EVIDENT) * (residual @ residual):
            return
        chosen.append(int(gains.argmax()))
        design = np.vstack([design, values[chosen[-1]]])


def _power_law_with_function(context: LawContext) -> Iterator[Sum]:
    """Scan for one function of a monomial, beside a power law whose exponents are all still open."""
    logs = context.library.logs
    if logs.atoms:
        term = _signs_of(logs, logs.columns.target)
        size = np.median(logs.columns.block.target / logs.columns.operand(term))
        yield from scan_for_functions(context, {term: float(size)}, multiplies=True, adds_waves=False)


def _signs_of(logs: Logs, target: Floats) -> Term:
    """Return the product of variables whose sign is most often the target's."""
    signed = list(itertools.compress(logs.atoms, logs.changes_sign))[:MOST_SIGNS]
    negative = np.array([logs.columns.atom(atom) < 0 for atom in signed], dtype=float).reshape(len(signed), len(target))
    subsets = np.array(list(itertools.product((0, 1), repeat=len(signed))))
    best = subsets[np.abs((1 - 2 * (subsets @ negative % 2)) @ np.sign(target)).argmax()]
    return tuple((atom, 1) for atom in itertools.compress(signed, best))


def _sums_of_monomials(transform: Transform, context: LawContext) -> Iterator[Sum]:
    """Find short sums of monomials for a transform. Beside the logarithm's stands a power law."""
    store, notation = context.library, context.problem.table.notation
    columns, linearized = store.logs.columns, transform.linearize(store.logs.columns)
    if linearized is None:
        return
    target, weights = linearized
    known = np.ones((1, len(target)))
    if transform == LOGARITHM:
        known = np.vstack([known, store.logs.values])
    rows = Block(columns.block.inputs, target, sigma=1 / weights)
    logs = Logs(DesignColumns(rows, replace(columns.scaling, noise=ERROR_BARS, typical_error=1.0)), store.logs.atoms)

    def relax(inner: Sum) -> Iterator[Sum]:
        if transform != LOGARITHM and len(logs.atoms) > 1 and len(inner) <= LAW_SETTINGS.relaxed_size:
            yield from round_exponents(context, Relaxation(logs, notation, inner).descend())

    most = LAW_SETTINGS.max_size if transform == SUM else LAW_SETTINGS.outlined_terms
    least = math.inf
    for monomials in (store.plain_monomials, store.monomials)[: len(store.variables)]:
        before = math.inf
        for inner, loss in monomials.find_sums(target, weights, known, most, relax):
            is_knee = loss < before / 4 or (transform == SUM and len(inner) <= LAW_SETTINGS.short_size + 1)
            if is_knee and (monomials is store.plain_monomials or loss < least):
                for top in _with_constant_or_not(transform, inner, columns, weights, loss):
                    if transform == LOGARITHM and logs.atoms:
                        yield from _times_power_law(context, top, target, weights)
                    else:
                        yield top
            before = loss
        least = before
        if least < 1e-20 * np.square(target * weights).sum():
            return


def _with_constant_or_not(
    transform: Transform, inner: Sum, columns: DesignColumns, weights: Floats, loss: float
) -> Iterator[Sum]:
    """Spell a sum out, without its constant if that explains next to nothing."""
    terms = [term for term in inner if term]
    design = columns.stack(terms) * weights
    spare = weights - solve_scaled(design.T, weights, 1e-12) @ design
    total = sum(value * columns.operand(term) for term, value in inner.items()) * weights
    bar = loss * LAW_SETTINGS.significant_rows / len(weights) + 1e-20 * np.square(total).sum()
    if transform != LOGARITHM and inner[ONE] ** 2 * (spare @ spare) < bar:
        inner = {term: inner[term] for term in terms}
    with contextlib.suppress(*UNWRITABLE):
        yield from map(nests.normalize, transform.spell(inner))


def _times_power_law(context: LawContext, top: Sum, target: Floats, weights: Floats) -> Iterator[Sum]:
    """Yield an exponential times the powers of the variables that it lacks."""
    logs, (term,) = context.library.logs, top
    design = np.vstack([np.ones(len(target)), logs.values]) * weights
    rest = np.nan_to_num(target - np.log(logs.columns.operand(term)), posinf=0, neginf=0)
    exponents = solve_scaled(design.T, rest * weights, 1e-10)[1:]
    signs = _signs_of(logs, logs.columns.block.target)
    term, shifts = multiply(term, signs), exponents - logs.split(signs)[0]
    relaxation = Relaxation(logs, context.problem.table.notation, {term: 1.0}, {term: shifts})
    yield from round_exponents(context, relaxation.descend(holds_operands=True), any_exponent=True)


def _ratios(context: LawContext) -> Iterator[Sum]:
    """Yield ratios of two polynomials of ever higher degree, where that fits far better."""
    columns, variables = context.library.logs.columns, context.library.variables
    target, weights = columns.block.target, columns.whiten(np.ones(columns.samples))
    target, terms, least = target / np.abs(target).max(), [ONE], math.inf
    for degree in range(1, LAW_SETTINGS.ratio_degree + 1):
        products = itertools.combinations_with_replacement(variables, degree)
        terms += [term_of(dict(Counter(atoms))) for atoms in products]
        if not 1 < len(terms) <= min(LAW_SETTINGS.ratio_monomials, columns.samples / 6):
            return
        *sides, loss = fit_ratio(columns.stack(terms), target, weights, LAW_SETTINGS.significant_rows / columns.samples)
        above, below = (
            {t: v / columns.scaling.scale(t) for t, v in zip(terms, side, strict=True) if v} for side in sides
        )
        if loss < least / 4 and len(below) > 1:
            least = loss
            with contextlib.suppress(*UNWRITABLE):
                factors = []
                for inner, exponent in ((above, 1), (below, -1)):
                    shared = simplify.common_factor(inner)
                    rest = {multiply(term, shared, -1): float(value) for term, value in inner.items()}
                    factors += [({shared: 1.0}, exponent), (rest, exponent)]
                yield nests.product(factors)


def _pairs_of_functions(transform: Transform, context: LawContext) -> Iterator[Sum]:
    """Try every two of the cheapest functions on the grids for a transform, and also beside the logarithms."""
    store, alphabet = context.library, context.refiner.alphabet
    linearized = transform.linearize(store.columns)
    if linearized is None or len(store.variables) > LAW_SETTINGS.few_variables:
        return
    target, weights = linearized
    sizes = store.columns.block.target * np.sign(np.sum(store.columns.block.target**3))
    if transform != SUM:
        if np.square(sizes[sizes <= 0]).sum() > 0.01 * (sizes @ sizes):  # it changes sign by more than noise
            return
        weights = weights * (sizes > 0)
    logs = [power(compound(LOG, power(atom))) for atom in store.variables]
    bases = [(ONE,), (ONE, *filter(alphabet.allows, logs))] if transform in (SUM, LOGARITHM) else [(ONE,)]
    for base in dict.fromkeys(bases):
        for inner in _with_best_pairs(store.cheap(), store.columns, base, [], target, weights):
            with contextlib.suppress(*UNWRITABLE):
                yield nests.normalize(list(transform.spell(inner))[-1])


def _parts_in_one_variable(context: LawContext) -> Iterator[Sum]:
    """Make the best's terms in one variable anew, as a parabola and two functions. Its other terms stay.

    In a sum of several mechanisms, those in the same variable are the hardest to tell apart.
    """
    store, best = context.library, context.beam.best.fit
    columns, top = store.columns, context.sum_of(best)
    if len(store.variables) > LAW_SETTINGS.few_variables:
        return
    weights = columns.whiten(np.ones(columns.samples))
    shares = {term: np.std(value * columns.operand(term) * weights) for term, value in top.items()}
    for atom in store.variables:
        own = [term for term in top if columns_in([term]) == [atom.column]]
        if len(own) + len(fitted_atoms(own)) < LAW_SETTINGS.short_size:
            continue
        kept = [term for term in top if term and term not in own and shares[term] > FAINT * max(shares.values())]
        rest = Equation(best.equation.notation, tuple(kept), (1.0,) * len(kept), None)
        slopes = Linearization(columns, rest).jacobian()[len(kept) :]
        for degree in (1, 2):
            base = (ONE, *kept, *(power(atom, exponent) for exponent in range(1, degree + 1)))
            for inner in _with_best_pairs(store.cheap(atom), columns, base, slopes, columns.block.target, weights):
                with contextlib.suppress(*UNWRITABLE):
                    yield nests.normalize(inner)


def _with_best_pairs(
    stock: CandidateMatrix,
    columns: DesignColumns,
    base: tuple[Term, ...],
    free: Iterable[Floats],
    target: Floats,
    weights: Floats,
) -> Iterator[Sum]:
    """Yield the sums of some terms and one or two factors more, of which none as cheap fits nearly as well.

    Any multiple of the columns that are ``free`` is allowed for.
    """
    known, wanted = np.array([*map(columns.operand, base), *free]) * weights, target * weights
    if not (stock.shelves and np.isfinite(known).all() and np.isfinite(wanted).all()):
        return
    basis = orthonormal(known)
    pairs = best_pairs(basis, wanted - wanted @ basis @ basis.T, stock.values * weights, stock.starts)
    costs, least = np.append(stock.costs + 1, 0)[pairs.grids].sum(axis=1), math.inf
    for cost in np.unique(costs).tolist():
        index = int(np.where(costs == cost, pairs.misfits, np.inf).argmin())
        if pairs.misfits[index] < least / 2:
            least = pairs.misfits[index]
            chosen = [(grid, row) for grid, row in zip(pairs.grids[index], pairs.rows[index], strict=True) if grid >= 0]
            with contextlib.suppress(*UNWRITABLE):
                sums = (stock.shelves[grid].spelt(row - stock.starts[grid]) for grid, row in chosen)
                terms = [*base, *(nests.as_term(inner)[0] for inner in sums)]
                design = np.nan_to_num(np.array([columns.operand(term) for term in terms]) * weights)
                yield dict(zip(terms, solve_scaled(design.T, wanted, 1e-10).tolist(), strict=True))


def _each(outline: Callable[[Transform, LawContext], Iterator[Sum]], *transforms: Transform) -> list[Outline]:
    return [functools.partial(outline, transform) for transform in transforms]


OUTLINES: list[list[Outline]] = [
    [_power_laws],
    [_power_law_with_function, *_each(_sums_of_monomials, SUM, RECIPROCAL)],
    _each(_sums_of_monomials, LOGARITHM, *ROOTS),
    [_ratios, *_each(_sums_of_monomials, *SQUARES, *ANGLES)],
    _each(_pairs_of_functions, SUM, LOGARITHM),
    _each(_pairs_of_functions, RECIPROCAL, *ROOTS, *BETWEEN),
    [_parts_in_one_variable],
    [_parts_in_one_variable],
]
