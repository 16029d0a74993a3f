"""The search spaces of piecewise equations and of trees, which hand the search loop its parts."""

import functools
from dataclasses import dataclass

from symciper.fitting.model_class import ModelClass
from symciper.piecewise.alphabet import build_piecewise_alphabet
from symciper.piecewise.proposers import propose_breakpoints, propose_breaks, propose_kink_exchanges, propose_kink_pairs
from symciper.piecewise.scorer import PiecewiseScorer
from symciper.piecewise.settings import PIECEWISE_SETTINGS
from symciper.piecewise.tree_proposer import TreeBeam, propose_trees
from symciper.piecewise.tree_scorer import TreeScorer
from symciper.request.request import Request
from symciper.search.beams import Beam
from symciper.search.context import SearchContext
from symciper.search.proposers.registry import Proposer
from symciper.search.space import SearchSpace

PIECEWISE_CLASS_BITS = 2.0  # the code that says that an equation is piecewise


@dataclass(frozen=True)
class PiecewiseSpace(SearchSpace):
    """A search among polynomials with kinks and steps."""

    language = "piecewise"
    scorer_class = PiecewiseScorer

    def build_model_class(self, request: Request) -> ModelClass:
        is_tree = False
        alphabet = request.build_once(build_piecewise_alphabet, is_tree, self._offers_logarithms(request))
        return self._assemble_model_class(request, alphabet, PIECEWISE_CLASS_BITS)

    def get_default_max_size(self, request: Request) -> int:
        return PIECEWISE_SETTINGS.max_size

    def build_proposers(self, context: SearchContext) -> list[Proposer]:
        general = super().build_proposers(context)
        if not context.refiner.alphabet.breakpoints:
            return general
        for_breaks = (propose_breaks, propose_breakpoints, propose_kink_exchanges, propose_kink_pairs)
        return [functools.partial(proposer, context) for proposer in for_breaks] + general


@dataclass(frozen=True)
class TreeSpace(SearchSpace):
    """A search among trees, each leaf of which has an equation or a class."""

    language = "tree"
    scorer_class = TreeScorer

    def build_model_class(self, request: Request) -> ModelClass:
        is_tree = True
        alphabet = request.build_once(build_piecewise_alphabet, is_tree)
        # The leaves have their own intercepts, so the model class demands none.
        return ModelClass(alphabet, intercept=None, noise=self.noise)

    def get_default_max_size(self, request: Request) -> int:
        return PIECEWISE_SETTINGS.max_tree_size

    def get_beam_class(self) -> type[Beam]:
        return TreeBeam

    def build_proposers(self, context: SearchContext) -> list[Proposer]:
        return [functools.partial(propose_trees, context)]


BREAK_SPACES: dict[str, type[SearchSpace]] = {space.language: space for space in (PiecewiseSpace, TreeSpace)}
