"""The notes that tell the user what became of a table's rows. Each function yields one note, or none."""

from collections.abc import Collection, Iterator, Mapping, Sequence

import numpy as np

from symciper.algebra.notation import Column, Notation
from symciper.data.layout import Layout, ReadReport
from symciper.data.profile import Profile
from symciper.data.settings import DATA_SETTINGS
from symciper.errors import format_items

_MAX_NAMED_OUTLIERS = 10


def describe_dropped_rows(report: ReadReport) -> Iterator[str]:
    if not report.dropped_rows:
        return
    subject = f"{report.dropped_rows:,} rows were" if report.dropped_rows > 1 else "1 row was"
    examples = ", ".join(report.dropped_examples)
    if report.dropped_rows > len(report.dropped_examples):
        examples += " and others"
    yield f"{subject} dropped for a missing cell in {format_items(sorted(report.dropped_columns))}: {examples}."


def describe_filled_cells(columns: Sequence[Column], filled: Mapping[int, int], used: Collection[int]) -> Iterator[str]:
    """Count the filled cells: for each input that an equation uses, and for all other inputs together."""
    if not filled:
        return
    phrases = []
    for index in used:
        if index in filled:
            phrases.append(f"{filled[index]:,} in {columns[index].name!r} with {columns[index].fill!r}")
    other_count = sum(count for index, count in filled.items() if index not in used)
    if other_count:
        phrases.append(f"{other_count:,} in columns that the equation does not use")
    opening = "Missing cells were filled with their column's mean or commonest level, as they will be in new rows"
    yield f"{opening}: {', '.join(phrases)}."


def describe_classes(notation: Notation) -> Iterator[str]:
    if notation.classes:
        no, yes = notation.classes
        yield f"The equation gives the probability that {notation.target!r} is {yes!r}, and not {no!r}."


def describe_limits(profile: Profile, notation: Notation) -> Iterator[str]:
    limits = profile.limits
    if not limits.rows:
        return
    sides = [f"{count:,} {side}" for count, side in ((limits.below, "below"), (limits.above, "above")) if count]
    yield (
        f"{notation.target!r} is censored in {limits.rows:,} of {profile.rows:,} rows: {' and '.join(sides)} a limit. "
        "The fit takes them as limits. RMSE, R² and the largest error are those of the measured rows."
    )


def describe_input_errors(profile: Profile, notation: Notation) -> Iterator[str]:
    input_sigma = profile.sample.input_sigma
    if input_sigma is None or not input_sigma.any():
        return
    names = [column.name for column, bars in zip(notation.columns, input_sigma, strict=True) if bars.any()]
    yield (
        f"The fit allows for the errors in {format_items(names)}, by orthogonal distance regression. "
        "RMSE, R² and the largest error are taken at the inputs as they were measured."
    )


def describe_outliers(outliers: Sequence[tuple[int, str]]) -> Iterator[str]:
    count = len(outliers)
    if not count:
        return
    names = ", ".join(name for _, name in outliers[:_MAX_NAMED_OUTLIERS])
    if count > _MAX_NAMED_OUTLIERS:
        names += f" and {count - _MAX_NAMED_OUTLIERS:,} more"
    opening = f"{count:,} rows were set aside as outliers" if count > 1 else "1 row was set aside as an outlier"
    yield f'{opening}: {names}. The errors are those of the others. To keep every row, pass noise="absolute".'


def describe_copied_rows(profile: Profile, layout: Layout) -> Iterator[str]:
    """Point out copies of rows. Measurements that were really repeated would not agree wherever their inputs do."""
    sample = profile.sample
    if layout.roles.counts is not None or len(sample) < DATA_SETTINGS.min_copied_rows:
        return
    mean_copies = sample.weights.mean()
    if mean_copies < DATA_SETTINGS.min_mean_copies:
        return
    distinct_inputs = np.unique(sample.inputs, axis=1).shape[1]
    if distinct_inputs >= DATA_SETTINGS.min_distinct_input_share * len(sample):
        yield (
            f"Rows are repeated to the last digit, {mean_copies:.3g} times each. Every copy counts as "
            "evidence, which buys terms and narrows the errors. Unless they are new measurements, drop the copies."
        )
