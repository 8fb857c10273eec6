"""A failure through the graph never rests on a mechanism that the data does not bear out."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

import butfor
from butfor import Spec, Verdict
from butfor.certificate.checks.flips import flip_check, gather_flip_evidence
from butfor.perturb import prepare

ROWS = 2_000
CHAIN = Spec(sensitive="s", graph=[("s", "x")], inputs=["s", "x"])


def verdict(model, data, spec):
    audit = prepare(model, data, spec)
    return flip_check(gather_flip_evidence(audit, timeout=10), audit).verdict


def drawn(columns):
    generator = np.random.default_rng(0)
    data = pd.DataFrame(generator.normal(size=(ROWS, len(columns))), columns=list(columns))
    return data.assign(s=generator.integers(0, 2, ROWS))


@pytest.mark.parametrize(("effect", "expected"), [(0, Verdict.INCONCLUSIVE), (1, Verdict.FAILED)])
def test_groups_of_one_neither_make_a_failure_nor_hide_one(effect, expected):
    data = drawn("x")
    data["x"] += effect * data.s
    data.loc[:5, "s"], data.loc[:5, "x"] = np.arange(2, 8), [2, 2, 2, -2, -2, -2]
    assert verdict(lambda v: v.x > 0, data, CHAIN) is expected


@pytest.mark.parametrize("equation", [LinearRegression(), lambda v: 2 * v.s])
@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (lambda v: v.x / (1 + 2 * v.s) - v.s > 0.5, Verdict.INCONCLUSIVE),  # the person's own noise
        (lambda v: v.x + 20 * v.s > 10, Verdict.FAILED),
    ],
)
def test_a_bad_fit_neither_makes_a_failure_nor_hides_one(equation, model, expected):
    data = drawn("x")
    data["x"] = (data.x + data.s) * (1 + 2 * data.s)
    assert verdict(model, data, CHAIN.replace(equations={"x": equation})) is expected


@pytest.mark.parametrize(("cause", "expected"), [("a", "INCONCLUSIVE"), ("c", "FAILED")])
def test_a_missing_edge_matters_only_if_it_could_account_for_the_effect(cause, expected):
    data = drawn("acx")
    data["a"] += data.s
    data["x"] += data.a if cause == "a" else data.s + data.c
    spec = Spec(sensitive="s", allowed="a", graph=[("s", "a"), ("s", "x")])
    assert butfor.flip_test(lambda v: v.x > 0, data, spec).graph.contradicted
    assert verdict(lambda v: v.x > 0, data, spec).name == expected


def test_the_prover_does_not_fail_a_model_on_an_error_of_fitting():
    data = drawn("x")
    assert butfor.flip_test(lambda v: v.x > 0, data, CHAIN).rate.count
    assert butfor.prove(lambda v: v.x > 0, data, CHAIN).verdict is Verdict.INCONCLUSIVE
