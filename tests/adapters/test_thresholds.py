"""A threshold means one thing, and never stands in for a decision that the model makes itself."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeRegressor

import butfor
from butfor.errors import ModelError, SpecError
from tests.adapters.people import APPROVED, PEOPLE, SPEC, by_hand, flipped

LOGIT = LogisticRegression(max_iter=500).fit(PEOPLE, APPROVED)


def xgboost_booster():
    options = {"objective": "binary:logistic", "max_depth": 2, "nthread": 1}
    booster = xgboost.train(options, xgboost.DMatrix(PEOPLE, APPROVED), 8)
    return booster, booster.inplace_predict(PEOPLE)


def lightgbm_booster():
    options = {"objective": "binary", "num_leaves": 4, "verbose": -1, "num_threads": 1}
    booster = lightgbm.train(options, lightgbm.Dataset(PEOPLE, APPROVED), 20)
    return booster, booster.predict(PEOPLE)


def binomial_glm():
    api = pytest.importorskip("statsmodels.api")
    model = api.GLM(APPROVED, api.add_constant(PEOPLE), api.families.Binomial()).fit()
    return model, model.fittedvalues


def two_columns():
    return (lambda rows: LOGIT.predict_proba(rows)), LOGIT.predict_proba(PEOPLE)[:, 1]


@pytest.mark.parametrize("make", [xgboost_booster, lightgbm_booster, binomial_glm, two_columns])
def test_a_threshold_is_on_the_probability_of_the_favourable_class(make):
    model, risk = make()

    def selected(**keys):
        groups = butfor.group_metrics(model, PEOPLE, SPEC.replace(threshold=0.7, **keys))
        return groups.rate("selection_rate").count

    assert selected(favorable=0) == (1 - risk >= 0.7).sum() < (risk < 0.7).sum()
    assert selected() == (risk >= 0.7).sum()
    if make is not two_columns:
        assert selected(favorable="lower") == (risk < 0.7).sum()


@pytest.mark.parametrize("make", [xgboost_booster, lightgbm_booster])
def test_a_booster_is_still_read_when_class_0_is_favourable(make):
    model, _ = make()
    predict = getattr(model, "inplace_predict", model.predict)
    flips = butfor.flip_test(model, PEOPLE, SPEC.replace(favorable=0, threshold=0.7), fast=True)
    assert flips.flipped.tolist() == by_hand(lambda rows: 1 - predict(rows) >= 0.7)
    assert flips.why_called is None


class CutBySex(LogisticRegression):
    def predict(self, rows):
        return self.predict_proba(rows)[:, 1] >= np.where(rows["female"], 0.8, 0.5)


class RefusesOneTwin(LogisticRegression):
    """No real person meets its rule."""

    def predict(self, rows):
        return super().predict(rows) & ~((rows["female"] == 1) & (rows["income"] == 999))


class Logging(LogisticRegression):
    def predict(self, rows):
        return super().predict(rows)


@pytest.mark.parametrize("threshold", [0.5, 0.8])
@pytest.mark.parametrize(
    "model",
    [
        CutBySex(),
        RefusesOneTwin(),
        make_pipeline(FunctionTransformer(), CutBySex()),
        FixedThresholdClassifier(LogisticRegression(), threshold=0.65),
    ],
)
def test_a_threshold_does_not_skip_the_rule_in_predict(model, threshold):
    model.fit(PEOPLE, APPROVED)
    data = pd.concat([PEOPLE, PEOPLE.iloc[:1].assign(female=0, income=999)])
    with pytest.raises(SpecError, match="rule of its own"):
        flipped(model, data, threshold=threshold)
    assert flipped(model, data) == by_hand(model.predict, data)


@pytest.mark.parametrize(
    "model", [Logging(), FixedThresholdClassifier(LogisticRegression(), threshold=0.65)]
)
def test_a_predict_that_agrees_with_the_spec_is_no_obstacle(model):
    model.fit(PEOPLE, APPROVED)
    expected = by_hand(lambda rows: model.predict_proba(rows)[:, 1] >= 0.65)
    assert flipped(model, threshold=0.65) == expected


@pytest.mark.parametrize(
    "written", [lambda y: y, lambda y: y == 1, lambda y: y * 1.0, lambda y: 2 * y - 1]
)
def test_a_threshold_on_decisions_is_refused(written):
    def served(rows):
        return written(LOGIT.predict(rows))

    with pytest.raises(SpecError, match="made already"):
        flipped(served, threshold=0.7)
    bits = {"values": [0, 1]}
    domains = {"female": bits, "income": {"min": 20, "max": 99, "kind": "integer"}, "owner": bits}
    with pytest.raises(SpecError, match="made already"):
        butfor.prove(served, None, SPEC.replace(threshold=0.7, domains=domains))
    assert flipped(served, favorable=1) == by_hand(LOGIT.predict)


def test_scores_that_are_mostly_0_and_1_are_still_scores():
    tree = DecisionTreeRegressor().fit(PEOPLE, PEOPLE["income"] > 50 + 20 * PEOPLE["female"])
    assert flipped(tree, threshold=0.7) == by_hand(tree.predict)

    def rarely_unsure(rows):
        return np.where((rows["income"] == 99) & (rows["owner"] == 1), 0.9, tree.predict(rows))

    assert flipped(rarely_unsure, threshold=0.7) == by_hand(tree.predict)


def test_a_column_for_each_class():
    def named(rows):
        return pd.DataFrame(LOGIT.predict_proba(rows)[:, ::-1], columns=["approve", "refuse"])

    assert flipped(named, favorable="approve") == by_hand(LOGIT.predict)
    assert flipped(LOGIT.predict_log_proba) == by_hand(LOGIT.predict)
    at_the_cut = by_hand(lambda rows: LOGIT.predict_proba(rows)[:, 1] >= 0.8)
    assert flipped(named, favorable="approve", threshold=0.8) == at_the_cut
    with pytest.raises(SpecError, match="never decides"):
        flipped(named, favorable=1)
    with pytest.raises(ModelError, match="adding up to 1"):
        flipped(lambda rows: np.c_[LOGIT.predict(rows), rows["income"]])


def test_an_infinite_input_is_named():
    with pytest.raises(ModelError, match="Column 'income' holds an infinite value"):
        flipped(LOGIT, PEOPLE.replace({"income": {50: np.inf}}))


def test_a_bare_probability_passes_only_once_its_direction_is_plain():
    def risk(rows):
        return (100 - rows["income"] + 40 * rows["female"] * (rows["income"] > 70)) / 100

    spec = SPEC.replace(favorable=0, threshold=0.7, inputs=["female", "income"])
    doubted = butfor.certify(risk, PEOPLE, spec)
    assert doubted.verdict is butfor.Verdict.INCONCLUSIVE
    assert "ambiguous_threshold" in [threat.code for threat in doubted.flips.threats]
    meant = spec.replace(favorable="lower", threshold=0.3)
    assert butfor.certify(risk, PEOPLE, meant).verdict is butfor.Verdict.FAILED
    assert butfor.certify(risk, PEOPLE, meant.replace(threshold=0.7)).verdict.ok
