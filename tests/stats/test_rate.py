import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom, binomtest

from butfor.stats import Rate, Verdict, count_by


def weighted_rate(hit, weight, replicates=()):
    layers = np.stack([np.ones(len(weight)), weight, weight**2, *replicates])
    counts = count_by(hit.astype(int), 2, layers).floats()
    return Rate.from_counts(counts[1], counts.sum(axis=0), 0.95)


@given(st.integers(1, 5000).flatmap(lambda n: st.tuples(st.integers(0, n), st.just(n))))
def test_intervals_match_scipy(counts):
    rate = Rate.of(*counts, confidence=0.9)
    assert (rate.low, rate.high) == pytest.approx(binomtest(*counts).proportion_ci(0.9))
    upper = binomtest(*counts, alternative="less").proportion_ci(0.9).high
    assert rate.one_sided()[1] == pytest.approx(upper)


def test_zero_flip_bounds(figures):
    for people, bound in figures["zero_flips_upper_bound_one_sided_95"].items():
        assert Rate.of(0, int(people)).one_sided()[1] == pytest.approx(bound, abs=1e-6)


def test_intervals_cover_at_least_as_often_as_they_claim():
    rates = [Rate.of(count, 30) for count in range(31)]
    for truth in np.linspace(0.001, 0.999, 40):
        covered = [rate.count for rate in rates if rate.low <= truth <= rate.high]
        assert binom.pmf(covered, 30, truth).sum() >= 0.95


def test_nobody_to_count_is_undefined():
    rate = Rate.of(0, 0)
    assert (rate.value, rate.low, rate.high, *rate.one_sided()) == (None,) * 5


def test_weights_use_the_effective_size_whatever_their_scale():
    hit, weight = np.array([1, 1, 0, 0]), np.array([1.0, 1, 1, 5])
    for scale in (1e-3, 1, 1e6):
        rate = weighted_rate(hit, weight * scale)
        assert (rate.count, rate.total) == (2, 4)
        assert (rate.value, rate.effective_total) == pytest.approx((2 / 8, 64 / 28))


def test_replicate_weights_give_the_census_bureaus_variance(shared_data):
    import pandas as pd

    people = pd.read_csv(shared_data / "acs" / "sea_pop16.csv.gz").rename(columns=str.upper)
    weight = people["PWGTP"].to_numpy(float)
    replicates = people[[f"PWGTP{number}" for number in range(1, 81)]].to_numpy(float).T
    hit = (people["RAC1P"] == 1).to_numpy()
    share = weight[hit].sum() / weight.sum()
    variance = 4 / 80 * sum((it[hit].sum() / it.sum() - share) ** 2 for it in replicates)
    rate = weighted_rate(hit, weight, replicates)
    assert rate.effective_total < rate.total
    assert share * (1 - share) / rate.effective_total == pytest.approx(variance)


def test_replicates_that_all_agree_do_not_make_an_interval_vanish():
    weight = np.ones(10)
    assert weighted_rate(np.zeros(10), weight, [weight] * 4).high == Rate.of(0, 10).high


@pytest.mark.parametrize(
    ("low", "high", "verdict"),
    [
        (0.0, 0.1, Verdict.PASSED),
        (0.1, 0.2, Verdict.INCONCLUSIVE),
        (0.11, 0.2, Verdict.FAILED),
        (0.11, None, Verdict.FAILED),
        (None, None, Verdict.INCONCLUSIVE),
        (np.nan, np.nan, Verdict.INCONCLUSIVE),
    ],
)
def test_an_interval_against_a_limit(low, high, verdict):
    assert Verdict.at_most(0.1, low, high) is verdict


def test_verdicts_rank_exit_and_refuse_to_be_truthy():
    order = [Verdict.PROVED, Verdict.PASSED, Verdict.INCONCLUSIVE, Verdict.FAILED]
    assert [Verdict.worst(order[:end]) for end in range(1, 5)] == order
    assert Verdict.worst([]) is Verdict.INCONCLUSIVE
    assert [verdict.exit_code for verdict in order] == [0, 0, 3, 1]
    with pytest.raises(TypeError, match="not true or false"):
        bool(Verdict.FAILED)
