"""Outliers as exceptions: rows that are shorter to spell out than to explain.

An exception costs log n bits to name, and its value. Rows go one by one, each time the one that the others
foretell worst, and a few are given up only if they are gross and stand clear of the rest.
"""

import functools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from symciper.algebra.equation import Equation
from symciper.arrays import Array, Floats
from symciper.data.block import Block, carry_on
from symciper.data.table import Table
from symciper.fitting import patterns
from symciper.fitting.columns import Columns, Recipe
from symciper.fitting.screen import orthonormal
from symciper.fitting.tangent import Tangent
from symciper.noise.likelihood import Noise

MOST_SHARE, MOST_ROWS = 0.05, 500  # more are heavy tails, and without them a fit leaves the mean for the median
GROSS = 6.0  # standard deviations of the other rows, which normal errors reach once in 500 million
SUSPECT = 3.3  # the same, below which no row can be hiding behind others like it
CLEAR = 2.5  # times the next largest error
NORMAL = 1.25  # the most by which normal errors' deviation exceeds what their median size foretells
LEAST_FREEDOM = 6  # that the other rows must leave, to judge a row by


class Exceptions(NamedTuple):
    """Some rows, the bits that are saved by spelling them out, and whether the other errors still have gross ones."""

    rows: Block
    saving: float
    heavy: bool


class _Step(NamedTuple):
    """A row that has gone, how far the others missed it, how many have gone in all, and the errors that are left."""

    row: int
    miss: float
    gone: float
    errors: Floats


def exceptions_to(equation: Equation, noise: Noise, table: Table, rows: Block) -> Exceptions:
    """Return the exceptions to an equation, among rows that hold the table's largest errors."""
    tangent, counts = Tangent(Columns(rows, Recipe(noise=noise)), equation), rows.weights
    errors, design = tangent.residual(), tangent.columns.mix(tangent.jacobian())
    none = Exceptions(rows[:0], 0.0, False)
    if not (np.isfinite(errors).all() and np.isfinite(design).all() and errors.any()):
        return none
    unit = np.abs(errors).max()  # so that squares do not overflow
    target = tangent.columns.target / unit / np.sqrt(counts)
    steps = list(_steps(errors / unit, design, counts, min(max(MOST_SHARE * table.weight, 1), MOST_ROWS)))
    floor, total = max(100 * table.rounding, 1e-12) * max(np.abs(target).max(), 1), _squares(steps[0])
    choices = [
        none._replace(heavy=len(steps) > 2 and steps[1].miss > GROSS * _deviation(steps[-1], counts, design, floor))
    ]
    for place, (step, following) in enumerate(zip(steps[1:], steps[2:], strict=False), 1):
        deviation, gone = _deviation(step, counts, design, floor), [one.row for one in steps[1 : place + 1]]
        kept = np.delete(np.arange(len(rows)), gone)
        if step.miss < GROSS * deviation or len(kept) - len(design) < LEAST_FREEDOM or not np.ptp(rows.target[kept]):
            continue
        clear = step.miss > CLEAR * following.miss
        if not clear and following.miss >= GROSS * _deviation(following, counts, design, floor):
            continue
        # Where the equation itself is off, its worst rows are no exceptions unless they are wild by any measure.
        wild = clear and _squares(step) < total / 2 and step.miss > 0.1 * target[kept].std()
        if wild or _is_noise(step.errors[kept] / np.sqrt(counts[kept]), rows[kept], tangent.value[kept]):
            misses = np.array([one.miss for one in steps[1 : place + 1]]) / deviation
            spelt = float(counts[gone] @ (math.log2(table.weight) + 2 * np.log2(np.maximum(misses, 2))))
            saving = counts.sum() / 2 * math.log2(total / max(_squares(step), floor**2)) - spelt
            choices.append(Exceptions(rows[np.array(gone)], saving, False))
    return max(choices, key=lambda choice: choice.saving)


def with_worst(table: Table, equation: Equation, noise: Noise) -> Block:
    """Return a large table's sample, and the rows that an equation misses most. It takes one pass."""
    sizes = functools.partial(_sizes, equation, noise)
    work, merge = functools.partial(_worst, sizes), functools.partial(_worst_of_both, sizes)
    worst = table.source.reduce(work, merge, carry_on)
    far = sizes(worst) > GROSS * np.median(sizes(table.sample)) / 0.6745
    return table.sample.joined(worst[far & ~worst.among(table.sample.hashes())])


def _steps(errors: Floats, design: Floats, counts: Floats, most: float) -> Iterator[_Step]:
    """Yield the fit of all rows, and then take rows out. That is to give each a term of its own."""
    basis = orthonormal(design) if len(design) else design.T
    errors, room = errors - basis @ (errors @ basis), 1 - np.square(basis).sum(axis=1)
    inverse, step, calm = np.eye(basis.shape[1]), _Step(-1, 0.0, 0.0, errors), 0  # of the kept rows' cross products
    yield step
    while step.gone <= most and calm < 2 and (room > 1e-6).any():  # the last step is only there to compare with
        misses = np.where(room > 1e-6, np.abs(step.errors) / np.sqrt(np.maximum(room, 1e-6) * counts), -1)
        root = math.sqrt(room[row := int(misses.argmax())])
        pull = inverse @ basis[row] / root
        own = basis @ -pull
        own[row] += 1 / root
        inverse, room, basis[row] = inverse + np.outer(pull, pull), room - own**2, 0
        yield (step := _Step(row, float(misses[row]), step.gone + counts[row], step.errors - own * (own @ step.errors)))
        calm += step.miss < SUSPECT * math.sqrt(_squares(step) / counts.sum())


def _squares(step: _Step) -> float:
    return float(step.errors @ step.errors)


def _deviation(step: _Step, counts: Floats, design: Floats, floor: float) -> float:
    return max(math.sqrt(_squares(step) / max(counts.sum() - step.gone - len(design), 1)), floor)


def _is_noise(errors: Floats, rows: Block, predicted: Floats) -> bool:
    """Whether errors look normal, and have no pattern."""
    if errors.std() > NORMAL * np.median(np.abs(errors)) / 0.6745:
        return False
    return bool(patterns.chances(errors, rows.inputs, predicted).min() >= patterns.CHANCE)


@np.errstate(all="ignore")
def _sizes(equation: Equation, noise: Noise, rows: Block) -> Array:
    return np.abs(Tangent(Columns(rows, Recipe(noise=noise)), equation).residual()) / np.sqrt(rows.weights)


def _worst(sizes: "functools.partial[Array]", rows: Block) -> Block:
    return rows if len(rows) <= MOST_ROWS + 1 else rows[np.argpartition(-sizes(rows), MOST_ROWS + 1)[: MOST_ROWS + 1]]


def _worst_of_both(sizes: "functools.partial[Array]", left: Block, right: Block) -> Block:
    return _worst(sizes, left.joined(right))
