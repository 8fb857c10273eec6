"""A small table with a column of every kind, and ways to read tables back."""

import numpy as np
import pandas as pd

from butfor import Spec
from butfor.tables import open_table

SPEC = Spec(sensitive=["sex", "race"], allowed=["income"])


def people(rows=300):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "sex": random.choice(["Female", "Male"], rows),
            "race": random.choice(["NA", "None", "Māori, other"], rows),
            "postcode": random.choice(["02134", "10001"], rows),
            "age": random.integers(18, 90, rows),
            "children": random.integers(0, 4, rows).astype(float),
            "income": random.normal(50, 20, rows).round(4),
            "owner": random.random(rows) < 0.5,
        }
    )
    frame.loc[rows - 1, "children"] = np.nan
    return frame


def frames(table):
    return table.fold(lambda batch: [batch.frame], "Reading")


def whole(table):
    return pd.concat(frames(table), ignore_index=True)


def read(folder, text, spec=None, encoding="utf-8", **options):
    """The table in a CSV file that holds this text."""
    (folder / "people.csv").write_bytes(text.encode(encoding))
    return open_table(folder / "people.csv", spec, **options)
