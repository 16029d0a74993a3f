"""The scheduling rule for polynomials, which races the plain search against the centred one."""

import math
from collections.abc import Iterator
from dataclasses import replace

from symciper.discovery.settings import DISCOVERY_SETTINGS
from symciper.search.loop import Search
from symciper.search.scheduler import Scheduler, SearchTask
from symciper.search.space import SearchSpace


def schedule_polynomials(scheduler: Scheduler) -> Iterator[SearchTask]:
    """Search plain and centred polynomials. They compete with laws too, which are shorter and have no centres.

    The search that may hope for fewer bits takes the next step. A search that cannot hope to catch up takes no more.
    """
    default_noise = scheduler.request.noises[0]
    if scheduler.options.language == "tree" and default_noise.has_implied_size:
        return  # the leaves of a classification tree hold no equations

    ranked = scheduler.rank_spaces()
    noise = ranked[0].noise if ranked and ranked[0].language not in ("laws", "familiar") else default_noise
    spaces = _list_spaces(scheduler, SearchSpace(noise))
    if not scheduler.operator.is_extended:
        for space in spaces:
            yield SearchTask(space)
        return

    eligible = scheduler.eligible
    racing = {space: eligible[space] for space in spaces if space in eligible}
    optimistic_bits = {space: search.beam.optimistic_bits for space, search in racing.items()}
    for space in sorted(spaces, key=lambda space: optimistic_bits.get(space, -math.inf)):
        if space in racing:
            is_hopeless = any(other.best.bits < optimistic_bits[space] for other in racing.values())
            if is_hopeless or _is_outrun(racing[space], leader=eligible[ranked[0]]):
                continue
        yield SearchTask(space)


def _list_spaces(scheduler: Scheduler, plain: SearchSpace) -> list[SearchSpace]:
    """Return the plain space, the centred one or both, as far as the options allow them and they differ."""
    options = scheduler.options
    centred = replace(plain, centred=True)
    if not isinstance(options.center, str):  # True or False, rather than "auto"
        return [centred] if options.center else [plain]
    if options.names_terms:
        return [plain]
    has_centres = centred.build_model_class(scheduler.request).bits > 0
    return [plain, centred] if has_centres else [plain]


def _is_outrun(search: Search, leader: Search) -> bool:
    """Whether a search trails the leader, and more terms are unlikely to change that."""
    best = search.best
    if best.bits <= leader.best.bits:
        return False
    if leader.beam.is_exact:
        return best.size >= leader.best.size
    if best.size <= leader.best.size + 1:
        return False
    variance = search.problem.compute_rms_residual(best.fit) ** 2
    leader_variance = leader.problem.compute_rms_residual(leader.best.fit) ** 2
    return variance > DISCOVERY_SETTINGS.outrun_variance_ratio * leader_variance
