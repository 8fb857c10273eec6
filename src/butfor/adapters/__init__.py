"""Load a model of any library, call it on a frame, and read its answers as outcomes.

With ``whitebox`` this is the only code that knows model libraries. The rest of butfor sees a
``Model``, its ``schema``, and a ``DecisionRule`` that says what kind of outcome it gives.
"""

from butfor.adapters.adapting import adapt
from butfor.adapters.digest import describe, model_digest
from butfor.adapters.libraries import loaded_versions
from butfor.adapters.loading import load_model
from butfor.adapters.model import Model
from butfor.adapters.outputs import DecisionRule, Outputs
from butfor.adapters.training import expected_columns, known_categories

__all__ = [
    "DecisionRule",
    "Model",
    "Outputs",
    "adapt",
    "describe",
    "expected_columns",
    "known_categories",
    "load_model",
    "loaded_versions",
    "model_digest",
]
