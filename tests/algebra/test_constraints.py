"""Constraints against their definitions, written out again here on tuples of exponents."""

import functools
import itertools
import math
import random

import numpy as np
import pytest
import sympy

import symciper
from symciper import InputError
from symciper.algebra.alphabet import Alphabet, Powers
from symciper.algebra.constraints import Constraints
from symciper.algebra.notation import Column, Notation
from symciper.algebra.refinement import OPERATORS, Refiner
from symciper.algebra.terms import Atom, build_structure, build_term

a, b, c = sympy.symbols("a b c")
NAMING = ("sub_of", "super_of", "require", "forbid")
SEARCHES = pytest.mark.parametrize("search", [symciper.discover, symciper.ciper])


@functools.cache
def monomials(caps, degree):
    return [m for m in itertools.product(*(range(min(cap, degree) + 1) for cap in caps)) if 0 < sum(m) <= degree]


@functools.cache
def structures(caps, length):
    found = [frozenset()]
    for monomial in monomials(caps, length):
        found += [terms | {monomial} for terms in found if sum(map(sum, terms)) + sum(monomial) <= length]
    return found


def below(small, large):
    return all(s <= e for s, e in zip(small, large, strict=True))


def is_legal(terms, rules):
    divisors = {m for term in terms for m in itertools.product(*(range(e + 1) for e in term)) if any(m)}
    return (
        len(terms) <= rules.get("max_size", math.inf)
        and sum(map(sum, terms)) <= rules.get("max_length", math.inf)
        and all(sum(term) <= rules.get("max_degree", math.inf) for term in terms)
        and all(any(below(term, upper) for upper in rules.get("sub_of", terms)) for term in terms)
        and all(any(below(lower, term) for term in terms) for lower in rules.get("super_of", ()))
        and terms >= set(rules.get("require", ()))
        and not terms & set(rules.get("forbid", ()))
        and (not rules.get("hierarchy") or divisors <= terms)
    )


def spelt(terms):
    return build_structure(build_term({Atom(i): e for i, e in enumerate(term)}) for term in terms)


def check_reach(operator, caps, rules):
    notation = Notation(tuple(Column(f"v{i}") for i in range(len(caps))))
    alphabet = Alphabet(notation, {Atom(i): Powers(cap) for i, cap in enumerate(caps)})
    constraints = Constraints(**{name: spelt(rule) if name in NAMING else rule for name, rule in rules.items()})
    legal = {spelt(terms) for terms in structures(caps, rules["max_length"]) if is_legal(terms, rules)}
    if not legal:
        with pytest.raises(InputError, match="contradict"):
            constraints.find_starting_structures(alphabet)
        return 0
    refiner, reached = Refiner(OPERATORS[operator], alphabet, constraints), set()
    layer = set(constraints.find_starting_structures(alphabet))
    while layer:
        reached |= layer
        layer = {child for parent in layer for child in refiner.generate_children(parent)} - reached
    assert reached == legal, rules
    return len(legal)


@pytest.mark.parametrize("operator", OPERATORS)
@pytest.mark.parametrize(
    "rules",
    [
        {},
        {"max_size": 1},
        {"max_degree": 2},
        {"hierarchy": True},
        {"sub_of": [(2, 1), (0, 3)]},
        {"super_of": [(2, 0), (0, 1)]},
        {"super_of": [(2, 0), (0, 1)], "max_size": 1},
        {"super_of": [(1, 0)], "forbid": [(1, 0), (2, 0), (1, 1)]},
        {"require": [(1, 0), (1, 1)]},
        {"forbid": [(1, 0), (0, 1), (2, 0)]},
        {"require": [(1, 1)], "hierarchy": True},
    ],
    ids=str,
)
def test_every_legal_structure_is_reached_and_no_other(operator, rules):
    assert check_reach(operator, (9, 9), {"max_length": 6} | rules) > 1


@pytest.mark.parametrize("operator", OPERATORS)
def test_random_combinations_are_covered_or_truly_contradictory(operator):
    rng, sizes = random.Random(0), []
    for _ in range(250):
        caps = rng.choice([(9, 9), (9, 9, 9), (9, 1, 1)])
        choices = {
            "max_size": rng.randint(1, 3),
            "max_degree": rng.randint(1, 4),
            "hierarchy": True,
            "sub_of": rng.sample(monomials(caps, 5), 3),
            "super_of": rng.sample(monomials(caps, 2), rng.randint(1, 3)),
            "require": rng.sample(monomials(caps, 2), rng.randint(1, 2)),
            "forbid": rng.sample(monomials(caps, 2), rng.randint(1, 4)),
        }
        rules = {name: rule for name, rule in choices.items() if rng.random() < 0.45}
        sizes.append(check_reach(operator, caps, rules | {"max_length": rng.randint(3, 8 - len(caps))}))
    assert 30 < sizes.count(0) < 170


def test_many_terms_of_super_of_are_packed_in_the_one_way_that_fits():
    rng = np.random.default_rng(0)
    table = {name: rng.normal(size=40) for name in "abcdefghiy"}
    options = {"super_of": list("abcdefghi"), "sub_of": "a*b*c*d + e*f*g*h*i", "max_size": 2}
    assert sorted(map(str, symciper.discover(table, "y", **options).best.terms)) == ["a*b*c*d", "e*f*g*h*i"]


def test_stepping_over_many_forbidden_terms_does_not_explode():
    rng = np.random.default_rng(0)
    X, names = rng.normal(size=(40, 20)), [f"x{i}" for i in range(7)]
    best = symciper.ciper(X, rng.normal(size=40), super_of=names, forbid=names, beam_width=1).best
    assert set(names) <= set(map(str, best.expr.free_symbols)) - set(map(str, best.terms))


@SEARCHES
@pytest.mark.parametrize(
    "rules",
    [
        {"max_size": 1},
        {"max_length": 3},
        {"max_degree": 1},
        {"hierarchy": True},
        {"sub_of": [(2, 0, 1), (0, 1, 0)]},
        {"super_of": [(0, 1, 2)], "max_size": 2},
        {"require": [(0, 0, 3)], "forbid": [(1, 1, 0), (1, 0, 0)]},
    ],
    ids=str,
)
def test_every_node_of_a_search_is_legal(planted, search, rules):
    options = {n: [a**i * b**j * c**k for i, j, k in rule] if n in NAMING else rule for n, rule in rules.items()}
    found = search(planted | {"y": planted["y"] + 9 * planted["a"]}, "y", center=False, beam_width=4, **options)
    for node in set(found.lattice.graph) - {0}:
        assert is_legal({tuple(t.as_powers_dict()[s] for s in (a, b, c)) for t in sympy.Add.make_args(node)}, rules)
    assert len(found.lattice.graph) > 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"require": "a", "forbid": "a"}, "require calls for a, which forbid"),
        ({"require": "a + b", "max_size": 1}, r"require calls for a \+ b, which max_size=1"),
        ({"require": "a^3", "max_degree": 2}, "max_degree=2"),
        ({"require": "a*b", "hierarchy": True, "max_length": 3}, "require with hierarchy .* max_length=3"),
        ({"require": "a*b", "hierarchy": True, "forbid": "b"}, "hierarchy .* forbid"),
        ({"super_of": "a^2", "sub_of": "a*b"}, r"super_of calls for a\^2, which sub_of"),
        ({"initial": "a + b", "max_size": 1}, "initial .* max_size=1"),
        ({"forbid": "speed"}, "forbid: .* no input column 'speed'"),
        ({"require": "seven"}, "'seven' was set aside: it is constant"),
        ({"require": "same"}, "'same' was set aside: it is constant"),
    ],
)
def test_a_contradiction_is_named(planted, options, message):
    with pytest.raises(InputError, match=message):
        symciper.discover(planted | {"seven": [7] * 80, "same": ["u"] * 80}, "y", **options)


def test_limits_that_the_user_did_not_set_contradict_nothing():
    table = {"a": [1, 2, 3, 5], "y": [2, 5, 7, 1]}
    assert symciper.discover(table, "y", require="a^3", hierarchy=True).best.terms == (a, a**2, a**3)


def test_a_category_is_limited_in_all_its_levels(planted):
    g = np.resize(list("pqr"), 80)
    table = planted | {"g": g, "y": planted["y"] + 5 * (g == "p")}
    assert not symciper.discover(table, "y", forbid="g", max_degree=1).best.expr.has(sympy.Symbol("g"))
    assert symciper.discover(table, "y", sub_of="g + a^2*b").best.size == 3


@pytest.mark.parametrize(
    ("options", "law"),
    [
        ({"sub_of": "(a - 2)*b"}, (a - 2) * b),
        ({"require": "(a - 2)*b", "sub_of": "a*b"}, (a - 2) * b),
        ({"sub_of": "sin(a)*b + c"}, sympy.sin(a) * b),
        ({"sub_of": "a/b^2"}, a / b),
    ],
)
def test_sub_of_can_name_factors_beyond_plain_columns(planted, options, law):
    table = {name: planted[name] + 3 for name in "abc"}
    y = 4 * sympy.lambdify((a, b, c), law)(*table.values())
    assert symciper.discover(table, y, **options).best.terms == (law,)


def test_a_bare_name_follows_the_centre_that_the_user_gave(planted):
    y = (planted["a"] - 1) + (planted["a"] - 1) * planted["b"]
    best = symciper.discover({"a": planted["a"], "b": planted["b"]}, y, require="(a - 1)", forbid="a*b").best
    assert a - 1 in best.terms and (a - 1) * b not in best.terms


@SEARCHES
def test_the_search_sets_out_from_initial(planted, search):
    found = search(planted, "y", initial="a^2 + a")
    assert found.lattice.derivation(found.best.structure)[0] == a**2 + a
    assert set(found.best.terms) == {a**2, a * b}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"require": "(a+b+c+d+e+f+g)**6", "time_limit": 1}, "require calls for 924 terms.*Raise time_limit"),
        ({"require": "(a*b*c*d*e*f*g)**9", "hierarchy": True}, "require with hierarchy calls for 9,999,999 terms"),
    ],
)
def test_a_start_that_is_too_long_is_refused_before_any_fit(options, message, monkeypatch):
    monkeypatch.setattr(np.linalg, "lstsq", pytest.fail)
    table = dict(zip("abcdefgy", np.random.default_rng(0).normal(size=(8, 1000)), strict=True))
    with pytest.raises(symciper.InputError, match=message):
        symciper.discover(table, "y", **options)
