"""From the winning search to the result that the user gets."""

import math
from collections.abc import Iterator

import numpy as np

from symciper.algebra.terms import columns_in
from symciper.errors import listing
from symciper.fitting.problem import Problem
from symciper.model.build import build_models
from symciper.model.model import Model
from symciper.model.result import Result
from symciper.search.beam import BeamSearch
from symciper.search.campaign import Campaign
from symciper.search.standings import Scored

RUNNERS_UP = 10
QUICK_ROWS = 200_000  # a pass over this many rows is too short to matter to a time limit


def verdict(campaign: Campaign, cut_short: str | None) -> Result:
    search, table, options = campaign.leader, campaign.table, campaign.options
    best, problem = _best(search), search.problem
    room = math.floor(min(table.weight, len(table.sample)) - 2)
    capped = options.max_size is None and len(best.fit.terms) >= search.refiner.constraints.max_size < room
    precise = options.precision is not None and best.fit.rss <= search.judge.floor
    notes, witness = [*table.notes, *campaign.notes, *_aliases(search, best)], None
    if capped:
        notes.append(
            f"The equation has reached the default cap of {len(best.fit.terms)} terms. Raise max_size for more."
        )
    if options.precision is not None and not precise:
        notes.append(f"The precision {options.precision:g} was not reached: more terms would only fit the noise.")
    if problem.table is not table:
        notes.append(f"The search ended early, so this is the best on a sample of {problem.table.rows:,} rows.")
    elif cut_short and table.rows > QUICK_ROWS and not table.complete:
        witness = Problem(table.of(table.sample), problem.form)
        notes.append(f"The search ended early, so RMSE and R² were measured on a sample of {len(table.sample):,} rows.")
    front = list(_front(search, best))
    runners_up = [scored for scored in sorted(search.standings.fitted, key=Scored.rank) if scored is not best][
        :RUNNERS_UP
    ]
    fits = list(dict.fromkeys(fit for _, fit in (best, *front, *runners_up)))
    degree = max(min(3, search.refiner.constraints.max_degree), *search.lattice._degrees(best.fit.terms), 1)
    scored = list(zip(fits, search.judge.parts(fits), strict=True))
    built = build_models(
        problem,
        scored,
        options.score_name,
        search.judge.monomials(int(degree)),
        tuple(notes),
        witness=witness,
    )
    models = dict(zip(fits, built, strict=True))
    campaign.stats.seconds = campaign.clock.seconds
    return Result(
        models[best.fit],
        tuple(_ever_more_accurate([models[fit] for _, fit in front], models[best.fit])),
        tuple(models[fit] for _, fit in runners_up),
        search.lattice,
        cut_short or ("max_size" if capped else "precision" if precise else "converged"),
        campaign.stats,
        _sample=table.sample,
    )


def _best(search: BeamSearch) -> Scored:
    """Return the shortest code, unless it just misses the precision and terms that really pay would meet it."""
    best, judge = search.best, search.judge
    for scored in sorted(search.standings.front.values(), key=Scored.rank):
        if best.fit.rss > judge.floor >= scored.fit.rss:
            unrewarded = search.problem.rows / 2 * np.log2(judge.floor / max(scored.fit.rss, 1e-300))
            return scored if scored.bits - unrewarded < best.bits else best
    return best


def _front(search: BeamSearch, best: Scored) -> Iterator[Scored]:
    """Yield the best of each size, up to the first that leaves only round-off."""
    for _, scored in sorted((search.standings.front | {len(best.fit.terms): best}).items()):
        yield scored
        if scored.fit.rss <= search.problem.floor * search.problem.rows and len(scored.fit.terms) >= len(
            best.fit.terms
        ):
            return


def _ever_more_accurate(models: list[Model], best: Model) -> Iterator[Model]:
    error = np.inf
    for model in models:
        if model is best or (model.rmse < error and (model.size > best.size or model.rmse > best.rmse)):
            error = model.rmse
            yield model


def _aliases(search: BeamSearch, best: Scored) -> Iterator[str]:
    """Name the terms, of at most one degree more, that would do exactly what one of the equation's does."""
    problem, terms = search.problem, best.fit.terms
    if not terms or not problem.table.complete or not problem.form.linear:
        return
    grid, name = search.refiner.grid(terms), problem.table.notation.name
    (geometry,) = problem.geometries([best.fit], [grid])
    twins: dict[int, dict[str, None]] = {}
    for column in np.flatnonzero((grid.costs[:-1] > 0) & (geometry.d < geometry.doubt)).tolist():
        shares = geometry.u[:, column] ** 2 / geometry.h
        alone = np.flatnonzero(shares > 1e7 * geometry.doubt[column])
        if len(alone) == 1 and (other := grid.incoming(column)) not in terms:
            term = terms[alone[0]]
            if grid.costs[column] <= search.refiner.cost(term) + 1 and columns_in([other]) != columns_in([term]):
                twins.setdefault(int(alone[0]), {})[name(other)] = None
    for place, others in sorted(twins.items()):
        own = name(terms[place])
        yield f"These rows cannot tell {own!r} from {listing(others, 4)}, so its coefficient may belong to either."
