"""Generate people without asking the model: evenly, by crossover, by mutation and at edges."""

import numpy as np
from numpy.random import Generator

from butfor.arrays import Codes, Floats
from butfor.search.space import POSITION, POSITIONS, TWIN, Space
from butfor.stats import uniform_noise

# Gaps come together in a few people, so that most are complete however many columns have gaps.
PATCHY_SHARE, MISSING_CHANCE = 0.08, 0.5
# Like the share above this is a judgement, which trades odd people against realistic ones.
UNSEEN_CODE_SHARE = 0.1
# A dimension with more values than MOST_PARTS is cut in FRACTION_PARTS.
MOST_PARTS, FRACTION_PARTS = 100_000, 10
LONGEST_PERIOD = 10**7


def spread(space: Space, random: Generator, seed: int, start: int, count: int) -> Floats:
    """Give people ``start`` onward of a shuffled list of the domain's cells, without repeats.

    A person's number gives one digit for each dimension, shifted at random by the digits before it.
    So the first dimensions run through all their combinations in turn, where independent draws
    would repeat some and miss others. The sensitive dimensions come last: each visit to a cell
    brings other values.
    """
    numbers, period = np.arange(start, start + count), 1
    patchy = np.flatnonzero(random.random(count) < PATCHY_SHARE)
    points = np.empty((len(space.dimensions) + 2, count))
    sensitive = len(space.settings)
    for index, dimension in sorted(
        enumerate(space.dimensions), key=lambda each: (each[0] < sensitive, each[1].count)
    ):
        shares = random.random(count)
        if period < LONGEST_PERIOD:
            parts = (
                max(int(dimension.count), 1) if dimension.count <= MOST_PARTS else FRACTION_PARTS
            )
            later, earlier = np.divmod(numbers, period)
            shift = (uniform_noise(seed, dimension.name, earlier) * parts).astype(np.int64)
            shares = ((later + shift) % parts + shares) / parts
            period *= parts
        points[index] = dimension.at(shares)
        if dimension.missing:
            points[index, patchy[random.random(len(patchy)) < MISSING_CHANCE]] = np.nan
    points[POSITION] = random.integers(POSITIONS, size=count)
    return points


def some_of(people: Floats, random: Generator, count: int) -> Floats:
    return people.take(random.integers(people.shape[1], size=count), axis=1)


def crossings(space: Space, random: Generator, people: Floats, count: int) -> Floats:
    """Give some of these people, each with a few or many values taken from others."""
    points = some_of(people, random, count)
    partner = random.integers(people.shape[1], size=count)
    for index, chosen in enumerate(_some_dimensions(space, random, count)):
        # Half of the people take everything from one partner, and half from anyone.
        donors = np.where(chosen % 2, partner[chosen], random.permutation(partner[chosen]))
        points[index, chosen] = people[index, donors]
    return points


def at_edges(space: Space, random: Generator, points: Floats) -> Floats:
    """Change the points in place, so that some values are extreme, zero or missing."""
    for index, chosen in enumerate(_some_dimensions(space, random, points.shape[1])):
        edges = space.dimensions[index].edges
        points[index, chosen] = edges[random.integers(len(edges), size=len(chosen))]
    return points


def mutated(space: Space, random: Generator, points: Floats) -> Floats:
    """Change the points in place by steps of every size. Some land on round numbers."""
    for index, chosen in enumerate(_some_dimensions(space, random, points.shape[1])):
        dimension, count = space.dimensions[index], len(chosen)
        values = dimension.at(random.random(count))
        if dimension.levels is None and dimension.width:
            size = dimension.width * 10 ** random.uniform(-3, 0, count)
            moved = points[index, chosen] + size * random.uniform(-1, 1, count)
            values = np.where(np.isnan(moved), values, moved)
            digits = -np.floor(np.log10(size[::4]))
            up, down = 10 ** np.maximum(digits, 0), 10 ** np.maximum(-digits, 0)
            values[::4] = np.rint(values[::4] * up / down) * down / up
        if dimension.missing:
            values[random.random(count) < 2 * PATCHY_SHARE] = np.nan
        points[index, chosen] = values
    return points


def _some_dimensions(space: Space, random: Generator, count: int) -> list[Codes]:
    """Choose who changes on each dimension. A person changes on about one of them, up to all."""
    share = len(space.dimensions) ** -random.random(count)
    return [np.flatnonzero(row) for row in random.random((len(space.dimensions), count)) < share]


def keep_codes_real(space: Space, random: Generator, points: Floats) -> None:
    """Give most people only whole-number codes that the data holds."""
    most = np.flatnonzero(random.random(points.shape[1]) > UNSEEN_CODE_SHARE)
    for index, dimension in enumerate(space.dimensions):
        if dimension.coded:
            points[index, most] = dimension.nearest_seen(points[index, most])


def give_twins(space: Space, random: Generator, points: Floats, keep: bool) -> None:
    """Choose each person's twin, in place. With ``keep``, replace only one that equals them.

    A rare bias is met sooner by many people with one twin than by a few with all of theirs. Of two
    settings the one that changes more wins, since it tests more attributes at once.
    """
    count, settings = len(points[TWIN]), space.settings.shape[1]
    chosen = points[TWIN] if keep else random.integers(settings, size=count)
    first = np.asarray(chosen, dtype=np.intp)
    second = np.asarray((first + random.integers(1, settings, size=count)) % settings, np.intp)
    changes = space.changes(points, first)
    swap = changes == 0 if keep else space.changes(points, second) > changes
    points[TWIN] = np.where(swap, second, first)
