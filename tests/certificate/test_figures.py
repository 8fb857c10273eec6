"""A check carries the figure that its verdict turns on."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

import butfor
from butfor import Spec
from butfor.errors import NotGenuineError

LIMITS = {"impact_ratio": 0.8, "parity_difference": 0.1}
SPEC = Spec(sensitive="race", decision="hired", limits=LIMITS)


def hires(**counts):
    """Each group's people who were hired, and who were not."""
    rows = [(race, 1) for race, (yes, _) in counts.items() for _ in range(yes)]
    rows += [(race, 0) for race, (_, no) in counts.items() for _ in range(no)]
    return pd.DataFrame(rows, columns=["race", "hired"])


def by_name(checks):
    return {check.name: check for check in checks}


def test_group_checks_are_in_the_units_of_their_limits():
    certificate = butfor.certify(None, hires(a=(60, 140), b=(120, 80)), SPEC)
    for name, expected in (("impact_ratio", 0.5), ("parity_difference", 0.3)):
        check = by_name(certificate.document.checks)[name]
        assert check.low < check.value == pytest.approx(expected)
        assert check.value < check.high
        assert not check.low <= check.limit <= check.high
        assert (check.attribute, check.group, check.reference) == ("race", "a", "b")
        assert check.in_summary
    assert not by_name(certificate.checks)["flip_rate"].in_summary


def test_the_flip_rate_has_its_one_sided_bounds():
    people = pd.DataFrame({"sex": ["F", "M"] * 50, "income": np.arange(100)})
    spec = Spec(sensitive="sex", allowed="income")
    certificate = butfor.certify(lambda it: it.income + 10 * (it.sex == "M") >= 50, people, spec)
    check = by_name(certificate.checks)["flip_rate"]
    low = binomtest(10, 100, alternative="greater").proportion_ci().low
    high = binomtest(10, 100, alternative="less").proportion_ci().high
    assert (check.value, check.low, check.high) == pytest.approx((0.1, low, high))


def test_a_figure_about_a_tiny_group_is_not_stored():
    certificate = butfor.certify(None, hires(a=(380, 20), b=(190, 10), c=(0, 7)), SPEC)
    whole = by_name(certificate.checks)["parity_difference"]
    assert (whole.group, whole.value) == ("c", pytest.approx(0.95))
    stored = by_name(certificate.document.checks)["parity_difference"]
    assert stored.verdict is whole.verdict
    figure = ["value", "low", "high", "attribute", "group", "reference"]
    assert {getattr(stored, key) for key in figure} == {None}
    assert certificate.tables()["checks"][figure].isna().all(axis=None)
    assert certificate.stored(disclose=True).checks == certificate.checks


def test_a_figure_about_a_thin_error_rate_is_not_stored():
    data = hires(a=(100, 100), b=(100, 100))
    # Only six of group a deserved it, and all of those were refused.
    data["good"] = np.where(data["race"] == "a", data.index >= 294, data["hired"]).astype(int)
    data.loc[:99, "hired"] = [0] * 90 + [1] * 10
    certificate = butfor.certify(None, data, SPEC.replace(label="good"))
    whole, stored = by_name(certificate.checks), by_name(certificate.document.checks)
    assert whole["error_rate_difference"].metric == "fnr"
    assert whole["error_rate_difference"].value == 1
    assert stored["error_rate_difference"].value is None
    assert stored["parity_difference"].value == pytest.approx(0.45)


def test_a_thin_bin_of_a_recorded_score_is_not_stored():
    data = hires(a=(100, 100), b=(100, 100))
    data["logged"] = np.where(data["hired"], 0.95, 0.15)
    # The model gives nobody this score. Six of group a who have it do badly, and 50 of b do well.
    data.loc[[*range(100, 150), *range(200, 206)], "logged"] = 0.65
    data["skill"] = data["hired"] + data.index / 1_000
    spec = Spec(
        sensitive="race",
        allowed="skill",
        inputs=["skill"],
        score="logged",
        threshold=0.5,
        label="hired",
        limits={"calibration_difference": 0.1},
    )
    certificate = butfor.certify(lambda it: np.where(it["skill"] >= 1, 0.95, 0.15), data, spec)
    name = "recorded_calibration_difference"
    whole, stored = by_name(certificate.checks)[name], by_name(certificate.document.checks)[name]
    assert (whole.value, whole.group) == (1, "a")
    assert "0 of 6" in whole.reason
    assert (stored.verdict, stored.value, stored.group) == (whole.verdict, None, None)
    assert "0 of 6" not in certificate.document.model_dump_json()


def test_verify_notices_a_changed_figure(tmp_path):
    data = hires(a=(60, 140), b=(120, 80))
    path = butfor.certify(None, data, SPEC).save(tmp_path)
    stored = json.loads(path.read_text())
    next(it for it in stored["checks"] if it["name"] == "impact_ratio")["value"] = 0.79
    path.write_text(json.dumps(stored))
    with pytest.raises(NotGenuineError, match=r"checks\.\d+\.value"):
        butfor.verify(path, data=data)
