"""The model, the data and the spec, checked against each other once for every kind of evidence."""

from butfor.audit.audit import Audit, once, prepare, prepare_data
from butfor.audit.reading import Reading
from butfor.audit.twin_domain import step_ends, with_derived
from butfor.options import Running

__all__ = [
    "Audit",
    "Reading",
    "Running",
    "once",
    "prepare",
    "prepare_data",
    "step_ends",
    "with_derived",
]
