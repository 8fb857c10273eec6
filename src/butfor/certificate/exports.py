"""A certificate for other programs: JUnit XML for a CI server, and CSV for a spreadsheet."""

import csv
from collections.abc import Iterable
from io import StringIO
from typing import Any
from xml.etree import ElementTree

from butfor.display import visible
from butfor.record import Check
from butfor.stats import Verdict

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def junit_xml(checks: Iterable[Check]) -> bytes:
    """Make each check a test case. INCONCLUSIVE is an error, since CI servers pass a skip."""
    outcomes = {Verdict.FAILED: "failure", Verdict.INCONCLUSIVE: "error", None: "skipped"}
    suite = ElementTree.Element("testsuite", name="butfor")
    for check in checks:
        case = ElementTree.SubElement(suite, "testcase", classname="butfor", name=check.name)
        label = "Not judged" if check.verdict is None else check.verdict.name
        text = visible(f"{label}: {check.reason} {check.next_step or ''}".strip())
        if check.verdict in outcomes:
            ElementTree.SubElement(case, outcomes[check.verdict], message=text).text = text
        else:
            ElementTree.SubElement(case, "system-out").text = text
    suite.set("tests", str(len(suite)))
    for total, outcome in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
        suite.set(total, str(len(suite.findall(f"testcase/{outcome}"))))
    ElementTree.indent(suite)
    xml: bytes = ElementTree.tostring(suite, encoding="utf-8", xml_declaration=True)
    return xml


def csv_table(rows: list[dict[str, Any]]) -> bytes:
    """Write rows as CSV, with an apostrophe before text that a spreadsheet would run."""
    text = StringIO()
    csv.writer(text).writerows(
        [
            f"'{cell}" if isinstance(cell, str) and cell.startswith(FORMULA_STARTS) else cell
            for cell in line
        ]
        for line in [list(rows[0]), *(row.values() for row in rows)]
    )
    # Without the byte-order mark, Excel misreads letters beyond ASCII.
    return text.getvalue().encode("utf-8-sig")
