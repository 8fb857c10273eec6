"""Build HTML from elements. A plain string is always text, whatever it holds."""

from collections.abc import Iterable

from markupsafe import Markup, escape

from butfor.display import visible
from butfor.report.blocks import shortened

# Judgements: these keep one huge value in the data from swamping the page.
MOST_LETTERS = 3_000
MOST_LETTERS_IN_A_NAME = 120

Content = str | None | Iterable["Content"]


def tag(element: str, /, *content: Content, **attributes: str | float | None) -> Markup:
    """Make an HTML element. ``class_`` becomes class, ``data_id`` data-id, and None nothing."""
    written = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{_attribute(value)}"'
        for key, value in attributes.items()
        if value is not None
    )
    return Markup(f"<{element}{written}>{_joined(content)}</{element}>")


def small(note: str) -> Markup | None:
    return tag("small", note) if note else None


def name(text: str) -> Markup:
    """Isolate a name from the data, so that right-to-left script reorders nothing near it."""
    return tag("bdi", shortened(text, MOST_LETTERS_IN_A_NAME))


def _attribute(value: str | float) -> str:
    return escape(visible(value)) if isinstance(value, str) else f"{round(value, 1):g}"


def _joined(content: Content) -> str:
    if isinstance(content, Markup):
        return content
    if isinstance(content, str):
        return escape(visible(shortened(content, MOST_LETTERS)))
    return "".join(map(_joined, content or ()))
