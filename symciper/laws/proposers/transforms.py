"""Transform fits: whole equations, proposed from a linear fit to a transformed target.

The screen changes one part of a parent at a time, and so misses parts that pay only together. Under the right transform
such parts add up. For example, y = 1/sqrt(a² + b²) is hard to reach by single moves, but 1/y² is a sum of two
monomials. The transform only proposes: each result is written as a nested sum, and is fitted to the target itself.

A `Sum` maps terms to coefficients, and its constant has the empty term `ONE`. A proposal drops a law's outermost
coefficients, so the target may be rescaled freely. An array of several columns holds them one under another.
`library.columns` and `library.logs.columns` both read the first rows of the sample, and differ in how many.

`ROUNDS`, at the end of this module, lists what is tried in which order.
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

from symciper.algebra import nested_sums
from symciper.algebra.equation import Equation
from symciper.algebra.nested_sums import Sum
from symciper.algebra.shapes.fixed import LOG
from symciper.algebra.shapes.sums import ACOS, ASIN, EXP, PLAIN, Outer
from symciper.algebra.terms import (
    COMPOUND,
    ONE,
    Term,
    build_term,
    compound,
    list_columns,
    list_fitted_atoms,
    multiply,
    power,
)
from symciper.arrays import Floats
from symciper.data.block import Block
from symciper.fitting.columns import DesignColumns
from symciper.fitting.least_squares import solve_scaled
from symciper.fitting.linearization import Linearization
from symciper.fitting.screen import compute_orthonormal_basis
from symciper.laws import simplify
from symciper.laws.context import UNWRITABLE, LawContext
from symciper.laws.grids import write_fitted_power
from symciper.laws.library import CandidateMatrix
from symciper.laws.pairs import NO_PARTNER, find_best_pairs
from symciper.laws.proposers.exponents import list_roundings
from symciper.laws.proposers.scales import scan_for_functions
from symciper.laws.rational import fit_ratio
from symciper.laws.relaxation import LogVariables, Relaxation
from symciper.laws.settings import LAW_SETTINGS
from symciper.noise.normal import ERROR_BARS
from symciper.search.beams import Proposal
from symciper.search.hall_of_fame import ScoredFit

ROUND_OFF = 1e-20  # A loss below this share of a sum of squares counts as 0.


class Transform(NamedTuple):
    """The hypothesis that the target is ``outer(sum) ** exponent``, for some sum of terms."""

    outer: Outer
    exponent: float = 1

    def transform_target(self, columns: DesignColumns) -> tuple[Floats, Floats] | None:
        """Return what the sum would be on each row, and the rows' weights, or None if the target cannot be so.

        The weights include the slope of the target by the sum. To the first order, the weighted residuals of the sum
        are then those of the target.
        """
        target = columns.block.target
        weights = columns.whiten(np.ones(columns.sample_count))
        if self == SUM:
            return target, weights
        if self.outer in (ASIN, ACOS):
            return self._transform_angle(target, weights)

        target = target / np.abs(target).max()
        if self.outer is EXP:
            transformed = np.log(np.abs(target))
            slopes = np.abs(target)
        else:
            transformed = 1 / target if self.exponent == -1 else np.abs(target) ** (1 / self.exponent)
            # At a target of 0, a positive power has an infinite or zero slope. So its slope is taken a little way off.
            near_zero = LAW_SETTINGS.near_zero_share * np.median(np.abs(target) * weights) / weights
            sizes = np.abs(target) if self.exponent < 0 else np.hypot(target, near_zero)
            slopes = sizes ** (1 - 1 / self.exponent)
        usable = np.isfinite(transformed) & np.isfinite(slopes)
        weights = weights * slopes
        return np.where(usable, transformed, 0), np.where(usable, weights / weights[usable].max(), 0)

    def write_laws(self, inner: Sum) -> Iterator[Sum]:
        """Yield the law for the target, given the sum. A power comes first with its terms' common factor in front."""
        if self.outer is EXP:  # the constant becomes the law's coefficient, which is fitted anyway
            yield nested_sums.apply_outer(EXP, inner | {ONE: 0.0})
        elif self.outer is not PLAIN:
            yield nested_sums.apply_outer(self.outer, inner)
        elif self.exponent == 1:
            yield inner
        elif not _is_multiple_of_half(self.exponent):
            yield write_fitted_power(inner, self.exponent)
        else:
            shared = simplify.find_common_factor(inner)
            if shared and all(_is_multiple_of_half(exponent * self.exponent) for _, exponent in shared):
                rest = {multiply(term, shared, -1): value for term, value in inner.items()}
                yield nested_sums.multiply_sums([({shared: 1.0}, self.exponent), (rest, self.exponent)])
            yield nested_sums.multiply_sums([(inner, self.exponent)])

    def _transform_angle(self, target: Floats, weights: Floats) -> tuple[Floats, Floats] | None:
        """Return the sine or the cosine of a target that lies in the range of the inverse, and the weights."""
        # The offset moves the range to (0, π). Some rows may stray outside it, as noise can carry them there.
        offset = math.pi / 2 if self.outer is ASIN else 0
        low, high = np.quantile(target, [0.05, 0.95]) + offset
        if not (0 < low < high - LAW_SETTINGS.min_angle_span and high < math.pi):
            return None
        transformed = np.sin(target) if self.outer is ASIN else np.cos(target)
        # The slope of the inverse is 1/sqrt(1 - u²), which is kept finite at u = ±1.
        return transformed, weights / np.sqrt(1 - transformed**2 + LAW_SETTINGS.near_zero_share**2)


# Each is named for what the target is of the sum.
SUM = Transform(PLAIN)
EXPONENTIAL = Transform(EXP)
RECIPROCAL = Transform(PLAIN, -1)
SQUARE_ROOTS = (Transform(PLAIN, 0.5), Transform(PLAIN, -0.5))
SQUARES = (Transform(PLAIN, 2), Transform(PLAIN, -2))
ANGLES = (Transform(ASIN), Transform(ACOS))
# An exponent that is no multiple of 1/2 is written as a parameter, so these are only the start of a fit.
FITTED_POWERS = (Transform(PLAIN, 8 / 3), Transform(PLAIN, -8 / 3))

Method = Callable[[LawContext], Iterator[Sum]]


def propose_transform_fits(context: LawContext, parents: list[ScoredFit]) -> Iterator[Proposal]:
    """In each step that has no parent, propose the transform fits of the next round."""
    if parents:
        return
    beam = context.beam
    # A proposal needs a parent in the lattice, so the fit with the fewest terms stands in.
    root = min(beam.hall_of_fame.fitted, key=lambda scored: scored.size)
    for method in ROUNDS[beam.transform_rounds - 1]:  # the beam has counted this round already
        with contextlib.suppress(*UNWRITABLE):
            for law in method(context):
                yield from context.propose(law, root)


def _is_multiple_of_half(exponent: float) -> bool:
    return 2 * exponent % 1 == 0


# Power laws


def _fit_power_laws(context: LawContext) -> Iterator[Sum]:
    """Regress log|y| on the logarithms of the variables, and add those of listed factors by forward selection.

    The listed factors are the alphabet's compound letters, such as ``sin(x)``. Each pass proposes the power law with
    the factors chosen so far, and then chooses one more.
    """
    logs = context.library.logs
    columns = logs.columns
    alphabet = context.refiner.alphabet
    transformed = EXPONENTIAL.transform_target(columns)
    assert transformed is not None
    target, weights = transformed
    # The weights grow with |y|. They are capped, so that the few largest rows do not decide the exponents.
    weights = np.minimum(weights, np.quantile(weights, LAW_SETTINGS.power_law_weight_quantile))
    letters = [atom for atom in alphabet.letters if atom.column == COMPOUND and columns.evaluate_atom(atom).all()]
    letter_logs = np.log(np.abs(columns.stack([power(atom) for atom in letters]))) * weights
    design = np.vstack([np.ones(len(target)), logs.values]) * weights
    first_letter = len(design)
    chosen: list[int] = []

    for _ in range(LAW_SETTINGS.power_law_factors + 1):
        solution = solve_scaled(design.T, target * weights, 1e-10)
        term = ONE
        for index, exponent in zip(chosen, solution[first_letter:].tolist(), strict=True):
            letter = letters[index]
            allows_halves = alphabet.letters[letter].halves and columns.evaluate_atom(letter).min() > 0
            term = multiply(term, power(letter, round(2 * exponent) / 2 if allows_halves else round(exponent)))
        if logs.atoms and (not term or alphabet.allows(term)):
            term = multiply(
                term, _find_sign_factor(logs, columns.block.target * weights * np.sign(columns.evaluate_term(term)))
            )
            present_exponents, _ = logs.split_term(term)
            # The relaxation refits the variables' exponents on the target itself, starting from the regression's. A
            # shift is the part of an exponent that the term lacks. `frees_constant` lets the term have exponents even
            # if it is `ONE`, and adds no intercept.
            shifts = {term: solution[1:first_letter] - present_exponents}
            relaxation = Relaxation(logs, alphabet.notation, {term: 1.0}, shifts, frees_constant=True)
            yield from list_roundings(context, relaxation.fit(), any_exponent=not chosen)

        residual = target * weights - solution @ design
        loss = residual @ residual
        gains = _compute_gains(compute_orthonormal_basis(design), residual, letter_logs)
        is_exact = loss < ROUND_OFF * (weights @ weights)
        if is_exact or not gains.max(initial=0) > (1 - LAW_SETTINGS.power_law_loss_share) * loss:
            return
        chosen.append(int(gains.argmax()))
        design = np.vstack([design, letter_logs[chosen[-1]]])


def _compute_gains(basis: Floats, residual: Floats, candidates: Floats) -> Floats:
    """Return the fall in the loss from each candidate, beside an orthonormal basis."""
    projected = candidates - candidates @ basis @ basis.T
    squares = np.square(projected).sum(axis=1) + 1e-12 * np.square(candidates).sum(axis=1)
    return np.asarray(np.square(projected @ residual) / squares)


def _fit_power_law_with_function(context: LawContext) -> Iterator[Sum]:
    """Scan for one function of a monomial, beside a power law whose exponents are all still open."""
    logs = context.library.logs
    if logs.atoms:
        term = _find_sign_factor(logs, logs.columns.target)  # the whitened target
        coefficient = np.median(logs.columns.block.target / logs.columns.evaluate_operand(term))
        yield from scan_for_functions(context, {term: float(coefficient)}, multiplies=True, adds_waves=False)


def _find_sign_factor(logs: LogVariables, target: Floats) -> Term:
    """Return the product of variables whose sign agrees best with the target's, or with its opposite."""
    signed = list(itertools.compress(logs.atoms, logs.changes_sign))[: LAW_SETTINGS.max_signed_variables]
    is_negative = np.array([logs.columns.evaluate_atom(atom) < 0 for atom in signed], dtype=float)
    subsets = np.array(list(itertools.product((0, 1), repeat=len(signed))))
    negative_factors = subsets @ is_negative.reshape(len(signed), len(target))
    product_signs = 1 - 2 * (negative_factors % 2)
    best_subset = subsets[np.abs(product_signs @ np.sign(target)).argmax()]
    return tuple((atom, 1) for atom in itertools.compress(signed, best_subset))


# Sums of monomials


def _fit_sums_of_monomials(transform: Transform, context: LawContext) -> Iterator[Sum]:
    """Find short sums of monomials for a transformed target. An exponential of one is multiplied by a power law."""
    library = context.library
    columns = library.logs.columns
    transformed = transform.transform_target(columns)
    if transformed is None:
        return
    target, weights = transformed
    known = np.ones((1, len(target)))  # the columns that are in every regression
    if transform == EXPONENTIAL:
        known = np.vstack([known, library.logs.values])

    # Exponents are relaxed on a table that has the transformed target, with the weights as its error bars.
    block = Block(columns.block.inputs, target, sigma=1 / weights)
    scaling = replace(columns.scaling, noise=ERROR_BARS, typical_error=1.0)
    logs = LogVariables(DesignColumns(block, scaling), library.logs.atoms)

    def relax(inner: Sum) -> Iterator[Sum]:
        """Offer the stepwise search the same sum with its exponents fitted and rounded."""
        if transform != EXPONENTIAL and len(logs.atoms) > 1 and len(inner) <= LAW_SETTINGS.relaxed_size:
            yield from list_roundings(context, Relaxation(logs, context.problem.table.notation, inner).fit())

    # Stepwise regressions: first on products of the columns alone, and then on those of all letters.
    searches = []
    if library.variables:
        searches.append(library.plain_monomials)
    if len(library.variables) > 1:
        searches.append(library.monomials)
    max_terms = LAW_SETTINGS.max_size if transform == SUM else LAW_SETTINGS.max_inner_terms
    earlier_search_loss = math.inf
    for search in searches:
        previous_loss = math.inf
        for inner, loss in search.find_sums(target, weights, known, max_terms, relax):
            is_knee = loss < previous_loss / LAW_SETTINGS.knee_ratio
            is_short = transform == SUM and len(inner) <= LAW_SETTINGS.short_size + 1  # 1 for the constant
            if (is_knee or is_short) and loss < earlier_search_loss:
                for law in _write_laws(transform, inner, columns, weights, loss):
                    if transform == EXPONENTIAL and logs.atoms:
                        yield from _multiply_by_power_law(context, law, target, weights)
                    else:
                        yield law
            previous_loss = loss
        earlier_search_loss = previous_loss
        if earlier_search_loss < ROUND_OFF * np.square(target * weights).sum():
            return


def _write_laws(
    transform: Transform, inner: Sum, columns: DesignColumns, weights: Floats, loss: float
) -> Iterator[Sum]:
    """Yield the laws for a fitted sum, without the sum's constant if that is not significant."""
    terms = [term for term in inner if term]
    design = columns.stack(terms) * weights
    # Dropping the constant c raises the loss by c² times the squared norm of what the terms leave of its column.
    projected_constant = weights - solve_scaled(design.T, weights, 1e-12) @ design
    predicted = sum(value * columns.evaluate_operand(term) for term, value in inner.items()) * weights
    # A gain is significant if it is as large as the loss of `significant_rows` average rows.
    min_gain = loss * LAW_SETTINGS.significant_rows / len(weights) + ROUND_OFF * np.square(predicted).sum()
    if transform != EXPONENTIAL and inner[ONE] ** 2 * (projected_constant @ projected_constant) < min_gain:
        inner = {term: inner[term] for term in terms}
    with contextlib.suppress(*UNWRITABLE):
        yield from map(nested_sums.normalize, transform.write_laws(inner))


def _multiply_by_power_law(context: LawContext, law: Sum, log_target: Floats, weights: Floats) -> Iterator[Sum]:
    """Yield a law that is one exponential, times the powers of the variables that it lacks."""
    logs = context.library.logs
    (exponential,) = law
    design = np.vstack([np.ones(len(log_target)), logs.values]) * weights
    rest = np.nan_to_num(log_target - np.log(logs.columns.evaluate_operand(exponential)), posinf=0, neginf=0)
    exponents = solve_scaled(design.T, rest * weights, 1e-10)[1:]
    sign_factor = _find_sign_factor(logs, logs.columns.block.target)
    present_exponents, _ = logs.split_term(sign_factor)
    term = multiply(exponential, sign_factor)
    relaxation = Relaxation(logs, context.problem.table.notation, {term: 1.0}, {term: exponents - present_exponents})
    yield from list_roundings(context, relaxation.fit(fixes_operands=True), any_exponent=True)


# Ratios of polynomials


def _fit_ratios(context: LawContext) -> Iterator[Sum]:
    """Yield ratios of two polynomials of ever higher degree, wherever a degree fits far better than the lower ones."""
    columns = context.library.logs.columns
    target = columns.block.target / np.abs(columns.block.target).max()
    weights = columns.whiten(np.ones(columns.sample_count))
    max_terms = min(LAW_SETTINGS.ratio_monomials, columns.sample_count / LAW_SETTINGS.rows_per_ratio_monomial)
    # A monomial is dropped if that adds less than this share to the loss.
    insignificant_share = LAW_SETTINGS.significant_rows / columns.sample_count
    terms = [ONE]
    best_loss = math.inf

    def write_polynomial(coefficients: Floats) -> Sum:
        """Return the sum in the user's units, from coefficients of the scaled columns that `stack` gives."""
        nonzero = [(term, value) for term, value in zip(terms, coefficients, strict=True) if value]
        return {term: value / columns.scaling.compute_scale(term) for term, value in nonzero}

    for degree in range(1, LAW_SETTINGS.ratio_degree + 1):
        for atoms in itertools.combinations_with_replacement(context.library.variables, degree):
            terms.append(build_term(dict(Counter(atoms))))
        if not 1 < len(terms) <= max_terms:
            return
        above, below, loss = fit_ratio(columns.stack(terms), target, weights, insignificant_share)
        numerator = write_polynomial(above)
        denominator = write_polynomial(below)
        if loss < best_loss / LAW_SETTINGS.knee_ratio and len(denominator) > 1:
            best_loss = loss
            with contextlib.suppress(*UNWRITABLE):
                yield _write_ratio(numerator, denominator)


def _write_ratio(numerator: Sum, denominator: Sum) -> Sum:
    """Return the ratio of two sums, each with its common factor taken out."""
    factors = []
    for polynomial, exponent in ((numerator, 1), (denominator, -1)):
        shared = simplify.find_common_factor(polynomial)
        rest = {multiply(term, shared, -1): float(value) for term, value in polynomial.items()}
        factors += [({shared: 1.0}, exponent), (rest, exponent)]
    return nested_sums.multiply_sums(factors)


# Pairs of functions


def _fit_pairs_of_functions(transform: Transform, context: LawContext) -> Iterator[Sum]:
    """Try every two of the cheapest functions on the grids for a transformed target, also beside the logarithms."""
    library = context.library
    columns = library.columns
    transformed = transform.transform_target(columns)
    if transformed is None or not library.has_few_variables:
        return
    target, weights = transformed
    if transform != SUM:  # the other transforms need a target of one sign, so rows of the rarer sign are left out
        main_sign = np.sign(np.sum(columns.block.target**3))  # cubes let the large values outvote noise around 0
        oriented = columns.block.target * main_sign
        if np.square(oriented[oriented <= 0]).sum() > LAW_SETTINGS.max_wrong_sign_share * (oriented @ oriented):
            return
        weights = weights * (oriented > 0)

    bases: list[tuple[Term, ...]] = [(ONE,)]
    if transform in (SUM, EXPONENTIAL):
        logarithms = [power(compound(LOG, power(atom))) for atom in library.variables]
        bases.append((ONE, *filter(context.refiner.alphabet.allows, logarithms)))
    for base in dict.fromkeys(bases):
        for inner in _add_best_pairs(library.select_cheapest(), columns, base, target, weights):
            with contextlib.suppress(*UNWRITABLE):
                laws = list(transform.write_laws(inner))
                yield nested_sums.normalize(laws[-1])  # the form with no common factor in front


def _refit_parts_in_one_variable(context: LawContext) -> Iterator[Sum]:
    """Replace the best equation's terms in one variable by a line or a parabola and two functions. The others stay.

    In a sum of several mechanisms, those in the same variable are the hardest to tell apart.
    """
    library = context.library
    columns = library.columns
    best = context.beam.best.fit
    law = context.convert_to_sum(best)
    if not library.has_few_variables:
        return
    weights = columns.whiten(np.ones(columns.sample_count))
    strengths = {term: np.std(value * columns.evaluate_operand(term) * weights) for term, value in law.items()}
    for atom in library.variables:
        replaced = [term for term in law if list_columns([term]) == [atom.column]]
        if len(replaced) + len(list_fitted_atoms(replaced)) < LAW_SETTINGS.short_size:
            continue  # this variable's part is simple already
        min_strength = LAW_SETTINGS.faint_term_share * max(strengths.values())
        kept = [term for term in law if term and term not in replaced and strengths[term] > min_strength]
        kept_equation = Equation(best.equation.notation, tuple(kept), (1.0,) * len(kept), None)
        # The Jacobian begins with the coefficients. Its other rows let the kept functions adjust, to the first order.
        by_inner_parameters = Linearization(columns, kept_equation).compute_jacobian()[len(kept) :]
        line = (ONE, *kept, power(atom))
        parabola = (*line, power(atom, 2))
        for base in (line, parabola):
            candidates = library.select_cheapest(atom)
            for inner in _add_best_pairs(candidates, columns, base, columns.block.target, weights, by_inner_parameters):
                with contextlib.suppress(*UNWRITABLE):
                    yield nested_sums.normalize(inner)


def _add_best_pairs(
    candidates: CandidateMatrix,
    columns: DesignColumns,
    base: tuple[Term, ...],
    target: Floats,
    weights: Floats,
    free_columns: Iterable[Floats] = (),
) -> Iterator[Sum]:
    """Yield the ``base`` terms plus the best one or two candidates of each cost, if no cheaper ones fit nearly as well.

    While the candidates are chosen, any multiple of the ``free_columns`` is fitted too.

    A *grid* is one function at many values of its parameters, and a candidate is one of its rows. ``pairs.rows``
    counts through all grids, so the grid's start is subtracted to get the row within it.
    """
    known = np.array([*map(columns.evaluate_operand, base), *free_columns]) * weights
    weighted_target = target * weights
    if not (candidates.grids and np.isfinite(known).all() and np.isfinite(weighted_target).all()):
        return
    basis = compute_orthonormal_basis(known)
    residual = weighted_target - weighted_target @ basis @ basis.T
    pairs = find_best_pairs(basis, residual, candidates.values * weights, candidates.starts)
    # A candidate costs 1 more for its coefficient. The index `NO_PARTNER` selects the 0 at the end.
    costs = np.append(candidates.costs + 1, 0)[pairs.grids].sum(axis=1)
    best_loss = math.inf
    for cost in np.unique(costs).tolist():
        index = int(np.where(costs == cost, pairs.losses, np.inf).argmin())
        if not pairs.losses[index] < best_loss / LAW_SETTINGS.pair_knee_ratio:
            continue
        best_loss = pairs.losses[index]
        with contextlib.suppress(*UNWRITABLE):
            terms = list(base)
            for grid, row in zip(pairs.grids[index], pairs.rows[index], strict=True):
                if grid != NO_PARTNER:
                    term, _ = nested_sums.wrap_as_term(candidates.grids[grid].to_sum(row - candidates.starts[grid]))
                    terms.append(term)
            design = np.nan_to_num(np.array([columns.evaluate_operand(term) for term in terms]) * weights)
            yield dict(zip(terms, solve_scaled(design.T, weighted_target, 1e-10).tolist(), strict=True))


def _bind_each(method: Callable[[Transform, LawContext], Iterator[Sum]], *transforms: Transform) -> list[Method]:
    return [functools.partial(method, transform) for transform in transforms]


# The methods of each round, the cheap ones first. `LawSettings.parents_before_round` has an entry for each round.
# The last method starts from the best equation so far, so it runs again after more parents have been explored.
ROUNDS: list[list[Method]] = [
    [_fit_power_laws],
    [_fit_power_law_with_function, *_bind_each(_fit_sums_of_monomials, SUM, RECIPROCAL)],
    _bind_each(_fit_sums_of_monomials, EXPONENTIAL, *SQUARE_ROOTS),
    [_fit_ratios, *_bind_each(_fit_sums_of_monomials, *SQUARES, *ANGLES)],
    _bind_each(_fit_pairs_of_functions, SUM, EXPONENTIAL),
    _bind_each(_fit_pairs_of_functions, RECIPROCAL, *SQUARE_ROOTS, *FITTED_POWERS),
    [_refit_parts_in_one_variable],
    [_refit_parts_in_one_variable],
]
