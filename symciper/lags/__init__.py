"""Equations in earlier rows, such as ``y[t] = 0.6*y[t-1] + u[t-4]``, which are known as ARX and NARX models.

This is a layer over the one search. It hands that search a table of lagged columns, and chooses among the results by
simulation.

Terms
-----
record, run
    A record is a table whose rows are evenly spaced in time. It holds one or several runs, which are experiments.
series
    A column of the record. It gives one lagged column for each lag.
history
    The ``lags`` rows before a row, in the same run.
stretch
    Consecutive rows that all have a whole history. A simulation starts each stretch from measured values.

Files
-----
1. `runs` sorts the rows into runs, and checks their times. `record` reads the series.
2. `table` serves the lagged columns to the search in pieces, so that they are never all in memory.
3. `search` runs the search, and `choice` picks the equation, which `simulation` runs freely.
4. `prediction` applies a model to other records, `folds` cross-validates, and `picture` draws.

`hint` is for the search without lags: it tells the user when lags would help.
"""
