"""The beam of the search among familiar laws."""

from symciper.familiar.settings import FAMILIAR_SETTINGS
from symciper.search.beams import Beam, Proposal
from symciper.search.hall_of_fame import ScoredFit
from symciper.search.scorer import Scorer


class FamiliarBeam(Beam):
    """Takes one step without parents, which tries the catalog, and then refines each new best for a few steps."""

    def __init__(self, width: int, improvement: float | None, scorer: Scorer) -> None:
        super().__init__(width, improvement, scorer)
        self._steps = 0
        self._screened_count = 0

    @property
    def hopeless_loss(self) -> float:
        return FAMILIAR_SETTINGS.hopeless_ratio * self.best.fit.loss

    def select_parents(self) -> list[ScoredFit] | None:
        if not self._steps:
            return []
        if self._steps > FAMILIAR_SETTINGS.refining_steps or self.best.fit in self.refined or not self.best.size:
            return None
        return [self.best]

    def begin_step(self, parents: list[ScoredFit]) -> None:
        super().begin_step(parents)
        self._steps += 1
        self._screened_count = 0

    def has_room(self, estimate: float, size: int) -> bool:
        return self._screened_count < FAMILIAR_SETTINGS.moves_per_step

    def offer(self, proposal: Proposal, size: int) -> None:
        super().offer(proposal, size)
        if proposal.estimate is not None:
            self._screened_count += 1
