"""A certificate for people to read: one HTML page, and its charts as matplotlib figures."""

from html import escape
from typing import Any

from butfor.record.document import Document


def html(document: Document) -> str:
    return f"<!doctype html><h1>{document.verdict}</h1><p>{escape(document.summary)}</p>"


def figures(document: Document) -> dict[str, Any]:
    return {}
