"""The only code that knows model libraries: load a model, call it, or read its insides."""

from butfor.adapters.model import Model, adapt
from butfor.adapters.outputs import DecisionRule, Outputs

__all__ = ["DecisionRule", "Model", "Outputs", "adapt"]
