"""What scikit-learn, XGBoost and LightGBM models say about themselves, without importing them."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

# For these, predict() is the likeliest class of predict_proba(), so one call gives both.
LIKELIEST_CLASS = {
    "sklearn.DecisionTreeClassifier",
    "sklearn.ExtraTreeClassifier",
    "sklearn.ExtraTreesClassifier",
    "sklearn.GaussianNB",
    "sklearn.GradientBoostingClassifier",
    "sklearn.HistGradientBoostingClassifier",
    "sklearn.KNeighborsClassifier",
    "sklearn.LogisticRegression",
    "sklearn.LogisticRegressionCV",
    "sklearn.MLPClassifier",
    "sklearn.RandomForestClassifier",
    "lightgbm.LGBMClassifier",
    "xgboost.XGBClassifier",
}
SEARCHES = (
    "sklearn.GridSearchCV",
    "sklearn.HalvingGridSearchCV",
    "sklearn.HalvingRandomSearchCV",
    "sklearn.RandomizedSearchCV",
)
# The attribute in which a model from an MLflow folder keeps its signature: column to dtype.
SIGNATURE = "_butfor_signature"


def kind_of(model: Any) -> str:
    """The library and the exact class, such as "xgboost.Booster". A subclass is not its parent."""
    return f"{type(model).__module__.partition('.')[0]}.{type(model).__name__}"


def picks_likeliest_class(model: Any) -> bool:
    kind = kind_of(model)
    if "predict" in getattr(model, "__dict__", ()):
        return False
    if kind == "sklearn.Pipeline":
        return picks_likeliest_class(model[-1])
    if kind in SEARCHES:
        return picks_likeliest_class(model.best_estimator_)
    if kind == "xgboost.XGBClassifier":
        return model.objective in ("binary:logistic", "multi:softprob")
    return kind in LIKELIEST_CLASS


def booster_of(model: Any) -> Any:
    """The Booster of an XGBoost or LightGBM model; None for any other model."""
    library, _, name = kind_of(model).partition(".")
    if library not in ("xgboost", "lightgbm"):
        return None
    return model if name == "Booster" else getattr(model, "_Booster", None)


def predictor(model: Any) -> Callable[[Any], Any]:
    """The call that gives the model's decisions or scores."""
    name = "inplace_predict" if kind_of(model) == "xgboost.Booster" else "predict"
    method: Callable[[Any], Any] = getattr(model, name, model)
    return method


def classes(model: Any) -> NDArray[Any] | None:
    known = getattr(model, "classes_", None)
    return None if known is None else np.asarray(known)


def own_input_names(model: Any) -> tuple[str, ...] | None:
    """The columns that the model was fitted on, as it spells them, or None if they had no names."""
    kind = kind_of(model)
    if kind == "xgboost.Booster":
        names = model.feature_names
    elif kind == "lightgbm.Booster":
        names = model.feature_name()
    else:
        names = getattr(model, "feature_names_in_", None)
    if names is None:
        return None
    # LightGBM makes up names for an array's columns.
    made_up = list(names) == [f"Column_{position}" for position in range(len(names))]
    return None if made_up and booster_of(model) is not None else tuple(map(str, names))


def input_names(model: Any, columns: tuple[str, ...]) -> tuple[str, ...] | None:
    """The columns that the model reads, as ``columns`` spells them, or None if it names none."""
    names = own_input_names(model) or getattr(model, "__dict__", {}).get(SIGNATURE)
    if names is None:
        return None

    def spelt(name: str) -> str:
        # LightGBM writes spaces as underscores, and exporters to ONNX most punctuation too.
        alike = [column for column in columns if _plain(column) == _plain(name)]
        return alike[0] if len(alike) == 1 else name

    return tuple(name if name in columns else spelt(name) for name in names)


def _plain(name: str) -> str:
    return re.sub(r"\W", "_", name)


def input_count(model: Any) -> int | None:
    kind = kind_of(model)
    if kind == "xgboost.Booster":
        return int(model.num_features())
    if kind == "lightgbm.Booster":
        return int(model.num_feature())
    count = getattr(model, "n_features_in_", None)
    return None if count is None else int(count)
