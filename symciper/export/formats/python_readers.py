"""Helper functions that are copied into exported Python, so that it reads its arguments as `predict` does.

These strings are output: a change to one of them changes what users get from `Model.to_python`.
"""

# The loop over cells, which the other three share.
CELLS = '''

def _each_cell(read, cells):
    """Apply a function to each cell, after stripping text and turning whatever is missing into None."""
    for method in ('to_pylist', 'to_list'):  # Arrow and polars would give NumPy their times in UTC
        if hasattr(cells, method):
            cells = getattr(cells, method)()
    if np.asarray(cells).dtype.kind == 'M':
        cells = np.asarray(cells, dtype='datetime64[us]')
    cells = np.asarray(cells, dtype=object)
    values = []
    for cell in cells.flat:
        if isinstance(cell, str):
            cell = cell.strip() or None
        elif str(cell) in ('nan', 'NaT', '<NA>'):
            cell = None
        values.append(read(cell))
    return np.array(values, dtype=float).reshape(cells.shape)
'''

# For categories.
INDICATORS = '''

def _indicators(name, labels, levels, fill=None):
    """For each level of a category, return 1 where it is the label and 0 elsewhere."""

    def index(label):
        label = fill if label is None else label
        text = f'{label:.15g}' if isinstance(label, float) else str(label)
        try:
            number = float(text)
        except ValueError:
            number = {'true': 1, 'false': 0}.get(text.lower())
        for spelling in (label, number, text):
            if spelling in levels:
                return levels.index(spelling)
        alike = [place for place, level in enumerate(levels) if str(level).casefold() == text.casefold()]
        if label is None or len(alike) != 1:
            raise ValueError(f"{name!r} has the category {label!r}, which is not one of {levels}.")
        return alike[0]

    indices = _each_cell(index, labels)
    return {level: np.where(indices == place, 1.0, 0.0) for place, level in enumerate(levels)}
'''

# For dates.
ELAPSED = '''

def _elapsed(name, dates, origin, seconds, least, most):
    """Return the wall-clock time since an origin, in units of so many seconds. A number is that time already."""
    from datetime import datetime
    from numbers import Real

    def elapsed(date):
        if date is None:
            return np.nan
        if isinstance(date, Real):
            if least <= date <= most:
                return date
            if not 19000101 <= date <= 20991231:
                raise ValueError(f"{name!r} has the number {date}, which is too far from the data. Give a date.")
            date = int(date)
        text = str(getattr(date, 'start_time', date))
        if len(text) == 7 and text[4] == '-' and text[5:].isdigit():
            text += '-01'
        try:
            moment = datetime.fromisoformat(text).replace(tzinfo=None)
        except ValueError:
            raise ValueError(f"{name!r} has {date!r}. Give a date, or text such as '2024-03-01'.") from None
        return (moment - datetime.fromisoformat(origin)).total_seconds() / seconds

    return _each_cell(elapsed, dates)
'''

# For numbers that are written with a unit, a currency or thousands separators.
AMOUNTS = r'''

def _amounts(name, cells, units, decimal):
    """Return numbers as they are written, with their unit or without."""
    import re

    def amount(cell):
        if not isinstance(cell, str):
            return np.nan if cell is None else cell
        if cell.lower() in ('?', 'na', 'n/a', '#n/a', 'nan', 'nat', '<na>', 'null', 'none'):
            return np.nan
        text = cell.replace('\u2212', '-')
        for unit in units:
            text = text.replace(unit, '')
        text = re.sub(r"[\s'\u2019]", '', text)
        thousands = ',' if decimal == '.' else '.'
        text = re.sub(rf'[{thousands}](?=(\d\d[{thousands}])*\d\d\d(?!\d))', '', text)
        text = re.sub(r'^\((.*)\)$', r'-\1', text)
        if text == '-' and cell != '-':  # an accountant's zero
            return 0.0
        if not re.fullmatch(rf'[-+]?\d*[{decimal}]?\d+([eE][-+]?\d+)?', text):
            raise ValueError(f"{name!r} has {cell!r}, which is no number in {units[0]!r}.")
        return float(text.replace(decimal, '.'))

    return _each_cell(amount, cells)
'''
