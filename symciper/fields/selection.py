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
from symciper.data.block import Block, MemorySource
from symciper.data.table import Table
from symciper.errors import InputError
from symciper.fields.regression import CorrectedFit, Misfit, Regression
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
        return fit.error_bits + sum(self.bits[column] + FIELD_SETTINGS.coefficient_bits for column in fit.columns)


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
    pilot: CorrectedFit | None = None
    min_share = settings.min_share
    finalists = {choices.required}
    for _ in range(settings.max_rounds):
        regression = Regression(form, choices.target, pilot, min_share)
        finalists |= _search(regression, choices, min_share, start=() if pilot is None else pilot.columns)
        ranked = _rank(regression, choices, finalists)
        if not ranked:
            raise InputError("The required terms cannot be told apart in these fields. Require fewer.")
        best = ranked[0]
        misfit = regression.measure_misfit(best)
        # Where no equation explains the rate, a term has to explain a fair part of what is left.
        next_share = max(settings.min_share, settings.misfit_share * misfit.low)
        if pilot is not None and best.columns == pilot.columns and next_share < 2 * min_share:
            break
        pilot = best
        min_share = next_share
    return Selection(choices, regression, best, misfit, near=ranked[1:])


def _search(regression: Regression, choices: Choices, min_share: float, start: Sequence[int]) -> set[tuple[int, ...]]:
    """Run the ordinary search, and return the candidates of its best few fits of each size."""
    columns = [column for column in choices.bits if regression.values[column].any() or column in choices.required]
    target = regression.values[choices.target]
    if not columns or not target.any():
        return set()
    options = Options(
        language="polynomial",
        max_degree=1,
        max_size=len(choices.required) + FIELD_SETTINGS.max_size,
        intercept=False,  # the constant is a candidate like any other, since its integrals differ from row to row
        precision=_PRECISION_SHARE * min_share / len(target) ** 0.5,
        require=[f"c{column}" for column in choices.required] or None,
    )
    request = Request(_build_table(regression, columns), options)
    structure = build_structure(power(Atom(columns.index(column))) for column in start)
    task = SearchTask(SearchSpace(ABSOLUTE), starts=(structure,))
    scheduler = Scheduler(request, Clock(None, progress=False), [lambda _: [task]])
    try:
        if scheduler.run() == "interrupted":
            raise KeyboardInterrupt
    except InputError:  # the required terms cannot be fitted
        return set()

    finalists = set()
    for ranked in scheduler.searches[task.space].beam.hall_of_fame.by_size.values():
        for scored in ranked[: FIELD_SETTINGS.finalists_per_size]:
            finalists.add(tuple(columns[index] for index in list_columns(scored.fit.terms)))
    return finalists


def _build_table(regression: Regression, columns: list[int]) -> Table:
    """Present some columns of a regression as a table that the ordinary search can read."""
    cells = regression.values[[*columns, regression.target]]
    block = Block(cells[:-1], cells[-1])
    return Table(
        notation=Notation(tuple(Column(f"c{column}") for column in columns)),
        source=MemorySource(block),
        sample=block,
        in_memory=True,
        rows=len(block),
        weight=float(len(block)),
        low=cells.min(axis=1),
        high=cells.max(axis=1),
    )


def _rank(regression: Regression, choices: Choices, finalists: set[tuple[int, ...]]) -> list[CorrectedFit]:
    """Return the best of the fits whose terms all stand out from the noise, and then those that are nearly as good."""
    fits = [fit for fit in map(regression.fit, sorted(finalists)) if fit is not None]
    ranked: list[CorrectedFit] = []
    for fit in sorted(fits, key=choices.count_bits):
        if ranked and choices.count_bits(fit) > choices.count_bits(ranked[0]) + FIELD_SETTINGS.rival_bits:
            break
        if _is_significant(regression, fit, choices.required):
            ranked.append(fit)
    return ranked


def _is_significant(regression: Regression, fit: CorrectedFit, required: Sequence[int]) -> bool:
    """Whether each free coefficient differs from 0. A column of mere noise can have few bits, but fails this test."""
    is_free = [column not in required for column in fit.columns]
    if not any(is_free):
        return True
    standard_errors = np.linalg.norm(regression.compute_covariance_root(fit, misfit=0), axis=1)
    return bool(np.all((np.abs(fit.coefficients) > FIELD_SETTINGS.min_t_value * standard_errors)[is_free]))
