"""The HTML page: the verdict and the checks, and then each section's blocks."""

import re
from collections.abc import Iterator, Sequence
from importlib.resources import files
from itertools import groupby

from markupsafe import Markup

from butfor.record import DISCLAIMER, Check, Document
from butfor.report import blocks, svg
from butfor.report.blocks import Block, Cell, Column, Heatmap, ReportTable, Row, Section
from butfor.report.markup import Content, name, small, tag
from butfor.stats import Verdict

HEAD = Markup(
    '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
    '<meta http-equiv="Content-Security-Policy" '
    "content=\"default-src 'none'; style-src 'unsafe-inline'\">"
)
SIGNS = {
    Verdict.PROVED: "✓✓",
    Verdict.PASSED: "✓",
    Verdict.INCONCLUSIVE: "?",
    Verdict.FAILED: "✕",
}
MEANINGS = {
    Verdict.PROVED: "What was judged holds for every input in the stated domain.",
    Verdict.PASSED: "What was judged holds on this evidence, at the stated confidence.",
    Verdict.INCONCLUSIVE: "The evidence does not settle it. This is not a pass.",
    Verdict.FAILED: "The decisions break the declared policy.",
}
OUTCOMES = {
    Verdict.PROVED: "met.",
    Verdict.PASSED: "met.",
    Verdict.INCONCLUSIVE: "not settled.",
    Verdict.FAILED: "not met.",
    None: "",
}
SPEC_KEY = re.compile(r"(?<=[ (])`([a-z_.]+)`")


def draw_page(document: Document, sections: Sequence[Section]) -> str:
    title = f"{document.verdict}: butfor report on {document.data.source or 'a table'}"
    body = tag(
        "body",
        _opening(document),
        tag("nav", (tag("a", name(it.title), href=f"#{it.name}") for it in sections)),
        tag("main", map(_section, sections)),
        tag("footer", DISCLAIMER, " This page is drawn from certificate.json: verify that file."),
    )
    return _page(title, body)


def draw_tables(sections: Sequence[Section], about: Sequence[str]) -> str:
    title = "Summary of results"
    header = tag("header", tag("h1", title), (tag("p", _prose(it)) for it in about))
    footer = tag("footer", "Computed with butfor.")
    body = tag("body", header, tag("main", map(_section, sections)), footer)
    return _page(f"{title}: {', '.join(it.title for it in sections)}", body)


def _page(title: str, body: Markup) -> str:
    style = Markup(files(__package__).joinpath("style.css").read_text(encoding="utf-8"))
    head = tag("head", HEAD, tag("title", title), tag("style", style))
    return f"<!doctype html>\n{tag('html', head, body, lang='en')}\n"


def _opening(document: Document) -> Markup:
    verdict, data = document.verdict, document.data
    about = (
        "Recorded decisions" if document.model is None else document.model.kind,
        f"{data.rows:,} rows" + (f" of {data.source}" if data.source else ""),
        document.issued[:10],
    )
    step = document.next_step
    worst_first = [*reversed(Verdict), None]
    checks = sorted(document.checks, key=lambda check: worst_first.index(check.verdict))
    return tag(
        "header",
        tag("p", tag("b", "butfor"), map(name, about), class_="masthead"),
        tag(
            "div",
            tag("div", tag("h1", _signed(verdict)), tag("p", MEANINGS[verdict]), class_="finding"),
            tag("p", _prose(document.summary), class_="summary"),
            tag("p", tag("b", "What to do next. "), _prose(step)) if step else None,
            tag("p", DISCLAIMER, class_="disclaimer"),
            class_=f"verdict {verdict.name.lower()}",
        ),
        map(_block, map(blocks.Caveat, _caveats(document))),
        tag("h2", "Checks against the policy"),
        tag("ul", (_check(check, document) for check in checks), class_="checks"),
    )


def _caveats(document: Document) -> list[str]:
    if document.format == 1:
        return list(document.groups.notes) if document.groups.constant else []
    return [f"{it.cause} {it.next_step}" for it in document.threats_beyond_summary]


def _check(check: Check, document: Document) -> Markup:
    step = None if check.next_step == document.next_step else check.next_step
    said = check.verdict is not None and check.in_summary
    return tag(
        "li",
        _badge(check.verdict),
        tag(
            "div",
            # A title states a requirement, and must never read as a finding.
            tag("b", check.title),
            f" \N{EM DASH} {OUTCOMES[check.verdict]} ",
            "The reason is above." if said else _prose(check.reason),
            (tag("i", " Next: "), _prose(step)) if step else None,
        ),
        class_="unjudged" if check.verdict is None else None,
    )


def _signed(verdict: Verdict) -> Content:
    return tag("span", SIGNS[verdict], class_="sign", aria_hidden="true"), verdict.name


def _badge(verdict: Verdict | None) -> Markup:
    if verdict is None:
        return tag("span", "Not judged", class_="badge")
    return tag("span", _signed(verdict), class_=f"badge {verdict.name.lower()}")


def _prose(text: str) -> Content:
    return [tag("code", it) if at % 2 else it for at, it in enumerate(SPEC_KEY.split(text))]


def _section(section: Section) -> Markup:
    return tag("section", tag("h2", section.title), map(_block, section.blocks), id=section.name)


def _block(block: Block) -> Content:
    match block:
        case str():
            return tag("p", _prose(block))
        case blocks.Caveat(text):
            return tag("p", _prose(text), class_="caveat")
        case blocks.Headlines(figures):
            tiles = (tag("p", tag("b", it.text), what, small(it.note)) for what, it in figures)
            return tag("div", tiles, class_="headlines")
        case blocks.Facts(title, facts):
            pairs = ((tag("dt", name(key)), tag("dd", value)) for key, value in facts)
            return tag("h3", title), tag("dl", pairs)
        case blocks.Bullets(title, items):
            return tag("h3", title), tag("ul", (tag("li", _prose(item)) for item in items))
        case ReportTable():
            return _figure(block, _table(block), "long" if len(block.rows) > 14 else "")
        case Heatmap():
            return _figure(block, _heatmap(block), "half" if len(block.columns) <= 3 else "")
        case blocks.Curves():
            panels = (tag("div", name(it.title), svg.panel(block, it)) for it in block.panels)
            return _figure(block, tag("div", panels, class_="panels"), "long")
        case blocks.Diagram():
            return _figure(block, svg.diagram(block), "")


def _figure(exhibit: blocks.Exhibit, drawn: Markup, style: str) -> Markup:
    caption = tag("figcaption", tag("h3", name(exhibit.title)), _prose(exhibit.caption))
    scrolling = tag("div", drawn, class_="scrolls")
    return tag("figure", caption, scrolling, id=f"figure-{exhibit.name}", class_=style or None)


def _table(table: ReportTable) -> Markup:
    headings = (
        tag(
            "th",
            name(column.heading),
            small(column.note),
            None if column.scale is None else svg.axis(column.scale),
            scope="col",
            class_=_style(column),
        )
        for column in table.columns
    )
    head = tag("thead", tag("tr", tag("th", name(table.heading), scope="col"), headings))
    bodies = (
        tag("tbody", _subheading(under, table), (_row(row, table) for row in rows))
        for under, rows in groupby(table.rows, key=lambda row: row.under)
    )
    charts = sum(column.scale is not None for column in table.columns)
    return tag("table", head, bodies, class_=f"rows charts{charts}")


def _subheading(under: str, table: ReportTable) -> Markup | None:
    heading = tag("th", name(under), colspan=len(table.columns) + 1, scope="rowgroup")
    return tag("tr", heading, class_="under") if under else None


def _row(row: Row, table: ReportTable) -> Markup:
    cells = (
        # A narrow screen has no room for headings, so each cell carries its own.
        tag("td", _cell(cell, column), class_=_style(column), data_label=column.heading)
        for cell, column in zip(row.cells, table.columns, strict=True)
    )
    label = row.label if table.labels_are_prose else name(row.label)
    return tag("tr", tag("th", label, small(row.note), scope="row"), cells)


def _style(column: Column) -> str:
    return "chart" if column.scale else "text" if column.is_text else "number"


def _cell(cell: Cell | Verdict, column: Column) -> Content:
    if isinstance(cell, Verdict):
        return _badge(cell)
    text = (
        tag("strong", cell.text)
        if cell.alarming
        else name(cell.text)
        if column.is_text
        else cell.text
    )
    if column.scale is None:
        return text, small(cell.note)
    ends = f"({cell.note})" if cell.note else ""
    return svg.strip(cell, column, column.scale), tag("b", text), " ", small(ends)


def _heatmap(heatmap: Heatmap) -> Markup:
    def cells(row: Sequence[Cell | None]) -> Iterator[Markup]:
        for cell in row:
            shown = "·" if cell is None else (cell.text, small(cell.note))
            yield tag("td", shown, style=f"background:{heatmap.shade(cell)}")

    across = tag("th", name(heatmap.across), colspan=len(heatmap.columns), class_="side")
    head = tag(
        "thead",
        tag("tr", tag("th", name(heatmap.down), rowspan=2, class_="side"), across),
        tag("tr", (tag("th", name(column), scope="col") for column in heatmap.columns)),
    )
    rows = (
        tag("tr", tag("th", name(label), scope="row"), cells(row))
        for label, row in zip(heatmap.rows, heatmap.cells, strict=True)
    )
    return tag("table", head, tag("tbody", rows), class_="heatmap")
