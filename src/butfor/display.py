"""How results show themselves: a few sentences and tables, in a terminal or a notebook."""

import re
from collections.abc import Iterator, Sequence
from html import escape
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

MOST_ROWS_SHOWN = 24
TIMES = " \N{MULTIPLICATION SIGN} "
EVERYONE = "everyone"
# Control codes, marks that reverse the text after them, and what UTF-8 or XML cannot hold.
UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def visible(text: str) -> str:
    """The text, with each unprintable character spelt out as Python would write it."""
    return UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def joined(names: Sequence[str]) -> str:
    """Names as one label. Quotes keep two lists from getting the same one."""
    if len(names) > 1 and any(TIMES.strip() in name for name in names):
        names = [repr(name) for name in names]
    return TIMES.join(names) if names else EVERYONE


def percent(share: float | None) -> str:
    """A share as a percentage, with enough digits that a small one does not read as 0."""
    if share is None or share != share:
        return "undefined"
    return f"{share:.1%}" if share == 0 or abs(share) >= 0.01 else f"{100 * share:.2g}%"


class Shown:
    """Gives a result its text and HTML. Declare the dataclass with ``repr=False``."""

    def _parts(self) -> Iterator["str | pd.DataFrame"]:
        """Sentences and tables, the most important first."""
        raise NotImplementedError

    def __repr__(self) -> str:
        return "\n".join(
            part
            if isinstance(part, str)
            else part.to_string(index=False, max_rows=MOST_ROWS_SHOWN, float_format="{:.4g}".format)
            for part in self._parts()
        )

    def _repr_html_(self) -> str:
        body = "".join(
            f"<p>{'<br>'.join(escape(visible(line)) for line in part.splitlines())}</p>"
            if isinstance(part, str)
            else part.map(lambda cell: visible(cell) if isinstance(cell, str) else cell).to_html(
                index=False,
                max_rows=MOST_ROWS_SHOWN,
                float_format="{:.4g}".format,
                na_rep="undefined",
                border=0,
            )
            for part in self._parts()
        )
        # The classes stop notebooks from typesetting a group named $x$.
        return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'
