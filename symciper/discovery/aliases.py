"""Finding aliased terms: terms outside an equation that would fit the rows exactly as one of its own terms does."""

from collections.abc import Iterator

import numpy as np

from symciper.algebra.terms import Structure, list_columns
from symciper.errors import format_items
from symciper.notes import Note, Topic
from symciper.search.loop import Search

ROUND_OFF_MARGIN = 1e7  # a term takes part in an alias if its share exceeds the round-off by this factor
MAX_NAMED_ALIASES = 4


def describe_aliases(search: Search, terms: Structure) -> Iterator[Note]:
    """Yield a note for each of some terms that has aliases in other columns, of at most one degree more."""
    problem = search.problem
    if (
        not terms
        or not problem.table.in_memory
        or not problem.model_class.is_always_linear
        or problem.model_class.alphabet.breakpoints
    ):
        return
    (fits,) = problem.fit([terms])
    if not fits or fits[0].terms != terms:
        return
    name = problem.table.notation.format_term
    moves = search.refiner.build_move_table(terms)
    (projections,) = problem.project_moves(fits[:1], [moves])

    # A candidate term is a combination of the fit's terms if its distance from their span is only round-off.
    is_dependent = (moves.costs[:-1] > 0) & (projections.unexplained < projections.round_off)
    aliases: dict[int, list[str]] = {}
    for column in np.flatnonzero(is_dependent).tolist():
        shares = projections.slopes[:, column] ** 2 / projections.inverse_diagonal
        involved = np.flatnonzero(shares > ROUND_OFF_MARGIN * projections.round_off[column])
        if len(involved) != 1:
            continue
        candidate = moves.get_added_term(column)
        if candidate in terms:
            continue
        index = int(involved[0])
        is_about_as_simple = moves.costs[column] <= search.refiner.compute_cost(terms[index]) + 1
        if is_about_as_simple and list_columns([candidate]) != list_columns([terms[index]]):
            aliases.setdefault(index, []).append(name(candidate))

    for index, names in sorted(aliases.items()):
        listed = format_items(dict.fromkeys(names), MAX_NAMED_ALIASES)
        text = f"These rows cannot tell {name(terms[index])!r} from {listed}, so its coefficient may belong to either."
        yield Note(Topic.TERMS, text)
