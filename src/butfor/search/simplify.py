"""Make a witness as ordinary as it can be, so that what is left unusual is the cause."""

import numpy as np
from numpy.typing import NDArray

from butfor.perturb import Witness
from butfor.search.axes import Floats
from butfor.search.trial import Trial

MOST_PASSES = 12
MOST_REPLAYS = 4


def simplify(trial: Trial, point: Floats, witness: Witness) -> tuple[Floats, Witness]:
    """A simpler point that still flips, and its witness. Each pass costs a call or two."""
    found = [point]
    for _ in range(MOST_PASSES):
        if (simpler := _simpler(trial, found[-1])) is None:
            break
        found.append(simpler)
    for point in found[:0:-1][:MOST_REPLAYS]:
        if (replayed := trial.witness(point)) is not None:
            return point, replayed
    return found[0], witness


def _simpler(trial: Trial, point: Floats) -> Floats | None:
    """Try every simpler value on its own, then as many of those that work as go together."""
    space = trial.space
    ladders = [axis.simpler(value)[:-1] for axis, value in zip(space.axes, point, strict=False)]
    twins = space.with_every_twin(point)
    changes = space.changes(twins, twins[-2].astype(np.intp))
    ladders.append(twins[-2, changes < space.changes(point[:, None], point[-2:-1].astype(np.intp))])
    rows = np.repeat(np.arange(len(ladders)), [len(ladder) for ladder in ladders])
    values = np.concatenate(ladders)
    singles = point[:, None].repeat(len(rows), axis=1)
    singles[rows, np.arange(len(rows))] = values
    works = np.flatnonzero(_flips(trial, singles))
    if not len(works):
        return None
    best = works[np.unique(rows[works], return_index=True)[1]]
    growing = point[:, None].repeat(len(best), axis=1)
    for count, move in enumerate(best):
        growing[rows[move], count:] = values[move]
    together = np.flatnonzero(_flips(trial, growing[:, 1:]))
    return growing[:, together[-1] + 1 if len(together) else 0]


def _flips(trial: Trial, points: Floats, splits: int = 3) -> NDArray[np.bool_]:
    """Where the points flip. Those near one on which the model fails count as not flipping."""
    if points.shape[1] and (answers := trial.attempt(points)) is not None:
        return answers.flips
    if points.shape[1] < 2 or not splits:
        return np.zeros(points.shape[1], dtype=bool)
    halves = np.array_split(points, 2, axis=1)
    return np.concatenate([_flips(trial, half, splits - 1) for half in halves])
