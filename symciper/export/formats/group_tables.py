"""A model whose parameters differ between groups: its formula once, its shared values, and a row for each group."""

from typing import NamedTuple

from symciper.algebra.exact import Exact
from symciper.export.formats import tables, text
from symciper.export.printer import FORMATS
from symciper.export.settings import EXPORT_SETTINGS
from symciper.results.digits import format_measurement
from symciper.results.fitted_model import FittedModel
from symciper.results.groups import ParameterValue, list_groupings, list_values


class Measurement(NamedTuple):
    """A value and its standard error as text. The error is "" if the value is exact or has none."""

    value: str
    error: str

    def __str__(self) -> str:
        return f"{self.value} ± {self.error}" if self.error else self.value


class GroupTable(NamedTuple):
    """The values that vary by one column.

    Attributes
    ----------
    column
        The index of that column.
    names
        The names of the parameters.
    rows
        The label and the values of each of the first groups.
    hidden_count
        How many more groups there are.
    """

    column: int
    names: list[str]
    rows: list[tuple[str, list[Measurement]]]
    hidden_count: int


def format_model(model: FittedModel, width: int | None = None) -> str:
    """Write a model as text, with its equation broken at a width. Without groups, that equation is all."""
    equation = text.format_with_names(model) if model.equation.per_group else text.format_model(model)
    lines = [equation if width is None else text.wrap_equation(equation, width)]
    if not model.equation.per_group:
        return lines[0]
    lines += [f"  {text.make_printable(name)} = {value}" for name, value in tabulate_shared(model).items()]
    for table in tabulate_groups(model):
        header = [model.equation.notation.columns[table.column].name, *table.names]
        cells = [list(map(text.make_printable, header))]
        cells += [[label, *map(str, values)] for label, values in table.rows]
        lines += ["", *(f"  {line}" for line in tables.align_columns(cells))]
        if table.hidden_count:
            lines.append(f"  {describe_hidden(table)}")
    return "\n".join(lines)


def describe_hidden(table: GroupTable) -> str:
    return f"and {table.hidden_count:,} more groups, which are in the summary"


def tabulate_shared(model: FittedModel) -> dict[str, Measurement]:
    """Return the named parameters that all groups share."""
    named = dict(enumerate(model.statistics.named_parameters, start=1))
    shared = [value for value in list_values(model) if value.group is None and value.parameter_index in named]
    return {named[value.parameter_index].name: _format_value(value) for value in shared}


def tabulate_groups(model: FittedModel) -> list[GroupTable]:
    """Return a table for each column by which some parameters vary."""
    values = list_values(model)
    result = []
    for groups in list_groupings(model.equation):
        parameters = {index: value for index, value in model.equation.per_group.items() if value.groups == groups}
        columns = [[value for value in values if value.parameter_index == index] for index in parameters]
        shown = list(zip(*columns, strict=True))[: EXPORT_SETTINGS.listed_groups]
        result.append(
            GroupTable(
                column=groups.column,
                names=[parameter.name for parameter in parameters.values()],
                rows=[(row[0].label, list(map(_format_value, row))) for row in shown],
                hidden_count=len(groups.keys) - len(shown),
            )
        )
    return result


def _format_value(entry: ParameterValue) -> Measurement:
    if isinstance(entry.value, Exact):
        return Measurement(text.format_number(entry.value), "")
    error = entry.standard_error
    if not error > 1e-9 * abs(entry.value):  # it is fixed, the fit is exact, or the fit has failed
        return Measurement(f"{entry.value:.6g}", "")
    return Measurement(format_measurement(entry.value, error), format_measurement(error, error))


FORMATS["text"] = (format_model, ())
