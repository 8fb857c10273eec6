"""What a fitted model remembers of its training data: columns, dtypes and categories."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from butfor.adapters import libraries
from butfor.adapters.libraries import SIGNATURE, kind_of
from butfor.adapters.loading.onnx_model import OnnxModel
from butfor.adapters.loading.tensors import TakesTensors
from butfor.tables.expected import Expected

ENCODERS = ("sklearn.OneHotEncoder", "sklearn.OrdinalEncoder", "sklearn.TargetEncoder")


@dataclass(frozen=True)
class _Column:
    """A raw column on its way through a pipeline."""

    name: str
    imputed: tuple[Any, ...] = ()
    """Spellings of missing, such as "?", that an imputer has replaced on the way."""


# What enters or leaves a step, by position. None is a column that is no longer a raw one.
_Columns = Sequence[_Column | None]


@dataclass
class _Seen:
    values: dict[str, tuple[Any, ...]] = field(default_factory=dict)
    dtypes: dict[str, Any] = field(default_factory=dict)

    def add(self, column: _Column | None, values: Sequence[Any], dtype: Any = None) -> None:
        if column is None:
            return
        known = [*self.values.get(column.name, ()), *values, *column.imputed]
        self.values[column.name] = tuple(dict.fromkeys(v for v in known if not pd.isna(v)))
        if dtype is not None:
            self.dtypes[column.name] = dtype


def known_categories(raw: Any, inputs: Sequence[str] | None = None) -> dict[str, tuple[Any, ...]]:
    """The values that the model's encoders know, for each raw column that reaches one.

    ``inputs`` names the model's columns in order, where it does not or spells them otherwise.

    >>> from sklearn.preprocessing import OneHotEncoder
    >>> known_categories(OneHotEncoder().fit(pd.DataFrame({"sex": ["M", "F", None]})))
    {'sex': ('F', 'M')}
    """
    return _seen(raw, inputs or libraries.input_names(raw, ()) or ()).values


def expected_columns(raw: Any) -> Expected:
    """How to read a file for this model. What the model does not record is left out.

    >>> from sklearn.preprocessing import OneHotEncoder
    >>> dict(expected_columns(OneHotEncoder().fit(pd.DataFrame({"zip": ["10001"]}))).dtypes)
    {'zip': 'str'}
    """
    names = libraries.input_names(raw, ()) or ()
    seen = _seen(raw, names)
    dtypes = dict(getattr(raw, "__dict__", {}).get(SIGNATURE, {}))
    if isinstance(raw, TakesTensors):
        # A model of tensors casts numbers itself.
        dtypes |= {tensor.name: "str" for tensor in raw.tensors if tensor.dtype == object}
    for name, values in seen.values.items():
        if values and all(isinstance(value, str) for value in values):
            dtypes[name] = "str"
    dtypes |= seen.dtypes
    known = {name: dtypes[name] for name in names if dtypes.get(name) is not None}
    return Expected(names, known, seen.values)


def _seen(raw: Any, names: Sequence[str]) -> _Seen:
    seen = _Seen()
    _follow(raw, [_Column(name) for name in names], seen)
    return seen


def _follow(step: Any, columns: _Columns, seen: _Seen) -> _Columns:
    """Note what the step's encoders saw, and return its output; empty if no raw column is left."""
    kind = kind_of(step)
    if not any(columns):
        return []
    if step in (None, "passthrough") or (kind == "sklearn.FunctionTransformer" and not step.func):
        return columns
    if kind in ("sklearn.Pipeline", "imblearn.Pipeline"):
        for _, inner in step.steps:
            columns = _follow(inner, columns, seen)
        return columns
    if kind == "sklearn.ColumnTransformer":
        return _follow_branches(step, columns, seen)
    if kind == "sklearn.SimpleImputer":
        return _imputed(step, columns)
    if kind in ENCODERS:
        for column, values in zip(columns, getattr(step, "categories_", ()), strict=False):
            seen.add(column, values.tolist())
    elif isinstance(step, OnnxModel):
        for at, values in step.encoded:
            seen.add(columns[at], values)
    elif (booster := libraries.booster_of(step)) is not None:
        _note_booster(booster, columns, seen)
    elif kind.startswith("sklearn."):
        for inner in _given_the_same_columns(step):
            _follow(inner, columns, seen)
    return []


def _follow_branches(step: Any, columns: _Columns, seen: _Seen) -> _Columns:
    output: list[_Column | None] = []
    for name, branch, _ in getattr(step, "transformers_", ()):
        taken = [columns[at] for at in step._transformer_to_input_indices[name]]
        place = step.output_indices_[name]
        width = place.stop - place.start
        output += [*_follow(branch, taken, seen), *[None] * width][:width]
    return output


def _imputed(imputer: Any, columns: _Columns) -> _Columns:
    # A column that was empty in training has no statistic, and is dropped.
    return [
        column and replace(column, imputed=(*column.imputed, imputer.missing_values))
        for column, fill in zip(columns, getattr(imputer, "statistics_", ()), strict=False)
        if imputer.keep_empty_features or not pd.isna(fill)
    ] + [None] * len(getattr(getattr(imputer, "indicator_", None), "features_", ()))


def _given_the_same_columns(step: Any) -> list[Any]:
    """The fitted models inside a wrapper."""
    name = type(step).__name__
    if name.startswith(("Voting", "Stacking", "OneVsRest")):
        return list(getattr(step, "estimators_", ()))
    if name == "CalibratedClassifierCV":
        return [fold.estimator for fold in getattr(step, "calibrated_classifiers_", ())]
    if name == "FeatureUnion":
        return [inner for _, inner in step.transformer_list]
    attribute = {
        "FixedThresholdClassifier": "estimator_",
        "FrozenEstimator": "estimator",
        "HistGradientBoostingClassifier": "_preprocessor",
        "HistGradientBoostingRegressor": "_preprocessor",
        "TransformedTargetRegressor": "regressor_",
        "TunedThresholdClassifierCV": "estimator_",
    }.get(name, "best_estimator_")
    return [getattr(step, attribute, None)]


def _note_booster(booster: Any, columns: _Columns, seen: _Seen) -> None:
    if kind_of(booster) == "lightgbm.Booster":
        positions = booster.params.get("categorical_column") or booster.params.get(
            "categorical_feature", ()
        )
        categories = booster.pandas_categorical or ()
        # Ordered categories are stored too, but not the columns that they belong to.
        if len(positions) == len(categories) and all(type(at) is int for at in positions):
            for at, values in zip(sorted(positions), categories, strict=True):
                seen.add(columns[at], values, pd.CategoricalDtype(values))
    elif "c" in (booster.feature_types or ()) and hasattr(booster, "get_categories"):
        stored = booster.get_categories(export_to_arrow=True).to_arrow()
        for column, (_, values) in zip(columns, stored, strict=False):
            if values is not None:
                seen.add(column, values.to_pylist(), pd.CategoricalDtype(values.to_pylist()))
