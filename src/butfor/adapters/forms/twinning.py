"""A form's raw scores for people under every setting of some axes, a block of people at a time."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from math import frexp
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from butfor.adapters.forms.evaluating import Matrix, terms
from butfor.adapters.forms.neutral import Forest, Form, Linear

Result = TypeVar("Result")

TWINS_PER_BLOCK = 2**20
LINEAR_BLOCK = 8_192
# A block must be large enough to fill a tree's nodes, and small enough for the processor's cache.
PEOPLE_PER_NODE, FEWEST_PEOPLE, MOST_PEOPLE = 8, 2_048, 32_768


def over_settings(
    form: Form,
    points: Matrix,
    settings: Matrix,
    varied: NDArray[np.bool_],
    digest: Callable[[slice, Matrix], Result],
) -> Iterator[Result]:
    """Give ``digest`` each block's rows and raw scores, in shape (settings, people, outputs).

    A twin has the person's point, but the setting's coordinates on the ``varied`` axes. A score is
    the same whatever block it falls in.
    """
    body = form.body
    if isinstance(body, Linear):
        size, threads = LINEAR_BLOCK, 1
        score = partial(_added, body, _terms(body, settings, varied) + body.base, varied)
    else:
        from butfor.adapters.forms.kernel import THREADS

        nodes = len(body.axis) // len(body.roots)
        size, threads = min(max(PEOPLE_PER_NODE * nodes, FEWEST_PEOPLE), MOST_PEOPLE), THREADS
        score = _walker(body, settings, varied)
    size = max(1, min(size, TWINS_PER_BLOCK // len(settings)))

    def work(start: int) -> Result:
        rows = slice(start, min(start + size, len(points)))
        return digest(rows, score(points[rows]))

    starts = range(0, len(points), size)
    with ThreadPoolExecutor(threads) as pool:
        yield from pool.map(work, starts)


def _terms(linear: Linear, points: Matrix, which: NDArray[np.bool_]) -> Matrix:
    total = np.zeros((len(points), len(linear.base)))
    for index in np.flatnonzero(which).tolist():
        total += terms(linear, index, points[:, index])
    return total


def _added(linear: Linear, by_setting: Matrix, varied: NDArray[np.bool_], points: Matrix) -> Matrix:
    return by_setting[:, None] + _terms(linear, points, ~varied)


def _walker(forest: Forest, settings: Matrix, varied: NDArray[np.bool_]) -> Callable[..., Matrix]:
    from butfor.adapters.forms.kernel import walk_block

    # The unit is so small that rounding to it costs less than adding floats would.
    reach = np.maximum.reduceat(np.abs(forest.value), forest.roots).sum(axis=0).max()
    unit = 2.0 ** max(frexp(reach)[1] - 61, -1000)
    units = np.rint(forest.value / unit).astype(np.int64)
    by_axis, count = np.ascontiguousarray(settings.T), len(settings)
    levels, nodes = 1, forest.roots
    while len(nodes := nodes[forest.axis[nodes] >= 0]):
        levels, nodes = levels + 1, np.concatenate([forest.left[nodes], forest.right[nodes]])

    def score(points: Matrix) -> Matrix:
        people = len(points)
        steps = np.zeros((count, len(forest.base), people), dtype=np.int64)
        lists = np.empty(levels * people, dtype=np.uint16)
        lists[:people] = np.arange(people)
        walk_block(
            np.ascontiguousarray(points.T),
            by_axis,
            varied,
            forest.roots,
            forest.axis,
            forest.threshold,
            forest.category_start,
            forest.category_left,
            forest.missing_left,
            forest.left,
            forest.right,
            units,
            steps,
            lists,
            np.empty(2 * levels * (count + 1), dtype=np.int64),
            np.empty((levels, 7), dtype=np.int64),
        )
        scores: Matrix = steps * unit
        scores += forest.base[:, None]
        return scores.transpose(0, 2, 1)

    return score
