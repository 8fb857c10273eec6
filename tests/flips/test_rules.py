import numpy as np
import pandas as pd
import pytest

import butfor
from butfor.audit import prepare
from butfor.flips.rules import find_rules
from butfor.stats import uniform_noise

SPEC = butfor.Spec(sensitive="sex")
ROWS = 6000


@pytest.fixture(scope="module")
def people():
    random = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "sex": random.choice(["f", "m"], ROWS),
            "debt": random.integers(10, 60, ROWS),
            "cosigner": random.choice(["no", "yes"], ROWS),
            "job": random.choice([*"abcdefgh"], ROWS),
            "code": random.integers(200, size=ROWS),
            "rate": np.where(random.random(ROWS) < 0.05, np.nan, random.uniform(0, 10, ROWS)),
            "since": pd.Timestamp("2020") + pd.to_timedelta(random.integers(500, size=ROWS), "D"),
            "name": [f"person {index}" for index in range(ROWS)],
        }
    )


def flips_where(region, data, spec=SPEC, **options):
    return butfor.flip_test(lambda rows: region(rows) & (rows["sex"] == "f"), data, spec, **options)


def band(rows):
    return rows["debt"].between(36, 41) & (rows["cosigner"] == "no")


@pytest.mark.parametrize(
    ("region", "rule"),
    [
        (band, "debt is 36 to 41 and cosigner is no"),
        (lambda rows: rows["job"].isin(["b", "e"]), "job is b or e"),
        (
            lambda rows: (rows["job"] != "c") & (rows["debt"] < 20),
            "debt is at most 19 and job is not c",
        ),
        (lambda rows: rows["rate"].isna(), "rate is missing"),
        (lambda rows: ~(rows["rate"] < 8), "rate is at least 8 or missing"),
        (lambda rows: rows["since"] >= "2021-01-01", "since is at least 2021-01-01"),
        (lambda rows: rows["code"].isin([17, 140]), "code is 17 or 140"),
    ],
)
def test_a_planted_region_is_put_into_words(people, region, rule):
    (found,) = flips_where(region, people).rules.itertuples()
    assert found.rule == rule
    assert found.rate > 0.97
    assert found.share > 0.97


def test_two_regions_and_their_record(people):
    flips = flips_where(lambda rows: band(rows) | (rows["job"] == "a"), people)
    rules = flips.record().rules
    assert [rule.conditions for rule in rules] == [
        ("job is a",),
        ("debt is 36 to 41", "cosigner is no"),
    ]
    assert rules[0].covered.value < rules[1].covered.value == 1


def rules_for(audit, flipped):
    return find_rules(audit.population, audit.model.inputs, flipped, audit.seed)


def test_rates_are_weighted_and_from_rows_that_did_not_find_the_rule(people):
    random = np.random.default_rng(1)
    data = people.assign(w=random.uniform(1, 5, ROWS))
    flipped = random.random(ROWS) < np.where(data["job"] == "a", 0.6, 0.02)
    (rule,) = rules_for(prepare(band, data, SPEC.replace(weight="w")), flipped)
    measured = (uniform_noise(0, "rules", np.arange(ROWS)) >= 0.5) & (data["job"] == "a")
    assert str(rule) == "job is a"
    assert rule.rate.total == measured.sum()
    assert rule.rate.value == pytest.approx(np.average(flipped[measured], weights=data.w[measured]))


def test_flips_that_fall_at_random_make_no_rule(people):
    audit = prepare(band, people, SPEC)
    found = [rules_for(audit, np.random.default_rng(seed).random(ROWS) < 0.1) for seed in range(20)]
    assert sum(map(bool, found)) <= 1


def test_a_rule_never_points_to_one_person(people):
    rules = flips_where(lambda rows: rows["name"].isin(["person 3", "person 4"]), people).rules
    assert rules.empty


@pytest.mark.parametrize("everyone", [True, False])
def test_no_rule_where_all_or_none_flip(people, everyone):
    rules = flips_where(lambda rows: pd.Series(everyone, rows.index), people).rules
    assert rules.empty
    assert "share" in rules.columns


def test_same_rules_for_any_batch_size(people):
    assert flips_where(band, people).rules.equals(flips_where(band, people, batch_size=999).rules)
