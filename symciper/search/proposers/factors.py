"""Proposers that change a law by more than one factor."""

from collections.abc import Iterator

import numpy as np

from symciper import budgets
from symciper.algebra.terms import ONE, Atom, Structure, Term, compound, in_denominator, multiply, power
from symciper.fitting.form import Fit
from symciper.fitting.tangent import Tangent
from symciper.search.proposers.setting import Setting, adviser


@adviser(lambda setting: setting.laws and setting.sample.factors)
def common_factor(setting: Setting, parent: Fit) -> Iterator[Structure]:
    """Multiply every term of the numerator, and its constant, by one factor."""
    sample, columns, above = setting.sample, setting.sample.columns, [term for _, term in parent.equation.numerator]
    if len(above) < 2:
        return
    tangent = Tangent(columns, parent.equation)
    carrier = tangent.gained(tangent.total) * (1 if tangent.divisor is None else tangent.divisor)
    wanted, rows = tangent.residual() + columns.mix(carrier), columns.mix(columns.stack(sample.factors) * carrier)
    gains = np.nan_to_num((rows @ wanted) ** 2 / np.einsum("ij,ij->i", rows, rows), posinf=0)
    if wanted @ wanted - gains.max() < 1.5 * tangent.residual() @ tangent.residual():
        below = [term for term in parent.terms if in_denominator(term)]
        yield from sample.legal([[*below, *(multiply(term, sample.factors[gains.argmax()]) for term in above)]])


@adviser(lambda setting: setting.laws and setting.sample.factors)
def paired(setting: Setting, parent: Fit) -> Iterator[Structure]:
    """Add a term that is two factors away, as in (a - b)(c - d), where neither would pay alone."""
    size, columns = len(parent.terms), setting.sample.columns
    if size > budgets.SHORT_LAW or not setting.affords(budgets.PAIRINGS, paired, setting, size):
        return
    factors = [factor for factor in setting.sample.factors if abs(factor[0][1]) == 1][: budgets.PAIRED_FACTORS]
    tangent, rows = Tangent(columns, parent.equation), columns.stack(factors)
    residual, squares = tangent.residual(), np.square(rows)
    for stem in (ONE, *parent.terms[:2]):
        carrier = columns.mix(tangent.gained(tangent.term(stem)))
        gains = ((rows * carrier * residual) @ rows.T) ** 2 / ((squares * carrier**2) @ squares.T)
        first, second = np.unravel_index(np.nan_to_num(gains, posinf=0).argmax(), gains.shape)
        if gains[first, second] > 0.2 * residual @ residual:
            yield from setting.sample.legal(
                [[*parent.terms, multiply(stem, multiply(factors[first], factors[second]))]]
            )


@adviser(lambda setting: setting.laws)
def differenced(setting: Setting, parent: Fit) -> Iterator[Structure]:
    """Put a - b in the place of high powers of a and 1/b, which stand in for it over a narrow range."""
    for term in parent.terms if len(parent.terms) <= budgets.SHORT_LAW else ():
        for pair in setting.sample.differences:
            a, b = (operand[0][0] for operand in pair[0][0].operands)
            if dict(term).get(a, 0) * dict(term).get(b, 0) < -4:
                new = multiply(tuple(factor for factor in term if factor[0] not in (a, b)), pair)
                yield from setting.sample.legal([[new if old == term else old for old in parent.terms]])


@adviser(lambda setting: setting.laws)
def simplified(setting: Setting, parent: Fit) -> Iterator[Structure]:
    """Take a function away, put its operand in its place, or drop the shift that made it easier to find."""
    for atom in (atom for atom in parent.equation.inner if atom.shape.exponent(atom.numbers) is None):
        stand_ins = [ONE, atom.operands[0]]
        if plain := atom.shape.unshifted(atom.numbers):
            shape, exponent, scale = plain
            stand_ins.append(power(compound(shape, multiply(ONE, atom.operands[0], exponent), numbers=[scale])))
        yield from setting.sample.legal(_swapped(parent.terms, atom, stand_in) for stand_in in stand_ins)


def _swapped(terms: Structure, atom: Atom, stand_in: Term) -> list[Term]:
    return [multiply(tuple(f for f in term if f[0] != atom), stand_in, dict(term).get(atom, 0)) for term in terms]
