"""What a model was trained on, so that a file can be read the same way."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class TrainingSchema:
    """The columns that a model names. Whatever is not known for sure is left out.

    >>> TrainingSchema(("sex", "age"), values={"sex": ("F", "M")}).columns
    ('sex', 'age')
    """

    columns: tuple[str, ...] = ()
    dtypes: Mapping[str, Any] = field(default_factory=dict)
    """A pandas dtype for each column. A value that does not fit it is an error.
    A categorical one with no categories takes those of the spec or the data."""
    values: Mapping[str, tuple[Any, ...]] = field(default_factory=dict)
    """The values that an encoder knows. Text in another case or spacing is given their spelling."""
    blanks: Mapping[str, Any] = field(default_factory=dict)
    """What stood for a missing value in training: NaN, None, or a text such as "?"."""
    classes: tuple[Any, ...] = ()
    """A classifier's classes, whose spelling the labels are given."""
    unlisted: frozenset[str] = frozenset()
    """Columns of categories that the model does not list, so they may be numbers or text."""
