"""A threat to validity: a reason why a pass would mean nothing, or less than it seems to."""

from collections.abc import Iterable, Iterator
from typing import Literal

from butfor.record.base import Record

EvidenceKind = Literal["flips", "proof", "score_gap", "disparity", "proxies", "groups"]


class Threat(Record):
    """One reason why a pass would be vacuous, and what would remove it."""

    code: str
    """A stable identifier, such as constant_decisions."""
    cause: str
    next_step: str
    undermines: tuple[EvidenceKind, ...]
    """The kinds of evidence that cannot pass. With none, a verdict stands and its reason warns."""

    def __str__(self) -> str:
        return f"Threat ({self.code}): {self.cause} {self.next_step}"


def unsaid(threats: Iterable[Threat], said: str = "") -> Iterator[str]:
    """Give a line for each threat that this text does not already tell of."""
    return (str(threat) for threat in threats if threat.cause not in said)
