"""Put generated people to the real model, count the cost, and believe only flips that replay."""

import warnings
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from butfor.adapters import Model, Outputs
from butfor.adapters.steadiness import check_same, check_steady
from butfor.errors import ModelError
from butfor.perturb import Audit, Witness, flip_rule, witness_of
from butfor.search.axes import Floats
from butfor.search.space import Space

STEADY_SAMPLE = 64


@dataclass(frozen=True)
class Answers:
    own: Outputs
    twin: Outputs
    flips: NDArray[np.bool_]


class Trial:
    def __init__(self, audit: Audit, space: Space) -> None:
        self.model: Model = audit.model
        self.rule = flip_rule(audit)
        self.space = space
        self.rows = self.calls = 0

    def score(self, rows: pd.DataFrame) -> Outputs:
        self.rows, self.calls = self.rows + len(rows), self.calls + 1
        with warnings.catch_warnings():
            # Unusual people set off warnings that say nothing about the user's data.
            warnings.simplefilter("ignore")
            return self.model(rows)

    def answers(self, points: Floats) -> Answers:
        """The outputs for the people and their twins, from one call."""
        rows, twins = self.space.pairs(points)
        outputs = self.score(pd.concat([rows, twins], ignore_index=True))
        own, twin = outputs[: len(rows)], outputs[len(rows) :]
        return Answers(own, twin, self.rule.flips(rows, twins, own, twin))

    def attempt(self, points: Floats) -> Answers | None:
        """``answers``, or None where the model fails on some of these people."""
        try:
            return self.answers(points)
        except ModelError:
            return None

    def check_steady(self, points: Floats, answers: Answers) -> None:
        some = np.unique(np.linspace(0, points.shape[1] - 1, STEADY_SAMPLE).astype(np.intp))
        self.rows, self.calls = self.rows + len(some), self.calls + 2
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            check_steady(self.model, self.space.rows(points[:, some]), answers.own[some])

    def witness(self, point: Floats) -> Witness | None:
        """The flip at this point, if it is there when each row is scored on its own.

        Matrix libraries round a row differently at different places in a batch, which at the very
        boundary is enough to make a flip that the sensitive attributes have no part in.
        """
        row, twin = self.space.pairs(point[:, None])
        own, other = self.score(row), self.score(twin)
        if not self.rule.flips(row, twin, own, other)[0]:
            return None
        return witness_of(row, twin, own, other)

    def check_rounding(self, points: Floats, first: Answers, place: int, close: bool) -> None:
        """Raise unless rounding explains why the flip at this place did not replay.

        ``close`` says that the person was made by closing in on the boundary.
        """
        is_amount = self.model.rule.is_amount
        again = self.answers(points)
        check_same(first.own, again.own, is_amount)
        check_same(first.twin, again.twin, is_amount)
        if first.own.score is not None or not close:
            before = Outputs.join([side[place : place + 1] for side in (first.own, first.twin)])
            alone = Outputs.join([self.score(row) for row in self.space.pairs(points[:, [place]])])
            if before.score is not None and alone.score is not None:
                # One of the batch's scores gives the scale, since a threshold may be 0.
                scale = np.abs(first.own.score).max(keepdims=True)  # type: ignore[arg-type]
                before = replace(before, score=np.append(before.score, scale))
                alone = replace(alone, score=np.append(alone.score, scale))
                before, alone = (replace(side, decision=side.score) for side in (before, alone))
            check_same(before, alone, is_amount=before.score is not None)
