"""Outlines: whole nested equations from one linear problem, in a link of the target.

The screen looks from a parent, and so misses a product whose factors pay only together. In the logarithm of the
target they are a sum, and every pair of them can be tried at once.
"""

import contextlib
import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from symciper import budgets
from symciper.algebra import nests
from symciper.algebra.links import IDENTITY, LINKS, Link
from symciper.algebra.nests import Sum
from symciper.algebra.shapes.fixed import LOG
from symciper.algebra.shapes.shape import shape_of
from symciper.algebra.terms import ONE, Term, compound, power, structure_of
from symciper.arrays import Floats
from symciper.fitting.screen import orthonormal, pair_gains
from symciper.search.beams import Proposal
from symciper.search.proposers.setting import Setting, proposer
from symciper.search.proposers.stock import Stock, Store
from symciper.search.standings import Scored

# Between the links' own powers. What they outline has a fitted exponent, which goes on from there.
BETWEEN = [Link("", shape_of(f"u0**({n}/8)"), shape_of(f"u0**(8/{n})")) for n in (3, -3)]


@proposer(lambda setting: setting.nests and setting.problem.form.link == IDENTITY)
def outlines(setting: Setting, parents: list[Scored]) -> Iterator[Proposal]:
    """Propose one or two factors from the stock under each link, and also beside the variables' logarithms."""
    if setting.beam.exact or not setting.affords(1, outlines, setting):
        return
    store, alphabet, parent = setting.store, setting.refiner.alphabet, parents[0]
    logs = [log for atom in store.variables if alphabet.allows(log := power(compound(LOG, power(atom))))]
    for link, wanted, weights in _views(store):
        for base in dict.fromkeys([(ONE,), (ONE, *logs)][: 1 + (link == IDENTITY or link.multiplies)]):
            for inner in _sums(store, base, wanted * weights, weights):
                setting.stats.generated += 1
                with contextlib.suppress(ArithmeticError, ValueError):
                    top = nests.rewritten(nests.unlinked(link, inner | {ONE: 0.0} if link.multiplies else inner))
                    if all(alphabet.allows(term) for term in top if term):
                        start = replace(parent.fit.equation, intercept=0.0 if ONE in top else None)
                        yield Proposal(structure_of(filter(None, top)), parent, start=start)


def _views(store: Store) -> Iterator[tuple[Link, Floats, Floats]]:
    """Yield each link of the target's size, with the weights that make its errors the target's."""
    target, weights = store.columns.block.target, store.columns.mix(np.ones(store.columns.samples))
    yield IDENTITY, target, weights
    sizes = target * np.sign(target @ np.abs(target))
    if np.square(sizes[sizes <= 0]).sum() < 0.01 * (sizes @ sizes):  # it keeps one sign, but for noise
        sizes, weights = np.where(sizes > 0, sizes / sizes.max(), 1), weights * (sizes > 0)
        for link in (link for link in (*LINKS.values(), *BETWEEN) if link != IDENTITY and link.high == math.inf):
            yield link, (total := link.forward.value(sizes)), weights * link.slope(total)


def _sums(store: Store, base: tuple[Term, ...], wanted: Floats, weights: Floats) -> Iterator[Sum]:
    """Yield the sums of some terms and one or two factors more, of which none as cheap fits better."""
    stock, operand = store.cheap, store.columns.operand
    known = np.array([operand(term) for term in base]) * weights
    if not (stock.shelves and np.isfinite(known).all() and np.isfinite(wanted).all()):
        return
    rows = stock.values * weights
    gains = pair_gains(basis := orthonormal(known), wanted - wanted @ basis @ basis.T, rows)
    blocks = np.maximum.reduceat(np.maximum.reduceat(gains, stock.starts[:-1]), stock.starts[:-1], axis=1)
    costs = np.add.outer(stock.costs + 1, stock.costs + 1)
    found = []
    for cost in np.unique(costs).tolist():
        level = np.triu(np.where(costs == cost, blocks, 0))
        for cell in np.argsort(-level, axis=None)[: budgets.OUTLINED].tolist():
            if level.flat[cell] > 0:
                found.append((cost, *_settled(stock, gains, divmod(cell, len(level)), known, wanted, rows)))
    found += [
        (cost + 1, *_settled(stock, gains, (place,), known, wanted, rows)) for place, cost in enumerate(stock.costs)
    ]
    least = math.inf
    for _, misfit, chosen in sorted(found):
        if misfit < least / 2:
            least = misfit
            with contextlib.suppress(ArithmeticError, ValueError):
                terms = [*base, *(nests.as_term(stock.shelves[place].spelt(row))[0] for place, row in chosen)]
                columns = np.nan_to_num(np.array([operand(term) for term in terms]) * weights)
                yield dict(zip(terms, _solved(columns, wanted)[0].tolist(), strict=True))


def _settled(
    stock: Stock, gains: Floats, places: tuple[int, ...], known: Floats, wanted: Floats, rows: Floats
) -> tuple[float, list[tuple[int, int]]]:
    """Return the best rows of one or two shelves, after their misfit where each may slide along its grid."""
    spans = [range(stock.starts[place], stock.starts[place + 1]) for place in places]
    block = gains[np.ix_(*spans)] if places[1:] else gains[spans[0], spans[0]]
    chosen = [int(row) for row in np.unravel_index(block.argmax(), block.shape)]
    columns = [*known]
    for span, row in zip(spans, chosen, strict=True):
        columns += [rows[span[row]], rows[span[min(row + 1, len(span) - 1)]] - rows[span[max(row - 1, 0)]]]
    return _solved(np.array(columns), wanted)[1], list(zip(places, chosen, strict=True))


def _solved(columns: Floats, wanted: Floats) -> tuple[Floats, float]:
    sizes = np.linalg.norm(columns, axis=1) + 1e-300
    solution = np.linalg.lstsq(columns.T / sizes, wanted, rcond=1e-10)[0] / sizes
    return solution, float(np.square(wanted - solution @ columns).sum())
