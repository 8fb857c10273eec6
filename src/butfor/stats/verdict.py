"""The four verdicts, and the one rule that holds an interval against a limit."""

from collections.abc import Iterable
from enum import Enum


class Verdict(Enum):
    """A verdict is what a check found. Compare it by identity: it has no truth value.

    >>> Verdict.worst([Verdict.PROVED, Verdict.INCONCLUSIVE, Verdict.PASSED])
    Verdict.INCONCLUSIVE
    >>> Verdict.FAILED.exit_code
    1
    """

    # Listed from best to worst.
    PROVED = "PROVED"
    PASSED = "PASSED"
    INCONCLUSIVE = "INCONCLUSIVE"
    FAILED = "FAILED"

    def __bool__(self) -> bool:
        raise TypeError("A verdict is not true or false. Use verdict.ok, or compare it.")

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"Verdict.{self.name}"

    @property
    def ok(self) -> bool:
        """Say whether the verdict is PROVED or PASSED."""
        return self in (Verdict.PROVED, Verdict.PASSED)

    @property
    def exit_code(self) -> int:
        return 0 if self.ok else 1 if self is Verdict.FAILED else 3

    @staticmethod
    def worst(verdicts: Iterable["Verdict"]) -> "Verdict":
        """Pick the worst of some verdicts. Where nothing was checked, nothing passes."""
        return max(verdicts, key=list(Verdict).index, default=Verdict.INCONCLUSIVE)

    @staticmethod
    def at_most(limit: float, low: float | None, high: float | None) -> "Verdict":
        """Judge a quantity known to lie in [low, high]. An unknown or NaN end decides nothing."""
        if low is not None and low > limit:
            return Verdict.FAILED
        if high is not None and high <= limit:
            return Verdict.PASSED
        return Verdict.INCONCLUSIVE
