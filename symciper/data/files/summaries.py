"""Detecting closing rows of totals or statistics, which would otherwise be fitted as if they were records."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from symciper.arrays import Array, Floats
from symciper.data.cells import to_label
from symciper.data.files.settings import FILE_SETTINGS
from symciper.errors import InputError

_CERTAIN_LABELS = (
    r"(grand |sub-?)?totals?|sum|summe|gesamt|somme|suma|totale|totaal|Σ|(geo(metric)? ?)?means?|averages?|avg"
    r"|mittelwert|moyenne|promedio|median[ae]?|médiane|(std?|standard) ?(dev|deviation|err|error)( [ps])?|stdev[ps]"
    r"|variance|minimum|maximum|% ?(cv|rsd|sd|sem?|err(or)?)|(cv|rsd|sd|sem?) ?[(\[]?%[)\]]?"
    r"|coef(f|ficient)? (of )?var(iation)?|rel(ative)? (sd|(std?|standard) ?(dev|deviation|err|error))"
    r"|\d\d ?% ?(ci|confidence( interval)?)|ci ?\d\d ?%?|iqr"
)
# These may also be a state or a name, as SD and Max are.
_AMBIGUOUS_LABELS = r"s ?d|s ?e( ?m)?|std|r ?s ?d|c ?v|var|min|max|ave?|range|count|mode|n"
_SUMMARY_LABEL = re.compile(
    rf"(overall |column )?((?P<certain>{_CERTAIN_LABELS})|{_AMBIGUOUS_LABELS})"
    r"( value)?s?( ?\(.*\)| of .*| ?[±/].*| ?%)?",
    re.I,
)
_ADVICE = "Delete it, or move it to the top of the rows if it is a real record."


class _SummaryLabel(NamedTuple):
    """A closing cell that names a statistic, whether it can mean nothing else, and the filled cells above it."""

    row: int
    text: str
    is_certain: bool
    cells_above: list[object]


def check_closing_rows(columns: Mapping[str, Array], lines: Array) -> list[str]:
    """Refuse a summary row. Return a note on a last row that may be a summary, but looks more like a record."""
    numeric_columns = [values for values in columns.values() if values.dtype.kind in "iuf"]
    numbers = np.array(numeric_columns, float).reshape(len(numeric_columns), len(lines))
    last_row = len(lines) - 1
    notes = []
    for summary in sorted(_find_summary_labels(columns), key=lambda summary: summary.row):
        line = lines[summary.row]
        is_near_end = summary.row > last_row - FILE_SETTINGS.summary_label_rows
        may_be_name = not summary.is_certain and _are_mostly_distinct_names(summary.cells_above)
        if _is_statistic(numbers, summary.row) or (is_near_end and not may_be_name):
            raise InputError(f"line {line} is labelled {summary.text!r}, like a row of totals or statistics. {_ADVICE}")
        if summary.row == last_row:
            notes.append(f"Read line {line}, labelled {summary.text!r}, as a record. If it is a summary, delete it.")
    if last_row >= FILE_SETTINGS.min_summed_rows and _ends_in_totals(columns, numbers):
        raise InputError(f"line {lines[last_row]} is the sum of the others, like a totals row. {_ADVICE}")
    return notes


def _find_summary_labels(columns: Mapping[str, Array]) -> Iterator[_SummaryLabel]:
    """Yield each closing cell that names a statistic, and occurs only once in its column."""
    for values in columns.values():
        if values.dtype.kind != "O":
            continue
        for row in range(max(len(values) - FILE_SETTINGS.summary_block_rows, 1), len(values)):
            cell = values[row]
            if not isinstance(cell, str):
                continue
            words = re.sub(r"[._:=]", " ", cell).split()
            match = _SUMMARY_LABEL.fullmatch(" ".join(words))
            if match and (values == cell).sum() == 1:
                first_cells = values[: min(row, FILE_SETTINGS.label_probe_rows)].tolist()
                cells_above = [other for other in first_cells if to_label(other) is not None]
                yield _SummaryLabel(row=row, text=cell, is_certain=bool(match["certain"]), cells_above=cells_above)


def _are_mostly_distinct_names(cells: list[object]) -> bool:
    """Return whether cells are text without digits that seldom repeats, as the names of people or states are."""
    are_names = all(isinstance(cell, str) and not re.search(r"\d", cell) for cell in cells)
    return are_names and 2 * len(set(cells)) > len(cells)


@np.errstate(all="ignore")
def _ends_in_totals(columns: Mapping[str, Array], numbers: Floats) -> bool:
    """Return whether every number in the last row is the sum of the numbers above it."""
    is_filled = ~np.isnan(numbers[:, -1])
    last_values = numbers[is_filled, -1]
    sums = np.nansum(numbers[is_filled, :-1], axis=1)
    if not np.isclose(last_values, sums, rtol=1e-6, atol=0).all():
        return False
    # A single sum may be an accident, unless the row also has an empty cell.
    has_empty_cell = any(to_label(values[-1]) is None for values in columns.values())
    min_sums = 1 if has_empty_cell else 2
    return bool(np.count_nonzero(last_values) >= min_sums)


@np.errstate(all="ignore")
def _is_statistic(numbers: Floats, row: int) -> bool:
    """Return whether all the numbers of a row are one and the same statistic of the numbers above them."""
    samples = []  # for each column, the row's value and the finite values above it
    for column in numbers:
        if np.isfinite(column[row]):
            above = column[:row]
            samples.append((column[row], above[np.isfinite(above)]))
    if not samples or min(len(above) for _, above in samples) < FILE_SETTINGS.min_summarised_values:
        return False

    tolerance = FILE_SETTINGS.summary_tolerance
    for statistic in (np.sum, np.mean, np.median, np.min, np.max, len):
        if all(abs(statistic(above) - value) <= tolerance * min(abs(value), np.ptp(above)) for value, above in samples):
            return True
    matches = [
        np.isclose(_compute_spreads(above), value, rtol=tolerance, atol=_estimate_rounding(value))
        for value, above in samples
    ]
    return bool(np.all(matches, axis=0).any())


def _compute_spreads(values: Floats) -> list[float]:
    """Return the range and, for a population and for a sample, the SD, variance, standard error, CV and CV in %."""
    spreads = [float(np.ptp(values))]
    for deviation in (float(np.std(values)), float(np.std(values, ddof=1))):
        relative = deviation / np.abs(values.mean())
        spreads += [deviation, deviation**2, deviation / np.sqrt(len(values)), relative, 100 * relative]
    return spreads


def _estimate_rounding(value: float) -> float:
    """Return half a unit of the second digit for a spread that has at most two digits, and otherwise 0."""
    if value <= 0 or float(f"{value:.2g}") != value:
        return 0.0
    return float(0.05 * 10 ** np.floor(np.log10(value)))
