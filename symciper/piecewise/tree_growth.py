"""Growing a model tree by recursive partitioning, with the code length as the criterion.

Each node takes its best split, and looks one level past a split that gains nothing alone. The breakpoints are then
moved to suit the finished branches, small branches are tried in another order, and the tree is pruned. A *stump* is a
tree with one split and two leaves.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from symciper.algebra.alphabet import Alphabet
from symciper.algebra.pieces import Fork, get_column_and_level, walk_leaves
from symciper.algebra.shapes.breaks import ABOVE, IS
from symciper.algebra.terms import Atom, Structure, build_structure, compound, multiply, power
from symciper.arrays import Array, Floats
from symciper.fitting.problem import Problem
from symciper.piecewise.breakpoints import StepProfile, choose_round_between
from symciper.piecewise.leaves import Leaf, Split, TreeData
from symciper.piecewise.settings import PIECEWISE_SETTINGS
from symciper.scores.codes import exception_bits

Tree = Fork[Leaf] | Leaf

CLASS_LEAF_BITS = 2.0  # one for the node, and one for its class


@dataclass(frozen=True, eq=False)
class TreeGrower:
    """Grows trees on some data. Methods take the ``rows`` that reach a node, as an array of indices.

    Attributes
    ----------
    has_classes
        Whether a leaf is a class with its exceptions, and not an equation.
    min_rows
        The rows that a leaf needs.
    """

    problem: Problem
    data: TreeData
    has_classes: bool
    min_rows: float

    @property
    def _alphabet(self) -> Alphabet:
        return self.problem.model_class.alphabet

    def grow_structures(self) -> Iterator[Structure]:
        """Grow one tree, and yield it ever less pruned. The last has the shortest code."""
        rows = np.arange(len(self.data.target))
        tree = self._grow(rows, self._fit_leaf(rows), PIECEWISE_SETTINGS.max_tree_depth)
        tree = self._refit(tree, rows)
        tree = self._reorder(tree, rows)
        tree = self._refit(tree, rows)
        for penalty in PIECEWISE_SETTINGS.pruning_penalties:
            yield self._convert_to_structure(self._prune(tree, rows, penalty))

    def _convert_to_structure(self, tree: Tree) -> Structure:
        """Return a tree as a polynomial in steps: each term of a leaf, times the tests on the way to that leaf."""
        terms = []
        for path, leaf in walk_leaves(tree):
            indicator = tuple(sorted((test, 1) for test in path))
            terms += [multiply(indicator, self.data.terms[index]) for index in leaf.term_indices]
        return build_structure(term for term in terms if term)

    # Growing

    def _grow(self, rows: Array, leaf: Leaf, depth: int) -> Tree:
        """Split a leaf recursively, at most ``depth`` times, for as long as that shortens the code."""
        if depth == 0:
            return leaf
        stumps = self._list_stumps(rows, leaf)
        if not stumps:
            return leaf
        stump = min(stumps, key=lambda candidate: self._compute_bits(candidate, rows))
        leaf_bits = self._compute_bits(leaf, rows)
        if self._compute_bits(stump, rows) >= leaf_bits:
            deeper = self._look_ahead(stumps[0], rows)
            if not isinstance(deeper, Fork) or self._compute_bits(deeper, rows) >= leaf_bits:
                return leaf
            stump = self._fit_stump(deeper.test, rows)
        else:
            test = self._optimize_breakpoint(stump, rows)
            if test != stump.test:
                stump = self._fit_stump(test, rows)
        branches = [self._grow(side, side_leaf, depth - 1) for side, side_leaf in self._list_sides(stump, rows)]
        return Fork(stump.test, *branches)

    def _look_ahead(self, stump: Fork[Leaf], rows: Array) -> Tree:
        """Return a stump with each of its leaves split once more, where that pays."""
        branches = []
        for side, leaf in self._list_sides(stump, rows):
            branches.append(self._choose_shortest([leaf, *self._list_stumps(side, leaf)], side))
        return self._refit(Fork(stump.test, *branches), rows)

    def _list_stumps(self, rows: Array, leaf: Leaf) -> list[Fork[Leaf]]:
        """Return the splits that are best for planes, and then the best for constants, each with its real leaves."""
        if self.data.counts[rows].sum() < 2 * self.min_rows or self._is_pure(leaf, rows):
            return []
        for_planes = []
        for_constants = []
        for atom in self._alphabet.letters:
            if atom.level is None and atom.column not in self._alphabet.breakpoints:
                continue
            x = self.problem.gathered_columns.evaluate_unscaled(atom)[rows]
            splits = self.data.find_splits(rows, x, leaf, self.min_rows)
            if splits is not None:
                plane_split, constant_split = splits
                for_planes.append((plane_split.loss, _build_test(atom, x, plane_split)))
                for_constants.append((constant_split.loss, _build_test(atom, x, constant_split)))
        best = sorted(for_planes)[: PIECEWISE_SETTINGS.plane_splits] + sorted(for_constants)[:1]
        tests = dict.fromkeys(test for _, test in best)
        return [self._fit_stump(test, rows) for test in tests]

    def _fit_stump(self, test: Atom, rows: Array) -> Fork[Leaf]:
        no_rows, yes_rows = self._partition(test, rows)
        return Fork(test, self._fit_leaf(no_rows), self._fit_leaf(yes_rows))

    def _fit_leaf(self, rows: Array) -> Leaf:
        """Return the leaf for some rows. The loss of a leaf of classes is the bits of its exceptions."""
        self.problem.check()
        if not self.has_classes:
            return self.data.fit_leaf(rows, PIECEWISE_SETTINGS.max_leaf_size)
        leaf = self.data.fit_leaf(rows, max_terms=0)
        count = self.data.counts[rows].sum()
        share_of_yes = leaf.coefficients[0]
        exceptions = count * min(share_of_yes, 1 - share_of_yes)
        return leaf._replace(bits=CLASS_LEAF_BITS, loss=exception_bits(count, exceptions))

    def _is_pure(self, leaf: Leaf, rows: Array) -> bool:
        """Return whether a leaf leaves nothing to explain."""
        if not np.ptp(self.data.target[rows]):
            return True
        return not self.has_classes and leaf.loss <= self.data.variance_floor * len(rows)

    # Improving

    def _refit(self, tree: Tree, rows: Array) -> Tree:
        """Move each breakpoint to the gap that suits its branches best, fit the leaves again, and prune."""
        leaf = self._fit_leaf(rows)
        if not isinstance(tree, Fork):
            return leaf
        test = self._optimize_breakpoint(tree, rows)
        no_rows, yes_rows = self._partition(test, rows)
        if not self._leaves_enough_rows(test, rows):
            larger_branch = tree.no if len(no_rows) > len(yes_rows) else tree.yes
            return self._refit(larger_branch, rows)
        fork = Fork(test, self._refit(tree.no, no_rows), self._refit(tree.yes, yes_rows))
        return self._choose_shortest([leaf, fork], rows)

    def _optimize_breakpoint(self, fork: Fork[Leaf], rows: Array) -> Atom:
        """Return a fork's test, with its breakpoint in the gap that suits the branches best."""
        column, level = get_column_and_level(fork.test)
        if level is not None:
            return fork.test
        x = self.problem.gathered_columns.block.inputs[column, rows]
        if not np.ptp(x):
            return fork.test
        gains = self._compute_squared_residuals(fork.no, rows) - self._compute_squared_residuals(fork.yes, rows)
        moved = fork.test._replace(parameters=(StepProfile.from_gains(x, gains).find_best_breakpoint(),))
        return moved if self._leaves_enough_rows(moved, rows) else fork.test

    def _reorder(self, tree: Tree, rows: Array) -> Tree:
        """Let a lower split go first, or a branch take all rows, wherever that is shorter.

        Growing is greedy, so a split was chosen without knowing those below it.
        """
        if not isinstance(tree, Fork):
            return tree
        no_rows, yes_rows = self._partition(tree.test, rows)
        tree = Fork(tree.test, self._reorder(tree.no, no_rows), self._reorder(tree.yes, yes_rows))
        alternatives: list[Tree] = [tree]
        for branch in (tree.no, tree.yes):
            if isinstance(branch, Fork) and _is_small(branch):
                alternatives.append(self._refit(branch, rows))
                if _is_small(tree) and self._leaves_enough_rows(branch.test, rows):
                    # Refitting drops the splits of each copy that have become empty.
                    alternatives.append(self._refit(Fork(branch.test, tree, tree), rows))
        return self._choose_shortest(alternatives, rows)

    def _prune(self, tree: Tree, rows: Array, penalty: float) -> Tree:
        """Replace by a leaf each branch that does not pay if a tree's own bits count ``penalty`` times."""
        if not isinstance(tree, Fork) or penalty == 1:  # refitting has pruned at a penalty of 1
            return tree
        no_rows, yes_rows = self._partition(tree.test, rows)
        fork = replace(tree, no=self._prune(tree.no, no_rows, penalty), yes=self._prune(tree.yes, yes_rows, penalty))
        return self._choose_shortest([self._fit_leaf(rows), fork], rows, penalty)

    # Code lengths

    def _choose_shortest(self, trees: list[Tree], rows: Array, penalty: float = 1) -> Tree:
        return min(trees, key=lambda tree: self._compute_bits(tree, rows, penalty))

    def _compute_bits(self, tree: Tree, rows: Array, penalty: float = 1) -> float:
        """Return ``penalty`` times the code length of a tree, plus that of its residuals."""
        loss = sum(leaf.loss for _, leaf in walk_leaves(tree))
        if self.has_classes:
            residual_bits: float = loss
        else:
            residual_bits = self.data.compute_residual_bits(loss, float(self.data.counts[rows].sum()))
        return penalty * self._compute_tree_bits(tree) + residual_bits

    def _compute_tree_bits(self, tree: Tree) -> float:
        if not isinstance(tree, Fork):
            return tree.bits
        fork_bits = self._alphabet.compute_fork_bits(tree.test)
        return fork_bits + self._compute_tree_bits(tree.no) + self._compute_tree_bits(tree.yes)

    # Sending rows down a tree

    def _compute_squared_residuals(self, tree: Tree, rows: Array) -> Floats:
        """Return the weighted squared residual of each row."""
        if not isinstance(tree, Fork):
            return self.data.compute_squared_residuals(tree, rows)
        passes = self._apply_test(tree.test, rows)
        squares = np.empty(len(rows))
        squares[~passes] = self._compute_squared_residuals(tree.no, rows[~passes])
        squares[passes] = self._compute_squared_residuals(tree.yes, rows[passes])
        return squares

    def _apply_test(self, test: Atom, rows: Array) -> Array:
        """Return whether each row passes a test."""
        column, level = get_column_and_level(test)
        x = self.problem.gathered_columns.block.inputs[column, rows]
        return np.asarray(x > test.parameters[0] if level is None else x == level)

    def _partition(self, test: Atom, rows: Array) -> tuple[Array, Array]:
        """Return the rows that fail a test, and those that pass it."""
        passes = self._apply_test(test, rows)
        return rows[~passes], rows[passes]

    def _list_sides(self, stump: Fork[Leaf], rows: Array) -> list[tuple[Array, Leaf]]:
        """Return the rows and the leaf of each side of a stump."""
        no_rows, yes_rows = self._partition(stump.test, rows)
        return [(no_rows, cast(Leaf, stump.no)), (yes_rows, cast(Leaf, stump.yes))]

    def _leaves_enough_rows(self, test: Atom, rows: Array) -> bool:
        return all(self.data.counts[side].sum() >= self.min_rows for side in self._partition(test, rows))


def _is_small(tree: Tree) -> bool:
    return len(list(walk_leaves(tree))) <= PIECEWISE_SETTINGS.max_reordered_leaves


def _build_test(atom: Atom, x: Floats, split: Split) -> Atom:
    """Return the test for a split: whether a row has a category's level, or is above a round breakpoint."""
    if atom.level is not None:
        return compound(IS, power(atom))
    first_above = float(x[x > split.last_below].min())
    return Atom(atom.column, ABOVE, parameters=(choose_round_between(split.last_below, first_above),))
