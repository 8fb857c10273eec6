from itertools import product

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from scipy import optimize, stats
from statsmodels.stats.proportion import confint_proportions_2indep, proportion_confint

from butfor.stats.comparisons import (
    CHI_SQUARE,
    FISHER,
    Bounded,
    Proportion,
    chi_square_p,
    combined_difference,
    combined_ratio,
    equality_test,
    fisher_p,
    pooled_z,
    score_difference,
    score_ratio,
)
from butfor.stats.rate import clopper_pearson


def sample(hits, size):
    hits, size = np.broadcast_arrays(np.atleast_1d(hits), np.float64(size))
    return Proportion(hits / size, size)


@st.composite
def counts(draw, margin=0):
    size = draw(st.integers(1 + 2 * margin, 400))
    return draw(st.integers(margin, size - margin)), size


def test_published_two_group_tables(figures):
    for case in figures["two_groups"]:
        first, second = map(sample, case["selected"], case["total"])
        assert score_difference(first, second, 0.95).value == pytest.approx(case["difference"])
        assert score_ratio(first, second, 0.95).value == pytest.approx(case["ratio"])
        assert pooled_z(first, second) == pytest.approx(case["pooled_z"], abs=1e-6)
        assert chi_square_p(first, second) == pytest.approx(case["chi2_yates_p"], rel=1e-5, abs=0)
        assert fisher_p(first, second) == pytest.approx(case["fisher_p"], rel=1e-5, abs=0)


def test_score_difference_gives_the_intervals_that_newcombe_published():
    # Statistics in Medicine 17 (1998), table II, the Miettinen-Nurminen method.
    first, second = (
        sample([56, 9, 5, 0, 10], [70, 10, 56, 10, 10]),
        sample([48, 3, 0, 0, 0], [80, 10, 29, 20, 20]),
    )
    _, low, high = score_difference(first, second, 0.95)
    assert low == pytest.approx([0.0528, 0.1700, -0.0326, -0.1658, 0.7156], abs=1e-4)
    assert high == pytest.approx([0.3382, 0.8406, 0.1933, 0.2844, 1.0], abs=1e-4)


@given(counts(), counts())
def test_score_difference_ends_where_a_numerically_fitted_score_test_rejects(one, other):
    (hits, size), (other_hits, other_size) = one, other
    value, *ends = (it[0] for it in score_difference(sample(*one), sample(*other), 0.9))
    for gap in (end for end in ends if abs(end) < 1 - 1e-6):
        fitted = optimize.minimize_scalar(
            lambda p, gap=gap: (
                -stats.binom.logpmf([hits, other_hits], [size, other_size], [p, p - gap]).sum()
            ),
            bounds=(max(0, gap), min(1, 1 + gap)),
            options={"xatol": 1e-10},
        ).x
        variance = fitted * (1 - fitted) / size + (fitted - gap) * (1 - fitted + gap) / other_size
        z = abs(value - gap) / np.sqrt(variance * (size + other_size) / (size + other_size - 1))
        assert z == pytest.approx(stats.norm.ppf(0.95), rel=1e-3)


@given(counts(margin=5), counts(margin=5))
def test_score_ratio_matches_statsmodels(one, other):
    expected = confint_proportions_2indep(*one, *other, method="score", compare="ratio")
    _, low, high = score_ratio(sample(*one), sample(*other), 0.95)
    assert (low[0], high[0]) == pytest.approx(expected, rel=2e-2)


@given(counts(margin=1), counts(margin=1))
def test_score_ratio_ends_where_the_statsmodels_score_test_rejects(one, other):
    from statsmodels.stats.proportion import score_test_proportions_2indep

    for end in score_ratio(sample(*one), sample(*other), 0.95)[1:]:
        test = score_test_proportions_2indep(*one, *other, value=end[0], compare="ratio")
        assert test.pvalue == pytest.approx(0.05, rel=1e-4)


@given(counts(), counts())
def test_square_and_add_matches_statsmodels(one, other):
    first, second = (
        Bounded(hits / size, *proportion_confint(hits, size, method="wilson"))
        for hits, size in (one, other)
    )
    expected = confint_proportions_2indep(*one, *other, method="newcomb", compare="diff")
    assert combined_difference(first, second)[1:] == pytest.approx(expected)


@given(counts(), counts())
@example((3, 2_000_000), (40, 3_000_000))
@example((500_000, 1_000_000), (501_000, 1_000_000))
@example((100_000, 1_000_000), (900_000, 1_000_000))
def test_tests_match_scipy_and_small_counts_get_fishers(one, other):
    table = np.array([[hits, size - hits] for hits, size in (one, other)])
    exact = stats.fisher_exact(table).pvalue
    assert fisher_p(sample(*one), sample(*other)) == pytest.approx(exact, rel=1e-6, abs=1e-300)
    name, p_value = equality_test(sample(*one), sample(*other))
    least = stats.contingency.expected_freq(table).min()
    if least < 5 - 1e-9:
        assert (name[0], p_value[0]) == (FISHER, pytest.approx(exact))
    elif least > 5 + 1e-9:
        expected = stats.chi2_contingency(table).pvalue
        assert (name[0], p_value[0]) == (CHI_SQUARE, pytest.approx(expected))


def test_zero_counts_have_width_and_undefined_stays_undefined():
    value, low, high = score_difference(sample(0, 20), sample(0, 20), 0.95)
    assert low < value == 0 < high
    assert np.ravel(score_ratio(sample(0, 20), sample(10, 20), 0.95))[:2].tolist() == [0, 0]
    assert np.isnan(score_ratio(sample(3, 20), sample(0, 20), 0.95)).all()
    nobody = Proportion(np.array([np.nan]), np.array([0.0]))
    assert np.isnan(score_difference(nobody, sample(3, 20), 0.95)).all()
    assert np.isnan(score_ratio(nobody, sample(3, 20), 0.95)).all()
    assert equality_test(nobody, sample(3, 20))[0].tolist() == [None]


def test_an_effective_size_under_one_says_next_to_nothing():
    first, second = (Proportion(np.array([share]), np.array([0.3])) for share in (0.2, 0.7))
    _, low, high = score_difference(first, second, 0.95)
    assert high - low > 1.5
    assert equality_test(first, second)[1].tolist() == [1]


@pytest.mark.parametrize("sizes", [(1, 50), (5, 5), (8, 120), (60, 40)])
def test_intervals_from_exact_bounds_cover_even_in_tiny_groups(sizes):
    """Every possible pair of counts is weighed, so this is the coverage and no estimate of it."""
    hits = np.ix_(*(np.arange(size + 1) for size in sizes))
    first, second = (
        Bounded(count / size, *clopper_pearson(count / size, size, 0.025))
        for count, size in zip(hits, sizes, strict=True)
    )
    difference, ratio = combined_difference(first, second), combined_ratio(first, second)
    for rates in product([0.01, 0.1, 0.3, 0.5, 0.8, 0.97], repeat=2):
        chance = np.multiply(*map(stats.binom.pmf, hits, sizes, rates))
        for truth, interval in ((rates[0] - rates[1], difference), (rates[0] / rates[1], ratio)):
            assert chance[(interval.low > truth) | (interval.high < truth)].sum() <= 0.05
