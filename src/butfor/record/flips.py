"""The certificate's section on flips."""

from butfor.record.base import RateRecord, Record
from butfor.record.graph import GraphRecord, UnseenRecord
from butfor.record.rules import RuleRecord


class GroupFlips(Record):
    """Flips among the people of one group, whichever attributes their twins change."""

    attribute: str
    group: str
    people: int
    flipped: int
    rate: float | None
    low: float | None
    high: float | None
    harmed: int
    helped: int
    harmed_rate: float | None
    helped_rate: float | None
    mean_score_move: float | None


class AttributeFlips(Record):
    """Flips when this attribute changes and no other does."""

    attribute: str
    people: int
    flipped: int
    rate: float | None
    low: float | None
    high: float | None


class PairFlips(AttributeFlips):
    """Flips among the people of group ``source``, when given a value in group ``target``."""

    source: str
    target: str


class ScoreMovement(Record):
    """Each person's largest change of score over their twins: its mean, and the largest of all."""

    mean: float | None
    largest: float


class FlipsRecord(Record):
    rate: RateRecord
    harmed: RateRecord
    """People who are refused, but have a twin who is favoured."""
    helped: RateRecord
    settings: int
    """How many joint settings of the sensitive attributes each person was given."""
    lower_bound: bool
    """This is true where not every setting was tried, so that the true rates may be higher."""
    reads_sensitive: bool
    by_group: tuple[GroupFlips, ...]
    by_attribute: tuple[AttributeFlips, ...]
    pairs: tuple[PairFlips, ...]
    rules: tuple[RuleRecord, ...] = ()
    """Where flips concentrate. Counts are of the half of a sample that did not find the rules."""
    score_movement: ScoreMovement | None
    scoring: str
    """Whether the model was read or called on every twin, and why."""
    graph: GraphRecord | None
    """This is null without a graph or equations. With them, every flip rate follows the graph."""
    unseen: UnseenRecord
