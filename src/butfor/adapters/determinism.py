"""A flip means something only if the model gives one person the same answer every time."""

import numpy as np
import pandas as pd

from butfor.adapters.model import Model
from butfor.adapters.outputs import Outputs
from butfor.arrays import Mask
from butfor.errors import ModelError

# Matrix libraries round differently for batches of other sizes.
SCORE_ROUNDING = 1e-5


def check_deterministic(model: Model, rows: pd.DataFrame, first: Outputs) -> None:
    """Score these rows again, in other company, and raise unless ``first`` comes back.

    The rows are split by their outcome, so a model that ranks or scales within a batch sees
    batches unlike the first one.
    """
    level = first.score if first.score is not None else first.favored
    assert level is not None
    order = np.argsort(level, kind="stable")[::-1]
    for part in np.array_split(order, min(2, len(order))):
        check_same(first[part], model.afresh(rows.take(part)), model.rule.is_amount)


def moved(first: Outputs, again: Outputs, is_amount: bool) -> Mask:
    """Where the decision changed, or the score did by more than rounding."""
    changed: Mask = np.zeros(first.decision.shape, dtype=bool)
    if first.score is not None and again.score is not None:
        scale = np.abs(first.score).max(initial=0)
        changed |= np.abs(first.score - again.score) > SCORE_ROUNDING * scale
    if not is_amount:
        changed |= first.decision != again.decision
    return changed


def check_same(first: Outputs, again: Outputs, is_amount: bool) -> None:
    if (changed := moved(first, again, is_amount)).any():
        raise ModelError(
            f"The model changed its answer for {changed.sum():,} of {changed.size:,} unchanged "
            "rows when they were scored again. It is random, or depends on the other rows in a "
            "batch or on their index, so no count would mean anything. Fix its seed, and make it "
            "score each row on its own. Or record its decisions in a `decision` column, and give "
            "no model."
        )
