"""Templates, which are formulas with holes, and the candidates that come of filling those holes."""

import functools
import itertools
import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import NamedTuple

import numpy as np
import sympy

from symciper.algebra.equation import Equation
from symciper.algebra.exact import Exact
from symciper.algebra.groups import Groups, PerGroup
from symciper.algebra.shapes.shape import OPERANDS, PARAMETERS, build_shape
from symciper.algebra.terms import COMPOUND, OFFSET, Atom, Term, power
from symciper.arrays import Floats
from symciper.data.table import Table
from symciper.errors import InputError
from symciper.fitting.columns import ColumnScaling, build_columns_at
from symciper.fitting.linearization import evaluate
from symciper.formula.groups import assign_groups
from symciper.formula.guesses import evaluate_expression
from symciper.formula.parameters import UserFormula, build_formula_equation, name_parameters
from symciper.knowledge.parts import Part, write_part
from symciper.results.fitted_model import NamedParameter

PROBE_ROWS = 200  # on which redundant parameters are looked for
RANK_TOLERANCE = 1e-9  # of a Jacobian in which the largest entry of each column is 1


class Candidate(NamedTuple):
    """A filled template.

    Attributes
    ----------
    fillings
        The equation in each hole, as a search found it. Their terms are what is priced.
    equation, named
        The whole equation and, if that is a formula, the names and bounds of its parameters.
    parts
        Each filling in the parameters of that formula.
    """

    fillings: tuple[Equation, ...]
    equation: Equation
    named: tuple[NamedParameter, ...] = ()
    parts: tuple[Part, ...] = ()


@dataclass(frozen=True)
class Template:
    """A formula with holes, and the groups between which its parameters may differ.

    Attributes
    ----------
    reserved
        Further names that the parameters of a filling may not have.
    """

    table: Table
    formula: UserFormula
    groups: Groups | None = None
    reserved: frozenset[str] = frozenset()

    @property
    def holes(self) -> tuple[tuple[int, ...], ...]:
        """The columns that each hole may use."""
        return self.formula.holes

    @property
    def is_one_hole(self) -> bool:
        """Whether nothing is known of the formula, so that any table of the rows is a view of its hole."""
        return not self.formula.operands and not self.formula.parameters and len(self.holes) == 1

    def fill(
        self, fillings: Sequence[Equation], values: Sequence[float], previous: Candidate | None = None
    ) -> Candidate:
        """Return the candidate with some equations in its holes, and some values of the user's parameters.

        A filling that ``previous`` has too starts from the values that it has there.
        """
        notation = self.table.notation
        taken = {*self.reserved, *self.formula.parameters, notation.target, *(c.name for c in notation.columns)}
        parts = []
        for hole, filling in enumerate(fillings):
            if previous is not None and previous.fillings[hole] is filling:
                parts.append(_update_part(previous.parts[hole], previous))
                taken |= {symbol.name for symbol in parts[-1].values}
            else:
                parts.append(Part())
        for hole, filling in enumerate(fillings):
            if previous is None or previous.fillings[hole] is not filling:
                parts[hole] = write_part(filling, taken)
                taken |= {symbol.name for symbol in parts[hole].values}
        return self._assemble(fillings, parts, values)

    def get_user_values(self, candidate: Candidate) -> list[float]:
        """Return the typical value of each of the user's parameters."""
        return list(map(float, candidate.equation.parameters[1 : 1 + len(self.formula.parameters)]))

    def list_optional(self, candidate: Candidate) -> list[int]:
        """Return the indices of the parameters for which bits decide whether they differ between groups."""
        if self.groups is None:
            return []
        declared = {name for name, parameter in self.formula.parameters.items() if parameter.by is not None}
        named = enumerate(candidate.named, start=1)
        return [index for index, (name, low, high) in named if low < high and name not in declared]

    def vary(self, candidate: Candidate, varying: Collection[int]) -> Candidate:
        """Return the candidate with a value for each group in just some of its optional parameters."""
        parameters = candidate.equation.parameters
        for index in self.list_optional(candidate):
            if index not in varying:
                parameters[index] = float(parameters[index])
            elif self.groups is not None and not isinstance(parameters[index], PerGroup):
                parameters[index] = PerGroup(candidate.named[index - 1].name, self.groups, parameters[index], math.nan)
        return candidate._replace(equation=candidate.equation.with_parameters(parameters))

    def linearize(self, candidate: Candidate, hole: int, inputs: Floats) -> tuple[Floats, Floats]:
        """Return, at some rows, a hole's value for a typical group, and the formula's derivative by that value."""
        values = _get_values(candidate)
        own = {name: value.look_up(inputs) if isinstance(value, PerGroup) else value for name, value in values.items()}
        columns = build_columns_at(inputs, ColumnScaling())
        operands = [columns.evaluate_operand(term) for term in self.formula.operands]
        operands += [_evaluate_part(part, own, inputs) for part in candidate.parts]
        derivatives = self.formula.shape.operand_derivatives(
            *operands, *(own[name] for name in self.formula.parameters)
        )
        typical = _evaluate_part(candidate.parts[hole], {name: float(value) for name, value in values.items()}, inputs)
        return typical, np.broadcast_to(derivatives[len(self.formula.operands) + hole], typical.shape)

    def remove_redundancy(self, candidate: Candidate) -> Candidate:
        """Take out of the fillings what the rest of the formula can express, as ``A*?(x)`` can express a factor.

        A redundant constant becomes 0 and a redundant factor 1, if other parameters can make up for that. Any other
        redundant parameter is fixed at its present value.
        """
        if self.is_one_hole:
            return candidate
        for hole in reversed(range(len(self.holes))):
            for symbol in list(candidate.parts[hole].values):
                if self._is_redundant(candidate, symbol.name):
                    candidate = self._pin(candidate, hole, symbol)
        return candidate

    def _assemble(self, fillings: Sequence[Equation], parts: Sequence[Part], values: Sequence[float]) -> Candidate:
        formula = self.formula
        notation = self.table.notation
        used = [term for part in parts for term, symbol in part.operands.items() if part.expr.has(symbol)]
        operands = list(dict.fromkeys([*formula.operands, *used]))
        named = list(name_parameters(formula.parameters))
        parameters = assign_groups(values, formula.parameters, notation)
        if len(named) + sum(len(part.values) for part in parts) > len(PARAMETERS) or len(operands) > len(OPERANDS):
            raise InputError("The formula is too long.")

        replacements = {}
        for hole_symbol, part in zip(formula.shape.operands[len(formula.operands) :], parts, strict=True):
            internal = {
                symbol: OPERANDS[operands.index(term)] for term, symbol in part.operands.items() if term in used
            }
            for symbol, value in part.values.items():
                internal[symbol] = PARAMETERS[len(named)]
                named.append(NamedParameter(symbol.name, 0.0 if symbol in part.positive else -math.inf, math.inf))
                parameters.append(value)
            replacements[hole_symbol] = part.expr.xreplace(internal)
        shape = build_shape(formula.shape.template.xreplace(replacements))
        if (len(shape.operands), len(shape.parameters)) != (len(operands), len(parameters)):
            raise InputError("A part of the formula cancels.")
        atom = Atom(COMPOUND, shape, tuple(operands), tuple(parameters))
        return Candidate(tuple(fillings), build_formula_equation(notation, atom), tuple(named), tuple(parts))

    @functools.cached_property
    def _probes(self) -> Floats:
        return self.table.sample.inputs[:, :PROBE_ROWS]

    def _is_redundant(self, candidate: Candidate, name: str) -> bool:
        """Whether a parameter's column of the Jacobian is a combination of those of the other free parameters."""
        jacobian = np.nan_to_num(evaluate(candidate.equation, self._probes).compute_jacobian()[1:], posinf=0, neginf=0)
        jacobian /= np.maximum(np.abs(jacobian).max(axis=1, keepdims=True), 1e-300)
        index = [parameter.name for parameter in candidate.named].index(name)
        others = [row for row, (other, low, high) in enumerate(candidate.named) if low < high and other != name]
        weights = np.linalg.lstsq(jacobian[others].T, jacobian[index], rcond=None)[0]
        return bool(np.abs(jacobian[index] - weights @ jacobian[others]).max() < RANK_TOLERANCE)

    def _pin(self, candidate: Candidate, hole: int, symbol: sympy.Symbol) -> Candidate:
        """Replace a redundant parameter by a number, without changing the predictions."""
        values = {name: float(value) for name, value in _get_values(candidate).items()}
        before = evaluate(candidate.equation, self._probes).value
        pinned = sympy.Float(values[symbol.name], 17)
        for number, changed in self._generate_compensations(candidate, hole, symbol, values):
            after = evaluate(candidate.equation.with_parameters([1.0, *changed.values()]), self._probes).value
            is_legal = all(low <= changed[name] <= high for name, low, high in candidate.named)
            if is_legal and np.allclose(after, before, rtol=1e-9, atol=1e-9 * np.abs(before).max()):
                pinned, values = sympy.Integer(number), changed
                break

        parts = [replace(part, values={key: values[key.name] for key in part.values}) for part in candidate.parts]
        part = parts[hole]
        del part.values[symbol]
        part.expr = part.expr.xreplace({symbol: pinned})
        return self._assemble(candidate.fillings, parts, [values[name] for name in self.formula.parameters])

    def _generate_compensations(
        self, candidate: Candidate, hole: int, symbol: sympy.Symbol, values: dict[str, float]
    ) -> Iterator[tuple[int, dict[str, float]]]:
        """Yield sets of values in which a parameter is 0 or 1, and another part of the formula may make up for it."""
        part = candidate.parts[hole]
        amount = values[symbol.name]
        others = [other for other in candidate.parts if other is not part]
        if symbol == part.constant:
            constants = [key.name for other in others for key in other.values if key == other.constant]
            for name, sign in itertools.product([*self.formula.parameters, *constants], (1, -1)):
                yield 0, values | {symbol.name: 0.0, name: values[name] + sign * amount}
        if symbol in part.linear and amount:
            scaled = values | {key.name: values[key.name] / amount for key in part.linear if key in part.values}
            factors = [[name] for name in self.formula.parameters]
            factors += [[key.name for key in other.linear if key in other.values] for other in others]
            for names, exponent in itertools.product(factors, (1, -1)):
                yield 1, scaled | {name: values[name] * amount**exponent for name in names}


@dataclass(frozen=True)
class OffsetTemplate(Template):
    """The template "offset + hole", whose candidates are ordinary equations with one more term: the offsets."""

    @property
    def is_one_hole(self) -> bool:
        return False

    def fill(
        self, fillings: Sequence[Equation], values: Sequence[float], previous: Candidate | None = None
    ) -> Candidate:
        (filling,) = fillings
        assert self.groups is not None
        columns = self.table.notation.columns
        name = "offset" if all(column.name != "offset" for column in columns) else "level offset"
        offsets = PerGroup(name, self.groups, filling.intercept or 0.0, math.nan)
        term: Term = power(Atom(COMPOUND, OFFSET, parameters=(offsets,)))
        coefficients = (*map(float, filling.coefficients), Exact(Fraction(1)))
        equation = Equation(self.table.notation, (*filling.terms, term), coefficients, intercept=None)
        return Candidate((replace(filling, intercept=float(offsets)),), equation)

    def get_user_values(self, candidate: Candidate) -> list[float]:
        return []

    def remove_redundancy(self, candidate: Candidate) -> Candidate:
        return candidate

    def linearize(self, candidate: Candidate, hole: int, inputs: Floats) -> tuple[Floats, Floats]:
        typical = candidate.equation.with_parameters(map(float, candidate.equation.parameters))
        return evaluate(typical, inputs).value, np.ones(inputs.shape[1])


def _get_values(candidate: Candidate) -> dict[str, float]:
    names = [parameter.name for parameter in candidate.named]
    return dict(zip(names, candidate.equation.parameters[1:], strict=True))


def _update_part(part: Part, candidate: Candidate) -> Part:
    """Return a part with the typical values that its parameters have in a candidate."""
    values = _get_values(candidate)
    return replace(part, values={symbol: float(values[symbol.name]) for symbol in part.values})


def _evaluate_part(part: Part, values: dict[str, float] | dict[str, Floats | float], inputs: Floats) -> Floats:
    columns = build_columns_at(inputs, ColumnScaling())
    arguments = {symbol: columns.evaluate_operand(term) for term, symbol in part.operands.items()}
    arguments |= {symbol: np.asarray(values[symbol.name]) for symbol in part.values}
    return np.zeros(inputs.shape[1]) + np.ravel(evaluate_expression(part.expr, arguments))
