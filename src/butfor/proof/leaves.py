"""Restate a forest as sums of trees over pairs of people.

Two people who share all but their sensitive values go down a tree together until a split on one of
those, and each goes on alone from there. Every two leaves that some pair can end in become one
leaf of a *paired* tree, whose value is the difference. Where they cannot part, the difference is
exactly 0 and the rest of the tree is never looked at. That is what makes the bounds tight.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from butfor.arrays import Codes, Floats, Mask
from butfor.proof.budget import Budget, OnlyQuick, Unsettled
from butfor.proof.constraints import LinearConstraints
from butfor.proof.intervals import ElementaryIntervals, elementary_intervals
from butfor.proof.kernel import WORD_BITS, Leaves
from butfor.proof.value_sets import Pairs
from butfor.whitebox import Forest, WhiteBox

# These bound the memory of the leaves, at 4 bytes an integer: 400 MB, or 16 MB in a quick search.
# They are judgements of what a laptop can spare.
MOST_INTEGERS = 100_000_000
QUICK_INTEGERS = 4_000_000
# This is a rough allowance for the value, tree and nodes of a leaf, and its room in the search.
INTEGERS_BESIDE_A_BOX = 20


@dataclass(frozen=True)
class Reached:
    """Each leaf of a tree over pairs has a box, a tree, and a node for each of the two people."""

    boxes: NDArray[np.int32]
    trees: Codes
    behind: NDArray[np.int32]
    ahead: NDArray[np.int32]

    def differences(self, forest: Forest) -> Floats:
        """Give what each leaf adds for the one ahead, less what it adds for the one behind."""
        return np.asarray(forest.value[self.ahead] - forest.value[self.behind])


@dataclass(frozen=True)
class Pairing:
    """Walk a forest with a set of pairs, to find the leaves that they can reach."""

    white_box: WhiteBox
    forest: Forest
    pairs: Pairs
    budget: Budget
    sharers: int
    """So many searches, this one among them, are held in memory at once."""

    @cached_property
    def _levels(self) -> list[NDArray[np.int32]]:
        """List the splits at each depth."""
        forest, levels = self.forest, []
        nodes = forest.roots
        while len(nodes := nodes[forest.axis[nodes] >= 0]):
            levels.append(nodes)
            nodes = np.concatenate([forest.left[nodes], forest.right[nodes]])
        return levels

    @cached_property
    def _parting(self) -> Mask:
        """Mark the splits at which the two may go different ways."""
        columns = {column for values in self.pairs.behind for column in values.dtypes}
        return np.array([*(axis.name in columns for axis in self.white_box.axes), False])[
            self.forest.axis
        ]

    @cached_property
    def _may_part(self) -> Mask:
        """Mark the splits at which the two may part, and the splits above those."""
        marked = self._parting.copy()
        for nodes in reversed(self._levels):
            marked[nodes] |= marked[self.forest.left[nodes]] | marked[self.forest.right[nodes]]
        return marked

    def intervals(self, whole_trees: bool) -> ElementaryIntervals:
        """Cut the values by every split, or by just those that bear on the difference."""
        forest, wanted = self.forest, self.forest.axis >= 0
        if not whole_trees:
            parted = self._parting.copy()
            for nodes in self._levels:
                parted[forest.left[nodes]] |= parted[nodes]
                parted[forest.right[nodes]] |= parted[nodes]
            wanted &= parted | self._may_part
        words = max(len(values.listed) for values in self.pairs.sets) // WORD_BITS
        self._check_size(2 * words * len(forest.axis))
        return elementary_intervals(self.white_box, forest, self.pairs, np.flatnonzero(wanted))

    def together(self, intervals: ElementaryIntervals) -> Reached:
        """Both people go down every tree in which they may part."""
        trees = np.flatnonzero(self._may_part[self.forest.roots])
        return self._walk(intervals, trees, self.forest.roots[trees], self.forest.roots[trees])

    def alone(self, intervals: ElementaryIntervals, is_ahead: bool) -> Reached:
        """One of the two goes down every tree, while the other waits at some leaf."""
        roots = self.forest.roots
        idle = np.full_like(roots, np.argmin(self.forest.axis))
        return self._walk(
            intervals, np.arange(len(roots)), *((idle, roots) if is_ahead else (roots, idle))
        )

    def _walk(
        self,
        intervals: ElementaryIntervals,
        trees: Codes,
        behind: NDArray[np.int32],
        ahead: NDArray[np.int32],
    ) -> Reached:
        forest, boxes = self.forest, np.tile(intervals.whole, (len(trees), 1))
        ended, count = [], 0
        while True:
            self.budget.check()
            same = behind == ahead
            behind_done, ahead_done = forest.axis[behind] < 0, forest.axis[ahead] < 0
            done = np.where(same, ~self._may_part[behind], behind_done & ahead_done)
            ended.append((boxes[done], trees[done], behind[done], ahead[done]))
            count += len(ended[-1][0])
            if done.all():
                return Reached(*map(np.concatenate, zip(*ended, strict=True)))
            going = np.flatnonzero(~done)
            self.check_room(count + 2 * len(going), intervals)
            trees, behind, ahead = trees[going], behind[going], ahead[going]
            both = same[going] & ~self._parting[behind]
            # The one ahead takes a parting split just after the one behind, so they can meet again.
            lags = (forest.left[ahead] == behind) | (forest.right[ahead] == behind)
            turn = behind_done[going] | (lags & ~ahead_done[going])
            nodes = np.where(turn, ahead, behind)
            parts, has_left, has_right = intervals.split(boxes[going], turn.astype(np.intp), nodes)
            kept = np.flatnonzero(np.concatenate([has_left, has_right]))
            source = kept % len(going)
            children = np.concatenate([forest.left[nodes], forest.right[nodes]])[kept]
            behind = np.where(turn[source], behind[source], children)
            ahead = np.where((turn | both)[source], children, ahead[source])
            boxes, trees = parts.take(kept, axis=0), trees[source]

    def check_room(self, leaves: int, intervals: ElementaryIntervals) -> None:
        self._check_size(leaves * (len(intervals.whole) + INTEGERS_BESIDE_A_BOX))

    def _check_size(self, integers: int) -> None:
        size = integers * self.sharers
        if self.budget.quick and size > QUICK_INTEGERS:
            raise OnlyQuick
        if size > MOST_INTEGERS:
            raise Unsettled(
                "The model's trees are too large to search within the limit on memory.",
                "Narrow the spec's `domains`, or use fewer or shallower trees.",
            )


def gains(forest: Forest, constraints: LinearConstraints, paired: Reached) -> Mask:
    """Mark the paired leaves of which a flip must reach at least one.

    Rounding never reverses an order: if no leaf is better for the one ahead, nor is the real score.
    """
    difference = paired.differences(forest)
    return np.asarray(
        difference @ constraints.ahead[0] > 0 if constraints.needs_gain else difference.any(axis=1)
    )


def sums_of(intervals: ElementaryIntervals, sums: list[tuple[Reached, Floats]]) -> Leaves:
    """Lay out the leaves for the kernel, from each constraint's trees and their values."""
    boxes, values, trees = [], [], []
    constraint_of: list[int] = []
    for constraint, (reached, value) in enumerate(sums):
        # A tree that adds 0 everywhere is left out.
        adds = np.bincount(reached.trees, weights=value != 0) > 0
        order = np.flatnonzero(adds[reached.trees])
        order = order[np.lexsort((-value[order], reached.trees[order]))]
        boxes.append(reached.boxes.take(order, axis=0))
        values.append(value[order])
        trees.append((len(constraint_of) + np.cumsum(adds) - 1)[reached.trees[order]])
        constraint_of += [constraint] * int(adds.sum())
    return Leaves(
        np.concatenate(boxes),
        np.concatenate(values),
        np.concatenate(trees).astype(np.int32),
        np.array(constraint_of, dtype=np.int32),
        np.cumsum([0, *(len(top) for top in intervals.tops)])[:-1],
        intervals.word_start,
    )
