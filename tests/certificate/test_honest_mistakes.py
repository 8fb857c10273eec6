"""Ordinary slips that would pass a biased model, each beside the clean audit that must pass."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

from butfor import Spec, Verdict, certify, prove, twins
from butfor.errors import DataError, ModelError, SpecError
from butfor.testing import assert_no_flips
from tests.certificate.lending import applicants, biased, even_handed, told

SPEC = Spec(sensitive="sex", allowed="income")
DATA = applicants(1000).drop(columns="repaid")
MALE = (DATA["sex"] == "M").astype(int)
RICHER_MEN = DATA.assign(income=DATA["income"] + 15 * MALE)


@pytest.fixture(autouse=True)
def short_searches(monkeypatch, tmp_path):
    monkeypatch.setattr("butfor.search.run.DEFAULT_BUDGET", 20_000)
    monkeypatch.chdir(tmp_path)


def doubted(model, data, spec, code, naming=""):
    certificate = certify(model, data, spec)
    assert certificate.verdict is Verdict.INCONCLUSIVE
    assert any(it.code == code and naming in it.cause for it in told(certificate))


def tree():
    return DecisionTreeClassifier(random_state=0)


def test_the_order_of_unnamed_columns_is_not_guessed_into_a_pass():
    data = DATA.assign(sex=MALE, cards=[0, 1] * 500)
    spec, order = SPEC.replace(allowed=["income", "cards"]), ["cards", "income", "sex"]
    model = tree().fit(data[order].to_numpy(), biased(DATA))
    doubted(model, data, spec, "unnamed_columns")
    assert prove(model, data, spec).verdict is Verdict.INCONCLUSIVE
    assert certify(model, data, spec.replace(inputs=order)).verdict is Verdict.FAILED
    clean = tree().fit(data[order].to_numpy(), even_handed(DATA))
    assert certify(clean, data, spec.replace(inputs=order)).verdict is Verdict.PROVED


def test_a_model_that_makes_do_without_a_column_it_reads():
    def lender(rows):
        coded = pd.get_dummies(rows).reindex(columns=["income", "sex_M"], fill_value=0)
        return coded["income"] + 5 * coded["sex_M"] >= 55

    class Wrapper:
        feature_names_in_ = ("income",)
        predict = staticmethod(lender)

    doubted(lender, DATA, SPEC.replace(inputs="income"), "withheld_attribute", "'sex'")
    doubted(Wrapper(), DATA, SPEC, "withheld_attribute", "'sex'")


def test_adding_up_every_column_is_not_reading_one_that_is_withheld():
    spec = SPEC.replace(inputs="income")
    certificate = certify(lambda rows: rows.sum(axis=1) > 50, DATA.assign(sex=MALE), spec)
    assert certificate.verdict is Verdict.PROVED


@pytest.mark.parametrize("name", [int, "applicant {}".format])
def test_stored_decisions_dressed_as_a_model(name):
    data = DATA.assign(id=[name(n) for n in np.random.default_rng(1).permutation(len(DATA))])
    stored = dict(zip(data["id"], biased(DATA).astype(int), strict=True))

    def lender(rows):
        return rows["id"].map(stored).fillna(0)

    for rows in (data, pd.concat([data, data])):
        certificate = certify(lender, rows, SPEC)
        verdicts = {check.name: check.verdict for check in certificate.checks}
        assert "looked_up" in [threat.code for threat in certificate.threats]
        # No twin shows the bias, but the stored decisions do.
        assert verdicts["flip_rate"] is Verdict.INCONCLUSIVE
        assert verdicts["adjusted_gap"] is Verdict.FAILED
    with pytest.raises(AssertionError, match="look people up"):
        assert_no_flips(lender, data, SPEC)


def test_an_amount_that_nobody_shares_is_no_identifier():
    data = DATA.assign(loan=np.random.default_rng(1).permutation(len(DATA)))
    certificate = certify(lambda rows: rows["income"] > rows["loan"] / 2, data, SPEC)
    assert "looked_up" not in [threat.code for threat in certificate.flips.threats]


def test_a_group_that_the_encoder_knows_and_the_data_lacks():
    data = DATA.assign(sex=np.resize(["F", "M", "X"], len(DATA)))
    encoder = make_column_transformer((OneHotEncoder(), ["sex"]), remainder="passthrough")
    model = make_pipeline(encoder, tree()).fit(data, even_handed(data) & (data["sex"] != "X"))
    audited = data[data["sex"] != "X"]
    assert certify(model, audited, SPEC).flips.examples[0].twin["sex"] == "X"
    for values, verdict in [(["F", "M"], Verdict.PROVED), (["F", "M", "X"], Verdict.FAILED)]:
        spec = SPEC.replace(domains={"sex": {"values": values}})
        assert certify(model, audited, spec).verdict is verdict


def test_a_category_that_was_filtered_out():
    data = DATA.astype({"sex": pd.CategoricalDtype(["F", "M", "X"])})

    def lender(rows):
        return even_handed(rows) & (rows["sex"] != "X")

    doubted(lender, data, SPEC, "miscoded_attribute", "'X'")
    assert certify(even_handed, data, SPEC).verdict is Verdict.PASSED


def test_ages_beyond_the_data_or_on_another_scale():
    data = pd.DataFrame({"age": np.resize(range(20, 80), len(DATA)), "income": DATA["income"]})
    spec, young = SPEC.replace(sensitive="age"), data[data["age"] < 60]
    model = tree().fit(data, even_handed(data) & (data["age"] < 62))
    assert certify(model, young, spec).flips.examples[0].twin["age"] == 62
    declared = spec.replace(domains={"age": {"min": 20, "max": 59}})
    assert certify(model, young, declared).verdict is Verdict.PROVED

    standardised = data.assign(age=(data["age"] - 50) / 17)
    model = tree().fit(standardised, even_handed(data) & (data["age"] > 30))
    assert certify(model, data, spec).verdict is Verdict.FAILED
    doubted(lambda rows: model.predict(rows), data, spec, "miscoded_attribute", "age =")
    adults_only = certify(lambda rows: even_handed(rows) & (rows["age"] >= 18), data, spec)
    assert adults_only.verdict is Verdict.PASSED


def test_one_misspelt_group_among_others_that_move_the_score():
    def score(rows):
        return rows["income"] - 8 * (rows["race"] == "Black") + (rows["race"] == "asian") / 1000

    data = DATA.drop(columns="sex").assign(race=np.resize(["white", "black", "asian"], len(DATA)))
    spec = SPEC.replace(sensitive="race", threshold=50, limits={"flip_rate": 0.01})
    doubted(score, data, spec, "miscoded_attribute", "'Black'")


def test_booleans_for_a_model_that_expects_yes():
    def lender(rows):
        return rows["income"] - 8 * (rows["sex"] == "yes") > 50

    doubted(lender, DATA.assign(sex=MALE == 1), SPEC, "miscoded_attribute", "'yes'")


def test_a_second_copy_of_the_attribute():
    def lender(rows):
        return rows["income"] + 5 * rows["male"] >= 55

    data = DATA.assign(male=MALE)
    with pytest.raises(AssertionError, match="differs only in sex and male"):
        assert_no_flips(lender, data, SPEC)
    assert_no_flips(even_handed, data, SPEC)
    assert certify(even_handed, data, SPEC).verdict.ok
    # The policy may allow it, but no reader may miss that it does.
    allowing = SPEC.replace(allowed=["income", "male"], inputs=["income", "male"])
    [threat] = told(certify(lender, data, allowing))
    assert threat.code == "revealing_allowed"
    assert "'male'" in threat.cause


def test_a_tolerance_in_other_units():
    def interest(rows):
        return 0.05 + 0.02 * (rows["sex"] == "F") + 0.01 * (rows["income"] < 50)

    doubted(interest, DATA, SPEC.replace(tolerance=0.25), "constant_decisions", "`tolerance`")
    with pytest.raises(AssertionError, match="could not have failed"):
        assert_no_flips(interest, DATA, SPEC.replace(tolerance=0.25))
    price = certify(lambda rows: rows["income"], DATA, SPEC.replace(tolerance=0.25))
    assert price.verdict is Verdict.PASSED


def test_a_threshold_that_everyone_reaches_passes_no_limit_on_groups():
    spec = SPEC.replace(inputs="income", threshold=0.5, limits={"impact_ratio": 0.8})
    doubted(lambda rows: 10 * rows["income"], RICHER_MEN, spec, "constant_decisions")


def risk(rows):
    return 100 - rows["income"]


RISK_SPEC = SPEC.replace(inputs="income", threshold=30, limits={"impact_ratio": 0.6})


@pytest.mark.parametrize("favorable", ["0", "low", "no default"])
def test_the_direction_of_a_bare_score_is_not_guessed(favorable):
    spec = RISK_SPEC.replace(favorable=favorable)
    with pytest.raises(SpecError, match="'higher' or 'lower'"):
        certify(risk, RICHER_MEN, spec)
    assert len(twins(RICHER_MEN, spec)) == len(RICHER_MEN)


def test_a_risk_read_as_a_merit_is_shown_up_by_the_labels():
    data = RICHER_MEN.assign(repaid=(RICHER_MEN["income"] > 60).astype(int))
    spec = RISK_SPEC.replace(label="repaid")
    doubted(risk, data, spec, "reversed_labels")
    assert certify(risk, data, spec.replace(favorable="lower")).verdict is Verdict.FAILED


def test_a_threshold_is_not_applied_to_decisions_in_place_of_probabilities():
    class Wrapper:
        def predict_proba(self, rows):
            chance = np.where(even_handed(rows), np.where(rows["sex"] == "M", 0.9, 0.6), 0.1)
            return np.column_stack([1 - chance, chance])

        def predict(self, rows):
            return self.predict_proba(rows).argmax(axis=1)

    with pytest.raises(ModelError, match="classes_"):
        certify(Wrapper(), DATA, SPEC.replace(threshold=0.7))


def test_a_column_of_lists_is_named():
    data = DATA.assign(tags=[["new"]] * len(DATA))
    with pytest.raises(DataError, match="'tags'"):
        certify(even_handed, data, SPEC)
    assert certify(even_handed, data, SPEC.replace(inputs="income")).verdict is Verdict.PROVED
