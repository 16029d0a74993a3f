"""Cached diagnostics of a search's best fit, which the scheduler's rules read to decide what to search next."""

import functools

from symciper.diagnostics import residual_tests, series
from symciper.diagnostics.leverage import Leverage
from symciper.search.beams import Beam


class BestChecks:
    """What the diagnostics say of whichever fit leads a beam at present."""

    def __init__(self, beam: Beam) -> None:
        self._beam, self._problem = beam, beam.scorer.problem
        self._leaves_pattern = functools.cache(functools.partial(residual_tests.leaves_pattern, self._problem))
        self._errors_grow = functools.lru_cache(1)(functools.partial(residual_tests.errors_grow, self._problem))
        self._leaning = functools.lru_cache(1)(functools.partial(Leverage, self._problem))

    @property
    def leaves_pattern(self) -> bool:
        """Whether the residuals are more than noise and round-off."""
        return not self._beam.is_exact and self._leaves_pattern(self._beam.best.fit)

    @property
    def errors_grow(self) -> bool:
        """Whether the residuals may grow with the predictions."""
        return self._errors_grow(self._beam.best.fit)

    @property
    def is_series(self) -> bool:
        """Whether the best is a truncated series, and no law."""
        others = (scored.fit for scored in self._beam.hall_of_fame.fitted)
        return series.is_series(self._problem, self._beam.best.fit, others, self._beam.scorer.loss_floor)

    @property
    def leverage(self) -> Leverage:
        """How much the best depends on a few rows."""
        return self._leaning(self._beam.best.fit)
