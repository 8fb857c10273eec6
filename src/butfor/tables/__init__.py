"""Files and frames as batches of rows, so that one code path serves any size."""

from butfor.tables.expected import Expected
from butfor.tables.opening import open_table
from butfor.tables.profile import Profile
from butfor.tables.table import Batch, Progress, Table

__all__ = ["Batch", "Expected", "Profile", "Progress", "Table", "open_table"]
