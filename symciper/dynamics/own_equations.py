"""Right-hand sides and starts of the user's own, read into a field with named numbers."""

import functools
import math
import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy

from symciper.algebra.shapes.shape import NUMBERS, OPERANDS, Shape, shape_from
from symciper.algebra.switches import Step, Upto
from symciper.arrays import Floats
from symciper.dynamics.linearized import Field, Jumps
from symciper.dynamics.record import Record, Run, Variables
from symciper.errors import InputError, listing, suggestion
from symciper.formula.guesses import value_of
from symciper.formula.parameters import Parameter, read_expression, read_parameters

MAX_STATES = 20


@dataclass(frozen=True)
class Side:
    """A formula, and the places of its operands among the inputs and of its numbers among the unknowns."""

    shape: Shape
    inputs: list[int]
    places: list[int]

    @classmethod
    def of(cls, expr: sympy.Expr, inputs: Sequence[str], unknowns: Sequence[str]) -> "Side":
        used = {symbol.name for symbol in expr.free_symbols}
        read, places = ([at for at, name in enumerate(names) if name in used] for names in (inputs, unknowns))
        symbols = {sympy.Symbol(inputs[at]): own for at, own in zip(read, OPERANDS, strict=False)}
        symbols |= {sympy.Symbol(unknowns[at]): own for at, own in zip(places, NUMBERS, strict=False)}
        return cls(shape_from(expr.xreplace(symbols)), read, places)

    def value(self, inputs: Floats, unknowns: Floats) -> Floats:
        return np.zeros(inputs.shape[1]) + self.shape.value(*inputs[self.inputs], *unknowns[self.places])

    def slopes(self, inputs: Floats, unknowns: Floats) -> Floats:
        found = np.zeros((len(unknowns), inputs.shape[1]))
        own = self.shape.parameter_derivatives(*inputs[self.inputs], *unknowns[self.places])
        for place, slope in zip(self.places, own, strict=True):
            found[place] = slope
        return found

    @functools.cached_property
    def steps(self) -> list[tuple[sympy.Expr, sympy.Expr, list[sympy.Expr]]]:
        """For each step that a number moves: its argument, the jump as that passes 0, and its slope by each number."""
        template, found = self.shape.template, []
        for argument in sorted({step.args[0] for step in template.atoms(Step)}, key=str):
            if argument.has(*self.shape.parameters):
                above = template.xreplace({Step(argument): sympy.S.One, Upto(argument): sympy.S.Zero})
                below = template.xreplace({Step(argument): sympy.S.Zero, Upto(argument): sympy.S.One})
                real = {symbol: sympy.Dummy(real=True) for symbol in template.free_symbols}  # or abs has no slope
                back = {dummy: symbol for symbol, dummy in real.items()}
                slopes = [argument.xreplace(real).diff(real[number]).xreplace(back) for number in self.shape.parameters]
                found.append((argument, above - below, slopes))
        return found

    def jumps(self, earlier: Floats, later: Floats, unknowns: Floats) -> Jumps:
        """Return the steps that it takes between two sets of points.

        Where an argument g passes 0, the share of the time with g > 0 grows by dg / |g(later) - g(earlier)|.
        """
        symbols = [*self.shape.operands, *self.shape.parameters]
        start, end = (
            dict(zip(symbols, [*inputs[self.inputs], *unknowns[self.places]], strict=True))
            for inputs in (earlier, later)
        )
        count = later.shape[1]
        sizes, delays, by_numbers = np.zeros(count), np.zeros(count), np.zeros((len(unknowns), count))
        for argument, jump, slopes in self.steps:
            first, last = value_of(argument, start), value_of(argument, end)
            gain = np.where((first > 0) != (last > 0), value_of(jump, end) / np.abs(last - first), 0)
            sizes += np.ravel(gain * (last - first))
            delays -= np.ravel(gain * first)
            for place, slope in zip(self.places, slopes, strict=True):
                by_numbers[place] += np.ravel(gain * value_of(slope, end))
        return Jumps(sizes, delays, by_numbers)


@dataclass(frozen=True)
class OwnSystem:
    """A system with unknown numbers.

    Attributes
    ----------
    unknowns
        The parameters, and then the starts that are fitted.
    sides, starts
        Each state's rate and, for each run, each state's first value.
    runs
        With a row for every state, and a first sample at the time of the start.
    owners
        For each fitted start, by its place among the unknowns, its run and its state.
    """

    variables: Variables
    unknowns: dict[str, Parameter]
    sides: list[Side]
    starts: list[list[Side]]
    runs: tuple[Run, ...]
    owners: dict[int, tuple[int, int]]
    notes: tuple[str, ...]

    @functools.cached_property
    def field(self) -> Field:
        nothing = np.zeros((0, 1))

        def rates(inputs: Floats, values: Floats) -> Floats:
            return np.array([side.value(inputs, values) for side in self.sides])

        def slopes(inputs: Floats, values: Floats) -> Floats:
            return np.stack([side.slopes(inputs, values) for side in self.sides], axis=1)

        def starts(values: Floats) -> tuple[Floats, Floats]:
            first = [[side.value(nothing, values)[0] for side in own] for own in self.starts]
            return np.array(first), np.array(
                [[side.slopes(nothing, values)[:, 0] for side in own] for own in self.starts]
            )

        def jumps(earlier: Floats, later: Floats, values: Floats) -> Jumps:
            each = [side.jumps(earlier, later, values) for side in self.sides]
            return Jumps(*(np.stack(parts, axis=-2) for parts in zip(*each, strict=True)))

        return Field(rates, slopes, starts, jumps if any(side.steps for side in self.sides) else None)


def own_system(record: Record, equations: Any, parameters: Any, start: Any) -> OwnSystem:
    """Check the user's equations against their samples."""
    if not isinstance(equations, Mapping) or not 0 < len(equations) <= MAX_STATES:
        raise InputError(
            f"equations must be a dict from each of 1 to {MAX_STATES} states to its rate, as in {{'x': '-k*x'}}."
        )
    states, time = tuple(map(str, equations)), record.variables.time
    columns = *record.variables.states, *record.variables.controls
    unknowns = read_parameters(parameters) if parameters else {}
    if taken := [name for name in unknowns if name in (*states, *columns, time)] + [time] * (time in states):
        raise InputError(f"{taken[0]!r} has two roles among the parameters, states and columns. Rename one of them.")
    if grouped := [name for name, parameter in unknowns.items() if parameter.by]:
        raise InputError(f"{grouped[0]!r} cannot vary by a column here. Fit the groups apart.")
    if not set(states) & set(record.variables.states):
        raise InputError(
            f"No state was measured: the equations are for {listing(states)}, and the table has {listing(columns)}."
        )
    names = list(dict.fromkeys([*states, *columns, time, *unknowns]))
    rates = [
        _read(formula, names, f"The equation for {state!r}")
        for state, formula in zip(states, equations.values(), strict=True)
    ]
    used = {symbol.name for rate in rates for symbol in rate.free_symbols}
    controls = tuple(name for name in dict.fromkeys((*columns, time)) if name in used and name not in states)
    variables, given = Variables(time, states, controls, 1), _for_each_run(start, len(record.runs), (*states, time))
    firsts, owners, count = list[list[sympy.Expr]](), {}, len(unknowns)
    for run, own in enumerate(given):
        firsts.append([])
        for place, state in enumerate(states):
            if (value := own.get(state)) is None or isinstance(value, Parameter):
                owners[len(unknowns)] = run, place
                unknowns[name := f"{state}(0)" + f"[{run}]" * (len(given) > 1)] = value or Parameter()
                firsts[-1].append(sympy.Symbol(name))
            else:
                firsts[-1].append(_read(value, list(unknowns)[:count], f"The start of {state!r}"))
    used |= {symbol.name for own in firsts for first in own for symbol in first.free_symbols}
    if idle := [name for name in unknowns if name not in used]:
        raise InputError(f"The equations do not use the parameter {idle[0]!r}. Leave it out, or put it in.")
    spare = [name for name in columns if name not in (*states, *controls)]
    return OwnSystem(
        variables,
        unknowns,
        [Side.of(rate, variables.inputs, list(unknowns)) for rate in rates],
        [[Side.of(first, (), list(unknowns)) for first in own] for own in firsts],
        tuple(_laid_out(run, columns, variables, own.get(time)) for run, own in zip(record.runs, given, strict=True)),
        owners,
        (*record.notes, *[f"No equation is for {listing(spare)} or uses it, so that was left out."] * bool(spare)),
    )


def _read(formula: Any, names: Sequence[str], role: str) -> sympy.Expr:
    try:
        if isinstance(formula, numbers.Real) and math.isfinite(formula):
            return sympy.Float(float(formula), 17)
        return read_expression(formula, names, "state, column or parameter")
    except InputError as error:
        raise InputError(f"{role}: {error}") from None


def _for_each_run(start: Any, count: int, names: Sequence[str]) -> list[Mapping[str, Any]]:
    given = [start or {}] * count if start is None or isinstance(start, Mapping) else start
    if not isinstance(given, list | tuple) or len(given) != count or not all(isinstance(one, Mapping) for one in given):
        raise InputError(f"start must be a dict by state, or a list of {count} such dicts, one for each run.")
    for name in (name for own in given for name in own if name not in names):
        raise InputError(f"start names {name!r}, which is no state. {suggestion(name, names)}")
    return list(given)


def _laid_out(run: Run, columns: Sequence[str], variables: Variables, begin: Any) -> Run:
    """Give a run a row for each input, and a first sample that stands for its start."""
    if not len(run.t) or not (
        begin is None or (isinstance(begin, numbers.Real) and -math.inf < float(begin) <= run.t[0])
    ):
        raise InputError(f"A run needs samples, and the start of {variables.time!r} cannot be after its first.")
    t = np.append(run.t[0] if begin is None else float(begin), run.t)
    known = dict(zip(columns, np.pad(run.values, ((0, 0), (1, 0)), "edge"), strict=True)) | {variables.time: t}
    values = np.array([known.get(name, t * np.nan) for name in variables.inputs])
    values[: len(variables.states), 0] = np.nan
    if gappy := [name for name in variables.controls if np.isnan(known[name]).any()]:
        raise InputError(
            f"{gappy[0]!r} has no equation, so it is a control, and needs a value at every time. Fill it in."
        )
    return Run(t, values)
