"""Read a model's insides as a Forest or a Linear form, checked against the model itself."""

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
