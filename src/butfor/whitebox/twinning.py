"""A form's raw scores for people under every setting of some axes, a block of people at a time."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from butfor.arrays import Floats, Mask
from butfor.whitebox.evaluating import terms
from butfor.whitebox.neutral import Linear, WhiteBox
from butfor.whitebox.routes import Lanes, Routes, lanes_of, routes_of

Result = TypeVar("Result")
Steps = NDArray[np.int64]

TWINS_PER_BLOCK = 2**20
# A block must be large enough to fill a tree's nodes, and small enough for the processor's cache.
BLOCK, PEOPLE_PER_NODE, MOST_PEOPLE = 4_096, 4, 32_768
KEPT_TESTS = 512
# A byte can name this many nodes, and past them dividing people is quicker than sweeping anyway.
MOST_SWEPT_NODES = 256


def over_settings(
    form: WhiteBox,
    points: Floats,
    settings: Floats,
    varied: Mask,
    digest: Callable[[slice, Floats], Result],
) -> Iterator[Result]:
    """Give ``digest`` each block's rows and raw scores, in shape (settings, people, outputs).

    A twin has the person's point, but the setting's coordinates on the ``varied`` axes. A score is
    the same whatever block it falls in.
    """
    body = form.body
    if isinstance(body, Linear):
        size, threads = 2 * BLOCK, 1
        score = partial(_added, body, _terms(body, settings, varied) + body.base, varied)
    else:
        from butfor.whitebox.kernels import THREADS

        routes, threads = routes_of(body, settings, varied), THREADS
        nodes = int(np.diff(routes.starts).max())
        if nodes <= MOST_SWEPT_NODES:
            size, walk = BLOCK, partial(_sweep, routes, lanes_of(body, routes))
        else:
            size = min(max(PEOPLE_PER_NODE * nodes, BLOCK), MOST_PEOPLE)
            walk = partial(_divide, routes)
        score = partial(_summed, walk, routes.unit, body.base, len(settings))
    size = max(1, min(size, TWINS_PER_BLOCK // len(settings)))

    def work(start: int) -> Result:
        rows = slice(start, min(start + size, len(points)))
        return digest(rows, score(points[rows]))

    starts = range(0, len(points), size)
    with ThreadPoolExecutor(threads) as pool:
        yield from pool.map(work, starts)


def _terms(linear: Linear, points: Floats, which: Mask) -> Floats:
    total = np.zeros((len(points), len(linear.base)))
    for index in np.flatnonzero(which).tolist():
        total += terms(linear, index, points[:, index])
    return total


def _added(linear: Linear, by_setting: Floats, varied: Mask, points: Floats) -> Floats:
    return by_setting[:, None] + _terms(linear, points, ~varied)


def _summed(
    walk: Callable[[Floats, Steps], None], unit: float, base: Floats, settings: int, points: Floats
) -> Floats:
    steps = np.zeros((settings, len(base), len(points)), dtype=np.int64)
    walk(np.ascontiguousarray(points.T), steps)
    for setting in range(1, settings):
        steps[setting] += steps[setting - 1]
    scores: Floats = np.multiply(steps, unit, dtype=np.float64)
    scores += base[:, None]
    return scores.transpose(0, 2, 1)


def _sweep(routes: Routes, lanes: Lanes, points: Floats, steps: Steps) -> None:
    from butfor.whitebox.kernels import sweep

    people = points.shape[1]
    at = np.empty((lanes.lane.max() + 1, people), dtype=np.uint8)
    turns, held = np.empty((KEPT_TESTS, people), dtype=np.uint8), np.full(KEPT_TESTS, -1)
    sweep(routes, lanes, points, steps, at, turns, held, np.empty(people, dtype=np.int64))


def _divide(routes: Routes, points: Floats, steps: Steps) -> None:
    from butfor.whitebox.kernels import divide

    people = points.shape[1]
    lists = np.empty(routes.levels * people, dtype=np.uint16)
    lists[:people] = np.arange(people)
    divide(routes, points, steps, lists, np.empty((routes.levels + 1, 4), dtype=np.int64))
