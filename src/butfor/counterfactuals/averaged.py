"""A model with some inputs averaged out: it asks the original about everyone's twins."""

from collections.abc import Iterator
from functools import reduce
from operator import add
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from butfor.adapters import Model
from butfor.arrays import Floats
from butfor.counterfactuals.settings import with_settings
from butfor.population import Weights
from butfor.tables import Table, distinct_rows

# Each background costs one more call for every row, and fewer would give a rougher average.
BACKGROUND_SAMPLE = 20_000
MOST_BACKGROUNDS = 32


class Averaged:
    """Gives the mean amount or score, or else the commonest decision, over a fixed background.

    It is never given the averaged columns, so they cannot flip anyone.
    """

    def __init__(self, model: Model, background: pd.DataFrame, shares: Floats) -> None:
        self.model, self.background, self.shares = model, background, shares
        self.feature_names_in_ = [name for name in model.inputs if name not in background]

    def predict(self, rows: pd.DataFrame) -> NDArray[Any]:
        rule = self.model.rule
        outputs = [self.model(twins) for twins in self._twins(rows)]
        if rule.reads_score:
            return self._mean([each.score for each in outputs])
        codes, classes = pd.factorize(
            np.concatenate([each.decision for each in outputs]), sort=True
        )
        votes = [
            self._mean(codes.reshape(len(outputs), -1) == code) for code in range(len(classes))
        ]
        decisions: NDArray[Any] = classes[np.argmax(votes, axis=0)]
        return decisions

    def _twins(self, rows: pd.DataFrame) -> Iterator[pd.DataFrame]:
        rows = rows.reset_index(drop=True).reindex(columns=self.model.inputs)
        for index in range(len(self.background)):
            yield with_settings(rows, self.background, np.full(len(rows), index))

    def _mean(self, answers: Any) -> Floats:
        # Term by term, so that a row's mean does not depend on the size of its batch.
        terms = zip(self.shares, answers, strict=True)
        mean: Floats = reduce(add, (share * np.asarray(each, dtype=float) for share, each in terms))
        return mean


class AveragedClassifier(Averaged):
    """Averages a classifier that gives probabilities, and gives them too."""

    @property
    def classes_(self) -> NDArray[Any]:
        assert self.model.classes is not None
        return self.model.classes

    def predict_proba(self, rows: pd.DataFrame) -> Floats:
        return self._mean(self.model.chances(twins) for twins in self._twins(rows))

    def predict(self, rows: pd.DataFrame) -> NDArray[Any]:
        rule = self.model.rule
        if rule.reads_score or self.model.picks_likeliest_class:
            decisions: NDArray[Any] = self.classes_[self.predict_proba(rows).argmax(axis=1)]
            return decisions
        return super().predict(rows)


def averaged_out(
    model: Model, columns: list[str], table: Table, weights: Weights, seed: int
) -> Averaged:
    """Average these inputs out of the model, over the values that people have together."""
    people = table.sample(BACKGROUND_SAMPLE, seed)
    layers = weights.layers(people)
    examples, kinds = distinct_rows(people[columns])
    shares = np.bincount(kinds, None if layers is None else layers[1]).astype(float)
    if len(examples) > MOST_BACKGROUNDS:
        drawn = np.random.default_rng(seed).multinomial(MOST_BACKGROUNDS, shares / shares.sum())
        examples, shares = examples[drawn > 0], drawn[drawn > 0].astype(float)
    kind = Averaged if model.classes is None else AveragedClassifier
    background = people[columns].take(examples).reset_index(drop=True)
    return kind(model, background, shares / shares.sum())
