"""A model's arithmetic, stated over the raw columns, in terms that name no library.

Scalers, encoders and imputers each act on one column, so they are folded into the splits and the
coefficients. What is left reads a matrix with one *coordinate* for each raw column: the number
itself as float64, or the index of a category, with NaN for a missing value.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from butfor.arrays import Floats, Mask

UNKNOWN = -1.0
"""The coordinate of a category that the axis does not list. The form says nothing about it."""


@dataclass(frozen=True)
class Axis:
    """A raw column, and the values of it for which the form is known to be right."""

    name: str
    categories: tuple[Any, ...] | None
    """The values seen in the data or known to the encoder; None for a number."""
    takes_missing: bool
    """False if the real model refuses a missing value here."""
    largest: float
    """Past this magnitude the real model refuses a number, or the form does not follow it."""
    whole: bool = False
    """True if the domain holds whole numbers only, and so the form need not follow fractions."""
    missing_is_none: bool = False
    """In a column of objects, encoders tell None from NaN. The form follows one of the two."""


@dataclass(frozen=True)
class Forest:
    """Raw score = base + the sum of one leaf from each tree. Nodes of all trees share arrays.

    A tree's nodes lie together, and children come after their one parent.
    """

    roots: NDArray[np.int32]
    axis: NDArray[np.int32]
    """The coordinate that a node tests; -1 at a leaf."""
    threshold: Floats
    """A number goes left if it is <= this. Exact: casts and scaling are already allowed for."""
    category_start: NDArray[np.int64]
    """-1 for a number. Category c goes left if ``category_left[category_start + c]``."""
    category_left: Mask
    missing_left: Mask
    left: NDArray[np.int32]
    right: NDArray[np.int32]
    value: Floats
    """Shape (nodes, outputs); read at leaves only."""
    base: Floats
    rounding: float
    """The real model's raw score is within this of the exact sum, for every input. It also covers
    the rounding of the link, so a sum further than this from the cut settles the decision."""


@dataclass(frozen=True)
class Linear:
    """Raw score = base + one term for each axis. Every array's last dimension is the outputs."""

    slope: Floats
    """Shape (axes, outputs). A number's term is slope * number."""
    category_terms: tuple[Floats | None, ...]
    """For each axis, the term of each category; None for a number."""
    missing_term: Floats
    base: Floats
    rounding: float
    relative_rounding: float
    """The real raw score is within rounding + relative_rounding * (sum of |terms|) of the sum."""


@dataclass(frozen=True)
class WhiteBox:
    """A model's body and how its raw score becomes a decision."""

    axes: tuple[Axis, ...]
    body: Forest | Linear
    cut: float | None
    """With one output and two decisions: the raw score at which the decision turns. Within
    rounding of it, only the real model can say. None for an amount, or for several outputs, where
    the largest wins."""
    favored_above: bool
    """Whether a higher raw score is better for the person, where there is one output."""
    link: str
    """What turns a raw score into ``Outputs.score`` or an amount: identity, logistic, exp, softmax.
    A two-class model's raw score is its second class's, whichever is favourable."""
    reads: tuple[str, ...]
    """The columns that can change the raw score at all."""


@dataclass(frozen=True)
class BlackBox:
    """A model that can only be called."""

    reason: str
    """Why, as a clause: "its SVC is not a kind that can be read"."""
    reads: tuple[str, ...] | None = None
    """The columns that its preprocessing keeps, where that much is known."""


class UnreadableError(Exception):
    """Raised with the reason while a model is being read; callers get a BlackBox."""
