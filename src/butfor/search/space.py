"""Every person that the domains allow, each with one twin, as points that are cheap to vary.

Points are a matrix with a column for each person. It has a row for each axis, the sensitive ones
first, and two more: the setting that the twin is given, and the position in a table from which
the graph's mechanisms draw the person's noise.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from butfor.perturb import Audit, Twinner, twinner_for
from butfor.search.axes import Axis, Floats, attribute_axis, column_axis, sampled_domain
from butfor.tables.profile import is_number

TWIN, POSITION = -2, -1
REAL_SAMPLE = 2_000


@dataclass(frozen=True, eq=False)
class Space:
    axes: tuple[Axis, ...]
    columns: tuple[str, ...]
    twinner: Twinner
    sample: pd.DataFrame | None
    """Some real rows, indexed by position."""

    @cached_property
    def real(self) -> Floats:
        """The sample as points; none without data."""
        if self.sample is None:
            return np.empty((len(self.axes) + 2, 0))
        return self.valid(self.encode(self.sample))

    @cached_property
    def settings(self) -> Floats:
        """The sensitive coordinates of each setting that a twin can be given."""
        sensitive = self.axes[: len(self.twinner.attributes)]
        return np.stack([axis.encode(self.twinner.settings.stored) for axis in sensitive])

    def encode(self, rows: pd.DataFrame) -> Floats:
        """Rows that are indexed by position, each with the first setting for its twin."""
        twin = np.zeros(len(rows))
        return np.stack([*(axis.encode(rows) for axis in self.axes), twin, rows.index.to_numpy()])

    def valid(self, points: Floats) -> Floats:
        """The points, changed in place to the nearest ones in the domain."""
        for index, axis in enumerate(self.axes):
            points[index] = axis.valid(points[index])
        return points

    def changes(self, points: Floats, twins: NDArray[np.intp]) -> NDArray[np.intp]:
        """In how many sensitive attributes these settings differ from the people's own."""
        own = points[: len(self.settings)]
        count: NDArray[np.intp] = (self.settings.take(twins, axis=1) != own).sum(axis=0)
        return count

    def with_every_twin(self, point: Floats) -> Floats:
        """One person with each other setting, those that change the least first."""
        every = np.arange(self.settings.shape[1])
        changes = self.changes(point[:, None], every)
        others = every[np.argsort(changes, kind="stable")][(changes == 0).sum() :]
        points = point[:, None].repeat(len(others), axis=1)
        points[TWIN] = others
        return points

    def rows(self, points: Floats) -> pd.DataFrame:
        columns: dict[str, pd.Series] = {}
        for axis, values in zip(self.axes, points, strict=False):
            columns |= axis.decode(values)
        frame = pd.DataFrame({name: columns[name] for name in self.columns}, copy=False)
        frame.index = pd.Index(points[POSITION].astype(np.int64))
        return frame

    def pairs(self, points: Floats) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The people and their twins."""
        rows = self.rows(points)
        return rows, self.twinner.make(rows, points[TWIN].astype(np.intp))


def space_of(audit: Audit, inputs: tuple[str, ...]) -> Space:
    """The people who have these columns, the sensitive ones and those of the graph."""
    population, spec = audit.population, audit.spec
    wanted = {
        *inputs,
        *spec.sensitive_columns,
        *(name for edge in spec.graph or () for name in edge),
    }
    columns = tuple(name for name in population.columns if name in wanted)
    sample, domains = None, {}
    if (table := population.table) is not None:
        sample = table.sample(REAL_SAMPLE, audit.seed)[list(columns)]
        domains = {
            name: sampled_domain(sample[name])
            for name, seen in table.profile(columns).items()
            if seen.counts is None and not is_number(sample[name].dtype)
        }
    domains |= population.domains(name for name in columns if name not in domains)
    axes = [attribute_axis(each, domains[each.columns[0]], sample) for each in audit.attributes]
    axes += [
        column_axis(domains[name], sample, spec.domains[name].bins if name in spec.domains else ())
        for name in columns
        if name not in spec.sensitive_columns
    ]
    return Space(tuple(axes), columns, twinner_for(audit), sample)
