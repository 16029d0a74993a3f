"""Cached diagnostics of a search's best fit, which the scheduler's rules read to decide what to search next."""

import functools

from symciper.diagnostics import residual_tests, series
from symciper.diagnostics.leverage import Leverage
from symciper.diagnostics.settings import DIAGNOSTICS_SETTINGS
from symciper.search.beams import Beam


class BestChecks:
    """The diagnostics of whichever fit leads a beam at present.

    The rules ask again before every step, so the results are cached by fit.
    """

    def __init__(self, beam: Beam) -> None:
        problem = beam.scorer.problem
        self._beam = beam
        self._problem = problem
        self._test_for_pattern = functools.cache(functools.partial(residual_tests.leaves_pattern, problem))
        self._test_for_growth = functools.lru_cache(1)(functools.partial(residual_tests.has_growing_residuals, problem))
        self._compute_unexplained = functools.lru_cache(1)(
            functools.partial(residual_tests.compute_unexplained_share, problem)
        )
        self._compute_leverage = functools.lru_cache(1)(functools.partial(Leverage, problem))

    @property
    def leaves_pattern(self) -> bool:
        """Whether the residuals are more than noise and round-off."""
        return not self._beam.is_exact and self._test_for_pattern(self._beam.best.fit)

    @property
    def hints_at_pattern(self) -> bool:
        """Whether the residuals show a pattern by a more lenient test."""
        return not self._beam.is_exact and self._test_for_pattern(
            self._beam.best.fit, DIAGNOSTICS_SETTINGS.hint_p_value
        )

    @property
    def unexplained_share(self) -> float:
        """1 - R², with no weights from the noise."""
        return self._compute_unexplained(self._beam.best.fit)

    @property
    def residuals_grow(self) -> bool:
        """Whether the residuals may grow with the predictions."""
        return self._test_for_growth(self._beam.best.fit)

    @property
    def is_series(self) -> bool:
        """Whether the best fit is a truncated series rather than a law."""
        all_fits = (scored.fit for scored in self._beam.hall_of_fame.fitted)
        return series.is_series(self._problem, self._beam.best.fit, all_fits, self._beam.scorer.loss_floor)

    @property
    def leverage(self) -> Leverage:
        """How much the best fit depends on a few rows."""
        return self._compute_leverage(self._beam.best.fit)
