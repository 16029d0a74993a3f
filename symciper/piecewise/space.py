"""The search spaces of piecewise equations and of trees."""

import functools
from dataclasses import dataclass

from symciper.fitting.model_class import ModelClass
from symciper.piecewise.alphabet import build_piecewise_alphabet
from symciper.piecewise.proposers import breaks, exchanges, shifts, vees
from symciper.piecewise.settings import PIECEWISE_SETTINGS
from symciper.piecewise.tree_proposer import TreeBeam, trees
from symciper.piecewise.tree_scorer import TreeScorer
from symciper.request.request import Request
from symciper.search.beams import Beam
from symciper.search.context import SearchContext
from symciper.search.proposers.registry import Proposer
from symciper.search.space import SearchSpace

PIECES_BITS = 2.0


@dataclass(frozen=True)
class PiecewiseSpace(SearchSpace):
    """A search among polynomials with kinks and steps."""

    language = "piecewise"

    def build_model_class(self, request: Request) -> ModelClass:
        alphabet = request.cached(build_piecewise_alphabet, False, self._offers_logarithms(request))
        return self._build_form(request, alphabet, PIECES_BITS)

    def default_max_size(self, request: Request) -> int:
        return PIECEWISE_SETTINGS.max_size

    def build_proposers(self, context: SearchContext) -> list[Proposer]:
        general = super().build_proposers(context)
        if not context.refiner.alphabet.cuts:
            return general
        return [functools.partial(function, context) for function in (breaks, shifts, exchanges, vees)] + general


@dataclass(frozen=True)
class TreeSpace(SearchSpace):
    """A search among trees, each leaf of which has an equation or a class."""

    language = "tree"
    scorer_class = TreeScorer

    def build_model_class(self, request: Request) -> ModelClass:
        return ModelClass(
            request.cached(build_piecewise_alphabet, True), None, self.noise
        )  # the leaves have the constants

    def default_max_size(self, request: Request) -> int:
        return PIECEWISE_SETTINGS.tree_size

    def beam_class(self) -> type[Beam]:
        return TreeBeam

    def build_proposers(self, context: SearchContext) -> list[Proposer]:
        return [functools.partial(trees, context)]


BREAK_SPACES: dict[str, type[SearchSpace]] = {space.language: space for space in (PiecewiseSpace, TreeSpace)}
