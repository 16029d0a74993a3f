"""The proposers of familiar laws.

With one input, a law is the whole equation. With several, a law in one input takes the place of all that an earlier
equation says about that input, and the rest of that equation stays: as a cofactor, and as other terms.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple, cast

from symciper.algebra.catalog import LAWS
from symciper.algebra.equation import Equation
from symciper.algebra.recognition import SplitLaw, split_law
from symciper.algebra.shapes.roots import FITTED_POWER
from symciper.algebra.terms import (
    ONE,
    Atom,
    Structure,
    Term,
    build_structure,
    erase_structure_parameters,
    list_columns,
    list_fitted_atoms,
    multiply,
    power,
)
from symciper.familiar.scorer import FamiliarScorer
from symciper.familiar.screen import LawScreen, Slot, Start
from symciper.familiar.settings import FAMILIAR_SETTINGS
from symciper.search.beams import Proposal
from symciper.search.context import SearchContext
from symciper.search.hall_of_fame import ScoredFit


class _Candidate(NamedTuple):
    """A law at the best point of its grid, with a rough code length by which to rank it."""

    rough_bits: float
    structure: Structure
    start: Start


class CatalogProposer:
    """Proposes the laws of the catalog in each slot that has not been tried.

    Parameters
    ----------
    inputs
        The columns that matter.
    polynomial
        The terms of the best polynomial, the strongest first. They give the first slots, and a loss to beat.
    """

    def __init__(self, context: SearchContext, inputs: tuple[int, ...], polynomial: tuple[Term, ...]) -> None:
        self._context = context
        self._inputs = inputs
        self._polynomial = polynomial
        self._screen = LawScreen(context.problem, cast(FamiliarScorer, context.scorer).ranges)
        self._tried: set[Slot] = set()

    def __call__(self, parents: list[ScoredFit]) -> Iterator[Proposal]:
        if parents:
            (parent,) = parents
            host = parent.fit.terms
            slots = [slot for column in self._inputs for slot in _list_slots(host, column)]
        else:
            parent = self._context.beam.best
            host = self._polynomial
            slots = self._list_first_slots()

        candidates: dict[Structure, _Candidate] = {}
        for slot in slots:
            for candidate in self._screen_slot(slot):
                # Laws that differ only in their signs or their intercept are one node, so the best start is taken.
                node = tuple(sorted(erase_structure_parameters(candidate.structure)))
                if node not in candidates or candidate.rough_bits < candidates[node].rough_bits:
                    candidates[node] = candidate
        for candidate in self._select_promising(list(candidates.values()), host):
            intercept = 0.0 if candidate.start.has_intercept else None
            start = Equation(self._context.problem.table.notation, (), (), intercept)
            yield Proposal(candidate.structure, parent, start=start)

    def _list_first_slots(self) -> list[Slot]:
        slots = [slot for column in self._inputs for slot in _list_slots(self._polynomial, column)]
        if len(self._inputs) == 1:
            return [Slot(self._inputs), *slots]
        if len(self._inputs) == 2:  # The commonest case is a law in one input, in proportion to the other.
            slots += [Slot((first,), power(Atom(second))) for first, second in itertools.permutations(self._inputs)]
        for count in range(2, len(self._inputs) + 1):
            slots += [Slot(columns) for columns in itertools.permutations(self._inputs, count)]
        return slots

    def _screen_slot(self, slot: Slot) -> Iterator[_Candidate]:
        """Yield a candidate for each law that has as many inputs as a slot, and for each choice of intercept."""
        single_input_slots = sum(len(tried.columns) == 1 for tried in self._tried)
        if slot in self._tried or (len(slot.columns) == 1 and single_input_slots >= FAMILIAR_SETTINGS.max_slots):
            return
        self._tried.add(slot)
        problem = self._context.problem
        wanted = problem.model_class.intercept
        for split in _list_laws(len(slot.columns)):
            problem.check()
            self._context.stats.generated += 1
            intercepts = [
                choice for choice in (False, True) if wanted in (None, choice) and split.allows_intercept(choice)
            ]
            for start in self._screen.find_starts(split, slot, intercepts):
                terms = [multiply(term, slot.cofactor) for term in split.build_terms(slot.columns, start.values)]
                count = len(split.law.kinds) + len(terms) + len(slot.other_terms) + start.has_intercept
                loss = start.loss + FAMILIAR_SETTINGS.grid_resolution
                # As in BIC, a parameter costs half the logarithm of the signal-to-noise ratio of the whole fit.
                rough_bits = (
                    split.law.bits + problem.rows / 2 * math.log2(loss) + count / 2 * math.log2(problem.rows / loss)
                )
                yield _Candidate(rough_bits, build_structure([*terms, *slot.other_terms]), start)

    def _select_promising(self, candidates: list[_Candidate], host: Sequence[Term]) -> list[_Candidate]:
        """Return the first candidates by their rough bits, without those that fit far worse than the best one."""
        if not candidates:
            return []
        least_loss = min(self._screen.compute_linear_loss(host), *(candidate.start.loss for candidate in candidates))
        max_loss = FAMILIAR_SETTINGS.hopeless_ratio * least_loss + FAMILIAR_SETTINGS.max_grid_error
        refiner = self._context.refiner
        promising = [
            candidate
            for candidate in candidates
            if candidate.start.loss <= max_loss and all(map(refiner.alphabet.allows, candidate.structure))
        ]
        promising.sort(key=lambda candidate: candidate.rough_bits)
        if len(self._inputs) == 1:
            return promising[: FAMILIAR_SETTINGS.fits_per_step]
        return promising[: FAMILIAR_SETTINGS.fits_with_several_inputs]


def propose_simple_exponents(context: SearchContext, parents: list[ScoredFit]) -> Iterator[Proposal]:
    """Round the fitted exponents of each parent to halves: each alone, and all together."""
    for parent in parents:
        atoms = [atom for atom in list_fitted_atoms(parent.fit.terms) if atom.shape is FITTED_POWER]
        choices = [[atom] for atom in atoms]
        if len(atoms) > 1:
            choices.append(atoms)
        for rounded_atoms in choices:
            terms = []
            for term in parent.fit.terms:
                rounded = tuple(factor for factor in term if factor[0] not in rounded_atoms)
                for atom, exponent in term:
                    if atom in rounded_atoms:
                        rounded = multiply(rounded, atom.operands[0], _round_to_half(exponent * atom.parameters[0]))
                terms.append(rounded)
            context.stats.generated += 1
            if all(map(context.refiner.alphabet.allows, terms)):
                yield Proposal(build_structure(terms), parent)


def _round_to_half(value: float) -> float:
    halves = round(2 * value)
    return halves / 2 if halves % 2 else halves // 2


def _list_laws(input_count: int) -> list[SplitLaw]:
    return [split_law(law) for law in LAWS.values() if len(law.inputs) == input_count]


def _list_slots(host: Sequence[Term], column: int) -> list[Slot]:
    """Return the slots for a law in one column, in the place of a host equation's terms in that column.

    The cofactor is that of the first such term. Terms with fitted atoms cannot stay, as an equation holds one law.
    """
    reading = [term for term in host if column in list_columns([term])]
    others = [term for term in host if term not in reading]
    cofactor = ONE
    if reading:
        cofactor = tuple(factor for factor in reading[0] if column not in list_columns([(factor,)]))
    if list_fitted_atoms([cofactor, *others]):
        return []
    slots = [Slot((column,), cofactor, tuple(sorted(others[: FAMILIAR_SETTINGS.max_other_terms])))]
    if cofactor and others:  # The other terms of a polynomial may only make up for its poor shape in this column.
        slots.append(Slot((column,), cofactor))
    return slots
