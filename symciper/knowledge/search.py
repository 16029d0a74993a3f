"""The search of a template: views propose fillings, and trials on the real rows choose among them."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace

from symciper.algebra.equation import Equation
from symciper.algebra.groups import PerGroup
from symciper.algebra.links import IDENTITY
from symciper.algebra.shapes.shape import OPERANDS, build_shape
from symciper.algebra.terms import Atom, power
from symciper.discovery.censoring import fit_censored_scale
from symciper.discovery.noise_parameters import fit_noise_parameters
from symciper.discovery.rules import OPEN_FORMS_RULE, RULES
from symciper.errors import InputError
from symciper.formula.fitting import UNDEFINED_FORMULA, refit_formula
from symciper.formula.groups import find_groups, hide_long_categories
from symciper.formula.parameters import Parameter, UserFormula, read_formula, read_parameters
from symciper.formula.pricing import check_columns_usable
from symciper.knowledge.conclusion import conclude
from symciper.knowledge.pilots import fit_pilot
from symciper.knowledge.settings import KNOWLEDGE_SETTINGS
from symciper.knowledge.template import Candidate, Template
from symciper.knowledge.trials import Contest, Trial
from symciper.knowledge.views import (
    build_hole_view,
    derive_request,
    generate_group_views,
    list_finalists,
    sample_groups,
)
from symciper.request.noises import refuse_input_errors
from symciper.request.options import Options
from symciper.request.request import Request
from symciper.results.outcome import SearchOutcome, Stats
from symciper.search.clock import Clock, OutOfTime, describe_stop
from symciper.search.scheduler import Scheduler

NO_DIFFERENCE = "is not used: its groups differ too little to pay for values of their own"


def list_group_columns(options: Options) -> list[str]:
    """Return the names of the columns by which the options divide the rows."""
    names = [options.by, *(parameter.by for parameter in _read_parameters(options).values())]
    columns = list(dict.fromkeys(name for name in names if name is not None))
    if options.by is not None and len(columns) > 1:
        raise InputError(f"With by={options.by!r}, a parameter cannot vary by {columns[1]!r}. Drop one of them.")
    return columns


def search_with_knowledge(request: Request, clock: Clock) -> SearchOutcome:
    """Search under the options ``by`` and ``form``."""
    refuse_input_errors(request.table)
    template = read_template(request)
    request = Request(template.table, request.options)
    outcome = conclude(*run_contest(request, template, clock))
    noise = outcome.best.statistics.noise
    if (noise.has_parameters or request.table.is_censored) and not outcome.is_cut_short:
        refit = functools.partial(refit_formula, model=outcome.best)
        request = fit_noise_parameters(Request(template.table, request.options, noise), refit)
        request = fit_censored_scale(request, refit)
        outcome = conclude(*run_contest(request, template, clock, outcome.stats))
    return outcome


def read_template(request: Request) -> Template:
    """Return the template that the options describe. Its table does not offer the groups as an input."""
    options = request.options
    table = request.table
    notation = table.notation
    groups = None
    if options.by is not None:
        groups = find_groups(notation, options.by)
        table = table.without_columns([groups.column], NO_DIFFERENCE)
    table = hide_long_categories(table)
    if options.form is None:
        link = request.noises[0].link
        columns = tuple(index for index in range(len(notation.columns)) if index not in table.unused)
        shape = build_shape(OPERANDS[0]) if link == IDENTITY else link.inverse
        return Template(table, UserFormula(shape, operands=(), parameters={}, holes=(columns,)), groups)

    formula = read_formula(options.form, _read_parameters(options), notation, allow_holes=True)
    if not formula.holes and groups is None:
        raise InputError("The form has no hole. Mark what is unknown, as in ?(x), or pass the formula to `fit`.")
    in_holes = {index for columns in formula.holes for index in columns}
    if groups is not None and groups.column in in_holes:
        raise InputError(f"{options.by!r} gives the groups, so it cannot be in a hole too. Take it out of the hole.")
    check_columns_usable(request, [*formula.operands, *(power(Atom(index)) for index in in_holes)])
    return Template(table, formula, groups)


def _read_parameters(options: Options) -> dict[str, Parameter]:
    return {} if options.parameters is None else read_parameters(options.parameters)


def run_contest(
    request: Request, template: Template, clock: Clock, stats: Stats | None = None, starts: Sequence[Equation] = ()
) -> tuple[Contest, str | None]:
    """Return the trials on all rows and, if the search ended early, the reason.

    ``starts`` are fillings to begin with, for a template of one hole. A large table is searched on a sample.
    """
    stats = stats or Stats()
    contest = Contest(request, template, clock, stats)
    table, groups = sample_groups(request.table, template.groups)
    if table is request.table:
        return contest, _run_interruptibly(functools.partial(_search, contest, starts), contest)

    sample_request = derive_request(request, table, request.options)
    sampled = Contest(sample_request, replace(template, table=table, groups=groups), clock, stats)
    first_stop = _run_interruptibly(functools.partial(_search, sampled, starts), sampled)
    second_stop = _run_interruptibly(functools.partial(_extend_to_all_rows, sampled, contest), contest)
    return contest, first_stop or second_stop


def _run_interruptibly(work: Callable[[], None], contest: Contest) -> str | None:
    stop_reason = None
    try:
        work()
    except (OutOfTime, KeyboardInterrupt) as error:
        if not contest.ranking:
            raise
        stop_reason = describe_stop(error)
    finally:
        contest.clock.stop()
    if not contest.ranking:
        raise InputError(UNDEFINED_FORMULA)
    return stop_reason


def _search(contest: Contest, starts: Sequence[Equation]) -> None:
    """Make the first trials, and then search each hole near the leader, until the leader stays."""
    request = contest.request
    template = contest.template
    for filling in starts:
        contest.try_filling(filling, 0, None)
    if template.is_one_hole and not starts:
        for view in generate_group_views(request, template):
            _search_view(contest, view, 0, None)
    elif not starts:
        _start_from_pilot(contest)

    searched = None
    for _ in range(KNOWLEDGE_SETTINGS.max_rounds):
        _improve_leaders(contest)
        if not contest.ranking or contest.ranking[0].candidate.fillings is searched:
            return
        searched = contest.ranking[0].candidate.fillings
        for hole in range(len(template.holes)):
            leader = contest.ranking[0]
            if hole_view := build_hole_view(request, template, leader, hole):
                _search_view(contest, hole_view, hole, leader)
    _improve_leaders(contest)


def _start_from_pilot(contest: Contest) -> None:
    """Replace a pilot's polynomials by the findings of a search, one hole at a time."""
    request = contest.request
    template = contest.template
    pilot = fit_pilot(template, contest.get_problem(request.noises[0]))
    pilot = template.vary(pilot, template.list_optional(pilot)[: KNOWLEDGE_SETTINGS.max_first_varying])
    if not template.holes:
        contest.enter(pilot, request.noises[0], None, KNOWLEDGE_SETTINGS.trial_patience)
        return
    noises = [noise for noise in request.noises if not noise.explain_unsuitability(request.table)]
    trials = [contest.fit(pilot, noise, KNOWLEDGE_SETTINGS.trial_patience) for noise in noises]
    leader = min((trial for trial in trials if trial is not None), key=lambda trial: trial.total_bits, default=None)

    for hole in range(len(template.holes)):
        view = None if leader is None else build_hole_view(request, template, leader, hole)
        if view is not None:
            # A pilot may break the user's constraints, so a trial counts only once no pilot is left in it.
            is_last = hole == len(template.holes) - 1
            scratch = contest if is_last else Contest(request, template, Clock(None, False), contest.stats)
            _search_view(scratch, view, hole, leader)
            leader = next(iter(scratch.ranking), leader)


def _search_view(contest: Contest, view: Request, hole: int, parent: Trial | None) -> None:
    """Run the ordinary search on a view, and try its finalists in a hole."""
    # Groups that are pooled always leave a pattern, and no other form would remove it.
    is_pooled = (
        parent is None and contest.template.groups is not None and view.table.rows == len(contest.request.table.sample)
    )
    rules = [rule for rule in RULES if not (is_pooled and rule is OPEN_FORMS_RULE)]
    scheduler = Scheduler(view, contest.clock, rules, contest.stats)
    stop_reason = scheduler.run()
    for rank, filling in enumerate(list_finalists(scheduler)):
        contest.try_filling(filling, hole, parent, again=rank == 0 and bool(filling.fitted_atoms))
        if stop_reason == "interrupted" and contest.ranking:
            raise KeyboardInterrupt


def _improve_leaders(contest: Contest) -> None:
    leaders = contest.ranking[: KNOWLEDGE_SETTINGS.improved_forms]
    for trial in leaders:
        if trial.total_bits < contest.ranking[0].total_bits + KNOWLEDGE_SETTINGS.improved_bits:
            contest.improve(trial, change_terms=False)
    for trial in contest.ranking[:1]:
        contest.improve(trial, change_terms=True)


def _extend_to_all_rows(sampled: Contest, contest: Contest) -> None:
    """Fit the best forms of a sample to all rows, and let all rows decide what varies."""
    ranking = sampled.ranking
    for trial in ranking[: KNOWLEDGE_SETTINGS.improved_forms]:
        if trial.total_bits < ranking[0].total_bits + KNOWLEDGE_SETTINGS.improved_bits:
            candidate = _extend_groups(trial.candidate, contest.template)
            contest.enter(candidate, trial.noise, None, KNOWLEDGE_SETTINGS.trial_patience)
    for trial in contest.ranking[:1]:
        contest.improve(trial, change_terms=False)


def _extend_groups(candidate: Candidate, template: Template) -> Candidate:
    """Start all of a template's groups from the typical values of a candidate that knows only some."""
    parameters = candidate.equation.parameters
    for index, value in candidate.equation.per_group.items():
        if template.groups is not None and value.shrinkage:
            parameters[index] = PerGroup(value.name, template.groups, float(value), value.shrinkage)
    return candidate._replace(equation=candidate.equation.with_parameters(parameters))
