"""What the user declares: roles, domains, limits and a causal graph."""

from butfor.spec.parts import DeclaredDomain, Limits, Protected, Value
from butfor.spec.spec import Spec

__all__ = ["DeclaredDomain", "Limits", "Protected", "Spec", "Value"]
