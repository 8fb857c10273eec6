"""The structural equations that a spec may give. A spec file can give only a lookup table."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from butfor.spec.parts import Names, Part, Value

if TYPE_CHECKING:
    from butfor.spec.spec import Spec

EquationKind = Literal["lookup", "estimator", "mechanism", "function"]


class Lookup(Part):
    """This equation is a table, whose rows hold values of ``parents`` and then the results.

    A person keeps their place among the results, and one whose value is not a result keeps it.

    >>> Lookup(parents=["sex"], table=[["m", "Husband", "Son"], ["f", "Wife", "Daughter"]]).results
    {('m',): ('Husband', 'Son'), ('f',): ('Wife', 'Daughter')}
    """

    parents: Annotated[Names, Field(min_length=1)]
    table: Annotated[tuple[tuple[Value, ...], ...], Field(min_length=1)]

    @property
    def results(self) -> dict[tuple[Any, ...], tuple[Any, ...]]:
        width = len(self.parents)
        return {row[:width]: row[width:] for row in self.table}

    @model_validator(mode="after")
    def _check_rows(self) -> Self:
        for row in self.table:
            if len(row) <= len(self.parents) or len(row) != len(self.table[0]):
                raise ValueError(
                    "each row holds a value for each parent and then the same number of results, "
                    f"unlike {list(row)}"
                )
        if len(self.results) < len(self.table):
            raise ValueError("two rows have the same values of the parents")
        return self


def kind_of(equation: Any) -> EquationKind:
    """Tell the kinds of equation apart by their methods, and refuse anything else."""
    if isinstance(equation, Lookup):
        return "lookup"
    if not isinstance(equation, type):
        if hasattr(equation, "noise") and hasattr(equation, "evaluate"):
            return "mechanism"
        if hasattr(equation, "fit") and hasattr(equation, "predict"):
            return "estimator"
        if callable(equation):
            return "function"
    raise ValueError(
        "an equation is a lookup table (the keys parents and table), a function of the parents, "
        f"an estimator, or an object with noise() and evaluate(), not {equation!r:.80}. "
        "Text is never run as code"
    )


def as_equation(given: Any) -> Any:
    equation = Lookup(**given) if isinstance(given, Mapping) else given
    kind_of(equation)
    return equation


def describe_equations(spec: "Spec") -> dict[str, dict[str, Any]]:
    """Describe the equations as plain data: a lookup table in full, and Python code by name.

    >>> from butfor import Spec
    >>> describe_equations(Spec(sensitive="sex", equations={"pay": lambda parents: 0}))
    {'pay': {'kind': 'function', 'name': '<lambda>'}}
    """
    return {
        node: {"kind": "lookup", **equation.model_dump(mode="json")}
        if isinstance(equation, Lookup)
        else {
            "kind": kind_of(equation),
            "name": getattr(equation, "__name__", type(equation).__name__),
        }
        for node, equation in spec.equations.items()
    }
