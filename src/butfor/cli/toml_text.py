"""Names and values as TOML. Whatever a data file holds stays text, in a string or a comment."""

from collections.abc import Iterable
from typing import Any


def toml(value: bool | float | str) -> str:
    if isinstance(value, str):
        return '"' + printable(value.replace("\\", "\\\\").replace('"', '\\"')) + '"'
    return repr(value).lower().removesuffix(".0")


def array(values: Iterable[Any]) -> str:
    return f"[{', '.join(map(toml, values))}]"


def key(name: str) -> str:
    return name if name.isascii() and name.isidentifier() else toml(name)


def printable(text: str) -> str:
    """Escape line breaks and the like, which would end a comment or a string."""
    text = text.encode(errors="replace").decode()
    return "".join(sign if sign.isprintable() else f"\\U{ord(sign):08X}" for sign in text)
