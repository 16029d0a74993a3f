"""Choosing the terms of one equation.

The weighted weak form is a table with a column for each candidate, on which the ordinary search looks for a sum of
columns. Its finalists are refitted with allowance for the noise in the columns, and the one with the fewest bits gives
the weights of the next round.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from symciper.algebra.notation import Column, Notation
from symciper.algebra.terms import Atom, build_structure, list_columns, power
from symciper.data.block import Block
from symciper.data.table import Table
from symciper.errors import InputError
from symciper.fields.regression import BITS_PER_CHI_SQUARED, CorrectedFit, Misfit, Regression
from symciper.fields.settings import FIELD_SETTINGS
from symciper.fields.weak_form import WeakForm
from symciper.noise.normal import ABSOLUTE
from symciper.request.options import Options
from symciper.request.request import Request
from symciper.search.clock import Clock
from symciper.search.scheduler import Scheduler, SearchTask
from symciper.search.space import SearchSpace

# The search goes on to this share of the smallest term that could pay, so that its finalists include a longer equation.
_PRECISION_SHARE = 0.3


class Choices(NamedTuple):
    """What one equation may be made of. Candidates are given by their indices in the weak form.

    Attributes
    ----------
    target
        The rate on its left side.
    bits
        The candidates that it may have, each with the bits that name it.
    required
        Those that it must have.
    """

    target: int
    bits: dict[int, float]
    required: tuple[int, ...]

    def count_bits(self, fit: CorrectedFit) -> float:
        """Return the description length of a fit."""
        return fit.error_bits + sum(map(self.count_term_bits, fit.columns))

    def count_term_bits(self, column: int) -> float:
        return self.bits[column] + FIELD_SETTINGS.coefficient_bits


class Selection(NamedTuple):
    """The chosen equation of one field.

    Attributes
    ----------
    regression
        The last round's regression.
    best, misfit
        The fit with the fewest bits, and how much of the rate it misses.
    near
        The other fits that have nearly as few bits, the best first.
    """

    choices: Choices
    regression: Regression
    best: CorrectedFit
    misfit: Misfit
    near: list[CorrectedFit]


def select_terms(form: WeakForm, choices: Choices) -> Selection:
    """Search and weight the rows in turn, until the same terms win twice."""
    settings = FIELD_SETTINGS
    usable = [column for column in choices.bits if form.values[column].any()]
    common_count = min(settings.first_round_candidates, form.values.shape[1] // 2)
    common = sorted(usable, key=choices.bits.__getitem__)[:common_count]

    finalists = {choices.required}
    pilot: CorrectedFit | None = None
    for _ in range(settings.max_rounds):
        regression = Regression(form, choices.target, pilot, settings.min_share)
        if pilot is None:
            finalists |= _search(regression, common, choices.required, start=common)
        else:
            finalists |= _search(regression, usable, choices.required, start=pilot.columns)
        best, *near = _rank(regression, choices, finalists)
        if pilot is not None and best.columns == pilot.columns:
            break
        pilot = best

    # Where no equation explains the rate, a term has to explain a fair part of what is left.
    min_share = settings.misfit_share * regression.measure_misfit(best).low
    if min_share > settings.min_share:
        regression = Regression(form, choices.target, best, min_share)
        best, *near = _rank(regression, choices, finalists)
    return Selection(choices, regression, best, regression.measure_misfit(best), near)


def _search(
    regression: Regression, offered: Sequence[int], required: Sequence[int], start: Sequence[int]
) -> set[tuple[int, ...]]:
    """Run the ordinary search among some candidates, and return those of its best few fits of each size."""
    columns = sorted({*offered, *required})
    target = regression.values[regression.target]
    if not columns or not target.any():
        return set()
    max_size = len(required) + FIELD_SETTINGS.max_size
    options = Options(
        language="polynomial",
        max_degree=1,
        max_size=max(max_size, len({*start, *required})),
        intercept=False,  # the constant is a candidate like any other, since its integrals differ from row to row
        precision=_PRECISION_SHARE * FIELD_SETTINGS.min_share / len(target) ** 0.5,
        require=[f"c{column}" for column in required] or None,
    )
    request = Request(_build_table(regression, columns), options)
    structure = build_structure(power(Atom(columns.index(column))) for column in start)
    # The start has a search of its own, or it would crowd the short equations out of the beam.
    tasks = [SearchTask(SearchSpace(ABSOLUTE)), SearchTask(SearchSpace(ABSOLUTE, initial=structure))]
    scheduler = Scheduler(request, Clock(None, progress=False), [lambda _: tasks])
    try:
        if scheduler.run() == "interrupted":
            raise KeyboardInterrupt
    except InputError:  # the required terms cannot be fitted
        return set()

    finalists = set()
    for search in scheduler.searches.values():
        for size in range(max_size + 1):
            for scored in search.beam.hall_of_fame.by_size[size][: FIELD_SETTINGS.finalists_per_size]:
                finalists.add(tuple(columns[index] for index in list_columns(scored.fit.terms)))
    return finalists


def _build_table(regression: Regression, columns: list[int]) -> Table:
    """Present some columns of a regression as a table that the ordinary search can read."""
    cells = regression.subtract_noise(columns)
    notation = Notation(tuple(Column(f"c{column}") for column in columns))
    return Table.from_block(notation, Block(cells[:-1], cells[-1]))


def _rank(regression: Regression, choices: Choices, finalists: set[tuple[int, ...]]) -> list[CorrectedFit]:
    """Return the best of the fits whose terms all stand out from the noise, and then those that are nearly as good."""
    fits = [fit for fit in map(regression.fit, sorted(finalists)) if fit is not None]
    ranked: list[CorrectedFit] = []
    for fit in sorted(fits, key=choices.count_bits):
        if ranked and choices.count_bits(fit) > choices.count_bits(ranked[0]) + FIELD_SETTINGS.rival_bits:
            break
        if _is_significant(regression, choices, fit):
            ranked.append(fit)
    if not ranked:
        raise InputError("The required terms cannot be told apart in these fields. Require fewer.")
    return ranked


def _is_significant(regression: Regression, choices: Choices, fit: CorrectedFit) -> bool:
    """Whether each free term also pays by Wald's test. A column of mere noise can lower the ratio, but fails this."""
    free = [index for index, column in enumerate(fit.columns) if column not in choices.required]
    if not free:
        return True
    standard_errors = np.linalg.norm(regression.compute_covariance_root(fit, misfit=0), axis=1)
    for index in free:
        needed_chi_squared = choices.count_term_bits(fit.columns[index]) / BITS_PER_CHI_SQUARED
        if not fit.coefficients[index] ** 2 > needed_chi_squared * standard_errors[index] ** 2:
            return False
    return True
