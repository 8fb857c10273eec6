"""Shrink a witness, with Hypothesis, to the simplest one that the model still flips on."""

from functools import cache
from random import Random

from hypothesis import Phase, Verbosity, currently_in_test_context, find, settings
from hypothesis import strategies as st
from hypothesis.errors import NoSuchExample

from butfor.arrays import Floats
from butfor.search.simplify import simplify
from butfor.search.trial import FoundFlip, Trial

MOST_MODEL_CALLS = 200
RUNGS = 2**32


def shrink(trial: Trial, finding: FoundFlip) -> FoundFlip:
    """Batches do the coarse work, since Hypothesis tries one person at a time."""
    finding = simplify(trial, finding)
    if currently_in_test_context():
        # Hypothesis does not nest, and is about to shrink the test's own example.
        return finding
    every = trial.space.ladders(finding.point)
    ladders = {index: ladder for index, ladder in enumerate(every) if len(ladder) > 1}
    most_calls = trial.calls + MOST_MODEL_CALLS

    def point_at(rungs: tuple[int, ...]) -> Floats:
        point = finding.point.copy()
        for (index, ladder), rung in zip(ladders.items(), rungs, strict=True):
            point[index] = ladder[rung]
        return point

    @cache
    def flips(rungs: tuple[int, ...]) -> bool:
        answers = trial.attempt(point_at(rungs)[:, None]) if trial.calls < most_calls else None
        return answers is not None and bool(answers.flips[0])

    quietly = settings(
        database=None,
        derandomize=False,
        deadline=None,
        max_examples=100,
        phases=[Phase.generate, Phase.shrink],
        verbosity=Verbosity.quiet,
        backend="hypothesis",
    )
    try:
        rungs = find(
            st.tuples(*map(_rungs, ladders.values())), flips, settings=quietly, random=Random(0)
        )
    except NoSuchExample:
        return finding
    return trial.confirm(point_at(rungs)) or finding


def _rungs(ladder: Floats) -> st.SearchStrategy[int]:
    """Hypothesis shrinks only what it drew, so nearly every draw is the top: the witness itself."""
    top = len(ladder) - 1
    return st.integers(0, RUNGS).map(lambda rung: min(rung, top))
