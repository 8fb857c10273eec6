"""What would fix it: other models, each certified as the first one was."""

from butfor.record.base import Record
from butfor.stats import Verdict


class AlternativeRecord(Record):
    name: str
    verdict: Verdict
    unmet: tuple[str, ...]
    """The names of the checks that it fails or leaves inconclusive."""
    accuracy: float | None
    """The accuracy is null without true outcomes."""
    accuracy_cost: float | None
    """The accuracy that it gives up; negative if it gains."""
    flip_rate: float | None
    impact_ratio: float | None
    """The lowest selection rate over the highest, for the attribute where that is least."""
    proxy_leakage: float | None
    """This is the highest leakage of any attribute, or null if no input could be a proxy."""


class ThresholdRecord(Record):
    threshold: float
    selection_rate: float | None
    accuracy: float | None
    impact_ratio: float | None


class RemediesRecord(Record):
    alternatives: tuple[AlternativeRecord, ...]
    """The model as it is comes first."""
    sweep: tuple[ThresholdRecord, ...]
    """The sweep is empty where the model gives no score to hold against a threshold."""
    notes: tuple[str, ...]
