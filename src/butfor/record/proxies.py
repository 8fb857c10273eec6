"""The proxy section of a certificate."""

from butfor.record.base import EstimateRecord, Record


class ProxyInputRecord(Record):
    """An input that helps to reveal an attribute."""

    input: str
    share: float
    """This is the input's share of the leakage. Those of one attribute add up to 1 at most."""


class ProxyGroupRecord(Record):
    """One group of an attribute."""

    group: str
    people: int
    leakage: EstimateRecord
    """How much the other inputs reveal about being in this group or not."""
    gap: float | None
    """Its selection rate, or mean amount, less the reference group's. Null for the reference."""
    adjusted_gap: EstimateRecord
    """The gap that is left between people with like allowed values."""


class ProxyAttributeRecord(Record):
    """What the inputs reveal about one sensitive attribute."""

    attribute: str
    people: int
    """People tested whose group is known."""
    leakage: EstimateRecord
    """Leakage is 0 if the other inputs add nothing to the allowed, and 1 if they give it away."""
    explained_by_allowed: float | None
    """This is how well the allowed variables alone predict the attribute, from 0 to 1."""
    inputs: tuple[ProxyInputRecord, ...]
    """The inputs responsible, largest share first."""
    too_varied: tuple[str, ...]
    """Inputs whose values are each held by too few people to learn from, which widens leakage."""
    reference: str | None
    """The group that gaps are measured from."""
    groups: tuple[ProxyGroupRecord, ...]


class ProxiesRecord(Record):
    """Whether inputs that are neither sensitive nor allowed reveal a sensitive attribute."""

    other_inputs: tuple[str, ...]
    """The inputs tested. With none, every leakage is 0."""
    rows: int
    """Rows in the data."""
    rows_used: int
    """Rows of the data in the seeded sample that was tested."""
    confidence: float
    """The leakage intervals hold for all attributes at once."""
    attributes: tuple[ProxyAttributeRecord, ...]
    assumptions: tuple[str, ...]
