"""Where flips concentrate."""

from butfor.record.base import RateRecord, Record


class RuleRecord(Record):
    """A kind of person who often flips. Its rates are from rows that were not used to find it."""

    conditions: tuple[str, ...]
    """All of these hold, such as "debt_ratio is 36 to 41"."""
    rate: RateRecord
    """People who flip, among those whom the rule describes."""
    share: RateRecord
    """People whom the rule describes, among those who flip."""
    covered: RateRecord
    """This is ``share`` for this rule and those before it together, since rules can overlap."""
