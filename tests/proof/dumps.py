"""Numbers on both sides of a model's splits, found with no help from the code under test.

Thresholds come from each library's own dump, and are taken back through the model's own scaler.
"""

import json

import numpy as np

# Past this a threshold only parts missing values from the rest.
LARGEST = 1e30
# A sparse zero is missing to XGBoost, and so is anything this near to zero to LightGBM.
NEAR_ZERO = (-float(np.float32(1e-35)), 0.0, float(np.float32(1e-35)))
PARTS = 64


def dumped_splits(estimator):
    """List the feature and threshold of every split on a number."""
    library = type(estimator).__module__.partition(".")[0]
    if library == "xgboost":
        booster = estimator.get_booster()
        names = booster.feature_names or [f"f{n}" for n in range(booster.num_features())]
        return [
            (names.index(node["split"]), float(np.float32(node["split_condition"])))
            for node in nodes_in([json.loads(one) for one in booster.get_dump(dump_format="json")])
            if isinstance(node.get("split_condition"), int | float)
        ]
    if library == "lightgbm":
        return [
            (node["split_feature"], node["threshold"])
            for node in nodes_in(estimator.booster_.dump_model()["tree_info"])
            if node.get("decision_type") == "<="
        ]
    if hasattr(estimator, "_predictors"):
        nodes = np.concatenate([tree.nodes for trees in estimator._predictors for tree in trees])
        return nodes[nodes["is_leaf"] == 0][["feature_idx", "num_threshold"]].tolist()
    trees = [one.tree_ for one in np.ravel(getattr(estimator, "estimators_", [estimator]))]
    return [split for tree in trees for split in zip(tree.feature, tree.threshold, strict=True)]


def nodes_in(dump):
    if isinstance(dump, dict):
        yield dump
        dump = list(dump.values())
    if isinstance(dump, list):
        for part in dump:
            yield from nodes_in(part)


def astride_splits(model, data, name):
    """Give a column's last value on one side of each split, and its first on the other.

    Libraries differ in whether they round to single precision, and in which way a tie goes, so
    all four readings of each threshold are tried.
    """
    estimator, feature, dtype = model, data.columns.get_loc(name), data[name].dtype
    scaler = None
    if hasattr(model, "steps"):
        estimator, (_, scaler, columns) = model[-1], model[0].transformers_[0]
        feature = columns.index(name)

    def scaled(numbers):
        if scaler is None:
            return numbers
        rows = data[columns].iloc[np.zeros(numbers.size, int)].assign(**{name: numbers.ravel()})
        return np.asarray(scaler.transform(rows))[:, feature].reshape(numbers.shape)

    cuts = {cut for at, cut in dumped_splits(estimator) if at == feature and abs(cut) < LARGEST}
    cuts = np.array([*cuts, *NEAR_ZERO])
    cuts = np.tile(np.append(cuts, np.nextafter(cuts, -np.inf)), 2)[:, None]
    single = np.arange(len(cuts))[:, None] < len(cuts) // 2

    def is_left(numbers):
        values = scaled(numbers)
        return np.where(single, values.astype(np.float32), values).astype(float) <= cuts

    return np.unique(turning_points(is_left, len(cuts), dtype)).tolist()


def turning_points(is_left, count, dtype):
    """Narrow each of ``count`` rising tests down to the two neighbours at which it turns."""

    def numbers(ranks):
        ranks = ranks.astype(f"i{dtype.itemsize}")
        # Positive floats are in the order of their bits.
        return np.copysign(np.abs(ranks).view(dtype), ranks, dtype=dtype) if is_float else ranks

    is_float = dtype.kind == "f"
    end = int(np.array(LARGEST, dtype).view(f"i{dtype.itemsize}")) if is_float else 2**20
    low, high = (np.full((count, 1), side, dtype=object) for side in (-end, end))
    while (high - low > 1).any():
        ranks = low + (high - low) * np.arange(PARTS + 1).astype(object) // PARTS
        last = is_left(numbers(ranks[:, 1:-1])).sum(axis=1, keepdims=True)
        low, high = (np.take_along_axis(ranks, last + step, axis=1) for step in (0, 1))
    return numbers(np.hstack([low, high]))
