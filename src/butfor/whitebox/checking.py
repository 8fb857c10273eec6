"""Hold a form against the real model: on data, on made-up rows, and on both sides of thresholds."""

import numpy as np
import pandas as pd

from butfor.adapters.model import Model
from butfor.arrays import Floats, Mask
from butfor.population import Domain
from butfor.tables import numpy_dtype
from butfor.whitebox.axes import typical_numbers
from butfor.whitebox.evaluating import (
    coordinates,
    covered,
    descend,
    outputs_at,
    raw_scores,
    rounding_at,
    rows_at,
    undecided,
)
from butfor.whitebox.neutral import UNKNOWN, Forest, UnreadableError, WhiteBox
from butfor.whitebox.unwrapping import real_raw_scores

CHECKED_ROWS = 128
SCORE_ROUNDING = 1e-5


def check(
    form: WhiteBox, model: Model, domains: dict[str, Domain], sample: pd.DataFrame | None
) -> None:
    """Raise unless the form gives the model's raw scores, decisions and scores."""
    rng = np.random.default_rng(0)
    points = _made_up(form, domains, rng)
    seen = [] if sample is None else [sample[list(model.inputs)].iloc[:CHECKED_ROWS]]
    if isinstance(form.body, Forest):
        starts = np.concatenate([points, *(coordinates(form, rows) for rows in seen)])
        starts = starts[covered(form, starts)]
        points = np.concatenate([points, _astride(form, form.body, starts, domains, rng)])
    points = points[covered(form, points)]
    rows = pd.concat([*seen, rows_at(form, points, domains)], ignore_index=True)
    points = coordinates(form, rows)
    inside = covered(form, points)
    if (points[:, [axis.categories is not None for axis in form.axes]] == UNKNOWN).any():
        raise UnreadableError("the data has missing values of another type than it was trained on")
    rows, points = rows[inside], points[inside]

    raw, rounding = raw_scores(form, points), rounding_at(form, points)
    real_raw = real_raw_scores(model, rows)
    _agree("raw scores", np.abs(raw - real_raw).max(axis=1) <= rounding)
    mine, real = outputs_at(model, form, raw), model(rows)
    if mine.favored is not None:
        same = (mine.decision == real.decision) & (mine.favored == real.favored)
        _agree("decisions", same | undecided(form, raw, rounding))
    if real.score is not None and mine.score is not None:
        allowed = (SCORE_ROUNDING + 2 * rounding) * np.maximum(1, np.abs(real.score))
        _agree("scores", np.abs(mine.score - real.score) <= allowed)


def _agree(what: str, same: Mask) -> None:
    if not same.all():
        raise UnreadableError(
            f"its {what} differ from what was read of it in {(~same).sum():,} of {len(same):,} "
            "trial rows"
        )


def _made_up(form: WhiteBox, domains: dict[str, Domain], rng: np.random.Generator) -> Floats:
    """Rows that mix categories, numbers, zeros and missing values as no data would."""
    points = np.empty((CHECKED_ROWS, len(form.axes)))
    for index, axis in enumerate(form.axes):
        if axis.categories is None:
            values = typical_numbers(domains[axis.name], CHECKED_ROWS, rng)
            values[rng.random(CHECKED_ROWS) < 0.1] = 0
        else:
            values = np.resize(rng.permutation(len(axis.categories)), CHECKED_ROWS)
        points[:, index] = rng.permutation(values)
        if axis.takes_missing:
            points[rng.random(CHECKED_ROWS) < 0.15, index] = np.nan
    return points


def _astride(
    form: WhiteBox,
    forest: Forest,
    points: Floats,
    domains: dict[str, Domain],
    rng: np.random.Generator,
) -> Floats:
    """Take each row down some tree to some split, and put it just either side of the threshold."""
    nodes = rng.choice(forest.roots, len(points))
    chosen = np.full(len(points), -1)
    met = np.zeros(len(points))
    rows = np.arange(len(points))
    while len(rows := rows[forest.axis[nodes[rows]] >= 0]):
        numeric = rows[np.isfinite(forest.threshold[nodes[rows]])]
        met[numeric] += 1
        picked = numeric[rng.random(len(numeric)) * met[numeric] < 1]  # evenly along the path
        chosen[picked] = nodes[picked]
        nodes[rows] = descend(forest, points, rows, nodes[rows])
    points, chosen = points[chosen >= 0], chosen[chosen >= 0]
    sides = np.stack([points, points])
    for index in np.unique(forest.axis[chosen]):
        here = forest.axis[chosen] == index
        domain = domains[form.axes[index].name]
        sides[:, here, index] = either_side(forest.threshold[chosen[here]], domain)
    return np.concatenate(sides)


def either_side(thresholds: Floats, domain: Domain) -> Floats:
    """The column's last value up to each threshold, and its first beyond, in shape (2, n)."""
    held = numpy_dtype(domain.dtype)
    if held.kind != "f":
        ends = np.iinfo(held)
        pairs: Floats = np.floor(thresholds) + np.array([[0], [1]])
        return pairs.clip(ends.min, ends.max)
    below = thresholds.astype(held)
    below = np.where(below > thresholds, np.nextafter(below, -np.inf), below)
    above = np.nextafter(below, np.inf)
    sides = np.stack([np.floor(below), np.ceil(above)] if domain.whole else [below, above])
    return sides.astype(np.float64)
