"""The tuning numbers for checking and sampling a table."""

from dataclasses import dataclass


@dataclass(frozen=True)
class DataSettings:
    """Sizes of samples and passes, and the thresholds that decide what a column holds."""

    # Rows that are also kept in the table's own order, for tests that depend on it. Raising it costs memory and time.
    first_rows: int = 2000
    # Consecutive rows that enter a sample together where their order matters. With longer runs, the first rows of a
    # sample would come from only a few parts of the table.
    run_rows: int = 8
    # Samples' worth of rows above which only the smallest hashes are sorted. It affects speed alone.
    partial_sort_from: int = 4
    # Samples' worth of hashes that are then expected to be sorted. The excess over 1 allows for random variation.
    partial_sort_margin: float = 1.2
    # Results that one Dask task merges. A result waits in memory for no more than this many neighbours.
    merge_fan_in: int = 8
    # Seconds between two checks of whether a Dask pass is done or should be cancelled.
    poll_seconds: float = 0.01

    # So few distinct labels make a category, however seldom they repeat.
    few_levels: int = 10
    # Where this share of a column's cells agree on a format, the other cells are taken for mistakes.
    min_agreement: float = 0.9
    # Distinct units that are counted in one column. It bounds the memory that a column of free text takes.
    max_units: int = 20
    # Filled cells that are looked at before a column is taken to hold no dates. Reading all of them is slow.
    date_probe_cells: int = 5
    # A column may number the rows if its range is below this multiple of their count, as some rows may be gone.
    max_row_number_range: int = 4

    # A note on copied rows needs this many copies of each distinct row on average, this many distinct rows, and this
    # share of those with distinct inputs. Raising any of the three makes the note rarer.
    min_mean_copies: float = 1.5
    min_copied_rows: int = 10
    min_distinct_input_share: float = 0.9


DATA_SETTINGS = DataSettings()
