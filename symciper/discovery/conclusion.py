"""From the winning search to the outcome that the user gets."""

import functools
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from symciper.algebra.links import IDENTITY
from symciper.algebra.terms import ONE, columns_in, structure_of
from symciper.diagnostics.hazards import with_hazards
from symciper.diagnostics.verdict import Competitor, SearchSummary, decide_verdict
from symciper.discovery.finishing import finish_fits
from symciper.discovery.settings import DISCOVERY_SETTINGS
from symciper.errors import listing
from symciper.fitting.model_class import Fit
from symciper.fitting.problem import Problem
from symciper.laws import simplify
from symciper.laws.space import LawSpace
from symciper.notes import Note, Topic
from symciper.piecewise.space import BREAK_SPACES
from symciper.request.settings import REQUEST_SETTINGS
from symciper.requirements.choice import choose_under_requirements, with_promises
from symciper.results.fitted_model import FittedModel
from symciper.results.outcome import SearchOutcome, Verdict
from symciper.search.hall_of_fame import ScoredFit
from symciper.search.loop import Search
from symciper.search.scheduler import Scheduler


def run_and_report(scheduler: Scheduler) -> SearchOutcome:
    """Run an agenda, and report on its winner."""
    cut_short, limits = scheduler.run(), scheduler.request.requirements
    choice = choose_under_requirements(scheduler) if limits else None
    search, table, options = scheduler.searches[scheduler.winner], scheduler.table, scheduler.options
    best, problem, scorer = choice.best if choice else _best(search), search.problem, search.scorer
    capped = options.max_size is None and best.size >= search.refiner.constraints.max_size < scheduler.request.max_terms
    precise = options.has_tolerance or (options.precision is not None and scorer.is_exact(best.fit))
    late = cut_short and best.size > REQUEST_SETTINGS.max_size
    notes, witness = (
        [] if options.has_tolerance else [*scheduler.notes, *(() if late else _aliases(search, best))],
        None,
    )
    if capped := capped and not options.has_tolerance:
        text = f"The equation has reached the default cap of {best.size} terms. Raise max_size for more."
        notes.append(Note(Topic.SEARCH, text))
    if options.precision is not None and not precise:
        text = f"The precision {options.precision:g} was not reached: more terms would only fit the noise."
        notes.append(Note(Topic.PRECISION, text))
    if problem.table is not table:
        text = f"The search ended early, so this is the best on a sample of {problem.table.rows:,} rows."
        notes.append(Note(Topic.SEARCH, text))
    elif cut_short and table.rows > DISCOVERY_SETTINGS.quick_rows and not table.in_memory and not limits:
        witness = Problem(table.of(table.sample), problem.model_class)
        text = f"The search ended early, so RMSE and R² were measured on a sample of {len(table.sample):,} rows."
        notes.append(Note(Topic.SEARCH, text))
    front = list(_front(problem, choice.front if choice else search.beam.hall_of_fame.front.values(), best))
    others = [] if limits else sorted(search.beam.hall_of_fame.fitted, key=ScoredFit.rank)
    runners_up = [scored for scored in others if scored is not best][: DISCOVERY_SETTINGS.runners_up]
    fits = list(dict.fromkeys(scored.fit for scored in (best, *front, *runners_up)))
    choices = max(scorer.monomials(max([3, *map(search.refiner.cost, best.fit.terms)])), 1)
    scored = list(zip(fits, scorer.split_bits(fits), strict=True))
    built = finish_fits(problem, scored, options.score_name, choices, (), witness=witness)
    models = {
        fit: one.with_notes(*table.notes(columns_in(fit.terms)), *notes) for fit, one in zip(fits, built, strict=True)
    }
    if problem.model_class.alphabet.cuts and models[best.fit].equation.structure != best.node:  # its kinks were freed
        node, _ = search.lattice_builder.add(models[best.fit].equation.terms, best.node)
        search.lattice_builder.nodes[node].update(bits=best.bits, state="fitted")
    if choice:
        models[best.fit] = with_promises(problem, models[best.fit], choice.excess)
    models[best.fit] = with_hazards(problem, models[best.fit])
    verdict = _judge_winner(scheduler, best, models[best.fit], bool(cut_short))
    models[best.fit] = models[best.fit] if cut_short or limits else _plainest(scheduler, best, models[best.fit])
    scheduler.stats.seconds = scheduler.clock.seconds
    return SearchOutcome(
        models[best.fit],
        tuple(_ever_more_accurate([models[scored.fit] for scored in front], models[best.fit])),
        tuple(models[scored.fit] for scored in runners_up),
        search.lattice_builder.lattice,
        cut_short or ("max_size" if capped else "precision" if precise else "converged"),
        scheduler.stats,
        table.sample,
        verdict,
        table.aside,
    )


def _judge_winner(scheduler: Scheduler, best: ScoredFit, model: FittedModel, cut_short: bool) -> Verdict:
    """Gather what the searches met, and ask for the verdict on their winner."""
    winner, options = scheduler.searches[scheduler.winner], scheduler.options

    def finish(search: Search, fit: Fit) -> FittedModel:
        (bits,) = search.scorer.split_bits([fit])
        return finish_fits(search.problem, [(fit, bits)], model.statistics.score, model.statistics.candidate_count, ())[
            0
        ]

    def as_competitor(search: Search, scored: ScoredFit) -> Competitor:
        return Competitor(scored.bits, scored.fit, search.problem, functools.partial(finish, search, scored.fit))

    entrants = scheduler.eligible.values()
    same_rows = [search for search in entrants if search.problem.table is winner.problem.table]
    competitors = (as_competitor(search, scored) for search in same_rows for scored in search.beam.hall_of_fame.fitted)
    no_longer = [search for search in entrants if search.best.fit.parameter_count <= best.fit.parameter_count]
    in_series = any(search.checks.is_series for search in no_longer)
    advice = "look for a missing input, or fit a formula of your own"
    if not options.laws:
        advice = 'try language="laws", or "auto" to allow for breaks too'
    elif not options.pieces:
        advice = f'try language="auto" for breaks, {advice}'
    return decide_verdict(as_competitor(winner, best), model, SearchSummary(competitors, in_series, cut_short, advice))


def _best(search: Search) -> ScoredFit:
    """Return the shortest code, unless it just misses the precision and terms that really pay would meet it."""
    best, scorer = search.best, search.scorer
    for scored in sorted(search.beam.hall_of_fame.front.values(), key=ScoredFit.rank):
        if scorer.is_exact(scored.fit) and not scorer.is_exact(best.fit):
            unrewarded = search.problem.rows / 2 * np.log2(scorer.loss_floor / max(scored.fit.loss, 1e-300))
            return scored if scored.bits - unrewarded < best.bits else best
    return best


def _plainest(scheduler: Scheduler, best: ScoredFit, model: FittedModel) -> FittedModel:
    """Return a law in its shortest spelling. It keeps the bits of the one that was found, and follows it as a node."""
    laws, search, statistics = scheduler.options.laws, scheduler.searches[scheduler.winner], model.statistics
    free = (
        laws
        and laws.nested
        and scheduler.winner.language not in BREAK_SPACES
        and scheduler.operator.is_extended
        and not scheduler.options.names_terms
    )
    for top in reversed(list(simplify.plainer(model.equation))) if free and statistics.noise.link == IDENTITY else ():
        model_class, limits, _ = LawSpace(scheduler.winner.noise).set_up(scheduler.request)
        if not limits.obstacle(terms := structure_of(filter(None, top)), model_class.alphabet):
            problem = Problem(search.problem.table, replace(model_class, intercept=ONE in top))
            for fit in problem.fit([terms])[0]:
                if (
                    fit.parameter_count == best.fit.parameter_count
                    and fit.loss <= 1.001 * best.fit.loss + search.scorer.loss_floor
                ):
                    node, _ = search.lattice_builder.add(fit.terms, best.node)
                    search.lattice_builder.nodes[node].update(bits=best.bits, state="fitted")
                    about = statistics.score, statistics.candidate_count, statistics.notes
                    return finish_fits(problem, [(fit, statistics.bits)], *about)[0]
    return model


def _front(problem: Problem, others: Iterable[ScoredFit], best: ScoredFit) -> Iterator[ScoredFit]:
    """Yield the best of each size, up to the first that leaves only round-off."""
    for _, scored in sorted({scored.size: scored for scored in (*others, best)}.items()):
        yield scored
        if problem.rms_residual(scored.fit) ** 2 <= problem.round_off and scored.size >= best.size:
            return


def _ever_more_accurate(models: list[FittedModel], best: FittedModel) -> Iterator[FittedModel]:
    error = np.inf
    for model in models:
        if model is best or (
            model.statistics.rmse < error
            and (model.size > best.size) == (model.statistics.rmse < best.statistics.rmse)
            and model.size != best.size
        ):
            error = model.statistics.rmse
            yield model


def _aliases(search: Search, best: ScoredFit) -> Iterator[Note]:
    """Name the terms, of at most one degree more, that would do exactly what one of the equation's does."""
    problem, terms = search.problem, best.fit.terms
    if not terms or not problem.table.in_memory or not problem.model_class.linear or problem.model_class.alphabet.cuts:
        return
    grid, name = search.refiner.build_move_table(terms), problem.table.notation.name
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
        text = f"These rows cannot tell {name(terms[place])!r} from {listing(others, 4)}"
        yield Note(Topic.TERMS, f"{text}, so its coefficient may belong to either.")
