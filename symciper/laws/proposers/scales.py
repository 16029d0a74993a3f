"""The proposer of functions of a monomial in several variables, such as exp(-m·g·x/T), which no grid can list.

`scan` suggests functions to multiply a parent's terms by, and periodograms suggest waves to add. Each suggestion is a
*trial*, which takes a few steps with its exponents relaxed. The best trials are fitted further and rounded.
"""

import contextlib
import math
from collections.abc import Iterator

import numpy as np

from symciper.algebra import nested_sums
from symciper.algebra.nested_sums import Sum
from symciper.algebra.shapes.fixed import ABS, DIFFERENCE, DISTANCE
from symciper.algebra.shapes.sums import SIN
from symciper.algebra.terms import ONE, Term, compound, list_fitted_atoms, multiply, power
from symciper.arrays import Floats
from symciper.fitting import periodogram
from symciper.fitting.screen import compute_orthonormal_basis
from symciper.laws.context import UNWRITABLE, LawContext
from symciper.laws.proposers.exponents import list_roundings
from symciper.laws.relaxation import Relaxation
from symciper.laws.scan import LogLinearFit, MissingFactor
from symciper.laws.settings import LAW_SETTINGS
from symciper.search.beams import Proposal
from symciper.search.hall_of_fame import ScoredFit


def propose_functions_of_monomials(context: LawContext, parents: list[ScoredFit]) -> Iterator[Proposal]:
    """Scan for the functions that a parent lacks. With only one variable, the grids have them all."""
    if context.beam.is_simplifying or len(context.library.variables) < 2:
        return
    for parent in parents:
        law = context.convert_to_sum(parent.fit)
        if parent.size and len(list_fitted_atoms(law)) <= LAW_SETTINGS.max_scanned_atoms:
            is_short = parent.size <= LAW_SETTINGS.short_size
            for new_law in scan_for_functions(context, law, multiplies=is_short, adds_waves=True):
                yield from context.propose(new_law, parent)


def scan_for_functions(context: LawContext, law: Sum, multiplies: bool, adds_waves: bool) -> list[Sum]:
    """Give a law each likely function, relax the best few trials, and return them with round exponents."""
    scanner = _Scanner(context, law)
    trials = []
    with contextlib.suppress(*UNWRITABLE):
        if multiplies:
            for trial in scanner.multiply_terms():
                trials.append(trial.fit(LAW_SETTINGS.first_trial_steps, fixes_operands=True))
        if adds_waves:
            for trial in scanner.add_waves():
                trials.append(trial.fit(LAW_SETTINGS.first_trial_steps, fixes_operands=True))

    max_loss = LAW_SETTINGS.max_trial_loss_ratio * float(scanner.residual @ scanner.residual)
    promising = sorted((trial for trial in trials if trial.loss < max_loss), key=lambda trial: trial.loss)
    laws: list[Sum] = []
    for rank, trial in enumerate(promising[: LAW_SETTINGS.relaxed_trials]):
        with contextlib.suppress(*UNWRITABLE):
            laws.extend(list_roundings(context, trial.fit(LAW_SETTINGS.further_trial_steps, fixes_operands=True)))
            if rank < LAW_SETTINGS.freed_trials:
                laws.extend(list_roundings(context, trial.fit()))
    return laws


class _Scanner:
    """Makes the trials for one law, on the rows that exponents are fitted to.

    Attributes
    ----------
    contributions
        What each term adds to the prediction, on each row.
    strongest
        The few terms that add the most.
    """

    def __init__(self, context: LawContext, law: Sum) -> None:
        self.law = law
        self.library = context.library
        self.logs = context.library.logs
        self.columns = self.logs.columns
        self.notation = context.problem.table.notation
        self.families = [shape for shape in context.refiner.alphabet.families if shape.family]
        self.contributions = {term: value * self.columns.evaluate_operand(term) for term, value in law.items()}
        predicted = np.sum(list(self.contributions.values()), axis=0)
        self.residual = self.columns.whiten(self.columns.block.target - predicted)
        self.terms = [term for term in law if term]
        sizes = {term: float(np.square(self.columns.whiten(self.contributions[term])).sum()) for term in self.terms}
        self.strongest = sorted(self.terms, key=lambda term: -sizes[term])[: LAW_SETTINGS.strongest_terms]

    def multiply_terms(self) -> Iterator[Relaxation]:
        """Yield the law with all its terms times one function, and with each of the strongest alone times one."""
        groups = [self.terms or [ONE]]
        if len(self.terms) > 1:
            groups.extend([term] for term in self.strongest)
        for group in groups:
            log_fit = self._fit_log_ratio(group)
            factors = log_fit.find_factors(self.families, self._suggest_operands(log_fit))
            for factor in factors[: LAW_SETTINGS.scan_trials // len(groups)]:
                with contextlib.suppress(*UNWRITABLE):
                    yield self._multiply_group(group, factor)

    def add_waves(self) -> Iterator[Relaxation]:
        """Yield the law with one more term: a wave of a monomial, times one of the strongest terms or alone."""
        if not any(shape.is_periodic for shape in self.families):
            return
        jacobian = Relaxation(self.logs, self.notation, self.law).linearize()[:-1]
        basis = compute_orthonormal_basis(np.nan_to_num(jacobian, posinf=0, neginf=0))
        residual = self.residual - basis @ (self.residual @ basis)
        min_gain = LAW_SETTINGS.significant_rows * (residual @ residual) / len(residual)
        for term in (*self.strongest, ONE):
            amplitude = self.columns.whiten(self.columns.evaluate_operand(term))
            for wave in self._find_waves(residual * amplitude):
                column = amplitude * self.columns.evaluate_operand(wave)
                projected = column - basis @ (column @ basis)
                gain = (projected @ residual) ** 2 / (projected @ projected)
                if gain > min_gain:
                    coefficient = float(projected @ residual / (projected @ projected))
                    yield Relaxation(self.logs, self.notation, self.law | {multiply(term, wave): coefficient})

    def _fit_log_ratio(self, group: list[Term]) -> LogLinearFit:
        """Fit the logarithm of the ratio between what a group of terms should add and what it does add."""
        actual = np.sum([self.contributions[term] for term in group], axis=0)
        outside = [self.contributions[term] for term in self.law if term not in group]
        wanted = self.columns.block.target - np.sum(outside, axis=0)
        weights = self.columns.whiten(np.abs(wanted))
        if self.columns.scaling.noise.proportional:  # in logarithms, the smallest rows are as good as any
            weights = np.maximum(weights, np.median(weights))
        other_terms = [self.contributions[term] / actual for term in self.law if term != group[0]]
        return LogLinearFit(self.logs, wanted / actual, weights, other_terms)

    def _multiply_group(self, group: list[Term], missing: MissingFactor) -> Relaxation:
        factor = nested_sums.normalize({missing.factor: missing.coefficient})
        changed = nested_sums.add_sums(
            (nested_sums.multiply_sums([({term: 1.0}, 1), (factor, 1)]), self.law[term]) for term in group
        )
        unchanged = {term: value for term, value in self.law.items() if term not in group}
        new_law = nested_sums.add_sums([(unchanged, 1), (changed, 1)])
        return Relaxation(self.logs, self.notation, new_law, shifts=dict.fromkeys(changed, missing.shifts))

    def _suggest_operands(self, log_fit: LogLinearFit) -> list[Term]:
        """Return the likeliest operands of the missing function.

        They come from the residual's curvature, and from the monomials that fit the residual best, as a function's
        first order is its operand. Variables with zeros have no logarithm, and are tried as they are.
        """
        monomials = self.library.monomials
        count = LAW_SETTINGS.operands_per_source
        operands = log_fit.find_curved_operands()
        best_monomials = monomials.find_best(log_fit.weights, log_fit.residual, log_fit.basis, operands[:count])
        if best_monomials:
            operands += best_monomials[:count]
            operands.append(multiply(ONE, best_monomials[0], -1))
            operands.append(_drop_absolute_values(best_monomials[0]))
        operands += monomials.find_waves(log_fit.weights, log_fit.residual, log_fit.basis)[:count]
        with_zeros = [power(atom) for atom in self.library.variables if atom not in self.logs.atoms]
        operands += with_zeros[: LAW_SETTINGS.fallback_operands]
        return list(filter(self.library.alphabet.allows, dict.fromkeys(operands)))

    def _find_waves(self, signal: Floats) -> Iterator[Term]:
        """Yield a sine along each of the operands whose periodograms of a signal have the highest peaks."""
        operands, values = self.library.wave_operands
        if not operands:
            return
        max_periods = min(len(signal) / 4, LAW_SETTINGS.max_monomial_periods)
        heights = periodogram.compute_periodogram(values[:, None], signal, max_periods)
        heights[:, : periodogram.OVERSAMPLING // 2] = 0  # it takes half a period to tell a wave from a curve
        for index in np.argsort(-heights.max(axis=1), kind="stable")[: LAW_SETTINGS.operands_per_source].tolist():
            frequency = (
                math.tau * int(heights[index].argmax()) / periodogram.OVERSAMPLING / float(np.ptp(values[index]))
            )
            angle = frequency * values[index]
            phase = math.atan2(signal @ np.cos(angle), signal @ np.sin(angle))
            (wave,) = nested_sums.apply_outer(SIN, {operands[index]: frequency, ONE: phase})
            yield wave


def _drop_absolute_values(term: Term) -> Term:
    """Return a term with x for |x|. Beside a straight line, any function of x that bends at 0 looks like |x|."""
    signed = ONE
    for atom, exponent in term:
        if atom.shape is DISTANCE:
            base = power(compound(DIFFERENCE, *atom.operands))
        elif atom.shape is ABS:
            base = atom.operands[0]
        else:
            base = power(atom)
        signed = multiply(signed, base, exponent)
    return signed
