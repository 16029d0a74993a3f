"""Choosing among forms: search each that is worth it, and keep the shortest code."""

import math
from collections.abc import Sequence
from dataclasses import replace

from symciper.algebra.language import Language
from symciper.algebra.links import IDENTITY, Link
from symciper.algebra.terms import COMPOUND, TARGET, Term, atoms_in
from symciper.data.table import Table
from symciper.fitting.form import Form
from symciper.model.result import Result
from symciper.search.alphabets import polynomial_alphabet
from symciper.search.campaign import Campaign
from symciper.search.clock import Clock, OutOfTime
from symciper.search.laws import MAX_LAW_SIZE, RUNGS, law_form, search_laws
from symciper.search.noise import prefers_other_noise
from symciper.search.options import Options
from symciper.search.restraint import restrain
from symciper.search.verdict import verdict
from symciper.search.wishes import DEFAULT_MAX_SIZE


def search(table: Table, options: Options, clock: Clock) -> Result:
    """Search a table. Out of time or interrupted, return the best so far."""
    campaign, cut_short = Campaign(table, options, clock), None
    try:
        if options.laws:
            search_laws(campaign, options.laws)
        search_polynomials(campaign)
        if campaign.operator.wide:
            campaign.overshoot()
            campaign.decide_on_all_rows()
            restrain(campaign)
    except (OutOfTime, KeyboardInterrupt) as error:
        if not campaign.entrants:
            raise
        cut_short = "time_limit" if isinstance(error, OutOfTime) else "interrupted"
    finally:
        clock.stop()
    return verdict(campaign, cut_short)


def search_polynomials(campaign: Campaign) -> None:
    """Search plain polynomials. They also compete with laws, whose larger alphabet makes their code longer."""
    options = campaign.options
    relative = campaign.leader.problem.form.relative if campaign.entrants else options.noise == "relative"
    for form in polynomial_forms(campaign.table, options, relative):
        campaign.enter(campaign.begin(form, max_size=MAX_LAW_SIZE if options.laws else DEFAULT_MAX_SIZE))
    if not options.laws and prefers_other_noise(campaign):
        campaign.enter(campaign.begin(replace(campaign.leader.problem.form, relative=True), like=campaign.leader))


def polynomial_forms(table: Table, options: Options, relative: bool) -> list[Form]:
    raw = Form(polynomial_alphabet(table), options.constant, relative=relative)
    automatic = isinstance(options.center, str)
    if not options.center or (automatic and options.names_terms):
        return [raw]
    alphabet = polynomial_alphabet(table, centre=True)
    centred = replace(raw, alphabet=alphabet, bits=centring_bits(sum(a.shape == "centred" for a in alphabet.letters)))
    return [centred] if not automatic else [raw, centred] if centred.bits else [raw]


def form_for(
    table: Table,
    terms: Sequence[Term],
    constant: bool | None,
    relative: bool,
    link: Link = IDENTITY,
    laws: Language | None = None,
) -> Form:
    """Return the form in which a search would have found some terms, so that their bits compare."""
    plain = all(
        atom.column not in (COMPOUND, TARGET.column) and power > 0 == power % 1
        for term in terms
        for atom, power in term
    )
    if link != IDENTITY or not plain:
        forms = [law_form(table, laws or Language(), rung, link, constant, relative) for rung in RUNGS]
        form = next((form for form in forms if all(map(form.alphabet.allows, terms))), forms[1])
        return replace(form, alphabet=form.alphabet.including(terms))
    alphabet = polynomial_alphabet(table, centre=any(atom.shape == "centred" for atom in atoms_in(terms)))
    bits = centring_bits(sum(atom.shape == "centred" for atom in alphabet.letters))
    return Form(polynomial_alphabet(table).including(terms), constant, link, relative, bits)


def centring_bits(centres: int) -> float:
    """Return the charge for centring. The centres follow from the inputs, so it only has to settle near ties."""
    return 2 * math.log2(1 + centres)
