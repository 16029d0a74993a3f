"""Plans: what sets one search of a call apart from the others, and the form that follows from it."""

import functools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from symciper import budgets
from symciper.algebra.language import Language
from symciper.algebra.lattice import Lattice
from symciper.algebra.links import IDENTITY, Link
from symciper.algebra.pieces import Fork, breaks_in, is_test, tree_of
from symciper.algebra.terms import COMPOUND, TARGET, Structure, Term, atoms_in
from symciper.fitting.form import Form
from symciper.noise.likelihood import Noise
from symciper.request.demands import Demands, Request
from symciper.scores.codes import structure_bits

LINK_BITS, PIECES_BITS = 3.0, 2.0


class Rung(NamedTuple):
    """One of the ever larger alphabets of laws.

    Attributes
    ----------
    bits
        Its code.
    delay, effort
        The work that cheaper searches have before it starts, and what it costs to refine the equations of one size.
    longest
        The most terms that are refined in it.
    without
        The fields of a `Language` that it leaves out.
    """

    bits: float
    delay: int
    effort: int
    longest: int
    without: tuple[str, ...]


RUNGS = (
    Rung(1, 0, 1, budgets.LAW_SIZE, ("functions", "pairs", "scaled", "fitted_exponents", "ratios", "nested")),
    Rung(2, 3, 2, budgets.LAW_SIZE, ("scaled", "fitted_exponents", "ratios", "nested")),
    Rung(3, 14, 2, budgets.LAW_SIZE, ("pairs", "scaled", "fitted_exponents", "nested")),
    Rung(4, 0, 6, budgets.SHORT_LAW, ("ratios", "nested")),
    Rung(5, 28, 1, budgets.SHORT_LAW, ("nested",)),
)
NESTED = Rung(4, 0, 0, budgets.LAW_SIZE, ("ratios",))  # which are nested sums themselves


@dataclass(frozen=True)
class Plan:
    """A search to make.

    Attributes
    ----------
    rung
        The alphabet of laws, or None for polynomials, which may be ``centred``.
    pieces
        "piecewise" or "tree", for polynomials with breaks.
    link
        One that the search chose, and pays for. A noise's own is not named here.
    max_degree, overshoot
        A lower degree than the user allows, and how many more terms. With more, its answer cannot be returned.
    initial
        The terms to start from, if not the user's.
    whole
        Whether it reads all of a table that others only scout on a sample.
    """

    noise: Noise
    rung: Rung | None = None
    link: Link = IDENTITY
    centred: bool = False
    max_degree: float = math.inf
    overshoot: int = 0
    initial: Structure = ()
    whole: bool = False
    pieces: str = ""

    def language(self, request: Request) -> Language | None:
        return self.rung and language_on(self.rung, request.options.laws or Language(), self.link)

    def form(self, request: Request) -> Form:
        logs = self.noise.link != IDENTITY and request.options.unbound
        if self.rung:
            alphabet, bits = request.law_alphabet(self.language(request)), self.rung.bits
        elif self.pieces == "tree":  # its leaves have the constants
            return Form(request.pieces_alphabet(True), None, self.noise.link, self.noise)
        elif self.pieces:
            alphabet, bits = request.pieces_alphabet(False, logs), PIECES_BITS
        else:
            alphabet = request.polynomial_alphabet(self.centred, logs)
            # The centres follow from the inputs, so their code only has to settle near ties.
            bits = 2 * math.log2(1 + sum(bool(atom.centre) for atom in alphabet.letters))
        if self.noise.link != IDENTITY:
            return Form(alphabet, request.options.constant is not False, self.noise.link, self.noise, bits)
        if self.link == IDENTITY:
            return Form(alphabet, request.options.constant, IDENTITY, self.noise, bits)
        return Form(alphabet, request.options.constant, self.link, self.noise, bits + LINK_BITS)

    def demands(self, request: Request) -> Demands:
        size = budgets.LAW_SIZE if self.rung else budgets.LAW_POLYNOMIAL_SIZE
        if self.pieces:
            size = budgets.TREE_SIZE if self.pieces == "tree" else budgets.PIECEWISE_SIZE
        elif not request.options.laws or self.initial or (request.options.language == "auto" and not self.rung):
            size = budgets.POLYNOMIAL_SIZE
        return request.demands(self.form(request), size, self.initial)


@functools.lru_cache(maxsize=256)
def language_on(rung: Rung, language: Language, link: Link) -> Language:
    """Return a language without what a rung leaves out, and without what a link would only repeat."""
    absent = (*rung.without, *["ratios"] * link.divides)
    language = replace(language, **{field: type(getattr(language, field))() for field in absent})
    return replace(language, functions=[name for name in language.functions if not (link.multiplies and name == "log")])


def cheapest_plan(request: Request, terms: Sequence[Term], link: Link, noise: Noise) -> Plan:
    """Return the plan in which some terms have the shortest code. So they cost the same, however they were found."""
    if breaks_in(terms) or any(map(is_test, atoms_in(terms))):
        return Plan(noise, pieces="tree" if isinstance(tree_of([(1.0, term) for term in terms]), Fork) else "piecewise")
    ordinary = (a.column not in (COMPOUND, TARGET.column) and e > 0 == e % 1 for term in terms for a, e in term)
    plans = [Plan(noise, rung, link) for rung in (*RUNGS, NESTED)]
    if link == IDENTITY and all(ordinary):
        polynomial = Plan(noise, centred=any(atom.centre for atom in atoms_in(terms)))
        if polynomial.centred or not request.options.laws:
            return polynomial
        plans.insert(0, polynomial)

    def priced() -> Iterator[tuple[float, Plan]]:
        for plan in plans:
            if all(map((form := plan.demands(request).form).alphabet.counts, terms)):
                degrees = sorted(map(form.alphabet.cost, terms))
                yield form.bits + structure_bits(degrees, Lattice(form.alphabet).group_size(degrees)), plan

    return min(priced(), key=lambda pair: pair[0], default=(0, Plan(noise, RUNGS[1], link)))[1]
