"""Proposers that move all of a law's exponents at once, by continuous relaxation."""

import contextlib
import functools
import math
from collections.abc import Iterator

import numpy as np

from symciper.algebra import nests
from symciper.algebra.alphabet import Alphabet
from symciper.algebra.nests import Sum
from symciper.algebra.shapes.roots import FITTED_POWER, ROOTS
from symciper.algebra.terms import ONE, Atom, Term, compound, fitted_atoms, is_fitted, power
from symciper.arrays import Floats
from symciper.fitting.screen import orthonormal
from symciper.laws.context import UNWRITABLE, LawContext
from symciper.laws.relaxation import Relaxation
from symciper.laws.settings import LAW_SETTINGS
from symciper.laws.sites import sites_of
from symciper.search.beams import Proposal
from symciper.search.hall_of_fame import ScoredFit

LEAST_VARIANCE = 1e-12  # of a fitted exponent: the relaxation's own round-off


def relaxed_exponents(context: LawContext, parents: list[ScoredFit]) -> Iterator[Proposal]:
    """Fit the exponents of a parent and round them again. Unless it is only tidied, also with one more monomial."""
    for parent in parents:
        if (
            0 < parent.size <= LAW_SETTINGS.relaxed_size
            and context.library.logs.atoms
            and not context.scorer.is_exact(parent.fit)
        ):
            with contextlib.suppress(*UNWRITABLE):
                for top in _relax_parent(context, parent):
                    yield from context.propose(top, parent)


def round_exponents(context: LawContext, relaxation: Relaxation, any_exponent: bool = False) -> Iterator[Sum]:
    """Yield a relaxed equation with whole exponents, with halves and, if asked, with roots and fitted powers."""
    found: list[Sum] = []
    for finest in (1, 2, math.inf) if any_exponent else (1, 2):
        with contextlib.suppress(*UNWRITABLE):
            top = relaxation.round_exponents(functools.partial(_round, context.refiner.alphabet, finest))
            if top and top not in found:
                found.append(top)
                yield top


def _relax_parent(context: LawContext, parent: ScoredFit) -> Iterator[Sum]:
    if (
        len(context.library.variables) < 2 and parent.fit.equation.fitted_atoms
    ):  # the screen's grids have every power of one
        return
    logs, notation, top = context.library.logs, context.problem.table.notation, context.sum_of(parent.fit)
    relaxation = Relaxation(logs, notation, top)
    rows = relaxation.rows()
    is_short = parent.size < LAW_SETTINGS.short_size and len(fitted_atoms(top)) <= parent.size
    yield from round_exponents(context, relaxation.descend(), any_exponent=is_short)
    if context.beam.tidying or len(context.library.variables) < 2:
        return
    if ONE in top and parent.size < LAW_SETTINGS.short_size:
        yield from round_exponents(context, Relaxation(logs, notation, top, frees_constant=True).descend())
    if np.isfinite(rows).all():
        for longer in _add_monomials(context, top, rows):
            yield longer
            yield from round_exponents(context, Relaxation(logs, notation, longer).descend())


def _add_monomials(context: LawContext, top: Sum, rows: Floats) -> Iterator[Sum]:
    """Yield the equation with one more term in one of its sums: the best, given that all exponents may follow."""
    monomials, columns = context.library.monomials, context.library.logs.columns
    basis = orthonormal(rows[:-1])
    residual = rows[-1] - basis @ (rows[-1] @ basis)
    gain = columns.whiten(np.ones(columns.samples))
    for site in sites_of(columns, top, gain)[: LAW_SETTINGS.grown_sites]:
        functions = [tuple(factor for factor in term if is_fitted(factor[0])) for term in site.terms]
        weights = site.gain / (np.abs(site.gain).max() or 1)
        found = monomials.find_best(weights, residual, basis, [*site.terms, *functions])
        term = next((term for term in found if term not in site.terms), None)
        if term is None:
            continue
        column = site.gain * columns.operand(term)
        terms = site.terms | {term: float(column @ residual / (column @ column))}
        with contextlib.suppress(*UNWRITABLE):
            if site.atom is None or site.outer is None:
                yield nests.normalize(terms)
            else:
                yield nests.normalize(top, {site.atom: nests.apply_outer(site.outer, terms)}.get)


def _round(
    alphabet: Alphabet, finest: float, atom: Atom, exponent: float, variance: float, parity: int | None
) -> tuple[float, Term]:
    """Choose the exponent with the shortest code, given a fitted one. ``finest`` is the largest denominator."""
    variance, powers = max(variance, LEAST_VARIANCE), alphabet.letters[atom]
    whole = {0, 1, *range(math.floor(exponent) - 1, math.ceil(exponent) + 2)}
    ratios = [(value, 1) for value in whole if parity in (None, value % 2)]
    if parity is None and powers.halves:
        ratios += [(round(exponent * root), root) for root in (2, *ROOTS) if root <= finest]
    choices = []
    for numerator, denominator in ratios:
        value = numerator / denominator if denominator > 1 else numerator
        if denominator <= 2:
            factor, is_legal = power(atom, value), not value or powers.allow(value)
        else:
            factor = power(compound(ROOTS[denominator], power(atom)), numerator)
            is_legal = alphabet.allows(factor)
        if is_legal and math.gcd(numerator, denominator) == 1:
            nats = 2 + abs(value) + 2 * math.log(denominator) if value else 0
            choices.append(((exponent - value) ** 2 / variance / 2 + nats, value, factor))
    if finest == math.inf and powers.halves and FITTED_POWER in alphabet.families:
        free = power(compound(FITTED_POWER, power(atom), numbers=[exponent]))
        choices.append((8 - math.log(variance) / 2, exponent, free))
    _, rounded, factor = min(choices)
    return rounded, factor
