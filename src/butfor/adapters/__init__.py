"""The only code that knows model libraries: load a model, call it, or read its insides."""

from butfor.adapters.adapting import adapt
from butfor.adapters.model import Model
from butfor.adapters.outputs import DecisionRule, Outputs

__all__ = ["DecisionRule", "Model", "Outputs", "adapt"]
