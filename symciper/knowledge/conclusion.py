"""Building the outcome of a contest: its best trial as a model, with rivals and a verdict."""

import functools
from collections import Counter
from dataclasses import replace

from symciper.algebra.terms import erase_parameters
from symciper.diagnostics.rivals import Competitor, Rivalry
from symciper.diagnostics.verdict import SearchSummary, decide_verdict
from symciper.discovery.settings import DISCOVERY_SETTINGS
from symciper.formula.final_fit import fit_from_start
from symciper.formula.groups import Effort, finish_groups, solve_groups, summarize_solution
from symciper.formula.parameters import get_formula_atom
from symciper.knowledge.trials import Contest, Trial
from symciper.notes import Topic
from symciper.results.fitted_model import FittedModel
from symciper.results.outcome import SearchOutcome, Verdict

ADVICE = 'try language="auto" for a longer search, or look for a missing input'


def conclude(contest: Contest, stop_reason: str | None) -> SearchOutcome:
    """Return the outcome of a contest, which may have ended early."""
    ranking = contest.ranking
    best = ranking[0]

    @functools.cache
    def finish(rank: int) -> FittedModel:
        return _finish_trial(contest, ranking[rank])

    competitors = [
        Competitor(trial.total_bits, trial.fit, trial.problem, functools.partial(finish, rank))
        for rank, trial in enumerate(ranking)
        if not _extends(trial, best)
    ]
    rivalry = Rivalry(competitors[1:], competitors[0], finish(0), DISCOVERY_SETTINGS.listed_rivals)
    summary = SearchSummary(
        rivalry=rivalry,
        has_skipped_familiar_laws=False,
        has_passed_over_forms=False,
        is_series=False,
        cut_short=stop_reason is not None,
        advice=ADVICE,
    )
    verdict = decide_verdict(competitors[0], finish(0), summary)
    if contest.request.options.form is None and not best.candidate.fillings[0].terms:
        verdict = Verdict(
            "nothing", "No term pays for itself within the groups. Add rows, or look for a missing input."
        )

    contest.stats.seconds = contest.clock.seconds
    return SearchOutcome(
        best=finish(0),
        front=tuple(map(finish, _select_front(ranking))),
        runners_up=(),
        rivals=tuple(rival.competitor.finish() for rival in rivalry.rivals),
        lattice=contest.lattice_builder.lattice,
        stop_reason=stop_reason or "converged",
        stats=contest.stats,
        sample=contest.request.table.sample,
        verdict=verdict,
        outliers=contest.request.table.outlier_rows,
    )


def _finish_trial(contest: Contest, trial: Trial) -> FittedModel:
    """Fit a trial to the last digit, and return its model."""
    request = contest.request
    equation = trial.candidate.equation
    named = trial.candidate.named
    model = None
    if not equation.per_group:
        model = fit_from_start(request, trial.problem, get_formula_atom(equation.terms), named, trial.bits)
    if model is None or not model.statistics.converged:
        solution = solve_groups(trial.problem, equation, named, Effort(patience=0)) or trial.solution
        fit = summarize_solution(trial.problem, solution, named)
        model = finish_groups(trial.problem, fit, named, trial.bits, request.options.score_name)
    notes = tuple(note for note in model.statistics.notes if note.topic != Topic.ERRORS)  # the verdict has those
    statistics = replace(model.statistics, notes=notes, candidate_count=len(contest.ranking))
    return FittedModel(model.equation, statistics)


def _extends(trial: Trial, best: Trial) -> bool:
    """Whether a trial's fillings have all that the best one's have and more, which has been found not to pay."""

    def count_terms(counted: Trial) -> Counter[object]:
        counts: Counter[object] = Counter()
        for hole, filling in enumerate(counted.candidate.fillings):
            for _, term in filling.summands_with_constant:
                counts[hole, erase_parameters(term)] += 1
        return counts

    return count_terms(best) < count_terms(trial)


def _select_front(ranking: list[Trial]) -> list[int]:
    """Return the ranks of the best trial and of the shorter ones that no other beats in both size and loss."""
    front = [0]
    for rank, trial in enumerate(ranking):
        last = ranking[front[0]]
        if len(trial.fit.terms) < len(last.fit.terms) and trial.fit.loss > last.fit.loss:
            front.insert(0, rank)
    return front
