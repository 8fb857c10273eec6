"""The strategies give valid people and true twins, reach the whole domain, and shrink well."""

from random import Random

import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, find, given, settings
from hypothesis import strategies as st

from butfor import Spec
from butfor.errors import SpecError
from butfor.testing import rows, twin_pairs

DATA = pd.DataFrame(
    {
        "sex": pd.Categorical(["M", "F", "M", "M", "F"], categories=["M", "F"]),
        "race": ["a", "b", "c", "a", None],
        "role": ["Husband", "Wife", "Friend", "Husband", "Wife"],
        "pay": np.array([10.5, 20, 30, np.nan, 90], dtype="float32"),
        "job": np.array([110, 4700, 4700, 9000, 4700], dtype="int16"),
        "age": [20, 30, 40, 50, 60],
        "repaid": [0, 1, 1, 0, 1],
    }
)
SPEC = Spec(
    sensitive=["sex", "race"],
    allowed=["pay"],
    label="repaid",
    domains={"age": {"min": 18, "max": 99}},
)
ROLES = {"role": {"parents": ["sex"], "table": [["M", "Husband"], ["F", "Wife"]]}}


@given(rows(DATA, SPEC))
def test_a_row_is_valid(row):
    pd.testing.assert_series_equal(row.dtypes, DATA.dtypes.drop("repaid"))
    person = row.iloc[0]
    assert 18 <= person["age"] <= 99
    assert np.isnan(person["pay"]) or 10.5 <= person["pay"] <= 90
    assert person["job"] in (110, 4700, 9000)


@given(twin_pairs(DATA, SPEC))
def test_a_twin_differs_in_sensitive_values_and_nothing_else(pair):
    person, twin = pair
    sensitive = ["sex", "race"]
    pd.testing.assert_frame_equal(person.drop(columns=sensitive), twin.drop(columns=sensitive))
    pd.testing.assert_series_equal(person.dtypes, twin.dtypes)
    assert not person[sensitive].equals(twin[sensitive])


@given(twin_pairs(DATA, SPEC.replace(equations=ROLES)))
def test_people_and_twins_follow_a_lookup_table(pair):
    both = pd.concat(pair)
    assert set(both["role"]) == {"Friend"} or (
        both["role"].tolist() == [{"M": "Husband", "F": "Wife"}[sex] for sex in both["sex"]]
    )


WITHOUT_DATA = Spec(
    sensitive=["s"],
    domains={"s": {"values": [0, 1]}, "x": {"min": -9, "max": 9}, "y": {"min": -99, "max": 99}},
    graph=[("s", "y"), ("x", "y")],
    equations={"y": lambda parents: 2 * parents["s"] + parents["x"]},
)


@given(twin_pairs(None, WITHOUT_DATA).filter(lambda pair: abs(pair[0]["y"].item()) < 90))
def test_a_twin_keeps_the_persons_noise(pair):
    moved = (pair[1] - pair[0]).iloc[0]
    assert moved["x"] == 0
    assert moved["y"] == pytest.approx(2 * moved["s"])


@given(st.data())
@settings(max_examples=3)
def test_they_compose_with_other_strategies(data):
    people = pd.concat(data.draw(st.lists(rows(DATA, SPEC), min_size=3, max_size=3)))
    assert people["sex"].dtype == DATA["sex"].dtype


def test_rows_shrink_toward_ordinary_values():
    people, shrink = rows(DATA, SPEC), settings(phases=[Phase.generate, Phase.shrink])
    row = find(people, lambda row: row["age"].item() > 71, settings=shrink, random=Random(0))
    assert row.iloc[0].tolist() == ["M", "a", "Husband", 30, 4700, 72]


def test_ends_gaps_and_the_middle_are_reached():
    drawn = []

    @given(rows(DATA, SPEC))
    @settings(max_examples=200)
    def collect(row):
        drawn.append(row)

    collect()
    people = pd.concat(drawn)
    assert {18, 99} <= set(people["age"])
    assert 0 < people["pay"].isna().mean() < 0.3
    assert people["race"].hasnans
    assert people["pay"].between(50, 80).mean() > 0.03


def test_without_data_a_column_with_no_domain_is_named():
    with pytest.raises(SpecError, match="'pay'"):
        rows(None, Spec(sensitive=["s"], allowed=["pay"], domains={"s": {"values": [0, 1]}}))
