"""Running a scheduler, and building the outcome that the user gets from its winning search."""

import functools
import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from symciper.algebra.links import IDENTITY
from symciper.algebra.pieces import list_breakpoints
from symciper.algebra.terms import ONE, Structure, build_structure, list_columns
from symciper.diagnostics.hazards import add_hazard_notes
from symciper.diagnostics.rivals import Competitor, Rivalry
from symciper.diagnostics.verdict import SearchSummary, decide_verdict
from symciper.discovery.aliases import describe_aliases
from symciper.discovery.finishing import finish_fits
from symciper.discovery.settings import DISCOVERY_SETTINGS
from symciper.familiar.rules import list_few_inputs
from symciper.fitting.model_class import Fit
from symciper.fitting.problem import Problem
from symciper.laws import simplify
from symciper.laws.space import LawSpace
from symciper.notes import Note, Topic
from symciper.piecewise.space import BREAK_SPACES
from symciper.request.options import Options
from symciper.request.settings import REQUEST_SETTINGS
from symciper.requirements.choice import add_requirement_notes, choose_under_requirements
from symciper.results.fitted_model import FittedModel
from symciper.results.outcome import SearchOutcome, Verdict
from symciper.search.hall_of_fame import TIE_BITS, ScoredFit
from symciper.search.loop import Search
from symciper.search.scheduler import Scheduler


def run_and_report(scheduler: Scheduler) -> SearchOutcome:
    """Run a scheduler, and report the best equation of its winner, with the front, the runners-up and the verdict."""
    early_stop = scheduler.run()
    cut_short = early_stop is not None

    # Requirements can change the winner, so they come first.
    choice = choose_under_requirements(scheduler) if scheduler.request.requirements else None
    search = scheduler.searches[scheduler.winner]
    if choice is None:
        best = _choose_best(search)
        front = _trim_front(search.problem, search.beam.hall_of_fame.front.values(), best)
        runners_up = _select_runners_up(search, best)
    else:
        best = choice.best
        front = _trim_front(search.problem, choice.front, best)
        runners_up = []

    models = _finish_models(scheduler, best, [*front, *runners_up], cut_short)
    model = models[best.fit]
    if search.problem.model_class.alphabet.breakpoints and model.equation.structure != best.node:
        _add_final_node(search, model.equation.terms, best)  # finishing has moved the kinks
    if choice is not None:
        model = add_requirement_notes(search.problem, model, choice.excess)
    model = add_hazard_notes(search.problem, model)
    verdict, rivals = _judge_winner(scheduler, best, model, cut_short)
    if not cut_short and choice is None:
        model = _simplify_law(scheduler, best, model)
    models[best.fit] = model

    scheduler.stats.seconds = scheduler.clock.seconds
    return SearchOutcome(
        best=model,
        front=_select_pareto_front([models[scored.fit] for scored in front], model),
        runners_up=tuple(models[scored.fit] for scored in runners_up),
        rivals=rivals if choice is None else (),
        lattice=search.lattice_builder.lattice,
        stop_reason=early_stop or _describe_regular_stop(scheduler, best),
        stats=scheduler.stats,
        sample=scheduler.table.sample,
        verdict=verdict,
        outliers=scheduler.table.outlier_rows,
    )


# Choosing the fits to report


def _choose_best(search: Search) -> ScoredFit:
    """Return the fit with the fewest bits, unless it just misses the precision and terms that really pay meet it."""
    best = search.best
    scorer = search.scorer
    if scorer.is_exact(best.fit):
        return best
    for scored in sorted(search.beam.hall_of_fame.front.values(), key=ScoredFit.sort_key):
        if scorer.is_exact(scored.fit):
            # The score gave this fit no credit for the part of its gain that lies below the loss floor.
            unrewarded_bits = search.problem.rows / 2 * np.log2(scorer.loss_floor / max(scored.fit.loss, 1e-300))
            return scored if scored.bits - unrewarded_bits < best.bits else best
    return best


def _trim_front(problem: Problem, front: Iterable[ScoredFit], best: ScoredFit) -> list[ScoredFit]:
    """Return the front by size, with ``best`` in it. From the best on, it ends at the first fit to round-off."""
    by_size = {scored.size: scored for scored in front}
    by_size[best.size] = best
    trimmed = []
    for size in sorted(by_size):
        trimmed.append(by_size[size])
        if problem.compute_rms_residual(by_size[size].fit) ** 2 <= problem.round_off and size >= best.size:
            break
    return trimmed


def _select_runners_up(search: Search, best: ScoredFit) -> list[ScoredFit]:
    ranked = sorted(search.beam.hall_of_fame.fitted, key=ScoredFit.sort_key)
    return [scored for scored in ranked if scored is not best][: DISCOVERY_SETTINGS.runners_up]


def _select_pareto_front(models: list[FittedModel], best: FittedModel) -> tuple[FittedModel, ...]:
    """Keep the best, and those of some models in order of size whose RMSE falls as their size grows."""
    front = []
    lowest_rmse = np.inf
    for model in models:
        rmse = model.statistics.rmse
        is_longer = model.size > best.size
        is_more_accurate = rmse < best.statistics.rmse
        trades_size_for_accuracy = model.size != best.size and is_longer == is_more_accurate
        if model is best or (rmse < lowest_rmse and trades_size_for_accuracy):
            front.append(model)
            lowest_rmse = rmse
    return tuple(front)


# Turning fits into models with notes


def _finish_models(
    scheduler: Scheduler, best: ScoredFit, others: Sequence[ScoredFit], cut_short: bool
) -> dict[Fit, FittedModel]:
    """Return the fitted model of each of some fits of the winning search, with the notes on that search."""
    search = scheduler.searches[scheduler.winner]
    table = scheduler.table
    notes = _collect_notes(scheduler, best, cut_short)

    sample_problem = None
    is_large = table.rows > DISCOVERY_SETTINGS.quick_rows and not table.in_memory
    if search.problem.table is not table:
        text = f"The search ended early, so this is the best on a sample of {search.problem.table.rows:,} rows."
        notes.append(Note(Topic.SEARCH, text))
    elif cut_short and is_large and not scheduler.request.requirements:
        sample_problem = Problem(table.with_rows(table.sample), search.problem.model_class)
        text = f"The search ended early, so RMSE and R² were measured on a sample of {len(table.sample):,} rows."
        notes.append(Note(Topic.SEARCH, text))

    degree = max([DISCOVERY_SETTINGS.min_candidate_degree, *map(search.refiner.compute_cost, best.fit.terms)])
    candidate_count = max(search.scorer.count_monomials(degree), 1)
    fits = list(dict.fromkeys(scored.fit for scored in (best, *others)))
    fits_with_bits = list(zip(fits, search.scorer.split_bits(fits), strict=True))
    models = finish_fits(
        search.problem, fits_with_bits, scheduler.options.score_name, candidate_count, (), sample_problem=sample_problem
    )
    return {
        fit: model.with_notes(*table.collect_notes(list_columns(fit.terms)), *notes)
        for fit, model in zip(fits, models, strict=True)
    }


def _collect_notes(scheduler: Scheduler, best: ScoredFit, cut_short: bool) -> list[Note]:
    """Return the rules' notes, and those on aliases, the size cap and the precision. None apply under a tolerance."""
    options = scheduler.options
    if options.has_tolerance:
        return []

    notes = list(scheduler.notes)
    # The search for aliases is skipped when the time is up and the equation is very long.
    if not (cut_short and best.size > REQUEST_SETTINGS.max_size):
        # Aliases do not depend on the noise, and the first noise is the quickest to fit under.
        space = replace(scheduler.winner, noise=scheduler.request.noises[0])
        notes += describe_aliases(
            scheduler.searches[space if space in scheduler.eligible else scheduler.winner], best.fit.terms
        )
    if _has_reached_default_cap(scheduler, best):
        text = f"The equation has reached the default cap of {best.size} terms. Raise max_size for more."
        notes.append(Note(Topic.SEARCH, text))
    if options.precision is not None and not _has_reached_precision(scheduler, best):
        text = f"The precision {options.precision:g} was not reached: more terms would only fit the noise."
        notes.append(Note(Topic.PRECISION, text))
    return notes


def _describe_regular_stop(scheduler: Scheduler, best: ScoredFit) -> str:
    """Return the stop reason of a search that was not cut short."""
    if _has_reached_default_cap(scheduler, best):
        return "max_size"
    if _has_reached_precision(scheduler, best):
        return "precision"
    return "converged"


def _has_reached_default_cap(scheduler: Scheduler, best: ScoredFit) -> bool:
    """Whether the size of the best is limited by a default, rather than by the user or by the number of rows."""
    if scheduler.options.max_size is not None or scheduler.options.has_tolerance:
        return False
    cap = scheduler.searches[scheduler.winner].refiner.constraints.max_size
    return best.size >= cap and cap < scheduler.request.max_terms


def _has_reached_precision(scheduler: Scheduler, best: ScoredFit) -> bool:
    """Whether the user asked for a tolerance or a precision, and the best meets it."""
    if scheduler.options.has_tolerance:
        return True
    return scheduler.options.precision is not None and scheduler.searches[scheduler.winner].scorer.is_exact(best.fit)


def _add_final_node(search: Search, terms: Structure, best: ScoredFit) -> None:
    """Enter the reported form of the best equation in the lattice, as a child of the form that the search found."""
    node, _ = search.lattice_builder.add(terms, best.node)
    search.lattice_builder.nodes[node].update(bits=best.bits, state="fitted")


# The verdict


def _judge_winner(
    scheduler: Scheduler, best: ScoredFit, model: FittedModel, cut_short: bool
) -> tuple[Verdict, tuple[FittedModel, ...]]:
    """Gather the fits of all searches, and return the verdict on their winner and its rivals."""
    winner = scheduler.searches[scheduler.winner]
    statistics = model.statistics

    @functools.cache
    def finish(search: Search, fit: Fit) -> FittedModel:
        (bits,) = search.scorer.split_bits([fit])
        notes = scheduler.table.collect_notes(list_columns(fit.terms))
        (finished,) = finish_fits(search.problem, [(fit, bits)], statistics.score, statistics.candidate_count, notes)
        return finished

    def build_competitor(search: Search, scored: ScoredFit) -> Competitor:
        return Competitor(scored.bits, scored.fit, search.problem, functools.partial(finish, search, scored.fit))

    searches = scheduler.eligible.values()
    alike = [search for search in searches if search.problem.table is winner.problem.table]
    competitors = (build_competitor(search, scored) for search in alike for scored in search.beam.hall_of_fame.fitted)
    champion = build_competitor(winner, best)
    is_listed = scheduler.table.stand_in_points is None and best.size > 0 and not cut_short
    rivalry = Rivalry(competitors, champion, model, DISCOVERY_SETTINGS.listed_rivals if is_listed else 0)
    no_longer_than_best = [search for search in searches if search.best.fit.parameter_count <= best.fit.parameter_count]
    summary = SearchSummary(
        rivalry=rivalry,
        has_skipped_familiar_laws=_has_skipped_familiar_laws(scheduler),
        has_passed_over_forms=bool(scheduler.passed_over),
        is_series=any(search.checks.is_series for search in no_longer_than_best),
        cut_short=cut_short,
        advice=_suggest_next_try(scheduler.options),
    )
    rivals = _select_distinct(model, [rival.competitor.finish() for rival in rivalry.rivals]) if is_listed else ()
    return decide_verdict(champion, model, summary), rivals


def _select_distinct(best: FittedModel, rivals: Iterable[FittedModel]) -> tuple[FittedModel, ...]:
    """Drop the rivals that the guard passed over, and those that became a better one when their kinks were fitted."""
    kept = [best]
    for rival in rivals:
        is_copy = any(
            rival.size == other.size and math.isclose(rival.statistics.rmse, other.statistics.rmse, rel_tol=1e-4)
            for other in kept
            if list_breakpoints(other.equation.terms)
        )
        if rival.bits >= best.bits - TIE_BITS and not is_copy:
            kept.append(rival)
    return tuple(kept[1:])


def _has_skipped_familiar_laws(scheduler: Scheduler) -> bool:
    """Whether few inputs matter, and yet the options allowed no law of any kind. Units leave no choice of form."""
    options = scheduler.options
    if options.tries_familiar_laws or options.laws or options.units or scheduler.winner.noise.link != IDENTITY:
        return False
    return scheduler.table.stand_in_points is None and bool(list_few_inputs(scheduler))


def _suggest_next_try(options: Options) -> str:
    """Return the advice for the case that the equation is only an approximation."""
    if options.is_adaptive:
        return 'try language="auto" for a longer search, look for a missing input, or fit a formula of your own'
    if not options.laws:
        return 'try language="laws", or "auto" to allow for breaks too'
    advice = "look for a missing input, or fit a formula of your own"
    if not options.break_languages:
        return f'try language="auto" for breaks, {advice}'
    return advice


# Simplifying a law


def _simplify_law(scheduler: Scheduler, best: ScoredFit, model: FittedModel) -> FittedModel:
    """Return a law in the simplest equivalent form that is legal and fits as well. It keeps the original's bits."""
    if not _may_simplify(scheduler, model):
        return model
    search = scheduler.searches[scheduler.winner]
    statistics = model.statistics
    max_loss = DISCOVERY_SETTINGS.simplified_loss_ratio * best.fit.loss + search.scorer.loss_floor

    for rewrite in reversed(list(simplify.list_shorter_rewrites(model.equation))):
        model_class, constraints, _ = LawSpace(scheduler.winner.noise).set_up(scheduler.request)
        terms = build_structure(term for term in rewrite if term != ONE)
        if constraints.find_obstacle(terms, model_class.alphabet):
            continue
        problem = Problem(search.problem.table, replace(model_class, intercept=ONE in rewrite))
        (fits,) = problem.fit([terms])
        for fit in fits:
            if fit.parameter_count == best.fit.parameter_count and fit.loss <= max_loss:
                _add_final_node(search, fit.terms, best)
                (simplified,) = finish_fits(
                    problem, [(fit, statistics.bits)], statistics.score, statistics.candidate_count, statistics.notes
                )
                return simplified
    return model


def _may_simplify(scheduler: Scheduler, model: FittedModel) -> bool:
    """Whether the language has nested laws, and nothing ties the equation to the terms that were found."""
    options = scheduler.options
    if options.is_adaptive:
        return scheduler.winner.language == "laws"
    if not (options.laws and options.laws.nested) or scheduler.winner.language == "familiar":
        return False
    return (
        scheduler.winner.language not in BREAK_SPACES
        and scheduler.operator.is_extended
        and not options.names_terms
        and model.statistics.noise.link == IDENTITY
    )
