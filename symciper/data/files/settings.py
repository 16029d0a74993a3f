"""The tuning numbers for reading files."""

from dataclasses import dataclass


@dataclass(frozen=True)
class FileSettings:
    """How far the readers look to find a table, and to recognise a closing row of totals."""

    # The first rows, from which the separator, the header and the decimal mark are detected. Raising it allows
    # longer titles, and costs time for every separator that is tried.
    head_rows: int = 500
    # Records whose cells are separate strings at one time. Raising it costs memory.
    batch_rows: int = 256

    # The last rows, in which a label such as "Total" is enough to refuse a file.
    summary_label_rows: int = 3
    # The last rows, in which such a label refuses a file if the row's numbers are statistics of the rows above.
    summary_block_rows: int = 12
    # The share by which such a statistic may have been rounded. Raising it refuses more real records.
    summary_tolerance: float = 0.01
    # The numbers that a column must have above a row for the row to count as their statistic. Fewer match by accident.
    min_summarised_values: int = 3
    # The rows that must stand above an unlabelled row for it to count as their sum, for the same reason.
    min_summed_rows: int = 5
    # The first cells of a column of labels, which show whether it holds names. Raising it costs time.
    label_probe_rows: int = 500


FILE_SETTINGS = FileSettings()
