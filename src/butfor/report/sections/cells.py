"""Numbers as cells, and the choice of rows where there are too many to read."""

from collections.abc import Callable, Iterable, Sequence
from itertools import chain, islice
from typing import TypeVar

from butfor.display import percent
from butfor.record import EstimateRecord, RateRecord
from butfor.report.blocks import Cell, Column, Row, Scale
from butfor.stats import counted_among

# These, and the like limits in each section, are judgements of what a reader can take in. A table
# that is cut says so, and names the file that has all of it.
MOST_ROWS = 64
MOST_ITEMS = 100
Item = TypeVar("Item")
Format = Callable[[float | None], str]


def number(value: float | None) -> str:
    if value is None:
        return "undefined"
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"


def ratio(value: float | None) -> str:
    """Write a ratio to three places, so that one just short of a limit seldom reads as it."""
    return "undefined" if value is None else f"{value:.3f}"


def points(value: float | None) -> str:
    return "undefined" if value is None else f"{100 * value:+.1f}"


def p_value(value: float) -> str:
    return "<0.001" if value < 0.001 else f"{value:.3f}"


def interval(
    value: float | None, low: float | None, high: float | None, shown: Format = percent
) -> Cell:
    if value is None:
        return Cell("undefined")
    ends = " to ".join("no bound" if end is None else shown(end) for end in (low, high))
    return Cell(shown(value), ends, value, low, high)


def estimate(found: RateRecord | EstimateRecord, shown: Format = percent) -> Cell:
    return interval(found.value, found.low, found.high, shown)


def counted(rate: RateRecord) -> Cell:
    """Show a rate with the people that it counts."""
    return Cell(percent(rate.value), counted_among(rate))


def headline(rate: RateRecord) -> Cell:
    return Cell(percent(rate.value), f"{counted(rate).note}; plausibly {estimate(rate).note}")


def scale_of(rows: Iterable[Row], at: int, *also: float | None, is_share: bool = True) -> Scale:
    """Make a scale that holds every interval in one column, and these numbers too."""
    cells = [cell for row in rows if isinstance(cell := row.cells[at], Cell)]
    return Scale.covering(chain(also, *((it.value, it.low, it.high) for it in cells)), is_share)


def charted(heading: str, rows: Sequence[Row]) -> Column:
    """Make a first column whose shares are drawn on a scale from zero."""
    return Column(heading, scale=scale_of(rows, 0, 0))


def chosen(
    items: Sequence[Item], *rankings: Callable[[Item], float], most: int = MOST_ROWS
) -> list[Item]:
    """Keep at most so many items, in their own order. Each ranking in turn picks its highest."""
    ranked = (sorted(range(len(items)), key=lambda at: -rank(items[at])) for rank in rankings)
    picks = dict.fromkeys(chain.from_iterable(zip(*ranked, strict=True)))
    return [items[at] for at in sorted(islice(picks, most))]


def left_out(shown: int, total: int, which: str, file: str = "json") -> str:
    """Say, after a space, that a table was cut and which file has all of it."""
    if shown == total:
        return ""
    return f" Only {shown:,} of {total:,} are shown: {which}. All are in certificate.{file}."


def first(items: Sequence[str]) -> list[str]:
    cut = left_out(min(len(items), MOST_ITEMS), len(items), "the first").strip()
    return [*items[:MOST_ITEMS], *filter(None, [cut])]
