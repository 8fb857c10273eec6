"""The certificate's section on the search for flips beyond the data."""

from butfor.record.base import Record


class SearchRecord(Record):
    """Generated people are no sample of anyone, so no rate can be taken from these counts."""

    found: bool
    """Whether a flip was found and replayed on the real model."""
    changed: tuple[str, ...]
    """The columns in which the witness's twin differs."""
    rests_on_fit: bool
    """Whether that twin has values from mechanisms that were fitted to the data."""
    tried: int
    """How many generated people the model decided, each with one twin."""
    undecided: int
    """This many generated people were lost in calls on which the model failed."""
    budget: int
    """The most rows that the search could give the model."""
    decision_varied: bool
    """This is true if the generated people did not all get the same decision."""
    unsearched: tuple[str, ...]
    """A sentence for each part of the domain that was left out because the model fails there."""
