"""The tables that regulators ask for. Each is opt-in, names its text and claims no compliance."""

from butfor.groups.presets.results import RegulatorTables, measure_presets, regulator_tables

__all__ = ["RegulatorTables", "measure_presets", "regulator_tables"]
