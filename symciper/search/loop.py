"""One beam search, in one form: the paper's Table 1."""

import math
from collections.abc import Iterator, Sequence

import sympy

from symciper.algebra.terms import Structure, fitted_atoms
from symciper.fitting.model_class import Fit
from symciper.search.beams import Proposal
from symciper.search.checks import BestChecks
from symciper.search.context import SearchContext
from symciper.search.hall_of_fame import ScoredFit
from symciper.search.proposers.registry import Proposer
from symciper.search.settings import SEARCH_SETTINGS


class Search:
    """A beam, some proposers and a lattice. Its state is always sound, so it can be cut short at any time."""

    def __init__(self, context: SearchContext, proposers: Sequence[Proposer]) -> None:
        self.context, self.proposers, self.beam, self.stats = context, proposers, context.beam, context.stats
        self.problem, self.refiner, self.scorer = context.problem, context.refiner, context.scorer
        self.lattice_builder = context.scorer.lattice_builder
        self.checks = BestChecks(self.beam)
        self._retried: set[tuple[sympy.Expr, Fit, bool]] = set()

    def step(self) -> bool:
        """Refine the beam's parents, fit the promising children and keep the best. Return False once it is over."""
        parents = self.beam.next_parents()
        if parents is None:
            return False
        self.beam.begin_step(parents)
        for proposer in self.proposers:
            for proposal in proposer(parents):
                if new := self._admitted(proposal):
                    self.beam.offer(new, len(proposal.structure))
        self._prune()
        while batch := self.beam.next_batch():
            self.beam.hall_of_fame.keep(self._fitted(batch))
        return True

    @property
    def best(self) -> ScoredFit:
        return self.beam.best

    @property
    def started(self) -> bool:
        """Whether any structure could be fitted."""
        return bool(self.beam.hall_of_fame.beam)

    def seed(self, starts: Sequence[Structure], like: "Search | None" = None) -> None:
        """Fit some initial structures and, as far as they are legal here, another search's finalists."""
        met = [(Proposal(start, None), *self.lattice_builder.add(start, None)) for start in starts]
        nodes: dict[sympy.Expr | None, sympy.Expr] = {None: next(iter(self.lattice_builder.nodes), None)}
        limits, alphabet = self.refiner.constraints, self.refiner.alphabet
        for scored, ancestor in like.finalists() if like else ():
            terms = (t for t in alphabet.adopted(scored.fit.equation) if alphabet.cost(t) <= limits.max_degree)
            nodes[scored.node] = nodes[ancestor]
            if (structure := self.refiner.complete(tuple(terms))) is not None:
                nodes[scored.node], is_new = self.lattice_builder.add(structure, nodes[ancestor])
                met.append((Proposal(structure, scored), nodes[scored.node], is_new))
        self.beam.hall_of_fame.keep(self._fitted([seed._replace(node=node) for seed, node, is_new in met if is_new]))

    def finalists(self) -> Iterator[tuple[ScoredFit, sympy.Expr | None]]:
        """Yield the best's derivation, the front and the runners-up, each after the nearest of them that led to it."""
        hall_of_fame, derivation = self.beam.hall_of_fame, self.lattice_builder.lattice.derivation
        front = (scored for size, scored in hall_of_fame.front.items() if size <= self.best.size + 1)
        wanted = {
            *derivation(self.best.node),
            *(s.node for s in (*hall_of_fame.beam[: SEARCH_SETTINGS.finalists], *front)),
        }
        fits = {s.node: s for s in sorted(hall_of_fame.fitted, key=ScoredFit.rank, reverse=True) if s.node in wanted}
        for node in filter(fits.__contains__, self.lattice_builder.nodes):  # in the order of discovery
            yield fits[node], next(filter(fits.__contains__, derivation(node)[-2::-1]), None)

    def _admitted(self, proposal: Proposal) -> Proposal | None:
        """Return a proposal as the constraints complete it, if it is legal, and new or worth another fit."""
        self.problem.check()
        if (structure := self.refiner.complete(proposal.structure)) is not None:
            node, is_new = self.lattice_builder.add(structure, proposal.parent and proposal.parent.node)
            estimate = proposal.estimate if structure == proposal.structure else None
            if is_new:
                self.lattice_builder.nodes[node].update(
                    bits=-math.inf if estimate is None else estimate, state="screened"
                )
            if is_new or (fitted_atoms(structure) and self._stuck(proposal, node)):
                bound = -math.inf if estimate is None else proposal.bound
                return proposal._replace(structure=structure, bound=bound, node=node)
        self.stats.duplicates += 1
        return None

    def _stuck(self, proposal: Proposal, node: sympy.Expr) -> bool:
        """Whether a promising structure may have settled in a local optimum. Each best may say so, and one other."""
        about, attempt = self.lattice_builder.nodes[node], (node, self.best.fit, proposal.parent is self.best)
        bar = self.beam.retry_threshold(about.get("bits", 0))
        promising = proposal.estimate is None or -math.inf < proposal.estimate < bar
        behind = about.get("state") == "fitted" and about["bits"] >= self.best.bits + SEARCH_SETTINGS.local_optimum_bits
        # A step and its mirror image are one node, and one of them may do without the constant.
        leaner = node == self.best.node and self.best.fit.has_constant and _lacks_constant(proposal)
        if stuck := promising and (behind or leaner) and attempt not in self._retried:
            self._retried.add(attempt)
        return stuck

    def _prune(self) -> None:
        """Branch and bound: drop what could not enter the beam even with no error at all."""
        if self.scorer.bounds and self.context.options.prune and self.beam.queue:
            waiting, self.beam.queue = self.beam.queue, []
            for proposal, bound in zip(waiting, self.scorer.lower_bounds([p.structure for p in waiting]), strict=True):
                if bound < self.beam.entry_bits:
                    self.beam.queue.append(proposal)
                else:
                    self.lattice_builder.nodes[proposal.node].update(bits=float(bound), state="pruned")
                    self.stats.pruned += 1

    def _fitted(self, batch: list[Proposal]) -> list[ScoredFit]:
        starts = [one.start or (one.parent.fit.equation if one.parent else None) for one in batch]
        bar = self.beam.hopeless_loss if self.started else math.inf
        choices = self.problem.fit([proposal.structure for proposal in batch], starts, bar)
        self.stats.fitted += len(batch)
        # With as many numbers as rows, a function can go through any points.
        most = self.problem.table.rows - 1
        choices = [
            [fit for fit in fits if not fit.equation.fitted_atoms or len(fit.equation.parameters) <= most]
            for fits in choices
        ]
        return self.scorer.score_nodes(choices, [proposal.node for proposal in batch])


def _lacks_constant(proposal: Proposal) -> bool:
    return proposal.start is not None and proposal.start.intercept is None
