"""Fitting terms that are given, and scoring them as a search would."""

import functools
import itertools
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import sympy

from symciper.algebra.constraints import Constraints
from symciper.algebra.lattice import Ledger
from symciper.algebra.links import IDENTITY, Link
from symciper.algebra.reading import read_terms
from symciper.algebra.shapes.roots import ROOTS
from symciper.algebra.terms import ONE, Atom, Term, atoms_in, columns_in, compound, multiply, power, structure_of
from symciper.errors import InputError, SymciperWarning
from symciper.findings.build import findings_of
from symciper.findings.evidence import Finding
from symciper.fitting.form import Fit
from symciper.fitting.problem import Problem
from symciper.noise.likelihood import Noise
from symciper.notes import Note, Topic
from symciper.request.demands import Request, read_rows
from symciper.request.options import Options
from symciper.scores import SCORES
from symciper.search.judge import Judge
from symciper.search.plans import cheapest_plan

MAX_NOTES = 20
REFIT_OPTIONS = ("sample_weight", "sigma", "missing", "score", "precision")


def refitted(finding: Finding, X: Any, y: Any, given: Mapping[str, Any]) -> Finding:
    equation, evidence = finding.equation, finding.evidence
    options = Options.of({"score": evidence.score if evidence.score in SCORES else "nml", **given}, REFIT_OPTIONS)
    if options.sigma is None and not evidence.noise.known:
        options = replace(options, noise=evidence.noise.name)
    request = Request(read_rows(X, finding.target if y is None else y, options, finding.like), options)
    return fit_given(request, equation.terms, equation.intercept is not None, equation.link)


@np.errstate(all="ignore")
def fit_given(request: Request, terms: Sequence[Term], constant: bool | None, link: Link = IDENTITY) -> Finding:
    """Fit some terms. One that the rows cannot tell from those before it is left out, with a warning."""
    table, options, (first, *others) = request.table, request.options, request.options.noises
    used = columns_in(terms)
    if unread := [index for index in used if index in table.unread]:
        raise InputError(f"The formula names a column that cannot be used. {table.idle[unread[0]]}")
    if options.laws:
        terms = [_respelt(term, functools.partial(_in_letters, request)) for term in terms]

    priced = functools.partial(_respelt, spell=functools.partial(_with_numbers, request)) if options.laws else tuple

    def judge_for(noise: Noise) -> Judge:
        plan = cheapest_plan(request, list(map(priced, terms)), link, noise)
        form = replace(plan, centred=False).demands(request).form  # the terms bring their own centres
        form = replace(
            form, alphabet=form.alphabet.including(map(priced, terms)), intercept=constant, bits=plan.form(request).bits
        )
        return Judge(Problem(table, form), Ledger(form.alphabet), options, Constraints())

    judge, losses = judge_for(first), list[str]()
    if not (fits := _fits(judge.problem, terms)):
        terms, losses = _told_apart(judge.problem, terms)
        for loss in losses:
            warnings.warn(loss, SymciperWarning, stacklevel=4)
    if not (choices := [(judge, fit) for fit in fits or _fits(judge.problem, terms)]):
        raise InputError("This equation cannot be fitted to these rows: it is undefined on some of them.")
    for other in (judge_for(noise) for noise in others if not noise.fault(table) and not judge.is_exact(choices[0][1])):
        choices += [(other, fit) for fit in _fits(other.problem, terms) if other.problem.is_credible(fit)]
    bits, judge, fit = min(((j.parts([_as_found(f, priced)])[0], j, f) for j, f in choices), key=lambda c: sum(c[0]))
    notes = *table.notes(used), *(Note(Topic.TERMS, loss) for loss in losses)
    return findings_of(judge.problem, [(fit, bits)], options.score_name, 0, notes, terms)[0]


def _respelt(term: Term, spell: Callable[[Atom, float], Term]) -> Term:
    return functools.reduce(multiply, itertools.starmap(spell, term), ONE)


def _as_found(fit: Fit, priced: Callable[[Term], Term]) -> Fit:
    """Return a fit that pays for the numbers inside its factors too: they stay as given, but someone fitted them."""
    equation = replace(fit.equation, terms=tuple(map(priced, fit.terms)))
    return replace(
        fit, equation=equation, columns=fit.columns + [0] * (len(equation.numbers) - len(fit.equation.numbers))
    )


def _with_numbers(request: Request, atom: Atom, exponent: float) -> Term:
    """Spell a factor such as exp(-0.37*t) as a shape with fitted numbers, if the language has one."""
    notation, alphabet = request.table.notation, request.law_alphabet(request.options.laws)
    wilds = [sympy.Wild(name, properties=[lambda part: part.is_Float]) for name in "kl"]
    for shape in alphabet.families if atom.operands and atom.shape.template.has(sympy.Float) else ():
        found = notation.atom(atom).match(shape.filled([operand := sympy.Wild("u")], wilds)) or {}
        if len(found) == 1 + len(shape.numbers) > 1 and not found[operand].has(sympy.Float):
            terms = [
                _respelt(t, functools.partial(_in_letters, request))
                for t in read_terms([found[operand]], notation, pairs=True)
            ]
            if len(terms) == 1:
                return power(
                    compound(shape, *terms, numbers=[found[wild] for wild in wilds if wild in found]), exponent
                )
    return power(atom, exponent)


def _in_letters(request: Request, atom: Atom, exponent: float) -> Term:
    """Spell a factor as a search for laws would, where a formula has another way: exp(-2*x), or x^(4/5)."""
    notation, alphabet = request.table.notation, request.law_alphabet(request.options.laws)
    if atom.operands and not alphabet.powers(atom):
        letters = [
            letter
            for letter in alphabet.letters
            if letter.operands and atoms_in(letter.operands) == atoms_in(atom.operands)
        ]
        for letter in (*letters, *(compound(root, atom.operands[0]) for root in ROOTS.values())):
            (base, unit), (own, wanted) = (notation.atom(one).as_base_exp() for one in (letter, atom))
            if base == own and isinstance(times := wanted / unit, sympy.Integer):
                return power(letter, exponent * int(times))
    return power(atom, exponent)


def _fits(problem: Problem, terms: Sequence[Term]) -> list[Fit]:
    return problem.fit([structure_of(terms)])[0]


def _told_apart(problem: Problem, terms: Sequence[Term]) -> tuple[list[Term], list[str]]:
    """Return the terms that the rows can tell from those before them, and a note on each of the others."""
    name = functools.cache(problem.table.notation.name)
    kept: list[Term] = []
    notes: list[str] = []
    for place, term in enumerate(terms):
        rest = len(terms) - place
        if rest > MAX_NOTES and len(kept) + (problem.form.intercept is True) >= problem.table.rows:
            return kept, [*notes, f"The last {rest:,} terms, from {name(term)} on, were left out: no rows remain."]
        if _fits(problem, [*kept, term]):
            kept.append(term)
        else:
            notes.append(_left_out(problem, term, kept, name))
    return kept, notes


def _left_out(problem: Problem, term: Term, kept: list[Term], name: Callable[[Term], str]) -> str:
    places, factor = problem.factor([*kept, term])
    if not np.isfinite(factor[:, places[term]]).all():
        raise InputError(
            f"The term {name(term)} is undefined or too large on some rows. Leave out the term, or the rows."
        )
    names = {0: "the constant"} if problem.form.intercept is True else {}
    names |= {places[other]: name(other) for other in kept}
    others = factor[:, list(names)]
    shares = np.linalg.lstsq(others / np.linalg.norm(others, axis=0), factor[:, places[term]], rcond=None)[0]
    twins = list(itertools.compress(names.values(), np.abs(shares) > 1e-6 * np.abs(shares).max(initial=0)))
    mixture = " and ".join(twins) if len(twins) <= 4 else f"a sum of {len(twins)} others"
    reason = f"these rows cannot tell it from {mixture}" if twins else "it is zero in every row"
    return f"The term {name(term)} was left out: {reason}."
