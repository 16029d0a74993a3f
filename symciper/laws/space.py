"""The search space of laws."""

import functools
from collections.abc import Iterable
from dataclasses import dataclass, replace

from symciper.algebra.alphabet import Alphabet
from symciper.algebra.language import Language
from symciper.algebra.links import IDENTITY
from symciper.fitting.model_class import ModelClass
from symciper.laws.beam import LawBeam
from symciper.laws.context import LawContext
from symciper.laws.letters import build_law_alphabet
from symciper.laws.proposers.exponents import relaxed_exponents
from symciper.laws.proposers.inner_sums import inner_sums
from symciper.laws.proposers.scales import functions_of_monomials
from symciper.laws.proposers.transforms import outlines
from symciper.laws.scorer import LawScorer
from symciper.laws.settings import LAW_SETTINGS
from symciper.laws.stopping import is_spent
from symciper.noise.relative import ByEnvelope
from symciper.request.request import Request
from symciper.request.settings import REQUEST_SETTINGS
from symciper.search.beams import Beam
from symciper.search.context import SearchContext
from symciper.search.loop import Search
from symciper.search.proposers.refinements import propose_refinements
from symciper.search.proposers.registry import Proposer, ask_advisers
from symciper.search.space import SearchSpace


@dataclass(frozen=True)
class LawSpace(SearchSpace):
    """A search among laws.

    Attributes
    ----------
    rough
        Whether fixed error bars stand in for its noise, which is relative. Its answers then have to be scored again.
    """

    language = "laws"
    scorer_class = LawScorer

    rough: bool = False

    @property
    def is_final(self) -> bool:
        return super().is_final and not self.rough

    def build_model_class(self, request: Request) -> ModelClass:
        model_class = self._build_form(request, get_law_alphabet(request))
        if self.rough:
            return replace(model_class, noise=ByEnvelope.of(request.table))
        return model_class

    def default_max_size(self, request: Request) -> int:
        if request.options.laws and not self.initial:
            return LAW_SETTINGS.max_size
        return REQUEST_SETTINGS.max_size

    def beam_class(self) -> type[Beam]:
        return super().beam_class() if self.all_rows else LawBeam

    def build_proposers(self, setting: SearchContext) -> list[Proposer]:
        if self.all_rows:  # all rows of a large table only refine the terms that its sample gave
            return super().build_proposers(setting)
        context = LawContext(**vars(setting))
        # These transform the target, which a noise with a link has done already.
        transforming = [relaxed_exponents, functions_of_monomials, outlines] if self.noise.link == IDENTITY else []
        functions = [*transforming, ask_advisers, inner_sums, propose_refinements]
        return [functools.partial(function, context) for function in functions]

    def is_finished(self, search: Search, searches: Iterable[Search], work_limit: float | None) -> bool:
        return is_spent(search, searches, work_limit or LAW_SETTINGS.work_limit)


def get_law_alphabet(request: Request) -> Alphabet:
    """Return the alphabet of the user's language of laws, or of the default one."""
    return request.cached(build_law_alphabet, request.options.laws or Language())
