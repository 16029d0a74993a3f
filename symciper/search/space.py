"""Search spaces, which hold all that sets one search of a table apart from the others.

`SearchSpace` itself is the space of polynomials. Each other language is a subclass in its own folder, which overrides
the parts that differ. The scheduler only calls these methods, and never asks which language it has.
"""

import functools
import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import ClassVar

from symciper.algebra.alphabet import Alphabet
from symciper.algebra.links import IDENTITY
from symciper.algebra.terms import Structure
from symciper.fitting.model_class import ModelClass
from symciper.noise.likelihood import Noise
from symciper.request.alphabets import build_polynomial_alphabet
from symciper.request.request import Request, SearchSetup
from symciper.request.settings import REQUEST_SETTINGS
from symciper.search.beams import Beam, GreedyBeam, LookaheadBeam
from symciper.search.context import SearchContext
from symciper.search.loop import Search
from symciper.search.proposers.refinements import propose_refinements
from symciper.search.proposers.registry import Proposer, ask_advisers
from symciper.search.proposers.residuals import propose_from_sweep
from symciper.search.scorer import Scorer
from symciper.search.settings import SEARCH_SETTINGS


@dataclass(frozen=True)
class SearchSpace:
    """The description of one search. The scheduler uses it as a key, so equal spaces share one search.

    Attributes
    ----------
    noise
        The noise model that the fits assume.
    centred
        Whether the columns are measured from round centres, as in ``(year - 2010)^2``.
    max_degree
        A cap on the degree of a term, which applies on top of the user's own.
    overshoot
        How many terms beyond the user's ``max_size`` are allowed.
    initial
        The terms to start from, in place of the user's.
    all_rows
        Whether the search reads all of a table of which the other searches read only a sample.
    """

    language: ClassVar[str] = "polynomial"
    scorer_class: ClassVar[type[Scorer]] = Scorer

    noise: Noise
    centred: bool = False
    max_degree: float = math.inf
    overshoot: int = 0
    initial: Structure = ()
    all_rows: bool = False

    @property
    def is_final(self) -> bool:
        """Whether the best equation of this space may be returned, and is not just a start for another search."""
        return not self.overshoot

    def build_model_class(self, request: Request) -> ModelClass:
        """Return the alphabet and the noise that the fits use."""
        alphabet = request.build_once(build_polynomial_alphabet, self.centred, self._offers_logarithms(request))
        # The centres follow from the inputs, so their code only has to settle near ties.
        centre_count = sum(1 for atom in alphabet.letters if atom.centre)
        return self._assemble_model_class(request, alphabet, bits=2 * math.log2(1 + centre_count))

    def get_default_max_size(self, request: Request) -> int:
        """Return the most terms that an equation may have if the user sets no ``max_size``."""
        options = request.options
        if options.laws and options.language != "auto" and not self.initial:
            return SEARCH_SETTINGS.max_size_beside_laws
        return REQUEST_SETTINGS.max_size

    def set_up(self, request: Request) -> SearchSetup:
        """Return the model class, with the user's constraints and starting terms written in its alphabet."""
        return request.set_up(self.build_model_class(request), self.get_default_max_size(request), self.initial)

    def get_beam_class(self) -> type[Beam]:
        """Return the kind of beam to use under the extended refinement operator."""
        return GreedyBeam if self.all_rows else LookaheadBeam

    def build_proposers(self, context: SearchContext) -> list[Proposer]:
        """Return the proposers to use under the extended operator, in the order in which a step asks them."""
        functions = (propose_from_sweep, ask_advisers, propose_refinements)
        return [functools.partial(function, context) for function in functions]

    def is_finished(self, search: Search, searches: Iterable[Search], work_limit: float | None) -> bool:
        """Whether to end a search although its beam would go on. All ``searches`` share the ``work_limit``."""
        return False

    def _offers_logarithms(self, request: Request) -> bool:
        """Whether the alphabet also has the logarithms of skewed columns."""
        return self.noise.link != IDENTITY and request.options.leaves_terms_open

    def _assemble_model_class(self, request: Request, alphabet: Alphabet, bits: float = 0.0) -> ModelClass:
        """Join an alphabet to this space's noise. ``bits`` is the code length of the resulting model class."""
        intercept = request.options.has_intercept
        if intercept is None and self.noise.link != IDENTITY:
            intercept = True  # log odds and log rates have an intercept, unless the user rules it out
        return ModelClass(alphabet, intercept=intercept, noise=self.noise, bits=bits)
