"""Twins that are unlike anyone in the data, such as a female "Husband".

A model's answer for such a twin is an extrapolation, and a column that gives the attribute away
can hide a flip. Only pairs are looked at: one sensitive group, and one value of one other input.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from butfor.causal import CHECK_ROWS, sample_people, some_of
from butfor.counterfactuals import SensitiveValues, Twinner
from butfor.display import Shown, percent
from butfor.flips.graph_study import rate_among
from butfor.population import Population, value_label
from butfor.record import RateRecord, UnseenCombination, UnseenRecord
from butfor.stats import Rate
from butfor.tables import Batch
from butfor.validity import MOST_VALUES, never_seen

# These only bound the time that the check takes and the length of its table.
MOST_TWINS = 40_000
MOST_COMBINATIONS = 10


@dataclass(frozen=True, repr=False)
class Unseen(Shown):
    """Says how many people have a twin for whom the model must extrapolate, and which twins."""

    rate: Rate
    """People, in a sample, who have such a twin."""
    combinations: tuple[UnseenCombination, ...]

    @property
    def assumptions(self) -> tuple[str, ...]:
        if not self.combinations:
            return ()
        first = self.combinations[0]
        return (
            f"{percent(self.rate.value)} of people have a twin that is a combination (all but) "
            f"never seen in the data, such as {first.attribute} = {first.group} with "
            f"{first.column} = {first.value}. An equation for {first.column} would rewrite it.",
        )

    def record(self) -> UnseenRecord:
        return UnseenRecord(rate=RateRecord.of(self.rate), combinations=self.combinations)

    def _parts(self) -> Iterator[str | pd.DataFrame]:
        yield f"People with a twin that is a combination never seen: {self.rate}"
        if self.combinations:
            yield pd.DataFrame([each.model_dump() for each in self.combinations])


def unseen_twins(
    population: Population, twinner: Twinner, reads: tuple[str, ...], seed: int
) -> Unseen:
    """Find, in a sample, the twins that have no overlap with the data. They take every setting."""
    data = sample_people(population, CHECK_ROWS, seed)
    people = data.iloc[some_of(len(data), max(1, MOST_TWINS // twinner.per_person), seed)]
    choices = np.arange(len(twinner.settings))[:, None]
    changes = twinner.changes(SensitiveValues.of(twinner.attributes, Batch(people)), choices)
    person, setting = np.nonzero(changes.any(axis=0).T)
    twins = twinner.make(people, setting, person)
    groups = SensitiveValues.of(twinner.attributes, Batch(data)).groups

    affected, found = np.zeros(len(people), dtype=bool), []
    for column in reads:
        codes, values = data[column].factorize()
        if column in population.spec.sensitive_columns or not 1 < len(values) <= MOST_VALUES:
            continue
        theirs = values.get_indexer(twins[column])
        for index, attribute in enumerate(twinner.attributes):
            labels = attribute.grouping.labels
            never = never_seen(groups[index], len(labels), codes, len(values))
            group = twinner.settings.standing.groups[index, setting]
            for row, value in zip(*never.nonzero(), strict=True):
                is_unseen = (group == row) & (theirs == value) & changes[index, setting, person]
                has = np.zeros(len(people), dtype=bool)
                has[person[is_unseen]] = True
                affected |= has
                if share := rate_among(population, people, has).value:
                    found.append(
                        UnseenCombination(
                            attribute=attribute.name,
                            group=labels[row],
                            column=column,
                            value=value_label(values[value]),
                            share=share,
                        )
                    )
    found.sort(key=lambda combination: -combination.share)
    return Unseen(rate_among(population, people, affected), tuple(found[:MOST_COMBINATIONS]))
