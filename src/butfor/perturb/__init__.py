"""An audit's shared set-up, twins, and the one definition of a flip."""

from butfor.perturb.audit import Audit, prepare
from butfor.perturb.flip import Witness, differs, does_better, replay, witness_of

__all__ = ["Audit", "Witness", "differs", "does_better", "prepare", "replay", "witness_of"]
