"""Go between rows and coordinates, and work out a form's answers in plain NumPy."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from butfor.adapters.model import Model
from butfor.adapters.outputs import Outputs
from butfor.arrays import Floats, Mask
from butfor.population import Domain, Variable, encode_column
from butfor.whitebox.neutral import UNKNOWN, Axis, Forest, Linear, WhiteBox

WALKED_AT_ONCE = 2**16


def coordinates(form: WhiteBox, frame: pd.DataFrame) -> Floats:
    """The rows' coordinates, in shape (rows, axes). Each axis is contiguous in memory."""
    points = np.empty((len(frame), len(form.axes)), order="F")
    for index, axis in enumerate(form.axes):
        points[:, index] = coordinates_on(axis, frame[axis.name])
    return points


def coordinates_on(axis: Axis, column: pd.Series) -> Floats:
    found = encode_column(column, axis.categories, UNKNOWN)
    if axis.categories is not None and column.dtype == np.dtype(object):
        missing, followed = np.flatnonzero(np.isnan(found)), type(_missing_object(axis))
        found[missing[[not isinstance(one, followed) for one in column.array[missing]]]] = UNKNOWN
    return found


def _missing_object(axis: Axis) -> float | None:
    return None if axis.missing_is_none else np.nan


def covered(form: WhiteBox, points: Floats) -> Mask:
    """Which points the form is known to be right for."""
    inside = np.ones(len(points), dtype=bool)
    for axis, values in zip(form.axes, points.T, strict=True):
        inside &= covered_on(axis, values)
    return inside


def covered_on(axis: Axis, values: Floats) -> Mask:
    inside = values >= 0 if axis.categories is not None else np.abs(values) <= axis.largest
    if axis.whole:
        inside &= values == np.floor(values)
    return inside | np.isnan(values) if axis.takes_missing else inside


def rows_at(form: WhiteBox, points: Floats, domains: dict[str, Domain]) -> pd.DataFrame:
    """The rows with these coordinates, in the dtypes that the model gets.

    A column of whole numbers is widened if it cannot hold a value, or a missing one.
    """
    return rows_on(form.axes, points, domains)


def rows_on(axes: Sequence[Axis], points: Floats, domains: dict[str, Domain]) -> pd.DataFrame:
    columns: dict[str, Any] = {}
    for axis, values in zip(axes, points.T, strict=True):
        dtype = domains[axis.name].dtype
        variable = Variable(axis.name, dtype, axis.categories, whole=dtype.kind in "iu")
        columns |= variable.columns(variable.nearest(values))
        if axis.missing_is_none:
            columns[axis.name][np.isnan(values)] = None
    return pd.DataFrame(columns)


def goes_left(forest: Forest, nodes: NDArray[Any], values: Floats) -> Mask:
    """Which way each of these splits sends its value. The two have one shape."""
    left: Mask = values <= forest.threshold[nodes]
    missing = np.isnan(values)
    if len(forest.category_left):
        start = forest.category_start[nodes]
        listed = (start >= 0) & ~missing
        left[listed] = forest.category_left[start[listed] + values[listed].astype(np.intp)]
    left[missing] = forest.missing_left[nodes[missing]]
    return left


def descend(forest: Forest, points: Floats, rows: NDArray[Any], nodes: NDArray[Any]) -> Any:
    """The child that each row reaches from its split."""
    left = goes_left(forest, nodes, points[rows, forest.axis[nodes]])
    return np.where(left, forest.left[nodes], forest.right[nodes])


def raw_scores(form: WhiteBox, points: Floats) -> Floats:
    """The form's raw scores, in shape (rows, outputs), for points that it covers."""
    body = form.body
    if isinstance(body, Linear):
        scores = np.tile(body.base, (len(points), 1))
        for index, values in enumerate(points.T):
            scores += terms(body, index, values)
        return scores
    step = max(1, WALKED_AT_ONCE // len(body.roots))
    blocks = [_walked(body, points[at : at + step]) for at in range(0, max(1, len(points)), step)]
    return np.concatenate(blocks)


def _walked(forest: Forest, points: Floats) -> Floats:
    trees = len(forest.roots)
    nodes = np.tile(forest.roots, len(points))
    moving = np.flatnonzero(forest.axis[nodes] >= 0)
    while len(moving):
        nodes[moving] = reached = descend(forest, points, moving // trees, nodes[moving])
        moving = moving[forest.axis[reached] >= 0]
    leaves = forest.value[nodes].reshape(len(points), trees, len(forest.base))
    scores: Floats = forest.base + leaves.sum(axis=1)
    return scores


def terms(linear: Linear, index: int, values: Floats) -> Floats:
    """What one axis adds to the raw score at each of these values."""
    missing = np.isnan(values)
    if (table := linear.category_terms[index]) is None:
        found: Floats = values[:, None] * linear.slope[index]
    else:
        found = table[np.where(missing, 0, values).astype(np.intp)]
    found[missing] = linear.missing_term[index]
    return found


def rounding_at(form: WhiteBox, points: Floats) -> Floats:
    """How far the real model's raw score may be from the form's, at each point."""
    body = form.body
    rounding = np.full(len(points), body.rounding)
    if isinstance(body, Linear):
        for index, values in enumerate(points.T):
            rounding += body.relative_rounding * np.abs(terms(body, index, values)).max(axis=1)
    return rounding


def undecided(form: WhiteBox, raw: Floats, rounding: Any) -> Mask:
    """Where a raw score is too near the cut, or a tie, for the form to know the decision."""
    if raw.shape[-1] > 1:
        best = np.partition(raw, -2, axis=-1)
        tied: Mask = best[..., -1] - best[..., -2] <= 2 * rounding
        return tied
    if form.cut is None:
        return np.zeros(raw.shape[:-1], dtype=bool)
    near: Mask = raw[..., 0] >= form.cut - rounding
    near &= raw[..., 0] <= form.cut + rounding
    return near


def outputs_at(model: Model, form: WhiteBox, raw: Floats) -> Outputs:
    """The Outputs for these raw scores, whose last dimension is the form's outputs."""
    rule, classes = model.rule, model.calls.classes
    if raw.shape[-1] > 1:
        assert classes is not None
        wanted, best = rule.is_favorable(classes), raw.argmax(axis=-1)
        if model.classes is None:
            return Outputs(classes[best], wanted[best], None)
        chances = np.exp(raw - raw.max(axis=-1, keepdims=True)) if form.link == "softmax" else raw
        return Outputs(classes[best], wanted[best], chances @ wanted / chances.sum(axis=-1))
    raw = raw[..., 0]
    score = _linked(form.link, raw, opposite=classes is not None and not form.favored_above)
    if form.cut is None:
        return Outputs(score, None, score)
    above = raw > form.cut
    favored = above if form.favored_above else ~above
    if rule.threshold is not None:
        return Outputs((above if classes is None else favored).astype(np.int8), favored, score)
    assert classes is not None
    decision = np.where(above, classes[1:], classes[:1])
    return Outputs(decision, favored, None if model.classes is None else score)


def _linked(link: str, raw: Floats, opposite: bool) -> Floats:
    """``opposite`` asks for the chance of the first class, not the second."""
    with np.errstate(over="ignore"):
        if link == "logistic":
            score = raw.copy() if opposite else -raw
            np.exp(score, out=score)
            score += 1
            return np.reciprocal(score, out=score)
        if link == "exp":
            return np.exp(raw)
    return 1 - raw if opposite else raw
