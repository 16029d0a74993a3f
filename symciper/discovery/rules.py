"""The scheduler's rules, in order of priority.

Before every step the scheduler asks the rules in this order, and works on the first task that has work left. So a rule
runs only once all those above it have finished.
"""

from collections.abc import Callable, Iterable

from symciper.discovery.adaptive import (
    exclude_false_growth,
    pass_over_unusual_forms,
    schedule_growing_noise,
    schedule_open_forms,
)
from symciper.discovery.guard import schedule_lower_degrees
from symciper.discovery.polynomials import schedule_polynomials
from symciper.discovery.variants import schedule_all_rows, schedule_other_noises, schedule_overshoot
from symciper.familiar.rules import schedule_familiar_laws
from symciper.laws.rules import schedule_first_laws, schedule_laws
from symciper.piecewise.rules import schedule_piecewise
from symciper.search.scheduler import Rule, Scheduler, SearchTask


def _when(condition: Callable[[Scheduler], object], rule: Rule) -> Rule:
    """Return a rule that applies only under a condition."""

    def conditional_rule(scheduler: Scheduler) -> Iterable[SearchTask]:
        return rule(scheduler) if condition(scheduler) else ()

    return conditional_rule


def _asks_for_laws(scheduler: Scheduler) -> bool:
    return scheduler.options.laws is not None


def _is_measured(scheduler: Scheduler) -> bool:
    """Whether the rows are measurements of a quantity: not classes, and not the windows of a differential equation."""
    return scheduler.table.notation.classes is None and scheduler.table.stand_in_points is None


def _tries_familiar_laws(scheduler: Scheduler) -> bool:
    return scheduler.options.tries_familiar_laws and _is_measured(scheduler)


def _is_adaptive(scheduler: Scheduler) -> bool:
    return scheduler.options.is_adaptive and _is_measured(scheduler)


OPEN_FORMS_RULE = _when(_is_adaptive, schedule_open_forms)

RULES: tuple[Rule, ...] = (
    _when(_is_adaptive, exclude_false_growth),
    _when(_asks_for_laws, schedule_first_laws),
    _when(lambda scheduler: not scheduler.options.is_adaptive, schedule_other_noises),
    schedule_polynomials,
    _when(_tries_familiar_laws, schedule_familiar_laws),
    _when(_is_adaptive, schedule_growing_noise),
    OPEN_FORMS_RULE,
    _when(_is_adaptive, pass_over_unusual_forms),
    _when(_asks_for_laws, schedule_laws),
    lambda scheduler: schedule_piecewise(scheduler, scheduler.options.break_languages),
    schedule_overshoot,
    schedule_all_rows,
    schedule_lower_degrees,
)
