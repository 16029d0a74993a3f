"""Giving the user's own terms or formula the description length that a search would have given them.

An equation must cost the same bits whether it was found or written down. So its terms are first rewritten in the
canonical form that a search uses, and are then scored in the search space that would have found them.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import sympy

from symciper.algebra.constraints import Constraints
from symciper.algebra.equation import Equation
from symciper.algebra.lattice import LatticeBuilder
from symciper.algebra.notation import Notation
from symciper.algebra.pieces import Fork, build_tree, is_test, list_breakpoints
from symciper.algebra.recognition import find_matches, match_formula
from symciper.algebra.shapes.roots import ROOTS
from symciper.algebra.term_reader import read_terms
from symciper.algebra.terms import COMPOUND, ONE, Atom, Term, compound, list_atoms, list_columns, multiply, power
from symciper.errors import InputError
from symciper.familiar.space import FamiliarSpace
from symciper.fitting.model_class import Fit
from symciper.fitting.problem import Problem
from symciper.formula.parameters import get_formula_atom
from symciper.laws.space import LawSpace, get_law_alphabet
from symciper.noise.likelihood import Noise
from symciper.piecewise.space import PiecewiseSpace, TreeSpace
from symciper.request.request import Request
from symciper.results.fitted_model import Bits
from symciper.search.scorer import Scorer
from symciper.search.space import SearchSpace


def check_columns_usable(request: Request, terms: Sequence[Term]) -> None:
    """Refuse terms that read a column which could not be read from the user's data."""
    for index in list_columns(terms):
        if index in request.table.unread:
            raise InputError(f"The formula names a column that cannot be used. {request.table.unused[index]}")


def build_scorer(request: Request, terms: Sequence[Term], noise: Noise, intercept: bool | None) -> Scorer:
    """Return the scorer, with its problem, of the search that would find some terms."""
    space = _choose_space(terms, noise)
    model_class = replace(space, centred=False).set_up(request).model_class  # the terms bring their own centres
    model_class = replace(
        model_class,
        alphabet=model_class.alphabet.extend_with(terms),
        intercept=intercept,
        bits=space.build_model_class(request).bits,
    )
    problem = Problem(request.table, model_class)
    return space.scorer_class(problem, LatticeBuilder(model_class.alphabet), request.options, Constraints())


def _choose_space(terms: Sequence[Term], noise: Noise) -> SearchSpace:
    """Return the simplest search space that holds some terms."""
    if list_breakpoints(terms) or any(map(is_test, list_atoms(terms))):
        is_tree = isinstance(build_tree([(1.0, term) for term in terms]), Fork)
        return TreeSpace(noise) if is_tree else PiecewiseSpace(noise)
    factors = [factor for term in terms for factor in term]
    is_polynomial = all(atom.column != COMPOUND and exponent > 0 and exponent % 1 == 0 for atom, exponent in factors)
    if is_polynomial:
        return SearchSpace(noise, centred=any(atom.centre for atom, _ in factors))
    return FamiliarSpace(noise) if any(find_matches(terms)) else LawSpace(noise)


def compute_formula_bits(request: Request, problem: Problem, fit: Fit) -> Bits:
    """Price a fitted formula by the terms that it multiplies out to, and by its own number of free parameters."""
    notation = problem.table.notation
    atom = get_formula_atom(fit.terms)
    summands = _list_summands(atom, notation)
    try:
        terms = tuple(rewrite_with_parameters(request, term) for term in read_terms(summands, notation))
    except InputError:
        terms = fit.terms  # the formula is no sum of terms, and is priced as one atom
    if match := match_formula(atom):
        terms = match.terms

    free_count = len(fit.free_indices or ()) + fit.group_parameter_count
    has_intercept = free_count > 0 and any(summand.is_number for summand in summands)
    scorer = build_scorer(request, terms, problem.model_class.noise, has_intercept)
    return price_terms(scorer, terms, has_intercept, free_count, fit.loss)


def price_terms(scorer: Scorer, terms: Sequence[Term], has_intercept: bool, free_count: int, loss: float) -> Bits:
    """Return the bits that some terms would have, with so many free parameters in all and at some loss."""
    notation = scorer.problem.table.notation
    equation = Equation(notation, tuple(terms), (1.0,) * len(terms), intercept=1.0 if has_intercept else None)
    # A scorer counts a fit's parameters by its columns. The first stands for the intercept, even if that is absent.
    column_count = free_count if has_intercept else free_count + 1
    (bits,) = scorer.split_bits([Fit(equation, loss, factor=np.zeros((0, 0)), columns=[0] * column_count)])
    return bits


def _list_summands(atom: Atom, notation: Notation) -> tuple[sympy.Expr, ...]:
    """Write a fitted formula in the user's names, at the first level of each category, and return its summands.

    The values for further levels are paid for as parameters, and need no terms of their own.
    """
    seen_columns = set()
    operands = []
    for term in atom.operands:
        operand, _ = term[0]
        if operand.level is None:
            operands.append(notation.build_term_expr(term))
        elif operand.column in seen_columns:
            operands.append(sympy.S.Zero)
        else:
            operands.append(sympy.S.One)
        seen_columns.add(operand.column)
    # A parameter that is exactly 0 would make its term vanish.
    parameters = [sympy.Float(value if value else 1.0, 17) for value in atom.parameters]
    return tuple(sympy.Add.make_args(atom.shape.substitute(operands, parameters)))


def rewrite_in_letters(request: Request, term: Term) -> Term:
    """Write a term with the letters of the alphabet of laws. For instance, exp(-2*x) is a power of a letter."""
    product = ONE
    for atom, exponent in term:
        product = multiply(product, _match_letter(request, atom, exponent))
    return product


def rewrite_with_parameters(request: Request, term: Term) -> Term:
    """Write a term in letters, and any factor such as exp(-0.37*t) as a shape with fitted parameters."""
    product = ONE
    for atom, exponent in rewrite_in_letters(request, term):
        product = multiply(product, _match_family(request, atom, exponent))
    return product


def _match_letter(request: Request, atom: Atom, exponent: float) -> Term:
    """Return a factor as a whole power of a letter or of a root, or else unchanged."""
    if not atom.operands:
        return power(atom, exponent)
    alphabet = get_law_alphabet(request)
    if alphabet.get_powers(atom):  # it is a letter already
        return power(atom, exponent)

    inputs = list_atoms(atom.operands)
    candidates = [letter for letter in alphabet.letters if list_atoms(letter.operands) == inputs]
    candidates += [compound(root, atom.operands[0]) for root in ROOTS.values()]
    notation = request.table.notation
    atom_base, atom_exponent = notation.build_atom_expr(atom).as_base_exp()
    for letter in candidates:
        letter_base, letter_exponent = notation.build_atom_expr(letter).as_base_exp()
        if letter_base == atom_base:
            multiple = atom_exponent / letter_exponent
            if isinstance(multiple, sympy.Integer):
                return power(letter, exponent * int(multiple))
    return power(atom, exponent)


def _match_family(request: Request, atom: Atom, exponent: float) -> Term:
    """Return a factor that holds floats as one of the language's shapes with parameters, or else unchanged."""
    if not (atom.operands and atom.shape.template.has(sympy.Float)):
        return power(atom, exponent)
    notation = request.table.notation
    operand_wild = sympy.Wild("u")
    parameter_wilds = [sympy.Wild(name, properties=[lambda part: part.is_Float]) for name in ("k", "l")]

    for shape in get_law_alphabet(request).families:
        match = notation.build_atom_expr(atom).match(shape.substitute([operand_wild], parameter_wilds))
        if not match or not shape.parameters or len(match) != 1 + len(shape.parameters):
            continue
        operand = match[operand_wild]
        if operand.has(sympy.Float):
            continue
        terms = [rewrite_in_letters(request, term) for term in read_terms([operand], notation, pairs=True)]
        if len(terms) == 1:
            parameters = [match[wild] for wild in parameter_wilds if wild in match]
            return power(compound(shape, terms[0], parameters=parameters), exponent)
    return power(atom, exponent)
