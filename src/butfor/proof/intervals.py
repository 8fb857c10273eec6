"""Cut each variable's numbers into elementary intervals, which no split of a forest divides.

After this a split is a comparison of small integers, and no float is rounded again.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from butfor.arrays import Codes, Floats, Mask
from butfor.proof.budget import Unsettled
from butfor.proof.kernel import WORD_BITS
from butfor.proof.value_sets import Pairs, ValueSet
from butfor.whitebox import Forest, WhiteBox


@dataclass(frozen=True)
class ElementaryIntervals:
    """These say how a box of integers stands for a set of pairs, and what a split does to it.

    Arrays over nodes have two rows: for the one behind and for the one ahead.
    """

    pairs: Pairs
    places: list[int]
    """For each variable of a box, its place in ``pairs.sets``. Untested ones are left out."""
    tops: list[Floats]
    """For each variable, the greatest number in each of its intervals."""
    word_start: NDArray[np.int64]
    whole: NDArray[np.int32]
    """The box that holds every pair."""
    variable: NDArray[np.int32]
    last_left: NDArray[np.int32]
    """The last interval that goes left."""
    bits_left: NDArray[np.int32]
    """For each of the variable's words, the listed values that go left."""

    def cell(self, box: NDArray[np.int32]) -> Pairs:
        """Give the pairs that a box stands for."""
        sets, width, row = list(self.pairs.sets), len(self.places), box.tolist()
        for variable, (place, tops) in enumerate(zip(self.places, self.tops, strict=True)):
            values, first, last = sets[place], row[variable], row[width + variable]
            numbers = None
            if values.numbers is not None and first <= last:
                low = float(values.numbers.above(tops[first - 1])) if first else values.numbers.low
                numbers = replace(values.numbers, low=low, high=float(tops[last]))
            words = row[self.word_start[variable] :]
            listed = (
                value
                for index, value in enumerate(values.listed)
                if words[index // WORD_BITS] >> index % WORD_BITS & 1
            )
            sets[place] = values.only(numbers, listed)
        return self.pairs.narrowed(sets)

    def split(
        self, boxes: NDArray[np.int32], side: Codes, nodes: NDArray[np.int32]
    ) -> tuple[NDArray[np.int32], Mask, Mask]:
        """Split each box at its node. Give the parts, left ones first, and which are not empty."""
        width, count, columns = len(self.places), *boxes.shape
        variable, last = self.variable[side, nodes], self.last_left[side, nodes]
        parts = np.empty((2 * count, columns), dtype=np.int32)
        parts[:count], parts[count:] = boxes, boxes
        left, right = parts[:count].ravel(), parts[count:].ravel()
        starts = np.arange(count) * columns
        at = starts + variable
        low, high = left[at], left[at + width]
        left[at + width], right[at] = np.minimum(high, last), np.maximum(low, last + 1)
        has_left, has_right = low <= left[at + width], right[at] <= high
        words = np.diff(self.word_start)[variable]
        for word in range(self.bits_left.shape[2]):
            rows = np.flatnonzero(words > word)
            at = starts[rows] + self.word_start[variable[rows]] + word
            left[at] &= self.bits_left[side[rows], nodes[rows], word]
            right[at] ^= left[at]
            has_left[rows] |= left[at] != 0
            has_right[rows] |= right[at] != 0
        return parts, has_left, has_right


def elementary_intervals(
    white_box: WhiteBox, forest: Forest, pairs: Pairs, splits: Codes
) -> ElementaryIntervals:
    """Find the elementary intervals that these splits make."""
    tested: dict[int, list[tuple[int, int, Codes]]] = {}
    axes, places = forest.axis[splits], [pairs.places(False), pairs.places(True)]
    for index in np.flatnonzero(np.bincount(axes)).tolist():
        nodes = splits[axes == index]
        for side in (0, 1):
            tested.setdefault(places[side][white_box.axes[index].name], []).append(
                (side, index, nodes)
            )
    sets = [pairs.sets[place] for place in tested]
    sizes = [-(-len(values.listed) // WORD_BITS) for values in sets]

    variable = np.zeros((2, len(forest.axis)), dtype=np.int32)
    last_left = np.full_like(variable, -1)
    bits_left = np.zeros((*variable.shape, max(sizes, default=0)), dtype=np.int32)
    tops, full = [], []
    for number, (values, tests) in enumerate(zip(sets, tested.values(), strict=True)):
        top = np.empty(0)
        if values.numbers is not None:
            cuts = values.numbers.at_most(forest.threshold[tests[0][2]])
            inside = cuts[(values.numbers.low <= cuts) & (cuts < values.numbers.high)]
            top = np.append(np.unique(inside), values.numbers.high)
            last = np.searchsorted(top, cuts, "right") - 1
        for side, index, nodes in tests:
            variable[side, nodes] = number
            if values.numbers is not None:
                last_left[side, nodes] = last
            for word in range(sizes[number]):
                listed = values.only(
                    listed=values.listed[word * WORD_BITS : (word + 1) * WORD_BITS]
                )
                bits_left[side, nodes, word] = _bits_left(white_box, forest, index, nodes, listed)
        tops.append(top)
        full += [
            2 ** min(WORD_BITS, len(values.listed) - word * WORD_BITS) - 1
            for word in range(sizes[number])
        ]
    whole = np.array([*[0] * len(tops), *(len(top) - 1 for top in tops), *full], dtype=np.int32)
    word_start = 2 * len(tops) + np.cumsum([0, *sizes])
    return ElementaryIntervals(
        pairs, list(tested), tops, word_start, whole, variable, last_left, bits_left
    )


def listed_coordinates(white_box: WhiteBox, axis: int, values: ValueSet) -> Floats:
    """Give the coordinates of the set's listed values on one axis of the white box."""
    name, categories = white_box.axes[axis].name, white_box.axes[axis].categories
    column = list(values.dtypes).index(name)
    listed: list[Any] = [value[column] for value in values.listed]
    if categories is not None:
        index = {category: place for place, category in enumerate(categories)}
        if unknown := [value for value in listed if value is not None and value not in index]:
            raise Unsettled(
                f"It is not known how the model takes {unknown[0]!r} in {name!r}.",
                "Use data that holds that value, or list it in the spec's `domains`.",
            )
        listed = [None if value is None else index[value] for value in listed]
    return np.array(listed, dtype=np.float64)


def _bits_left(
    white_box: WhiteBox, forest: Forest, axis: int, nodes: Codes, values: ValueSet
) -> NDArray[np.int32]:
    bits = np.zeros(len(nodes), dtype=np.int32)
    threshold, start = forest.threshold[nodes], forest.category_start[nodes]
    by_category = start >= 0
    for bit, coordinate in enumerate(listed_coordinates(white_box, axis, values)):
        left = forest.missing_left[nodes] if np.isnan(coordinate) else coordinate <= threshold
        if by_category.any() and not np.isnan(coordinate):
            left[by_category] = forest.category_left[start[by_category] + int(coordinate)]
        bits |= left.astype(np.int32) << bit
    return bits
