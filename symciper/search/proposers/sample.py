"""What the advisers of a law work on: a few rows, and the way from real exponents back to legal terms."""

import functools
import math
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction

import numpy as np

from symciper import budgets
from symciper.algebra.alphabet import Alphabet
from symciper.algebra.shapes.roots import FITTED_POWER, ROOTS
from symciper.algebra.terms import (
    COMPOUND,
    ONE,
    Atom,
    Structure,
    Term,
    compound,
    fitted_atoms,
    in_denominator,
    is_fitted,
    power,
    structure_of,
)
from symciper.fitting.columns import Columns
from symciper.fitting.problem import Problem
from symciper.fitting.relax import Logs, Relaxation


class LawSample:
    """The rows from which structures are proposed. All rows still judge them.

    Attributes
    ----------
    variables
        The columns of numbers that vary: not G or c.
    logs
        The logarithms of those that keep one sign.
    """

    def __init__(self, problem: Problem) -> None:
        self.alphabet, table = problem.form.alphabet, problem.table
        own = table.points is table.sample and len(table.sample) <= budgets.ADVISED_ROWS
        self.columns = (problem.sample if own else Columns(table.points[: budgets.ADVISED_ROWS], problem.recipe)).rough
        plain = (atom for atom in self.alphabet.letters if not atom.shape and 0 <= atom.column < COMPOUND)
        self.variables = [atom for atom in plain if table.low[atom.column] < table.high[atom.column]]
        signed = [atom for atom in self.variables if table.low[atom.column] > 0 or table.high[atom.column] < 0]
        self.logs = Logs(self.columns, signed[: budgets.RELAXED_VARIABLES])
        self.differences = [power(atom) for atom in self.alphabet.letters if atom.shape.subtracts]
        self.factors = [factor for factor in self.alphabet.factors if not in_denominator(factor)]

    def rounded(self, relaxation: Relaxation, denominators: Sequence[float] = (1, 2)) -> Iterator[Structure]:
        """Yield a relaxed equation with its exponents rounded, for each largest denominator."""
        return self.legal(relaxation.rounded([functools.partial(_rounded, self.alphabet, d) for d in denominators]))

    def legal(self, equations: Iterable[list[Term]]) -> Iterator[Structure]:
        for terms in equations:
            # A function whose operand has rounded to 1 is only a number.
            terms = [tuple(f for f in term if not is_fitted(f[0]) or f[0].operands[0]) for term in terms]
            if all(map(self._bends, fitted_atoms(tuple(terms)))):
                yield structure_of(filter(self.alphabet.allows, terms))

    def _bends(self, atom: Atom) -> bool:
        """Whether a function's argument varies enough for it to differ from a straight line."""
        return bool(np.ptp(atom.numbers[0] * self.columns.operand(atom.operands[0])) > atom.shape.least_span)


def _rounded(alphabet: Alphabet, finest: float, atom: Atom, exponent: float, variance: float) -> tuple[float, Term]:
    """Choose the exponent with the shortest code, given a fitted one. ``finest`` is the largest denominator."""
    choices = [(exponent**2 / variance / 2, 0.0, ONE)]
    for denominator in (d for d in (1, 2, *ROOTS) if d <= finest):
        for numerator in {math.floor(exponent * denominator), math.ceil(exponent * denominator)}:
            value = numerator / denominator
            factor = (
                power(atom, value) if denominator <= 2 else power(compound(ROOTS[denominator], power(atom)), numerator)
            )
            if Fraction(numerator, denominator).denominator == denominator and alphabet.allows(factor):
                nats = 2 + abs(value) + 2 * math.log(denominator)
                choices.append(((exponent - value) ** 2 / variance / 2 + nats, value, factor))
    if finest == math.inf and alphabet.letters[atom].halves:
        free = power(compound(FITTED_POWER, power(atom), numbers=[exponent]))
        choices.append((8 - math.log(variance) / 2, exponent, free))
    _, value, factor = min(choices)
    return value, factor
