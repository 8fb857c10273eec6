"""What the user declares: roles, domains, limits and a causal graph."""

from butfor.spec.parts import DeclaredDomain, FileOptions, Limits, Protected, Value
from butfor.spec.spec import Spec

__all__ = ["DeclaredDomain", "FileOptions", "Limits", "Protected", "Spec", "Value"]
