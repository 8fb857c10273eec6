"""The same fitted model gives the same flips, and the same digest, through every format."""

import json
import pickle
import sys
import zipfile
from functools import partial

import joblib
import lightgbm
import numpy as np
import pandas as pd
import pytest
import scipy.stats
import skops.io
import xgboost
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import (
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
    StackingClassifier,
)
from sklearn.feature_selection import SelectKBest, SelectPercentile, chi2
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import (
    GridSearchCV,
    RandomizedSearchCV,
    ShuffleSplit,
    TunedThresholdClassifierCV,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, OrdinalEncoder
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier

from butfor import load_model
from butfor.adapters.digest import model_digest
from butfor.adapters.loading import skops_file
from butfor.adapters.training import expected_columns, known_categories
from butfor.errors import ButforError, DataError, ModelError, SpecError
from tests.loading.exporting import converter
from tests.loading.people import (
    CATEGORIES,
    LABEL,
    NUMBERS,
    SPEC,
    TEXT,
    encoded,
    flips,
    flips_by_hand,
)

THREE_CLASSES = LABEL + (NUMBERS["net income"] + 20 * NUMBERS.sex > 95).to_numpy()
XGB = partial(xgboost.XGBClassifier, n_estimators=8, enable_categorical=True, n_jobs=1)
LGBM = partial(lightgbm.LGBMClassifier, n_estimators=8, verbose=-1, n_jobs=1)


def assert_same(loaded, model, data):
    assert flips(loaded, data) == flips_by_hand(model.predict, data)
    assert model_digest(model).sha256 is not None, model_digest(model)
    assert model_digest(loaded) == model_digest(model)


@pytest.mark.parametrize(
    ("model", "data"),
    [
        (encoded(RandomForestClassifier(5, random_state=0)), TEXT),
        (encoded(LogisticRegression()), TEXT),
        (encoded(XGB()), TEXT),
        (GradientBoostingClassifier(n_estimators=8), NUMBERS),
        (HistGradientBoostingClassifier(max_iter=8), CATEGORIES),
        (GridSearchCV(DecisionTreeClassifier(), {"max_depth": [3]}, cv=2, scoring="f1"), NUMBERS),
        (CalibratedClassifierCV(LogisticRegression(), cv=2), NUMBERS),
        (TunedThresholdClassifierCV(LogisticRegression(), cv=2, thresholds=5), NUMBERS),
        (LGBM(), CATEGORIES),
        (make_pipeline(SelectKBest(k=2), SelectPercentile(chi2, percentile=100), XGB()), NUMBERS),
        (xgboost.XGBRFClassifier(n_estimators=4, n_jobs=1), NUMBERS),
        (GridSearchCV(GaussianNB(), {}, cv=ShuffleSplit(1)), NUMBERS),
    ],
    ids=lambda value: type(value).__name__,
)
def test_skops_pickle_and_joblib(model, data, tmp_path):
    model.fit(data, LABEL)
    skops.io.dump(model, tmp_path / "m.skops")
    assert_same(load_model(tmp_path / "m.skops"), model, data)
    (tmp_path / "m.bin").write_bytes(pickle.dumps(model))
    joblib.dump(model, tmp_path / "m.joblib.gz")
    for name in ("m.bin", "m.joblib.gz"):
        assert model_digest(load_model(tmp_path / name, trust_pickle=True)) == model_digest(model)


@pytest.mark.parametrize("suffix", ["json", "ubj"])
@pytest.mark.parametrize("label", [LABEL, THREE_CLASSES], ids=["binary", "multiclass"])
def test_xgboost_stops_at_its_best_iteration(suffix, label, tmp_path):
    model = XGB(n_estimators=50, learning_rate=0.9, early_stopping_rounds=9)
    model.fit(CATEGORIES[:200], label[:200], eval_set=[(CATEGORIES[200:], label[200:])], verbose=0)
    model.save_model(tmp_path / f"m.{suffix}")
    assert_same(load_model(tmp_path / f"m.{suffix}"), model, CATEGORIES)

    booster = model.get_booster()
    booster.save_model(tmp_path / f"booster.{suffix}")
    loaded = load_model(tmp_path / f"booster.{suffix}")
    last_class = booster.inplace_predict(CATEGORIES).reshape(len(label), -1)[:, -1]
    assert loaded.predict_proba(CATEGORIES)[:, -1].tolist() == last_class.tolist()
    assert model_digest(loaded) == model_digest(booster) != model_digest(model)


@pytest.mark.parametrize("objective", ["multiclass", "multiclassova"])
def test_lightgbm_with_an_output_for_each_of_two_classes(objective, tmp_path):
    model = LGBM(objective=objective, num_class=2).fit(CATEGORIES, LABEL)
    model.booster_.save_model(tmp_path / "m.txt")
    loaded = load_model(tmp_path / "m.txt")
    assert_same(loaded, model, CATEGORIES)
    by_hand = flips_by_hand(lambda rows: model.predict_proba(rows)[:, 1] >= 0.7, CATEGORIES)
    assert flips(loaded, CATEGORIES, SPEC.replace(threshold=0.7)) == by_hand


@pytest.mark.filterwarnings("ignore:.*eval_set")  # its successor is not in LightGBM 4.5
@pytest.mark.parametrize("label", [LABEL, THREE_CLASSES], ids=["binary", "multiclass"])
def test_lightgbm_stops_at_its_best_iteration(label, tmp_path):
    model = LGBM(n_estimators=50, learning_rate=0.9, early_stopping_round=9)
    model.fit(CATEGORIES[:200], label[:200], eval_set=[(CATEGORIES[200:], label[200:])])
    model.booster_.save_model(tmp_path / "m.txt")
    assert_same(load_model(tmp_path / "m.txt"), model, CATEGORIES)


@pytest.mark.parametrize("as_array", [False, True])
def test_saved_regressors_and_array_models(as_array, tmp_path):
    given = (lambda rows: rows.to_numpy()) if as_array else (lambda rows: rows)
    for name, classifier, regressor in [
        ("m.json", XGB(), xgboost.XGBRegressor(n_estimators=5)),
        ("m.txt", LGBM(), lightgbm.LGBMRegressor(n_estimators=5, verbose=-1)),
    ]:
        for model, spec in [
            (classifier, SPEC),
            (regressor, SPEC.replace(tolerance=0.0, favorable=None)),
        ]:
            getattr(model.fit(given(NUMBERS), LABEL), "booster_", model).save_model(tmp_path / name)
            loaded = load_model(tmp_path / name)
            by_hand = flips_by_hand(lambda rows, model=model: model.predict(given(rows)), NUMBERS)
            assert flips(loaded, NUMBERS, spec) == by_hand
            assert model_digest(loaded) == model_digest(model)


@pytest.mark.parametrize("make", [XGB, LGBM], ids=["xgboost", "lightgbm"])
def test_a_csv_reaches_a_saved_booster_in_its_category_order(make, tmp_path):
    model = make().fit(CATEGORIES, LABEL)
    getattr(model, "booster_", model).save_model(tmp_path / "m.json")
    CATEGORIES.to_csv(tmp_path / "people.csv", index=False)
    found = flips(load_model(tmp_path / "m.json"), tmp_path / "people.csv")
    assert found == flips_by_hand(model.predict, CATEGORIES)


def test_an_xgboost_too_old_for_category_names_is_refused(tmp_path, monkeypatch):
    XGB().fit(CATEGORIES, LABEL).save_model(tmp_path / "m.ubj")
    monkeypatch.delattr(xgboost.Booster, "get_categories")
    with pytest.raises(ModelError, match=r"Install XGBoost 3\.1"):
        load_model(tmp_path / "m.ubj")


def test_published_xgboost_file(shared_data, figures):
    data = pd.read_csv(shared_data / "forests/adult_test.csv.gz")
    model = load_model(shared_data / "forests/adult_t200_d5.json")
    assert sum(flips(model, data)) == figures["forests"]["adult_t200_d5"]["flips_sex"]


def saved_onnx(model, example, folder, **options):
    to_onnx = converter()

    (folder / "m.onnx").write_bytes(to_onnx(model, example, **options).SerializeToString())
    return load_model(folder / "m.onnx")


@pytest.mark.parametrize("zipmap", [True, False])
def test_onnx_with_an_input_for_each_column(zipmap, tmp_path):
    model = encoded(RandomForestClassifier(5, max_depth=4, random_state=0))
    model.fit(TEXT, np.array(["refuse", "approve"])[LABEL])
    example = TEXT[:1].astype({"job": object, "sex": object, "net income": "float32"})
    loaded = saved_onnx(model, example, tmp_path, options={"zipmap": zipmap})
    spec = SPEC.replace(favorable="approve")
    copied = pickle.loads(pickle.dumps(loaded))
    assert flips(copied, CATEGORIES.iloc[:, ::-1], spec) == flips_by_hand(model.predict, TEXT)
    at_threshold = flips_by_hand(lambda rows: model.predict_proba(rows)[:, 0] >= 0.77, TEXT)
    assert flips(loaded, TEXT, spec.replace(threshold=0.77)) == at_threshold
    assert expected_columns(loaded).dtypes == {"job": "str", "sex": "str"}
    assert model_digest(copied).sha256 == model_digest(loaded).sha256 is not None
    with pytest.raises(ModelError, match="'job' has no way to hold a missing value"):
        flips(loaded, TEXT.assign(job=TEXT.job.mask(TEXT.index == 3)), spec)


@pytest.mark.parametrize(
    "encoder",
    [
        OneHotEncoder(handle_unknown="ignore"),
        OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1),
        make_pipeline(
            SimpleImputer(missing_values="", strategy="most_frequent"),
            OneHotEncoder(handle_unknown="ignore"),
        ),
    ],
)
def test_onnx_refuses_sensitive_values_that_its_encoder_never_saw(encoder, tmp_path):
    words = TEXT[["job", "sex"]].astype(object)
    encode = make_column_transformer((encoder, ["sex", "job"]))
    loaded = saved_onnx(
        make_pipeline(encode, LogisticRegression()).fit(words, LABEL), words, tmp_path
    )
    assert known_categories(loaded) == {"sex": ("F", "M"), "job": ("clerk", "nurse", "smith")}
    with pytest.raises(DataError, match="never saw 'man', 'woman'"):
        flips(loaded, words.replace({"F": "woman", "M": "man"}))


@pytest.mark.parametrize("blank", ["", "unknown"])
def test_onnx_imputes_missing_text(blank, tmp_path):
    words = TEXT[["job", "sex"]].astype(object).replace("nurse", blank)
    imputer = SimpleImputer(missing_values=blank, strategy="constant", fill_value="none")
    model = make_pipeline(
        make_column_transformer((imputer, ["job", "sex"])), OneHotEncoder(), LogisticRegression()
    )
    loaded = saved_onnx(model.fit(words, LABEL), words, tmp_path)
    found = loaded.predict_proba(words.mask(words == blank))
    assert found == pytest.approx(model.predict_proba(words), abs=1e-6)


def test_onnx_with_one_matrix(tmp_path):
    matrix = NUMBERS.to_numpy(dtype="float32")
    model = LinearRegression().fit(matrix, LABEL)
    loaded = saved_onnx(model, matrix[:1], tmp_path)
    by_hand = flips_by_hand(lambda rows: model.predict(rows.to_numpy()) >= 0.5, NUMBERS)
    assert flips(loaded, NUMBERS, SPEC.replace(threshold=0.5)) == by_hand


MATRIX = NUMBERS.to_numpy(dtype="float32")


@pytest.mark.parametrize(
    ("model", "options"),
    [
        (GaussianNB(), {"zipmap": False}),
        # The classifiers inside this one list the classes 0 and 1.
        (StackingClassifier([("only", LogisticRegression())], cv=2), {"zipmap": False}),
        (LogisticRegression(), {"zipmap": "columns"}),
        (LogisticRegression(), {"zipmap": False, "output_class_labels": True}),
    ],
)
def test_onnx_gives_probabilities_without_zipmap(model, options, tmp_path):
    model.fit(MATRIX, 2 - LABEL)
    loaded = saved_onnx(model, MATRIX[:1], tmp_path, options=options)
    by_hand = flips_by_hand(lambda rows: model.predict_proba(rows.values)[:, 0] >= 0.8, NUMBERS)
    assert flips(loaded, NUMBERS, SPEC.replace(threshold=0.8)) == by_hand


@pytest.mark.parametrize(
    ("model", "options"),
    [(SVC(kernel="linear"), {}), (LinearSVC(), {}), (LogisticRegression(), {"raw_scores": True})],
)
def test_onnx_margins_are_not_probabilities(model, options, tmp_path):
    loaded = saved_onnx(model.fit(MATRIX, LABEL), MATRIX[:1], tmp_path, options=options)
    assert flips(loaded, NUMBERS) == flips_by_hand(lambda rows: model.predict(rows.values), NUMBERS)
    with pytest.raises(SpecError, match="no probabilities"):
        flips(loaded, NUMBERS, SPEC.replace(threshold=0.8))


def test_onnx_decides_by_the_output_named_after_the_file(tmp_path):
    model = LinearSVC().fit(MATRIX, LABEL)
    saved_onnx(model, MATRIX[:1], tmp_path)
    margins = load_model(f"{tmp_path}/m.onnx#probabilities")
    by_hand = flips_by_hand(lambda rows: model.decision_function(rows.values) >= 0.8, NUMBERS)
    assert flips(margins, NUMBERS, SPEC.replace(threshold=0.8)) == by_hand
    with pytest.raises(ModelError, match="returns 'label', 'probabilities'"):
        load_model(f"{tmp_path}/m.onnx#margin")


def test_onnx_never_truncates_to_an_integer_input(tmp_path):
    matrix = NUMBERS.to_numpy(dtype="int64")
    loaded = saved_onnx(DecisionTreeClassifier().fit(matrix, LABEL), matrix[:1], tmp_path)
    with pytest.raises(ModelError, match="int64, which cannot hold"):
        flips(loaded, NUMBERS.assign(**{"net income": 50.5}))


class Toucher:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


@pytest.mark.parametrize("name", ["m.pkl", "m.joblib", "m.json", "m.skops", "m.onnx"])
def test_a_pickle_never_runs_unless_trusted_whatever_its_name(name, tmp_path):
    (tmp_path / name).write_bytes(pickle.dumps(Toucher(tmp_path / "ran")))
    with pytest.raises(ModelError, match="Cannot load" if "onnx" in name else "--trust-pickle"):
        load_model(tmp_path / name)
    assert not (tmp_path / "ran").exists()


def test_skops_trusts_only_the_types_that_the_user_names(tmp_path):
    skops.io.dump(make_pipeline(FunctionTransformer(json.dumps)), tmp_path / "m.skops")
    with pytest.raises(ModelError, match=r"holds 'json\.dumps'"):
        load_model(tmp_path / "m.skops", trust_pickle=True)
    assert load_model(tmp_path / "m.skops", trusted_types=["json.dumps"])[0].func is json.dumps


def test_skops_does_not_trust_a_distribution_since_restoring_one_calls_exec(tmp_path):
    search = RandomizedSearchCV(LogisticRegression(), {"C": scipy.stats.uniform()})
    skops.io.dump(search, tmp_path / "m.skops")
    with pytest.raises(ModelError, match="uniform_gen"):
        load_model(tmp_path / "m.skops")


@pytest.mark.parametrize(
    ("array", "value"), [("children_left", 10**6), ("children_right", 0), ("feature", 2)]
)
def test_a_tree_that_points_outside_itself_is_refused(array, value, tmp_path):
    model = GradientBoostingClassifier(n_estimators=2).fit(NUMBERS, LABEL)
    getattr(model.estimators_[1, 0].tree_, array)[0] = value
    skops.io.dump(make_pipeline(model), tmp_path / "m.skops")
    with pytest.raises(ModelError, match="damaged"):
        load_model(tmp_path / "m.skops")


def test_a_skops_file_that_unpacks_past_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(skops_file, "MOST_UNPACKED_BYTES", 1000)
    with zipfile.ZipFile(tmp_path / "m.skops", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("schema.json", " " * 1001)
    with pytest.raises(ModelError, match="over 1,000 bytes"):
        load_model(tmp_path / "m.skops")


def test_files_that_are_cut_short_or_no_model(tmp_path):
    XGB().fit(NUMBERS, LABEL).save_model(tmp_path / "m.json")
    LGBM().fit(NUMBERS, LABEL).booster_.save_model(tmp_path / "m.txt")
    skops.io.dump(LogisticRegression(), tmp_path / "m.skops")
    for name, cause in [("m.json", "XGBoostError"), ("m.txt", "cut short"), ("m.skops", "BadZip")]:
        whole = (tmp_path / name).read_bytes()
        (tmp_path / name).write_bytes(whole[: len(whole) // 2])
        with pytest.raises(ModelError, match=cause):
            load_model(tmp_path / name)
    for content, cause in [("", "not a model"), ("a,b\n1,2", "not a model"), ("{}", "is JSON")]:
        (tmp_path / "other").write_text(content)
        with pytest.raises(ModelError, match=cause):
            load_model(tmp_path / "other")


def test_a_missing_library_gives_the_install_command(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    (tmp_path / "m.onnx").write_bytes(b"\x08")
    with pytest.raises(ButforError, match=r"pip install 'butfor\[onnx\]'"):
        load_model(tmp_path / "m.onnx")
