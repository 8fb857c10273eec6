"""Which rows of a frame are the same."""

import numpy as np
import pandas as pd

from butfor.arrays import Codes

GLANCE = 64


def distinct_rows(frame: pd.DataFrame) -> tuple[Codes, Codes]:
    """A row for each distinct row of the frame, and each row's place among those."""
    kinds, count = np.zeros(len(frame), dtype=np.intp), 1
    # The most varied columns come first: one or two of them often tell all rows apart.
    for column in sorted((column for _, column in frame.items()), key=_repeats):
        codes, values = column.factorize()
        if len(values) == len(frame):
            return codes, codes
        kinds, count = kinds * (len(values) + 1) + codes + 1, count * (len(values) + 1)
        if count > 2**31:
            kinds, seen = pd.factorize(kinds)
            if (count := len(seen)) == len(frame):
                return kinds, kinds
    kinds, seen = pd.factorize(kinds)
    examples = np.empty(len(seen), dtype=np.intp)
    examples[kinds] = np.arange(len(kinds))
    return examples, kinds


def _repeats(column: pd.Series) -> int:
    return -len(set(column.values[:GLANCE].tolist()))
