"""Make a witness as ordinary as it can be, so that what is left unusual is the cause."""

import numpy as np

from butfor.arrays import Codes, Floats, Mask
from butfor.search.space import TWIN
from butfor.search.trial import FoundFlip, Trial

MOST_PASSES = 12
MOST_REPLAYS = 4
SWEEP = 256


def simplify(trial: Trial, finding: FoundFlip) -> FoundFlip:
    """The simplest flip that can be reached from this one. Each pass costs a call or two."""
    path = _descend(trial, finding.point)
    if (swept := _one_unusual_value(trial, path[-1])) is not None:
        path += _descend(trial, swept)
    for point in path[:0:-1][:MOST_REPLAYS]:
        if (simpler := trial.confirm(point)) is not None:
            return simpler
    return finding


def _descend(trial: Trial, point: Floats) -> list[Floats]:
    path = [point]
    while len(path) <= MOST_PASSES and (simpler := _simpler(trial, path[-1])) is not None:
        path.append(simpler)
    return path


def _simpler(trial: Trial, point: Floats) -> Floats | None:
    """Try every simpler value on its own, then as many of those that work as go together."""
    ladders = [ladder[:-1] for ladder in trial.space.ladders(point)]
    rows, values = _moves_that_flip(trial, point, ladders)
    if not len(rows):
        return None
    growing = point[:, None].repeat(len(rows), axis=1)
    for count, (row, value) in enumerate(zip(rows, values, strict=True)):
        growing[row, count:] = value
    together = np.flatnonzero(_flips(trial, growing[:, 1:]))
    return growing[:, together[-1] + 1 if len(together) else 0]


def _one_unusual_value(trial: Trial, point: Floats) -> Floats | None:
    """An ordinary person who flips when just one value moves, if this one has more unusual ones.

    On the boundary of a smooth model no value can be simplified alone, since the others hold the
    score there.
    """
    space, sensitive = trial.space, len(trial.space.settings)
    plain = point.copy()
    plain[sensitive:TWIN] = [axis.ordinary for axis in space.axes[sensitive:]]
    if np.isclose(plain, point, rtol=0, atol=0, equal_nan=True).sum() >= len(point) - 2:
        return None
    shares = np.arange(SWEEP) / SWEEP
    sweeps = [np.empty(0)] * sensitive
    for axis in space.axes[sensitive:]:
        values = np.unique(axis.valid(axis.at(shares)))
        sweeps.append(np.unique(axis.nearest_seen(values)) if axis.coded else values)
    rows, values = _moves_that_flip(trial, plain, sweeps)
    if not len(rows):
        return None
    plain[rows[0]] = values[0]
    return plain


def _moves_that_flip(trial: Trial, point: Floats, options: list[Floats]) -> tuple[Codes, Floats]:
    """The rows of the point that can take one of their options, and the first such option."""
    rows = np.repeat(np.arange(len(options)), [len(values) for values in options])
    values, works = np.concatenate(options), np.zeros(len(rows), dtype=bool)
    for start in range(0, len(rows), size := trial.space.largest_batch):
        some = slice(start, start + size)
        moved = point[:, None].repeat(len(rows[some]), axis=1)
        moved[rows[some], np.arange(moved.shape[1])] = values[some]
        works[some] = _flips(trial, moved)
    rows, first = np.unique(rows[works], return_index=True)
    return rows, values[works][first]


def _flips(trial: Trial, points: Floats, splits: int = 3) -> Mask:
    """Where the points flip. Those near one on which the model fails count as not flipping."""
    if points.shape[1] and (answers := trial.attempt(points)) is not None:
        return answers.flips
    if points.shape[1] < 2 or not splits:
        return np.zeros(points.shape[1], dtype=bool)
    halves = np.array_split(points, 2, axis=1)
    return np.concatenate([_flips(trial, half, splits - 1) for half in halves])
