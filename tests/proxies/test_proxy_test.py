import json
import warnings

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from threadpoolctl import threadpool_limits

import butfor
from butfor import Verdict
from butfor.certificate.checks.proxies import proxy_check
from butfor.errors import SpecError
from butfor.record.proxies import ProxiesRecord
from tests.proxies.worlds import audit, draw, noise, sigmoid


@pytest.fixture(scope="module")
def people():
    random = np.random.default_rng(0)
    sex = random.integers(2, size=3000)
    columns = {"income": random.normal(sex), "hobby": random.normal(sex)} | noise(random, 3000, 2)
    return pd.DataFrame({"sex": sex} | columns)


def lender(rows):
    return rows["income"] + rows["hobby"] > 1


def test_only_the_models_inputs_are_tested(people):
    spec = butfor.Spec(sensitive="sex", allowed="income", inputs=["income", "noise1"])
    spec = spec.replace(limits={"proxy_leakage": 0.05})
    proxies = butfor.proxy_test(lambda rows: rows["income"] > 0, people, spec)
    assert proxies.other_inputs == ("noise1",)
    assert proxy_check(proxies, spec).verdict is Verdict.PASSED
    assert proxies.inputs.empty


def test_check_does_not_apply_without_other_inputs(people):
    spec = butfor.Spec(sensitive="sex", allowed=["income", "hobby"], inputs=["income", "hobby"])
    proxies = butfor.proxy_test(lender, people, spec)
    assert proxies.leakage["sex"].high == 0
    assert proxy_check(proxies, spec).verdict is None
    recorded = butfor.Spec(sensitive="sex", decision="approved")
    proxies = butfor.proxy_test(None, people.assign(approved=lender), recorded)
    assert proxy_check(proxies, recorded).verdict is None
    assert proxy_check(None, recorded).verdict is None


def test_allowed_variables_that_give_the_group_away_are_inconclusive():
    s = np.arange(2000) % 2
    found, check = audit(s, {"c": s}, {"a": s})
    assert found.explained_by_allowed["s"] > 0.95
    assert check.verdict is Verdict.INCONCLUSIVE
    assert "allowed list" in check.next_step


def test_one_group_is_undefined():
    found, check = audit([0] * 500, {"c": np.arange(500)}, domains={"s": {"values": [0, 1]}})
    assert found.leakage["s"].value is None
    assert check.verdict is Verdict.INCONCLUSIVE


def test_the_limit_is_the_specs(people):
    spec = butfor.Spec(sensitive="sex", allowed="income")
    proxies = butfor.proxy_test(lender, people, spec)
    verdicts = [
        proxy_check(proxies, spec.replace(limits={"proxy_leakage": limit})).verdict
        for limit in (0.05, proxies.leakage["sex"].value, 0.3)
    ]
    assert verdicts == [Verdict.FAILED, Verdict.INCONCLUSIVE, Verdict.PASSED]


def test_adjusted_gap_agrees_with_least_squares():
    random = np.random.default_rng(0)
    a = random.uniform(-1, 1, 8000)
    s = draw(random, sigmoid(2 * a))
    approved = draw(random, 0.5 + 0.3 * a - 0.1 * s)
    found, _ = audit(s, {}, {"a": a}, extra={"approved": approved}, reference={"s": 0})
    fitted = sm.OLS(approved, sm.add_constant(np.c_[s, a])).fit(cov_type="HC1")
    (gap,) = found.gaps.itertuples()
    assert gap.gap == pytest.approx(approved[s == 1].mean() - approved[s == 0].mean())
    assert [gap.low, gap.high] == pytest.approx(fitted.conf_int()[1], abs=0.005)


def test_same_result_for_any_batch_size_index_or_thread_count(people):
    spec = butfor.Spec(sensitive="sex", allowed="income")
    first = butfor.proxy_test(lender, people, spec, sample=2500).record()
    with threadpool_limits(2):
        second = butfor.proxy_test(
            lender, people.set_axis([7] * 3000), spec, sample=2500, batch_size=70
        )
    assert first == second.record()
    assert "2,500 of the 3,000 rows" in first.assumptions[0]
    assert ProxiesRecord.model_validate(json.loads(first.model_dump_json())) == first


def test_a_sample_that_is_too_small_is_refused(people):
    with pytest.raises(SpecError, match="sample must be"):
        butfor.proxy_test(lender, people, butfor.Spec(sensitive="sex"), sample=0)


CELLS = st.sampled_from(
    [
        st.floats(),
        st.integers(-(2**62), 2**62),
        st.none() | st.sampled_from("abc"),
        st.booleans(),
        st.none(),
    ]
)


@given(st.data(), st.integers(2, 40))
def test_a_few_rows_of_anything_never_pass(data, rows):
    def column():
        return data.draw(st.lists(data.draw(CELLS), min_size=rows, max_size=rows))

    with warnings.catch_warnings():
        warnings.simplefilter("error")
        found, check = audit(np.arange(rows) % 3, {"c": column(), "d": column()}, {"a": column()})
    assert not check.verdict.ok
    assert "Leakage through" in repr(found)


def test_census_leakage_is_at_least_what_boosted_trees_find(shared_data):
    from sklearn.ensemble import HistGradientBoostingClassifier
    from sklearn.metrics import log_loss

    data = pd.read_parquet(shared_data / "acs/ACSIncome.test.parquet").sample(
        16_000, random_state=0
    )
    allowed, others = ["SCHL", "WKHP"], ["OCCP", "RELP", "MAR"]
    fitted, held_out = data[:8000], data[8000:]
    losses = []
    for columns in (allowed, allowed + others):
        trees = HistGradientBoostingClassifier(max_iter=50, max_leaf_nodes=12)
        trees.fit(fitted[columns], fitted["SEX"])
        losses.append(log_loss(held_out["SEX"], trees.predict_proba(held_out[columns])))
    spec = butfor.Spec(sensitive="SEX", allowed=allowed, inputs=allowed + others, decision="PINCP")
    proxies = butfor.proxy_test(None, fitted, spec)
    assert 0 < proxies.leakage["SEX"].value - (1 - losses[1] / losses[0]) < 0.06
    assert proxies.inputs["input"][0] == "OCCP"
