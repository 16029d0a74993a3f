"""The parts of one search, bundled for its proposers."""

from collections import Counter
from dataclasses import dataclass

from symciper.algebra.refinement import Refiner
from symciper.fitting.problem import Problem
from symciper.request.options import Options
from symciper.results.outcome import Stats
from symciper.search.beams import Beam
from symciper.search.scorer import Scorer


@dataclass(frozen=True, eq=False)
class SearchContext:
    """The parts of one search.

    Attributes
    ----------
    problem
        Fits structures to the rows.
    refiner
        Lists the moves from a structure, and applies the constraints.
    scorer
        Turns fits into bits.
    beam
        Holds the fits so far, and decides which proposals to take.
    options
        The user's options.
    stats
        The counts of work that the result reports. All searches of a table share them.
    attempts
        How often each expensive operation has been tried. All searches of a table share this counter too.
    """

    problem: Problem
    refiner: Refiner
    scorer: Scorer
    beam: Beam
    options: Options
    stats: Stats
    attempts: Counter[object]

    def try_within_budget(self, budget: int, *key: object) -> bool:
        """Count one more attempt at the operation that ``key`` names, and return whether it is within the budget."""
        self.attempts[key] += 1
        return self.attempts[key] <= budget
