import re
from itertools import product

import numpy as np
import pandas as pd
import pytest

from butfor import Verdict
from butfor.certificate.checks import pairs
from tests.groups.people import checks, confusions, measured, selections

LIMITS = {
    "impact_ratio": 0.8,
    "parity_difference": 0.1,
    "error_rate_difference": 0.1,
    "calibration_difference": 0.1,
}
EVEN = dict.fromkeys(["tn", "fp", "fn", "tp"], 2000)


def selection_verdicts(data, least_share=0.0, **keys):
    found = checks(data, limits=LIMITS | {"min_group_share": least_share}, **keys)
    return {found[name].verdict for name in ("impact_ratio", "parity_difference")}


@pytest.mark.parametrize(
    ("groups", "least_share", "verdict"),
    [
        ({"a": (500, 1000), "b": (510, 1000)}, 0, Verdict.PASSED),
        ({"a": (5, 10), "b": (5, 10)}, 0, Verdict.INCONCLUSIVE),
        ({"a": (25, 50), "b": (0, 50)}, 0, Verdict.FAILED),
        ({"a": (25, 50), "b": (25, 50), "c": (1, 1)}, 0, Verdict.INCONCLUSIVE),
        ({"a": (50, 5000), "b": (50, 5000), "c": (1, 1)}, 0, Verdict.INCONCLUSIVE),
        ({"a": (2500, 5000), "b": (2500, 5000), "c": (0, 1)}, 0, Verdict.INCONCLUSIVE),
        ({"a": (2500, 5000), "b": (2500, 5000), "c": (0, 1)}, 0.01, Verdict.PASSED),
        ({"a": (2500, 5000), "b": (0, 50)}, 0.02, Verdict.FAILED),
        ({"a": (2500, 5000), "b": (25, 50)}, 0.02, Verdict.INCONCLUSIVE),
        ({"a": (250_000, 500_000), "b": (2500, 5000)}, 0.02, Verdict.PASSED),
        ({"a": (2500, 5000), "b": (2500, 5000), "c": (50, 150)}, 0.02, Verdict.INCONCLUSIVE),
        ({"a": (2500, 5000), "b": (2500, 5000), "c": (7, 20)}, 0.02, Verdict.PASSED),
        ({"a": (0, 5000), "b": (0, 5000)}, 0, Verdict.INCONCLUSIVE),
        ({"a": (5000, 5000), "b": (5000, 5000)}, 0, Verdict.INCONCLUSIVE),
    ],
)
def test_limits_on_selection_rates(groups, least_share, verdict):
    assert selection_verdicts(selections(**groups), least_share) == {verdict}


@pytest.mark.parametrize(
    ("reference", "verdict"),
    [(None, "FAILED"), ("a", "FAILED"), ("b", "PASSED"), ("c", "FAILED"), ("tiny", "FAILED")],
)
def test_groups_are_judged_on_both_sides_of_a_large_reference_or_else_in_pairs(reference, verdict):
    data = selections(a=(4300, 10_000), b=(5000, 10_000), c=(5800, 10_000), tiny=(1, 2))
    named = {"group": reference} if reference else {}
    assert selection_verdicts(data, 0.02, reference=named) == {Verdict[verdict]}


@pytest.mark.parametrize("least_share", [0, 0.02, 0.2, 0.9])
def test_no_min_group_share_hides_a_small_group_that_is_far_behind(least_share):
    data = selections(white=(26_100, 34_800), black=(3450, 4600), aian=(180, 600))
    check = checks(data, limits=LIMITS | {"min_group_share": least_share})["impact_ratio"]
    assert check.verdict is Verdict.FAILED
    assert (check.group, check.value) == ("aian", pytest.approx(0.3 / 0.75))


def test_a_pass_names_the_groups_that_it_could_not_clear_and_no_others():
    data = selections(a=(50_000, 100_000), b=(50_000, 100_000), c=(1000, 2000), d=(1, 1), e=(2, 5))
    check = checks(data.replace({"group": {"e": None}}), limits=LIMITS)["impact_ratio"]
    assert check.verdict is Verdict.PASSED
    assert re.findall(r"group = (\w+)", check.reason.split("small")[1]) == ["d", "unknown"]


def four_attributes(seed, rate):
    """40,000 people with the shares of real mortgage applicants, as a frequency table."""
    shares = {
        "race": {"w": 0.717, "b": 0.07, "a": 0.067, "n": 0.004, "p": 0.002, None: 0.14},
        "eth": {"non": 0.76, "hisp": 0.1, None: 0.14},
        "sex": {"m": 0.5, "f": 0.4, None: 0.1},
        "age": {"young": 0.7, "old": 0.2, None: 0.1},
    }
    cells = pd.DataFrame(product(*shares.values()), columns=list(shares))
    rng = np.random.default_rng(seed)
    n = rng.multinomial(40_000, np.prod([*product(*(it.values() for it in shares.values()))], 1))
    chosen = rng.binomial(n, rate(cells))
    return pd.concat([cells.assign(decision=1, n=chosen), cells.assign(decision=0, n=n - chosen)])


def test_a_coin_flip_with_four_attributes_passes_and_a_gap_in_two_of_them_fails():
    def verdict(seed, rate):
        keys = {"sensitive": ["race", "eth", "sex", "age"], "limits": {"impact_ratio": 0.8}}
        return checks(four_attributes(seed, rate), **keys)["impact_ratio"].verdict

    assert [verdict(seed, lambda _: 0.5) for seed in range(3)] == [Verdict.PASSED] * 3
    hidden = verdict(0, lambda it: 0.5 - 0.25 * ((it.eth == "hisp") & (it.age == "old")))
    assert hidden is Verdict.FAILED


def test_weighted_counts_agree_with_their_rates():
    data = pd.DataFrame({"group": list("aabb"), "decision": [1, 0] * 2, "w": [0.1, 0.3, 2, 2]})
    data = data.assign(n=500)
    reason = checks(data, weight="w", limits=LIMITS)["impact_ratio"].reason
    assert "25.0% of group = a (50 of 200 by weight, from 1,000 people)" in reason
    row = measured(data, weight="w").table.iloc[1]
    assert [row["weighted_count"], row["weighted_total"]] == pytest.approx([50, 200])


def test_a_tiny_group_on_top_does_not_hide_a_clear_gap():
    assert selection_verdicts(selections(a=(300, 1000), b=(600, 1000), c=(1, 1))) == {
        Verdict.FAILED
    }


def test_intersections_are_judged():
    data = pd.DataFrame(
        {"sex": [0, 0, 1, 1], "race": [0, 1] * 2, "decision": [0, 1, 1, 0], "n": 900}
    )
    assert selection_verdicts(data, sensitive=["sex", "race"]) == {Verdict.FAILED}


def test_unknown_people_are_judged_but_are_no_second_group():
    data = selections(a=(2500, 5000), b=(2500, 5000), c=(100, 5000))
    assert selection_verdicts(data.replace({"group": {"c": None}})) == {Verdict.FAILED}
    data = selections(a=(2500, 5000), b=(2500, 5000), c=(1, 2)).replace({"group": {"b": None}})
    assert selection_verdicts(data, 0.01) == {Verdict.INCONCLUSIVE}


def test_a_declared_group_with_nobody_in_it_cannot_pass():
    data, domains = selections(a=(2500, 5000), b=(2500, 5000)), {"group": {"values": list("abc")}}
    check = checks(data, limits=LIMITS | {"min_group_share": 0}, domains=domains)["impact_ratio"]
    assert check.verdict is Verdict.INCONCLUSIVE
    assert "nobody in group = c" in check.reason


@pytest.mark.parametrize("favorable", ["Yes", ["yes", "maybee"]])
def test_a_favourable_value_that_never_occurs_cannot_pass(favorable):
    decisions = ["yes"] * 4 if favorable == "Yes" else ["yes", "maybe"] * 2
    data = pd.DataFrame({"group": list("aabb"), "decision": decisions, "n": 5000})
    assert selection_verdicts(data, favorable=favorable) == {Verdict.INCONCLUSIVE}


@pytest.mark.parametrize(
    ("change", "verdict"),
    [
        ({}, Verdict.PASSED),
        ({"fp": 4000}, Verdict.FAILED),
        ({"fn": 4000}, Verdict.FAILED),
        ({"fn": 0, "tp": 0}, Verdict.INCONCLUSIVE),
        ({"fn": 0, "tp": 0, "fp": 4000}, Verdict.FAILED),
    ],
)
def test_both_error_rates_are_judged(change, verdict):
    found = checks(confusions({"a": EVEN, "b": EVEN | change}), limits=LIMITS)
    assert found["error_rate_difference"].verdict is verdict


@pytest.mark.parametrize(
    ("change", "verdict"),
    [
        ({"fp": 6000, "tp": 6000}, Verdict.PASSED),
        # Too good in one bin and too bad in the other, which an average would cancel.
        ({"fn": 1000, "fp": 1000}, Verdict.FAILED),
        ({"fp": 0, "tp": 0}, Verdict.INCONCLUSIVE),
    ],
)
def test_calibration_is_judged_in_every_bin(change, verdict):
    data = confusions({"a": EVEN, "b": EVEN | change}).eval("score = 0.25 + decision / 2")
    assert checks(data, limits=LIMITS)["calibration_difference"].verdict is verdict


def test_a_limit_that_cannot_be_measured_is_inconclusive_and_no_limit_is_no_verdict():
    data = selections(a=(500, 1000), b=(500, 1000))
    for keys, names in (
        ({}, list(LIMITS)[2:]),
        ({"tolerance": 0.0}, LIMITS),
        ({"label": "empty"}, list(LIMITS)[2:]),
        ({"label": "empty", "score": "decision"}, list(LIMITS)[2:]),
    ):
        found = checks(data.assign(empty=np.nan), limits=LIMITS, **keys)
        assert {found[name].verdict for name in names} == {Verdict.INCONCLUSIVE}
        assert all(found[name].next_step for name in names)
    assert [check.verdict for check in checks(data).values()] == [None] * 4


def test_the_people_asked_for_do_settle_it():
    data = selections(a=(45, 100), b=(50, 100))
    step = checks(data, limits=LIMITS)["impact_ratio"].next_step
    more = int(re.search(r"about ([\d,]+) more people", step)[1].replace(",", ""))
    larger = data.assign(n=data["n"] * (200 + more) // 200)
    assert checks(larger, limits=LIMITS)["impact_ratio"].verdict is Verdict.PASSED
    assert more < 2000


def test_many_equal_groups_seldom_fail_and_a_gap_just_over_the_limit_seldom_passes():
    rng = np.random.default_rng(0)

    def verdicts(rates, size, limit):
        for _ in range(40):
            counts = {f"g{it}": (rng.binomial(size, rate), size) for it, rate in enumerate(rates)}
            found = checks(selections(**counts), limits={"parity_difference": limit})
            yield found["parity_difference"].verdict

    assert list(verdicts([0.5] * 20, 200, 0.0)).count(Verdict.FAILED) <= 3
    assert list(verdicts([0.45, 0.5, 0.551], 5000, 0.1)).count(Verdict.PASSED) <= 1


def test_pairs_taken_a_few_at_a_time_give_the_same_answer(monkeypatch):
    data = selections(**{f"g{number}": (40 + number * 7 % 23, 100) for number in range(12)})
    at_once = checks(data, limits=LIMITS)
    monkeypatch.setattr(pairs, "PAIRS_AT_ONCE", 30)
    assert checks(data, limits=LIMITS) == at_once


def test_groups_with_the_same_counts_are_still_compared_with_each_other():
    data = selections(a=(5, 10), b=(5, 10), c=(5, 10))
    assert selection_verdicts(data) == {Verdict.INCONCLUSIVE}
