"""Parameters that take one value for each level of a category, as ``Parameter(by="strain")`` asks.

Such a parameter k is replaced by the sum k₁·[strain = a] + k₂·[strain = b] + ..., so that the formula is again one
function of plain parameters.
"""

from typing import NamedTuple

import sympy

from symciper.algebra.notation import Notation
from symciper.algebra.shapes.shape import OPERANDS, PARAMETERS, build_shape
from symciper.algebra.terms import Atom, Term, compound, indicator, power
from symciper.data.survey import MAX_LEVELS
from symciper.errors import InputError
from symciper.formula.parameters import Parameter, UserFormula, get_bounds
from symciper.results.fitted_model import NamedParameter


class ExpandedFormula(NamedTuple):
    """A formula with one parameter for each level of each grouped parameter.

    Attributes
    ----------
    pooled
        The formula as the user wrote it, in which all levels share each parameter.
    atom
        The expanded formula, without values for its parameters.
    parameters
        The names and bounds of the expanded parameters.
    levels
        For each of the user's parameters, the indicator of each of its levels, or [None] if it is not grouped.
    """

    pooled: UserFormula
    atom: Atom
    parameters: tuple[NamedParameter, ...]
    levels: list[list[Term | None]]

    @property
    def indicators(self) -> list[Term]:
        """The indicators of all levels, without duplicates."""
        return list(dict.fromkeys(level for levels in self.levels for level in levels if level is not None))


def expand_groups(formula: UserFormula, notation: Notation) -> ExpandedFormula:
    """Give each level of each grouped parameter a parameter of its own."""
    operands = list(formula.operands)
    expanded: list[NamedParameter] = []
    levels: list[list[Term | None]] = []
    replacements = {}
    for symbol, (name, parameter) in zip(formula.shape.parameters, formula.parameters.items(), strict=True):
        indicators = _list_levels(name, parameter, notation)
        if len(expanded) + len(indicators) > len(PARAMETERS):
            raise InputError(
                f"A formula may have {len(PARAMETERS)} values, counting each level's. Fit the groups apart."
            )

        summands = []
        for label, level in indicators.items():
            summand = PARAMETERS[len(expanded)]
            if level is not None:
                if level not in operands:
                    operands.append(level)
                summand = summand * OPERANDS[operands.index(level)]
            summands.append(summand)
            expanded.append(NamedParameter(label, *get_bounds(parameter)))
        replacements[symbol] = sympy.Add(*summands)
        levels.append(list(indicators.values()))

    atom = compound(build_shape(formula.shape.template.xreplace(replacements)), *operands)
    return ExpandedFormula(pooled=formula, atom=atom, parameters=tuple(expanded), levels=levels)


def _list_levels(name: str, parameter: Parameter, notation: Notation) -> dict[str, Term | None]:
    """Map the name of each of a parameter's values to its level's indicator, or to None if there is only one value."""
    if parameter.by is None:
        return {name: None}
    categories = {column.name: index for index, column in enumerate(notation.columns) if column.levels}
    if parameter.by not in categories:
        raise InputError(f"{name!r} is to vary by {parameter.by!r}, which has over {MAX_LEVELS} levels.")

    index = categories[parameter.by]
    column = notation.columns[index]
    indicators: dict[str, Term | None] = {}
    for level in range(len(column.levels or ())):
        suffix = column.format_level(level).removeprefix(column.name)
        indicators[name + suffix] = power(indicator(index, level))
    return indicators
