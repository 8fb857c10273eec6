import pickle

import numpy as np
import pandas as pd
import pytest

import butfor
from butfor import Spec
from butfor.errors import DataError, SpecError


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"sensitive": []}, "sensitive"),
        ({"allowed": ["sex"]}, "'sex' cannot be both sensitive and allowed"),
        ({"confidence": 95}, r"Did you mean 0\.95"),
        ({"alowed": ["income"]}, "Did you mean 'allowed'"),
        ({"limits": {"fliprate": 0.1}}, "Did you mean 'flip_rate'"),
        ({"limits": {"impact_ratio": 80}}, "impact_ratio.*80"),
        ({"limits": {"flip_rate": 1}}, "flip_rate"),
        ({"threshold": float("nan")}, "threshold"),
        ({"threshold": 0.5, "tolerance": 1}, "not both"),
        ({"graph": [("a", "b"), ("b", "a")]}, "cycle"),
        ({"domains": {"age": {"min": 9, "max": 1}}}, r"domains\.age.*above"),
        ({"domains": {"age": {"bins": [62, 40]}}}, "must rise"),
        ({"never_penalised": {"age": {"min": 62}}}, "not sensitive"),
        ({"strata": ["town"]}, "not allowed"),
    ],
)
def test_a_wrong_spec_is_refused_at_once(keys, message):
    with pytest.raises(SpecError, match=message):
        Spec(**{"sensitive": ["sex"]} | keys)


def test_toml_gives_the_same_spec_as_python(tmp_path):
    file = tmp_path / "spec.toml"
    file.write_text(
        'sensitive = ["sex"]\r\nfavorable = "yes"\r\ngraph = [["sex", "job"]]\r\n'
        "[domains.age]\r\nbins = [62]\r\n[limits]\r\nimpact_ratio = 0.8\r\n",
        encoding="utf-8-sig",
    )
    spec = Spec(
        sensitive=pd.Index(["sex"]),
        favorable=np.str_("yes"),
        graph=[("sex", "job")],
        domains={"age": {"bins": np.array([62])}},
        limits={"impact_ratio": 0.8},
    )
    assert Spec.from_toml(file) == spec == pickle.loads(pickle.dumps(spec))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sensitive = [sex]", "line 1"),
        ('[limits]\nflip_rate = 0\nsensitive = ["sex"]', "sensitive"),
        ("#" * 5_000_000, "limit"),
        ("a = " + "[" * 100_000, "not TOML"),
    ],
    ids=["unquoted", "key under a table", "too large", "too deep"],
)
def test_a_wrong_file_names_the_cause(tmp_path, text, message):
    (tmp_path / "spec.toml").write_text(text)
    with pytest.raises(SpecError, match=message):
        Spec.from_toml(tmp_path / "spec.toml")


@pytest.mark.parametrize(
    ("keys", "error", "message"),
    [
        ({"sensitive": ["sxe"]}, SpecError, "'sxe'.*Did you mean 'sex'"),
        ({"allowed": ["agee"]}, SpecError, "Did you mean 'age'"),
        ({"domains": {"sex": {"values": ["F", "X"]}}}, DataError, "'M', outside"),
        ({"sensitive": "age", "domains": {"age": {"max": 62}}}, DataError, "63"),
        ({"domains": {"sex": {"min": 0}}}, SpecError, "describes numbers"),
    ],
)
def test_the_spec_must_fit_the_data(keys, error, message):
    data = pd.DataFrame({"sex": ["F", "M", "F"], "age": [61, 62, 63]})
    with pytest.raises(error, match=message):
        butfor.twins(data, Spec(**{"sensitive": ["sex"]} | keys))


def test_no_rows():
    with pytest.raises(DataError, match="no rows"):
        butfor.twins(pd.DataFrame({"sex": []}), Spec(sensitive="sex"))
