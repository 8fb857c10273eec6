import copy
import os
import subprocess
import sys

import lightgbm
import numpy as np
import pytest
import xgboost
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.neighbors import KNeighborsClassifier

from butfor import load_model
from butfor.adapters.digest import describe, model_digest
from tests.loading.people import LABEL, NUMBERS, TEXT, encoded

FUNCTION = """
import numpy as np
from sklearn.linear_model import LogisticRegression
JOBS = {"clerk", "nurse", "smith"}
fitted = LogisticRegression().fit([[0], [1]], [0, 1])
def bonus(rows, size=5):
    return size * rows.job.isin(JOBS)
def model(rows):
    return fitted.predict(np.c_[rows.income + bonus(rows) > 30])
"""
CLASS = """
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
class Scale(TransformerMixin, BaseEstimator):
    factor = 2
    def __init__(self, table):
        super().__init__()
        self.table = table
    def fit(self, rows, y=None):
        return self
    def transform(self, rows):
        return rows * self.factor + self.table.a[0]
model = make_pipeline(Scale(pd.DataFrame({"a": [1], "b": ["x"]})))
"""


def defined(source):
    names = {"__name__": "lender"}
    exec(source, names)
    return names["model"]


def sha(model):
    digest = model_digest(model)
    assert digest.sha256 is not None, digest.covers
    return digest.sha256


def test_the_same_in_another_process():
    source = FUNCTION + CLASS.replace("model =", "pipeline =") + "model = (model, pipeline)"
    script = (
        "from butfor.adapters.digest import model_digest\n"
        f"names = {{'__name__': 'other'}}; exec({source!r}, names)\n"
        "print(model_digest(names['model']).sha256)"
    )
    environment = os.environ | {"PYTHONHASHSEED": "123"}
    printed = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    assert printed.strip() == sha(defined(source))


def test_the_same_after_predicting_and_after_fitting_again():
    search = GridSearchCV(encoded(RandomForestClassifier(3, random_state=0)), {}, cv=2)
    before = sha(search.fit(TEXT, LABEL))
    search.predict_proba(TEXT)
    assert sha(search) == before == sha(clone(search).fit(TEXT, LABEL))


@pytest.mark.parametrize(
    "change",
    [
        lambda m: m[-1].estimators_[2].tree_.threshold.put(0, 1e-9),
        lambda m: m[-1].estimators_[2].tree_.value.put(-1, 0.123),
        lambda m: m[-1].estimators_.pop(),
        lambda m: m[-1].classes_.put([0, 1], [1, 0]),
        lambda m: m[0].transformers_[0][1].categories_[1].put(0, "X"),
        lambda m: m[0].transformers_[0][1].set_params(handle_unknown="ignore"),
        lambda m: setattr(m, "predict", np.ones_like),
    ],
)
def test_any_change_to_a_fitted_pipeline_shows(change):
    model = encoded(RandomForestClassifier(3, random_state=0)).fit(TEXT, LABEL)
    before = sha(model)
    change(model)
    assert sha(model) != before


def test_what_surrounds_the_trees_or_coefficients_shows():
    boosted = xgboost.XGBClassifier(n_estimators=2).fit(NUMBERS, LABEL)
    patched = copy.deepcopy(boosted)
    patched.predict = np.ones_like
    light = lightgbm.LGBMClassifier(n_estimators=2, verbose=-1)
    models = [
        boosted,
        patched,
        copy.deepcopy(boosted).set_params(missing=0.0),
        clone(light).fit(NUMBERS, LABEL),
        clone(light).fit(NUMBERS, LABEL + 1),
        FixedThresholdClassifier(LogisticRegression(), threshold=0.4).fit(NUMBERS, LABEL),
        FixedThresholdClassifier(LogisticRegression(), threshold=0.6).fit(NUMBERS, LABEL),
    ]
    assert len({sha(model) for model in models}) == len(models)


@pytest.mark.parametrize(
    ("source", "old", "new"),
    [
        (FUNCTION, "> 30", "> 31"),
        (FUNCTION, "> 30", ">= 30"),
        (FUNCTION, "size=5", "size=6"),
        (FUNCTION, '"smith"', '"pilot"'),
        (FUNCTION, "[0, 1])", "[1, 0])"),
        (FUNCTION, "rows.income", "rows.debt"),
        (CLASS, "factor = 2", "factor = 3"),
        (CLASS, "rows * self", "rows / self"),
        (CLASS, "[1]", "[2]"),
    ],
    ids=lambda text: text[:12],
)
def test_code_is_covered_with_the_values_that_it_names(source, old, new):
    assert sha(defined(source)) == sha(defined(f"# moved down a line\n{source}"))
    assert sha(defined(source)) != sha(defined(source.replace(old, new)))
    assert "not the libraries" in model_digest(defined(source)).covers


@pytest.mark.parametrize(
    ("source", "why"),
    [
        ("model = (lambda cut: lambda rows: rows.income > cut)(30)", "closure"),
        ("def model(rows): return rows.income > int(open('cut').read())", "open"),
        ("import pandas as pd\ndef model(rows): return pd.read_csv('x').y", "read_csv"),
        ("import os\ndef model(rows): return os.environ['X']", "module 'os'"),
        ("from os import getcwd\ndef model(rows): return getcwd()", "module"),
        ("def model(rows):\n import settings\n return settings.X", "module 'settings'"),
        ("source = iter(x for x in [1])\ndef model(rows): return next(source)", "TypeError"),
    ],
)
def test_no_digest_where_it_could_not_vouch(source, why):
    digest = model_digest(defined(source))
    assert digest.sha256 is None
    assert why in digest.covers


def test_an_endpoint_has_no_digest_and_is_described_without_secrets():
    endpoint = load_model("http://ann:hunter2@127.0.0.1:5000/invocations?key=hunter2")
    assert model_digest(endpoint).sha256 is None
    assert "URL" in model_digest(endpoint).covers
    assert describe(endpoint) == "endpoint http://127.0.0.1:5000/invocations"
    assert describe(encoded(LogisticRegression())) == "sklearn.LogisticRegression in a Pipeline"


@pytest.mark.parametrize("algorithm", ["kd_tree", "ball_tree"])
def test_asking_for_neighbours_leaves_the_digest_as_it_was(algorithm):
    points = np.random.default_rng(0).random((200, 2))
    model = KNeighborsClassifier(algorithm=algorithm).fit(points, points[:, 0] > 0.5)
    before = model_digest(model).sha256
    model.predict(points)
    assert before is not None
    assert model_digest(model).sha256 == before
    assert model_digest(model.fit(points[::-1], points[:, 0] > 0.5)).sha256 != before
