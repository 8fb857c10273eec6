"""Read a model as a white box: a Forest or a Linear function of the raw columns.

``unwrapping`` parts a pipeline into its preprocessing and its last step, ``features`` follows each
column through the first, and a ``from_*`` module reads the second. ``folding_*`` join the two.
A white box is believed only after ``checking`` has held it against the model itself. Any model
that cannot be read is a black box, which can only be called.
"""

from butfor.whitebox.checking import CHECKED_ROWS
from butfor.whitebox.evaluating import coordinates, covered, outputs_at, rows_at
from butfor.whitebox.forest import Forest
from butfor.whitebox.linear import Linear
from butfor.whitebox.neutral import UNKNOWN, Axis, BlackBox, WhiteBox
from butfor.whitebox.reading import black_box, read_white_box, unreadable
from butfor.whitebox.unwrapping import calling_speed, real_raw_scores

__all__ = [
    "CHECKED_ROWS",
    "UNKNOWN",
    "Axis",
    "BlackBox",
    "Forest",
    "Linear",
    "WhiteBox",
    "black_box",
    "calling_speed",
    "coordinates",
    "covered",
    "outputs_at",
    "read_white_box",
    "real_raw_scores",
    "rows_at",
    "unreadable",
]
