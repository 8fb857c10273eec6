"""Of the named outputs that a server or an MLflow model gives, the one that decides."""

import re
from typing import Any

import numpy as np
import pandas as pd

from butfor.adapters.answers import are_probabilities
from butfor.errors import ModelError, listed


def deciding_output(outputs: pd.DataFrame, name: str, source: str) -> Any:
    """Pick the output called ``name``, or the only one, or else each class's probability.

    >>> outputs = pd.DataFrame([{"label": 1, "chances": {"0": 0.25, "1": 0.75}}])
    >>> deciding_output(outputs, "chances", "The model").to_dict("list")
    {0: [0.25], 1: [0.75]}
    """
    outputs = outputs.rename(columns=str)
    names = outputs.columns.tolist()
    if name in names or (len(names) == 1 and not name):
        answers = outputs[name or names[0]]
        if not isinstance(answers.iloc[0], dict | list | np.ndarray):
            return answers
        inner = pd.DataFrame(answers.tolist(), index=answers.index)
        return deciding_output(inner, "", source) if isinstance(answers.iloc[0], dict) else inner
    if not name and are_probabilities(outputs):
        # A server may list each row's likeliest class first, and the order must not vary by call.
        return outputs[sorted(names)].rename(columns=_class_named)
    raise unnamed_output(source, names)


def unnamed_output(source: str, names: list[str]) -> ModelError:
    return ModelError(
        f"{source} returns {listed(names)}. Name the one that decides at the end of the model's "
        f"URL or path, as in #{next(iter(names), 'approve')}."
    )


def _class_named(key: str) -> Any:
    """Recover a class from its JSON key, which is text even for a number or a boolean."""
    if re.fullmatch(r"-?(0|[1-9]\d*)(\.0)?", key):
        return int(key.removesuffix(".0"))
    return {"true": True, "false": False}.get(key.lower(), key)
