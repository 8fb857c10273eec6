from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from butfor import Verdict
from tests.proxies.worlds import audit, draw, entropy, noise, sigmoid

ROWS = 2000


def planted(kind, random):
    """A group, the inputs that reveal it, and the allowed variables."""
    s, bit, other, third = random.integers(2, size=(4, ROWS))
    x, y = random.normal(size=(2, ROWS))
    code, postcode = random.integers(20, size=ROWS), random.integers(100, size=ROWS)
    return {
        "single": (s, {"c": s + x}, {}),
        "xor": (bit ^ other, {"c": bit, "d": other}, {}),
        "xor of signs": (x * y > 0, {"c": x, "d": y}, {}),
        "xor of three": (bit ^ other ^ third, {"c": bit, "d": other, "e": third}, {}),
        "xor of four": (bit ^ other ^ third ^ s, {"c": bit, "d": other, "e": third, "f": s}, {}),
        "xor with an allowed one": (s, {"c": s ^ bit}, {"a": bit}),
        "xor of codes": ((code + bit) % 2, {"c": code, "d": bit}, {}),
        "not a descendant": (draw(random, sigmoid(2 * x)), {"c": x + y / 2}, {}),
        "small difference": (s, {"c": np.exp(x), "d": np.exp(x) + s / 50}, {}),
        "small shift from allowed": (s, {"c": x * y + s / 5}, {"a": x, "b": y}),
        "spread": (s, {"c": x * (1 + 3 * s)}, {}),
        "missingness": (s, {"c": np.where(s & bit, np.nan, x)}, {}),
        "integer codes": (draw(random, random.random(100)[postcode]), {"c": postcode}, {}),
        "text codes": (draw(random, random.random(100)[postcode]), {"c": postcode.astype(str)}, {}),
        "last digit": (s, {"c": 2 * random.integers(10**8, size=ROWS) + s}, {}),
        "title in a name": (s, {"c": [f"{'Mr' if m else 'Ms'} {i}" for i, m in enumerate(s)]}, {}),
        "date": (s, {"c": pd.Timestamp("2020", tz="UTC") + pd.to_timedelta(90 * (x + s), "D")}, {}),
        "date objects": (s, {"c": pd.to_datetime((900 * (x + s)).astype(int), unit="D").date}, {}),
        "decimals": (s, {"c": [None, *map(Decimal, (x + s)[1:])]}, {}),
        "mixed types": (s, {"c": pd.Series([1.5 if m else "x" for m in s], dtype=object)}, {}),
        "infinity": (s, {"c": np.where(s & bit, np.inf, x)}, {}),
        "rare group": (x > 2.3, {"c": x}, {}),
        "numeric attribute": (40 + 10 * x, {"c": x + y / 2}, {}),
        "many groups": (code.astype(str), {"c": code + 3 * x}, {}),
    }[kind]


@pytest.mark.parametrize(
    "kind",
    [
        *("single", "xor", "xor of signs", "xor of three", "xor of four", "xor of codes"),
        *("xor with an allowed one", "not a descendant", "small difference", "spread", "date"),
        *("small shift from allowed", "missingness", "integer codes", "text codes", "last digit"),
        *("title in a name", "mixed types", "infinity", "rare group", "numeric attribute"),
        *("many groups", "date objects", "decimals"),
    ],
)
def test_planted_proxies_fail_and_are_named(kind):
    random = np.random.default_rng(0)
    group, proxies, allowed = planted(kind, random)
    found, check = audit(group, noise(random, ROWS, 6) | proxies, allowed)
    assert check.verdict is Verdict.FAILED
    assert set(found.inputs["input"][: len(proxies)]) == set(proxies)
    assert all(repr(name) in check.reason for name in proxies)


def test_xor_among_much_noise_leaks_everything():
    random = np.random.default_rng(0)
    one, other = random.integers(2, size=(2, ROWS))
    found, _ = audit(one ^ other, noise(random, ROWS, 80) | {"c": one, "d": other})
    assert found.leakage["s"].low > 0.95
    assert set(found.inputs["input"]) == {"c", "d"}


def test_interval_covers_the_true_leakage():
    covered = 0
    for seed in range(20):
        random = np.random.default_rng(seed)
        a, c = random.normal(size=(2, 200_000))
        # Averaging over c by Gauss-Hermite quadrature gives the chance from a alone.
        nodes, weights = np.polynomial.hermite_e.hermegauss(15)
        from_a = sigmoid(a[:20_000, None] + 1.5 * nodes) @ weights / weights.sum()
        true = 1 - entropy(sigmoid(a + 1.5 * c)) / entropy(from_a)
        a, c = a[:ROWS], c[:ROWS]
        found, _ = audit(draw(random, sigmoid(a + 1.5 * c)), {"c": c}, {"a": a})
        leakage = found.leakage["s"]
        covered += leakage.low <= true <= leakage.high
        assert leakage.high - leakage.low < 0.1
    assert covered >= 18


def independent(kind, random, rows=3000):
    """A score for the group, and an input that says nothing more than the allowed variables."""
    a, b, error = random.normal(size=(3, rows))
    postcode = random.integers(400, size=rows)
    region = random.integers(8, size=400)[postcode]
    return {
        "noisy copy": (a, a + error, {"a": a}),
        "product": (3 * a * b, a * b + error / 20, {"a": a, "b": b}),
        "ratio": (2 * (a - b), np.exp(a - b), {"a": np.exp(a), "b": np.exp(b)}),
        "wave": (3 * np.sin(5 * a), np.sin(5 * a) + error / 10, {"a": a}),
        "region of a postcode": (region - 3.5, np.array([*"qwertyui"])[region], {"a": postcode}),
        "many levels": (a, postcode.astype(str), {"a": a}),
    }[kind]


@pytest.mark.parametrize(
    "kind", ["noisy copy", "product", "ratio", "wave", "region of a postcode", "many levels"]
)
def test_input_independent_given_the_allowed_ones_passes(kind):
    verdicts = []
    for seed in range(10):
        random = np.random.default_rng(seed)
        score, other, allowed = independent(kind, random)
        verdicts.append(
            audit(draw(random, sigmoid(score)), {"c": other}, allowed, seed=seed)[1].verdict
        )
    assert Verdict.FAILED not in verdicts
    assert verdicts.count(Verdict.PASSED) >= 9


def hard_to_learn(kind, random):
    """A score for the group, with leakage above the limit, that too few rows show to learn it."""
    if kind == "few rows":
        x, y = random.normal(size=(2, 200))
        return 0.7 * np.sign(x * y), noise(random, 200, 10) | {"c": x, "d": y}
    if kind == "thin postcodes":
        postcode = random.integers(700, size=ROWS)
        return random.choice([-0.7, 0.7], 700)[postcode], {"c": postcode.astype(str)}
    codes = random.integers(6, size=(20, ROWS))
    return 0.3 * (codes % 2 - 0.5).sum(axis=0), {
        f"c{i}": c.astype(str) for i, c in enumerate(codes)
    }


@pytest.mark.parametrize("kind", ["few rows", "thin postcodes", "a little in each of many"])
def test_a_learner_that_learnt_nothing_does_not_pass(kind):
    for seed in range(5):
        random = np.random.default_rng(seed)
        score, others = hard_to_learn(kind, random)
        assert 1 - entropy(sigmoid(score)) / np.log(2) > 0.06
        assert not audit(draw(random, sigmoid(score)), others)[1].verdict.ok


def test_free_text_is_inconclusive_and_named():
    random = np.random.default_rng(0)
    s = random.integers(2, size=ROWS)
    _, check = audit(s, {"note": [f"{random.integers(10**9)} {'he' if m else 'she'}" for m in s]})
    assert check.verdict is Verdict.INCONCLUSIVE
    assert "'note'" in check.next_step


def test_a_small_group_that_is_given_away_does_not_pass():
    random = np.random.default_rng(0)
    race = random.choice([*"abcde"], size=8000, p=[0.249] * 4 + [0.004])
    found, check = audit(race, {"c": race == "e"})
    assert found.leakage["s"].high < 0.05
    assert check.verdict is Verdict.INCONCLUSIVE
    assert "'e'" in check.reason


def test_repeated_people_are_not_looked_up():
    random = np.random.default_rng(0)
    s, (a, c) = random.integers(2, size=1500), random.normal(size=(2, 1500))
    found, check = audit(np.tile(s, 8), {"c": np.tile(c, 8), "d": np.tile(a, 8)})
    assert check.verdict is Verdict.PASSED
    assert "1,500 people" in found.assumptions[0]
    # An allowed column that identifies people must not explain the proxy away.
    others = {"c": np.tile(c + 1.5 * s, 4), "visit": random.normal(size=6000)}
    assert audit(np.tile(s, 4), others, {"a": np.tile(a, 4)})[1].verdict is Verdict.FAILED


def test_weights_decide_whose_leakage_counts():
    random = np.random.default_rng(0)
    s, coin = random.integers(2, size=(2, 6000))
    revealed = np.arange(6000) < 1500
    others = {"c": np.where(revealed, s + 2, coin)}
    for weight, true in ((9.0, 0.75), (0.01, 0.0033)):
        extra = {"w": np.where(revealed, weight, 1.0)}
        leakage = audit(s, others, extra=extra, weight="w")[0].leakage["s"]
        assert leakage.value == pytest.approx(true, abs=0.02)


def test_a_frequency_table_counts_people():
    s, c, people = [0, 0, 1, 1], [0, 1, 0, 1], [4000, 1000, 1000, 4000]
    found, _ = audit(s, {"c": c}, extra={"n": people}, frequency="n")
    assert found.leakage["s"].value == pytest.approx(1 - entropy(0.2) / np.log(2), abs=0.005)
    assert found.record().attributes[0].people == 10_000


def test_people_of_unknown_group_are_left_out():
    random = np.random.default_rng(0)
    unknown = random.random(4000) < 0.5
    s = np.where(unknown, np.nan, random.integers(2, size=4000))
    found, check = audit(s, {"c": unknown})
    assert check.verdict is Verdict.PASSED
    assert f"{unknown.sum():,}" in found.assumptions[-1]
