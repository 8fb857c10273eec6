"""A score that a group seldom has can fail a limit on calibration, and does not block a pass."""

import pandas as pd
import pytest

import butfor
from butfor import Spec, Verdict

COMMON = [(group, score, 4000, score) for group in "ab" for score in (0.25, 0.75)]


@pytest.mark.parametrize(
    ("more", "verdict"),
    [
        ([("a", 0.95, 3, 1)], Verdict.PASSED),
        ([("a", 0.95, 900, 0.95), ("b", 0.95, 2, 1)], Verdict.PASSED),
        ([("a", 0.95, 100, 0.95), ("b", 0.95, 100, 0.1)], Verdict.FAILED),
        ([("a", 0.55, 200, 0.5), ("b", 0.55, 200, 0.58)], Verdict.INCONCLUSIVE),
        ([("c", 0.05, 4000, 0.5)], Verdict.INCONCLUSIVE),
    ],
    ids=["empty", "thin", "thin and far apart", "not thin", "a group that overlaps with none"],
)
def test_thin_score_bins(more, verdict):
    rows = [
        (group, score, label, round(people * share))
        for group, score, people, rate in COMMON + more
        for label, share in ((1, rate), (0, 1 - rate))
    ]
    people = pd.DataFrame(rows, columns=["group", "score", "repaid", "n"]).query("n > 0")
    spec = Spec(
        sensitive=["group"],
        score="score",
        threshold=0.5,
        label="repaid",
        frequency="n",
        limits={"calibration_difference": 0.1},
    )
    checks = {it.name: it for it in butfor.certify(None, people, spec).checks}
    assert checks["calibration_difference"].verdict is verdict
    if verdict is Verdict.PASSED:
        assert "too few people to clear at scores of 0.9" in checks["calibration_difference"].reason
