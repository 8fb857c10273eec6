"""The rule for small groups, row by row."""

from math import nan

import pytest

from butfor import Verdict
from butfor.certificate.checks.clearing import rule_on
from butfor.stats.comparisons import Bounded

CLEAR = (0.0, -0.05, 0.05)


def ruled(*comparisons, exempt, clears=None):
    excess = Bounded(*zip(*comparisons, strict=True))
    clears = clears or ["race"] * len(exempt)
    return rule_on(excess, 0.1, exempt=exempt, clears=clears, attributes=["race"])


@pytest.mark.parametrize(
    ("excess", "if_small", "if_large"),
    [
        ((0.3, 0.11, 0.5), "FAILED", "FAILED"),
        ((0.3, 0.01, 0.5), "INCONCLUSIVE", "INCONCLUSIVE"),
        ((0.3, -0.01, 0.5), "PASSED", "INCONCLUSIVE"),
        ((0.09, 0.01, 0.2), "PASSED", "INCONCLUSIVE"),
        ((nan, nan, nan), "PASSED", "INCONCLUSIVE"),
        ((0.08, 0.06, 0.1), "PASSED", "PASSED"),
    ],
)
def test_a_small_group_need_not_be_cleared_and_is_never_ignored(excess, if_small, if_large):
    for small, expected in ((True, if_small), (False, if_large)):
        ruling = ruled(CLEAR, excess, exempt=[False, small])
        assert ruling.verdict is Verdict[expected]
        assert ruling.verdict.ok or ruling.deciding == 1


def test_a_pass_needs_two_cleared_known_groups_of_every_attribute():
    ruling = ruled(CLEAR, (0, -1, 1), exempt=[True, True], clears=[None, "race"])
    assert (ruling.verdict, ruling.lacking) == (Verdict.INCONCLUSIVE, ("race",))
    nothing = rule_on(Bounded([], [], []), 0.1, exempt=[], clears=[], attributes=[])
    assert nothing.verdict is Verdict.INCONCLUSIVE
