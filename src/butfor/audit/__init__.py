"""The model, the data and the spec, checked against each other once for every kind of evidence."""

from butfor.audit.audit import Audit, Running, once, prepare, prepare_data
from butfor.audit.reading import Reading

__all__ = ["Audit", "Reading", "Running", "once", "prepare", "prepare_data"]
