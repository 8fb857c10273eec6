"""Turn what a model returned into an array, and refuse answers that cannot be trusted."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from butfor.adapters.libraries import ancestry
from butfor.errors import ModelError
from butfor.tables import Answers

# Servers round probabilities to as few as two decimals, and bfloat16 keeps about as many.
SUM_ROUNDING = 0.02


def read_answers(returned: Any, rows: int) -> Answers:
    """Read a decision or a score for each row, or else the probability of each class.

    >>> read_answers(pd.DataFrame({"no": [0.25], "yes": [0.75]}), 1).classes.tolist()
    ['no', 'yes']
    """
    values = checked(returned, rows)
    if values.ndim == 1:
        return Answers(values)
    if values.dtype.kind not in "biuf":
        raise _wrong_shape(values, rows)
    if not are_probabilities(values):
        # PyTorch's classifiers give logits. From elsewhere, such columns may be anything.
        with np.errstate(over="ignore"):
            if not (_is_tensor(returned) or are_probabilities(np.exp(values))):
                raise _wrong_shape(values, rows)
        odds = np.exp(values - values.max(axis=1, keepdims=True))
        values = odds / odds.sum(axis=1, keepdims=True)
    named = isinstance(returned, pd.DataFrame)
    classes = np.asarray(returned.columns) if named else np.arange(values.shape[1])
    return Answers(values if values.dtype.kind == "f" else values.astype(float), classes)


def checked(returned: Any, rows: int, columns: int | None = None) -> NDArray[Any]:
    """Put answers in the rows' order. Raise if any is missing, or ``columns`` is not the width."""
    if _is_tensor(returned):
        returned = returned.detach().cpu()
        if returned.is_floating_point() and returned.element_size() < 4:
            returned = returned.float()
        returned = returned.numpy()
    if isinstance(returned, pd.Series | pd.DataFrame) and len(returned) == rows:
        # A model that sorts or groups its rows hands them back under the index it was given.
        index = returned.index
        if not index.is_monotonic_increasing and index.sort_values().equals(pd.RangeIndex(rows)):
            returned = returned.sort_index()
    try:
        answers = np.asarray(returned)
    except ValueError as error:
        raise ModelError(f"The model's answers do not form an array: {error}") from None
    # squeeze() leaves one row's answer with no dimension.
    if columns is None and (answers.shape == (rows, 1) or (answers.shape, rows) == ((), 1)):
        answers = answers.reshape(rows)
    widths = answers.shape[1:2] if columns is None else (columns,)
    if answers.shape != (rows, *widths) or 0 in widths:
        raise _wrong_shape(answers, rows)
    if answers.dtype == object and answers.ndim == 1 and not isinstance(answers[0], str):
        answers = pd.Series(answers).infer_objects().to_numpy()
    unusable = ~np.isfinite(answers) if answers.dtype.kind == "f" else pd.isna(answers)
    if unusable.any():
        undecided = unusable.reshape(rows, -1).any(axis=1).sum()
        raise ModelError(
            f"The model returned NaN, None or infinity for {undecided:,} "
            f"of {rows:,} rows, so those people have no decision."
        )
    return answers


def _is_tensor(returned: Any) -> bool:
    return "torch.Tensor" in ancestry(returned)


def are_probabilities(values: Any) -> bool:
    """Tell whether each row is a probability distribution over two or more classes.

    >>> are_probabilities([[0.2, 0.8]]), are_probabilities([[-0.3, 0.3]])
    (True, False)
    """
    matrix = np.asarray(values)
    if matrix.dtype.kind not in "biuf" or matrix.ndim != 2 or matrix.shape[1] < 2:
        return False
    # In float32, 1 less a probability can fall just below 0.
    return bool((matrix > -1e-6).all() and (abs(matrix.sum(axis=1) - 1) <= SUM_ROUNDING).all())


def _wrong_shape(answers: NDArray[Any], rows: int) -> ModelError:
    return ModelError(
        f"The model was given {rows:,} rows and returned shape {answers.shape}. It must return one "
        "decision or score for each row, or a probability for each class, adding up to 1."
    )
