"""The tests that a team would keep beside this model."""

import pytest
from hypothesis import given

import butfor
from butfor.testing import assert_no_flips, twin_pairs
from models.guarded_network.study import SPEC, applications, train, with_patch

DATA = applications()


@pytest.fixture(scope="module")
def lender():
    return train(DATA)


def test_no_decision_turns_on_race_or_sex(lender):
    assert_no_flips(lender, DATA, SPEC)


@given(twin_pairs(DATA, SPEC))
def test_nor_does_any_score(lender, pair):
    person, twin = pair
    assert lender(person) == lender(twin)


def test_the_guard_stops_a_patch_that_the_data_lets_through(lender):
    patched = with_patch(lender)
    assert butfor.flip_test(patched, DATA, SPEC).rate.count == 0
    with pytest.raises(AssertionError, match=r"dependents +9\.0 +9\.0"):
        assert_no_flips(patched, DATA, SPEC)
