"""The parts of one search, as they are handed to its proposers."""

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
    attempts
        How often each costly step has been tried, by all the searches of a table.
    """

    problem: Problem
    refiner: Refiner
    scorer: Scorer
    beam: Beam
    options: Options
    stats: Stats
    attempts: Counter[object]

    def try_within_budget(self, budget: int, *what: object) -> bool:
        """Count one more try of something, and return whether that is within a budget."""
        self.attempts[what] += 1
        return self.attempts[what] <= budget
