"""Call any model on a frame of rows, and refuse answers that cannot be trusted."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from butfor.adapters import libraries
from butfor.adapters.outputs import DecisionRule, Outputs
from butfor.errors import ButforError, ModelError, SpecError, listed, suggestion
from butfor.spec import Spec

# Closer than this, the likeliest class may not be the one that predict() gives.
NEAR_TIE = 1e-6


@dataclass(frozen=True)
class Model:
    raw: Any
    """The user's own object."""
    inputs: tuple[str, ...]
    """The columns that it is given, in order."""
    rule: DecisionRule
    takes_array: bool
    classes: NDArray[Any] | None
    """The classes of a classifier that gives probabilities, in the order of their columns."""

    def __call__(self, frame: pd.DataFrame) -> Outputs:
        """Score these rows. The frame may hold other columns too, and is left as it is."""
        rule = self.rule
        if self.classes is None:
            answers = self._answers(libraries.predictor(self.raw), frame)
            if rule.threshold is None and not rule.is_amount:
                return rule.from_classes(answers, None)
            if answers.dtype.kind != "f" and hasattr(self.raw, "predict_proba"):
                raise ModelError(
                    "The spec has a threshold or tolerance, but predict() gives decisions, and "
                    "without classes_ the columns of predict_proba() have no names. Add classes_."
                )
            if answers.dtype.kind not in "biuf":
                raise ModelError(
                    f"The spec has a threshold or tolerance, but the model returns {answers[0]!r}, "
                    "not a number."
                )
            return rule.from_scores(answers if answers.dtype.kind == "f" else answers.astype(float))
        chances = self._answers(self.raw.predict_proba, frame, columns=len(self.classes))
        score = chances[:, rule.is_favorable(self.classes)].sum(axis=1)
        if rule.threshold is not None or rule.is_amount:
            return rule.from_scores(score)
        return rule.from_classes(self._decisions(frame, chances), score)

    def _decisions(self, frame: pd.DataFrame, chances: NDArray[np.floating]) -> NDArray[Any]:
        assert self.classes is not None
        if not libraries.picks_likeliest_class(self.raw):
            return self._answers(self.raw.predict, frame)
        if len(self.classes) == 2:
            lead = chances[:, 1] - chances[:, 0]
            decisions = self.classes[(lead > 0).view(np.int8)]
        else:
            lead = np.diff(np.sort(chances, axis=1)[:, -2:], axis=1)[:, 0]
            decisions = self.classes[chances.argmax(axis=1)]
        if len(tied := np.flatnonzero(np.abs(lead) < NEAR_TIE)):
            decisions[tied] = self._answers(self.raw.predict, frame.take(tied))
        return decisions

    def given(self, frame: pd.DataFrame) -> Any:
        """The model's own copy of these rows: it may change it without harm."""
        rows = frame if tuple(frame.columns) == self.inputs else frame[list(self.inputs)]
        if self.takes_array:
            return rows.to_numpy(copy=True)
        rows = rows.copy()
        rows.index = pd.RangeIndex(len(rows))
        return rows

    def _answers(
        self, method: Callable[[Any], Any], frame: pd.DataFrame, columns: int | None = None
    ) -> NDArray[Any]:
        rows = self.given(frame)
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "X does not have valid feature names")
                returned = method(rows)
        except ButforError:
            raise
        except (Exception, SystemExit) as error:
            raise ModelError(
                f"The model raised {type(error).__name__}: {str(error).strip()[:400]}\n"
                f"It was given the columns {listed(self.inputs, most=20)}."
            ) from error
        return _checked(returned, len(frame), columns)


def _checked(returned: Any, rows: int, columns: int | None) -> NDArray[Any]:
    if isinstance(returned, pd.Series | pd.DataFrame) and len(returned) == rows:
        # A model that sorts or groups its rows hands them back under the index it was given.
        index = returned.index
        if not index.is_monotonic_increasing and index.sort_values().equals(pd.RangeIndex(rows)):
            returned = returned.sort_index()
    try:
        answers = np.asarray(returned)
    except ValueError as error:
        raise ModelError(f"The model's answers do not form an array: {error}") from None
    if columns is None and answers.shape == (rows, 1):
        answers = answers[:, 0]
    if answers.shape != ((rows,) if columns is None else (rows, columns)):
        raise ModelError(
            f"The model was given {rows:,} rows and returned shape {answers.shape}. It must "
            "return one decision or score for each row."
        )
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


def adapt(raw: Any, spec: Spec, columns: tuple[str, ...]) -> Model:
    """Work out how to call ``raw`` on a table with these columns."""
    if isinstance(raw, type) or not (hasattr(raw, "predict") or callable(raw)):
        raise ModelError(
            f"A model is a fitted object with predict(), or a function; this is {raw!r:.80}."
        )
    inputs, takes_array = _inputs(raw, spec, columns)
    known = libraries.classes(raw)
    classes = known if hasattr(raw, "predict_proba") else None
    rule = DecisionRule.of(spec, own_probability=classes is not None)
    if known is not None:
        _check_favorable(rule, known)
        if classes is None and spec.threshold is not None:
            raise SpecError("The spec has a threshold, but this classifier gives no probabilities.")
    return Model(raw, inputs, rule, takes_array, classes)


def _check_favorable(rule: DecisionRule, classes: NDArray[Any]) -> None:
    for value in rule.favorable or ():
        if value not in classes.tolist():
            hint = suggestion(value, classes.tolist())
            raise SpecError(f"favorable is {value!r}, which the model never decides. {hint}")
    if rule.is_favorable(classes).all():
        raise SpecError(f"Every class of the model ({listed(classes.tolist())}) is favourable.")


def _inputs(raw: Any, spec: Spec, columns: tuple[str, ...]) -> tuple[tuple[str, ...], bool]:
    named = libraries.input_names(raw, columns)
    if named is not None:
        if spec.inputs is not None and set(spec.inputs) != set(named):
            disputed = sorted(set(spec.inputs) ^ set(named))
            raise SpecError(
                f"inputs and the model disagree on {listed(disputed)}. "
                "The model names its own columns, so leave inputs out."
            )
        for name in named:
            if name not in columns:
                hint = suggestion(name, columns)
                raise ModelError(f"The model reads {name!r}, which is not in the data. {hint}")
        return named, False
    inputs = spec.inputs or tuple(name for name in columns if name not in spec.bookkeeping_columns)
    width = libraries.input_count(raw)
    if width is not None and width != len(inputs):
        raise SpecError(
            f"The model was fitted on {width} unnamed columns, but would be given {len(inputs)}: "
            f"{listed(inputs, most=20)}. List its columns, in order, in `inputs`."
        )
    return inputs, width is not None
