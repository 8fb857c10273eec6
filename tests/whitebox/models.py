"""Hypothesis strategies for small fitted models of every kind that can be read.

The data has four inputs: `sex` (two values), `group` (three), `age` (whole) and `income`. The
numbers take few values and the trees are small, so that brute force over thresholds stays cheap.
"""

import warnings
from dataclasses import dataclass, field
from typing import Any

import lightgbm
import numpy as np
import pandas as pd
import xgboost
from hypothesis import strategies as st
from sklearn import ensemble, linear_model, preprocessing, svm, tree
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline

from butfor import Spec
from butfor.audit import prepare

ROWS = 120
TREES = ("tree", "forest", "extra", "boosted", "histogram", "xgboost", "dart", "lightgbm", "zeros")
LINEAR = ("logistic", "margin")
KINDS = TREES + LINEAR
TASKS = ("binary", "threshold", "multiclass", "amount")
# How the columns reach the estimator.
ROUTES = ("frame", "array", "native", "one_hot", "sparse", "ordinal")
NATIVE = ("histogram", "xgboost", "dart", "lightgbm", "zeros")
REFUSE_MISSING = ("boosted", *LINEAR)
SCALERS = (
    preprocessing.StandardScaler,
    preprocessing.MinMaxScaler,
    preprocessing.RobustScaler,
    preprocessing.MaxAbsScaler,
    preprocessing.FunctionTransformer,
)


@dataclass(frozen=True)
class Case:
    recipe: dict
    model: Any = field(repr=False)
    data: pd.DataFrame = field(repr=False)
    spec: Spec = field(repr=False)

    def audit(self):
        return prepare(self.model, self.data, self.spec)


@st.composite
def cases(draw, kinds=KINDS, tasks=TASKS, routes=ROUTES):
    """A fitted model with its data, and a spec in which `sex` is sensitive."""
    kind = draw(st.sampled_from(kinds))
    routes = [
        route
        for route in routes
        if (route != "native" or kind in NATIVE) and (route != "sparse" or kind != "histogram")
    ]
    return fitted(
        kind,
        task=draw(st.sampled_from([t for t in tasks if (kind, t) != ("margin", "threshold")])),
        route=draw(st.sampled_from(routes)),
        seed=draw(st.integers(0, 2**16)),
        missing=draw(st.booleans()),
        dtype=draw(st.sampled_from(["float64", "float32"])),
        offset=draw(st.sampled_from([0.0, 0.0, 2.0**24, -1e6])),
        favorable=draw(st.sampled_from([1, 0])),
    )


def fitted(
    kind, task="binary", route="frame", seed=0, missing=False, dtype="float64", offset=0.0,
    favorable=1,
):  # fmt: skip
    recipe = dict(locals())
    rng = np.random.default_rng(seed)
    sex, group = rng.integers(2, size=ROWS), rng.integers(3, size=ROWS)
    age, income = rng.integers(-2, 6, size=ROWS), rng.choice([0, *rng.normal(0, 4, 7)], ROWS)
    effects = rng.normal(size=5)
    merit = np.c_[sex, group == 1, age / 2, income / 3, sex * (age > 2)] @ effects
    merit += rng.normal(0, 0.5, ROWS) + (income == 0)
    data = pd.DataFrame(
        {"sex": sex, "group": group, "age": age, "income": (income + offset).astype(dtype)}
    )
    if route not in ("frame", "array"):
        data["sex"] = np.array(["female", "male"])[sex]
        data["group"] = pd.Categorical.from_codes(group, ["c", "a", "b"])
    if route == "native":
        data["sex"] = data["sex"].astype("category")
    if missing and (kind not in REFUSE_MISSING or route not in ("frame", "array")):
        data.loc[rng.random(ROWS) < 0.15, "income"] = np.nan
        if route not in ("frame", "array"):
            data.loc[rng.random(ROWS) < 0.15, "group"] = np.nan

    classes = 3 if task == "multiclass" else 2
    target = merit if task == "amount" else merit.argsort().argsort() * classes // ROWS
    model = _estimator(kind, task == "amount", seed, rng)
    if route in ("one_hot", "sparse", "ordinal"):
        model = make_pipeline(_columns(kind, route, rng), model)
    with warnings.catch_warnings(action="ignore"):
        model.fit(data.to_numpy() if route == "array" else data, target)
    outcome = {
        "threshold": {"favorable": favorable, "threshold": float(rng.choice([0.3, 0.5, 0.75]))},
        "amount": {"tolerance": float(rng.choice([0.05, 0.5]))},
    }.get(task, {"favorable": favorable})
    return Case(recipe, model, data, Spec(sensitive=["sex"], **outcome))


def _columns(kind, route, rng):
    numbers = [SCALERS[rng.integers(len(SCALERS))]()]
    if kind in REFUSE_MISSING or (route == "sparse" and kind not in NATIVE) or rng.random() < 0.5:
        numbers.insert(rng.integers(2), SimpleImputer(add_indicator=bool(rng.integers(2))))
    if route == "ordinal":
        encoder = preprocessing.OrdinalEncoder(encoded_missing_value=-1)
    else:
        encoder = preprocessing.OneHotEncoder(drop=[None, "first"][rng.integers(2)])
    return make_column_transformer(
        (make_pipeline(*numbers), ["income", "age"]),
        (encoder, ["group", "sex"]),
        sparse_threshold=1.0 if route == "sparse" else 0.0,
    )


def _estimator(kind, regress, seed, rng):
    def of(module, name, **options):
        return getattr(module, name + ("Regressor" if regress else "Classifier"))(**options)

    depth, count = int(rng.integers(1, 4)), int(rng.integers(1, 5))
    shape = {"max_depth": depth, "random_state": seed}
    many = {**shape, "n_estimators": count}
    if kind == "logistic":
        return linear_model.Ridge() if regress else linear_model.LogisticRegression(max_iter=20)
    if kind == "margin":
        return linear_model.LinearRegression() if regress else svm.LinearSVC(max_iter=20)
    if kind == "tree":
        return of(tree, "DecisionTree", **shape)
    if kind in ("forest", "extra"):
        return of(ensemble, {"forest": "RandomForest", "extra": "ExtraTrees"}[kind], **many)
    if kind == "boosted":
        return of(ensemble, "GradientBoosting", learning_rate=0.7, **many)
    if kind == "histogram":
        options = {"max_iter": count, "learning_rate": 0.7, "min_samples_leaf": 3}
        return of(ensemble, "HistGradientBoosting", **options, **shape)
    many |= {"learning_rate": 0.7, "n_jobs": 1}
    if kind in ("xgboost", "dart"):
        options = {"booster": "dart", "rate_drop": 0.5} if kind == "dart" else {}
        options |= {"enable_categorical": True, "max_cat_to_onehot": int(rng.choice([1, 4]))}
        return of(xgboost, "XGB", **options, **many)
    options = {"min_child_samples": 3, "min_data_per_group": 3, "cat_smooth": 1, "verbose": -1}
    return of(lightgbm, "LGBM", zero_as_missing=kind == "zeros", **options, **many)
