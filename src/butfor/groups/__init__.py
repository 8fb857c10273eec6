"""Rates by group, the gaps between groups, and the tables that regulators ask for."""

from butfor.groups.metrics import GroupMetrics, group_metrics, measure_groups

__all__ = ["GroupMetrics", "group_metrics", "measure_groups"]
