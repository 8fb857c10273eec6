"""The gap between like people, its drivers, and the decisions that override the model's."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from butfor.display import percent
from butfor.record import ComparisonRecord, DisparityRecord, Document, DriverRecord
from butfor.report.blocks import Block, Caveat, Cell, Column, ReportTable, Row
from butfor.report.sections import cells

MOST_DRIVERS = 8
MOST_DRIVEN = 4
MOST_PAIRS = 12


def like_people(document: Document) -> Iterator[Block]:
    if (found := document.disparity) is None or not found.comparisons:
        return
    if found.exact:
        yield (
            "The model reads only allowed inputs, so people who are alike in those get the same "
            "decision. Groups can still differ, because their allowed values do."
        )
    else:
        alike = ", ".join(found.allowed) or "nothing, since the spec allows no variable"
        yield (
            f"Each group is compared with people of the reference group who are alike in: {alike}. "
            "Harm to some of a group and help to others are added up, so they never cancel."
        )
    for each in found.exclusive_values:
        yield Caveat(
            f"Only people of {each.attribute} = {each.group} have certain values of {each.input}, "
            f"and those change the decision for {each.changed:,} of {each.people:,} of them."
        )
    yield from _tables(found, "like_people", _limit(document, "adjusted_gap"))
    if any(it.drivers for it in found.comparisons):
        yield _drivers(found)


def overrides(document: Document) -> Iterator[Block]:
    if (found := document.overrides) is None:
        return
    yield (
        f"The decisions that {found.column} records differ from the model's for "
        f"{found.differing.count:,} of {found.differing.total:,} people "
        f"({percent(found.differing.value)})."
    )
    if found.disparity is None:
        return
    groups = cells.chosen(found.groups, lambda it: it.worse.low or 0, lambda it: it.people)
    rows = [
        Row(
            it.group,
            [cells.estimate(it.worse), cells.estimate(it.better)],
            f"{it.people:,} people",
            it.attribute,
        )
        for it in groups
    ]
    scale = cells.scale_of(rows, 0, 0, *(it.better.high for it in groups))
    yield ReportTable(
        name="overrides",
        title="Whose recorded decision is not the model's",
        caption=cells.left_out(len(rows), len(found.groups), "the largest, and the worst hit"),
        heading="Group",
        columns=[Column("Worse for them", scale=scale), Column("Better for them", scale=scale)],
        rows=rows,
    )
    yield from _tables(found.disparity, "recorded", _limit(document, "recorded_adjusted_gap"))


def _limit(document: Document, name: str) -> float | None:
    return next(
        (it.limit for it in document.checks if it.name == name and it.verdict is not None), None
    )


def _tables(found: DisparityRecord, name: str, limit: float | None) -> Iterator[ReportTable]:
    main = [it for it in found.comparisons if it.main]
    further = [it for it in found.comparisons if not it.main]
    for suffix, title, every, most in (
        ("", "Each group against the reference", main, cells.MOST_ROWS),
        ("_pairs", "Other pairs, and intersections", further, MOST_PAIRS),
    ):
        shown = cells.chosen(
            every, lambda it: it.absolute.low or 0, lambda it: it.people, most=most
        )
        if shown:
            rows, columns = _gaps(found, shown, limit)
            yield ReportTable(
                name=name + suffix,
                title=title,
                caption=(
                    "Gaps are in the amount's units."
                    if found.amount
                    else "Gaps are in points of the share favoured."
                )
                + cells.left_out(len(shown), len(every), "the surest gaps, and the largest groups"),
                heading="Group",
                columns=columns,
                rows=rows,
            )


def _gaps(
    found: DisparityRecord, comparisons: Sequence[ComparisonRecord], limit: float | None
) -> tuple[list[Row], list[Column]]:
    signed = cells.number if found.amount else cells.points

    def size(value: float | None) -> str:
        return signed(value).removeprefix("+")

    rows = []
    has_sway = any(it.swayed for it in comparisons)
    for it in comparisons:
        raw = Cell(signed(it.raw.value)) if it.raw.low is None else cells.estimate(it.raw, signed)
        figures = [raw]
        if not found.exact:
            parts = f"{size(it.harmed.value)} and {size(it.helped.value)}"
            figures += [
                cells.estimate(it.adjusted, signed),
                cells.estimate(it.absolute, size),
                Cell(parts),
            ]
            figures += [Cell(percent(it.swayed.value if it.swayed else None))] * has_sway
        note = f"{it.people:,} people, against {it.reference}"
        rows.append(Row(it.group, figures, note, it.attribute))
    if found.exact:
        scale = cells.scale_of(rows, 0, 0, is_share=not found.amount)
        return rows, [Column("Raw gap", scale=scale, mark=0)]
    # A tiny group's interval would squeeze everyone else's into a corner.
    large = [row for row, it in zip(rows, comparisons, strict=True) if not it.small] or rows
    scale = cells.scale_of(large, 2, 0, limit, is_share=not found.amount)
    mark = "" if limit is None else f"dashed: the limit, {size(limit)}"
    columns = [
        Column("Raw gap"),
        Column("Between like people"),
        Column("Harmed plus helped", mark, scale=scale, mark=limit),
        Column("Harmed, helped"),
        *[Column("Can be swayed", "by inputs not allowed")] * has_sway,
    ]
    return rows, columns


def _part(driver: DriverRecord, shown: cells.Format) -> Cell:
    value, margin = driver.contribution, 2 * driver.error
    cell = cells.interval(value, value - margin, value + margin, shown)
    return replace(cell, alarming=not driver.allowed)


def _drivers(found: DisparityRecord) -> ReportTable:
    shown = cells.number if found.amount else cells.points
    driven = [it for it in found.comparisons if it.drivers]
    widest = cells.chosen(
        driven, lambda it: abs(it.raw.value or 0) * it.people * it.known, most=MOST_DRIVEN
    )
    rows = [
        Row(
            driver.input,
            [_part(driver, shown)],
            note="allowed" if driver.allowed else "not allowed",
            under=f"{it.attribute} = {it.group}: {shown(it.raw.value)} against {it.reference}",
        )
        for it in widest
        for driver in it.drivers[:MOST_DRIVERS]
    ]
    total = sum(len(it.drivers) for it in driven)
    return ReportTable(
        name="drivers",
        title="What drives each raw gap",
        caption="A group's parts add up to its raw gap."
        + cells.left_out(len(rows), total, "the largest, in the widest gaps"),
        heading="Input",
        columns=[
            Column(
                "Part of the gap",
                scale=cells.scale_of(rows, 0, 0, is_share=not found.amount),
                mark=0,
            )
        ],
        rows=rows,
    )
