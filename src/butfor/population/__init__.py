"""Describe the data as the spec sees it.

A ``Domain`` says which values a column may take, and a ``Variable`` turns those values into numbers
and back. An ``Attribute`` is a sensitive variable, with the values that an intervention may set it
to. A ``Grouping`` sorts people into groups, and ``Weights`` say how much each row counts. The
``Population`` holds them all.
"""

from butfor.population.attributes import MISSING, OFF_GRID, Attribute
from butfor.population.domains import Domain
from butfor.population.grouping import Grouping
from butfor.population.population import Population, describe_population
from butfor.population.repeats import repeated_people
from butfor.population.variables import Variable, encode_column, hot_columns
from butfor.population.weights import Weights

__all__ = [
    "MISSING",
    "OFF_GRID",
    "Attribute",
    "Domain",
    "Grouping",
    "Population",
    "Variable",
    "Weights",
    "describe_population",
    "encode_column",
    "hot_columns",
    "repeated_people",
]
