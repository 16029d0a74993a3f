"""Choosing between absolute and relative errors, by code length."""

import math
from dataclasses import replace

from symciper.search.beam import BeamSearch
from symciper.search.campaign import Campaign

NEAR = 5.0  # bits within which the other kind of noise is worth a search
LARGEST_SHARE = 0.35


def prefers_other_noise(campaign: Campaign) -> bool:
    """Whether the leader's front, refitted under the other kind of noise, does about as well or better."""
    leader, table = campaign.leader, campaign.table
    if campaign.options.noise_kind != "auto" or leader.best.fit.rss <= leader.judge.floor:
        return False
    if table.sample.windows is not None or table.zero_target:
        return False
    form = replace(leader.problem.form, relative=not leader.problem.form.relative)
    trial = campaign.begin(form, like=leader, max_size=leader.refiner.constraints.max_size)
    return trial.started and trial.best.bits < leader.best.bits + NEAR and _is_credible(trial)


def _is_credible(search: BeamSearch) -> bool:
    """Whether relative errors, if a search assumes them, are small.

    Weights of 1/y are a fair code only then. Predicting zero everywhere has errors of 100%, and would
    cost no more than the sizes of the targets.
    """
    share = math.sqrt(search.best.fit.rss / search.problem.rows) / search.problem.recipe.typical_error
    return not search.problem.form.relative or share < LARGEST_SHARE
