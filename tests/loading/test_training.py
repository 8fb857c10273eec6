import lightgbm
import pandas as pd
import pytest
import xgboost
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    OneHotEncoder,
    OrdinalEncoder,
    StandardScaler,
    TargetEncoder,
)

from butfor.adapters.training import expected_columns, known_categories
from tests.loading.people import CATEGORIES, LABEL, NUMBERS, TEXT, encoded

SORTED = {"job": ("clerk", "nurse", "smith"), "sex": ("F", "M")}


def imputed(encoder):
    branch = make_pipeline(SimpleImputer(strategy="most_frequent"), encoder)
    return make_column_transformer((StandardScaler(), [0]), (branch, ["sex", "job"]))


@pytest.mark.parametrize(
    "model",
    [
        encoded(LogisticRegression()),
        imputed(OrdinalEncoder()),
        imputed(TargetEncoder()),
        GridSearchCV(encoded(LogisticRegression()), {}, cv=2),
        CalibratedClassifierCV(encoded(LogisticRegression()), cv=2),
        HistGradientBoostingClassifier(max_iter=1, categorical_features=["job", "sex"]),
        make_pipeline(
            make_column_transformer((StandardScaler(), [0]), ("drop", []), remainder="passthrough"),
            make_column_transformer((OneHotEncoder(), [2, 1])),
        ),
    ],
)
def test_encoders_are_traced_back_to_raw_columns(model):
    assert known_categories(model.fit(TEXT, LABEL)) == SORTED
    expected = expected_columns(model)
    assert expected.columns == tuple(TEXT.columns)
    assert expected.dtypes == {"job": "str", "sex": "str"}


@pytest.mark.parametrize(
    "model",
    [
        xgboost.XGBClassifier(n_estimators=1, enable_categorical=True),
        lightgbm.LGBMClassifier(n_estimators=1, verbose=-1),
    ],
)
def test_boosters_keep_the_category_order(model):
    assert known_categories(model.fit(CATEGORIES, LABEL)) == {
        "job": ("smith", "clerk", "nurse"),
        "sex": ("M", "F"),
    }
    assert expected_columns(model).dtypes["sex"].categories.tolist() == ["M", "F"]
    assert known_categories(model.fit(NUMBERS, LABEL)) == {}


def test_a_column_that_is_rewritten_first_says_nothing_of_raw_values():
    lowered = FunctionTransformer(lambda rows: rows.map(str.lower))
    assert known_categories(make_pipeline(lowered, OneHotEncoder()).fit(TEXT[["sex"]])) == {}


def test_an_imputer_may_drop_a_column_and_know_a_spelling_of_missing():
    rows = pd.DataFrame({"empty": ["?"] * 3, "sex": ["F", "M", "?"]})
    imputer = SimpleImputer(missing_values="?", strategy="most_frequent", add_indicator=True)
    with pytest.warns(UserWarning, match="Skipping features"):
        model = make_pipeline(imputer, OneHotEncoder()).fit(rows)
    assert known_categories(model) == {"sex": ("F", "M", "?")}


def test_a_model_of_arrays_needs_its_inputs_named():
    model = OneHotEncoder().fit(TEXT[["job", "sex"]].to_numpy())
    assert known_categories(model) == known_categories(len) == {}
    assert known_categories(model, ["job", "sex"]) == SORTED
