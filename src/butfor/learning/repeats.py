"""Tell the same person, listed again, from another person with the same values.

A person whose copy is in another fold is not held out: a learner can look the answer up. Different
people who happen to be alike give themselves away, since they are often in different groups.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from butfor.arrays import Codes
from butfor.learning.columns import Feature

FEWEST_PEOPLE = 100
MOST_ROWS_EACH = 20
UNLIKELY = 0.05


def repeated_people(
    columns: Sequence[Feature], allowed: Sequence[Feature], groups: list[Codes]
) -> Codes | None:
    """A number for each row's person, or None if the rows are all different people."""
    if not columns:
        return None
    group = patterns(groups)
    alike = patterns([column.ranks for column in columns])
    # Allowed values that identify people would explain everything, and so hide any proxy.
    keys = [patterns([column.ranks]) for column in allowed]
    keys += [patterns(keys)] if len(keys) > 1 else []
    for key in keys:
        if len(key) <= MOST_ROWS_EACH * key.max() and _keeps_groups_apart(key, group):
            return patterns([key, group])
    if _keeps_groups_apart(alike, group) and _chance_of_a_match(alike, columns) < UNLIKELY:
        return patterns([alike, group])
    return None


def patterns(parts: Sequence[Codes]) -> Codes:
    """A number for each combination of values, counted from 0 in the order of the rows."""
    numbers: Codes = np.zeros(len(parts[0]), dtype=np.intp)
    for part in parts:
        numbers = pd.factorize(numbers * (part.max() + 1) + part)[0]
    return numbers


def _keeps_groups_apart(key: Codes, group: Codes) -> bool:
    """Whether rows with the same key are in the same group far more often than by chance."""
    first = np.unique(key, return_index=True)[1]
    chance_to_differ = 1 - np.sum((np.bincount(group) / len(group)) ** 2)
    expected = (len(key) - len(first)) * chance_to_differ
    differing = np.count_nonzero(group != group[first][key])
    if np.bincount(key).max() > (len(key) - len(first)) / 2:
        return False  # One value that many share, such as a cap or a default, is not one person.
    return bool(len(first) >= FEWEST_PEOPLE and expected >= 10 and differing <= expected / 10)


def _chance_of_a_match(alike: Codes, columns: Sequence[Feature]) -> float:
    """How many others would share all of a typical person's values, were columns independent."""
    first = np.unique(alike, return_index=True)[1]
    ranks = (column.ranks[first] for column in columns)
    log_chances = sum(np.log(np.bincount(rank)[rank] / len(first)) for rank in ranks)
    return float(len(first) * np.exp(np.median(log_chances)))
