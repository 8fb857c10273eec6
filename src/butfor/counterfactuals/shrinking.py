"""Shrink a witness: make it as ordinary as it can be, so that what stays unusual is the cause.

This is the shrinking of property-based testing, done in batches, because a call to a model costs
far more than a row does. It knows nothing of people. The caller describes a witness as a point, a
vector of numbers, and says which values would be simpler and which points still flip.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from butfor.arrays import Codes, Floats, Mask

# A bound on memory: the points of one call take 16 MB.
NUMBERS_AT_ONCE = 2**21

Flips = Callable[[Floats], Mask]
"""Says which points flip on the real model. It is given a matrix with a column for each point."""


def shrink(
    point: Floats, simpler: Callable[[Floats], Sequence[Floats]], flips: Flips
) -> Iterator[Floats]:
    """Yield ever simpler points that flip, until no one coordinate can be made simpler.

    ``simpler`` gives each coordinate's simpler values, the simplest first. A pass tries each of
    them alone, and then as many of those that work as go together.

    >>> def smaller(point):
    ...     return [np.arange(value) for value in point]
    >>> *_, simplest = shrink(np.array([9.0, 9.0]), smaller, lambda points: points[1] >= 4)
    >>> simplest.tolist()
    [0.0, 4.0]
    """
    while True:
        moved, values = moves_that_flip(point, simpler(point), flips)
        if not len(moved):
            return
        growing = point[:, None].repeat(len(moved), axis=1)
        for count, (coordinate, value) in enumerate(zip(moved, values, strict=True)):
            growing[coordinate, count:] = value
        together = np.append(True, flips(growing[:, 1:]) if len(moved) > 1 else False)
        point = growing[:, np.flatnonzero(together)[-1]]
        yield point


def moves_that_flip(point: Floats, options: Sequence[Floats], flips: Flips) -> tuple[Codes, Floats]:
    """Find the coordinates that flip with one of their options, and the first such option."""
    moved = np.repeat(np.arange(len(options)), [len(values) for values in options])
    if not len(moved):
        return moved, np.empty(0)
    values, works = np.concatenate(options), []
    for start in range(0, len(moved), size := max(1, NUMBERS_AT_ONCE // len(point))):
        some = slice(start, start + size)
        points = point[:, None].repeat(len(moved[some]), axis=1)
        points[moved[some], np.arange(points.shape[1])] = values[some]
        works.append(flips(points))
    flipping = np.concatenate(works)
    moved, first = np.unique(moved[flipping], return_index=True)
    return moved, values[flipping][first]
