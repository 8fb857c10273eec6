"""Flip rates: how many people in the data have a twin who gets another decision."""

from butfor.flips.measure import flip_test, measure_flips
from butfor.flips.result import NO_DIRECT_FLIPS, FlipResult, witness_table

__all__ = ["NO_DIRECT_FLIPS", "FlipResult", "flip_test", "measure_flips", "witness_table"]
