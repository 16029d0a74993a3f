"""Search spaces: all that sets one search of a table apart from the others.

`SearchSpace` itself is the space of polynomials. Each other language is a subclass in its own folder, which overrides
the parts that differ. The scheduler and the loop only ever call these methods.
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
    """The description of one search. Equal descriptions are the same search.

    Attributes
    ----------
    noise
        The kind of error that its fits assume.
    centred
        Whether the columns are measured from round centres.
    max_degree
        A lower degree than the user allows.
    overshoot
        How many more terms than the user allows.
    initial
        The terms to start from, if not the user's.
    all_rows
        Whether it reads all of a table of which other searches read only a sample.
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
        """Whether its best equation may be returned, and is not just a start for another search."""
        return not self.overshoot

    def build_model_class(self, request: Request) -> ModelClass:
        """Return the alphabet and the noise that its fits use."""
        alphabet = request.cached(build_polynomial_alphabet, self.centred, self._offers_logarithms(request))
        # The centres follow from the inputs, so their code only has to settle near ties.
        centres = sum(bool(atom.centre) for atom in alphabet.letters)
        return self._build_form(request, alphabet, bits=2 * math.log2(1 + centres))

    def default_max_size(self, request: Request) -> int:
        """Return the most terms, unless the user says otherwise."""
        options = request.options
        if options.laws and options.language != "auto" and not self.initial:
            return SEARCH_SETTINGS.max_size_beside_laws
        return REQUEST_SETTINGS.max_size

    def set_up(self, request: Request) -> SearchSetup:
        """Return its form, with the user's constraints written in that form's alphabet."""
        return request.set_up(self.build_model_class(request), self.default_max_size(request), self.initial)

    def beam_class(self) -> type[Beam]:
        """Return the kind of beam that it has under the extended operator."""
        return GreedyBeam if self.all_rows else LookaheadBeam

    def build_proposers(self, context: SearchContext) -> list[Proposer]:
        """Return its proposers under the extended operator, in the order in which a step asks them."""
        return [
            functools.partial(function, context) for function in (propose_from_sweep, ask_advisers, propose_refinements)
        ]

    def is_finished(self, search: Search, searches: Iterable[Search], work_limit: float | None) -> bool:
        """Whether to end a search whose beam would go on. ``work_limit`` is shared by all ``searches``."""
        return False

    def _offers_logarithms(self, request: Request) -> bool:
        return self.noise.link != IDENTITY and request.options.unbound

    def _build_form(self, request: Request, alphabet: Alphabet, bits: float = 0.0) -> ModelClass:
        intercept = request.options.has_intercept
        if self.noise.link != IDENTITY:  # log odds and log rates have a constant, unless the user rules it out
            intercept = intercept is not False
        return ModelClass(alphabet, intercept, self.noise, bits)
