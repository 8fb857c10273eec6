"""Generate people by following the model's answers to its boundary, and to larger gaps."""

import numpy as np
from numpy.random import Generator

from butfor.adapters import SCORE_ROUNDING, DecisionRule, Outputs
from butfor.arrays import Codes, Floats
from butfor.search.draws import mutated, some_of
from butfor.search.space import Space

# A bracket is cut in 16 parts 6 times, which leaves a part in 16 million of its length.
CUTS, ROUNDS_PER_BRACKET = 15, 6
# This is a judgement: more leaders climb more hills, each more slowly.
LEADERS = 16


class Boundary:
    """This closes in on the decision boundary, where the smallest bias changes a decision.

    A bracket is two people with different decisions. It needs no score.
    """

    def __init__(self, space: Space) -> None:
        self.ends = np.empty((len(space.dimensions) + 2, 0, 2))
        self.decisions = np.empty((0, 2))
        self.ages = np.empty(0, dtype=np.intp)

    def propose(self, space: Space, random: Generator, most: int) -> Floats:
        """Propose at most so many people, on the way from one end of each bracket to the other."""
        count = most // CUTS
        self.ends = self.ends[:, :count]
        self.decisions, self.ages = self.decisions[:count], self.ages[:count]
        start, end = self.ends[..., :1], self.ends[..., 1:]
        way = np.arange(1, CUTS + 1) / (CUTS + 1)
        chance = random.random(start.shape)
        points = np.where(way > chance, end, start)
        for index, dimension in enumerate(space.dimensions):
            if dimension.levels is None:
                between = start[index] + way * (end[index] - start[index])
                # Whole numbers step at different places, so that the ends come to differ in one.
                between = np.floor(between + chance[index]) if dimension.whole else between
                points[index] = np.where(np.isnan(between), points[index], between)
        return points.reshape(len(points), -1)

    def narrow(self, points: Floats, own: Outputs) -> None:
        """Keep, of each bracket, the first part in which the decision changes."""
        inner = points.reshape(len(points), -1, CUTS)
        line = np.concatenate([self.ends[..., :1], inner, self.ends[..., 1:]], axis=2)
        decisions = np.hstack(
            [self.decisions[:, :1], own.decision.reshape(-1, CUTS), self.decisions[:, 1:]]
        )
        change = (decisions[:, 1:] != decisions[:, :-1]).argmax(axis=1)
        young = np.flatnonzero(self.ages + 1 < ROUNDS_PER_BRACKET)
        kept = young[:, None], change[young, None] + np.arange(2)
        self.ends, self.decisions = line[:, kept[0], kept[1]], decisions[kept]
        self.ages = self.ages[young] + 1

    def refill(self, random: Generator, points: Floats, own: Outputs, people: int) -> None:
        """Open brackets among these points, until a round proposes about this many people."""
        wanted = people // CUTS - len(self.ages)
        pivot = own.decision[random.integers(len(own.decision))]
        sides = np.flatnonzero(own.decision == pivot), np.flatnonzero(own.decision != pivot)
        if wanted > 0 and len(sides[1]):
            pairs = np.stack([random.choice(side, wanted) for side in sides], axis=1)
            self.ends = np.concatenate([self.ends, points[:, pairs]], axis=1)
            known = [self.decisions] if len(self.ages) else []
            self.decisions = np.concatenate([*known, own.decision[pairs]])
            self.ages = np.concatenate([self.ages, np.zeros(wanted, dtype=np.intp)])


class Climb:
    """This varies the people whose twin moves the score most, or who are nearest to turning."""

    def __init__(self, space: Space, rule: DecisionRule) -> None:
        self.turn = rule.turning_score
        self.leaders = np.empty((len(space.dimensions) + 2, 0))
        self.gaps, self.distances = np.empty(0), np.empty(0)

    def propose(self, space: Space, random: Generator, count: int) -> Floats:
        if not len(self.gaps):
            return self.leaders
        return mutated(space, random, some_of(self.leaders, random, count))

    def learn(self, points: Floats, own: Outputs, twin: Outputs) -> None:
        if own.score is None or twin.score is None:
            return
        gaps = np.abs(own.score - twin.score)
        gaps[gaps <= SCORE_ROUNDING * np.abs(own.score)] = 0
        distances = np.ones(len(gaps)) if self.turn is None else np.abs(own.score - self.turn)
        # New points come first, so that on a plateau the leaders drift.
        gaps, distances = np.append(gaps, self.gaps), np.append(distances, self.distances)
        moved = np.flatnonzero(gaps)
        best = [moved[_least(-gaps[moved])]]
        if self.turn is not None:
            best += [moved[_least(distances[moved] / gaps[moved])], _least(distances)]
        kept = np.concatenate(best)
        new = kept < points.shape[1]
        self.leaders = np.hstack(
            [points[:, kept[new]], self.leaders[:, kept[~new] - points.shape[1]]]
        )
        kept = np.concatenate([kept[new], kept[~new]])
        self.gaps, self.distances = gaps[kept], distances[kept]


def _least(values: Floats) -> Codes:
    """Find the places of the smallest few. Ties go to the earliest, whatever the machine."""
    if len(values) <= LEADERS:
        return np.arange(len(values))
    near = np.flatnonzero(values <= np.partition(values, LEADERS)[LEADERS])
    return near[np.argsort(values[near], kind="stable")[:LEADERS]]
