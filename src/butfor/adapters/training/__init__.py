"""A model's training schema: the names, dtypes and known values of the columns that it reads.

``wrappers`` finds the models inside a model, ``names`` its columns, and ``values`` what its
encoders saw. No library is imported: a fitted model is asked about itself.
"""

from butfor.adapters.training.names import input_count, input_names, own_input_names
from butfor.adapters.training.values import expected_columns, known_categories

__all__ = ["expected_columns", "input_count", "input_names", "known_categories", "own_input_names"]
