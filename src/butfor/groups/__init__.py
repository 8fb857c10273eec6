"""Rates by group, the gaps between groups, and the tables that regulators ask for."""

from butfor.groups.metrics import GroupMetrics, group_metrics, measure_groups
from butfor.groups.presets import RegulatorTables, measure_presets, regulator_tables

__all__ = [
    "GroupMetrics",
    "RegulatorTables",
    "group_metrics",
    "measure_groups",
    "measure_presets",
    "regulator_tables",
]
