"""Turn cells into people, as like real ones as can be, and put them to the real model."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import isfinite
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from butfor.adapters import Outputs
from butfor.adapters.forms import Form
from butfor.adapters.steadiness import check_steady
from butfor.errors import ModelError
from butfor.perturb import Audit, Witness, flip_rule, replay, witness_of
from butfor.proof.budget import Budget, Unsettled
from butfor.proof.spans import Numbers, Pairs, Span

ANCHORS = 2_000
STEADINESS_ROWS = 200
FEWEST_STEADINESS_ROWS = 32
Value = tuple[Any, ...]


def frame_of(
    base: pd.DataFrame, spans: Sequence[Span], rows: Sequence[Sequence[Value]]
) -> pd.DataFrame:
    """Copies of the one row of ``base``, with a value from ``rows`` for each span."""
    frame = base.take(np.zeros(len(rows), dtype=np.intp)).reset_index(drop=True)
    for place, span in enumerate(spans):
        for index, (column, dtype) in enumerate(span.dtypes.items()):
            frame[column] = column_of([row[place][index] for row in rows], dtype)
    return frame


def column_of(values: list[Any], dtype: Any) -> pd.Series:
    if isinstance(dtype, np.dtype) and dtype.kind in "iub" and None in values:
        dtype = np.float64
    if dtype == np.dtype(object):
        values = [np.nan if value is None else value for value in values]
    return pd.Series(values, dtype=dtype)


def values_in(frame: pd.DataFrame, span: Span) -> list[Value]:
    rows = frame[list(span.dtypes)].to_numpy(object).tolist()
    return [tuple(None if pd.isna(value) else value for value in row) for row in rows]


@dataclass(frozen=True)
class People:
    """Makes people from cells. The real rows that they are modelled on are the anchors."""

    audit: Audit

    @cached_property
    def columns(self) -> list[str]:
        return list(dict.fromkeys([*self.audit.model.inputs, *self.audit.spec.sensitive_columns]))

    @cached_property
    def anchors(self) -> pd.DataFrame:
        """Rows of the data or, without data, one row from the middle of the domains."""
        if self.audit.population.table is not None:
            return self.audit.table.sample(ANCHORS, self.audit.seed)[self.columns]
        row = {}
        for name, domain in self.audit.population.domains(self.columns).items():
            middle = domain.low / 2 + domain.high / 2
            number = middle if isfinite(middle) else min(max(0, domain.low), domain.high)
            number = round(number) if domain.whole else number
            row[name] = column_of([domain.values[0] if domain.values else number], domain.dtype)
        return pd.DataFrame(row)

    def within(self, cells: Sequence[Pairs], anchor: int = 0) -> tuple[pd.DataFrame, pd.DataFrame]:
        """A person and a twin from each cell, changed as little as possible from one anchor."""
        base, first = self.anchors.iloc[[anchor]], cells[0]
        spans = (*first.shared, *first.behind)
        wanted = [values_in(base, span)[0] for span in spans]
        people, twins = [], []
        for cell in cells:
            own, other = (
                (cell.ahead, cell.behind) if cell.person_is_ahead else (cell.behind, cell.ahead)
            )
            person = list(map(nearest_value, (*cell.shared, *own), wanted))
            shared = len(cell.shared)
            people.append(person)
            twins.append([*person[:shared], *map(nearest_value, other, person[shared:])])
        both = frame_of(base, spans, people + twins)
        return both.iloc[: len(cells)], both.iloc[len(cells) :].reset_index(drop=True)

    def nearest_anchor(self, cell: Pairs) -> int:
        """The row that needs the fewest changes, and then the smallest, to lie in the cell."""
        distance = np.zeros(len(self.anchors))
        if len(distance) > 1:
            for span in (*cell.shared, *(cell.ahead if cell.person_is_ahead else cell.behind)):
                distance += _distances(self.anchors, span)
        return int(distance.argmin())

    def outward(self, pairs: Pairs) -> Iterator[Pairs]:
        """Ever less ordinary people: an anchor with one number changed, and at last everyone.

        Each number stays within the range of the anchors at first, and then goes beyond it.
        """
        base, own = self.anchors.iloc[:1], (*pairs.behind, *pairs.ahead)
        fixed = [
            _only(span, nearest_value(span, values_in(base, span)[0])) for span in pairs.shared
        ]
        usual = [_as_in(self.anchors, span) for span in pairs.shared]
        for spans in (usual, pairs.shared):
            for place, span in enumerate(spans):
                if span.numbers is not None and span.count() > 1:
                    yield pairs.narrowed([*fixed[:place], span, *fixed[place + 1 :], *own])
        yield pairs

    def replayed(self, rows: pd.DataFrame, twins: pd.DataFrame) -> tuple[Outputs, Outputs]:
        try:
            return replay(self.audit.model, rows, twins)
        except ModelError as error:
            raise refused(error) from None

    def flip_among(self, rows: pd.DataFrame, twins: pd.DataFrame) -> tuple[int, Witness] | None:
        """The first of these that flips on the real model."""
        own, other = self.replayed(rows, twins)
        flipped = flip_rule(self.audit).flips(rows, twins, own, other)
        if not flipped.any():
            return None
        first = int(flipped.argmax())
        return first, witness_of(rows[first:], twins[first:], own[first:], other[first:])

    def confirmed(self, row: pd.DataFrame, twin: pd.DataFrame) -> Witness | None:
        """A flip that showed in a batch, if it shows again alone. Rounding may undo a tie."""
        found = self.flip_among(row, twin)
        return None if found is None else found[1]

    def check_steady(self) -> None:
        """A black box must give one row one answer, or nothing about it can be proved."""
        if not isinstance(self.audit.form, Form):
            rows = self.anchors.iloc[:STEADINESS_ROWS]
            rows = rows.take(np.arange(max(len(rows), FEWEST_STEADINESS_ROWS)) % len(rows))
            check_steady(self.audit.model, rows, self.audit.model(rows))

    def flip_in(self, cells: list[Pairs], budget: Budget) -> Witness | None:
        """A flip from one of these cells, moved toward a real row for as long as it stays one."""
        if not cells or (found := self.flip_among(*self.within(cells))) is None:
            return None
        cell, witness = cells[found[0]], found[1]
        if self.audit.population.table is None:
            return witness
        anchor = self.nearest_anchor(cell)
        real = self.anchors.iloc[[anchor]]
        tries, (row, _) = [cell], self.within([cell], anchor)
        while tries and budget.left > 0:
            rows, twins = self.within(tries, anchor)
            if (found := self.flip_among(rows, twins)) is None:
                break
            cell, witness, row = tries[found[0]], found[1], rows.iloc[[found[0]]]
            tries = list(_with_one_real_value(cell, row, real))
        return witness


def refused(error: ModelError) -> Unsettled:
    return Unsettled(
        f"The model refused an input from the domain. {str(error).splitlines()[0]}",
        "Narrow the spec's `domains` to what the model accepts.",
    )


def _with_one_real_value(cell: Pairs, row: pd.DataFrame, real: pd.DataFrame) -> Iterable[Pairs]:
    for place, span in enumerate(cell.shared):
        if (value := values_in(real, span)) != values_in(row, span) and None not in value[0]:
            spans = list(cell.spans)
            spans[place] = span.only(listed=value)
            yield cell.narrowed(spans)


def _only(span: Span, value: Value) -> Span:
    if value in span.listed or span.numbers is None:
        return span.only(listed=[value])
    return span.only(span.numbers.between(value[0], value[0]))


def _as_in(anchors: pd.DataFrame, span: Span) -> Span:
    """The span's numbers, from the least of the anchors' to the greatest."""
    if span.numbers is None or not len(seen := anchors[span.name].dropna()):
        return span
    return span.only(span.numbers.between(float(seen.min()), float(seen.max())))


def nearest_value(span: Span, wanted: Value) -> Value:
    if wanted in span.listed:
        return wanted
    if span.numbers is None:
        return span.listed[0]
    return (_nearest_number(span.numbers, 0.0 if wanted[0] is None else float(wanted[0])),)


def _nearest_number(numbers: Numbers, wanted: float) -> float:
    if numbers.low <= wanted <= numbers.high:
        return float(numbers.at_least(wanted))
    edge, inward = (numbers.low, 1) if wanted < numbers.low else (numbers.high, -1)
    if numbers.whole or numbers.grid is not None:
        return edge
    # An edge is one float past a threshold; a short number near it is easier to read and to retype.
    for digits in range(3, 8):
        for step in (0, inward * (abs(edge) if abs(edge) > 1e-30 else 1) * 10.0 ** (1 - digits)):
            short = float(numbers.precision(round(float(f"{edge + step:.{digits}g}"), 30)))
            if numbers.low <= short <= numbers.high:
                return short
    return edge


def _distances(anchors: pd.DataFrame, span: Span) -> NDArray[np.float64]:
    """0 for a value in the span; else from 1 up toward 2, by how far outside it is."""
    if len(span.dtypes) > 1:
        return np.array([value not in span.listed for value in values_in(anchors, span)]) * 2.0
    column, listed = anchors[next(iter(span.dtypes))], [value for (value,) in span.listed]
    inside = column.isin(listed).to_numpy() | (column.isna().to_numpy() & (None in listed))
    distance = np.full(len(column), 2.0)
    if span.numbers is not None:
        numbers = column.to_numpy(dtype=np.float64, na_value=np.nan)
        with np.errstate(all="ignore"):
            off = np.abs(numbers - numbers.clip(span.numbers.low, span.numbers.high))
            near = 2 - 1 / (1 + off / (np.nan_to_num(numbers).std() or 1))
        distance = np.where(off == 0, 0, np.nan_to_num(near, nan=2))
    return np.where(inside, 0, distance)
