"""The search space of laws, which hands the search loop its alphabet, scorer, beam and proposers."""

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
from symciper.laws.proposers.exponents import propose_exponents
from symciper.laws.proposers.inner_sums import propose_at_sites
from symciper.laws.proposers.scales import propose_functions_of_monomials
from symciper.laws.proposers.transforms import propose_transform_fits
from symciper.laws.scorer import LawScorer
from symciper.laws.settings import LAW_SETTINGS
from symciper.laws.stopping import should_stop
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
    approximates_noise
        Whether fixed error bars stand in for its relative noise. Its finalists then have to be scored again.
    """

    language = "laws"
    scorer_class = LawScorer

    approximates_noise: bool = False

    @property
    def is_final(self) -> bool:
        return super().is_final and not self.approximates_noise

    def build_model_class(self, request: Request) -> ModelClass:
        model_class = self._assemble_model_class(request, get_law_alphabet(request))
        if self.approximates_noise:
            return replace(model_class, noise=ByEnvelope.from_table(request.table))
        return model_class

    def get_default_max_size(self, request: Request) -> int:
        if (request.options.laws or request.options.is_adaptive) and not self.initial:
            return LAW_SETTINGS.max_size
        return REQUEST_SETTINGS.max_size

    def get_beam_class(self) -> type[Beam]:
        return super().get_beam_class() if self.all_rows else LawBeam

    def build_proposers(self, context: SearchContext) -> list[Proposer]:
        if self.all_rows:  # all rows of a large table only refine the terms that its sample gave
            return super().build_proposers(context)
        law_context = LawContext(**vars(context))
        # These proposers transform the target, which a noise with a link has done already.
        transforming = [propose_exponents, propose_functions_of_monomials, propose_transform_fits]
        if self.noise.link != IDENTITY:
            transforming = []
        proposers = [*transforming, ask_advisers, propose_at_sites, propose_refinements]
        return [functools.partial(proposer, law_context) for proposer in proposers]

    def is_finished(self, search: Search, searches: Iterable[Search], work_limit: float | None) -> bool:
        return should_stop(search, searches, work_limit or LAW_SETTINGS.work_limit)


def get_law_alphabet(request: Request) -> Alphabet:
    """Return the alphabet of the user's language of laws, or of the default one."""
    return request.build_once(build_law_alphabet, request.options.laws or Language())
