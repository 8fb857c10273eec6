"""Recognise one-hot attributes that the spec does not declare, so that twins stay one-hot."""

import numpy as np
import pandas as pd

from butfor.spec import Spec
from butfor.tables import Table

SAMPLE_ROWS = 50_000
# With fewer rows, unrelated 0/1 columns can add up to 1 by chance.
FEWEST_ROWS_WITHOUT_A_PREFIX = 50


def with_named_one_hot(spec: Spec, table: Table) -> Spec:
    """A sensitive "race" that is no column means the columns race_a, race_b and so on."""
    columns = list(table.schema.columns)
    found = {
        name: group
        for name in spec.sensitive
        if name not in columns and name not in spec.one_hot
        if len(group := [column for column in columns if column.startswith(f"{name}_")]) > 1
        if _bit_columns(table, group) == group
    }
    return spec.replace(one_hot=spec.one_hot | found) if found else spec


def with_listed_one_hot(spec: Spec, table: Table) -> Spec:
    """Sensitive 0/1 columns of which every row has exactly one 1 are a single attribute."""
    named = {
        *spec.never_penalised,
        *spec.reference,
        *(node for edge in spec.graph or () for node in edge),
    }
    loose = [name for name in spec.sensitive if name not in spec.one_hot and name not in named]
    if len(loose) < 2 or len(bits := _bit_columns(table, loose)) < 2:
        return spec
    rows = table.sample(SAMPLE_ROWS, seed=0)[bits].dropna()
    for group in _exclusive_groups(rows):
        first, *others = {column.rpartition("_")[0] for column in group}
        prefix = "" if others else first
        exactly_one = (rows[group].to_numpy(dtype=int).sum(axis=1) == 1).all()
        if len(group) < 2 or not exactly_one:
            continue
        if not prefix and len(rows) < FEWEST_ROWS_WITHOUT_A_PREFIX:
            continue
        taken = (*table.schema.columns, *spec.sensitive)
        name = prefix if prefix and prefix not in taken else "/".join(group)
        sensitive = dict.fromkeys(name if each in group else each for each in spec.sensitive)
        spec = spec.replace(sensitive=list(sensitive), one_hot=spec.one_hot | {name: group})
    return spec


def _bit_columns(table: Table, columns: list[str]) -> list[str]:
    return [
        column
        for column, seen in table.profile(columns).items()
        if seen.counts is not None and set(seen.counts) == {0, 1}
    ]


def _exclusive_groups(rows: pd.DataFrame) -> list[list[str]]:
    """The columns, in groups within which no row has two 1s."""
    groups: list[list[str]] = []
    for column in rows.columns:
        ones = rows[column].to_numpy(dtype=bool)
        for group in groups:
            if not np.any(rows[group].to_numpy(dtype=bool)[ones]):
                group.append(column)
                break
        else:
            groups.append([column])
    return groups
