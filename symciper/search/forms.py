"""Choosing among forms: search each that is worth it, and keep the shortest code."""

import math
from collections.abc import Sequence
from dataclasses import replace

from symciper.algebra.links import IDENTITY, Link
from symciper.algebra.terms import Term, atoms_in
from symciper.data.table import Table
from symciper.fitting.form import Form
from symciper.model.result import Result
from symciper.search.alphabets import polynomial_alphabet
from symciper.search.campaign import Campaign
from symciper.search.clock import Clock, OutOfTime
from symciper.search.options import Options
from symciper.search.verdict import verdict
from symciper.search.wishes import NAMING


def search(table: Table, options: Options, clock: Clock) -> Result:
    """Search a table. Out of time or interrupted, return the best so far."""
    campaign, cut_short = Campaign(table, options, clock), None
    try:
        for form in polynomial_forms(table, options):
            campaign.enter(campaign.begin(form))
        if campaign.scouting is not table:
            campaign.decide_on_all_rows()
    except (OutOfTime, KeyboardInterrupt) as error:
        if not campaign.entrants:
            raise
        cut_short = "time_limit" if isinstance(error, OutOfTime) else "interrupted"
    finally:
        clock.stop()
    return verdict(campaign, cut_short)


def polynomial_forms(table: Table, options: Options) -> list[Form]:
    raw = Form(polynomial_alphabet(table), options.constant, relative=options.noise == "relative")
    automatic = isinstance(options.center, str)
    if not options.center or (automatic and any(getattr(options, name) is not None for name in NAMING)):
        return [raw]
    alphabet = polynomial_alphabet(table, centre=True)
    centred = replace(raw, alphabet=alphabet, bits=centring_bits(sum(a.shape == "centred" for a in alphabet.letters)))
    return [centred] if not automatic else [raw, centred] if centred.bits else [raw]


def form_for(table: Table, terms: Sequence[Term], constant: bool | None, relative: bool, link: Link = IDENTITY) -> Form:
    """Return the form in which a search would have found some terms, so that their bits compare."""
    alphabet = polynomial_alphabet(table, centre=any(atom.shape == "centred" for atom in atoms_in(terms)))
    bits = centring_bits(sum(atom.shape == "centred" for atom in alphabet.letters))
    return Form(polynomial_alphabet(table).including(terms), constant, link, relative, bits)


def centring_bits(centres: int) -> float:
    """Return the charge for centring. The centres follow from the inputs, so it only has to settle near ties."""
    return 2 * math.log2(1 + centres)
