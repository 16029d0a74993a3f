"""The proposer of functions of a monomial in several variables, such as exp(-m·g·x/T), which no grid can list."""

import contextlib
import itertools
import math
from collections.abc import Iterator

import numpy as np

from symciper.algebra import nests
from symciper.algebra.nests import Sum
from symciper.algebra.shapes.fixed import ABS, DIFFERENCE, DISTANCE
from symciper.algebra.shapes.sums import SIN
from symciper.algebra.terms import ONE, Term, compound, fitted_atoms, multiply, power
from symciper.arrays import Floats
from symciper.fitting import periodogram
from symciper.fitting.screen import orthonormal
from symciper.laws import scan
from symciper.laws.context import UNWRITABLE, LawContext
from symciper.laws.proposers.exponents import round_exponents
from symciper.laws.relaxation import Relaxation
from symciper.laws.settings import LAW_SETTINGS
from symciper.search.beams import Proposal
from symciper.search.hall_of_fame import ScoredFit

HOPEFUL = 1.3  # times the parent's misfit, above which a trial is given up after its first steps


def functions_of_monomials(context: LawContext, parents: list[ScoredFit]) -> Iterator[Proposal]:
    """Scan for the functions that a parent lacks. In one variable, the screen's grids have them all."""
    if context.beam.tidying or len(context.library.variables) < 2:
        return
    for parent in parents:
        top = context.sum_of(parent.fit)
        if parent.size and len(fitted_atoms(top)) <= 2:
            multiplies = parent.size <= LAW_SETTINGS.short_size
            for other in scan_for_functions(context, top, multiplies, adds_waves=True):
                yield from context.propose(other, parent)


def scan_for_functions(context: LawContext, top: Sum, multiplies: bool, adds_waves: bool) -> list[Sum]:
    """Give a sum each likely function, relax the best few, and return them with round exponents."""
    scanner, trials, found = _Scanner(context, top), [], list[Sum]()
    with contextlib.suppress(*UNWRITABLE):
        for trial in itertools.chain(
            scanner.multiply_terms() if multiplies else (), scanner.add_waves() if adds_waves else ()
        ):
            trials.append(trial.descend(3, holds_operands=True))
    bar = HOPEFUL * float(scanner.residual @ scanner.residual)
    trials = sorted((trial for trial in trials if trial.misfit < bar), key=lambda trial: trial.misfit)
    for rank, trial in enumerate(trials[: LAW_SETTINGS.relaxed_trials]):
        with contextlib.suppress(*UNWRITABLE):
            found.extend(round_exponents(context, trial.descend(6, holds_operands=True)))
            if rank < LAW_SETTINGS.freed_trials:
                found.extend(round_exponents(context, trial.descend()))
    return found


class _Scanner:
    """A sum on the rows that exponents are fitted to, with what each of its terms adds to the prediction."""

    def __init__(self, context: LawContext, top: Sum) -> None:
        self.store, self.top = context.library, top
        self.logs, self.columns = context.library.logs, context.library.logs.columns
        self.notation = context.problem.table.notation
        self.families = [shape for shape in context.refiner.alphabet.families if shape.family]
        self.shares = {term: value * self.columns.operand(term) for term, value in top.items()}
        self.residual = self.columns.whiten(self.columns.block.target - np.sum(list(self.shares.values()), axis=0))
        sizes = {
            term: float(np.square(self.columns.whiten(share)).sum()) for term, share in self.shares.items() if term
        }
        self.strongest = sorted(sizes, key=lambda term: -sizes[term])[:2]

    def multiply_terms(self) -> Iterator[Relaxation]:
        """Yield the equation with all its terms times one function, and with one of the strongest times one."""
        groups = [[term for term in self.top if term] or [ONE]]
        if len(groups[0]) > 1:
            groups.extend([term] for term in self.strongest)
        for group in groups:
            share = np.sum([self.shares[term] for term in group], axis=0)
            beside = [self.shares[term] / share for term in self.top if term != group[0]]
            others = [self.shares[term] for term in self.top if term not in group]
            wanted = self.columns.block.target - np.sum(others, axis=0)
            weights = self.columns.whiten(np.abs(wanted))
            if self.columns.scaling.noise.proportional:  # in logarithms, the smallest rows are as good as any
                weights = np.maximum(weights, np.median(weights))
            line = scan.LogLine(self.logs, wanted / share, weights, beside)
            for found in line.find_factors(self.families, self._operands(line))[: LAW_SETTINGS.scanned // len(groups)]:
                with contextlib.suppress(*UNWRITABLE):
                    factor = nests.normalize({found.factor: found.coefficient})
                    changed = nests.add_sums(
                        (nests.product([({term: 1.0}, 1), (factor, 1)]), self.top[term]) for term in group
                    )
                    rest = {term: value for term, value in self.top.items() if term not in group}
                    shifts = dict.fromkeys(changed, found.shifts)
                    yield Relaxation(self.logs, self.notation, nests.add_sums([(rest, 1), (changed, 1)]), shifts)

    def add_waves(self) -> Iterator[Relaxation]:
        """Yield the equation with one more term: one of the strongest, or 1, times a wave of a monomial."""
        if not any(shape.periodic for shape in self.families):
            return
        slopes = Relaxation(self.logs, self.notation, self.top).rows()[:-1]
        basis = orthonormal(np.nan_to_num(slopes, posinf=0, neginf=0))
        residual = self.residual - basis @ (self.residual @ basis)
        for term in (*self.strongest, ONE):
            carrier = self.columns.whiten(self.columns.operand(term))
            for wave in self._find_waves(residual * carrier):
                ((factor, _),) = wave.items()
                column = carrier * self.columns.operand(factor)
                spare = column - basis @ (column @ basis)
                gain = (spare @ residual) ** 2 / (spare @ spare)
                if gain > LAW_SETTINGS.significant_rows * (residual @ residual) / len(residual):
                    longer = self.top | {multiply(term, factor): float(spare @ residual / (spare @ spare))}
                    yield Relaxation(self.logs, self.notation, longer)

    def _operands(self, line: scan.LogLine) -> list[Term]:
        """Return what a function is likeliest to be of: from the residual's curvature, and from its first order."""
        operands = line.curved_operands()
        nearest = self.store.monomials.find_best(line.weights, line.residual, line.basis, operands[:2])
        operands += [*nearest[:2], *(multiply(ONE, term, -1) for term in nearest[:1])]
        operands += map(_with_signs, nearest[:1])
        operands += self.store.monomials.find_waves(line.weights, line.residual, line.basis)[:2]
        operands += [power(atom) for atom in self.store.variables if atom not in self.logs.atoms][:4]
        return [
            operand for operand in dict.fromkeys(operands) if self.store.problem.model_class.alphabet.allows(operand)
        ]

    def _find_waves(self, pulled: Floats) -> Iterator[Sum]:
        operands, values = self.store.wave_operands
        if not operands:
            return
        heights = periodogram.periodogram(values[:, None], pulled, min(len(pulled) / 4, LAW_SETTINGS.monomial_turns))
        heights[:, : periodogram.FINE // 2] = 0  # half a period tells a wave from a curve
        for index in np.argsort(-heights.max(axis=1), kind="stable")[:2].tolist():
            frequency = math.tau * int(heights[index].argmax()) / periodogram.FINE / float(np.ptp(values[index]))
            angle = frequency * values[index]
            phase = math.atan2(pulled @ np.cos(angle), pulled @ np.sin(angle))
            yield nests.apply_outer(SIN, {operands[index]: frequency, ONE: phase})


def _with_signs(term: Term) -> Term:
    """Return a term with x for |x|. Beside a straight line, a function that bends at 0 looks like the size."""
    signed = ONE
    for atom, exponent in term:
        if atom.shape is DISTANCE:
            atom = compound(DIFFERENCE, *atom.operands)
        signed = multiply(signed, atom.operands[0] if atom.shape is ABS else power(atom), exponent)
    return signed
