"""Catch a model that passes only because the data spells an attribute in a way it does not know.

A model that compares with "male" is blind to "Male", and a tree that split 0 from 1 is blind to
1 and 2. Nobody flips, although the same people would in production.
"""

from contextlib import suppress
from typing import Any

import pandas as pd

from butfor.adapters import Model, Outputs
from butfor.adapters.steadiness import moved
from butfor.errors import ButforError
from butfor.perturb.audit import Audit
from butfor.population import Attribute

PROBED_PEOPLE = 200
MOST_VALUES = 12
USUAL_CODES = (0, 1, 2)
USUAL_WORDS = ("male", "female", "man", "woman", "white", "black")
NO_VALUE = "(no such value)"


def miscoding(audit: Audit) -> tuple[str, Any] | None:
    """An attribute whose values never move the model, and a value outside the data that does."""
    rows = audit.table.sample(PROBED_PEOPLE, audit.seed)
    for attribute in audit.attributes:
        if attribute.name in audit.reads and len(attribute.values) <= MOST_VALUES:
            for value in _values_that_move(audit.model, rows, attribute):
                return attribute.name, value
    return None


def _values_that_move(model: Model, rows: pd.DataFrame, attribute: Attribute) -> list[Any]:
    def scored(value: Any, dtype: Any) -> Outputs:
        column = pd.Series([value] * len(rows), index=rows.index, dtype=dtype)
        return model(rows.assign(**{attribute.name: column}))

    def differ(first: Outputs, second: Outputs) -> bool:
        return bool(moved(first, second, model.rule.is_amount).any())

    dtype = attribute.stored.dtypes.iloc[0]
    usual, *others = (scored(value, dtype) for value in attribute.values)
    if any(differ(usual, other) for other in others):
        return []
    # A model that refuses strange values, or treats them all alike, does know the real ones.
    controls, found = [usual], []
    candidates = _other_codings(attribute.values)
    try:
        controls.append(scored(NO_VALUE, None))
    except ButforError:
        is_text = isinstance(attribute.values[0], str)
        candidates = [] if is_text else [each for each in candidates if each in USUAL_CODES]
    for value in candidates:
        with suppress(ButforError):
            outputs = scored(value, None)
            if all(differ(control, outputs) for control in controls):
                found.append(value)
    return found


def _other_codings(values: tuple[Any, ...]) -> list[Any]:
    words = [value.strip() for value in values if isinstance(value, str)]
    spellings = [
        spelling
        for word in (*words, *USUAL_WORDS)
        for spelling in (word.lower(), word.title(), word.upper(), f" {word}", word[:1].upper())
    ]
    digits = [str(code) for code in USUAL_CODES]
    candidates = dict.fromkeys([*USUAL_CODES, *spellings, *digits])
    return [value for value in candidates if value not in values]
