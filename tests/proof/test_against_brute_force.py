"""On small models of every kind, the prover says what calling the real model on everyone says."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import xgboost
from hypothesis import given, settings
from hypothesis import strategies as st

from butfor import Spec, Verdict
from butfor.audit import prepare
from butfor.proof import attempt_proof, bound_gap, proving
from tests.proof.brute import brute_force
from tests.whitebox.models import LINEAR, TREES, cases

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture(autouse=True)
def search_alone(monkeypatch):
    """Most flips are in the data, where the search would not be needed."""
    monkeypatch.setattr(proving.Trials, "in_data", lambda *_: None)


@st.composite
def questions(draw, kinds):
    """A model, and a spec with any sensitive columns, one-sided or not."""
    case = draw(cases(kinds))
    sensitive = draw(
        st.sampled_from(["sex", "sex", "group", "age", "sex group", "age sex"])
    ).split()
    spec = case.spec.replace(sensitive=sensitive, allowed=case.data.columns.drop(sensitive))
    if spec.tolerance is not None:
        spec = spec.replace(favorable="higher", tolerance=draw(st.sampled_from([0.05, 1, 3])))
    protected = None
    if draw(st.booleans()):
        name = sensitive[0]
        value = draw(st.sampled_from(sorted(case.data[name].dropna().unique().tolist())))
        rule, protected = {"values": [value]}, (name, lambda other: other == value)
        if name == "age":
            rule, protected = {"min": 1, "max": 3}, (name, lambda age: 1 <= age <= 3)
        spec = spec.replace(never_penalised={name: rule})
    return replace(case, spec=spec), protected


def seen(column):
    return [*column.dropna().unique().tolist(), *[None] * column.hasnans]


def check(case, values, protected):
    flips, widest = brute_force(case.model, case.data, case.spec, values, protected)
    audit = case.audit()
    proof, gap = attempt_proof(audit, 60), bound_gap(audit, 60)
    assert proof.method in ("forest", "linear", "structure")
    assert proof.verdict is (Verdict.FAILED if flips else Verdict.PROVED), proof
    assert gap.settled
    rounding = 1e-4 * (1 + widest)
    if proof.method == "linear":
        rounding += gap.high - gap.low
    assert widest - rounding <= gap.low <= gap.high <= widest + rounding
    assert widest <= gap.high
    if flips:
        pair = pd.DataFrame([proof.witness.row, proof.witness.twin]).astype(case.data.dtypes)
        decisions = audit.model(pair).decision
        assert decisions[0] != decisions[1]
        assert set(proof.witness.changed) <= set(case.spec.sensitive)


def around_thresholds(audit, name):
    """Numbers on both sides of every split of a column, as near to it as its dtype allows."""
    body, column = audit.white_box.body, audit.table.frame[name]
    cuts = body.threshold[body.axis == audit.model.inputs.index(name)]
    cuts = np.append(cuts[np.abs(cuts) < 1e30], 0)
    if audit.population.domains([name])[name].whole:
        near = np.floor(cuts)[:, None] + [-1, 0, 1]
    else:
        cuts = cuts.astype(column.dtype)
        near = np.c_[np.nextafter(cuts, -np.inf), cuts, np.nextafter(cuts, np.inf)]
    return list(dict.fromkeys([*near.astype(column.dtype).ravel().tolist(), *seen(column)]))


@settings(max_examples=40)
@given(questions(TREES))
def test_forests_over_all_numbers(question):
    case, protected = question
    audit = case.audit()
    values = {name: seen(column) for name, column in case.data.items()}
    for name in ("group", "age", "income"):
        if name in case.spec.allowed and case.data[name].dtype != "category":
            values[name] = around_thresholds(audit, name)
    check(case, values, protected)


@settings(max_examples=40)
@given(questions(TREES + LINEAR * 4), st.integers(1, 12))
def test_any_model_over_the_values_of_a_few_people(question, people):
    """A small domain often has no flip, although the model reads the attribute."""
    case, protected = question
    data, few = case.data.copy(), {}
    for name in set(case.spec.allowed) & {"age", "income"}:
        few[name] = data[name].dropna().iloc[:people].unique().tolist()
        data[name] = np.resize(np.array(few[name], dtype=data[name].dtype), len(data))
    if data["group"].dtype != "category":
        few["group"] = [0, 1, 2]
    if data["sex"].dtype.kind == "i":
        few["sex"] = [0, 1]
    spec = case.spec.replace(domains={name: {"values": values} for name, values in few.items()})
    values = {name: seen(column) for name, column in data.items()}
    check(replace(case, data=data, spec=spec), values, protected)


@settings(max_examples=5)
@given(st.integers(0, 2**16), st.sampled_from(["sex", "age", "job"]), st.booleans())
def test_larger_forests_at_the_tolerance_and_threshold_where_flips_end(seed, sensitive, boosted):
    """Here the search has to prune, and just one cell or none is the answer."""
    rng = np.random.default_rng(seed)
    values = {"sex": [0, 1], "age": range(7), "job": list("abcdef"), "debt": [*range(5), np.nan]}
    values |= {"town": [*"vwxyz", None], "pay": [*range(4), np.nan]}
    rows = pd.MultiIndex.from_product(values.values(), names=list(values)).to_frame(index=False)
    rows = rows.astype({"job": "category", "town": "category"})
    data = rows.sample(400, random_state=seed)
    options = {"n_estimators": 25, "max_depth": 5, "enable_categorical": True, "n_jobs": 1}
    model = (xgboost.XGBRegressor if boosted else xgboost.XGBRFRegressor)(**options)
    model.fit(data, rng.normal(size=400) + data["age"] / 4 + data["sex"] / 2)
    scores = pd.Series(model.predict(rows))
    others = [name for name in values if name != sensitive]
    alike = scores.groupby([rows[name] for name in others], dropna=False, observed=True)
    least, most = alike.min(), alike.max()
    widest, highest = float((most - least).max()), float(most[most > least].max())

    def audit(**keys):
        domains = {"sex": {"values": [0, 1]}}
        domains |= {n: {"min": 0, "max": data[n].max()} for n in ("age", "debt", "pay")}
        return prepare(model, data, Spec(sensitive=sensitive, domains=domains, **keys))

    assert bound_gap(audit(tolerance=0), 600).low == pytest.approx(widest, abs=1e-5)
    for key, edge in (("tolerance", widest), ("threshold", highest)):
        assert attempt_proof(audit(**{key: edge - 2e-6}), 600).verdict is Verdict.FAILED
        assert attempt_proof(audit(**{key: edge + 2e-6}), 600).verdict is Verdict.PROVED
