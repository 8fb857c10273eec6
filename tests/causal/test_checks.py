"""The data contradicts a wrong graph, and seldom a true one."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

import butfor
from butfor import Spec
from butfor.audit import prepare
from tests.causal.worlds import CHAIN, IDENTIFIED, World, normal, pick

WINDING = World(
    CHAIN
    | {
        "k": (("a",), lambda v, u: pick(np.outer(v.a, [1, 0, -1]), u)),
        "y": (("k", "x"), lambda v, u: v.k + np.tanh(v.x) + normal(u)),
        "z": (("x",), lambda v, u: v.x**2 / 4 + normal(u)),
    },
    lambda v: v.y > 1,
)


def findings(data, spec):
    check = prepare(lambda rows: np.ones(len(rows)), data, spec).check_graph()
    return {(finding.kind, *finding.nodes) for finding in check.findings}


def test_a_true_graph_is_seldom_rejected():
    assert sum(bool(findings(WINDING.run(1_000, seed), WINDING.spec())) for seed in range(20)) <= 1


def test_a_missing_edge_is_found_and_nothing_passes():
    world = IDENTIFIED["linear"]
    spec = world.spec(graph=[("s", "a"), ("c", "a"), ("a", "x")], allowed=["a"])
    flips = butfor.flip_test(world.decide, world.run(2_000, 0), spec)
    assert flips.rate.count == 0
    assert [finding.nodes for finding in flips.graph.check.findings] == [("s", "x")]
    assert flips.graph.bounds_for_verdict == (0, None)


@pytest.mark.parametrize("spread_only", [False, True])
@pytest.mark.parametrize("edges", [[], [("c", "proxy")]])
def test_an_input_tied_to_the_attribute_needs_a_path(edges, spread_only):
    data, noise = IDENTIFIED["linear"].run(2_000, 0), np.random.default_rng(1).normal(size=2_000)
    data["proxy"] = noise * (1 + data.s) if spread_only else noise + data.s / 2
    spec = IDENTIFIED["linear"].spec()
    assert findings(data, spec.replace(graph=[*spec.graph, *edges])) == {("no_path", "s", "proxy")}


def test_an_input_tied_only_through_an_allowed_one_may_be_left_out():
    data = IDENTIFIED["linear"].run(2_000, 0)[["s", "a"]]
    data["other"] = data.a + np.random.default_rng(1).normal(size=2_000)
    assert findings(data, Spec(sensitive="s", allowed="a", graph=[("s", "a")])) == set()


def test_a_trivial_tie_among_very_many_people_is_no_finding():
    generator = np.random.default_rng(0)
    data = pd.DataFrame({"s": generator.integers(0, 2, 500_000), "a": 0})
    data["x"] = 0.02 * data.s + generator.normal(size=len(data))
    assert abs(data.x.corr(data.s)) * len(data) ** 0.5 > 5
    assert findings(data, Spec(sensitive="s", allowed="a", graph=[("s", "a")])) == set()


@pytest.mark.parametrize(
    ("name", "equation"),
    [
        ("only the spread", LinearRegression()),
        ("curved", LinearRegression()),
        ("linear", lambda v: v.a),
    ],
)
def test_a_mechanism_that_fits_badly_is_found(name, equation):
    world = IDENTIFIED[name]
    assert ("mechanism", "x") in findings(
        world.run(2_000, 0), world.spec(equations={"x": equation})
    )


def test_a_table_that_is_back_to_front_is_found():
    data = pd.DataFrame({"sex": ["m", "f"] * 5, "title": ["Mr", "Ms"] * 5})
    table = {"parents": ["sex"], "table": [["f", "Mr"], ["m", "Ms"]]}
    assert findings(data, Spec(sensitive="sex", equations={"title": table})) == {
        ("mechanism", "title")
    }


def test_a_value_that_nobody_has_cannot_be_fitted():
    world = IDENTIFIED["linear"]
    spec = world.spec(domains={"s": {"values": [0, 1, 2]}})
    assert findings(world.run(500, 0), spec) == {("too_few", "s")}
