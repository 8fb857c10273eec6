"""What the spec and the model say about a table, gathered to settle how a file is read."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pandas as pd

from butfor.errors import DataError, listed
from butfor.spec import FileOptions, Spec
from butfor.tables.expected import Expected

MOST_COLUMNS = 20_000


def folded(text: str) -> str:
    """Text without the differences that a reader would not call another word."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split()).removesuffix(".")


def name_key(name: str) -> str:
    return re.sub(r"[ _-]+", "_", folded(name))


def look_alikes(values: Iterable[Any]) -> list[str]:
    """The first texts among distinct values that differ only in case, spaces or a full stop."""
    spellings: dict[str, list[str]] = {}
    for text in sorted(value for value in values if isinstance(value, str)):
        spellings.setdefault(folded(text), []).append(text)
    return next((texts for texts in spellings.values() if len(texts) > 1), [])


@dataclass(frozen=True)
class Wanted:
    options: FileOptions
    names: tuple[str, ...] = ()
    dtypes: Mapping[str, Any] = field(default_factory=dict)
    values: Mapping[str, tuple[Any, ...]] = field(default_factory=dict)
    """Values that a column is known to take, as the model or the spec spells them."""
    numbers: frozenset[str] = frozenset()
    categories: frozenset[str] = frozenset()

    def spellings(self, name: str) -> tuple[str, ...]:
        return tuple(value for value in self._known(name) if isinstance(value, str))

    def holds_numbers(self, name: str) -> bool | None:
        """Whether a column holds numbers (or truth values) or text; None if nobody says."""
        dtype = pd.api.types.pandas_dtype(self.dtypes.get(name, object))
        if dtype.kind in "biuf":
            return True
        if isinstance(dtype, pd.StringDtype) or dtype.kind in "MU" or self.spellings(name):
            return False
        return True if name in self.numbers or any(pd.notna(self._known(name))) else None

    def _known(self, name: str) -> list[Any]:
        categories = getattr(self.dtypes.get(name), "categories", None)
        return list(self.values.get(name, ()) if categories is None else categories)

    def count_named(self, header: Iterable[str]) -> int:
        """How many of the wanted columns a row of cells names."""
        return len(self._keys.intersection(map(name_key, header))) if self.names else 0

    @cached_property
    def _keys(self) -> frozenset[str]:
        return frozenset(map(name_key, self.names))

    def match(self, header: Sequence[str]) -> tuple[list[str], list[str]]:
        """A file's column names as the spec and the model spell them, and notes on the changes."""
        if len(header) > MOST_COLUMNS:
            raise DataError(f"The data has {len(header):,} columns; the limit is {MOST_COLUMNS:,}.")
        absent = {name_key(name): name for name in self.names if name not in header}
        names = [n if n in self.names else absent.get(name_key(n), n) for n in header]
        notes = [
            f"Column {old!r} was read as {new!r}."
            for old, new in zip(header, names, strict=True)
            if old != new
        ]
        times: Counter[str] = Counter()
        for place, name in enumerate(names):
            if times[name]:
                names[place] = f"{name}.{times[name]}"
                if name in self.names or names[place] in header:
                    same = [old for old in header if name_key(old) == name_key(name)]
                    raise DataError(
                        f"Several columns could be {name!r}: {listed(same)}. Rename all but one."
                    )
                notes.append(f"Another column named {name!r} was read as {names[place]!r}.")
            times[name] += 1
        return names, notes


def wanted_by(spec: Spec | None, expected: Expected | None) -> Wanted:
    expected = expected or Expected()
    if spec is None:
        return Wanted(FileOptions(), expected.columns, expected.dtypes, expected.values)
    names = (
        *spec.sensitive_columns,
        *spec.allowed,
        *(spec.inputs or ()),
        *spec.bookkeeping_columns,
        *spec.domains,
        *expected.columns,
    )
    values: dict[str, tuple[Any, ...]] = {
        name: domain.values for name, domain in spec.domains.items() if domain.values
    }
    numbers = {*spec.bookkeeping_columns} - {spec.label, spec.decision}
    favorable = spec.favorable if isinstance(spec.favorable, tuple) else (spec.favorable,)
    if all(isinstance(value, str) for value in favorable):
        values = dict.fromkeys(filter(None, (spec.label, spec.decision)), favorable) | values
    categories = set()
    for name, domain in spec.domains.items():
        if domain.ranged or domain.kind in ("number", "integer"):
            numbers.add(name)
        elif domain.kind is not None:
            categories.add(name)
    return Wanted(
        spec.file,
        tuple(dict.fromkeys(names)),
        expected.dtypes,
        values | dict(expected.values),
        frozenset(numbers),
        frozenset(categories),
    )
