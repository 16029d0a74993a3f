"""The proposer that moves all of a law's exponents at once, by continuous relaxation and rounding."""

import contextlib
import functools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from symciper.algebra import nested_sums
from symciper.algebra.alphabet import Alphabet
from symciper.algebra.nested_sums import Sum
from symciper.algebra.shapes.roots import FITTED_POWER, ROOTS
from symciper.algebra.terms import ONE, Atom, Term, compound, is_fitted, list_fitted_atoms, power
from symciper.arrays import Floats
from symciper.fitting.screen import compute_orthonormal_basis
from symciper.laws.context import UNWRITABLE, LawContext
from symciper.laws.relaxation import Relaxation
from symciper.laws.settings import LAW_SETTINGS
from symciper.laws.sites import find_sites
from symciper.search.beams import Proposal
from symciper.search.hall_of_fame import ScoredFit

ROUND_OFF_VARIANCE = 1e-12  # of a fitted exponent: the relaxation's own round-off


class _Choice(NamedTuple):
    """A value for an exponent, the variable to that power, and the code length in nats by which choices sort."""

    nats: float
    exponent: float
    factor: Term


def propose_exponents(context: LawContext, parents: list[ScoredFit]) -> Iterator[Proposal]:
    """Fit the exponents of a parent and round them again. A parent that is explored also gets one more monomial."""
    for parent in parents:
        if not 0 < parent.size <= LAW_SETTINGS.relaxed_size:
            continue
        if not context.library.logs.atoms or context.scorer.is_exact(parent.fit):
            continue
        with contextlib.suppress(*UNWRITABLE):
            for law in _relax_parent(context, parent):
                yield from context.propose(law, parent)


def list_roundings(context: LawContext, relaxation: Relaxation, any_exponent: bool = False) -> Iterator[Sum]:
    """Yield a relaxed equation with whole exponents, with halves and, if asked, with roots and fitted powers."""
    max_denominators = (1, 2, math.inf) if any_exponent else (1, 2)
    seen: list[Sum] = []
    for max_denominator in max_denominators:
        rounding = functools.partial(_round_exponent, context.refiner.alphabet, max_denominator)
        with contextlib.suppress(*UNWRITABLE):
            law = relaxation.round_exponents(rounding)
            if law and law not in seen:
                seen.append(law)
                yield law


def _relax_parent(context: LawContext, parent: ScoredFit) -> Iterator[Sum]:
    """Yield the roundings of a parent as it is, with its intercept as a monomial, and with one more monomial."""
    has_several_variables = len(context.library.variables) >= 2
    if not has_several_variables and parent.fit.equation.fitted_atoms:  # the grids have every power of one variable
        return
    logs = context.library.logs
    notation = context.problem.table.notation
    law = context.convert_to_sum(parent.fit)
    relaxation = Relaxation(logs, notation, law)
    linearization = relaxation.linearize()  # at the parent, before the exponents move
    is_short = parent.size < LAW_SETTINGS.short_size
    is_simple = is_short and len(list_fitted_atoms(law)) <= parent.size
    yield from list_roundings(context, relaxation.fit(), any_exponent=is_simple)
    if context.beam.is_simplifying or not has_several_variables:
        return
    if ONE in law and is_short:
        yield from list_roundings(context, Relaxation(logs, notation, law, frees_constant=True).fit())
    if np.isfinite(linearization).all():
        for longer in _add_monomials(context, law, jacobian=linearization[:-1], residual=linearization[-1]):
            yield longer
            yield from list_roundings(context, Relaxation(logs, notation, longer).fit())


def _add_monomials(context: LawContext, law: Sum, jacobian: Floats, residual: Floats) -> Iterator[Sum]:
    """Yield a law with one more term at each of its first sites: the best term, given that all exponents may adjust."""
    monomials = context.library.monomials
    columns = context.library.logs.columns
    basis = compute_orthonormal_basis(jacobian)
    residual = residual - basis @ (residual @ basis)
    sites = find_sites(columns, law, columns.whiten(np.ones(columns.sample_count)))
    for site in sites[: LAW_SETTINGS.extended_sites]:
        starts = [*site.terms, *map(_keep_fitted_factors, site.terms)]
        weights = site.derivative / (np.abs(site.derivative).max() or 1)
        candidates = monomials.find_best(weights, residual, basis, starts)
        new_term = next((term for term in candidates if term not in site.terms), None)
        if new_term is None:
            continue
        column = site.derivative * columns.evaluate_operand(new_term)
        terms = site.terms | {new_term: float(column @ residual / (column @ column))}
        with contextlib.suppress(*UNWRITABLE):
            if site.atom is None or site.outer is None:
                yield nested_sums.normalize(terms)
            else:
                replacements = {site.atom: nested_sums.apply_outer(site.outer, terms)}
                yield nested_sums.normalize(law, replacements.get)


def _keep_fitted_factors(term: Term) -> Term:
    return tuple((atom, exponent) for atom, exponent in term if is_fitted(atom))


def _round_exponent(
    alphabet: Alphabet, max_denominator: float, atom: Atom, exponent: float, variance: float, parity: int | None
) -> tuple[float, Term]:
    """Choose the value of a fitted exponent by minimum description length, and return it with the variable's power.

    A value costs its own code, and (exponent - value)² / (2·variance) for the loss that it adds. If the denominator
    has no limit, the exponent may also stay a parameter.
    """
    variance = max(variance, ROUND_OFF_VARIANCE)
    powers = alphabet.letters[atom]
    integers = {0, 1, *range(math.floor(exponent) - 1, math.ceil(exponent) + 2)}
    fractions = [(integer, 1) for integer in integers if parity is None or integer % 2 == parity]
    if parity is None and powers.halves:
        fractions += [(round(exponent * order), order) for order in (2, *ROOTS) if order <= max_denominator]

    choices = []
    for numerator, denominator in fractions:
        value = numerator / denominator if denominator > 1 else numerator
        if denominator <= 2:
            factor = power(atom, value)
            is_allowed = value == 0 or powers.allows(value)
        else:
            factor = power(compound(ROOTS[denominator], power(atom)), numerator)
            is_allowed = alphabet.allows(factor)
        if is_allowed and math.gcd(numerator, denominator) == 1:
            nats = (exponent - value) ** 2 / variance / 2
            if value != 0:
                nats += LAW_SETTINGS.exponent_nats + abs(value) + LAW_SETTINGS.denominator_nats * math.log(denominator)
            choices.append(_Choice(nats, value, factor))
    if max_denominator == math.inf and powers.halves and FITTED_POWER in alphabet.families:
        fitted_power = power(compound(FITTED_POWER, power(atom), parameters=[exponent]))
        choices.append(_Choice(LAW_SETTINGS.fitted_exponent_nats - math.log(variance) / 2, exponent, fitted_power))
    best = min(choices)
    return best.exponent, best.factor
