"""The commented spec that ``butfor init`` writes. It never allows anything: a person must."""

from collections.abc import Iterable, Iterator
from itertools import chain
from math import isfinite
from typing import Any

from butfor.adapters.training import expected_columns
from butfor.cli.guesses import Guess, guess_sensitive, words_of
from butfor.errors import DataError
from butfor.population.domains import in_order
from butfor.tables import Expected, Profile, Table, open_table
from butfor.tables.grid import HEADERLESS
from butfor.tables.wanted import folded

MOST_LISTED_VALUES = 30
MOST_VALUES_IN_A_REMARK = 6
SAMPLE_ROWS = 50_000
AGE_BINS = (25, 40, 62)
BAD_NEWS = frozenset(["default", "defaulted", "delinquent", "fraud", "recid", "recidivism"])
ROLES = {
    "label": (
        "The true outcome, for error rates by group.",
        {"label", "target", "outcome", "y", "repaid", "class", *BAD_NEWS},
    ),
    "decision": (
        "Recorded decisions, for an audit without a model.",
        {"decision", "approve", "approved", "admit", "hired", "selected", "prediction"},
    ),
    "weight": ("Survey weights.", {"weight", "pwgtp", "wgt"}),
    "frequency": ("How many people a row stands for.", {"freq", "frequency"}),
}


def starter_spec(data: Any, model: Any = None) -> str:
    """The text of a spec.toml for this data, and for the columns that the model names.

    >>> import pandas as pd, tomllib
    >>> people = pd.DataFrame({"sex": ["F", "M"] * 2, "income": [31, 52, 48, 40]})
    >>> tomllib.loads(starter_spec(people))
    {'sensitive': ['sex'], 'allowed': [], 'domains': {'sex': {'values': ['F', 'M']}}, 'limits': {}}
    """
    expected = Expected() if model is None else expected_columns(model)
    try:
        table = open_table(data, expected=expected)
    except DataError:
        # What does not fit the model yet, such as a missing header, is for the spec to settle.
        table = open_table(data)
    profiles = table.profile(_flat_columns(table))
    guesses = guess_sensitive(profiles, table.sample(SAMPLE_ROWS, seed=0))
    taken = {name for guess in guesses if guess.likely for name in guess.one_hot or [guess.name]}
    inputs = [name for name in profiles if name in expected.columns] or list(profiles)
    others = {name: profiles[name] for name in inputs if name not in taken}
    free = [name for name in profiles if name not in taken and name not in expected.columns]
    # From the right, since outcomes tend to come after the inputs.
    roles = {
        key: next((name for name in reversed(free) if words_of(name) & words), None)
        for key, (_, words) in ROLES.items()
    }
    sections = (
        _heading(table),
        _sensitive(guesses, profiles, table.rows),
        _allowed(others, table.rows),
        chain(_favorable(roles, profiles), _roles(roles)),
        _file(table),
        _one_hot(guesses),
        _domains(guesses, profiles, others, table),
        _limits(),
    )
    return "\n\n".join(filter(None, map("\n".join, sections))) + "\n"


def _flat_columns(table: Table) -> list[str]:
    """Columns of lists or records, as JSON can hold, have no values to count."""
    first = table.sample(SAMPLE_ROWS, seed=0).select_dtypes(object, exclude="string")
    nested = {name for name, cells in first.items() if any(v.__hash__ is None for v in cells)}
    return [name for name in table.schema.columns if name not in nested]


def _heading(table: Table) -> Iterator[str]:
    source = "" if table.source is None else f" of {_toml(table.source)}"
    yield f"# A first draft, from the {table.rows:,} rows{source}. Check every line."
    yield from (f"# {_printable(note)}" for note in table.notes)


def _sensitive(guesses: list[Guess], profiles: dict[str, Profile], rows: int) -> Iterator[str]:
    yield "# What must not sway a decision. These are guesses, from names and values."
    if not any(guess.likely for guess in guesses):
        yield "# No column is clearly sensitive. Name at least one."
    yield "sensitive = ["
    for guess in guesses:
        held = "see one_hot" if guess.one_hot else _described(profiles[guess.name], rows)
        entry = f"{_toml(guess.name)},  # {guess.trait}{'' if guess.likely else '?'} ({held})"
        yield f"    {entry}" if guess.likely else f"    # {entry}"
    yield "]"


def _allowed(others: dict[str, Profile], rows: int) -> Iterator[str]:
    yield "# What a decision may rest on. Take the # off each column that you can justify."
    yield "allowed = ["
    yield from (f"    # {_toml(n)},  # {_described(seen, rows)}" for n, seen in others.items())
    yield "]"


def _favorable(roles: dict[str, str | None], profiles: dict[str, Profile]) -> Iterator[str]:
    """Left to its default, a model of who defaults would count a refusal as a favour."""
    outcome = roles["decision"] or roles["label"]
    values = () if outcome is None else _values(profiles[outcome])
    yield "# The outcome that a person wants. Left out, it is 1 or true; if 1 is bad news, write 0."
    if outcome is not None and set(values) == {0, 1} and words_of(outcome) & BAD_NEWS:
        yield f"favorable = {_toml(min(values))}  # a guess, from the name {_toml(outcome)}"
    elif 0 < len(values) <= MOST_VALUES_IN_A_REMARK and not set(values) <= {0, 1}:
        yield f'# favorable = "..."  # one of {", ".join(map(_toml, values))}'
    else:
        yield "# favorable = 1"


def _roles(roles: dict[str, str | None]) -> Iterator[str]:
    for key, name in roles.items():
        if name is not None or key in ("label", "decision"):
            yield f"# {ROLES[key][0]}"
            yield f"# {key} = {_toml(name or '...')}"


def _file(table: Table) -> Iterator[str]:
    if HEADERLESS in table.notes:
        yield "# Give the columns their real names, here and in the rest of this file."
        yield "[file]"
        yield f"columns = {_array(table.schema.columns)}"


def _one_hot(guesses: list[Guess]) -> Iterator[str]:
    if groups := [guess for guess in guesses if guess.one_hot]:
        yield "# Attributes that are spread over several columns of 0 and 1."
        yield "[one_hot]"
        for guess in groups:
            yield f"{'' if guess.likely else '# '}{_key(guess.name)} = {_array(guess.one_hot)}"


def _domains(
    guesses: list[Guess], profiles: dict[str, Profile], others: dict[str, Profile], table: Table
) -> Iterator[str]:
    yield "# The values that twins take and that a proof covers, as seen in the data. Add any that"
    yield "# future people may have. A column of numbers that is left out may hold any number."
    yield "[domains]"
    for guess in guesses:
        if guess.likely and not guess.one_hot:
            seen, dtype = profiles[guess.name], table.schema.dtypes[guess.name]
            bins = [
                edge for edge in AGE_BINS if guess.trait == "age" and seen.low < edge <= seen.high
            ]
            if not bins and (values := _values(seen, dtype)):
                yield f"{_key(guess.name)} = {{ values = {_array(values)} }}"
            elif span := _span(seen):
                binned = f", bins = {_array(bins)}" if bins else ""
                yield f"{_key(guess.name)} = {{ {span}{binned} }}"
    for name, seen in others.items():
        if span := _span(seen):
            yield f"# {_key(name)} = {{ {span} }}"


def _limits() -> Iterator[str]:
    yield "[limits]"
    yield "# flip_rate = 0.0     # the share of people whose decision may flip"
    yield "# impact_ratio = 0.8  # the lowest ratio of two groups' selection rates"


def _values(seen: Profile, dtype: Any = None) -> tuple[Any, ...]:
    """A column's few values, each in its commonest spelling; none if TOML cannot hold them."""
    counts = seen.counts
    if not counts or len(counts) > MOST_LISTED_VALUES:
        return ()
    if not all(isinstance(v, str | int) or (isinstance(v, float) and isfinite(v)) for v in counts):
        return ()
    rarest_first = sorted(in_order(counts, None), key=counts.__getitem__)
    spelt = {folded(value) if isinstance(value, str) else value: value for value in rarest_first}
    return in_order(spelt.values(), dtype)


def _span(seen: Profile) -> str:
    if not (isfinite(seen.low) and isfinite(seen.high)):
        return ""
    return f"min = {_toml(seen.low)}, max = {_toml(seen.high)}"


def _described(seen: Profile, rows: int) -> str:
    values = _values(seen)
    # Values that hardly repeat may be people's names.
    if values and len(values) <= min(MOST_VALUES_IN_A_REMARK, rows / 2):
        held = ", ".join(map(_toml, values))
    elif seen.low <= seen.high:
        held = f"{'whole numbers' if seen.whole else 'numbers'}, {seen.low:.7g} to {seen.high:.7g}"
    else:
        held = "many values" if seen.counts is None else f"{len(seen.counts):,} values"
    return f"{held}; {seen.missing:,} missing" if seen.missing else held


def _array(values: Iterable[Any]) -> str:
    return f"[{', '.join(map(_toml, values))}]"


def _key(name: str) -> str:
    return name if name.isascii() and name.isidentifier() else _toml(name)


def _toml(value: bool | float | str) -> str:
    if isinstance(value, str):
        return '"' + _printable(value.replace("\\", "\\\\").replace('"', '\\"')) + '"'
    return repr(value).lower().removesuffix(".0")


def _printable(text: str) -> str:
    """With escapes for line breaks and the like, which would end a comment or a string."""
    text = text.encode(errors="replace").decode()
    return "".join(sign if sign.isprintable() else f"\\U{ord(sign):08X}" for sign in text)
