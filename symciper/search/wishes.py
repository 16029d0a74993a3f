"""The user's constraints and starting terms, spelt in one form's alphabet."""

import math
from typing import Any, NamedTuple

from symciper.algebra.alphabet import Alphabet
from symciper.algebra.constraints import Constraints
from symciper.algebra.notation import Notation
from symciper.algebra.reading import read_terms
from symciper.algebra.terms import Atom, Structure, Term, columns_in, structure_of
from symciper.data.table import Table
from symciper.errors import InputError
from symciper.search.options import Options

DEFAULT_MAX_SIZE = 60
HIGHEST_DEGREE = 100

NAMING = ("initial", "sub_of", "super_of", "require", "forbid")


class Wishes(NamedTuple):
    """An alphabet that can spell what the user named, the constraints in it, and where to start."""

    alphabet: Alphabet
    constraints: Constraints
    starts: list[Structure]


def read_option(formula: Any, option: str, notation: Notation, pairs: bool) -> tuple[Term, ...]:
    try:
        return () if formula is None else read_terms(formula, notation, pairs=pairs)
    except InputError as error:
        raise InputError(f"{option}: {error}") from None


def wishes_in(alphabet: Alphabet, table: Table, options: Options, max_degree: float = math.inf) -> Wishes:
    centred = {Atom(atom.column): atom for atom in alphabet.letters if atom.shape == "centred"}
    named = {}
    for option in NAMING:
        terms = read_option(getattr(options, option), option, table.notation, options.language != "polynomial")
        named[option] = structure_of(tuple(sorted((centred.get(a, a), e) for a, e in term)) for term in terms)
    needed = (*named["initial"], *named["super_of"], *named["require"])
    if idle := [index for index in columns_in(needed) if index in table.idle]:
        name = table.notation.columns[idle[0]].name
        reason = next(note for note in table.notes if note.startswith(f"Column {name!r}"))
        raise InputError(f"The constraints call for a column that cannot be used. {reason}")
    alphabet = alphabet.including(needed)
    # Two rows to spare leave something to judge an equation by.
    room = max(min(table.weight, len(table.sample)) - 2, len(needed))
    default = max(DEFAULT_MAX_SIZE, len(needed)) if options.refinement == "extended" else math.inf
    constraints = Constraints(
        math.floor(min(default if options.max_size is None else options.max_size, room)),
        math.inf if options.max_length is None else options.max_length,
        min(HIGHEST_DEGREE if options.max_degree is None else options.max_degree, max_degree),
        None if options.sub_of is None else named["sub_of"],
        named["super_of"],
        named["require"],
        named["forbid"],
        options.hierarchy,
    )
    return Wishes(alphabet, constraints, constraints.starts(alphabet, named["initial"]))
