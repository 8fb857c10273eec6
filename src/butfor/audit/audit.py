"""The model, the data and the spec, checked against each other once for every kind of evidence."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from typing import Any, TypedDict, Unpack

import numpy as np
import pandas as pd

from butfor.adapters import DecisionRule, Model, adapt
from butfor.adapters.loading import load_model
from butfor.adapters.recorded import Recorded, recorded
from butfor.adapters.training import expected_columns, known_categories
from butfor.audit.told_apart import (
    Distinctions,
    dtype_levels,
    outgrown,
    split_levels,
    with_levels,
)
from butfor.audit.twin_domain import TwinDomain, twin_domain
from butfor.causal import GraphCheck, Mechanisms, Structure, check_graph, mechanisms_of
from butfor.errors import DataError, ModelError, SpecError, listed
from butfor.population import Attribute, Domain, Population, describe_population
from butfor.population.domains import in_order
from butfor.spec import Spec
from butfor.tables import Progress, Table, open_table
from butfor.whitebox import CHECKED_ROWS, BlackBox, WhiteBox, black_box, read_white_box, unreadable


@dataclass(frozen=True)
class Audit:
    population: Population
    decider: Model | Recorded
    """Gives the Outputs for rows of the data, with or without a model."""
    seed: int
    fitted: Mechanisms | None = None
    """Mechanisms that the user fitted beforehand."""

    @property
    def spec(self) -> Spec:
        return self.population.spec

    @property
    def attributes(self) -> tuple[Attribute, ...]:
        return self.population.attributes

    @property
    def table(self) -> Table:
        if self.population.table is None:
            raise DataError("This needs data, but data is None.")
        return self.population.table

    @property
    def model(self) -> Model:
        if not isinstance(self.decider, Model):
            raise ModelError("This needs a model: recorded decisions cannot score a twin.")
        return self.decider

    @property
    def has_model(self) -> bool:
        return isinstance(self.decider, Model)

    @property
    def white_box(self) -> WhiteBox | BlackBox:
        """The model's insides, read once and checked against it, or why they cannot be read."""
        return self._reading[0]

    @property
    def widened(self) -> dict[str, Domain]:
        """The domains of whole numbers and flags that had to grow to what the model tells apart."""
        return self._reading[1]

    @cached_property
    def _reading(self) -> tuple[WhiteBox | BlackBox, dict[str, Domain]]:
        model, table = self.model, self.population.table
        if (closed := unreadable(model)) is not None:
            return closed, {}
        try:
            domains = self.population.domains(model.inputs)
        except (DataError, SpecError) as error:
            return black_box(model, f"not all of its inputs have a domain: {error}"), {}
        known = known_categories(model.raw, model.inputs)
        for name, domain in domains.items():
            if name not in known and (levels := dtype_levels(domain.dtype)):
                domains[name] = replace(domain, values=levels)
        sample = None if table is None else table.sample(CHECKED_ROWS, 0)
        first = Distinctions(model, read_white_box(model, domains, sample))
        sensitive = set(self.spec.sensitive_columns)
        if table is None or first.forest is None or sensitive.isdisjoint(first.reads):
            return first.form, {}
        fixed = {*sensitive, *known, *self.structure.reached(first.reads)}
        fixed |= {
            name for name, it in self.spec.domains.items() if it.values or it.kind == "integer"
        }
        coarse = [
            name
            for name in first.reads
            if name not in fixed and (domains[name].whole or domains[name].dtype.kind in "biu")
        ]
        if not (wider := outgrown(first, domains, coarse)):
            return first.form, {}
        sample = table.sample(CHECKED_ROWS, 0).astype(dict.fromkeys(wider, np.float64))
        return read_white_box(model, domains | wider, sample), wider

    @property
    def reads(self) -> tuple[str, ...]:
        """The inputs that can sway the model: all that it is given, unless it can be read."""
        return self.distinctions.reads

    @cached_property
    def distinctions(self) -> Distinctions:
        return Distinctions(self.model, self.white_box)

    @cached_property
    def twin_domain(self) -> TwinDomain:
        if not self.has_model:
            return twin_domain(self.population, None, ())
        return twin_domain(self.population, self.distinctions, self.structure.reached(self.reads))

    @property
    def twin_attributes(self) -> tuple[Attribute, ...]:
        """``attributes`` as twins take them: with the model's values and with derived columns."""
        return tuple(self.twin_domain.attributes)

    @property
    def twin_notes(self) -> tuple[str, ...]:
        return tuple(self.twin_domain.notes) if self.reads_sensitive else ()

    def domains(self, columns: Iterable[str]) -> dict[str, Domain]:
        """The population's domains, with the categories and numbers that only the model knows."""
        domains = self.population.domains(columns)
        for name, domain in domains.items() if self.has_model else ():
            if name in self.widened:
                domains[name] = self.widened[name]
            elif domain.values is not None and not domain.public:
                values = in_order(
                    [*domain.values, *self.distinctions.categories(domain)], domain.dtype
                )
                domains[name] = replace(domain, values=values)
        return domains

    @property
    def reads_sensitive(self) -> bool:
        return not set(self.reads).isdisjoint(self.spec.sensitive_columns)

    @property
    def other_inputs(self) -> tuple[str, ...]:
        """The inputs that are neither sensitive nor allowed."""
        declared = {*self.spec.sensitive_columns, *self.spec.allowed}
        return tuple(column for column in self.reads if column not in declared)

    @property
    def twins_can_differ(self) -> bool:
        """Whether the model reads anything that a twin changes."""
        return self.reads_sensitive or bool(self.structure.reached(self.reads))

    @cached_property
    def structure(self) -> Structure:
        """The graph, with the edges of the equations. Without either it has no edges."""
        return Structure.of(self.spec)

    @cached_property
    def mechanisms(self) -> Mechanisms | None:
        """Those that twins need to reach the model's inputs. None without graph or equation."""
        if self.fitted is None and self.spec.graph is None and not self.spec.equations:
            return None
        nodes = self.structure.reached(self.reads if self.has_model else None)
        if self.fitted is None:
            return mechanisms_of(self.population, nodes, self.seed)
        if not isinstance(self.fitted, Mechanisms):
            raise SpecError("mechanisms must be what butfor.fit_mechanisms returned.")
        return self.fitted.narrowed(self.population, nodes)

    @cached_property
    def graph_check(self) -> GraphCheck | None:
        """Whether the data bears out the graph and mechanisms. None where there are none."""
        if self.mechanisms is None:
            return None

        def outcome(rows: Any) -> Any:
            outputs = self.model(rows)
            return (outputs.decision if outputs.favored is None else outputs.favored).astype(float)

        derived = {each.column for each in self.population.derivations}
        inputs = tuple(name for name in self.reads if name not in derived) if self.has_model else ()
        return check_graph(self.population, self.mechanisms, inputs, outcome)


class Running(TypedDict, total=False):
    """Options that change how the work is run, and never its result."""

    batch_size: int | None
    """Rows in a batch."""
    workers: int | None
    """Processes that share the batches, for a slow model."""
    scheduler: str | None
    """The address of a Dask scheduler, whose workers read the data."""
    progress: Progress | None


def prepare(
    model: Any,
    data: Any,
    spec: Spec,
    *,
    seed: int = 0,
    mechanisms: Mechanisms | None = None,
    **running: Unpack[Running],
) -> Audit:
    """The first step of every public function. ``model`` or ``data`` may be None."""
    if isinstance(model, str | PathLike):
        model = load_model(model)
    if model is None:
        population = describe_population(_table(data, spec, **running), spec)
        return Audit(population, recorded(population.spec), seed, mechanisms)
    expected = expected_columns(model)
    if (table := _table(data, spec, expected=expected, **running)) is not None:
        table = with_levels(table, known_categories(model, spec.inputs))
    population = describe_population(table, spec, expected.dtypes)
    adapted = adapt(model, population)
    if table and (wider := with_levels(table, split_levels(adapted, population))) is not table:
        population = describe_population(wider, spec)
    _check_encoders_know(adapted, population.attributes)
    if population.table is not None:
        _check_single_values(population.table, adapted.inputs)
    return Audit(population.with_derivations(), adapted, seed, mechanisms)


def prepare_data(
    data: Any, spec: Spec, *, seed: int = 0, mechanisms: Mechanisms | None = None
) -> Audit:
    """``prepare``, for work that makes twins and asks for no decision."""
    population = describe_population(_table(data, spec), spec).with_derivations()
    rule = DecisionRule.of(spec, own_probability=True)  # the spec may be a classifier's
    return Audit(population, Recorded(None, None, rule), seed, mechanisms)


def _table(data: Any, spec: Spec, **reading: Any) -> Table | None:
    if not isinstance(spec, Spec):
        raise SpecError(
            f"spec must be a butfor.Spec, not {type(spec).__name__}. "
            "Read a file with Spec.from_toml."
        )
    return None if data is None else open_table(data, spec, **reading)


def _check_single_values(table: Table, inputs: tuple[str, ...]) -> None:
    dtypes = table.schema.dtypes
    for name in (name for name in inputs if dtypes[name] == np.dtype(object)):
        if not table.sample(CHECKED_ROWS, 0)[name].map(pd.api.types.is_hashable).all():
            raise DataError(
                f"Column {name!r} holds lists or other collections. Spread it over columns of "
                "single values or, if the model does not read it, leave it out of `inputs`."
            )


def _check_encoders_know(model: Model, attributes: tuple[Attribute, ...]) -> None:
    """An encoder may turn every value that it never saw into the same zeros, which never flip."""
    known = known_categories(model.raw, model.inputs)
    for attribute in attributes:
        if attribute.name not in known:
            continue
        if unseen := [value for value in attribute.values if value not in known[attribute.name]]:
            raise DataError(
                f"The model's encoder never saw {listed(unseen)} in {attribute.name!r}; it knows "
                f"{listed(known[attribute.name])}. Spell the values as in the training data, or "
                "audit a model that was trained with them."
            )
