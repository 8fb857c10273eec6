"""The samples of people that mechanisms are fitted and checked on."""

import numpy as np
import pandas as pd

from butfor.arrays import Codes
from butfor.errors import DataError
from butfor.population import Population
from butfor.stats import uniform_noise

FIT_ROWS = 100_000
CHECK_ROWS = 20_000


def sample_people(population: Population, size: int, seed: int) -> pd.DataFrame:
    """At most ``size`` people, one in each row, under an index that gives each their own noise."""
    assert population.table is not None, "callers have data"
    frequency = population.spec.frequency
    if frequency is None:
        rows, persons = population.table.sample(size, seed), population.persons
        return rows if persons is None else rows[~pd.Index(persons.of(rows.index)).duplicated()]
    rows = population.table.sample(FIT_ROWS, seed)
    layers = population.weights.layers(rows)
    assert layers is not None, "a frequency is a layer"
    up_to = layers[0].cumsum()
    if not up_to[-1]:
        raise DataError(f"Column {frequency!r} is 0 in every row, so there is nobody to audit.")
    count = int(min(size, up_to[-1]))
    chosen = np.searchsorted(up_to, (np.arange(count) + 0.5) * up_to[-1] / count)
    return rows.take(chosen).reset_index(drop=True).assign(**{frequency: 1})


def some_of(count: int, most: int, seed: int) -> Codes | slice:
    """At most ``most`` of so many rows, at random and in order."""
    if count <= most:
        return slice(None)
    draws = uniform_noise(seed, "some", np.arange(count))
    return np.sort(np.argpartition(draws, most)[:most])
