"""The flip test against brute force, one row at a time."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import butfor
from butfor import Spec

SEXES, RACES = ["F", "M"], ["A", "B", "C"]
SPEC = Spec(
    sensitive=["sex", "race"],
    allowed=["income"],
    weight="weight",
    domains={"sex": {"values": SEXES}, "race": {"values": RACES}},
)
people = st.lists(
    st.fixed_dictionaries(
        {
            "sex": st.sampled_from([*SEXES, None]),
            "race": st.sampled_from(RACES),
            "income": st.integers(0, 2),
            "town": st.sampled_from(["north", "south"]),
            "weight": st.sampled_from([0.1, 1.0, 2.5]),
        }
    ),
    min_size=1,
    max_size=25,
)


def frame_of(rows):
    return pd.DataFrame(rows).astype({"sex": object})


def random_rule(seed):
    """A decision for every possible person, mostly 0, so that some people flip and some do not."""
    cells = list(product([*SEXES, None], RACES, range(3), ["north", "south"]))
    drawn = np.random.default_rng(seed).random(len(cells)) < 0.2
    table = dict(zip(cells, drawn.astype(int).tolist(), strict=True))

    def decide(sex, race, income, town, weight=None):
        return table[sex if isinstance(sex, str) else None, race, income, town]

    return decide, lambda rows: [decide(**row) for row in rows.to_dict("records")]


def flips_under(decide, row, settings):
    return any(decide(**row | setting) != decide(**row) for setting in settings)


@given(people, st.integers(0, 99))
def test_flips_equal_brute_force(rows, seed):
    decide, model = random_rule(seed)
    result = butfor.flip_test(model, frame_of(rows), SPEC)

    settings = [{"sex": sex, "race": race} for sex, race in product(SEXES, RACES)]
    # Someone whose sex is missing may also keep it so, while their race changes.
    settings += [{"race": race} for race in RACES]
    flipped = [flips_under(decide, row, settings) for row in rows]
    refused = [decide(**row) == 0 for row in rows]
    assert result.flipped.tolist() == flipped
    assert result.harmed.count == np.sum(np.array(flipped) & refused)
    assert result.helped.count == sum(flipped) - result.harmed.count
    weights = [row["weight"] for row in rows]
    assert result.rate.value == pytest.approx(np.average(flipped, weights=weights))

    alone = result.by_attribute.set_index("attribute")
    by_race = [flips_under(decide, row, [{"race": race} for race in RACES]) for row in rows]
    by_sex = [flips_under(decide, row, [{"sex": sex} for sex in SEXES]) for row in rows]
    assert alone.loc["race", ["flipped", "people"]].tolist() == [sum(by_race), len(rows)]
    assert alone.loc["sex", ["flipped", "people"]].tolist() == [sum(by_sex), len(rows)]
    for pair in result.pairs.query("attribute == 'race'").itertuples():
        group = [row for row in rows if row["race"] == pair.source]
        assert pair.people == len(group)
        assert pair.flipped == sum(
            flips_under(decide, row, [{"race": pair.target}]) for row in group
        )
    for witness in result.examples:
        assert decide(**witness.row) == witness.decision != decide(**witness.twin)


@given(people, st.integers(0, 99), st.sampled_from(["resample", "permute"]))
def test_drawn_flips_are_those_of_the_drawn_twins(rows, seed, method):
    rows[0]["sex"] = "F"
    decide, model = random_rule(seed)
    options = {"method": method, "draws": 3, "seed": seed}
    twins = butfor.twins(frame_of(rows), SPEC, **options)
    result = butfor.flip_test(model, frame_of(rows), SPEC, batch_size=4, **options)
    assert result.flipped.tolist() == [
        flips_under(decide, row, twins.loc[[position]].to_dict("records"))
        for position, row in enumerate(rows)
    ]


@given(people, st.sampled_from(["flip", "resample", "permute"]))
def test_twins_change_only_sensitive_columns(rows, method):
    rows[0]["sex"] = "F"
    data = frame_of(rows).astype({"town": "category", "income": "int8"})
    twins = butfor.twins(data, SPEC, method=method)
    others = ["income", "town", "weight"]
    pd.testing.assert_frame_equal(twins[others], data.loc[twins.index, others], check_names=False)
    pd.testing.assert_series_equal(twins.dtypes, data.dtypes)


@given(people)
def test_flipping_a_twin_back_gives_the_row(rows):
    data = frame_of([row | {"sex": row["sex"] or "F"} for row in rows[:3]])
    twins = butfor.twins(data, SPEC)
    assert len(twins) == 5 * len(data)
    again = butfor.twins(twins.loc[[0]].iloc[:1], SPEC)
    assert data.iloc[0].to_dict() in again.to_dict("records")


@given(people, st.integers(0, 99), st.integers(1, 7))
def test_row_order_batch_size_and_index_change_nothing(rows, seed, batch_size):
    _, model = random_rule(seed)
    data = frame_of(rows)
    order = np.random.default_rng(seed).permutation(len(data))
    shuffled = data.take(order).set_axis([7] * len(data))
    first = butfor.flip_test(model, data, SPEC)
    second = butfor.flip_test(model, shuffled, SPEC, batch_size=batch_size)
    assert second.flipped.tolist() == first.flipped[order].tolist()
    assert second.rate == first.rate
    for table in ("by_group", "by_attribute", "pairs"):
        pd.testing.assert_frame_equal(
            getattr(first, table), getattr(second, table), check_exact=True
        )
