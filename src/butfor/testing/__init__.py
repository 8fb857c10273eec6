"""Guard a model in its own test suite: Hypothesis strategies, and assertions on flips."""

from butfor.testing.assertions import assert_certified, assert_no_flips
from butfor.testing.strategies import rows, twin_pairs

__all__ = ["assert_certified", "assert_no_flips", "rows", "twin_pairs"]
