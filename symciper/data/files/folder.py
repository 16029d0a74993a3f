"""Reading a folder of files as one table. Each file is a partition, and is read as it would be alone.

A first pass surveys the files, so that they agree on their columns, on which of those are text, and on the decimal
mark.
"""

import itertools
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from symciper.arrays import Array
from symciper.data import cells
from symciper.data.files import read_file
from symciper.data.files.contents import NoRows
from symciper.data.files.file_options import FileOptions
from symciper.data.frame import Frame
from symciper.data.partitions import Partitions
from symciper.data.passes import make_delayed, run_and_merge
from symciper.errors import InputError, format_items
from symciper.extras import require

_PARQUET_SUFFIXES = (".parquet", ".pq")
_TEXT_SUFFIXES = (".csv", ".tsv")
_MAX_NOTES = 10


@dataclass(frozen=True)
class _FileSurvey:
    """What some files hold, as far as it bears on how to read the others.

    Attributes
    ----------
    head
        A frame without rows whose types suit all these files, or None if they are empty. Its origin is the first file.
    excess_words
        For each column of text files, by how many its words outnumber its numbers.
    decimal_marks
        The decimal marks in use, each with a file that has it.
    notes
        The first few notes, each with the first file that it is about and the number of such files.
    """

    head: Frame | None
    excess_words: Counter[str]
    decimal_marks: dict[str, str]
    notes: dict[str, tuple[str, int]]

    def merge(self, other: "_FileSurvey") -> "_FileSurvey":
        """Return the survey of these files followed by some others."""
        if self.head is None:
            head = other.head
        elif other.head is None:
            head = self.head
        else:
            head = _merge_heads(self.head, other.head)
        excess_words = self.excess_words.copy()
        excess_words.update(other.excess_words)  # unlike +, this keeps negative counts
        notes = dict(self.notes)
        for note, (file_name, count) in other.notes.items():
            first_file_name, earlier_count = notes.get(note, (file_name, 0))
            notes[note] = (first_file_name, earlier_count + count)
        return _FileSurvey(
            head=head,
            excess_words=excess_words,
            decimal_marks=other.decimal_marks | self.decimal_marks,
            notes=dict(itertools.islice(notes.items(), _MAX_NOTES + 1)),  # one extra shows that there are more
        )


def read_folder(folder: Path, options: FileOptions) -> Partitions:
    """Survey a folder's files in one pass, and return the table that they make together."""
    require("pandas", "files")
    files, notes = _list_data_files(folder)
    survey = run_and_merge([make_delayed(_survey_file, file, options)() for file in files], _FileSurvey.merge)
    if survey.head is None:
        raise InputError(f"{folder}: none of its files has any rows.")
    marks = survey.decimal_marks
    if len(marks) > 1:
        raise InputError(
            f"{folder}: the decimal mark seems to be '.' in {marks['.']} and ',' in {marks[',']}. "
            "If all files have the same one, name it with --decimal."
        )
    for note, (file_name, count) in itertools.islice(survey.notes.items(), _MAX_NOTES):
        others = f" and {count - 1:,} more" if count > 1 else ""
        notes.append(f"{file_name}{others}: {note}")
    if len(survey.notes) > _MAX_NOTES:
        notes.append("There are more such notes. To see all of a file's, read it alone.")
    head = replace(survey.head, origin="", notes=tuple(notes))

    # Read alone, a file whose regions are all "NA" would have a column of missing numbers.
    text_columns = frozenset(name for name, excess in survey.excess_words.items() if excess > 0)
    options = replace(options, text_columns=text_columns)
    return Partitions(head, [make_delayed(_read_partition, file, options, head)() for file in files])


def _list_data_files(folder: Path) -> tuple[list[Path], list[str]]:
    """Return the data files, and a note on any others. Hidden files and those like _SUCCESS need no note."""
    try:
        entries = sorted(path for path in folder.absolute().iterdir() if not path.name.startswith((".", "_")))
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}. Check the path.") from error
    subfolders = [path.name for path in entries if path.is_dir()]
    if subfolders:
        raise InputError(
            f"{folder}: it holds the folders {format_items(subfolders, 3)}, and only a flat folder is read. Move "
            "them, or "
            "open it in Python with dask.dataframe.read_parquet, which makes columns of names such as year=2020."
        )
    suffixes = _PARQUET_SUFFIXES + _TEXT_SUFFIXES
    parquet_files = [path for path in entries if path.suffix.lower() in _PARQUET_SUFFIXES]
    text_files = [path for path in entries if path.suffix.lower() in _TEXT_SUFFIXES]
    if parquet_files and text_files:
        raise InputError(
            f"{folder}: it holds both {parquet_files[0].name} and {text_files[0].name}. Keep one format in it."
        )
    if not parquet_files and not text_files:
        raise InputError(f"{folder}: it holds no file that ends in {format_items(suffixes)}.")
    others = [path.name for path in entries if path.suffix.lower() not in suffixes]
    notes = [f"Skipped {format_items(others, 4)}: not Parquet, CSV or TSV."] if others else []
    return parquet_files or text_files, notes


def _survey_file(file: Path, options: FileOptions) -> _FileSurvey:
    try:
        contents = read_file(file, options)
    except NoRows:
        return _FileSurvey(head=None, excess_words=Counter(), decimal_marks={}, notes={"No rows.": (file.name, 1)})
    frame = contents.to_frame()
    excess_words = Counter[str]()
    if file.suffix.lower() in _TEXT_SUFFIXES:  # Parquet declares its types, while those of text are guessed
        for position, name in enumerate(frame.names):
            excess_words[name] = _count_excess_words(frame, position)
    empty_columns = tuple(column[:0].copy() for column in frame.columns)
    return _FileSurvey(
        head=replace(frame, columns=empty_columns, index=None, origin=file.name),
        excess_words=excess_words,
        decimal_marks={contents.decimal_mark: file.name} if contents.decimal_mark else {},
        notes=dict.fromkeys(frame.notes, (file.name, 1)),
    )


def _count_excess_words(frame: Frame, position: int) -> int:
    """Return the number of words in a column minus its number of numbers. Booleans count as neither."""
    values = frame.columns[position]
    if values.dtype.kind in "iuf":
        return -int(np.sum(~np.isnan(values)))
    excess = 0
    for level, count in cells.count_labels(frame, position).items():
        if not isinstance(level, bool):
            excess += count if cells.parse_number(level) is None else -count
    return excess


def _merge_heads(left: Frame, right: Frame) -> Frame:
    """Return a head that suits the files of two heads, which must have the same columns."""
    for reference, other in ((left, right), (right, left)):
        lacking = [name for name in reference.names if name not in other.names]
        if lacking:
            raise InputError(
                f"{other.origin} lacks the columns {format_items(lacking)}, which {reference.origin} has. "
                "All files in the folder must have the same columns."
            )
    columns = tuple(map(_choose_common_type, left.columns, right.select(left.names).columns))
    return replace(left, columns=columns, categorical=left.categorical | right.categorical)


def _choose_common_type(left: Array, right: Array) -> Array:
    """Return an empty column whose type suits two others. If their kinds differ, the cells will decide later."""
    if left.dtype.kind in "iuf" and right.dtype.kind in "iuf":
        # The narrowest float wins, because it tells how the cells were rounded.
        return min(left, right, key=lambda column: (column.dtype.kind != "f", column.itemsize))
    if left.dtype.kind == right.dtype.kind:
        return left
    return np.empty(0, object)


def _read_partition(file: Path, options: FileOptions, head: Frame) -> Frame:
    try:
        frame = read_file(file, options).to_frame()
    except NoRows:
        return head
    return replace(frame, origin=f" of {file.name}").select(head.names)
