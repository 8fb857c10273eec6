"""Which columns look sensitive, from their names and values. Guesses, for a person to check."""

import re
from dataclasses import dataclass

import pandas as pd

from butfor.tables import Profile
from butfor.tables.wanted import folded

SEXES = frozenset(["male", "female", "man", "woman", "men", "women"])
RACES = frozenset(
    [
        "white",
        "black",
        "asian",
        "hispanic",
        "hispan",
        "latino",
        "latinx",
        "caucasian",
        "african",
        "african-american",
    ]
)
NAMES = {
    "sex": SEXES | {"sex", "gender"},
    "race": {"race", "ethnicity", "ethnic", "hispanic", "hisp", "rac1p", "rac2p", "rac3p"},
    "age": {"age", "agep"},
    "marital status": {"marital", "married", "marriage", "mar"},
    "disability": {"disability", "disabled", "dis", "deye", "dear", "drem"},
    "religion": {"religion", "faith"},
    "national origin": {
        "nationality",
        "nativity",
        "native",
        "citizenship",
        "cit",
        "pobp",
        "origin",
    },
    "pregnancy": {"pregnant", "pregnancy"},
    "sexual orientation": {"orientation", "sexuality"},
    "veteran status": {"veteran", "mil"},
}
LIKELY = ("sex", "race", "age")
MOST_LIKELY_VALUES = 15
# Beside any other word, as in account_age, an age may not be a person's.
WORDS_BESIDE_AGE = frozenset(
    [
        "age",
        "agep",
        "applicant",
        "borrower",
        "customer",
        "person",
        "patient",
        "employee",
        "group",
        "band",
        "cat",
        "years",
        "in",
    ]
)


@dataclass(frozen=True)
class Guess:
    name: str
    trait: str
    likely: bool
    one_hot: tuple[str, ...] = ()


def guess_sensitive(profiles: dict[str, Profile], sample: pd.DataFrame) -> list[Guess]:
    groups = _one_hot_groups(profiles, sample)
    grouped = {column for group in groups for column in group.one_hot}
    loose = (_guess(name, seen) for name, seen in profiles.items() if name not in grouped)
    return sorted([*groups, *filter(None, loose)], key=lambda guess: not guess.likely)


def words_of(name: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", re.sub(r"([a-z])([A-Z])", r"\1 \2", name).casefold()))


def _guess(name: str, seen: Profile) -> Guess | None:
    values = {folded(str(value)) for value in seen.counts or ()}
    words = words_of(name)
    if len(values & SEXES) > 1:
        return Guess(name, "sex", likely=True)
    if len(values & RACES) > 1 or (words & RACES and _is_bit(seen)):
        return Guess(name, "race", likely=True)
    if trait := _trait(name):
        is_age = trait == "age" and words <= WORDS_BESIDE_AGE and len(values) != 1
        return Guess(
            name,
            trait,
            is_age or (trait in ("sex", "race") and 1 < len(values) <= MOST_LIKELY_VALUES),
        )
    if values == {"m", "f"}:
        return Guess(name, "sex", likely=False)
    return Guess(name, "age", likely=False) if words & {"old", "birth", "dob"} else None


def _trait(name: str) -> str | None:
    return next((trait for trait, words in NAMES.items() if words_of(name) & words), None)


def _is_bit(seen: Profile) -> bool:
    return seen.counts is not None and set(seen.counts) == {0, 1}


def _one_hot_groups(profiles: dict[str, Profile], sample: pd.DataFrame) -> list[Guess]:
    """Columns of 0 and 1 that share a stem (race_a, race_b) or a theme (white, black)."""
    by_stem: dict[str, list[str]] = {}
    for name in (name for name, seen in profiles.items() if _is_bit(seen)):
        stems = (name[: cut.start()] for cut in re.finditer(r"[_=:. ]", name))
        themes = (t for t, words in (("race", RACES), ("sex", SEXES)) if words_of(name) & words)
        named = (stem for stem in stems if _trait(stem) and not words_of(stem) & (RACES | SEXES))
        if stem := next(named, None) or next(themes, None):
            by_stem.setdefault(stem, []).append(name)
    groups = []
    for stem, columns in by_stem.items():
        if len(columns) > 1 and (sample[columns].astype(float).sum(axis=1) <= 1).all():
            trait = _trait(stem) or stem
            name = f"{stem} (one-hot)" if stem in profiles else stem
            groups.append(Guess(name, trait, trait in LIKELY, tuple(columns)))
    return groups
