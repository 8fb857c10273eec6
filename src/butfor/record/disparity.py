"""The sections of a certificate on the gap between like people, and on overrides."""

from butfor.record.base import EstimateRecord, RateRecord, Record


class DriverRecord(Record):
    """One input's part in a gap."""

    input: str
    allowed: bool
    contribution: float
    error: float
    """Its standard error, from sampling the pairs of people that the model was asked about."""


class ComparisonRecord(Record):
    """A group beside like people in another. Gaps are shares of people, or in an amount's units."""

    attribute: str
    """One attribute, or two that are crossed."""
    group: str
    reference: str
    people: int
    main: bool
    """Whether it holds a group of one attribute against that attribute's reference."""
    against_reference: bool
    """False for a pair of which neither is the reference. It can fail, and need not be cleared."""
    known: bool
    """False where the group's value is missing."""
    small: bool
    """Whether the group is under limits.min_group_share."""
    one_sided: bool
    """Whether only harm counts, under never_penalised."""
    mean: float
    """The group's selection rate, or mean amount."""
    raw: EstimateRecord
    """That, less the reference's. It has an interval only in a main comparison."""
    adjusted: EstimateRecord
    """That, less the mean of like people in the reference. Null where there are too few such."""
    ratio: EstimateRecord
    """That, over the mean of like people in the reference."""
    harmed: EstimateRecord
    helped: EstimateRecord
    absolute: EstimateRecord
    """Harmed plus helped."""
    unmatched: float
    """The share of the group with no like people in the reference."""
    slack: float
    """How much of each interval's width is owed to those people."""
    swayed: RateRecord | None
    """People whose decision some values of the other inputs would change. It bounds the rest."""
    deviation: float | None
    """For an amount, its standard deviation, pooled within the two groups."""
    drivers: tuple[DriverRecord, ...] = ()
    """Parts of the raw gap, which add up to it."""
    carriers: tuple[DriverRecord, ...] = ()
    """Parts of the gap between like people, where it is surest. Only the widest gap has them."""


class ExclusiveValueRecord(Record):
    """Values of an input, not allowed, that only one group has and that change decisions."""

    attribute: str
    group: str
    input: str
    people: int
    """Those in the sample who have the values."""
    changed: int
    """Those of them whose decision is owed to it."""


class DisparityRecord(Record):
    """What the decisions do to each group, beside people with like allowed values."""

    allowed: tuple[str, ...]
    other_inputs: tuple[str, ...]
    """What the decisions rest on that is not allowed, as far as that is known."""
    recorded: bool
    """Whether these are the decisions that the data records, and not a model's."""
    exact: bool
    """Whether the model reads only allowed inputs, so that like people get like decisions."""
    amount: bool
    higher_is_better: bool
    people: int
    rows_used: int
    exhausted: bool
    """Whether the largest sample that is ever drawn leaves some people out."""
    confidence: float
    comparisons: tuple[ComparisonRecord, ...]
    exclusive_values: tuple[ExclusiveValueRecord, ...]
    assumptions: tuple[str, ...]


class OverrideRecord(Record):
    """How one group's recorded decisions differ from the model's."""

    attribute: str
    group: str
    people: int
    worse: RateRecord
    """People whose recorded decision is worse for them than the model's."""
    better: RateRecord


class OverridesRecord(Record):
    """The decisions that the data records, beside the model's."""

    column: str
    differing: RateRecord
    groups: tuple[OverrideRecord, ...]
    disparity: DisparityRecord | None
    """Of the recorded decisions. Null where they are all the model's."""
