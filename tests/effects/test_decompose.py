from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.preprocessing import OneHotEncoder

import butfor
from butfor.errors import DataError, SpecError

GRAPH = [("z", "s"), ("z", "w"), ("s", "w"), ("s", "y"), ("w", "y"), ("z", "y")]
SPEC = butfor.Spec(sensitive="s", label="y", graph=GRAPH)
PARTS = ("total", "direct", "indirect", "spurious")


def mediator(s, z, own):
    return s + z / 2 + own


def amount(s, w, z):
    return s * (1 + w) + w**2 / 2 + z


def approval(s, w, z):
    return (w + z / 2 - s > 0).astype(int)


def world(rows, seed, outcome=amount):
    """People, and the effects that their own counterfactuals give."""
    random = np.random.default_rng(seed)
    z, own, error = random.normal(size=(3, rows))
    s = (random.random(rows) < 1 / (1 + np.exp(-z))).astype(int)
    w = mediator(s, z, own)
    y = outcome(s, w, z)
    treated = outcome(1, w, z)[s == 0].mean()
    moved = outcome(1, mediator(1, z, own), z)[s == 0].mean()
    start, end = y[s == 0].mean(), y[s == 1].mean()
    data = pd.DataFrame({"s": s, "z": z, "w": w, "y": y + error if outcome is amount else y})
    return data, [end - start, treated - start, treated - moved, moved - end]


def values(gap):
    return [getattr(gap, part).value for part in PARTS]


def test_intervals_cover_the_true_effects():
    _, true = world(1_000_000, 99)
    covered = np.zeros(4)
    for seed in range(20):
        gap = butfor.decompose(None, world(2000, seed)[0], SPEC, groups=(0, 1))
        covered += (gap.table["low"] <= true) & (true <= gap.table["high"])
        assert gap.table["adds_to_gap"][1:].sum() == pytest.approx(gap.total.value)
        assert (gap.table["high"] - gap.table["low"]).median() < 1
    assert covered.min() >= 16
    assert (gap.mediators, gap.confounders) == (("w",), ("z",))


def test_a_model_is_asked_for_its_direct_effect():
    data, true = world(10_000, 0, approval)
    gap = butfor.decompose(lambda rows: approval(rows.s, rows.w, rows.z), data, SPEC, groups=(0, 1))
    assert values(gap)[:2] == pytest.approx(true[:2])
    assert values(gap)[2:] == pytest.approx(true[2:], abs=0.02)


def test_a_model_that_does_not_read_the_attribute_has_no_direct_effect():
    spec = butfor.Spec(sensitive="s", inputs=["w", "z"])
    gap = butfor.decompose(lambda rows: rows.w > 0, world(1000, 0)[0], spec)
    assert (gap.direct.low, gap.direct.high) == (0, 0)
    assert gap.indirect.value == pytest.approx(-gap.total.value)
    assert "With no graph" in gap.assumptions[0]


def test_right_when_only_the_weights_are(monkeypatch):
    from butfor.learning import Sample

    predict = Sample.predict

    def useless_for_amounts(self, columns, target, among):
        return predict(self, columns, target, among) * (target.dtype == bool)

    monkeypatch.setattr(Sample, "predict", useless_for_amounts)
    data, true = world(20_000, 0)
    assert values(butfor.decompose(None, data, SPEC, groups=(0, 1))) == pytest.approx(
        true, abs=0.15
    )


def test_weights_undo_an_uneven_sample():
    data, true = world(40_000, 0)
    chance = np.where(data["w"] > 0.5, 0.25, 1.0)
    kept = data.assign(weight=1 / chance)[np.random.default_rng(1).random(len(data)) < chance]
    gap = butfor.decompose(None, kept, SPEC.replace(weight="weight"), groups=(0, 1))
    assert values(gap) == pytest.approx(true, abs=0.1)


def test_berkeley_matches_standardising_by_hand(shared_data):
    table = pd.read_csv(shared_data / "classic/berkeley.csv", index_col=0)
    table.columns = ["admit", "sex", "department", "n"]
    counts = table.pivot_table("n", ["sex", "department"], "admit")
    rates, men = counts["Admitted"] / counts.sum(axis=1), counts.sum(axis=1)["Male"]
    direct = np.average(rates["Female"] - rates["Male"], weights=men)
    spec = butfor.Spec(sensitive="sex", decision="admit", favorable="Admitted", frequency="n")
    gap = butfor.decompose(None, table, spec, groups=("Male", "Female"), mediators="department")
    assert gap.total.value == pytest.approx(557 / 1835 - 1198 / 2691)
    assert gap.direct.value == pytest.approx(direct, abs=0.015)


def test_a_mediator_that_gives_the_group_away_leaves_the_split_undefined():
    data, _ = world(2000, 0)
    data["role"] = np.where(data["z"] > -0.5, data["s"].map({0: "husband", 1: "wife"}), "single")
    gap = butfor.decompose(None, data, SPEC, groups=(0, 1), mediators=["w", "role"])
    assert [value is None for value in values(gap)] == [False, True, True, False]
    assert "nobody like them" in repr(gap)


def test_a_constant_outcome_has_an_interval_with_width():
    gap = butfor.decompose(None, world(200, 0)[0].assign(y=0), SPEC)
    assert gap.total.low < 0 < gap.total.high


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"attribute": "z"}, "not sensitive"),
        ({"groups": (0, 2)}, "no group 2"),
        ({"groups": (1, 1)}, "two different groups"),
        ({"mediators": ["W"]}, "Did you mean 'w'"),
        ({"mediators": ["y"]}, "the outcome itself"),
        ({"mediators": ["w"], "confounders": ["w"]}, "both a mediator and a confounder"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(SpecError, match=message):
        butfor.decompose(None, world(100, 0)[0], SPEC, **options)


def test_too_few_people_are_refused():
    with pytest.raises(DataError, match="fewer than 10"):
        butfor.decompose(None, world(15, 0)[0], SPEC)


def test_census_salaries(shared_data, figures):
    published = figures["decomposition"]
    data = pd.read_csv(shared_data / "classic/gov_census.csv.gz", nrows=20_000)
    spec = butfor.Spec.from_toml(Path(__file__).parents[2] / "models/census_salary/spec.toml")
    gap = butfor.decompose(None, data, spec)
    assert set(gap.mediators) == set(published["mediators"])
    assert set(gap.confounders) == set(published["confounders"])
    assert gap.total.value == pytest.approx(published["total"], abs=0.5)
    spurious, margin = published["spurious"]
    assert gap.spurious.value == pytest.approx(spurious, abs=margin)
    # The published direct effect is an uncorrected forest's: see models/census_salary/study.py.
    levels = OneHotEncoder().fit_transform(data[["sex", *gap.mediators, *gap.confounders]])
    woman, man = Ridge(alpha=0.001).fit(levels, data["salary"]).coef_[:2]
    assert gap.direct.value == pytest.approx(woman - man, abs=800)
