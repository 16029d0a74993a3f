"""Least squares for equations with a link, a denominator or fitted numbers, by Gauss-Newton steps.

Each fit is a generator that asks for a factor of the rows and is sent it. All of a batch's requests are
answered together, so a round of steps costs one pass however many fits there are.
"""

import functools
from collections.abc import Callable, Generator, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from symciper.algebra.links import IDENTITY, Link
from symciper.algebra.terms import ONE, Atom, Structure, in_denominator
from symciper.arrays import Floats
from symciper.fitting import linear
from symciper.fitting.columns import Columns
from symciper.fitting.form import Fit, Form, fitted_atoms
from symciper.fitting.tangent import Point, Tangent

MAX_STEPS = 14
RCOND = 1e-10


class Local(NamedTuple):
    """A factor of some derivatives and a residual, and the range of whatever the equation divides by."""

    factor: Floats
    low: float = 1.0
    high: float = 1.0

    @property
    def rss(self) -> float:
        """Infinite if the equation is undefined on a row, or has a pole between two."""
        sound = self.low * self.high > 0 and np.isfinite(self.factor).all()
        return float(self.factor[:, -1] @ self.factor[:, -1]) if sound else np.inf


class Rows(Protocol):
    form: Form
    rows: float
    floor: float

    def reduce(self, work: Callable[..., Any], merge: Callable[[Any, Any], Any], *arguments: Any) -> Any: ...


Question = Callable[[Columns], Local]
Fitting = Generator[Question, Local, Any]


def is_linear(structure: Structure, link: Link) -> bool:
    return link == IDENTITY and not any(map(in_denominator, structure)) and not fitted_atoms(structure)


def fit(problem: Rows, requests: Sequence[tuple[Structure, Point | None]]) -> list[list[Fit]]:
    """Fit structures, each setting out from the predictions of another equation if it is given one."""
    running = {index: _fits(problem, *request) for index, request in enumerate(requests)}
    questions = {index: next(fitting) for index, fitting in running.items()}
    done: dict[int, list[Fit]] = {}
    while questions:
        answers = problem.reduce(_answer, _merge, list(questions.values()))
        for index, answer in zip(list(questions), answers, strict=True):
            try:
                questions[index] = running[index].send(answer)
            except StopIteration as stop:
                done[index] = stop.value
                del questions[index]
    return [done[index] for index in running]


def _fits(problem: Rows, terms: Structure, start: Point | None) -> Fitting:
    """Fit with a constant or without as the start does, and then the other way if that could pay."""
    wanted = problem.form.intercept
    constant = wanted if wanted is not None else start is None or start.intercept is not None
    constant = constant or (wanted is None and all(map(in_denominator, terms)))
    first = None
    for anchor in (start, None) if start else (None,):
        first = first or (yield from _fit_from(problem, terms, anchor, constant))
    if wanted is not None or not terms:
        return [first] if first else []
    if first is None:
        return list(filter(None, [(yield from _fit_from(problem, terms, start, not constant))]))
    point = Point(first.terms, first.coefficients, first.intercept, problem.form.link)
    if constant:
        spare = linear.upper(first.factor[:, [*first.columns[1:], 0]])[-1, -1]
        worth_it = problem.rows * ((first.intercept or 0.0) * spare) ** 2 < 60 * max(
            first.rss, problem.floor * problem.rows
        )
    else:
        worth_it = problem.rows * _step(first.factor, True)[1] > 6 * first.rss > problem.floor * problem.rows
    second = (yield from _fit_from(problem, first.terms, point, not constant)) if worth_it else None
    return [first, second] if second else [first]


def _fit_from(problem: Rows, terms: Structure, anchor: Point | None, constant: bool) -> Fitting:
    """Solve the linear problem that holds near an anchor's predictions, and descend from there."""
    link = problem.form.link
    local = yield functools.partial(_near, terms, link, anchor)
    usable = np.isfinite(local.factor).all()
    guess = next(linear.solve(terms, local.factor, list(range(len(terms) + 1)), constant), None) if usable else None
    if guess is None:
        return None
    point = Point(terms, guess.coefficients, guess.intercept, link)
    local = yield functools.partial(_at, point)
    if local.rss == np.inf:
        return None
    stride = 1.0
    for _ in range(MAX_STEPS):
        step, gain = _step(local.factor, constant)
        if step is None:
            return None
        if gain * problem.rows < 0.01 * local.rss or local.rss < 1e-3 * problem.floor * problem.rows or stride < 0.01:
            break
        moved = _moved(point, stride * step)
        there = yield functools.partial(_at, moved)
        if there.rss < local.rss:
            point, local, stride = moved, there, min(1.0, 3 * stride)
        else:
            stride /= 4
    return Fit(*point[:3], local.rss, local.factor, list(range(local.factor.shape[1] - 1)))


def _step(factor: Floats, constant: bool) -> tuple[Floats | None, float]:
    """Return the Gauss-Newton step, with the constant's first, and the fall in RSS that it promises."""
    design = factor[:, 0 if constant else 1 : -1]
    sizes = linear.norms(design)
    if not (sizes > 0).all():
        return None, 0.0
    solution, _, rank, _ = np.linalg.lstsq(design / sizes, factor[:, -1], rcond=RCOND)
    change = design @ (solution / sizes)
    step = np.concatenate([[] if constant else [0.0], solution / sizes])
    return step if rank == len(sizes) else None, float(change @ change)


def _moved(point: Point, step: Floats) -> Point:
    size = len(point.terms)
    intercept = None if point.intercept is None else point.intercept + float(step[0])
    changes = iter(step[size + 1 :].tolist())
    moved: dict[Atom, Atom] = {
        atom: atom._replace(numbers=tuple(number + next(changes) for number in atom.numbers))
        for atom in fitted_atoms(point.terms)
    }
    terms = [tuple(sorted((moved.get(atom, atom), power) for atom, power in term)) for term in point.terms]
    order = sorted(range(size), key=terms.__getitem__)
    return Point(
        tuple(terms[i] for i in order),
        (point.coefficients + step[1 : size + 1])[order],
        intercept,
        point.link,
    )


def _at(point: Point, columns: Columns) -> Local:
    tangent = Tangent(columns, point)
    factor = linear.triangle(np.vstack([columns.mix(tangent.jacobian()), tangent.residual()]))
    divisor = tangent.total if point.link.name == "1/y" else tangent.divisor
    return Local(factor) if divisor is None else Local(factor, float(divisor.min()), float(divisor.max()))


def _near(terms: Structure, link: Link, anchor: Point | None, columns: Columns) -> Local:
    """Linearise ``total·(1 + Q) = P`` about an anchor's predictions or, without one, about the target itself."""
    if link == IDENTITY and not any(map(in_denominator, terms)):
        return Local(linear.block_triangle(columns, terms, False))
    gain: Floats
    if anchor is None:
        total = link.apply(np.clip(columns.block.target, link.low + 1e-3 * abs(columns.block.target), link.high))
        value, gain = link.invert(total), link.slope(total) * np.ones(columns.samples)
    else:
        tangent = Tangent(columns, anchor)
        total, value, slope = tangent.total, tangent.value, tangent.gain()
        gain = np.ones(columns.samples) if slope is None else slope
    basis = [-total * columns.term(t[1:]) if in_denominator(t) else columns.term(t) for t in (ONE, *terms)]
    rows = np.vstack([np.array(basis) * gain, columns.block.target - value + gain * total])
    return Local(linear.triangle(columns.mix(rows if anchor else np.where(np.isfinite(rows[-1]), rows, 0))))


def _answer(columns: Columns, questions: list[Question]) -> list[Local]:
    return [question(columns) for question in questions]


def _merge(left: list[Local], right: list[Local]) -> list[Local]:
    return [
        Local(linear.merge_triangles(a.factor, b.factor), min(a.low, b.low), max(a.high, b.high))
        for a, b in zip(left, right, strict=True)
    ]
