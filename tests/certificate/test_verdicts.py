"""Each rule for a verdict, on models whose right verdict is known."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

import butfor
from butfor import Spec, Verdict
from butfor.errors import ModelError
from tests.certificate.lending import SPEC, applicants, biased, even_handed, told


def check(certificate, name):
    return next(each for each in certificate.checks if each.name == name)


def test_one_witness_fails():
    data = applicants()
    certificate = butfor.certify(biased, data, SPEC)
    assert certificate.verdict is Verdict.FAILED
    flipped = data["income"].between(50, 55, inclusive="left").sum()
    assert (certificate.flips.rate.count, certificate.flips.rate.total) == (flipped, 600)
    found = check(certificate, "flip_rate")
    assert (found.value, found.in_summary) == (pytest.approx(flipped / 600), True)


@pytest.mark.parametrize(("rows", "verdict"), [(298, Verdict.INCONCLUSIVE), (299, Verdict.PASSED)])
def test_no_witness_passes_from_299_people(rows, verdict):
    certificate = butfor.certify(even_handed, applicants(rows), SPEC)
    assert certificate.verdict is verdict
    assert verdict.ok or "299 people" in certificate.document.next_step


def test_a_few_heavy_weights_are_a_small_sample():
    data = applicants().assign(weight=[1000] * 10 + [1] * 590)
    assert (
        butfor.certify(even_handed, data, SPEC.replace(weight="weight")).verdict
        is Verdict.INCONCLUSIVE
    )


@pytest.mark.parametrize(
    ("limit", "verdict"),
    [(0.1, Verdict.FAILED), (0.19, Verdict.INCONCLUSIVE), (0.3, Verdict.PASSED)],
)
def test_above_zero_the_interval_decides(limit, verdict):
    spec = SPEC.replace(limits={"flip_rate": limit})
    assert butfor.certify(biased, applicants(), spec).verdict is verdict


def test_only_allowed_inputs_is_proved_on_any_sample():
    certificate = butfor.certify(even_handed, applicants(9), SPEC.replace(inputs=["income"]))
    assert certificate.verdict is Verdict.PROVED


def test_a_model_that_looks_people_up_by_index_is_not_proved():
    data = applicants()
    with pytest.raises(ModelError):
        butfor.certify(
            lambda rows: data.loc[rows.index, "sex"] == "M", data, SPEC.replace(inputs="income")
        )


def test_a_flip_outside_the_data_fails_a_zero_limit_and_only_informs_another():
    def lender(rows):
        return even_handed(rows) & ~((rows["income"] > 99) & (rows["sex"] == "F"))

    spec = SPEC.replace(domains={"income": {"min": 0, "max": 100}})
    strict = butfor.certify(lender, applicants(), spec)
    assert (strict.verdict, strict.flips.rate.count) == (Verdict.FAILED, 0)
    assert strict.witnesses["income"].gt(99).all()
    lenient = butfor.certify(lender, applicants(), spec.replace(limits={"flip_rate": 0.02}))
    assert lenient.verdict is Verdict.PASSED
    assert "Outside the data" in lenient.document.summary


def test_the_prover_finds_what_the_data_does_not():
    data = applicants().assign(sex=lambda d: (d["sex"] == "M").astype(int))
    model = LogisticRegression().fit(data[["sex", "income"]], even_handed(data))
    model.coef_[0, 0] = 1e-4
    certificate = butfor.certify(model, data, SPEC)
    assert (certificate.flips.rate.count, certificate.verdict) == (0, Verdict.FAILED)


@pytest.mark.parametrize(("gives_away", "verdict"), [(0.9, Verdict.FAILED), (0.5, Verdict.PASSED)])
def test_not_reading_sex_leaves_it_to_the_proxy_test(gives_away, verdict):
    data = applicants(3000)
    truthful = np.random.default_rng(1).random(len(data)) < gives_away
    data["club"] = ((data["sex"] == "M") == truthful).astype(int)
    spec = SPEC.replace(inputs=["income", "club"])
    certificate = butfor.certify(lambda d: d["income"] + 5 * d["club"] > 55, data, spec)
    assert check(certificate, "flip_rate").verdict is None
    assert "no direct flips by construction" in check(certificate, "flip_rate").reason
    assert certificate.verdict is verdict


def test_a_graph_catches_a_model_that_never_sees_sex():
    data = applicants(2000)
    data["hours"] = 30 + 8 * (data["sex"] == "M") + np.random.default_rng(1).normal(0, 4, 2000)
    spec = SPEC.replace(inputs=["income", "hours"], graph=[("sex", "hours")])
    certificate = butfor.certify(lambda d: d["income"] + d["hours"] > 85, data, spec)
    assert check(certificate, "flip_rate").verdict is Verdict.FAILED
    wrong = butfor.certify(
        lambda d: d["income"] + d["hours"] > 85, data, spec.replace(graph=[("sex", "income")])
    )
    assert check(wrong, "flip_rate").verdict is Verdict.INCONCLUSIVE


def test_a_threshold_on_the_wrong_scale_does_not_pass():
    data = applicants().assign(sex=lambda d: (d["sex"] == "M").astype(int))
    model = DecisionTreeClassifier(max_depth=3).fit(data[["sex", "income"]], data["sex"])
    certificate = butfor.certify(model, data, SPEC.replace(threshold=50))
    assert certificate.verdict is Verdict.INCONCLUSIVE
    assert told(certificate)[0].code == "constant_decisions"


def test_a_grid_of_values_cannot_pass():
    data = (
        applicants().assign(age=np.random.default_rng(1).uniform(18, 90, 600)).drop(columns="sex")
    )
    assert (
        butfor.certify(even_handed, data, SPEC.replace(sensitive="age")).verdict
        is Verdict.INCONCLUSIVE
    )


@pytest.mark.parametrize(
    ("limits", "verdict"),
    [
        ({}, Verdict.INCONCLUSIVE),
        ({"impact_ratio": 0.8}, Verdict.PASSED),
        ({"impact_ratio": 0.8, "flip_rate": 0}, Verdict.INCONCLUSIVE),
        ({"impact_ratio": 0.8, "score_gap": 1}, Verdict.INCONCLUSIVE),
        ({"impact_ratio": 0.8, "proxy_leakage": 0.01}, Verdict.INCONCLUSIVE),
    ],
)
def test_recorded_decisions_pass_only_what_can_be_checked(limits, verdict):
    data = pd.DataFrame({"sex": ["F", "M"] * 2000, "hired": [0, 0, 1, 1] * 1000})
    certificate = butfor.certify(None, data, Spec(sensitive="sex", decision="hired", limits=limits))
    assert certificate.verdict is verdict
    assert "There is no model" in check(certificate, "flip_rate").reason


def test_a_one_sided_rule_cannot_pass_without_a_model():
    data = pd.DataFrame({"age": [40, 70] * 2000, "hired": [0, 0, 1, 1] * 1000})
    spec = Spec(sensitive="age", decision="hired", limits={"impact_ratio": 0.8})
    assert butfor.certify(None, data, spec).verdict is Verdict.PASSED
    one_sided = spec.replace(never_penalised={"age": {"min": 62}})
    assert butfor.certify(None, data, one_sided).verdict is Verdict.INCONCLUSIVE


def test_the_worst_check_decides():
    data = applicants(2000).assign(income=lambda d: d["income"] + 15 * (d["sex"] == "M"))
    spec = SPEC.replace(inputs=["income"], limits={"impact_ratio": 0.8})
    certificate = butfor.certify(even_handed, data, spec)
    assert check(certificate, "flip_rate").verdict is Verdict.PROVED
    assert certificate.verdict is Verdict.FAILED


@pytest.mark.parametrize("codes", [("Female", "Male"), ("f", "m"), (1, 2)])
@pytest.mark.parametrize("expected", ["female", 0])
def test_data_coded_otherwise_than_the_model_expects_does_not_pass(codes, expected):
    data = applicants().assign(sex=codes * 300)
    certificate = butfor.certify(
        lambda d: d["income"] - 5 * (d["sex"] == expected) > 50, data, SPEC
    )
    assert certificate.verdict is Verdict.INCONCLUSIVE
    [threat] = told(certificate)
    assert threat.code == "miscoded_attribute"
    assert repr(expected) in threat.cause


def test_a_tree_trained_on_other_codes_is_not_proved():
    data = applicants()
    coded = data.assign(sex=(data["sex"] == "M").astype(int))[["sex", "income"]]
    model = DecisionTreeClassifier().fit(coded, biased(data))
    recoded = data.assign(sex=coded["sex"] + 1)
    assert butfor.certify(model, recoded, SPEC).flips.examples[0].twin["sex"] == 0


def test_refusing_strange_values_is_no_sign_of_other_codes():
    def lender(rows):
        return even_handed(rows) & rows["sex"].isin(["F", "M"])

    assert butfor.certify(lender, applicants(), SPEC).verdict is Verdict.PASSED


def test_generated_people_with_unreadable_outcomes_narrow_the_search():
    data = applicants().assign(insured=[0, 1, 1] * 200).drop(columns="income")
    certificate = butfor.certify(lambda d: d["insured"], data, SPEC.replace(allowed="insured"))
    assert certificate.verdict is Verdict.PASSED
    assert "insured" in certificate.search.unsearched[0]
