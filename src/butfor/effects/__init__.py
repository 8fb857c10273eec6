"""A gap between two groups, split into direct, indirect and spurious parts."""

from butfor.effects.decomposition import Decomposition, decompose

__all__ = ["Decomposition", "decompose"]
