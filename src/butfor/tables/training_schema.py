"""Hold what a model was trained on, so that a file can be read the same way."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class TrainingSchema:
    """This describes the columns that a model names. Whatever is not known for sure is left out.

    >>> TrainingSchema(("sex", "age"), values={"sex": ("F", "M")}).columns
    ('sex', 'age')
    """

    columns: tuple[str, ...] = ()
    dtypes: Mapping[str, Any] = field(default_factory=dict)
    """Values must fit these dtypes. One without its categories takes the spec's or the data's."""
    values: Mapping[str, tuple[Any, ...]] = field(default_factory=dict)
    """An encoder knows these values. Text in another case or spacing is given their spelling."""
    blanks: Mapping[str, Any] = field(default_factory=dict)
    """This is what stood for a missing value in training: NaN, None, or a text such as "?"."""
    classes: tuple[Any, ...] = ()
    """These are a classifier's classes, whose spelling the labels are given."""
    unlisted: frozenset[str] = frozenset()
    """The model does not list these columns' categories, so they may be numbers or text."""
