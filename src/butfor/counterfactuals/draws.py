"""Settings borrowed from other people: resampled, or shuffled among the rows."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from butfor.arrays import Codes, Floats
from butfor.audit.audit import Audit
from butfor.counterfactuals.settings import Settings
from butfor.errors import DataError
from butfor.population import Domain
from butfor.population.grouping import places
from butfor.stats import uniform_noise
from butfor.tables import Batch
from butfor.tables.distinct import distinct_rows

DONOR_SAMPLE = 200_000
# "People with like allowed values" are a leaf, of at least this many, of a tree that predicts the
# sensitive attributes from the allowed variables.
FEWEST_ALIKE = 25
MOST_TREE_CLASSES = 64


@dataclass(frozen=True)
class Permutation:
    shuffled: NDArray[np.int32]
    """Shape (draws, rows of the table): the setting that each row is dealt."""

    def __call__(self, batch: Batch) -> Codes:
        return self.shuffled[:, batch.start : batch.start + len(batch.frame)].astype(np.intp)


@dataclass(frozen=True)
class Resampling:
    """Donors, sorted by the leaf that they are in. Without a tree everyone is in leaf 0."""

    settings: Codes
    leaves: Codes
    weight_before: Floats
    tree: Any
    allowed: dict[str, Domain]
    draws: int
    seed: int

    def __call__(self, batch: Batch) -> Codes:
        leaves = _leaves(self.tree, self.allowed, batch.frame)
        first, end = (np.searchsorted(self.leaves, leaves, side) for side in ("left", "right"))
        low, high = self.weight_before[first], self.weight_before[end]
        noise = [uniform_noise(self.seed, f"draw {n}", batch.positions) for n in range(self.draws)]
        donors = np.searchsorted(self.weight_before, low + np.stack(noise) * (high - low), "right")
        return self.settings[np.clip(donors - 1, first, end - 1)]


def permutation(audit: Audit, draws: int) -> tuple[Settings, Permutation]:
    columns = list(audit.spec.sensitive_columns)
    pieces = audit.table.fold(partial(_batch_settings, columns), "Reading the data")
    local = pd.concat([stored for stored, _ in pieces], ignore_index=True)
    examples, place = distinct_rows(local)
    offsets = np.cumsum([0, *(len(stored) for stored, _ in pieces)])
    own = np.concatenate(
        [place[kinds + offset] for (_, kinds), offset in zip(pieces, offsets, strict=False)],
        dtype=np.int32,
    )
    generator = np.random.default_rng(audit.seed)
    shuffled = np.stack([generator.permutation(own) for _ in range(draws)])
    return _settings(audit, local.take(examples)), Permutation(shuffled)


def resampling(audit: Audit, draws: int, given_allowed: bool) -> tuple[Settings, Resampling]:
    columns = list(audit.spec.sensitive_columns)
    own = [column for attribute in audit.attributes for column in attribute.columns]
    donors = audit.table.sample(DONOR_SAMPLE, audit.seed).dropna(subset=own)
    layers = audit.population.weights.layers(donors)
    weights = np.ones(len(donors)) if layers is None else layers[1]
    if not weights.sum():
        raise DataError("Nobody has a value for every sensitive attribute, so none can be drawn.")
    examples, settings = distinct_rows(donors[columns])
    allowed = audit.population.domains(audit.spec.allowed if given_allowed else ())
    tree = None
    if allowed:
        from sklearn.tree import DecisionTreeClassifier

        rank = np.argsort(np.argsort(-np.bincount(settings), kind="stable"))
        tree = DecisionTreeClassifier(min_samples_leaf=FEWEST_ALIKE, random_state=audit.seed)
        tree.fit(_as_numbers(allowed, donors), np.minimum(rank[settings], MOST_TREE_CLASSES))
    leaves = _leaves(tree, allowed, donors)
    order = np.argsort(leaves, kind="stable")
    before = np.concatenate([[0], np.cumsum(weights[order])])
    drawer = Resampling(settings[order], leaves[order], before, tree, allowed, draws, audit.seed)
    return _settings(audit, donors[columns].take(examples)), drawer


def _settings(audit: Audit, stored: pd.DataFrame) -> Settings:
    return Settings.of(audit.twin_attributes, stored.reset_index(drop=True), complete=False)


def _batch_settings(columns: list[str], batch: Batch) -> list[tuple[pd.DataFrame, NDArray[Any]]]:
    examples, kinds = distinct_rows(batch.frame[columns])
    return [(batch.frame[columns].take(examples), kinds.astype(np.int32))]


def _leaves(tree: Any, allowed: dict[str, Domain], frame: pd.DataFrame) -> Codes:
    if tree is None:
        return np.zeros(len(frame), dtype=np.intp)
    leaves: Codes = tree.apply(_as_numbers(allowed, frame))
    return leaves


def _as_numbers(allowed: dict[str, Domain], frame: pd.DataFrame) -> Floats:
    return np.column_stack(
        [
            frame[name].to_numpy(dtype=np.float64, na_value=np.nan)
            if domain.values is None
            else places(pd.Index(frame[name]), domain.values, default=-1)
            for name, domain in allowed.items()
        ]
    )
