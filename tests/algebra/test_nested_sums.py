"""Every rewrite of a nested sum is the same function, and the screen's slopes are its derivatives."""

import itertools

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from symciper.algebra import nested_sums
from symciper.algebra.equation import Equation
from symciper.algebra.notation import Column, Notation
from symciper.algebra.shapes.sums import COS, EXP, SIN
from symciper.algebra.terms import ONE, Atom, erase_parameters, power
from symciper.data.block import Block
from symciper.export.formats import text
from symciper.fitting.columns import ColumnScaling, DesignColumns
from symciper.fitting.screen import compute_orthonormal_basis
from symciper.laws import simplify
from symciper.laws.grid_screen import compute_pair_gains
from symciper.laws.sites import evaluate_sum, find_sites

INPUTS = np.random.default_rng(0).uniform(0.5, 1.5, (2, 30))
COLUMNS = DesignColumns(Block(INPUTS, np.zeros(30)), ColumnScaling())
A, B = power(Atom(0)), power(Atom(1))
QUICK = settings(max_examples=150, deadline=None, derandomize=True)

numbers = st.sampled_from([-2.5, -1.3, -0.4, 0.7, 1.1, 3.7])
trees = st.recursive(
    st.sampled_from([0, 1]),
    lambda inner: st.one_of(
        st.tuples(st.just("shift"), inner, numbers),
        st.tuples(st.just("sum"), inner, inner, numbers),
        st.tuples(st.just("product"), inner, inner),
        st.tuples(st.sampled_from(["exp", "sin", "cos"]), inner, numbers),
        st.tuples(st.just("power"), inner, st.sampled_from([-2, -1, -0.5, 0.5, 2])),
    ),
    max_leaves=5,
)


def built(tree):
    """Return a tree as a nested sum, and its values by plain NumPy."""
    if isinstance(tree, int):
        return {power(Atom(tree)): 1.0}, INPUTS[tree]
    kind, (inner, values), *rest = tree[0], built(tree[1]), *tree[2:]
    if kind == "shift":
        return nested_sums.add_sums([(inner, 1), ({ONE: 1.0}, rest[0])]), values + rest[0]
    if kind == "power":
        assume(np.abs(values).min() > 0.05 and (values.min() > 0 or rest[0] % 1 == 0))
        return nested_sums.multiply_sums([(inner, rest[0])]), values ** rest[0]
    if kind in ("sum", "product"):
        other, others = built(rest[0])
        if kind == "sum":
            return nested_sums.add_sums([(inner, 1), (other, rest[1])]), values + rest[1] * others
        return nested_sums.multiply_sums([(inner, 1), (other, 1)]), values * others
    assume(np.abs(values).max() < 8)
    outer = {"exp": EXP, "sin": SIN, "cos": COS}[kind]
    return nested_sums.apply_outer(outer, nested_sums.add_sums([(inner, rest[0])])), getattr(np, kind)(rest[0] * values)


def checked(tree):
    try:
        with np.errstate(all="ignore"):
            top, values = built(tree)
            assume(np.isfinite(evaluate_sum(COLUMNS, top)).all())
            return nested_sums.normalize(top), values
    except (nested_sums.UnwritableSumError, ValueError):
        assume(False)


def equation_of(top):
    terms = tuple(term for term in top if term)
    return Equation(Notation((Column("a"), Column("b"))), terms, tuple(map(top.get, terms)), top.get(ONE))


@QUICK
@given(trees)
def test_each_spelling_has_the_same_values(tree):
    top, values = checked(tree)
    for spelt in (top, *simplify.list_shorter_rewrites(equation_of(top))):
        np.testing.assert_allclose(evaluate_sum(COLUMNS, spelt), values, rtol=1e-7, atol=1e-7)


@QUICK
@given(trees)
def test_a_sites_gain_is_the_derivative_by_its_sum(tree):
    top, _ = checked(tree)
    for site in find_sites(COLUMNS, top, np.ones(30))[1:]:
        term = next(filter(None, site.terms))
        moved = (
            nested_sums.apply_outer(site.outer, nested_sums.add_sums([(site.terms, 1), ({term: 1.0}, h)]))
            for h in (1e-6, -1e-6)
        )
        up, down = (evaluate_sum(COLUMNS, nested_sums.normalize(top, {site.atom: new}.get)) for new in moved)
        slope = site.derivative * COLUMNS.evaluate_operand(term)
        np.testing.assert_allclose((up - down) / 2e-6, slope, atol=1e-4 * (1 + np.abs(slope).max() + np.abs(up).max()))


def test_one_function_is_one_structure():
    twice = nested_sums.multiply_sums(
        [(nested_sums.apply_outer(EXP, {A: -2.0}), 1), (nested_sums.apply_outer(EXP, {A: -1.0, ONE: 0.5}), 1)]
    )
    assert twice.keys() == nested_sums.apply_outer(EXP, {A: -3.0}).keys()
    turned, plain = (
        nested_sums.apply_outer(SIN, {A: -2.0, ONE: -0.5 - 4 * np.pi}),
        nested_sums.apply_outer(SIN, {A: 2.0, ONE: 0.5}),
    )
    assert list(map(erase_parameters, turned)) == list(map(erase_parameters, plain))
    assert next(iter(turned))[0][0].parameters == pytest.approx((2, 0.5)) and list(turned.values()) == [-1]
    assert nested_sums.wrap_as_term({A: 3.0, B: 6.0})[0] == nested_sums.wrap_as_term({A: -1.0, B: -2.0})[0]


def test_a_fraction_under_a_root_is_cleared():
    root = nested_sums.multiply_sums([({A: 1.0}, 1), ({ONE: 1.0, power(Atom(0), -2) + power(Atom(1), 2): 1.0}, 0.5)])
    assert (
        text.format_formula(equation_of(list(simplify.list_shorter_rewrites(equation_of(root)))[-1]))
        == "sqrt(a^2 + b^2)"
    )


def test_multiplying_out_drops_what_cancels():
    square = nested_sums.add_sums([(nested_sums.multiply_sums([({A: 1.0, ONE: 2.5}, 2)]), 0.2), ({ONE: -1.25}, 1)])
    assert simplify.expand_brackets(square) == pytest.approx({A: 1, power(Atom(0), 2): 0.2})


def test_the_gains_of_pairs_are_those_of_least_squares():
    known, columns, (target,) = np.split(np.random.default_rng(1).normal(size=(9, 40)), [2, 8])
    basis = compute_orthonormal_basis(known)
    residual = target - target @ basis @ basis.T
    gains = compute_pair_gains(basis, residual, columns)
    for pair in itertools.product(range(6), repeat=2):
        (left,) = np.linalg.lstsq(np.vstack([known, columns[list(set(pair))]]).T, target)[1]
        assert gains[pair] == pytest.approx(residual @ residual - left)
