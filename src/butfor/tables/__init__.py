"""Read files and frames as batches of rows, so that one code path serves any size.

A file is read in three steps. The spec and the model's *training schema* give *schema hints*. A
survey of every row finds what each column spells. The two settle the *read schema*, which gives
each column one dtype in every batch.
"""

from butfor.tables.distinct import CodedColumn, distinct_codes, distinct_rows, distinct_sorted
from butfor.tables.opening import open_table
from butfor.tables.profile import Profile, is_number, numpy_dtype
from butfor.tables.table import Batch, Progress, Table
from butfor.tables.training_schema import TrainingSchema

__all__ = [
    "Batch",
    "CodedColumn",
    "Profile",
    "Progress",
    "Table",
    "TrainingSchema",
    "distinct_codes",
    "distinct_rows",
    "distinct_sorted",
    "is_number",
    "numpy_dtype",
    "open_table",
]
