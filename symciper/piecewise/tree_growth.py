"""Growing a tree: each node takes its best split, looks past one that gains nothing, and is pruned by bits."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from symciper.algebra.alphabet import Alphabet
from symciper.algebra.pieces import Fork, leaves, tested
from symciper.algebra.shapes.breaks import ABOVE, IS
from symciper.algebra.terms import Atom, Structure, compound, multiply, power, structure_of
from symciper.arrays import Array, Floats
from symciper.fitting.problem import Problem
from symciper.piecewise.breakpoints import Gaps, between
from symciper.piecewise.leaves import Leaf, Stand
from symciper.piecewise.settings import PIECEWISE_SETTINGS
from symciper.scores.codes import exception_bits

Tree = Fork[Leaf] | Leaf


@dataclass(frozen=True, eq=False)
class Grower:
    """Grows trees on a stand. Rows go by their indices.

    Attributes
    ----------
    classes
        Whether a leaf is a class with its exceptions, and not an equation.
    fewest
        The rows that a leaf needs.
    """

    problem: Problem
    stand: Stand
    classes: bool
    fewest: float

    @property
    def alphabet(self) -> Alphabet:
        return self.problem.model_class.alphabet

    def structures(self) -> Iterator[Structure]:
        """Yield the tree with the shortest code, after ever less pruned ones."""
        rows = np.arange(len(self.stand.target))
        tree = self.grown(rows, self.leaf(rows), PIECEWISE_SETTINGS.tree_depth)
        tree = self.settled(self.turned(self.settled(tree, rows), rows), rows)
        for dearness in PIECEWISE_SETTINGS.tree_prunings:
            yield self.structure(self.pruned(tree, rows, dearness))

    def structure(self, tree: Tree) -> Structure:
        paths = ((tuple(sorted((test, 1) for test in path)), leaf) for path, leaf in leaves(tree))
        terms = (multiply(path, self.stand.terms[place]) for path, leaf in paths for place in leaf.places)
        return structure_of(filter(None, terms))

    def leaf(self, rows: Array) -> Leaf:
        self.problem.check()
        leaf = self.stand.leaf(rows, 0 if self.classes else PIECEWISE_SETTINGS.leaf_size)
        if not self.classes:
            return leaf
        count = self.stand.counts[rows].sum()
        return leaf._replace(bits=2.0, loss=exception_bits(count, count * min(leaf.numbers[0], 1 - leaf.numbers[0])))

    def bits(self, tree: Tree, rows: Array, dearness: float = 1) -> float:
        """Return the code for a tree and its errors. A leaf of classes has the bits of its errors as its misfit."""
        loss = sum(leaf.loss for _, leaf in leaves(tree))
        errors = loss if self.classes else self.stand.bits(loss, float(self.stand.counts[rows].sum()))
        return dearness * self._own_bits(tree) + errors

    def grown(self, rows: Array, leaf: Leaf, depth: int) -> Tree:
        if not depth or not (stumps := self.stumps(rows, leaf)):
            return leaf
        best, bar = min(stumps, key=lambda stump: self.bits(stump, rows)), self.bits(leaf, rows)
        if self.bits(best, rows) >= bar:  # look one level past the split that leaves the best planes
            sides = zip(self.parted(stumps[0].test, rows), (stumps[0].no, stumps[0].yes), strict=True)
            branches = [self._stump_or_leaf(side, own) for side, own in sides if isinstance(own, Leaf)]
            deeper = self.settled(Fork(stumps[0].test, *branches), rows)
            if not isinstance(deeper, Fork) or self.bits(deeper, rows) >= bar:
                return leaf
            best = self.forked(deeper.test, rows)
        elif (test := self.placed(best, rows)) != best.test:
            best = self.forked(test, rows)
        sides = zip(self.parted(best.test, rows), (best.no, best.yes), strict=True)
        return Fork(best.test, *(self.grown(side, own, depth - 1) for side, own in sides if isinstance(own, Leaf)))

    def stumps(self, rows: Array, leaf: Leaf) -> list[Fork[Leaf]]:
        """Return the splits that are best for planes and for constants, each with its leaves."""
        ranked: list[list[tuple[float, Atom]]] = [[], []]
        if self.stand.counts[rows].sum() < 2 * self.fewest or self._is_pure(leaf, rows):
            return []
        for atom in (
            atom for atom in self.alphabet.letters if atom.level is not None or atom.column in self.alphabet.cuts
        ):
            x = self.problem.in_memory.unscaled(atom)[rows]
            for found, (loss, low) in zip(ranked, self.stand.splits(rows, x, leaf, self.fewest), strict=False):
                found.append((loss, _test(atom, between(low, float(x[x > low].min())))))
        planes, constants = (sorted(found) for found in ranked)
        tests = dict.fromkeys(test for _, test in (*planes[: PIECEWISE_SETTINGS.splits], *constants[:1]))
        return [self.forked(test, rows) for test in tests]

    def forked(self, test: Atom, rows: Array) -> Fork[Leaf]:
        return Fork(test, *map(self.leaf, self.parted(test, rows)))

    def parted(self, test: Atom, rows: Array) -> tuple[Array, Array]:
        passing = self._passing(test, rows)
        return rows[~passing], rows[passing]

    def settled(self, tree: Tree, rows: Array) -> Tree:
        """Move each split to the gap that suits its branches best, fit the leaves again, and prune."""
        leaf = self.leaf(rows)
        if not isinstance(tree, Fork):
            return leaf
        test = self.placed(tree, rows)
        no, yes = self.parted(test, rows)
        if not self._suits(test, rows):
            return self.settled(tree.no if len(no) > len(yes) else tree.yes, rows)
        fork = Fork(test, self.settled(tree.no, no), self.settled(tree.yes, yes))
        return self._shortest([leaf, fork], rows)

    def placed(self, fork: Fork[Leaf], rows: Array) -> Atom:
        """Return a fork's test, in the gap that suits its branches best."""
        column, level = tested(fork.test)
        if level is not None or not np.ptp(x := self.problem.in_memory.block.inputs[column, rows]):
            return fork.test
        gains = self.squares(fork.no, rows) - self.squares(fork.yes, rows)
        moved = fork.test._replace(parameters=(Gaps.of(x, gains).best(),))
        return moved if self._suits(moved, rows) else fork.test

    def turned(self, tree: Tree, rows: Array) -> Tree:
        """Let a lower split go first, or a branch take all rows, where that is shorter: the first was chosen blind."""
        if not isinstance(tree, Fork):
            return tree
        no, yes = self.parted(tree.test, rows)
        tree = Fork(tree.test, self.turned(tree.no, no), self.turned(tree.yes, yes))
        choices: list[Tree] = [tree]
        for branch in (tree.no, tree.yes):
            if isinstance(branch, Fork) and len(list(leaves(branch))) <= PIECEWISE_SETTINGS.turned_leaves:
                choices.append(self.settled(branch, rows))
                if len(list(leaves(tree))) <= PIECEWISE_SETTINGS.turned_leaves and self._suits(branch.test, rows):
                    choices.append(self.settled(Fork(branch.test, tree, tree), rows))
        return self._shortest(choices, rows)

    def pruned(self, tree: Tree, rows: Array, dearness: float) -> Tree:
        if not isinstance(tree, Fork) or dearness == 1:
            return tree
        no, yes = self.parted(tree.test, rows)
        fork = replace(tree, no=self.pruned(tree.no, no, dearness), yes=self.pruned(tree.yes, yes, dearness))
        return self._shortest([self.leaf(rows), fork], rows, dearness)

    def squares(self, tree: Tree, rows: Array) -> Floats:
        """Return the weighted squares of a tree's errors."""
        if not isinstance(tree, Fork):
            return self.stand.squares(tree, rows)
        passing, squares = self._passing(tree.test, rows), np.empty(len(rows))
        squares[~passing], squares[passing] = (
            self.squares(tree.no, rows[~passing]),
            self.squares(tree.yes, rows[passing]),
        )
        return squares

    def _stump_or_leaf(self, rows: Array, leaf: Leaf) -> Tree:
        return self._shortest([leaf, *self.stumps(rows, leaf)], rows)

    def _shortest(self, trees: list[Tree], rows: Array, dearness: float = 1) -> Tree:
        return min(trees, key=lambda tree: self.bits(tree, rows, dearness))

    def _passing(self, test: Atom, rows: Array) -> Array:
        column, level = tested(test)
        x = self.problem.in_memory.block.inputs[column, rows]
        return np.asarray(x > test.parameters[0] if level is None else x == level)

    def _suits(self, test: Atom, rows: Array) -> bool:
        return all(self.stand.counts[side].sum() >= self.fewest for side in self.parted(test, rows))

    def _is_pure(self, leaf: Leaf, rows: Array) -> bool:
        return not np.ptp(self.stand.target[rows]) or (not self.classes and leaf.loss <= self.stand.floor * len(rows))

    def _own_bits(self, tree: Tree) -> float:
        if not isinstance(tree, Fork):
            return tree.bits
        return self.alphabet.fork_bits(tree.test) + self._own_bits(tree.no) + self._own_bits(tree.yes)


def _test(atom: Atom, place: float) -> Atom:
    return Atom(atom.column, ABOVE, (), (place,)) if atom.level is None else compound(IS, power(atom))
