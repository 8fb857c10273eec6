"""The answers by brute force: the real model, called on every person of a small finite domain."""

from itertools import product

import numpy as np
import pandas as pd

from butfor.audit import prepare


def everyone(data, values):
    """Every combination of these values, in the data's dtypes."""
    rows = list(product(*values.values()))
    return pd.DataFrame(
        {
            name: pd.Series([row[place] for row in rows], dtype=data[name].dtype)
            for place, name in enumerate(values)
        }
    )[list(data.columns)]


def real_margins(model, rows):
    """The raw score, asked of each library in its own way."""
    *steps, last = [step for _, step in model.steps] if hasattr(model, "steps") else [model]
    for step in steps:
        rows = step.transform(rows)
    if not steps and not hasattr(last, "feature_names_in_"):
        rows = rows.to_numpy()
    library = type(last).__module__.partition(".")[0]
    if library == "xgboost":
        raw = last.predict(rows, output_margin=True)
    elif library == "lightgbm":
        raw = last.predict(rows, raw_score=True)
    elif hasattr(last, "decision_function"):
        raw = last.decision_function(rows)
    elif hasattr(last, "predict_proba"):
        raw = last.predict_proba(rows)
        raw = raw[:, 1] if raw.shape[1] == 2 else raw
    else:
        raw = last.predict(rows)
    return np.asarray(raw, dtype=float).reshape(len(raw), -1)


def brute_force(model, data, spec, values, protected=None):
    """Whether anyone flips, and the widest gap. ``protected`` is (column, test of its value)."""
    values = dict(sorted(values.items(), key=lambda item: item[0] in spec.sensitive))
    settings = list(product(*(values[name] for name in values if name in spec.sensitive)))
    names = [name for name in values if name in spec.sensitive]
    rows = everyone(data, values)
    adapted = prepare(model, data, spec).model
    outputs = adapted(rows).map(lambda flat: flat.reshape(-1, len(settings)))
    raw = real_margins(model, rows).reshape(len(outputs.decision), len(settings), -1)
    better = np.ones(raw.shape[2])
    if hasattr(model, "classes_"):
        better = np.where(model.classes_ == spec.favorable, 1.0, -1.0)[-raw.shape[2] :]

    flips, gap = False, 0.0
    for (own, person), (other, twin) in product(enumerate(settings), repeat=2):
        if any(map(pd.isna, twin)):
            continue
        change = raw[:, other] - raw[:, own]
        if spec.tolerance is None:
            differs = outputs.decision[:, own] != outputs.decision[:, other]
            gain = outputs.favored[:, other].astype(int) - outputs.favored[:, own]
        else:
            gain = outputs.decision[:, other] - outputs.decision[:, own]
            differs = np.abs(gain) > spec.tolerance
        place = None if protected is None else names.index(protected[0])
        if place is None or person[place] == twin[place]:
            flips, gap = flips or differs.any(), max(gap, np.abs(change).max())
        else:
            mine, theirs = (
                not pd.isna(v) and protected[1](v) for v in (person[place], twin[place])
            )
            if side := int(mine) - int(theirs):
                flips = flips or (differs & (side * gain > 0)).any()
                gap = max(gap, (side * change * better).max())
    return bool(flips), float(gap)
