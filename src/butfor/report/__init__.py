"""A certificate for people to read: one HTML page, and its charts as matplotlib figures.

``sections`` says what to show, as the tables and charts of ``blocks``. ``page`` draws those as HTML
and ``plots`` with matplotlib, which takes longer to import than a small audit takes to run.
"""

from typing import TYPE_CHECKING

from butfor.record.document import Document
from butfor.report.page import draw_page
from butfor.report.sections import sections

if TYPE_CHECKING:
    from matplotlib.figure import Figure

__all__ = ["figures", "html"]


def html(document: Document) -> str:
    """The report as one page, which runs no script and fetches nothing.

    >>> import butfor, pandas as pd
    >>> hires = pd.DataFrame({"sex": ["F", "M"] * 50, "hired": [0, 1] * 50})
    >>> spec = butfor.Spec(sensitive=["sex"], decision="hired", limits={"impact_ratio": 0.8})
    >>> "<title>FAILED" in html(butfor.certify(None, hires, spec).document)
    True
    """
    return draw_page(document, sections(document))


def figures(document: Document) -> dict[str, "Figure"]:
    """The report's charts, each by a name that is safe for a file.

    >>> import butfor, pandas as pd
    >>> hires = pd.DataFrame({"sex": ["F", "M"] * 50, "hired": [0, 1] * 50})
    >>> spec = butfor.Spec(sensitive=["sex"], decision="hired")
    >>> list(figures(butfor.certify(None, hires, spec).document))
    ['selection_rates', 'group_sizes']
    """
    from butfor.report.plots import draw_figures

    return draw_figures(sections(document))
