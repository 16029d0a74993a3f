"""The screen and its caches give what fitting every move gives. All data is simulated."""

import itertools

import numpy as np
import pytest

import symciper
from symciper.algebra.constraints import Constraints
from symciper.algebra.refinement import EXTENDED_OPERATOR, Refiner
from symciper.algebra.term_reader import read_terms
from symciper.algebra.terms import ONE, Atom, build_structure, build_term, power
from symciper.data.block import Block
from symciper.data.table import prepare_table
from symciper.fitting import columns, products
from symciper.fitting.model_class import ModelClass
from symciper.fitting.problem import Problem
from symciper.fitting.screen import compute_move_losses
from symciper.noise.normal import ABSOLUTE, ERROR_BARS
from symciper.request.alphabets import build_polynomial_alphabet
from symciper.scores import Proper


def simulated(seed, rows=60):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 2, (rows, 3))
    terms = np.prod(X[:, None] ** rng.integers(0, 2 + seed % 2, (2, 3)), axis=2)
    return X, terms @ rng.uniform(1, 2, 2) + 0.1 * rng.normal(size=rows)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(("rows", "weighing"), [(40, None), (40, "sample_weight"), (40, "sigma"), (9000, None)])
def test_the_screen_agrees_with_fitting_every_move(intercept, rows, weighing):
    rng = np.random.default_rng(0)
    X, y, given = rng.uniform(-1, 2, (rows, 2)), rng.normal(size=rows), rng.uniform(1, 3, rows)
    table = prepare_table(X, y, **({weighing: given} if weighing else {}))
    root = {None: given**0, "sample_weight": given**0.5, "sigma": np.exp(np.log(given).mean()) / given}[weighing]
    alphabet = build_polynomial_alphabet(table)
    problem = Problem(table, ModelClass(alphabet, intercept, noise=ERROR_BARS if weighing == "sigma" else ABSOLUTE))
    parent = read_terms("x0 + x0*x1^2 + x1^3", table.notation)
    grid = Refiner(EXTENDED_OPERATOR, alphabet, Constraints(max_degree=4)).build_move_table(build_structure(parent))
    (geometry,) = problem.project_moves(problem.fit([grid.parent])[0], [grid])
    with np.errstate(all="ignore"):
        low, high = (compute_move_losses(geometry, hopeful) for hopeful in (True, False))
    children = {(row, column): grid.build_child(row, column) for row, column in np.argwhere(grid.marked).tolist()}
    children = {cell: child for cell, child in children.items() if child is not None}
    assert len(set(children.values())) == 3 + 4 * 11
    for cell, child in children.items():
        design = [np.prod([X[:, atom.column] ** e for atom, e in term], axis=0) * root for term in child]
        rss = np.linalg.lstsq(np.transpose(design + [root] * intercept), y * root, rcond=None)[1][0]
        assert low[cell] <= rss and [low[cell], high[cell]] == pytest.approx([rss, rss], rel=1e-6)


def test_equal_products_share_one_entry_of_the_cache():
    X, y = simulated(0)
    table = prepare_table(X, y)
    block, factors, asked = columns.DesignColumns(table.sample, columns.ColumnScaling()), [power(Atom(2))], []

    def compute(requests, stems):
        asked.append(sum(len(others) for _, others in requests))
        return products.compute_block_products(block, factors, requests, stems)

    exponents = [(0, 0), (1, 0), (0, 1), (2, 0), (1, 1), (-1, 1)]
    terms = [build_term({Atom(0): i, Atom(1): j}) for i, j in exponents]
    cache = products.CrossProductCache(1, compute)
    ((cross, _),) = cache.look_up([(terms, terms)])
    ((part, _),) = cache.look_up([(terms[1:], [ONE, terms[3]])])
    np.testing.assert_array_equal(part, cross[1:, [0, 3]])
    assert asked == [len({(i + k, j + m) for i, j in exponents for k, m in exponents})]
    values = np.array([X[:, 0] ** i * X[:, 1] ** j for i, j in exponents])
    np.testing.assert_allclose(cross, values @ (values * X[:, 2]).T, rtol=1e-10)


def test_products_are_right_when_their_columns_overflow_the_cache():
    x = np.random.default_rng(0).uniform(0.5, 1, (3, 140_000))  # 100 columns of so many rows take 112 MB
    block = columns.DesignColumns(Block(x, np.zeros(x.shape[1])), columns.ColumnScaling())
    exponents = [(i, j) for i in range(10) for j in range(10)]
    terms = [build_term({Atom(0): i, Atom(1): j}) for i, j in exponents]
    sums = products.compute_block_products(block, [power(Atom(2))], [(ONE, terms + terms[:10])], [])
    first, second = (np.vander(values, 10, increasing=True) for values in x[:2])
    expected = ((first.T * x[2]) @ second).ravel()
    np.testing.assert_allclose(sums[:, 0], [*expected, *expected[:10]], rtol=1e-10)


def test_products_are_computed_again_when_they_overflow_the_cache():
    x = np.random.default_rng(0).uniform(0.5, 1, (3, 10))
    block = columns.DesignColumns(Block(x, np.zeros(x.shape[1])), columns.ColumnScaling())
    factors, passes = [power(Atom(2))] * 70_000, []  # room for 256 rows of so many sums takes 143 MB

    def compute(requests, stems):
        passes.append(requests)
        return products.compute_block_products(block, factors, requests, stems)

    terms = [power(Atom(0)), power(Atom(1))]
    cache = products.CrossProductCache(len(factors), compute)
    ((cross, _),) = cache.look_up([(terms, [ONE])])
    ((again, _),) = cache.look_up([(terms[::-1], [ONE])])
    assert len(passes) == 2
    np.testing.assert_allclose(cross[:, 0], x[:2] @ x[2], rtol=1e-10)
    np.testing.assert_allclose(again, cross[::-1], rtol=1e-10)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "options",
    [
        {"max_size": 3, "max_degree": 5, "beam_width": 4},
        {"refinement": "paper"},
        {"refinement": "paper", "score": "adhoc"},
    ],
    ids=["default", "paper", "adhoc"],
)
def test_the_screen_only_saves_fits(seed, options):
    fast, slow = (symciper.discover(*simulated(seed), center=False, screen=on, **options) for on in (True, False))
    assert fast.best.terms == slow.best.terms and fast.best.bits == pytest.approx(slow.best.bits)
    assert fast.stats.fitted < slow.stats.fitted


@pytest.mark.parametrize("score", ["proper", Proper(epsilon=0.05)])
def test_pruning_only_saves_fits(planted, score):
    table = planted | {"y": 1 + 2 * planted["a"] * planted["b"] - 8 * planted["b"]}
    fast, slow = (
        symciper.ciper(table, "y", score=score, prune=on, beam_width=2, improvement=2) for on in (True, False)
    )
    assert fast.best.terms == slow.best.terms and fast.best.bits == pytest.approx(slow.best.bits)
    assert fast.stats.pruned > 0 == slow.stats.pruned and fast.stats.fitted < slow.stats.fitted
    for node, about in fast.lattice.graph.nodes(data=True):
        assert about["state"] != "pruned" or about["bits"] <= slow.lattice.graph.nodes[node]["bits"] + 1e-9


def test_each_low_monomial_is_screened_once():
    rng = np.random.default_rng(3)
    alphabet = build_polynomial_alphabet(prepare_table(rng.normal(size=(20, 3)), rng.normal(size=20)))
    grid = Refiner(EXTENDED_OPERATOR, alphabet, Constraints(max_degree=4)).build_move_table(())
    terms = [dict(grid.get_added_term(column)) for column in range(len(grid.product_indices))]
    exponents = [tuple(term.get(Atom(column), 0) for column in range(3)) for term in terms]
    assert sorted(exponents) == [powers for powers in itertools.product(range(5), repeat=3) if 0 < sum(powers) <= 4]
