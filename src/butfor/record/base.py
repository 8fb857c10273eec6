"""What every section of a certificate is made of."""

from typing import Any

from pydantic import BaseModel, ConfigDict

from butfor.stats import Rate, Verdict


class Record(BaseModel):
    """Frozen, and strict JSON: an undefined number is None, never NaN."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        from_attributes=True,
        defer_build=True,
        use_attribute_docstrings=True,
    )


class RateRecord(Record):
    """A share of people. Where nobody is in the denominator, value, low and high are null."""

    count: int
    total: int
    value: float | None
    low: float | None
    high: float | None
    weighted_total: float | None = None
    """With weights, the value is a share of this, while count and total are still people."""

    @staticmethod
    def of(rate: Rate) -> "RateRecord":
        return RateRecord.model_validate(rate)


class EstimateRecord(Record):
    """A quantity and its interval. Null is undefined or, for an end, unbounded."""

    value: float | None
    low: float | None
    high: float | None


class Check(Record):
    """One question that the policy asks, and its answer."""

    name: str
    """A stable identifier, such as flip_rate."""
    title: str
    verdict: Verdict | None
    """Null where the check does not apply."""
    reason: str
    """Why, in a sentence or two for a reader who is not a statistician."""
    next_step: str | None = None
    """What would settle an INCONCLUSIVE check, or where to look after a FAILED one."""
    limit: float | None = None


def overall_verdict(checks: tuple[Check, ...]) -> Verdict:
    return Verdict.worst(check.verdict for check in checks if check.verdict is not None)


def rows_of(table: Any) -> list[dict[str, Any]]:
    """A DataFrame's rows as dicts, with None for NaN and infinity, to make records from."""
    cells = table.astype(object)
    defined = table.notna() & ~cells.isin([float("inf"), float("-inf")])
    rows: list[dict[str, Any]] = cells.where(defined, None).to_dict("records")
    return rows
