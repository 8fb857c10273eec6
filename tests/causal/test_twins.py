"""Twins that follow a graph: exact with equations, and always valid values in the data's dtypes."""

import pickle
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression

import butfor
from butfor import Spec
from butfor.audit import prepare_data
from butfor.counterfactuals import twinner_for
from butfor.errors import DataError, SpecError
from tests.causal.worlds import IDENTIFIED

HOUSEHOLDS = pd.DataFrame(
    {
        "sex": ["m", "f", "f", "m", None],
        "role": ["Husband", "Wife", "Daughter", "Friend", "Wife"],
    }
)
ROLES = {"parents": ["sex"], "table": [["m", "Husband", "Son"], ["f", "Wife", "Daughter"]]}


def twins(data, **keys):
    return butfor.twins(data, Spec(**keys))


def test_a_twin_has_the_persons_own_noise():
    data = pd.DataFrame({"S": [0, 1], "X": [0.3, 2.5]})
    found = twins(data, sensitive="S", graph=[("S", "X")], equations={"X": lambda v: 2 * v["S"]})
    assert found["X"].tolist() == [2.3, 0.5]


def test_an_unchanged_function_leaves_every_bit():
    data = IDENTIFIED["linear"].run(200, 0)
    graph, equations = [("s", "x"), ("c", "x")], {"x": lambda v: 7.3 * v["c"]}
    assert twins(data, sensitive="s", graph=graph, equations=equations)["x"].tolist() == list(
        data.x
    )


@pytest.mark.parametrize("name", ["linear", "allowed and forbidden"])
def test_true_equations_give_the_true_twins(name):
    world = IDENTIFIED[name]
    equations = {"a": lambda v: v.s + 0.5 * v.c, "x": lambda v: 0.6 * v.s + 0.8 * v.a}
    found = butfor.twins(world.run(500, 0), world.spec(equations=equations))
    np.testing.assert_allclose(found, world.twins(500, 0), atol=1e-12)


def test_a_mechanism_need_not_be_additive():
    @dataclass
    class Scaled:
        def noise(self, parents, values):
            return values / (1 + parents["s"])

        def evaluate(self, parents, noise):
            return noise * (1 + parents["s"])

    data = pd.DataFrame({"s": [0, 1], "x": [1.5, 5.0]})
    assert twins(data, sensitive="s", equations={"x": Scaled()})["x"].tolist() == [3.0, 2.5]


def test_a_lookup_table_rewrites_what_it_lists():
    roles = {"role": {"values": ["Husband", "Wife", "Son", "Daughter", "Friend"]}}
    found = twins(HOUSEHOLDS, sensitive="sex", equations={"role": ROLES}, domains=roles)
    assert found["role"].tolist() == ["Wife", "Husband", "Son", "Friend", "Wife", "Husband"]


def test_a_function_leaves_alone_those_it_does_not_describe():
    equations = {"role": lambda v: v["sex"].map({"m": "Husband", "f": "Wife"})}
    found = twins(HOUSEHOLDS, sensitive="sex", equations=equations)
    assert found["role"].tolist() == ["Wife", "Husband", "Daughter", "Friend", "Wife", "Husband"]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"graph": [("sex", "rol")]}, "Did you mean 'role'"),
        ({"equations": {"role": ROLES}}, "gives 'Son', which the column does not take"),
        ({"equations": {"role": ROLES | {"table": [["m", "Husband"]]}}}, "no row for 'sex' = 'f'"),
        ({"equations": {"role": lambda v: v["age"]}}, "raised KeyError"),
        ({"equations": {"role": lambda v: ["Wife"] * 99}}, "one value for each row"),
        ({"equations": {"sex": lambda v: 1}}, "is sensitive"),
        ({"equations": {"role": LinearRegression()}}, "predict_proba"),
        ({"graph": [("role", "sex")], "equations": {"role": ROLES}}, "cycle"),
        ({"graph": [("role", "sex")], "equations": {"role": len}}, "no parents"),
    ],
)
def test_mistakes_are_named(keys, message):
    with pytest.raises(SpecError, match=message):
        twins(HOUSEHOLDS, sensitive="sex", **keys)


@pytest.fixture(scope="module")
def mixed():
    """A child of s in each dtype, and a spec in which all of them change."""
    generator, rows = np.random.default_rng(0), 600
    s = generator.integers(0, 3, rows)
    level = np.clip(s + generator.integers(-1, 2, rows), 0, 2)
    gaps = generator.random(rows) < 0.1 * (1 + s)
    text = np.array(["a", "b", "c"])[level]
    data = pd.DataFrame(
        {
            "s": pd.Series(np.array(["x", "y", "z"])[s]).mask(generator.random(rows) < 0.05),
            "text": pd.Series(text).mask(gaps),
            "objects": pd.Series(text, dtype=object),
            "category": pd.Categorical(text, categories=["c", "unused", "a", "b"]),
            "ordered": pd.Categorical(text, categories=["c", "b", "a"], ordered=True),
            "flag": level > 0,
            "maybe": pd.Series(level > 0, dtype="boolean").mask(gaps),
            "codes": np.array([3, 17, 40], dtype=np.int16)[level],
            "float_codes": np.where(gaps, np.nan, level * 10.0),
            "many_codes": generator.integers(0, 500, rows) * 7 + 700 * s,
            "byte": np.minimum(generator.integers(0, 200, rows) + 30 * s, 255).astype(np.uint8),
            "count": pd.Series(generator.poisson(30 + 9 * s), dtype="Int64").mask(gaps),
            "share": np.minimum(generator.random(rows) * 0.8 + s / 9, 1).astype(np.float32),
            "empty": np.nan,
            "constant": 1.5,
        }
    )
    domains = {"byte": {"kind": "integer"}, "count": {"min": 0}, "share": {"min": 0, "max": 1}}
    graph = [("s", name) for name in data.columns[1:]] + [("text", "share"), ("count", "share")]
    return data, Spec(sensitive="s", graph=graph, domains=domains)


@pytest.fixture(scope="module")
def fitted(mixed):
    return butfor.fit_mechanisms(*mixed)


def test_twins_keep_dtypes_and_hold_only_possible_values(mixed, fitted):
    data, spec = mixed
    before = data.copy()
    found = butfor.twins(data, spec, mechanisms=fitted)
    pd.testing.assert_frame_equal(data, before)
    pd.testing.assert_series_equal(found.dtypes, data.dtypes)
    for name in data.columns.drop(["empty", "constant"]):
        assert not found[name].equals(data[name].take(found.index)), name
        if name not in spec.domains:
            assert set(found[name].dropna()) <= set(data[name].dropna()), name
    assert found["share"].between(0, 1).all()
    # Out of range, a byte would wrap round.
    assert (found["byte"] - data["byte"].take(found.index).astype(int)).abs().max() < 100


def test_own_value_gives_the_row_back(mixed, fitted):
    data, spec = mixed
    known = data.dropna(subset="s")
    twinner = twinner_for(prepare_data(data, spec, mechanisms=fitted))
    own = known["s"].map({"x": 0, "y": 1, "z": 2}).to_numpy()
    pd.testing.assert_frame_equal(twinner.make(known, own), known, check_exact=True)


def test_a_twin_does_not_depend_on_its_batch(mixed, fitted):
    data, spec = mixed
    twinner = twinner_for(prepare_data(data, spec, mechanisms=pickle.loads(pickle.dumps(fitted))))
    whole = twinner.make(data, np.ones(len(data), dtype=int))
    for rows in ([5], [599, 3, 3], list(range(100, 137))):
        part = twinner.make(data.take(rows), np.ones(len(rows), dtype=int))
        pd.testing.assert_frame_equal(part, whole.take(rows), check_exact=True)


def test_unchanged_parents_give_an_unchanged_child():
    generator = np.random.default_rng(0)
    data = pd.DataFrame({"s": generator.integers(0, 2, 500)})
    data["m"] = generator.random(500) < 0.3 + 0.3 * data["s"]
    data["x"] = data["m"] + generator.normal(size=500)
    found = twins(data, sensitive="s", graph=[("s", "m"), ("m", "x")]).reset_index(drop=True)
    assert ((found["x"] != data["x"]) == (found["m"] != data["m"])).all()
    assert 0.2 < (found["m"] != data["m"]).mean() < 0.4


def test_one_hot_attributes_and_one_attribute_causing_another():
    data = pd.DataFrame({"r_a": [1, 0] * 4, "r_b": [0, 1] * 4, "age": [0, 0, 1, 1] * 2})
    data["x"] = 0.5 + 2 * data["r_b"] + 10 * data["age"]
    for cause in ("r", "r_b"):
        graph = [(cause, "x"), (cause, "age"), ("age", "x")]
        found = twins(data, sensitive=["r", "age"], one_hot={"r": ["r_a", "r_b"]}, graph=graph)
        assert len(found) == 3 * len(data)
        np.testing.assert_allclose(found["x"], 0.5 + 2 * found.r_b + 10 * found.age, atol=1e-4)


def test_estimators_stand_in_for_the_chosen_form():
    world = IDENTIFIED["linear"]
    data = world.run(500, 0).assign(m=lambda v: np.where(v.x > 1, "high", "low"))
    graph = [*world.spec().graph, ("a", "m")]
    equations = {"a": LinearRegression(), "x": LinearRegression(), "m": LogisticRegression()}
    theirs = twins(data, sensitive="s", graph=graph, equations=equations)
    spec = Spec(sensitive="s", graph=graph)
    ours = butfor.twins(data, spec, mechanisms=butfor.fit_mechanisms(data, spec, linear=True))
    np.testing.assert_allclose(theirs["x"], ours["x"], atol=1e-6)
    assert (theirs["m"] == ours["m"]).mean() > 0.97 > (theirs["m"] == data["m"].to_numpy()).mean()


def test_linear_twins_agree_with_dowhy():
    # From dowhy 0.14: gcm.counterfactual_samples, with linear additive noise models and s set to 1.
    data = IDENTIFIED["linear"].run(1_000, 0)
    spec = IDENTIFIED["linear"].spec()
    found = butfor.twins(data, spec, mechanisms=butfor.fit_mechanisms(data, spec, linear=True))
    theirs = [0.9579986, -0.93749834, 2.65194426, 2.45621241]
    np.testing.assert_allclose(found["x"][found["s"] == 1].head(4), theirs, atol=1e-6)


def test_fitted_mechanisms_serve_any_allowed_set_but_no_other_graph_or_data():
    world = IDENTIFIED["allowed and forbidden"]
    data, spec = world.run(300, 0), world.spec()
    fitted = butfor.fit_mechanisms(data, spec)
    for each in (spec, spec.replace(allowed=[])):
        pd.testing.assert_frame_equal(
            butfor.twins(data, each, mechanisms=fitted), butfor.twins(data, each)
        )
    with pytest.raises(SpecError, match="differs in 'graph'"):
        butfor.twins(data, spec.replace(graph=spec.graph[1:]), mechanisms=fitted)
    with pytest.raises(DataError, match="other data"):
        butfor.twins(world.run(300, 1), spec, mechanisms=fitted)


def test_equations_need_no_data_and_fitting_does():
    spec = Spec(
        sensitive="s", graph=[("s", "x")], domains={"s": {"values": [0, 1]}, "x": {"max": 9}}
    )
    with pytest.raises(DataError, match="needs an equation"):
        twinner_for(prepare_data(None, spec))
    twinner = twinner_for(prepare_data(None, spec.replace(equations={"x": lambda v: 2 * v.s})))
    made = twinner.make(pd.DataFrame({"s": [0, 0], "x": [0.3, 8.0]}), np.array([1, 1]))
    assert made["x"].tolist() == [2.3, 9.0]
