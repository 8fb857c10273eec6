"""The columns that a model was fitted on, wherever its library keeps them."""

import ast
import re
from collections.abc import Iterator, Sequence
from typing import Any

from butfor.adapters.libraries import SIGNATURE, ancestry, is_statsmodels, kind_of
from butfor.adapters.training.wrappers import given_the_same_columns

# What each library calls the columns of an array.
MADE_UP = {
    "catboost.CatBoost": "{}",
    "category_encoders.BaseEncoder": "{}",
    "interpret.ExplainerMixin": "feature_{:04}",
    "lightgbm.Booster": "Column_{}",
    "lightgbm.LGBMModel": "Column_{}",
}
# What statsmodels' add_constant and patsy call a column of ones.
CONSTANTS = ("const", "Intercept")


def own_input_names(model: Any) -> tuple[str, ...] | None:
    """List the columns that the model was fitted on as it spells them, or None if unnamed."""
    recorded = _recorded(model)
    if recorded is None:
        return next(filter(None, map(own_input_names, given_the_same_columns(model))), None)
    names = tuple(map(str, recorded))
    made_up = (tuple(map(pattern.format, range(len(names)))) for pattern in MADE_UP.values())
    return None if names in made_up and not _is_literal(model) else names or None


def _is_literal(model: Any) -> bool:
    """Tell whether the model's names are surely the user's, even if they look made up."""
    return MADE_UP.keys().isdisjoint(ancestry(model)) and all(
        map(_is_literal, given_the_same_columns(model))
    )


def _recorded(model: Any) -> Sequence[Any] | None:
    kinds = ancestry(model)
    names: Sequence[Any] | None
    if "xgboost.Booster" in kinds:
        names = model.feature_names
    elif "lightgbm.Booster" in kinds:
        names = model.feature_name()
    elif "lightgbm.LGBMModel" in kinds:
        names = getattr(model, "feature_name_", None)
    elif "catboost.CatBoost" in kinds:
        names = model.feature_names_
    elif "optbinning.BinningProcess" in kinds:
        names = model.variable_names
    elif "fairlearn.CorrelationRemover" in kinds:
        names = [name for name in getattr(model, "lookup_", ()) if isinstance(name, str)]
    elif is_statsmodels(model):
        names = _statsmodels_names(model.model)
    else:
        names = getattr(model, "feature_names_in_", None)
    return names


def input_names(model: Any, columns: tuple[str, ...]) -> tuple[str, ...] | None:
    """List the columns that the model reads as ``columns`` spells them, or None if unnamed."""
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
    """Count the columns that the model was fitted on, if it knows."""
    kinds = ancestry(model)
    if "xgboost.Booster" in kinds:
        return int(model.num_features())
    if "lightgbm.Booster" in kinds:
        return int(model.num_feature())
    if is_statsmodels(model):
        return None if design_of(model.model) else len(_regressors(model.model)) or None
    count = getattr(model, "n_features_in_", None)
    # A CatBoost model from a file says that it has no features, but lists them.
    if not count and (names := _recorded(model)) is not None:
        count = len(names)
    inner = map(input_count, given_the_same_columns(model))
    return int(count) if count else next(filter(None, inner), None)


def design_of(model: Any) -> Any:
    """Give what patsy or formulaic made of a statsmodels model's formula, if it has one."""
    return getattr(model.data, "model_spec", None) or getattr(model.data, "design_info", None)


def constant_place(model: Any) -> int | None:
    """Find where a statsmodels model has the column of ones that was added to the user's."""
    place: int | None = model.data.const_idx
    return place if place is not None and model.exog_names[place] in CONSTANTS else None


def _regressors(model: Any) -> list[str]:
    # The names of extra parameters, such as a dispersion, follow those of the columns.
    names = model.exog_names or []
    count = len(names) - getattr(model, "k_extra", 0) if model.exog is None else model.exog.shape[1]
    return [name for place, name in enumerate(names[:count]) if place != constant_place(model)]


def _statsmodels_names(model: Any) -> list[str] | None:
    if (design := design_of(model)) is None:
        given = model.data.orig_exog
        # patsy's matrices have names, but of terms that the data need not hold.
        named = kind_of(model.data) == "statsmodels.PandasData" and (
            given is None or hasattr(given, "index")
        )
        names = _regressors(model)
        numbered = all(not isinstance(name, str) or re.fullmatch(r"\d+", name) for name in names)
        return names if named and not numbered else None
    if hasattr(design, "factor_infos"):
        used = {name for factor in design.factor_infos for name in variables_in(factor.code)}
    else:
        used = set(design.required_variables)
    # A formula also names functions and constants, which only the training frame tells apart.
    frame = getattr(model.data, "frame", None)
    return None if frame is None else [name for name in frame if name in used]


def variables_in(code: str) -> Iterator[str]:
    """List the names in one factor of a formula, with those quoted as in ``Q("net pay")``."""
    for node in ast.walk(ast.parse(code.strip())):
        match node:
            case ast.Name(id=name) | ast.Call(ast.Name("Q"), [ast.Constant(str() as name)]):
                yield name
