"""Complete and searched lattices, against an enumeration of their structures."""

import itertools
import math
from collections import Counter

import networkx as nx
import numpy as np
import pytest
import sympy

import symciper
from symciper import InputError, Lattice
from symciper.algebra.alphabet import Alphabet, Powers
from symciper.algebra.notation import Column, Notation
from symciper.algebra.terms import Atom, build_term, indicator

x, y, z = sympy.symbols("x y z")


def degree(monomial):
    return sum(monomial.as_powers_dict().values())


def every_structure(symbols, max_length):
    found = [()]
    for monomial in set(sympy.itermonomials(symbols, max_length)) - {1}:
        found += [(*terms, monomial) for terms in found if sum(map(degree, terms)) + degree(monomial) <= max_length]
    return found


@pytest.mark.parametrize(("symbols", "max_length"), [([x], 9), ([x, y], 6), ([x, y, z], 4), ([x, y], 0)])
def test_a_complete_lattice_is_every_structure_and_every_refinement(symbols, max_length):
    lattice, structures = Lattice.complete(symbols, max_length), every_structure(symbols, max_length)
    assert set(lattice.graph) == {sympy.Add(*terms) for terms in structures} and len(lattice.graph) == len(structures)
    edges = {
        (sympy.Add(*terms), sympy.Add(*(set(terms) - {old}), old * symbol))
        for terms in structures
        if sum(map(degree, terms)) < max_length
        for old in (1, *terms)
        for symbol in symbols
        if old * symbol not in terms
    }
    assert set(lattice.graph.edges) == edges
    groups = Counter(tuple(sorted(map(degree, terms), reverse=True)) for terms in structures)
    assert lattice.groups() == groups == {degrees: lattice.group_size(degrees) for degrees in groups}


def test_group_sizes_do_not_depend_on_what_was_explored():
    lattice = Lattice.complete(sympy.symbols("v:10"), 1)
    assert lattice.group_size([20, 3, 3, 1]) == math.comb(29, 20) * math.comb(math.comb(12, 3), 2) * 10
    assert lattice.group_size([1] * 11) == lattice.group_size([0]) == 0


def test_one_variable_needs_no_list():
    assert set(Lattice.complete("rate", 1).graph) == {0, sympy.Symbol("rate")}
    assert set(Lattice.complete(x, 2).graph) == {0, x, x**2}


@pytest.mark.parametrize(("symbols", "max_length"), [([x, x], 2), ([x], -1), ([x], 1.5), ([x, y, z], 30), ([x], 10**9)])
def test_an_impossible_lattice_is_refused(symbols, max_length):
    with pytest.raises(InputError, match="max_length"):
        Lattice.complete(symbols, max_length)


def test_a_derivation_needs_a_node():
    with pytest.raises(InputError, match="not in this lattice"):
        Lattice.complete([x], 2).derivation(y)


@pytest.mark.parametrize(
    "kinds",
    [
        [Powers(), Powers(), Powers()],
        [Powers(max_exponent=1), Powers(max_exponent=1), Powers(max_exponent=2)],
        [3, 2, Powers(), Powers(max_exponent=1)],
        [Powers(negative=True), Powers(halves=True), 3],
        [Powers(2, 1, True, True), Powers(2, 1, True, True), Powers(negative=True, halves=True)],
        [],
    ],
)
def test_the_count_of_terms_agrees_with_enumeration(kinds):
    """A whole number stands for a category with that many levels."""
    top, letters, options = 5, {}, []
    for column, kind in enumerate(kinds):
        if isinstance(kind, int):
            letters |= {indicator(column, level): Powers(max_exponent=1) for level in range(kind)}
            options.append([(indicator(column, level), 1, 1) for level in range(kind)])
        else:
            letters[Atom(column)] = kind
            sizes = [
                half / 2
                for half in range(1, 2 * top + 1)
                if half <= 2 * kind.max_exponent and (kind.halves or half % 2 == 0)
            ]
            costs = {size: kind.price + {0.5: 2, 1.5: 3, 2.5: 5, 3.5: 7, 4.5: 9}.get(size, size) for size in sizes}
            options.append(
                [(Atom(column), s * size, costs[size]) for size in sizes for s in (1, -1)[: 1 + kind.negative]]
            )
    alphabet, counts = Alphabet(Notation(tuple(Column(f"v{i}") for i in range(len(kinds)))), letters), Counter()
    for choice in itertools.product(*([(None, 0, 0), *own] for own in options)):
        term, cost = build_term({atom: exponent for atom, exponent, _ in choice}), sum(cost for *_, cost in choice)
        if 0 < cost <= top:
            assert alphabet.allows(term) and alphabet.compute_cost(term) == cost
            counts[cost] += 1
    assert [alphabet.count_terms(cost) for cost in range(1, top + 1)] == [counts[cost] for cost in range(1, top + 1)]


@pytest.mark.parametrize(
    ("search", "options"),
    [(symciper.discover, {}), (symciper.discover, {"center": True, "hierarchy": True}), (symciper.ciper, {})],
)
def test_a_searched_lattice_is_a_dag_of_canonical_sums(planted, search, options):
    found = search(planted | {"c": planted["c"] + 10, "g": list("pqrs") * 20}, "y", **options)
    graph = found.lattice.graph
    assert nx.is_directed_acyclic_graph(graph)
    for node, about in graph.nodes(data=True):
        assert node == sympy.Add(*reversed(sympy.Add.make_args(node)))
        assert about["degrees"] == tuple(sorted(map(degree, sympy.Add.make_args(node)), reverse=True)) or node == 0
        assert not math.isnan(about["bits"])
        assert about["parent"] is None or graph.has_edge(about["parent"], node) or graph.has_edge(node, about["parent"])
    assert all(sum(graph.nodes[one]["degrees"]) <= sum(graph.nodes[other]["degrees"]) for one, other in graph.edges)
    assert all(count <= found.lattice.group_size(degrees) for degrees, count in found.lattice.groups().items())
    for model in (found.best, *found.front, *found.runners_up):
        assert graph.nodes[model.structure]["bits"] == pytest.approx(model.bits)
        assert found.lattice.derivation(model.structure)[0] == 0


def test_with_the_papers_operator_every_refinement_is_a_node_or_a_duplicate(planted):
    found = symciper.ciper(planted, "y")
    assert len(found.lattice.graph) == 1 + found.stats.generated - found.stats.duplicates
    assert found.lattice.graph.number_of_edges() == found.stats.generated


@pytest.mark.parametrize("language", ["polynomial", pytest.param("laws", marks=pytest.mark.slow)])
def test_each_node_is_just_what_sympy_would_make_of_its_terms(language):
    a, b = np.random.default_rng(0).uniform(1, 3, (2, 60))
    graph = symciper.discover(
        {"b": a + 50, "a10": b}, a**2 / b + np.sin(b), language=language, max_size=4
    ).lattice.graph
    assert len(graph) > 30
    for node in graph:
        assert node == sympy.Add(*(sympy.Mul(*sympy.Mul.make_args(term)) for term in sympy.Add.make_args(node)))
