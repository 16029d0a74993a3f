"""The parts of the search for laws, each against a plain way to the same answer. All data is simulated."""

import itertools

import numpy as np
import pytest

from symciper.algebra.notation import Column, Notation
from symciper.algebra.terms import Atom, compound, multiply, power
from symciper.data.block import Block
from symciper.fitting.columns import ColumnScaling, DesignColumns
from symciper.fitting.screen import compute_orthonormal_basis
from symciper.laws.grid_screen import OpeningBatch, screen_grids
from symciper.laws.pairs import find_best_pairs
from symciper.laws.rational import fit_ratio
from symciper.laws.relaxation import LogVariables, Relaxation

NOTATION = Notation((Column("a"), Column("b")))
A, B = power(Atom(0)), power(Atom(1))
INPUTS = np.random.default_rng(0).uniform(1, 3, (2, 120))


def test_relaxation_moves_the_exponents_inside_a_function():
    a, b = INPUTS
    columns = DesignColumns(Block(INPUTS, 3 * a**2 / b * np.exp(-0.4 * a * b**2)), ColumnScaling())
    start = multiply(A, power(compound("exp(k0*u0)", multiply(A, B), parameters=[-0.6])))
    relaxation = Relaxation(LogVariables(columns, [Atom(0), Atom(1)]), NOTATION, {start: 1.0}).fit(60)
    top = relaxation.round_exponents(lambda atom, exponent, *_: (round(exponent), power(atom, round(exponent))))
    ((term, coefficient),) = top.items()
    assert (NOTATION.format_term(term), coefficient) == ("a^2*exp(-0.4*a*b^2)/b", pytest.approx(3, rel=1e-4))


def test_a_ratio_of_polynomials_is_exact_and_sparse():
    x = np.linspace(-1, 1, 60)
    above, below, misfit = fit_ratio(np.vander(x, 4, True).T, (2 - x**3) / (1 + 3 * x**2), np.ones(60), 0.1)
    assert [*above / below[0], *below / below[0]] == pytest.approx([2, 0, 0, -1, 1, 0, 3, 0], abs=1e-9)
    assert np.count_nonzero([above, below]) == 4 and misfit < 1e-20


def misfit_of(columns, target):
    return np.square(target - np.linalg.lstsq(np.transpose(columns), target, rcond=None)[0] @ columns).sum()


def test_the_best_of_each_grid_and_of_each_two_are_those_of_brute_force():
    rng, starts = np.random.default_rng(1), np.array([0, 1, 7, 12])
    columns, known, target = rng.normal(size=(12, 40)), rng.normal(size=(2, 40)), rng.normal(size=40)
    basis = compute_orthonormal_basis(known)
    residual = target - basis @ (target @ basis)
    grids = [range(*ends) for ends in itertools.pairwise(starts)]
    openings = OpeningBatch(np.ones((1, 40)), np.vstack([residual, basis.T])[None])
    best, misfits = screen_grids(openings, columns, columns**2, starts)
    for grid, row, misfit in zip(grids, best[:, 0], misfits[:, 0], strict=True):
        assert row == min(grid, key=lambda one: misfit_of([*known, columns[one]], target))
        assert misfit <= misfit_of([*known, columns[row]], target) + 1e-9
    pairs = find_best_pairs(basis, residual, columns, starts)
    for (first, second), rows in zip(pairs.grids, pairs.rows, strict=True):
        if 0 <= first < second:
            choices = itertools.product(grids[first], grids[second])
            assert tuple(rows) == min(choices, key=lambda two: misfit_of([*known, *columns[list(two)]], target))
