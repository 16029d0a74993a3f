"""The search space of familiar laws, which hands the search loop its alphabet, scorer, beam and proposers."""

import functools
from dataclasses import dataclass, replace

from symciper.algebra.terms import Term
from symciper.familiar.alphabet import build_familiar_alphabet
from symciper.familiar.beam import FamiliarBeam
from symciper.familiar.proposers import CatalogProposer, propose_simple_exponents
from symciper.familiar.scorer import FamiliarScorer
from symciper.familiar.settings import FAMILIAR_SETTINGS
from symciper.fitting.model_class import ModelClass
from symciper.request.request import Request
from symciper.search.beams import Beam
from symciper.search.context import SearchContext
from symciper.search.proposers.refinements import propose_refinements
from symciper.search.proposers.registry import Proposer
from symciper.search.space import SearchSpace


@dataclass(frozen=True)
class FamiliarSpace(SearchSpace):
    """A search among familiar laws and their refinements.

    Attributes
    ----------
    inputs
        The columns that matter.
    polynomial
        The terms of the best polynomial, the strongest first.
    """

    language = "familiar"
    scorer_class = FamiliarScorer

    inputs: tuple[int, ...] = ()
    polynomial: tuple[Term, ...] = ()

    def build_model_class(self, request: Request) -> ModelClass:
        model_class = self._assemble_model_class(request, request.build_once(build_familiar_alphabet))
        return replace(model_class, solver_steps=FAMILIAR_SETTINGS.solver_steps)

    def get_beam_class(self) -> type[Beam]:
        return super().get_beam_class() if self.all_rows else FamiliarBeam

    def build_proposers(self, context: SearchContext) -> list[Proposer]:
        proposers: list[Proposer] = [functools.partial(propose_simple_exponents, context)]
        if not self.all_rows:  # All rows of a large table only refine the laws that its sample gave.
            proposers.append(CatalogProposer(context, self.inputs, self.polynomial))
        # With one input a law is complete, and a further term in that input would only mend a wrong one.
        if len(context.problem.table.notation.columns) - len(context.problem.table.unused) > 1:
            proposers.append(functools.partial(propose_refinements, context))
        return proposers
