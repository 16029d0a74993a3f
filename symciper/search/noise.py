"""Choosing between absolute and relative errors, by code length."""

import math
from collections.abc import Callable
from dataclasses import replace

from symciper.fitting.form import Form
from symciper.fitting.problem import has_zero_target
from symciper.search.beam import BeamSearch
from symciper.search.campaign import Campaign

NEAR = 5.0  # bits within which the other kind of noise is worth a search
LARGEST_SHARE = 0.35


def weigh_noise(campaign: Campaign, enter: Callable[[Form, BeamSearch], object]) -> None:
    """Refit the leader's front under the other kind of noise and, if that does about as well, search on there."""
    leader, table = campaign.leader, campaign.table
    form = replace(leader.problem.form, relative=not leader.problem.form.relative)
    tried = any(
        (s.problem.form.link, s.problem.form.relative, s.problem.form.bits) == (form.link, form.relative, form.bits)
        for s in campaign.entrants
    )
    if campaign.options.noise_kind != "auto" or tried or leader.best.fit.rss <= leader.judge.floor:
        return
    if table.sample.windows is not None or has_zero_target(table):
        return
    trial = campaign.begin(form, like=leader, max_size=leader.refiner.constraints.max_size)
    if (
        trial.beam
        and trial.best.bits < leader.best.bits + NEAR
        and (not form.relative or _share(trial) < LARGEST_SHARE)
    ):
        enter(form, leader)


def _share(search: BeamSearch) -> float:
    """Return the typical relative error. Weights of 1/y are a fair code only while it is small: predicting
    zero everywhere has a share of 1, and would cost no more than the sizes of the targets."""
    return math.sqrt(search.best.fit.rss / search.problem.rows) / search.problem.recipe.typical_error
