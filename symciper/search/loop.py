"""One beam search over the structures of one model class.

This is the algorithm of Table 1 in Pečkov, Todorovski and Džeroski, "Proper versus ad-hoc MDL principle for polynomial
regression". A *structure* is a set of terms without their coefficients. Each step of the search does four things:

1. The beam chooses the *parents*, which are fitted structures that are worth refining.
2. The *proposers* derive new structures from the parents, for instance by adding or replacing a term.
3. The promising proposals are fitted, and the scorer gives each fit its description length in *bits*.
4. The hall of fame keeps the fits with the fewest bits.

The *lattice* is the graph of all structures met so far, with an edge from each parent to its child. It tells whether a
proposal is new. The loop knows nothing of languages or features: those differ only in the parts that it is given.
"""

import math
from collections.abc import Iterator, Sequence

import sympy

from symciper.algebra.equation import Equation
from symciper.algebra.terms import Structure, list_fitted_atoms
from symciper.fitting.model_class import Fit
from symciper.search.beams import Proposal
from symciper.search.checks import BestChecks
from symciper.search.context import SearchContext
from symciper.search.hall_of_fame import ScoredFit
from symciper.search.proposers.registry import Proposer
from symciper.search.settings import SEARCH_SETTINGS


class Search:
    """A beam search that advances one step at a time.

    Call `seed` once, and then `step` until it returns False. The search may be interrupted at any moment, and `best`
    is then the best fit so far.
    """

    def __init__(self, context: SearchContext, proposers: Sequence[Proposer]) -> None:
        self.context = context
        self.proposers = proposers
        self.beam = context.beam
        self.problem = context.problem
        self.refiner = context.refiner
        self.scorer = context.scorer
        self.stats = context.stats
        self.lattice_builder = context.scorer.lattice_builder
        self.checks = BestChecks(self.beam)
        # For each repeated fit: its node, the best fit at the time, and whether that best fit was the parent.
        self._retries: set[tuple[sympy.Expr, Fit, bool]] = set()

    def step(self) -> bool:
        """Refine the parents, fit the promising children and keep the best. Return False if the search is over."""
        parents = self.beam.select_parents()
        if parents is None:
            return False
        self.beam.begin_step(parents)

        # Proposers are generators. They read the beam as it fills, and stop early when it has no more room.
        for proposer in self.proposers:
            for proposal in proposer(parents):
                admitted = self._admit(proposal)
                if admitted is not None:
                    self.beam.offer(admitted, len(proposal.structure))

        self._prune_queue()
        while batch := self.beam.pop_batch():
            self.beam.hall_of_fame.add(self._fit_and_score(batch))
        return True

    @property
    def best(self) -> ScoredFit:
        """The fit with the fewest bits so far."""
        return self.beam.best

    @property
    def has_started(self) -> bool:
        """Whether any structure could be fitted."""
        return bool(self.beam.hall_of_fame.beam)

    def seed(self, starts: Sequence[Structure], source: "Search | None" = None) -> None:
        """Fit some initial structures, and the finalists of a ``source`` search as far as they are legal here."""
        proposals = []
        for start in starts:
            node, is_new = self.lattice_builder.add(start, None)
            if is_new:
                proposals.append(Proposal(start, parent=None, node=node))
        if source is not None:
            proposals += self._adopt_finalists(source)
        self.beam.hall_of_fame.add(self._fit_and_score(proposals))

    def iter_finalists(self) -> Iterator[tuple[ScoredFit, sympy.Expr | None]]:
        """Yield the fits that are worth handing to another search, in the order of their discovery.

        The *finalists* are the fits that led to the best, the leaders of the beam, and the front up to one term beyond
        the best. Each comes with the node of its nearest ancestor among the finalists, or with None.
        """
        hall_of_fame = self.beam.hall_of_fame
        lattice = self.lattice_builder.lattice

        final_nodes = set(lattice.derivation(self.best.node))
        final_nodes.update(scored.node for scored in hall_of_fame.beam[: SEARCH_SETTINGS.finalists])
        final_nodes.update(scored.node for size, scored in hall_of_fame.front.items() if size <= self.best.size + 1)

        # A node may have been fitted more than once. Its best fit comes last, and so stays in the dict.
        worst_first = sorted(hall_of_fame.fitted, key=ScoredFit.sort_key, reverse=True)
        finalists = {scored.node: scored for scored in worst_first if scored.node in final_nodes}

        for node in self.lattice_builder.nodes:
            if node in finalists:
                ancestors = reversed(lattice.derivation(node)[:-1])
                yield finalists[node], next((ancestor for ancestor in ancestors if ancestor in finalists), None)

    def _adopt_finalists(self, source: "Search") -> list[Proposal]:
        """Copy another search's finalists and their ancestry into this lattice. Return those that are new here."""
        alphabet = self.refiner.alphabet
        max_degree = self.refiner.constraints.max_degree
        root = next(iter(self.lattice_builder.nodes), None)
        local_nodes: dict[sympy.Expr | None, sympy.Expr] = {None: root}  # from the source's nodes to this lattice's

        proposals = []
        for finalist, ancestor in source.iter_finalists():
            terms = alphabet.adopt_terms(finalist.fit.equation)
            structure = self.refiner.complete(
                tuple(term for term in terms if alphabet.compute_cost(term) <= max_degree)
            )
            if structure is None:
                # The finalist is illegal here, so its descendants hang from its ancestor.
                local_nodes[finalist.node] = local_nodes[ancestor]
                continue
            node, is_new = self.lattice_builder.add(structure, local_nodes[ancestor])
            local_nodes[finalist.node] = node
            if is_new:
                proposals.append(Proposal(structure, parent=finalist, node=node))
        return proposals

    def _admit(self, proposal: Proposal) -> Proposal | None:
        """Enter a proposal in the lattice. Return it if it is legal, and either new or worth another fit."""
        self.problem.check()  # raises if the time is up

        # The constraints may add terms, as a hierarchy does, or rule the structure out.
        structure = self.refiner.complete(proposal.structure)
        if structure is None:
            self.stats.duplicates += 1
            return None

        parent_node = None if proposal.parent is None else proposal.parent.node
        node, is_new = self.lattice_builder.add(structure, parent_node)
        # The screen's estimate and bound hold only for the structure that it saw.
        estimate = proposal.estimate if structure == proposal.structure else None
        bound = -math.inf if estimate is None else proposal.bound

        if is_new:
            self.lattice_builder.nodes[node].update(bits=-math.inf if estimate is None else estimate, state="screened")
        elif not (list_fitted_atoms(structure) and self._grant_retry(proposal, node)):
            # Only a structure with nonlinear parameters can fit better from another start.
            self.stats.duplicates += 1
            return None
        return proposal._replace(structure=structure, bound=bound, node=node)

    def _grant_retry(self, proposal: Proposal, node: sympy.Expr) -> bool:
        """Decide whether to fit a known structure again, because its first fit may have been a local optimum.

        While the best stays the same, a node gets at most two retries: one as a child of the best, and one as a child
        of any other parent.
        """
        record = self.lattice_builder.nodes[node]
        best = self.best

        threshold = self.beam.get_retry_threshold(record.get("bits", 0))
        is_promising = proposal.estimate is None or -math.inf < proposal.estimate < threshold
        is_far_behind = (
            record.get("state") == "fitted" and record["bits"] >= best.bits + SEARCH_SETTINGS.local_optimum_bits
        )
        # A step function and its mirror image are one node, and only one of the two may do without the intercept.
        starts_without_intercept = proposal.start is not None and proposal.start.intercept is None
        may_drop_intercept = node == best.node and best.fit.has_constant and starts_without_intercept
        if not (is_promising and (is_far_behind or may_drop_intercept)):
            return False

        retry = (node, best.fit, proposal.parent is best)
        if retry in self._retries:
            return False
        self._retries.add(retry)
        return True

    def _prune_queue(self) -> None:
        """Branch and bound: drop the proposals that could not enter the beam even with a perfect fit."""
        if not (self.scorer.has_lower_bound and self.context.options.prune and self.beam.queue):
            return
        proposals = self.beam.queue
        self.beam.queue = []
        bounds = self.scorer.compute_lower_bounds([proposal.structure for proposal in proposals])
        for proposal, bound in zip(proposals, bounds, strict=True):
            if bound < self.beam.entry_bits:
                self.beam.queue.append(proposal)
            else:
                self.lattice_builder.nodes[proposal.node].update(bits=float(bound), state="pruned")
                self.stats.pruned += 1

    def _fit_and_score(self, batch: list[Proposal]) -> list[ScoredFit]:
        """Fit a batch of proposals together, and return the best fit of each one that could be fitted."""
        structures = [proposal.structure for proposal in batch]
        starts = [_get_start(proposal) for proposal in batch]
        hopeless_loss = self.beam.hopeless_loss if self.has_started else math.inf
        # A structure gets up to two fits: with an intercept and without.
        fits_per_node = self.problem.fit(structures, starts, hopeless_loss)
        self.stats.fitted += len(batch)

        fits_per_node = [[fit for fit in fits if not self._can_interpolate(fit)] for fits in fits_per_node]
        return self.scorer.score_nodes(fits_per_node, [proposal.node for proposal in batch])

    def _can_interpolate(self, fit: Fit) -> bool:
        """Whether a nonlinear fit has as many parameters as there are rows, and so could go through any points."""
        return bool(fit.equation.fitted_atoms) and len(fit.equation.parameters) > self.problem.table.rows - 1


def _get_start(proposal: Proposal) -> Equation | None:
    """Return the equation whose parameters an iterative fit of a proposal starts from."""
    if proposal.start is not None:
        return proposal.start
    if proposal.parent is not None:
        return proposal.parent.fit.equation
    return None
