"""Giving terms that the user wrote the code that a search would give them."""

import functools
import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace

import sympy

from symciper.algebra.constraints import Constraints
from symciper.algebra.lattice import LatticeBuilder
from symciper.algebra.pieces import Fork, breaks_in, is_test, tree_of
from symciper.algebra.reading import read_terms
from symciper.algebra.shapes.roots import ROOTS
from symciper.algebra.terms import COMPOUND, ONE, Atom, Term, atoms_in, columns_in, compound, multiply, power
from symciper.errors import InputError
from symciper.fitting.problem import Problem
from symciper.laws.space import LawSpace, get_law_alphabet
from symciper.noise.likelihood import Noise
from symciper.piecewise.space import PiecewiseSpace, TreeSpace
from symciper.request.request import Request
from symciper.search.scorer import Scorer
from symciper.search.space import SearchSpace


def check_readable(request: Request, terms: Sequence[Term]) -> None:
    if unread := [index for index in columns_in(terms) if index in request.table.unread]:
        raise InputError(f"The formula names a column that cannot be used. {request.table.unused[unread[0]]}")


def plan_for(terms: Sequence[Term], noise: Noise) -> SearchSpace:
    """Return the space in which a search would find some terms. So they cost the same, however they were come by."""
    if breaks_in(terms) or any(map(is_test, atoms_in(terms))):
        is_tree = isinstance(tree_of([(1.0, term) for term in terms]), Fork)
        return TreeSpace(noise) if is_tree else PiecewiseSpace(noise)
    factors = [factor for term in terms for factor in term]
    if all(atom.column != COMPOUND and exponent > 0 and exponent % 1 == 0 for atom, exponent in factors):
        return SearchSpace(noise, centred=any(atom.centre for atom, _ in factors))
    return LawSpace(noise)


def judge_for(request: Request, terms: Sequence[Term], noise: Noise, constant: bool | None) -> Scorer:
    space = plan_for(terms, noise)
    model_class = replace(space, centred=False).set_up(request).model_class  # the terms bring their own centres
    model_class = replace(
        model_class,
        alphabet=model_class.alphabet.including(terms),
        intercept=constant,
        bits=space.build_model_class(request).bits,
    )
    return space.scorer_class(
        Problem(request.table, model_class), LatticeBuilder(model_class.alphabet), request.options, Constraints()
    )


def in_letters(request: Request, term: Term) -> Term:
    """Spell a term as a search for laws would, where a formula has another way: exp(-2*x), or x^(4/5)."""
    return _respelt(term, functools.partial(_letter, request))


def with_numbers(request: Request, term: Term) -> Term:
    """Spell a factor such as exp(-0.37*t) as a shape with fitted numbers, if the language has one."""
    return _respelt(in_letters(request, term), functools.partial(_family, request))


def _respelt(term: Term, spell: Callable[[Atom, float], Term]) -> Term:
    return functools.reduce(multiply, itertools.starmap(spell, term), ONE)


def _letter(request: Request, atom: Atom, exponent: float) -> Term:
    if atom.operands and not (alphabet := get_law_alphabet(request)).powers(atom):
        reads, spelt = atoms_in(atom.operands), request.table.notation.atom
        letters = [letter for letter in alphabet.letters if atoms_in(letter.operands) == reads]
        for letter in (*letters, *(compound(root, atom.operands[0]) for root in ROOTS.values())):
            (base, unit), (own, wanted) = spelt(letter).as_base_exp(), spelt(atom).as_base_exp()
            if base == own and isinstance(times := wanted / unit, sympy.Integer):
                return power(letter, exponent * int(times))
    return power(atom, exponent)


def _family(request: Request, atom: Atom, exponent: float) -> Term:
    if not (atom.operands and atom.shape.template.has(sympy.Float)):
        return power(atom, exponent)
    notation, operand = request.table.notation, sympy.Wild("u")
    wilds = [sympy.Wild(name, properties=[lambda part: part.is_Float]) for name in "kl"]
    for shape in get_law_alphabet(request).families:
        found = notation.atom(atom).match(shape.substitute([operand], wilds)) or {}
        if len(found) == 1 + len(shape.parameters) > 1 and not found[operand].has(sympy.Float):
            terms = [in_letters(request, term) for term in read_terms([found[operand]], notation, pairs=True)]
            if len(terms) == 1:
                return power(compound(shape, *terms, numbers=[found[k] for k in wilds if k in found]), exponent)
    return power(atom, exponent)
