"""Find the single columns that give a sensitive attribute away, as a title or a birthday does."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from butfor.arrays import Codes, Mask
from butfor.population import Attribute, value_label
from butfor.tables import Batch

# A column with more values has too few people to a value for an absent pair to show.
MOST_VALUES = 100
# A pair is unseen if chance would give it this many people, and it has under this share of those.
# The share is not 0 because real data holds slips: Adult has one female husband.
FEWEST_EXPECTED = 10
RAREST_SEEN = 0.01
# Among many amounts some group lacks one or two, as in Adult's hours, and that tells little.
FEW_NUMBERS, LEAST_RULED_OUT = 12, 0.1
# The correlation between neighbours is the share of the variance that the column explains. First
# names explain over 0.9 of sex, and occupations about 0.35.
LEAST_EXPLAINED = 0.75
# By chance it is about one over the root of the number of people, so 0.75 is then 4 such errors.
FEWEST_PEOPLE = 30
# A judgement: the members of a smaller group may follow each other by chance.
FEWEST_IN_A_GROUP = 10


def revelations(
    people: pd.DataFrame, attributes: Sequence[Attribute], columns: Sequence[str]
) -> Iterator[tuple[str, str]]:
    """Yield each of these columns that gives an attribute away, with a clause that says how."""
    batch = Batch(people)
    groups = [attribute.grouping.codes(batch) for attribute in attributes]
    for name in columns:
        column = people[name]
        codes, values = column.factorize(sort=column.dtype.kind != "O")
        for attribute, group in zip(attributes, groups, strict=True):
            opening, labels = f"{name!r} gives {attribute.name} away:", attribute.grouping.labels
            if _predicts(codes, len(values), group, attribute):
                yield name, f"{opening} people who are alike in it are alike in {attribute.name}."
                break
            if len(values) <= MOST_VALUES:
                never = never_seen(group, len(labels), codes, len(values))[:-1]
                if column.dtype.kind in "iuf" and len(values) > FEW_NUMBERS:
                    shares = np.bincount(codes[codes >= 0]) / len(codes)
                    never &= (never @ shares >= LEAST_RULED_OUT)[:, None]
                if len(pairs := np.argwhere(never)):
                    row, value = pairs[0]
                    who = f"{attribute.name} = {labels[row]}"
                    has = f"{name} = {value_label(values[value])}"
                    yield name, f"{opening} next to nobody with {who} has {has}."
                    break


def never_seen(groups: Codes, height: int, codes: Codes, width: int) -> Mask:
    """Mark each pair of a group and a value that is common by chance, and all but absent."""
    cells = (groups * width + codes)[codes >= 0]
    seen = np.bincount(cells, minlength=height * width).reshape(height, width)
    expected = np.outer(seen.sum(axis=1), seen.sum(axis=0)) / max(seen.sum(), 1)
    never: Mask = (expected >= FEWEST_EXPECTED) & (seen < RAREST_SEEN * expected)
    return never


def _predicts(codes: Codes, width: int, groups: Codes, attribute: Attribute) -> bool:
    """Tell whether, in the column's order, a person's group is that of the person before.

    This nearest-neighbour test needs no fit, and serves numbers, codes and curved ties alike.
    """
    height = len(attribute.grouping.values)
    # The data may be sorted by group, so equal values are put in an order of their own.
    who = np.random.default_rng(0).permutation(np.flatnonzero(groups < height))
    if len(who) and width > MOST_VALUES:
        # Several rows of one person share an income and a group, which shows nothing. Many values
        # with a few rows each are therefore taken once; a value that many people share is not.
        pairs = pd.Series(codes[who] * height + groups[who])
        few = np.bincount(codes[who] + 1)[codes[who] + 1] < FEWEST_IN_A_GROUP
        who = who[~(pairs.duplicated().to_numpy() & few)]
    who = who[np.argsort(codes[who], kind="stable")]
    before, after = groups[who[:-1]], groups[who[1:]]
    if len(before) < FEWEST_PEOPLE:
        return False
    # Among codes the next value means nothing, so people who share one are also taken alone.
    shared = codes[who[:-1]] == codes[who[1:]]
    if _agree(before, after) or (shared.mean() > 0.5 and _agree(before[shared], after[shared])):
        return True
    # A band of a number is often missed by one, which still gives the number away.
    spread = np.mean((after - before) ** 2) / 2
    return bool(attribute.grouping.edges and spread < (1 - LEAST_EXPLAINED) * after.var())


def _agree(before: Codes, after: Codes) -> bool:
    """Tell whether the members of some group follow each other far more often than by chance."""
    sizes = np.bincount(after)
    again, share = np.bincount(after[after == before], minlength=len(sizes)), sizes / len(after)
    enough = np.minimum(sizes, len(after) - sizes) >= FEWEST_IN_A_GROUP
    return bool((enough & (again >= sizes * (share + LEAST_EXPLAINED * (1 - share)))).any())
