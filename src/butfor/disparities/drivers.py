"""Split a gap among a model's inputs, by Shapley values that are sampled from the real model.

A person of the reference is turned into a person of the group one input at a time, in a random
order. Each input is credited with the change in the outcome at its turn.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from butfor.adapters import Model
from butfor.learning.columns import Codes, Floats

CELLS_PER_CALL = 2**22
FEWEST_PAIRS = 200


def contributions(
    model: Model,
    rows: pd.DataFrame,
    outcome: Floats,
    players: Sequence[Sequence[str]],
    sides: tuple[Floats, Floats],
    gap: float | None,
    budget: int,
    seed: int,
) -> Floats:
    """Each player's part in the mean outcome of the first side less the second's.

    A player is the columns of one input; other columns keep the first side's values. ``sides``
    gives each row's weight on each side. The parts are made to add up to ``gap``, if there is one.
    About ``budget`` rows are scored.
    """
    rng, turns = np.random.default_rng(abs(seed)), len(players)
    pairs = max(budget // (turns + 1), FEWEST_PAIRS)
    ours, theirs = (rng.permutation(_spread(it, outcome, pairs, rng)) for it in sides)
    # Two more pairs, as unlike as can be, so that even a rare outcome is seen to change.
    ours = np.append(ours, _ends(sides[0], outcome))
    theirs = np.append(theirs, _ends(sides[1], outcome)[::-1])
    order = rng.permuted(np.tile(np.arange(turns), (len(ours), 1)), axis=1)

    steps = np.empty((turns + 1, len(ours)))
    steps[0], steps[turns] = outcome[theirs], outcome[ours]
    unscored = np.arange(int(gap is not None), turns)
    calls = -(-len(unscored) * len(ours) * rows.shape[1] // CELLS_PER_CALL)
    for some in np.array_split(unscored, min(calls, len(unscored))) if calls else ():
        source = dict.fromkeys(rows.columns, np.tile(ours, len(some)))
        for turn, player in zip(order.T, players, strict=True):
            source |= dict.fromkeys(player, np.where(turn < some[:, None], ours, theirs).ravel())
        mixed = {name: rows[name].take(at).reset_index(drop=True) for name, at in source.items()}
        steps[some] = model(pd.DataFrame(mixed)).outcome.reshape(len(some), -1)

    credit = np.take_along_axis(np.diff(steps, axis=0).T, order, axis=1)
    parts: Floats = credit[:pairs].mean(axis=0)
    if gap is None:
        return parts
    # The pairs miss the gap a little. Each input takes its usual share of a change.
    changes = credit.sum(axis=1)
    return parts + (gap - parts.sum()) * (changes @ credit) / (changes @ changes or 1)


def _spread(weights: Floats, outcome: Floats, count: int, rng: np.random.Generator) -> Codes:
    """Rows drawn by weight at even steps, in order of outcome, so that their mean is close."""
    rows = np.flatnonzero(weights)
    rows = rows[np.argsort(outcome[rows], kind="stable")]
    running = np.cumsum(weights[rows])
    return rows[np.searchsorted(running, (np.arange(count) + rng.random()) / count * running[-1])]


def _ends(weights: Floats, outcome: Floats) -> Codes:
    rows = np.flatnonzero(weights)
    return rows[[outcome[rows].argmin(), outcome[rows].argmax()]]
